"""Time Table 2 against the peers' LASSO paths and ridge searches alone, and time `forecast`.

The vintages 2021-09.csv and 2025-09.csv are read from the directory FRED_MD_FOLDER, or downloaded.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import QUICK, BenchmarkResult, create_trial_runner, measure_best_times, time_command

from denseridge.contracts import Truth
from denseridge.data import fetch
from denseridge.estimators.problem import Problem
from denseridge.estimators.settings import MAX_FACTORS
from denseridge.estimators.solvers.ridge import compute_preliminary_residual
from denseridge.runner.job_factory import prepare_job

SAMPLED_ORIGIN_COUNT = 2 if QUICK else 12


def get_vintage_path(name: str) -> Path:
    directory = os.environ.get("FRED_MD_FOLDER")
    return Path(directory, f"{name}.csv").resolve() if directory else fetch(name)


def compute_ridge_targets(truth: Truth) -> list[np.ndarray]:
    """Return the residuals on which SRR and DRR select their penalties."""
    problem = Problem(truth.design, truth.y, truth.lags)
    return [problem.subtract_controls(), compute_preliminary_residual(problem, MAX_FACTORS)]


def run_benchmarks() -> Iterator[BenchmarkResult]:
    table2_overrides = ["experiment=table2", f"data.path='{get_vintage_path('2021-09')}'"]
    job, run_trial = prepare_job(table2_overrides), create_trial_runner(*table2_overrides)
    time_peers_at = partial(peers.time_peer_searches, job, compute_ridge_targets, budget_seconds=0)
    origin_count = len(job.request.trial_indices)
    # Sample the middle origin of each of SAMPLED_ORIGIN_COUNT equal intervals.
    indices = [
        origin_count * (2 * i + 1) // (2 * SAMPLED_ORIGIN_COUNT)
        for i in range(SAMPLED_ORIGIN_COUNT)
    ]
    seconds, peer_seconds = np.mean(
        [
            (*measure_best_times(partial(run_trial, i), budget_seconds=0.2), time_peers_at(i))
            for i in indices
        ],
        axis=0,
    )
    yield BenchmarkResult(
        "One origin: 7 lag orders, 7 estimators", seconds, peer_seconds, "glmnet + himalaya", 25
    )
    if QUICK:
        return
    latest_path = get_vintage_path("2025-09")
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_study = partial(time_command, "run", "workers=1", cwd=Path(temporary_directory))
        reference_name = f"the same, scaled to {origin_count} origins"
        yield BenchmarkResult(
            "Table 2 in full, one worker",
            time_study(*table2_overrides),
            origin_count * peer_seconds,
            reference_name,
            25,
        )
        overrides = ["experiment=backtest", f"data.path={latest_path}", "data.target=CPIAUCSL"]
        yield BenchmarkResult(
            "A backtest at 3 horizons, one worker", time_study(*overrides, "grid.horizon=[1,3,12]")
        )
    time_forecast = partial(
        time_command, "forecast", latest_path, "--target", "CPIAUCSL", "--horizons"
    )
    for horizons, max_seconds in (("1", 1), ("1,3,12", 2)):
        name = f"`denseridge forecast --horizons {horizons}`"
        yield BenchmarkResult(
            name, min(time_forecast(horizons) for _ in range(3)), max_cost=max_seconds
        )
