"""Timing utilities shared by the benchmarks.

Each benchmark module defines `run_benchmarks()`, which yields `BenchmarkResult` objects. `run.py`
calls it with one BLAS thread and prints the results as a table.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

QUICK = "--quick" in sys.argv  # smaller inputs, to finish in under five minutes
_SLOW_SECONDS = 3.0
_INITIAL_AFFINITY = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None


@dataclass(frozen=True)
class BenchmarkResult:
    """A measured `value` and an optional `reference` value, both in `unit`.

    If there is a reference, `min_speedup` and `max_cost` apply to the ratio of the two values.
    """

    name: str
    value: float
    reference: float | None = None
    reference_name: str = ""
    min_speedup: float | None = None  # reference / value
    max_cost: float | None = None  # value / reference, or value if there is no reference
    unit: str = "s"


def measure_best_times(*calls: Callable[[], Any], budget_seconds: float = 1.0) -> list[float]:
    """Return each call's minimum time. The calls are interleaved, so drift affects all equally."""
    best_seconds = [_time_call(call) for call in calls]
    # Warm-up is negligible for slow calls, so they are timed only once.
    repeat_indices = [
        index for index, seconds in enumerate(best_seconds) if seconds < _SLOW_SECONDS
    ]
    deadline = time.perf_counter() + budget_seconds * len(repeat_indices)
    while repeat_indices:
        for index in repeat_indices:
            best_seconds[index] = min(best_seconds[index], _time_call(calls[index]))
        if time.perf_counter() > deadline:
            break
    return best_seconds


def _time_call(call: Callable[[], Any]) -> float:
    start_time = time.perf_counter()
    call()
    return time.perf_counter() - start_time


def _reset_cpu_affinity() -> None:
    """Restore the CPU affinity: importing adelie pins this process and its children to one core."""
    os.environ.pop("OMP_PROC_BIND", None)
    if _INITIAL_AFFINITY:
        os.sched_setaffinity(0, _INITIAL_AFFINITY)


def time_command(*arguments: object, cwd: Path | None = None) -> float:
    """Return the wall time in seconds of one `denseridge` command, including start-up."""
    _reset_cpu_affinity()
    command = [sys.executable, "-m", "denseridge", *map(str, arguments)]
    start_time = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, cwd=cwd)
    return time.perf_counter() - start_time


def measure_peak_megabytes(*arguments: object, cwd: Path | None = None) -> float:
    """Return the peak resident memory of any process of a `denseridge` command, by polling."""
    _reset_cpu_affinity()
    command = [sys.executable, "-m", "denseridge", *map(str, arguments)]
    process = psutil.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_bytes = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(
                peak_bytes, *(p.memory_info().rss for p in [process, *process.children()])
            )
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak_bytes / 1e6


def create_trial_runner(*overrides: str) -> Callable[[int], None]:
    """Return a function that computes all cells and estimators of an experiment for one trial."""
    from denseridge.runner.job_factory import prepare_job

    job = prepare_job(overrides)
    cells = range(len(job.trials.methods))
    estimators = range(len(job.request.estimators))

    def run_trial(index: int) -> None:
        for record in job.trials.evaluate_trial(
            cells, estimators, job.request.trial_indices[index]
        ):
            if record.error is not None:
                raise record.error

    return run_trial
