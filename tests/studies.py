"""Helpers for tests that run studies."""

import signal
import subprocess
import sys
import time

import psutil
import xarray as xr

import denseridge as dr
from denseridge.cli import main
from denseridge.storage.part_file import list_part_paths, read_part

_SMALL_STUDY_SETTINGS = {
    "experiment": "table1",
    "dgp.p": 24,
    "grid.n": "[30]",
    "grid.tau2": "[0,1]",
    "estimators": "[pcr,drr]",
    "replications": 6,
    "workers": 1,
    "progress": "false",
}
CLI_COMMAND = [sys.executable, "-m", "denseridge"]
# A measure that sleeps while the file `slow` exists, so that a kill arrives mid-run on any machine.
THROTTLED_MODULE_SOURCE = """
import os, time

def throttle_fit(fit, truth):
    if os.path.exists("slow"):
        time.sleep(0.02)
    return {}
"""
THROTTLED_STUDY_OVERRIDES = ["replications=400", "measures=[losses,throttled.throttle_fit]"]


def build_overrides(output, *overrides):
    """Return the arguments for a small Table 1, in which `overrides` replace or add settings."""
    keys = {override.partition("=")[0].lstrip("~") for override in overrides}
    defaults = [f"{key}={value}" for key, value in _SMALL_STUDY_SETTINGS.items() if key not in keys]
    if "dgp" in keys:
        defaults.remove("dgp.p=24")
    return [*defaults, *overrides, f"output={output}"]


def run_cli(*arguments):
    return main([str(argument) for argument in arguments])


def run_small_study(output, *overrides):
    assert run_cli("run", *build_overrides(output, *overrides)) == 0
    return dr.load(output)


def assert_cubes_equal(first, second):
    xr.testing.assert_equal(first, second)


def count_stored_fits(directory):
    """Return the number of fits in all part files, including duplicate and invalidated ones."""
    return sum(len(read_part(path).batch) for path in list_part_paths(directory))


def snapshot_directory(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def wait_until(condition, timeout=240):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def start_cli_process(*arguments):
    # A background job ignores SIGINT, and the child process would inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen([*CLI_COMMAND, *map(str, arguments)], start_new_session=True)
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
