"""What the checks of stored results cost a study of fast fits that reads a data file."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from itertools import count
from pathlib import Path
from unittest import mock

from harness import QUICK, BenchmarkResult, measure_best_times
from simulate import CELL_COUNT, GRID, estimate_mean

import denseridge as dr
from denseridge.plugins.builder import ComponentBuilder
from denseridge.runner.reuse import ReuseCheck

SCALE_PATH = Path("scale.txt")
REPLICATIONS = 3000 if QUICK else 20_000


def generate_sample(rng, n, sigma):
    scale = float(SCALE_PATH.read_text()) if rng.random() < 0.01 else 1.0
    return rng.normal(0, scale * sigma, n)


def run_study(seed: int) -> None:
    dr.simulate(
        generate_sample, [estimate_mean], GRID, 0.0, REPLICATIONS, seed, workers=1, progress=False
    )


def run_unchecked_study(seed: int) -> None:
    """Run without observing files or recomputing a sample. The fingerprint names the directory."""
    with (
        mock.patch.object(ComponentBuilder, "create_observer", return_value=None),
        mock.patch.object(ReuseCheck, "check_request", side_effect=lambda request: request),
    ):
        run_study(seed)


def run_benchmarks() -> Iterator[BenchmarkResult]:
    name, seeds = f"of {CELL_COUNT * REPLICATIONS:,} fast fits", count(1)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        SCALE_PATH.write_text("2")
        run_study(0)
        new_seconds, unchecked_seconds = measure_best_times(
            lambda: run_study(next(seeds)),
            lambda: run_unchecked_study(next(seeds)),
            budget_seconds=5.0,
        )
        repeat_seconds, unchecked_repeat_seconds = measure_best_times(
            lambda: run_study(0), lambda: run_unchecked_study(0)
        )
    yield BenchmarkResult(
        f"A new study {name}", new_seconds, unchecked_seconds, "without the checks", max_cost=1.05
    )
    yield BenchmarkResult(
        f"The checks in repeating a finished study {name}",
        repeat_seconds - unchecked_repeat_seconds,
        max_cost=1.2,
    )
