"""Statistics along the last axis of an array, ignoring NaN.

Each statistic has one influence term per replication, and their sum is its error to first order.
A difference or ratio combines the terms, which keeps the variance reduction from shared draws.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

Z95 = 1.959963984540054
# Arrays of shape (cell, estimator, trial), by variable name.
ArrayBlock = dict[str, np.ndarray]
# The root mean square of a block's `_model_se` over the standard deviation of its draws, minus 1.
RELATIVE_SE_ERROR = "relative error"
# "mean", "share", "median", "sd", "rmse", RELATIVE_SE_ERROR, a quantile's level, or a function.
Statistic = str | float | Callable[[np.ndarray], float]


class StatisticValue(NamedTuple):
    value: np.ndarray
    influence_terms: np.ndarray  # zero where a replication is not used
    used_count: np.ndarray


def from_scores(
    value: np.ndarray, scores: np.ndarray, is_valid: np.ndarray, slope: np.ndarray | float = 1.0
) -> StatisticValue:
    """Build a statistic whose error is `slope` times the mean of the centered `scores`."""
    used_count = is_valid.sum(-1)
    influence_terms = np.where(is_valid, scores, 0.0)
    influence_terms -= (influence_terms.sum(-1) / used_count)[..., None]
    influence_terms *= (slope / used_count)[..., None]
    influence_terms[~is_valid] = 0.0
    return StatisticValue(value, influence_terms, used_count)


def compute_mean(x: np.ndarray) -> StatisticValue:
    is_valid = ~np.isnan(x)
    value = np.where(is_valid, x, 0.0).sum(-1) / is_valid.sum(-1)
    return from_scores(value, x, is_valid)


def compute_share(x: np.ndarray) -> StatisticValue:
    """Compute the mean of zeros and ones, with the binomial standard error."""
    value, influence_terms, used_count = compute_mean(x)
    influence_terms *= np.sqrt((used_count - 1) / used_count)[..., None]
    return StatisticValue(value, influence_terms, used_count)


def compute_rmse(x: np.ndarray) -> StatisticValue:
    """Compute the root mean square of `x`."""
    return _compute_square_root(compute_mean(x**2))


def _compute_square_root(squared_statistic: StatisticValue) -> StatisticValue:
    value = np.sqrt(squared_statistic.value)
    slope = np.where(value == 0, 0.0, 0.5 / value)
    return StatisticValue(
        value, squared_statistic.influence_terms * slope[..., None], squared_statistic.used_count
    )


def compute_sd(x: np.ndarray, within_variance: np.ndarray | float = 0.0) -> StatisticValue:
    """Compute the standard deviation. `within_variance` is each draw's variance around `x`."""
    sample_mean = compute_mean(x)
    correction = (sample_mean.used_count / (sample_mean.used_count - 1))[..., None]
    squares = (x - sample_mean.value[..., None]) ** 2 * correction + within_variance
    if (is_infinite := np.isinf(x)).any():
        squares = np.where(is_infinite.any(-1, keepdims=True) & ~np.isnan(x), np.inf, squares)
    return _compute_square_root(compute_mean(squares))


def compute_relative_se_error(x: np.ndarray, model_se: np.ndarray) -> StatisticValue:
    ratio = compute_ratio(compute_rmse(np.where(np.isnan(x), np.nan, model_se)), compute_sd(x))
    return ratio._replace(value=ratio.value - 1)


def get_quantile_level(statistic: Statistic) -> float | None:
    """Return the level of a median or quantile, or None for any other `statistic`."""
    if statistic == "median":
        return 0.5
    return None if isinstance(statistic, str) or callable(statistic) else statistic


def compute_quantile(x: np.ndarray, level: float) -> StatisticValue:
    is_valid = ~np.isnan(x)
    used_count = is_valid.sum(-1)
    sorted_values = np.sort(x, axis=-1)
    value = _interpolate_quantile(sorted_values, used_count, level)
    # The slope of the quantile function, across the order statistics of a 95% interval.
    half_width = Z95 * np.sqrt(level * (1 - level) / np.maximum(used_count, 1))
    low, high = np.maximum(level - half_width, 0), np.minimum(level + half_width, 1)
    slope = (
        _interpolate_quantile(sorted_values, used_count, high)
        - _interpolate_quantile(sorted_values, used_count, low)
    ) / (high - low)
    # Ties count half. Otherwise a quantile at the maximum of a discrete measure has zero error.
    sign_scores = 0.5 * (x > value[..., None]) - 0.5 * (x < value[..., None])
    return from_scores(value, sign_scores, is_valid, slope)


def compute_median(x: np.ndarray) -> np.ndarray:
    return _interpolate_quantile(np.sort(x, axis=-1), (~np.isnan(x)).sum(-1), 0.5)


def _interpolate_quantile(
    sorted_values: np.ndarray, used_count: np.ndarray, level: np.ndarray | float
) -> np.ndarray:
    """Interpolate linearly, as `numpy.quantile` does, but also handle infinite values."""
    position = level * np.maximum(used_count - 1, 0)
    lower_value, upper_value = (
        np.take_along_axis(sorted_values, index.astype(int)[..., None], -1)[..., 0]
        for index in (np.floor(position), np.ceil(position))
    )
    weight = position - np.floor(position)
    return np.where(
        lower_value == upper_value, lower_value, (1 - weight) * lower_value + weight * upper_value
    )


def compute_difference(a: StatisticValue, b: StatisticValue) -> StatisticValue:
    return StatisticValue(a.value - b.value, a.influence_terms - b.influence_terms, a.used_count)


def compute_ratio(a: StatisticValue, b: StatisticValue) -> StatisticValue:
    value = a.value / b.value
    return StatisticValue(
        value,
        (a.influence_terms - value[..., None] * b.influence_terms) / b.value[..., None],
        a.used_count,
    )


def convert_variance_to_se(
    variance: np.ndarray, estimate: StatisticValue, has_enough_data: np.ndarray
) -> np.ndarray:
    """Return the square root of `variance`, or NaN where the standard error is undefined."""
    is_defined = has_enough_data & np.isfinite(estimate.value) & np.isfinite(variance)
    return np.where(is_defined, np.sqrt(np.maximum(variance, 0)), np.nan)


def compute_standard_error(estimate: StatisticValue) -> np.ndarray:
    """Compute the standard error of `estimate`, assuming independent replications."""
    influence_terms, used_count = estimate.influence_terms, estimate.used_count
    variance = (
        np.einsum("...i,...i->...", influence_terms, influence_terms)
        * used_count
        / (used_count - 1)
    )
    return convert_variance_to_se(variance, estimate, used_count > 1)


class IndependentStandardErrors:
    """Standard errors and tests for independent replications. `block` contains the draws."""

    name = "Monte Carlo standard error"

    def compute_standard_error(self, estimate: StatisticValue, block: ArrayBlock) -> np.ndarray:
        return compute_standard_error(estimate)

    def compute_degrees_of_freedom(self, estimate: StatisticValue, block: ArrayBlock) -> np.ndarray:
        return estimate.used_count - 1

    def compute_test_scale(
        self, estimate: StatisticValue, block: ArrayBlock
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the standard error and degrees of freedom for a test or an interval."""
        se = self.compute_standard_error(estimate, block)
        return se, self.compute_degrees_of_freedom(estimate, block)

    def run_two_sided_test(
        self, contrast: StatisticValue, block: ArrayBlock
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the test statistic and p-value for the hypothesis that `contrast` is zero."""
        statistic = contrast.value / self.compute_standard_error(contrast, block)
        return statistic, 2 * ndtr(-abs(statistic))
