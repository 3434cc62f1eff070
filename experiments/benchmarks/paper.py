"""Figure 1 against the decompositions that it needs, and the cost of many predictors."""

import tempfile
from collections.abc import Iterator

import numpy as np
from harness import BenchmarkResult, create_trial_runner, measure_best_times, time_command

REPLICATIONS, SIZE, FOLDS = 5000, 100, 5


def run_benchmarks() -> Iterator[BenchmarkResult]:
    yield benchmark_figure1()
    yield benchmark_many_predictors()


def benchmark_figure1() -> BenchmarkResult:
    """Time Figure 1 against one eigendecomposition per design and fold, shared by 11 signals."""
    X = np.random.default_rng(0).normal(size=(SIZE, SIZE))
    samples = [X, *(np.delete(X, rows, axis=0) for rows in np.split(np.arange(SIZE), FOLDS))]
    gram_matrices = [rows @ rows.T for rows in samples]
    (eigh_seconds,) = measure_best_times(lambda: [np.linalg.eigh(gram) for gram in gram_matrices])
    with tempfile.TemporaryDirectory() as directory:
        overrides = f"replications={REPLICATIONS}", "workers=1", f"output={directory}"
        seconds = time_command("run", "experiment=figure1", *overrides)
    return BenchmarkResult(
        f"Figure 1, {REPLICATIONS} replications × 11 signals, the whole command on one core",
        seconds,
        REPLICATIONS * eigh_seconds,
        reference_name="numpy's eigh of each design's and each fold's smaller Gram matrix",
        max_cost=5,
    )


def benchmark_many_predictors() -> BenchmarkResult:
    run_wide, run_square = (
        create_trial_runner("experiment=many_predictors", f"grid.p=[{p}]") for p in (1200, 120)
    )
    seconds, reference_seconds = measure_best_times(lambda: run_wide(0), lambda: run_square(0))
    return BenchmarkResult(
        "A replication of Table 1's estimators at n = 120, p = 1200",
        seconds,
        reference_seconds,
        reference_name="the same at p = 120",
        max_cost=10,
    )
