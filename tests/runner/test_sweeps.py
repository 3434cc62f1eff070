import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import xarray as xr
from studies import (
    CLI_COMMAND,
    assert_cubes_equal,
    build_overrides,
    count_stored_fits,
    run_cli,
    run_small_study,
)

import denseridge as dr
from denseridge.storage.sweep_directory import list_study_directories

pytestmark = pytest.mark.usefixtures("working_directory")

SWEPT_ERRORS = "dgp/errors=garch,t5"


def test_swept_keys_become_dimensions():
    cube = run_small_study("sweep", SWEPT_ERRORS, "-m", "dgp.errors.variance=range(0.1,0.35,0.1)")
    assert cube.test_loss.dims[:3] == ("dgp_errors", "dgp_errors_variance", "n")
    assert list(cube.dgp_errors_variance) == [0.1, 0.2, 0.3]
    expected = run_small_study("single", "dgp/errors=t5", "dgp.errors.variance=0.3")
    assert_cubes_equal(cube.sel(dgp_errors="t5", dgp_errors_variance=0.3, drop=True), expected)
    assert run_cli("collect", "sweep", "--output", "copy") == 0
    assert_cubes_equal(xr.load_dataset("copy/results.nc"), cube)


def test_shards_and_replications_add_no_dimension():
    cube = run_small_study("sweep", "-m", "shard.index=0,1", "shard.count=2", "replications=4,6")
    assert_cubes_equal(cube, run_small_study("single"))


def test_one_shard_of_a_sweep_writes_no_derived_files():
    run_small_study("sweep", "-m", SWEPT_ERRORS, "shard.index=1", "shard.count=2")
    assert not list(Path("sweep").rglob("results.nc"))


@pytest.mark.slow
def test_sweep_grows_and_status_command_completes_it(capsys):
    run_small_study("sweep", "-m", SWEPT_ERRORS)
    cube = run_small_study("sweep", "-m", "dgp/errors=normal")
    assert list(cube.dgp_errors) == ["garch", "t5", "normal"]
    shutil.rmtree(list_study_directories(Path("sweep"))[1] / "parts")
    assert run_cli("status", "sweep") == 1
    assert run_cli(*shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]) == 0
    assert_cubes_equal(dr.load("sweep"), cube)
    assert sum(map(count_stored_fits, list_study_directories(Path("sweep")))) == cube.status.size


def test_invalid_job_stops_sweep_without_writing_files(capsys):
    assert run_cli("run", "-m", *build_overrides("sweep", "dgp.errors.b=0.5,0.95")) == 2
    assert "unstable" in capsys.readouterr().err
    assert not Path("sweep").exists()


def test_sweep_directory_rejects_other_sweep_or_single_study(capsys):
    run_small_study("sweep", "-m", SWEPT_ERRORS)
    assert run_cli("run", "-m", *build_overrides("sweep", "dgp/errors=normal", "seed=2")) == 2
    assert "fixed settings" in capsys.readouterr().err
    assert run_cli("run", *build_overrides("sweep")) == 2
    assert "contains a sweep" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_run_plugins_without_nested_workers(launcher):
    Path("probe.py").write_text(
        "import os\ndef process(fit, truth):\n    return {'process': os.getpid()}\n"
    )
    overrides = [SWEPT_ERRORS, "measures=[losses,probe.process]", f"hydra/launcher={launcher}"]
    workers = "workers=2" if launcher == "joblib" else "workers=null"
    subprocess.run(
        [*CLI_COMMAND, "run", "-m", *build_overrides("sweep", *overrides, workers)], check=True
    )
    cube = dr.load("sweep")
    assert (cube.process.std(cube.process.dims[1:]) == 0).all()
    assert_cubes_equal(cube.test_loss, run_small_study("basic", "-m", SWEPT_ERRORS).test_loss)


def test_swept_key_may_share_name_with_output():
    cube = run_small_study("sweep", "-m", "n_factors=2,3")
    assert list(cube.n_factors) == [2, 3]
    assert (cube.fitted_n_factors.sel(estimator="PCR") == cube.n_factors).all()


@pytest.mark.slow
def test_edited_config_conflicts_with_other_studies_of_sweep(capsys):
    config = Path("conf/estimator/mine.yaml")
    config.parent.mkdir(parents=True)
    overrides = ["-m", "--config-dir=conf", "extra=mine"]
    config.write_text("{_target_: denseridge.FixedRidge, penalty: 1}")
    run_small_study("sweep", *overrides, SWEPT_ERRORS)
    config.write_text("{_target_: denseridge.FixedRidge, penalty: 2}")
    assert run_cli("run", *build_overrides("sweep", *overrides, "dgp/errors=normal")) == 2
    assert "penalty was 1, is now 2" in capsys.readouterr().err
    cube = run_small_study("sweep", *overrides, "dgp/errors=garch,t5,normal", "refresh=mine")
    assert (cube.penalty.sel(estimator="mine") == 2).all()


def test_collect_rejects_studies_that_differ_in_unswept_settings(capsys):
    config = Path("conf/experiment/mine.yaml")
    config.parent.mkdir(parents=True)
    for directory, errors, offset in [("A", "garch", 1), ("B", "t5", 2), ("C", "t5", 1)]:
        config.write_text(
            f"# @package _global_\ngrid: {{n: 1, tau2: 1}}\ndgp: {{test_offset: {offset}}}"
        )
        run_small_study(
            directory, "-m", "--config-dir=conf", "experiment=mine", f"dgp/errors=choice({errors})"
        )
    assert run_cli("collect", "A", "B", "--output", "M") == 2
    assert "dgp.test_offset was 1, is now 2" in capsys.readouterr().err
    assert list(dr.collect("A", "C", output="M").dgp_errors) == ["garch", "t5"]


@pytest.mark.slow
def test_sweep_rolls_back_if_first_fits_all_fail():
    source_template = (
        "import denseridge as dr\nclass Mine:\n    def solve(self, d, y, lags): return {}"
    )
    sweep = ["-m", SWEPT_ERRORS, "estimators=draft.Mine"]
    Path("draft.py").write_text(source_template.format("1 / 0"))
    assert run_cli("run", *build_overrides("sweep", *sweep)) == 2
    Path("draft.py").write_text(source_template.format("dr.Fit(0 * d.mean)"))
    cube = run_small_study("sweep", *sweep)
    Path("draft.py").write_text(source_template.format("1 / 0"))
    assert run_cli("run", *build_overrides("sweep", *sweep, "refresh=Mine")) == 2
    assert_cubes_equal(dr.load("sweep"), cube)


@pytest.mark.slow
def test_interrupted_sweep_refresh_resumes():
    cube = run_small_study("sweep", "-m", SWEPT_ERRORS)
    run_small_study("sweep", "-m", SWEPT_ERRORS, "refresh=drr")
    first_study, second_study = list_study_directories(Path("sweep"))
    max(second_study.glob("parts/*")).unlink()
    initial_fit_count = count_stored_fits(first_study)
    assert_cubes_equal(run_small_study("sweep", "-m", SWEPT_ERRORS, "refresh=drr"), cube)
    assert count_stored_fits(first_study) == initial_fit_count
    run_small_study("sweep", "-m", SWEPT_ERRORS, "refresh=drr")
    assert count_stored_fits(first_study) == initial_fit_count + 12
