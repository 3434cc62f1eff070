"""The coverage of `lower` and `upper`: at the edges, for each measure, and under `until`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy import optimize, signal, stats

from denseridge.analysis.precision import compute_max_se_ratio
from denseridge.analysis.spec import StoppingRuleSpec
from denseridge.core.study_types import BACKTEST
from denseridge.runner.stopping_rule import get_next_count
from error_rate_designs.common import Rate, build_cube


def check_coverage(claim: str, design: str, summary: xr.Dataset, expected: float) -> Rate:
    """Return whether the interval of the last estimator contains `expected` in each study."""
    summary = summary.isel(estimator=-1)
    is_covered = (summary["lower"] <= expected) & (expected <= summary["upper"])
    return Rate(f"{claim} is covered", design, 0.95, is_covered.values.ravel())


def measure_shares(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    for share, count in ((0.9995, 200), (0.9995, 2000), (0.95, 100)):
        cube = build_cube(rng.random((study_count, 1, count)) < share)
        yield check_coverage("A share", f"{share} of {count}", cube.dr.summary("estimate"), share)
    cube = build_cube(rng.random((study_count, 1, 200)) < [[0.495], [0.5]])
    summary = cube.dr.difference("m0", "estimate")
    yield check_coverage("A difference of shares", "0.5 − 0.495, nested, of 200", summary, 0.005)
    cube = build_cube(rng.random((study_count, 2, 200)) < [[0.02], [0.005]])
    summary = cube.dr.ratio("m0", "estimate")
    yield check_coverage("A ratio of shares", "0.005 / 0.02, of 200", summary, 0.25)


def measure_quantiles(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    cube = build_cube(rng.exponential(size=(study_count, 2, 200)) * [[1], [2]])
    for level in (0.5, 0.99, 0.999):
        summary, design = cube.dr.summary("estimate", level), f"{level} of 200 exponentials"
        yield check_coverage("A quantile", design, summary, -2 * np.log(1 - level))
    summary = cube.dr.ratio("m0", "estimate", 0.95)
    yield check_coverage("A ratio of quantiles", "0.95 of 200 exponentials", summary, 2)
    cube = build_cube(rng.poisson([[3], [3.68]], (study_count, 2, 500)))
    summary = cube.dr.summary("estimate", "median")
    yield check_coverage("A median", "500 Poisson(3.68) counts", summary, 4)
    summary = cube.dr.difference("m0", "estimate", "median")
    yield check_coverage("A difference of medians", "the same, minus Poisson(3)", summary, 1)


def measure_ratios(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    errors = rng.normal(size=(study_count, 2, 400))
    for t in (0.5, 2, 10):
        summary = build_cube(errors + np.array([[t], [10]]) / 20).dr.ratio("m0", "bias")
        yield check_coverage("A ratio of biases", f"denominator {t} s.e. from 0", summary, 10 / t)


def measure_losses(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    """Errors are t₅ with scales 1 and 0.9, and normal given the replication's variance."""
    dims, correlation = ("study", "estimator", "replication"), 0.98
    for count in (100, 500):
        shape = (study_count, 2, count)
        noise = rng.lognormal(-0.02, 0.2, shape)  # Its mean is 1.
        variance = 5 / rng.chisquare(5, (study_count, 1, count)) * noise * [[1], [0.81]]
        shocks = correlation * rng.normal(size=(study_count, 1, count))
        loss = variance * (shocks + np.sqrt(1 - correlation**2) * rng.normal(size=shape)) ** 2
        variables = {"test_loss": loss, "test_bias": 0 * loss, "test_variance": variance}
        exact_cube = xr.Dataset(
            {k: (dims, v) for k, v in variables.items()}, {"estimator": ["A", "B"]}
        )
        for method, cube in (("exact", exact_cube), ("raw", exact_cube[["test_loss"]])):
            for statistic in ("mean", "median", 0.99):
                design = f"{statistic} of {count} squared t₅ errors, {method}"
                summary = cube.dr.summary("test_loss", statistic)
                assert (summary["method"] == method).mean() > 0.9
                yield check_coverage("A loss", design, summary, 0.81 * compute_true_loss(statistic))
                summary = cube.dr.ratio("A", "test_loss", statistic)
                yield check_coverage("A ratio of losses", design, summary, 0.81)


def compute_true_loss(statistic: str | float) -> float:
    """Return the statistic of an F(1, 5) variable times the lognormal noise of `measure_losses`."""
    if statistic == "mean":
        return 5 / 3
    level = 0.5 if statistic == "median" else statistic
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    noise = np.exp(0.2 * nodes - 0.02)
    return optimize.brentq(
        lambda x: np.average(stats.f.cdf(x / noise, 1, 5), weights=weights) - level, 0, 1000
    )


def measure_backtests(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    """Errors are sums of `horizon` overlapping normal shocks, with variances 1 and 1.25."""
    dates = pd.date_range("2000-01-01", periods=240, freq="MS")
    for horizon in (1, 6):
        shocks = rng.normal(size=(study_count // 2, 1, 2, len(dates) + horizon))
        shocks[..., 1, :] = shocks[..., 0, :] + 0.5 * shocks[..., 1, :]
        errors = signal.lfilter(np.full(horizon, horizon**-0.5), 1, shocks)[..., horizon:]
        cube = xr.Dataset(
            {"test_loss": (("study", "horizon", "estimator", "date"), errors**2)},
            {
                "study": range(len(errors)),
                "horizon": [horizon],
                "estimator": ["AR", "B"],
                "date": dates,
            },
            {"kind": BACKTEST.to_json()},
        )
        design = f"240 dates, horizon {horizon}"
        yield check_coverage("A relative MSFE", design, cube.dr.summary("relative_msfe"), 1.25)
        yield check_coverage("A backtest's RMSE", design, cube.dr.summary("rmse"), 1.25**0.5)
        summary = cube.dr.summary("test_loss", 0.9)
        yield check_coverage(
            "A backtest's 0.9 quantile", design, summary, 1.25 * stats.chi2.ppf(0.9, 1)
        )


def measure_performance(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    """The variance estimate χ²₉/10 of ten normals, with its Wald interval. 2% of fits fail."""
    law, relative_se = stats.chi2(9, scale=0.1), 0.2**0.5
    x = law.rvs((study_count, 1, 500), rng)
    x[rng.random(x.shape) < 0.02] = np.nan
    margin, mse = stats.norm.ppf(0.975) * relative_se, law.var() + 0.01
    model_se = relative_se * law.moment(2) ** 0.5

    def compute_coverage(point: float) -> float:
        return law.cdf(point / (1 - margin)) - law.cdf(point / (1 + margin))

    expected = {
        "bias": -0.1,
        "empirical_se": law.std(),
        "model_se": model_se,
        "rmse": mse**0.5,
        "coverage": compute_coverage(1),
        "rejection": 1 - compute_coverage(1),
        "width": 2 * margin * 0.9,
        "mse": mse,
        "relative_bias": -0.1,
        "median_bias": law.median() - 1,
        "median_absolute_error": optimize.brentq(
            lambda d: law.cdf(1 + d) - law.cdf(1 - d) - 0.5, 0, 1
        ),
        "model_se_error": model_se / law.std() - 1,
        "bias_eliminated_coverage": compute_coverage(0.9),
        "failure_rate": 0.02,
    }
    cube, design = build_cube(x, truth=1, null=1, se=relative_se * x), "500 skewed estimates"
    summaries = cube.dr.performance()
    for name, value in expected.items():
        yield check_coverage(f"`{name}`", design, summaries.sel(measure=name), value)
    summary = cube.isel(study=slice(study_count // 4)).dr.summary("estimate", np.var)
    yield check_coverage("`statistic=np.var`", design, summary, law.var())


def measure_adjusted_power(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    """One-sided tests, whose null and alternative share their draws."""
    uniforms = rng.random((study_count // 2, 1, 1, 2000))

    def check_power(design: str, p_values: np.ndarray, expected: float) -> Rate:
        cube = build_cube(p_values, ("study", "effect"), p_value=p_values)
        summary = cube.dr.adjusted_power({"effect": 0}).sel(effect=1)
        return check_coverage("Adjusted power", design, summary, expected)

    p_values = stats.norm.sf(1.25 * (stats.norm.ppf(uniforms) + np.array([0, 2])[:, None, None]))
    yield check_power(
        "an oversized z test, 2000", p_values, stats.norm.cdf(2 + stats.norm.ppf(0.05))
    )
    for n, probability in ((10, 0.8), (18, 0.75), (25, 0.7)):
        outcomes = np.arange(n + 1)
        cdfs = [stats.binom.cdf(outcomes, n, p) for p in (0.5, probability)]
        counts = np.concatenate([np.searchsorted(cdf, uniforms) for cdf in cdfs], 1)
        power = 1 - np.interp(0.95, *cdfs)
        yield check_power(
            f"a sign test of {n}, 2000", stats.binom.sf(outcomes - 1, n, 0.5)[counts], power
        )


def summarise_until(x: np.ndarray, **settings: object) -> xr.Dataset:
    """Summarise each study of `x` at the batch where the stopping rule ends it."""
    rule, count, max_count = StoppingRuleSpec.model_validate(settings), 100, x.shape[-1]
    summaries = []
    while len(x):
        cube = build_cube(x[..., :count])
        is_finished = (compute_max_se_ratio(cube, rule).values <= 1) | (count == max_count)
        if is_finished.any():
            summaries.append(cube.isel(study=is_finished).dr.summary(rule.measure))
        x, count = x[~is_finished], get_next_count(count, max_count)
    return xr.concat(summaries, "study")


def measure_until(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    shape, claim = (study_count // 2, 1, 4000), "Under `until`, the value"
    weights = (rng.random(shape) < 0.005) * rng.uniform(0, 2, shape)
    for design, x, target in (
        ("an event of 0.005, `relative_se` 0.3", weights > 0, {"relative_se": 0.3}),
        ("the same, weighted", weights, {"relative_se": 0.3}),
        ("the same, weighted, `se` 0.002", weights, {"se": 0.002}),
    ):
        yield check_coverage(claim, design, summarise_until(x, measure="estimate", **target), 0.005)
    errors = rng.uniform(-(3**0.5), 3**0.5, shape) * np.where(rng.random(shape) < 0.01, 10, 1)
    summary = summarise_until(errors, measure="rmse", relative_se=0.05)
    yield check_coverage(claim, "RMSE with 1% outliers, `relative_se` 0.05", summary, 1.99**0.5)


ROWS = {
    "shares": measure_shares,
    "quantiles": measure_quantiles,
    "ratios": measure_ratios,
    "losses": measure_losses,
    "backtests": measure_backtests,
    "performance": measure_performance,
    "adjusted_power": measure_adjusted_power,
    "until": measure_until,
}
