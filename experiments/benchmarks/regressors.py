"""Time each scikit-learn regressor's `fit` and `predict` against peers and factorisations."""

import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import peers
import scipy.linalg
from harness import QUICK, BenchmarkResult, measure_best_times
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import denseridge as dr

SHAPES = (
    (30, 10),
    (100, 500),
    (120, 120),
    (120, 1200),
    (2000, 100),
    (700, 700),
    (400, 2000),
    (200, 20_000),
    (20_000, 500),
)
BUDGET_SECONDS = 0.1 if QUICK else 0.4
RESPONSE_COUNT = 1000
MULTI_RESPONSE_SHAPES = ((120, 120), (120, 1200), (500, 100), (400, 2000))


def make_sample(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """Return standardised predictors with three factors, and a response with a dense signal."""
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) / 2 + rng.normal(size=(n, p))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X @ rng.normal(size=p) / np.sqrt(p) + rng.normal(size=n)
    return X, y - y.mean()


def compute_factorisations(X: np.ndarray, splits: list) -> None:
    """Compute the Gram matrix, and tridiagonalise it and one submatrix of each fold's size."""
    n, p = X.shape
    gram = X.T @ X if n > p else X @ X.T
    for size in [len(gram), *(min(len(train), p) for train, _ in splits)]:
        scipy.linalg.lapack.dsytrd(gram[:size, :size], lower=1, lwork=16 * size)


def compare_with_fastest(label: str, fit, candidates: dict, min_speedup: float) -> BenchmarkResult:
    seconds_by_peer = dict(
        zip(candidates, measure_best_times(*candidates.values(), budget_seconds=0), strict=True)
    )
    peer_name = min(seconds_by_peer, key=seconds_by_peer.__getitem__)
    if seconds_by_peer[peer_name] > 3:  # too slow to time repeatedly
        return BenchmarkResult(
            label,
            *measure_best_times(fit, budget_seconds=BUDGET_SECONDS),
            seconds_by_peer[peer_name],
            peer_name,
            min_speedup,
        )
    return BenchmarkResult(
        label,
        *measure_best_times(fit, candidates[peer_name], budget_seconds=BUDGET_SECONDS),
        peer_name,
        min_speedup,
    )


def compare_with_lower_bound(result: BenchmarkResult, fit, factorise) -> Iterator[BenchmarkResult]:
    """Yield `result` and a comparison of `fit` with the factorisations that it requires.

    If the factorisations alone miss the target, the target becomes 1.3 times their time.
    """
    fit_seconds, lower_bound = measure_best_times(fit, factorise, budget_seconds=BUDGET_SECONDS)
    is_unattainable = lower_bound * result.min_speedup > result.reference
    yield replace(result, min_speedup=1) if is_unattainable else result
    yield BenchmarkResult(
        result.name,
        fit_seconds,
        lower_bound,
        "bare factorisations",
        None,
        1.3 if is_unattainable else None,
    )


def measure_peak_bytes(call) -> int:
    tracemalloc.start()
    call()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes


def benchmark_ridge(
    X: np.ndarray, y: np.ndarray, splits: list, size: str
) -> Iterator[BenchmarkResult]:
    fit = partial(dr.DoubleRidge().fit, X, y)
    penalties = fit().penalties_
    searches = peers.make_himalaya_searches(X, y, penalties, splits) | {
        "glmnet": partial(peers.run_glmnet_search, X, y, splits, alpha=0),
        "adelie": partial(peers.run_adelie_search, X, y, splits, penalties),
        "scikit-learn": partial(peers.run_sklearn_ridge_search, X, y, len(y) * penalties, splits),
    }
    result = compare_with_fastest(f"{size} `DoubleRidge`", fit, searches, 4)
    yield from compare_with_lower_bound(result, fit, partial(compute_factorisations, X, splits))
    sample_centred_fit = partial(dr.DoubleRidge(center="sample").fit, X, y)
    yield BenchmarkResult(
        f"{size} `DoubleRidge`, fold centring",
        *measure_best_times(fit, sample_centred_fit, budget_seconds=BUDGET_SECONDS),
        '`center="sample"`',
        max_cost=1.25,
    )
    fit = partial(dr.MarginalRidge().fit, X, y)
    leave_one_out = {"`RidgeCV`": partial(RidgeCV(len(y) * penalties).fit, X, y)}
    yield compare_with_fastest(f"{size} `MarginalRidge`", fit, leave_one_out, 1)


def benchmark_lasso(
    X: np.ndarray, y: np.ndarray, splits: list, size: str
) -> Iterator[BenchmarkResult]:
    fit = partial(dr.FactorAdjustedLasso().fit, X, y)
    # The peers get the same problem as FactorAdjustedLasso, with the factors already removed.
    problem = *peers.remove_factors(X, y, fit().n_factors_), splits
    searches = {"glmnet": peers.run_glmnet_search, "adelie": peers.run_adelie_search}
    if len(X) > X.shape[1] or X.size < 2e5:  # on larger wide inputs they take minutes
        searches |= {
            "scikit-learn": peers.run_sklearn_lasso_search,
            "skglm": peers.run_skglm_search,
        }
    calls = {peer_name: partial(search, *problem) for peer_name, search in searches.items()}
    result = compare_with_fastest(f"{size} `FactorAdjustedLasso`", fit, calls, 4)
    yield from compare_with_lower_bound(result, fit, partial(compute_factorisations, X, []))


def benchmark_pcr(X: np.ndarray, y: np.ndarray, size: str) -> Iterator[BenchmarkResult]:
    """Time PCR. With 7 components, 4 are noise components, for which iteration is slow."""
    for component_count in (3, 7):
        pipeline = make_pipeline(PCA(component_count, svd_solver="randomized"), LinearRegression())
        peer = {"randomised `PCA`": partial(pipeline.fit, X, y)}
        fit = partial(dr.PCR(component_count).fit, X, y)
        yield (result := compare_with_fastest(f"{size} `PCR({component_count})`", fit, peer, 1))
        if result.value > result.reference:
            times = measure_best_times(
                fit, partial(compute_factorisations, X, []), budget_seconds=BUDGET_SECONDS
            )
            yield BenchmarkResult(result.name, *times, "bare factorisations", max_cost=1.3)


def benchmark_other_regressors(
    X: np.ndarray, y: np.ndarray, size: str
) -> Iterator[BenchmarkResult]:
    other_classes = dr.PCRCV, dr.SingleRidge, dr.FactorAdjustedRidge, dr.SpectralRegressor
    for cls in other_classes:
        yield BenchmarkResult(
            f"{size} `{cls.__name__}`",
            *measure_best_times(partial(cls().fit, X, y), budget_seconds=0.1),
        )
    predict_calls = (partial(model.fit(X, y).predict, X) for model in (dr.PCR(3), RidgeCV([1.0])))
    yield BenchmarkResult(
        f"{size} `predict`, any of them",
        *measure_best_times(*predict_calls, budget_seconds=0.1),
        "scikit-learn",
    )
    if X.size > 1e6:
        classes = *other_classes, dr.DoubleRidge, dr.FactorAdjustedLasso, dr.MarginalRidge, dr.PCR
        peak_bytes = {cls.__name__: measure_peak_bytes(partial(cls().fit, X, y)) for cls in classes}
        largest = max(peak_bytes, key=peak_bytes.__getitem__)
        label = f"{size} peak memory: `{largest}`"
        yield BenchmarkResult(
            label, peak_bytes[largest] / 1e6, X.nbytes / 1e6, "the input", None, 4, "MB"
        )


def benchmark_multiple_responses(n: int, p: int) -> BenchmarkResult:
    X, y = make_sample(n, p)
    rng = np.random.default_rng(0)
    Y = X @ rng.normal(size=(p, RESPONSE_COUNT)) / np.sqrt(p) + rng.normal(size=(n, RESPONSE_COUNT))
    searches = peers.make_himalaya_searches(
        X, Y, dr.DoubleRidge().fit(X, y).penalties_, make_splits(X)
    )
    label = f"{n:,}×{p:,} `DoubleRidge`, {RESPONSE_COUNT} responses"
    return compare_with_fastest(label, partial(dr.DoubleRidge().fit, X, Y), searches, 2)


def make_splits(X: np.ndarray) -> list:
    return list(KFold(5, shuffle=True, random_state=0).split(X))


def run_benchmarks() -> Iterator[BenchmarkResult]:
    X, y = make_sample(30, 10)
    peers.run_skglm_search(X, y, make_splits(X))  # skglm compiles on its first call
    for n, p in SHAPES[:3] if QUICK else SHAPES:
        X, y = make_sample(n, p)
        size = f"{n:,}×{p:,}"
        yield from benchmark_ridge(X, y, make_splits(X), size)
        yield from benchmark_lasso(X, y, make_splits(X), size)
        yield from benchmark_pcr(X, y, size)
        if not QUICK:
            yield from benchmark_other_regressors(X, y, size)
    for shape in MULTI_RESPONSE_SHAPES[:1] if QUICK else MULTI_RESPONSE_SHAPES:
        yield benchmark_multiple_responses(*shape)
