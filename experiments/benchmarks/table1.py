"""Time a replication of Table 1 against the peers' LASSO paths and ridge searches alone."""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import (
    QUICK,
    BenchmarkResult,
    create_trial_runner,
    measure_best_times,
    measure_peak_megabytes,
    time_command,
)
from scaling import create_sharded_study

from denseridge.contracts import Truth
from denseridge.estimators.problem import Problem
from denseridge.runner.job_factory import prepare_job

REPLICATIONS = (11,) if QUICK else (11, 12, 13, 14, 15)
DEFINED_ESTIMATORS = "estimators=[pcr,ks2011,pcr_cv,srr,fasrr,drr,fadrr]"


def compute_ridge_targets(truth: Truth) -> list[np.ndarray]:
    """Return one residual for each penalty search: SRR, DRR, FaSRR and FaDRR."""
    return [Problem(truth.design, truth.y, truth.lags, peers.FACTORS).subtract_controls()] * 4


def run_benchmarks() -> Iterator[BenchmarkResult]:
    run_defined = create_trial_runner("experiment=table1", DEFINED_ESTIMATORS)
    run_all = create_trial_runner("experiment=table1")
    job = prepare_job(["experiment=table1"])
    time_peers_at = partial(
        peers.time_peer_searches, job, compute_ridge_targets, budget_seconds=0.1
    )
    seconds, all_seconds, peer_seconds = np.mean(
        [
            (*measure_best_times(partial(run_defined, k), partial(run_all, k)), time_peers_at(k))
            for k in REPLICATIONS
        ],
        axis=0,
    )
    yield BenchmarkResult(
        "One replication: 18 cells, 7 estimators", seconds, peer_seconds, "glmnet + himalaya", 25
    )
    yield BenchmarkResult(
        "The same with the three inferred columns", all_seconds, seconds, "the seven"
    )
    if QUICK:
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_table1 = partial(
            time_command, "run", "experiment=table1", cwd=Path(temporary_directory)
        )
        parallel_seconds, serial_seconds = (
            time_table1("replications=500", f"workers={k}", f"output=by{k}") for k in (2, 1)
        )
        yield BenchmarkResult(
            "`make table1`: 500 replications, 10 estimators", parallel_seconds, max_cost=30
        )
        yield BenchmarkResult("The same", parallel_seconds, serial_seconds, "one worker", 1.8)
        rerun_seconds = statistics.median(
            time_table1("replications=500", "output=by2") for _ in range(5)
        )
        yield BenchmarkResult("Running it again, finished", rerun_seconds, max_cost=1)
        create_sharded_study(Path(temporary_directory, "full"), 100)
        peak_megabytes = measure_peak_megabytes(
            "run", "experiment=table1", "output=full", cwd=Path(temporary_directory)
        )
        yield BenchmarkResult(
            "Memory for the tables of 5000 replications", peak_megabytes, max_cost=500, unit="MB"
        )
        yield from benchmark_analysis(Path(temporary_directory, "full"))


def benchmark_analysis(directory: Path) -> Iterator[BenchmarkResult]:
    import denseridge as dr

    cube = dr.load(directory)
    load_seconds, summary_seconds = measure_best_times(
        lambda: dr.load(directory), lambda: cube.copy().dr.tidy()
    )
    yield BenchmarkResult("`dr.load`", load_seconds)
    yield BenchmarkResult("Summarising every measure", summary_seconds, max_cost=2)
    yield BenchmarkResult("`denseridge status`", time_command("status", directory))
    yield BenchmarkResult("`denseridge table`", time_command("table", directory))
    yield BenchmarkResult("`denseridge report`", time_command("report", directory), max_cost=15)
