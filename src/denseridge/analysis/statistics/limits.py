"""The `lower` and `upper` limit of the 95% Monte Carlo interval of a statistic or a contrast.

Shares and raw quantiles have distribution-free limits, because a standard error says little near
0 or 1, in a tail or among ties. Other limits come from the influence terms.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrik, betaincinv, stdtrit

from denseridge.analysis.statistics import estimates
from denseridge.analysis.statistics.estimates import (
    Z95,
    ArrayBlock,
    IndependentStandardErrors,
    Statistic,
    StatisticValue,
)

# An array of shape (2, cell, estimator): the lower limits, then the upper limits.
Limits = np.ndarray
_MAX_RARE_EVENT_COUNT = 20
_MAX_TAIL, _MIN_EXACT_QUANTILE_DF = 0.1, 30


class BlockStatistic(NamedTuple):
    """A statistic with the draws from which it was computed."""

    estimate: StatisticValue
    block: ArrayBlock
    is_exact: np.ndarray


def compute_limits(
    side: BlockStatistic, statistic: Statistic, se_method: IndependentStandardErrors
) -> Limits:
    """Return the limits of a single statistic."""
    estimate, block, _ = side
    if "denominator" in block:
        return compute_log_limits(estimate, block, statistic, se_method)
    limits = _compute_influence_limits(estimate, block, statistic, se_method)
    if statistic in ("sd", "rmse"):
        limits = np.maximum(limits, 0)
    rows = _find_distribution_free_rows(side, statistic)
    if rows.any():
        limits = np.where(
            rows, _compute_distribution_free_limits(side, statistic, se_method), limits
        )
    return limits


def compute_difference_limits(
    a: BlockStatistic, b: BlockStatistic, statistic: Statistic, se_method: IndependentStandardErrors
) -> Limits:
    """Return the limits of `a` − `b`, which use the same trials."""
    difference = estimates.compute_difference(a.estimate, b.estimate)
    limits = _compute_influence_limits(difference, a.block, statistic, se_method)
    rows = _find_distribution_free_pairs(a, b, statistic)
    if not rows.any():
        return limits
    # The method of variance estimates recovery (Zou and Donner 2008).
    a_margins, b_margins = (_compute_margins(side, statistic, se_method) for side in (a, b))
    correlation = _compute_correlation(a, b, statistic, se_method)
    b_margins = b_margins[::-1]
    variances = a_margins**2 + b_margins**2 - 2 * correlation * a_margins * b_margins
    margins = np.where(np.isinf(a_margins + b_margins), np.inf, np.sqrt(np.maximum(variances, 0)))
    return np.where(rows, _add_margins(difference.value, margins), limits)


def compute_ratio_limits(
    a: BlockStatistic, b: BlockStatistic, statistic: Statistic, se_method: IndependentStandardErrors
) -> Limits:
    """Return the limits of `a` / `b`, which use the same trials."""
    ratio = estimates.compute_ratio(a.estimate, b.estimate)
    limits = compute_log_limits(ratio, a.block, statistic, se_method)
    is_distribution_free = _find_distribution_free_pairs(a, b, statistic)
    is_nonnegative = np.full(ratio.value.shape, statistic in ("sd", "rmse"))
    if not callable(statistic) and statistic != estimates.RELATIVE_SE_ERROR:
        is_nonnegative |= ~((a.block["draw"] < 0) | (b.block["draw"] < 0)).any(-1)
    use_log = is_nonnegative & ~is_distribution_free & (ratio.value > 0)
    if use_log.all():
        return limits
    df = se_method.compute_degrees_of_freedom(ratio, a.block)
    critical_value = _compute_critical_value(ratio, df, statistic)
    a_margins, b_margins = (
        np.where(
            is_distribution_free,
            _compute_margins(side, statistic, se_method),
            critical_value * se_method.compute_standard_error(side.estimate, side.block),
        )
        for side in (a, b)
    )
    fieller_limits = _compute_fieller_limits(
        a.estimate.value,
        a_margins,
        b.estimate.value,
        b_margins,
        _compute_correlation(a, b, statistic, se_method),
    )
    fieller_limits = np.where(is_nonnegative, np.maximum(fieller_limits, 0), fieller_limits)
    return np.where(use_log, limits, fieller_limits)


def _add_margins(value: np.ndarray, margins: np.ndarray) -> Limits:
    return np.array([value - margins[0], value + margins[1]])


def _compute_margins(
    side: BlockStatistic, statistic: Statistic, se_method: IndependentStandardErrors
) -> np.ndarray:
    """Return the distances from the value to its lower and upper limit."""
    return np.abs(compute_limits(side, statistic, se_method) - side.estimate.value)


def _sum_products(*arrays: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum(",".join(["...i"] * len(arrays)) + "->...", *arrays))


def _compute_kurtosis_df(estimate: StatisticValue) -> np.ndarray:
    """Return Satterthwaite's degrees of freedom of the variance, which are few in heavy tails."""
    squares = estimate.influence_terms**2
    relative_variance = _sum_products(squares, squares) / squares.sum(-1) ** 2
    return np.asarray(2 / np.maximum(relative_variance - 1 / estimate.used_count, 0))


def _compute_critical_value(
    estimate: StatisticValue, df: np.ndarray, statistic: Statistic
) -> np.ndarray:
    if not callable(statistic):
        df = np.fmin(df, _compute_kurtosis_df(estimate))
    return np.asarray(stdtrit(df, 0.975))


def _compute_influence_limits(
    estimate: StatisticValue,
    block: ArrayBlock,
    statistic: Statistic,
    se_method: IndependentStandardErrors,
) -> Limits:
    """Return a t interval, extended on the skewed side by a Cornish–Fisher term (Johnson 1978)."""
    terms = estimate.influence_terms
    skewness = np.nan_to_num(
        _sum_products(terms, terms, terms) / _sum_products(terms, terms) ** 1.5
    )
    if callable(statistic):
        # Each term is a bootstrap replicate of the whole error, and not one summand of it.
        skewness = skewness * np.sqrt(terms.shape[-1])
    se, df = se_method.compute_test_scale(estimate, block)
    critical_value = _compute_critical_value(estimate, df, statistic)
    shift = skewness * (2 * critical_value**2 + 1) / 6
    multipliers = critical_value + np.maximum([-shift, shift], 0)
    return _add_margins(estimate.value, multipliers * se)


def compute_log_limits(
    ratio: StatisticValue,
    block: ArrayBlock,
    statistic: Statistic,
    se_method: IndependentStandardErrors,
) -> Limits:
    """Return the limits of a ratio of positive statistics, from those of its logarithm."""
    limits = _compute_influence_limits(ratio, block, statistic, se_method)
    return np.where(ratio.value > 0, ratio.value * np.exp(limits / ratio.value - 1), limits)


def _compute_fieller_limits(
    a: np.ndarray,
    a_margins: np.ndarray,
    b: np.ndarray,
    b_margins: np.ndarray,
    correlation: np.ndarray,
) -> Limits:
    """Return the extreme ratios r for which the interval of a − r·b contains zero.

    With symmetric margins this is Fieller's (1954) interval. See Newcombe (2016) for others.
    """
    # Change signs, so that the denominator is not negative.
    a_margins, b_margins = (np.where(b < 0, m[::-1], m) for m in (a_margins, b_margins))
    a, b = np.where(b < 0, -a, a), np.abs(b)
    limits = []
    for index, sign in enumerate((-1, 1)):
        a_margin = a_margins[index]
        is_positive = a + sign * a_margin > 0
        # A positive limit is extreme at the opposite limit of b, and a negative one at the same.
        b_margin = np.where(is_positive, b_margins[1 - index], b_margins[index])
        quadratic, constant = b**2 - b_margin**2, a**2 - a_margin**2
        linear = a * b - correlation * a_margin * b_margin
        root = sign * np.sqrt(np.maximum(linear**2 - quadratic * constant, 0))
        # Two forms of the same root, each free of cancellation where it is used.
        limit = np.where(
            linear * sign >= 0, (linear + root) / quadratic, constant / (linear - root)
        )
        is_unbounded = (b_margins[0] > b * (1 + 1e-9)) | ~np.isfinite(limit)
        is_unbounded |= (quadratic <= 0) & (is_positive == (sign > 0)) & (constant != 0)
        limits.append(np.where(is_unbounded, sign * np.inf, limit))
    return np.where(np.isnan(a_margins + b_margins).any(0), np.nan, limits)


def _compute_correlation(
    a: BlockStatistic, b: BlockStatistic, statistic: Statistic, se_method: IndependentStandardErrors
) -> np.ndarray:
    """Return the correlation of the errors of `a` and `b`, or 0 if either has no variance."""
    a_se, b_se, difference_se = (
        se_method.compute_standard_error(estimate, a.block)
        for estimate in (
            a.estimate,
            b.estimate,
            estimates.compute_difference(a.estimate, b.estimate),
        )
    )
    correlation = (a_se**2 + b_se**2 - difference_se**2) / (2 * a_se * b_se)
    if statistic in ("mean", "share"):
        # Two shares may agree in every trial by chance, so allow for a few disagreements.
        correction = (Z95 / a.estimate.used_count) ** 2 / (2 * a_se * b_se)
        corrected = np.maximum(correlation - correction, np.minimum(correlation, 0))
        correlation = np.where(
            _find_distribution_free_pairs(a, b, statistic), corrected, correlation
        )
    return np.where(np.isfinite(correlation), np.clip(correlation, -1, 1), 0.0)


def _find_distribution_free_rows(side: BlockStatistic, statistic: Statistic) -> np.ndarray:
    estimate, block, is_exact = side
    if (level := estimates.get_quantile_level(statistic)) is not None:
        tail = min(level, 1 - level)
        is_tail = (
            is_exact & (tail <= _MAX_TAIL) & (tail * estimate.used_count < _MAX_RARE_EVENT_COUNT)
        )
        if is_tail.any():
            # In a far tail, a few replications may determine even an exact quantile.
            is_tail &= ~(_compute_kurtosis_df(estimate) >= _MIN_EXACT_QUANTILE_DF)
        return np.asarray(~is_exact | is_tail)
    if statistic not in ("mean", "share") or "denominator" in block:
        return np.zeros_like(is_exact)
    return find_share_rows(block) & ~is_exact


def find_share_rows(block: ArrayBlock) -> np.ndarray:
    """Return the rows that `_is_share` declares as shares or, without it, that are all 0 or 1."""
    if "_is_share" in block:
        return block["_is_share"][..., 0]
    x = block["draw"]
    return np.asarray(((x == 0) | (x == 1) | np.isnan(x)).all(-1))


def _find_distribution_free_pairs(
    a: BlockStatistic, b: BlockStatistic, statistic: Statistic
) -> np.ndarray:
    a_rows, b_rows = (_find_distribution_free_rows(side, statistic) for side in (a, b))
    is_quantile = estimates.get_quantile_level(statistic) is not None
    return np.asarray(a_rows | b_rows if is_quantile else a_rows & b_rows)


def _compute_distribution_free_limits(
    side: BlockStatistic, statistic: Statistic, se_method: IndependentStandardErrors
) -> Limits:
    estimate, block, _ = side
    x, value, count = block["draw"].astype(float, copy=False), estimate.value, estimate.used_count
    # Dependent trials count as fewer independent ones (Korn and Graubard 1998).
    se_ratio = se_method.compute_standard_error(estimate, block) / estimates.compute_standard_error(
        estimate
    )
    df = se_method.compute_degrees_of_freedom(estimate, block)
    effective_count = (
        count / (np.fmax(se_ratio, 1) * stdtrit(df, 0.975) / stdtrit(count - 1, 0.975)) ** 2
    )
    if (level := estimates.get_quantile_level(statistic)) is not None:
        limits = _compute_order_limits(x, count, effective_count, level)
    else:
        # The variance of draws other than 0 and 1, such as ties in a win rate, is not binomial.
        variance = np.nansum((x - value[..., None]) ** 2, -1) / count
        is_extreme = (value <= 0) | (value >= 1)
        variance_ratio = np.where(is_extreme, 1, value * (1 - value) / np.maximum(variance, 1e-30))
        limits = compute_wilson_limits(np.clip(value, 0, 1), effective_count * variance_ratio)
    limits = np.array([np.minimum(limits[0], value), np.maximum(limits[1], value)])
    return np.where(effective_count > 0, limits, np.nan)


def compute_wilson_limits(share: np.ndarray, count: np.ndarray) -> Limits:
    """Return Wilson's interval, with an exact binomial limit for a rare outcome."""

    def compute_lower_limit(share: np.ndarray) -> np.ndarray:
        events = share * count
        half_width = Z95 * np.sqrt(events * (1 - share) + Z95**2 / 4)
        limit = (events + Z95**2 / 2 - half_width) / (count + Z95**2)
        is_rare = (events > 0) & (events < _MAX_RARE_EVENT_COUNT + 0.5)
        limit[is_rare] = betaincinv(events[is_rare], (count - events)[is_rare] + 1, 0.025)
        return np.where(events == 0, 0.0, limit)

    return np.array([compute_lower_limit(share), 1 - compute_lower_limit(1 - share)])


def _compute_order_limits(
    x: np.ndarray, count: np.ndarray, effective_count: np.ndarray, level: float
) -> Limits:
    """Return the order statistics around the `level` quantile, or ±inf beyond the sample."""
    size = np.maximum(np.nan_to_num(effective_count), 1).round().astype(int)

    def compute_rank(probability: float) -> np.ndarray:
        """Return the largest rank, or 0, that exceeds the quantile in at most 2.5% of samples."""
        rank = np.ceil(bdtrik(0.025, size, probability))
        rank = np.where(bdtr(0, size, probability) > 0.025, 0, rank)
        return np.asarray(np.floor(rank * count / size), dtype=int)

    sorted_values, low_rank, high_rank = np.sort(x), compute_rank(level), compute_rank(1 - level)
    lower, upper = (
        np.take_along_axis(sorted_values, np.clip(index, 0, x.shape[-1] - 1)[..., None], -1)[..., 0]
        for index in (low_rank - 1, count - high_rank)
    )
    return np.array([np.where(low_rank, lower, -np.inf), np.where(high_rank, upper, np.inf)])
