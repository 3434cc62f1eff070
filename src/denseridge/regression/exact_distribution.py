"""Statistics of the test loss from its exact distribution.

Given a replication, the test error is normal with a known bias and variance. Averaging those
distributions, instead of one draw from each, estimates the same quantity with less noise.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from denseridge.analysis.statistics import estimates
from denseridge.analysis.statistics.estimates import ArrayBlock, Statistic, StatisticValue

MOMENT_VARIABLES = ["test_bias", "test_variance"]
_NEWTON_STEPS = 8
_MAX_STEPS = 200
_TOLERANCE = 1e-7


def find_exact_rows(block: ArrayBlock) -> np.ndarray:
    """Return a mask of the rows in which every used replication has a finite bias and variance."""
    if "test_bias" not in block:
        return np.zeros(block["draw"].shape[:-1], dtype=bool)
    is_missing = np.isnan(block["draw"])
    has_distribution = np.isfinite(block["test_bias"]) & np.isfinite(block["test_variance"])
    return np.asarray((has_distribution | is_missing).all(-1) & ~is_missing.all(-1))


def compute_statistic(
    statistic: Statistic, block: ArrayBlock, row_mask: np.ndarray
) -> StatisticValue:
    """Compute `statistic` of the test loss for the rows of `block` that `row_mask` selects."""
    is_missing = np.isnan(block["draw"])
    bias, variance = (
        np.where(is_missing, np.nan, block[name])[row_mask] for name in MOMENT_VARIABLES
    )
    if statistic == "mean":
        return compute_mean(bias, variance)
    if statistic == "rmse":
        return compute_rmse(bias, variance)
    if statistic == "sd":
        return compute_sd(bias, variance)
    level = estimates.get_quantile_level(statistic)
    assert level is not None
    return compute_quantile(bias, variance, level)


def compute_mean(bias: np.ndarray, variance: np.ndarray) -> StatisticValue:
    return estimates.compute_mean(bias**2 + variance)


def compute_rmse(bias: np.ndarray, variance: np.ndarray) -> StatisticValue:
    return estimates.compute_rmse(np.sqrt(bias**2 + variance))


def compute_sd(bias: np.ndarray, variance: np.ndarray) -> StatisticValue:
    return estimates.compute_sd(
        bias**2 + variance, within_variance=variance * (4 * bias**2 + 2 * variance)
    )


def compute_quantile(bias: np.ndarray, variance: np.ndarray, level: float) -> StatisticValue:
    """Solve mean P(|error| ≤ t) = level in each row. The quantile of the loss is t²."""
    is_valid = ~np.isnan(bias)
    # Without variance the loss is bias², and its distribution function is a step function.
    result = estimates.compute_quantile(bias**2 + variance, level)
    active_rows = np.flatnonzero((variance > 0).any(-1))
    # An infinite bias puts no mass and no density at any t.
    abs_bias = np.where(is_valid, np.abs(bias), np.inf)
    error_sd = np.sqrt(np.where(variance > 0, variance, np.finfo(float).tiny))
    low = np.zeros(len(bias))
    high = np.where(is_valid, abs_bias + 10 * error_sd, 0).max(-1)
    t = np.sqrt(
        estimates.compute_quantile(bias**2 + variance * ndtri((1 + level) / 2) ** 2, 0.5).value
    )

    for step in range(_MAX_STEPS):
        if not active_rows.size:
            break
        t_current, used_count = t[active_rows], result.used_count[active_rows]
        mass, density = _compute_cdf_and_density(
            t_current, abs_bias[active_rows], error_sd[active_rows], used_count
        )
        excess = mass.sum(-1) / used_count - level
        low[active_rows] = np.where(excess < 0, t_current, low[active_rows])
        high[active_rows] = np.where(excess < 0, high[active_rows], t_current)
        t_newton = t_current - excess / density
        use_newton = (
            (step < _NEWTON_STEPS)
            & (low[active_rows] <= t_newton)
            & (t_newton <= high[active_rows])
        )
        t[active_rows] = np.where(use_newton, t_newton, (low[active_rows] + high[active_rows]) / 2)
        is_converged = (np.abs(t[active_rows] - t_current) <= _TOLERANCE * t_current) | (
            step == _MAX_STEPS - 1
        )
        converged_rows, active_rows = active_rows[is_converged], active_rows[~is_converged]
        slope = np.where(t[converged_rows] > 0, -2 * t[converged_rows] / density[is_converged], 0.0)
        solution = estimates.from_scores(
            t[converged_rows] ** 2, mass[is_converged], is_valid[converged_rows], slope
        )
        result.value[converged_rows], result.influence_terms[converged_rows] = (
            solution.value,
            solution.influence_terms,
        )
    return result


def _compute_cdf_and_density(
    t: np.ndarray, abs_bias: np.ndarray, error_sd: np.ndarray, used_count: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return P(|error| ≤ t) for each replication, and the mean density of |error| at `t`."""
    upper, lower = t[:, None] - abs_bias, -t[:, None] - abs_bias
    mass = ndtr(upper / error_sd) - ndtr(lower / error_sd)
    # A minimum bandwidth smooths the density of errors that have almost no variance.
    bandwidth = np.maximum(error_sd, (t / (2 * np.cbrt(used_count)))[:, None])
    kernels = np.exp(-0.5 * (upper / bandwidth) ** 2) + np.exp(-0.5 * (lower / bandwidth) ** 2)
    return mass, (kernels / bandwidth).sum(-1) / (used_count * np.sqrt(2 * np.pi))
