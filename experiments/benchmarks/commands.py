"""Start-up, and every simulation experiment at its default size on all cores."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import BenchmarkResult, measure_best_times, time_command

from denseridge.config.compose import ConfigSearchPath

TIMED_SEPARATELY = ("table1", "table2", "backtest")
REQUIRING_INPUT = ("horse_race", "panel", "simulate")


def run_benchmarks() -> Iterator[BenchmarkResult]:
    yield BenchmarkResult(
        "`denseridge --help`", *measure_best_times(lambda: time_command("--help")), max_cost=0.5
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in ConfigSearchPath().list_configs("experiment"):
            if name not in TIMED_SEPARATELY + REQUIRING_INPUT:
                seconds = time_command("run", f"experiment={name}", cwd=Path(temporary_directory))
                yield BenchmarkResult(f"`experiment={name}`", seconds)
