"""The monthly outlook, start-up included. The vintages are located as in backtests.py."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from backtests import get_vintage_path
from harness import BenchmarkResult, measure_best_times, time_command


def run_benchmarks() -> Iterator[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_forecast = partial(
            time_command, "forecast", get_vintage_path("2026-02"), cwd=Path(temporary_directory)
        )
        (single_seconds,) = measure_best_times(partial(time_forecast, "--target", "INDPRO"))
        yield BenchmarkResult(
            "`denseridge forecast`: one target and horizon", single_seconds, max_cost=1
        )
        arguments = (
            "--target",
            "INDPRO,CPIAUCSL,UNRATE",
            "--horizons",
            "1-12",
            "--report",
            "page.html",
        )
        yield BenchmarkResult(
            "Three targets at 12 horizons, with the report", time_forecast(*arguments), max_cost=15
        )
        revision_seconds = time_forecast(*arguments, "--previous", get_vintage_path("2025-09"))
        yield BenchmarkResult(
            "The same, with the revision since another vintage", revision_seconds, max_cost=15
        )
