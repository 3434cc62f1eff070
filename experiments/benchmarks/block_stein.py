"""Selection among nested two-block candidates, against one QR decomposition of X."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import BenchmarkResult, measure_best_times

import denseridge as dr


def run_benchmarks() -> Iterator[BenchmarkResult]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 300))
    y = X @ np.arange(1, 301) ** -0.75 + rng.standard_normal(500)
    candidates = [
        [first_size, total_size - first_size]
        for total_size in range(201, 301)
        for first_size in range(3, 103)
    ]
    for candidate_source, selector in [
        ("listed", dr.BlockJamesSteinSelector(candidates)),
        ("generated", dr.BlockJamesSteinSelector(n_blocks=2, max_size=300)),
    ]:
        candidate_count = len(selector.fit(X, y).risks_)
        seconds, qr_seconds = measure_best_times(
            partial(selector.fit, X, y), partial(np.linalg.qr, X, mode="r")
        )
        name = f"Select among {candidate_count:,} {candidate_source} two-block candidates, 500×300"
        yield BenchmarkResult(name, seconds, qr_seconds, "NumPy's QR, R only", max_cost=5)
