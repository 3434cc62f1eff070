"""`denseridge diagnose` with its plot, start-up included.

The vintage 2025-09.csv is read from the directory FRED_MD_FOLDER, or downloaded.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from backtests import get_vintage_path
from harness import BenchmarkResult, time_command


def run_benchmarks() -> Iterator[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        command = (
            "diagnose",
            get_vintage_path("2025-09"),
            "--target",
            "INDPRO",
            "--plot",
            "plot.png",
        )
        for label, options in (
            ("all months", ()),
            ("240 months", ("--window", 240, "--end", 2019)),
        ):
            seconds = time_command(*command, *options, cwd=Path(temporary_directory))
            yield BenchmarkResult(
                f"`denseridge diagnose` on FRED-MD, {label}", seconds, max_cost=20
            )
