"""Tests of users' code that crashes, exits, hangs or is killed."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from studies import (
    CLI_COMMAND,
    build_overrides,
    count_stored_fits,
    run_cli,
    start_cli_process,
    wait_until,
)

import denseridge as dr
from denseridge.runner.job_factory import prepare_job
from denseridge.storage.registration import register_request

pytestmark = [
    pytest.mark.usefixtures("working_directory"),
    pytest.mark.skipif(os.name != "posix", reason="POSIX"),
]

FATAL_MODULE_SOURCE = """
import ctypes, errno, faulthandler, os, signal, sys, time

def trigger_failure(failure_mode):
    faulthandler.disable()
    if failure_mode == "segv": ctypes.string_at(0)
    if failure_mode == "exit": os._exit(0)
    if failure_mode == "sys": sys.exit()
    if failure_mode == "kill": os.kill(os.getpid(), signal.SIGKILL)
    if failure_mode == "hang": time.sleep(1e6)
    if failure_mode == "memory" and not os.path.exists("memory_available"): raise MemoryError
    if failure_mode == "disk": raise OSError(errno.ENOSPC, "No space left on device")
    if failure_mode == "once" and not os.path.exists("already_killed"):
        os.mkdir("already_killed")
        os.kill(os.getpid(), signal.SIGKILL)

def generate(rng, failure_mode):
    x = rng.random()
    if failure_mode == "draw" and x > 0.9: trigger_failure("segv")
    return x

def reliable(x):
    return x

def failing(x, failure_mode):
    if x > 0.9: trigger_failure(failure_mode)
    return -x

def slow(x):
    time.sleep(0.3)
    with open("calls", "a") as file: print(os.getpid(), file=file)
    return x

def measure(fit, truth):
    if truth.design.seed % 4 == 1: trigger_failure("exit")
    return {}
"""
STUDY_OVERRIDES = ["experiment=simulate", "generate=fatal.generate", "progress=false", "output=s"]


@pytest.fixture(autouse=True)
def fatal_module(working_directory):
    Path("fatal.py").write_text(FATAL_MODULE_SOURCE)


def build_run_arguments(failure_modes, *overrides):
    estimators_override = "estimators=[fatal.reliable,fatal.failing]"
    return [
        "run",
        *STUDY_OVERRIDES,
        estimators_override,
        "replications=12",
        f"+grid.failure_mode=[{failure_modes}]",
        *overrides,
    ]


def get_failure_messages(cube):
    return set(np.array(json.loads(cube.attrs["messages"]))[cube.message.values[cube.status == 2]])


def assert_only_the_fatal_fits_failed(cube):
    x = cube.estimate.sel(estimator="reliable", drop=True)
    assert x.notnull().all()
    assert 0 < (x > 0.9).sum() < x.size
    failing = cube.sel(estimator="failing", drop=True)
    assert failing.status.equals(2 * (x > 0.9))
    assert failing.estimate.equals(-x.where(x <= 0.9))


def test_fatal_fits_are_recorded_with_their_cause_and_other_fits_complete():
    causes = {
        "segv": "killed by SIGSEGV",
        "exit": "exited with code 0",
        "sys": "sys.exit() was called",
        "kill": "killed by SIGKILL",
        "hang": "exceeded the time limit of 1 s",
        "memory": "MemoryError",
    }
    arguments = build_run_arguments(",".join(causes), "time_limit=1", "workers=2")
    assert subprocess.run([*CLI_COMMAND, *arguments], capture_output=True).returncode == 1
    cube = dr.load("s")
    assert_only_the_fatal_fits_failed(cube)
    assert count_stored_fits(Path("s")) == cube.status.size
    for failure_mode, cause in causes.items():
        [message] = get_failure_messages(cube.sel(failure_mode=failure_mode))
        assert cause in message


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_one_worker_is_supervised_under_every_backend(backend):
    assert run_cli(*build_run_arguments("exit", "workers=1", f"backend={backend}")) == 1
    assert_only_the_fatal_fits_failed(dr.load("s"))


def test_retry_recomputes_only_failed_fits():
    assert run_cli(*build_run_arguments("memory", "workers=1")) == 1
    failed_count, initial_count = (
        int((dr.load("s").status == 2).sum()),
        count_stored_fits(Path("s")),
    )
    Path("memory_available").touch()
    assert run_cli(*build_run_arguments("memory", "workers=1")) == 1
    assert run_cli(*build_run_arguments("memory", "workers=1", "retry=true")) == 0
    assert count_stored_fits(Path("s")) == initial_count + failed_count
    assert (dr.load("s").sum("estimator").estimate == 0).all()


def test_external_kill_and_full_disk_are_not_recorded_as_fit_failures(capsys):
    assert run_cli(*build_run_arguments("once", "workers=1")) == 0
    assert Path("already_killed").exists()
    assert run_cli(*build_run_arguments("disk", "workers=1")) == 2
    assert "No space left" in capsys.readouterr().err
    assert set(np.unique(dr.load("s").status)) == {0, 3}


def test_exception_in_parent_signal_handler_does_not_fail_a_fit():
    def raise_error(*_):
        raise RuntimeError("the requeue was rejected")

    job = prepare_job(build_overrides("a", "replications=50000"))
    request, _ = register_request(job.study_directory, job.request)
    previous_handler = signal.signal(signal.SIGALRM, raise_error)
    signal.setitimer(signal.ITIMER_REAL, 3)
    try:
        with pytest.raises(RuntimeError, match="rejected"):
            job.compute_fits(request, supervised=True)
    finally:
        signal.signal(signal.SIGALRM, previous_handler)
    assert not (dr.load("a").status == 2).any()


@pytest.mark.slow
def test_crash_message_identifies_the_source_or_measure():
    subprocess.run([*CLI_COMMAND, *build_run_arguments("draw")], capture_output=True)
    cube = dr.load("s")
    [message] = get_failure_messages(cube)
    assert message.startswith("While the process prepared the data: ")
    assert (cube.status.sel(estimator="reliable") == cube.status.sel(estimator="failing")).all()
    study_overrides = [
        "experiment=table1",
        "grid.n=30",
        "grid.tau2=1",
        "estimators=ar",
        "replications=8",
    ]
    arguments = ["run", *study_overrides, "measures=[losses,fatal.measure]", "output=m"]
    subprocess.run([*CLI_COMMAND, *arguments], capture_output=True)
    assert get_failure_messages(dr.load("m")) == {
        "In the measure measure: The process exited with code 0."
    }


@pytest.mark.slow
def test_long_replication_uses_all_workers_and_sigterm_stores_completed_fits():
    call_log = Path("calls")
    call_log.touch()
    failure_modes = ",".join(f"c{k}" for k in range(400))
    arguments = [
        *STUDY_OVERRIDES,
        "estimators=fatal.slow",
        "replications=1",
        f"+grid.failure_mode=[{failure_modes}]",
        "workers=2",
    ]
    process = start_cli_process("run", *arguments)
    wait_until(lambda: len(call_log.read_text().split()) >= 12)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 128 + signal.SIGTERM
    assert len(set(call_log.read_text().split())) == 2
    # The 5 fits of the determinism check and the last fit of each worker are not stored.
    assert count_stored_fits(Path("s")) >= 12 - 5 - 2


def test_unpicklable_method_runs_with_one_worker():
    lock = threading.Lock()

    def acquire_lock(x):
        with lock:
            return x

    cube = dr.simulate(lambda rng: rng.random(), [acquire_lock], replications=5, workers=1)
    assert (cube.status == 0).all()


def test_editing_source_files_during_a_run_does_not_affect_results():
    source = """
import os, time
def method(x):
    open("started", "w").close()
    while not os.path.exists("edited"): time.sleep(0.02)
    import late
    return {"version": 1, "late": late.VERSION}
"""
    Path("edited_module.py").write_text(source)
    Path("late.py").write_text("VERSION = 1")
    arguments = [
        *STUDY_OVERRIDES,
        "estimators=edited_module.method",
        "+grid.failure_mode=a",
        "replications=8",
    ]
    process = start_cli_process("run", *arguments, "workers=2")
    wait_until(Path("started").exists)
    Path("edited_module.py").write_text(source.replace(": 1,", ": 2,"))
    Path("late.py").write_text("VERSION = 2")
    time.sleep(0.1)
    Path("edited").touch()
    assert process.wait(120) == 0
    assert (dr.load("s")[["version", "late"]].to_dataarray() == 1).all()
