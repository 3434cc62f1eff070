"""Summaries of a million replications, and the check that `until` makes after each batch."""

import tracemalloc
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr
from harness import QUICK, BenchmarkResult, measure_best_times

import denseridge as dr
from denseridge.analysis import export
from denseridge.analysis.precision import compute_max_se_ratio
from denseridge.analysis.spec import StoppingRuleSpec

REPLICATIONS = 100_000 if QUICK else 1_000_000


def _create_cube(replications: int, directory: str) -> xr.Dataset:
    """Return a cube of six cells that repeats its first 1000 replications."""
    cube = dr.simulate(
        lambda rng, n: rng.normal(size=n),
        {"t": lambda x: dr.Estimate(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)},
        grid={"n": [30, 40, 50, 60, 80, 100]},
        truth=0.0,
        replications=1000,
        workers=1,
        output=directory,
    )
    indices = np.arange(replications)
    return cube.isel(replication=indices % 1000).assign_coords(replication=indices)


def run_benchmarks() -> Iterator[BenchmarkResult]:
    with TemporaryDirectory() as directory:
        cube, small_cube = _create_cube(REPLICATIONS, directory), _create_cube(2000, directory)
    tracemalloc.start()
    export.render_terminal_output(cube)
    cube.dr.tidy()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    name = f"Memory for the tables and summary.csv of 6 cells × {REPLICATIONS:,} replications"
    yield BenchmarkResult(
        name, peak_bytes / 1e6, cube.nbytes / 1e6, "the cube", max_cost=2, unit="MB"
    )
    until = StoppingRuleSpec(measure="coverage", se=0.005)
    times = measure_best_times(cube.dr.performance, lambda: compute_max_se_ratio(small_cube, until))
    yield BenchmarkResult(f"performance() of 6 cells × {REPLICATIONS:,} replications", times[0])
    yield BenchmarkResult("One check of until, 6 cells × 2000 replications", times[1])
