"""Studies resume and grow, and their numbers do not depend on how they were computed."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis.extra import numpy as numpy_strategies
from studies import (
    assert_cubes_equal,
    build_overrides,
    count_stored_fits,
    run_cli,
    run_small_study,
    snapshot_directory,
)

import denseridge as dr
from denseridge.core.resources import get_available_cores
from denseridge.runner.job_factory import prepare_job
from denseridge.storage.part_file import list_part_paths, read_part
from denseridge.storage.registration import register_request
from denseridge.workers.work_items import plan_work_items

ALL_ESTIMATORS = "estimators=[ar,pcr,ks2011,pcr_cv,srr,fasrr,drr,fadrr,mlr]"
pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.slow
def test_worker_pool_and_dask_results_are_bit_identical():
    # Smaller matrix products never use BLAS threads.
    overrides = [ALL_ESTIMATORS, "dgp.p=120", "grid.n=[120]"]
    expected = run_small_study("one", *overrides)
    assert_cubes_equal(run_small_study("two", *overrides, "workers=2"), expected)
    assert_cubes_equal(run_small_study("dask", *overrides, "workers=2", "backend=dask"), expected)


def test_scheduler_runs_tasks_on_existing_dask_cluster():
    from distributed import Client, LocalCluster

    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, protocol="tcp", **cluster_options
    ) as cluster:
        cube = run_small_study("dask", "backend=dask", f"scheduler={cluster.scheduler_address}")
        with Client(cluster) as client:
            counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(counts.values()) > 0
    assert_cubes_equal(cube, run_small_study("local"))


@pytest.mark.slow
def test_growth_computes_only_missing_fits():
    run_small_study("grown", "replications=2", "grid.tau2=[1]", "estimators=[fadrr]")
    run_small_study("grown", "replications=4", "grid.tau2=[1,0]", "estimators=[mlr,fadrr]")
    final_overrides = [ALL_ESTIMATORS, "grid.n=[20,30]", "grid.tau2=[0,0.5,1.0]"]
    cube = run_small_study("grown", *final_overrides)
    assert_cubes_equal(cube, run_small_study("fresh", *final_overrides))
    assert count_stored_fits(Path("grown")) == cube.status.size
    initial_snapshot = snapshot_directory(Path("grown/parts")) | snapshot_directory(
        Path("grown/requests")
    )
    run_small_study("grown", *final_overrides)
    assert (
        snapshot_directory(Path("grown/parts")) | snapshot_directory(Path("grown/requests"))
        == initial_snapshot
    )


def test_default_directory_depends_only_on_source_definition():
    def get_directory(*overrides):
        return prepare_job(build_overrides("null", *overrides)).study_directory

    assert get_directory() == get_directory(
        "replications=9", "grid.n=[40]", "estimators=[mlr]", "workers=2"
    )
    assert len({get_directory(), get_directory("seed=1"), get_directory("dgp/errors=t5")}) == 3


def test_exported_cube_and_summary_match_loaded_cube():
    cube = run_small_study("study")
    xr.testing.assert_identical(xr.load_dataset("study/results.nc"), cube)
    assert cube.test_loss.dims == ("n", "tau2", "estimator", "replication")
    assert json.loads(cube.attrs["config"])["dgp"]["p"] == 24
    summary = pd.read_csv("study/summary.csv").query("measure == 'train_loss'")
    assert np.allclose(summary.value, cube.train_loss.median("replication").values.ravel())


def test_status_prints_command_that_completes_sharded_study(capsys):
    run_small_study("my study", "shard.index=0", "shard.count=3")
    assert not Path("my study/results.nc").exists()
    assert run_cli("status", "my study") == 1
    status_output = capsys.readouterr().out
    assert "DRR: 8 missing (replication 1 to 2, 4 to 5)" in status_output
    assert run_cli("table", "my study") == 0
    assert "incomplete" in capsys.readouterr().out.lower()
    assert run_cli(*shlex.split(status_output.splitlines()[-1])[1:]) == 0
    assert run_cli("status", "my study") == 0
    assert_cubes_equal(dr.load("my study"), run_small_study("unsharded"))


def test_collect_deduplicates_overlapping_fits_by_key():
    run_small_study("a", "replications=4")
    expected = run_small_study("b")
    (path,) = list_part_paths(Path("b"))
    part = read_part(path)
    # Simulate the rounding of another processor.
    part.batch.values["test_loss"][part.batch.unit < 4] *= 1 + 1e-15
    path.unlink()
    part.write_file(Path("b"))
    assert run_cli("collect", "b", "a", "--output", "both") == 0
    assert_cubes_equal(xr.load_dataset("both/results.nc"), expected)


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ("seed=5", "seed was 0, is now 5"),
        ("dgp.errors.a=0.15", "dgp.errors.a was 0.1, is now 0.15"),
        ("folds=3", "DRR: estimator.cv was 5, is now 3"),
    ],
)
def test_conflicting_definition_is_rejected_without_modifying_study(
    change, expected_message, capsys
):
    run_small_study("a")
    initial_snapshot = snapshot_directory(Path("a"))
    assert run_cli("run", *build_overrides("a", change, "grid.n=[40]")) == 2
    message = capsys.readouterr().err
    assert expected_message in message
    assert ("refresh=[DRR]" if change == "folds=3" else "output=") in message
    run_small_study("b", change)
    assert run_cli("collect", "a", "b") == 2
    assert "cannot be merged" in capsys.readouterr().err
    assert snapshot_directory(Path("a")) == initial_snapshot


def test_new_builtin_estimator_version_is_a_conflict(monkeypatch, capsys):
    run_small_study("a")
    monkeypatch.setattr("denseridge.estimators.solvers.least_squares.PCR.version", 99)
    assert run_cli("run", *build_overrides("a", "replications=8")) == 2
    assert "code of denseridge.PCR" in capsys.readouterr().err


def test_concurrent_conflicting_jobs_do_not_mix_results():
    expected = run_small_study("a")
    run_small_study("b", "folds=3", "replications=8")
    shutil.copytree("b", "a", dirs_exist_ok=True)  # both jobs passed the conflict check
    drr = dr.load("a").sel(estimator="DRR").test_loss
    assert np.array_equal(drr[..., :6], expected.sel(estimator="DRR").test_loss)
    assert drr[..., 6:].isnull().all()


@pytest.mark.slow
def test_refresh_recomputes_one_estimator():
    run_small_study("a")
    assert_cubes_equal(
        run_small_study("a", "folds=3", "refresh=[drr]"), run_small_study("fresh", "folds=3")
    )
    assert count_stored_fits(Path("a")) == 24 + 12
    run_small_study("a", "folds=3", "refresh=[DRR]")
    assert count_stored_fits(Path("a")) == 24 + 12 + 12


def test_sharded_refresh_keeps_results_of_other_shards():
    run_small_study("a")
    for index in (0, 1):
        cube = run_small_study(
            "a", "folds=3", "refresh=drr", f"shard.index={index}", "shard.count=2"
        )
    assert_cubes_equal(cube, run_small_study("fresh", "folds=3"))


def test_interrupted_refresh_resumes():
    expected = run_small_study("a")
    job = prepare_job(build_overrides("a", "refresh=drr"))
    register_request(job.study_directory, job.request)
    run_small_study("a", "replications=2")
    job.run()
    assert count_stored_fits(Path("a")) == 24 + 12
    assert_cubes_equal(dr.load("a"), expected)


@pytest.mark.parametrize("corruption", ["truncated", "emptied", "flipped"])
def test_corrupt_part_is_reported_and_recomputed(corruption, capsys, caplog):
    expected = run_small_study("a")
    (path,) = list_part_paths(Path("a"))
    data = path.read_bytes()
    flipped = data[:-900] + bytes([data[-900] ^ 1]) + data[-899:]
    path.write_bytes({"truncated": data[:-100], "emptied": b"", "flipped": flipped}[corruption])
    assert run_cli("status", "a") == 1
    assert path.name in capsys.readouterr().out
    assert_cubes_equal(run_small_study("a"), expected)
    assert path.name in caplog.text
    assert run_cli("status", "a") == 0


def test_open_cube_file_remains_readable_after_next_run():
    expected = run_small_study("a")
    with xr.open_dataset("a/results.nc") as open_cube:
        run_small_study("a", "replications=8")
        assert_cubes_equal(open_cube.load(), expected)
    assert xr.load_dataset("a/results.nc").sizes["replication"] == 8


def test_newer_format_version_raises_input_error():
    run_small_study("a")
    (path,) = Path("a/requests").iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(dr.InputError, match="format version 99"):
        dr.load("a")


def test_available_cores_follow_slurm_allocation(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert get_available_cores() == 3


@given(
    numpy_strategies.arrays(bool, numpy_strategies.array_shapes(min_dims=3, max_dims=3, max_side=5))
)
def test_work_items_cover_each_missing_fit_exactly_once(missing):
    covered = np.zeros(missing.shape, dtype=int)
    for item in plan_work_items(missing, np.arange(missing.shape[2])):
        covered[np.ix_(item.cells, item.estimators, item.trial_indices)] += 1
    assert np.array_equal(covered, missing)


def test_status_command_completes_study_with_redefined_estimator(capsys):
    run_small_study("a", "replications=8", "shard.index=0", "shard.count=2")
    run_small_study("a", "folds=3", "refresh=drr")
    assert run_cli("status", "a") == 1
    assert run_cli(*shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]) == 0
    assert run_cli("status", "a") == 0
