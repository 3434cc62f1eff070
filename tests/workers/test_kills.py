"""Tests that kill real processes at random times, or limit their disk space."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from studies import (
    CLI_COMMAND,
    THROTTLED_STUDY_OVERRIDES,
    assert_cubes_equal,
    build_overrides,
    count_stored_fits,
    has_exited,
    run_cli,
    run_small_study,
    start_cli_process,
    wait_until,
)

import denseridge as dr
from denseridge.storage.part_file import list_part_paths

pytestmark = [
    pytest.mark.usefixtures("working_directory"),
    pytest.mark.skipif(os.name != "posix", reason="POSIX"),
]


def interrupt_run(process, study_directory, signal_number, rng):
    initial_part_count = len(list_part_paths(study_directory))
    wait_until(
        lambda: (
            len(list_part_paths(study_directory)) > initial_part_count or process.poll() is not None
        )
    )
    time.sleep(rng.uniform(0, 1))
    descendants = psutil.Process(process.pid).children(recursive=True)
    # Ctrl-C is sent to the process group, and the other signals only to the parent.
    (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
    assert process.wait(60) != 0
    wait_until(lambda: all(map(has_exited, descendants)), timeout=30)
    return descendants


def assert_study_resumes(uninterrupted_cube):
    Path("slow").unlink()
    assert run_cli("status", "killed") == 1
    assert_cubes_equal(run_small_study("killed", *THROTTLED_STUDY_OVERRIDES), uninterrupted_cube)
    assert count_stored_fits(Path("killed")) == uninterrupted_cube.status.size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "signals"),
    [("loky", ["SIGINT", "SIGTERM", "SIGKILL"]), ("dask", ["SIGKILL"])],
)
def test_killed_runs_leave_no_orphans_and_resume(uninterrupted_cube, backend, signals):
    rng = random.Random(backend)
    for name in signals:
        process = start_cli_process(
            "run",
            *build_overrides(
                "killed", *THROTTLED_STUDY_OVERRIDES, "workers=2", f"backend={backend}"
            ),
        )
        assert len(interrupt_run(process, Path("killed"), getattr(signal, name), rng)) >= 2
    assert_study_resumes(uninterrupted_cube)


@pytest.mark.slow
def test_killed_shards_of_one_study_directory_resume(uninterrupted_cube):
    shards = [
        start_cli_process(
            "run",
            *build_overrides(
                "killed", *THROTTLED_STUDY_OVERRIDES, f"shard.index={index}", "shard.count=2"
            ),
        )
        for index in (0, 1)
    ]
    for process in shards:
        interrupt_run(process, Path("killed"), signal.SIGKILL, random.Random(process.pid))
    assert_study_resumes(uninterrupted_cube)


@pytest.mark.slow
@pytest.mark.parametrize("replications", [60, 6], ids=["part", "cube"])
def test_full_disk_preserves_stored_fits(replications):
    import resource

    run_small_study("a", "replications=5")
    original_bytes = Path("a/results.nc").read_bytes()
    process = subprocess.run(
        [*CLI_COMMAND, "run", *build_overrides("a", f"replications={replications}")],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000)),
        capture_output=True,
        text=True,
    )
    assert process.returncode != 0
    assert "Cannot write" in process.stderr
    assert "Traceback" not in process.stderr
    # A long enough run deletes the outdated cube. No run leaves a partial one.
    assert [path.read_bytes() for path in Path("a").glob("results*")] in ([original_bytes], [])
    assert not list(Path("a").rglob("*.tmp"))
    assert (dr.load("a").status[..., :5] == 0).all()
    override = f"replications={replications}"
    assert_cubes_equal(run_small_study("a", override), run_small_study("uninterrupted", override))
