"""Marks by subset selection (Gupta 1965; Hsu 1996): the estimators that may be the best of a cell.

An estimator loses its mark only if a competitor beats it in a paired test. With Bonferroni's
correction over the competitors, a best estimator loses its mark in at most 5% of studies.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import stdtr

from denseridge.analysis.statistics import estimates
from denseridge.analysis.statistics.estimates import (
    ArrayBlock,
    IndependentStandardErrors,
    StatisticValue,
)
from denseridge.core.status import Status

# A number means "closest to this value".
BestCriterion = Literal["lowest", "highest", "none"] | float
StatisticFunction = Callable[[ArrayBlock], StatisticValue]
MARK_VARIABLES = ("mark", "dominated")
DOMINANCE_NOTE = (
    "One replication has over a tenth of the squared error, so the estimator may have no such "
    "moment. Compare medians instead, such as median_bias and median_absolute_error."
)
_ERROR_RATE = 0.05
# Only the leading competitors are tested. That is conservative, and keeps the cost linear.
_MAX_TESTED_COMPETITORS = 10
# A competitor whose failure rate is higher by more than this cannot beat an estimator.
_MAX_EXCESS_FAILURE_RATE = 0.01
_RELATIVE_TOLERANCE = 1e-9


def compute_marks(
    block: ArrayBlock,
    statistic: object,
    compute_statistic: StatisticFunction,
    se_method: IndependentStandardErrors,
    best: BestCriterion,
) -> ArrayBlock:
    """Return `mark` ("best", "tied" or "") and `dominated` for each cell and estimator.

    A cell has no marks if it has too few trials for a test, or if all its values are equal.
    """
    block = {**block, "draw": block["draw"].astype(float, copy=False)}
    estimate = compute_statistic(block)
    has_value, is_nan = ~np.isnan(estimate.value), np.isnan(block["draw"])
    is_failed = is_nan & (block["status"] <= int(Status.FAILED)) & has_value[..., None]
    is_dominated = find_dominated_rows(_get_moment_errors(block, statistic, best)) & has_value
    failure_rate = is_failed.sum(-1) / (is_failed | ~is_nan).sum(-1)

    # A trial that no estimator has gives none of them an advantage.
    is_imputed = is_failed & (~is_nan & has_value[..., None]).any(-2, keepdims=True)
    draw_range = _compute_finite_range(block["draw"]) if is_imputed.any() else ()
    worst_case = estimate
    if is_imputed.any():
        worst_case = _compute_worst_case(block, is_imputed, draw_range, compute_statistic, best)
    loss = np.where(has_value, _compute_loss(worst_case.value, best), np.nan)

    # At most 2.5% for one competitor, as in a two-sided test of the paired difference.
    test_size = _ERROR_RATE / np.maximum(has_value.sum(-1, keepdims=True) - 1, 2)
    is_beaten = np.zeros_like(has_value)
    for index in np.argsort(loss, axis=-1).T[:_MAX_TESTED_COMPETITORS]:
        own, competitor = (
            estimate,
            StatisticValue(*(_select_rows(array, index) for array in estimate)),
        )
        if (is_nan != _select_rows(is_nan, index))[has_value].any():
            competitor_block = {name: _select_rows(array, index) for name, array in block.items()}
            is_competitor_imputed = _select_rows(is_failed, index) & ~is_nan
            is_unpaired = is_nan | (np.isnan(competitor_block["draw"]) & ~is_competitor_imputed)
            own = compute_statistic(_replace_draws(block, is_unpaired, np.nan))
            competitor_block = _replace_draws(competitor_block, is_unpaired, np.nan)
            competitor = _compute_worst_case(
                competitor_block, is_competitor_imputed, draw_range, compute_statistic, best
            )
        is_beaten |= (
            (_compute_p_value(own, competitor, block, se_method, best) < test_size)
            & (_select_rows(failure_rate, index) <= failure_rate + _MAX_EXCESS_FAILURE_RATE)
            & ~_select_rows(is_dominated, index)
        )

    is_candidate = has_value & ~is_beaten
    leader_index = np.where(is_candidate, loss, np.inf).argmin(-1)
    is_leader = np.isclose(loss, _select_rows(loss, leader_index), rtol=_RELATIVE_TOLERANCE, atol=0)
    min_failure_rate = np.where(is_candidate, failure_rate, 1).min(-1, keepdims=True)
    is_best = is_leader & (failure_rate <= min_failure_rate + _MAX_EXCESS_FAILURE_RATE)
    is_marked = (
        is_candidate
        & ~is_dominated
        & _select_rows(np.isfinite(se_method.compute_standard_error(estimate, block)), leader_index)
        & (has_value & ~is_leader).any(-1, keepdims=True)
    )
    marks = np.where(is_marked, np.where(is_best, "best", "tied"), "")
    return {"mark": marks, "dominated": is_dominated}


def _select_rows(array: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Broadcast the row of each cell's estimator `index` over that cell's estimators."""
    return np.broadcast_to(array[np.arange(len(index)), index][:, None], array.shape)


def _replace_draws(block: ArrayBlock, mask: np.ndarray, value: np.ndarray | float) -> ArrayBlock:
    return {**block, "draw": np.where(mask, value, block["draw"])}


def _compute_loss(value: np.ndarray, best: BestCriterion) -> np.ndarray:
    if isinstance(best, str):
        return value if best == "lowest" else -value
    return np.abs(value - best)


def _compute_finite_range(draws: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each cell's minimum and maximum finite draw."""
    finite_draws = np.where(np.isfinite(draws), draws, np.nan)
    return tuple(f.reduce(finite_draws, axis=(-2, -1), keepdims=True) for f in (np.fmin, np.fmax))


def _compute_worst_case(
    block: ArrayBlock,
    is_imputed: np.ndarray,
    draw_range: tuple[np.ndarray, ...],
    compute_statistic: StatisticFunction,
    best: BestCriterion,
) -> StatisticValue:
    """Compute the statistic with the worse end of `draw_range` for the draws in `is_imputed`."""
    if not is_imputed.any():
        return compute_statistic(block)
    low, high = (compute_statistic(_replace_draws(block, is_imputed, end)) for end in draw_range)
    is_low_worse = _compute_loss(low.value, best) > _compute_loss(high.value, best)
    return StatisticValue(
        np.where(is_low_worse, low.value, high.value),
        np.where(is_low_worse[..., None], low.influence_terms, high.influence_terms),
        high.used_count,
    )


def _compute_p_value(
    own: StatisticValue,
    competitor: StatisticValue,
    block: ArrayBlock,
    se_method: IndependentStandardErrors,
    best: BestCriterion,
) -> np.ndarray:
    """Return the p-value of the hypothesis that `own` is at least as good as `competitor`."""

    def compute_two_sided_p_value(contrast: StatisticValue) -> np.ndarray:
        t, p_value = se_method.run_two_sided_test(contrast, block)
        return np.maximum(p_value, 2 * stdtr(contrast.used_count - 1, -np.abs(t)))

    p_value = compute_two_sided_p_value(estimates.compute_difference(own, competitor))
    if isinstance(best, str):
        p_value /= 2
    else:
        # |a| > |b| means that a − b and a + b have the same sign, so both tests must reject.
        total = StatisticValue(
            own.value + competitor.value - 2 * best,
            own.influence_terms + competitor.influence_terms,
            own.used_count,
        )
        p_value = np.maximum(p_value, compute_two_sided_p_value(total))
    own_loss, competitor_loss = (
        _compute_loss(own.value, best),
        _compute_loss(competitor.value, best),
    )
    # The absolute tolerance covers values that are zero up to rounding, such as an exact bias.
    tolerance = _RELATIVE_TOLERANCE * (
        np.abs(competitor.value) + np.nan_to_num(estimates.compute_standard_error(competitor))
    )
    is_worse = own_loss > competitor_loss + tolerance
    return np.where(is_worse, np.where(np.isinf(own_loss), 0.0, p_value), 1.0)


def _get_moment_errors(block: ArrayBlock, statistic: object, best: BestCriterion) -> np.ndarray:
    """Return the errors of which `statistic` is a moment, or no trials if it is not one."""
    draws = block["draw"]
    if "steps_ahead" in block:  # A backtest has a separate note for dominant dates.
        return draws[..., :0]
    if statistic == "sd":
        return draws - estimates.compute_mean(draws).value[..., None]
    if statistic == "rmse" or (statistic == "mean" and best == 0):
        return draws
    return block["_error"] if statistic == "mean" and "_error" in block else draws[..., :0]


def find_dominated_rows(errors: np.ndarray) -> np.ndarray:
    """Return a mask of the rows in which one replication has too much of the squared error."""
    used_count = (~np.isnan(errors)).sum(-1)
    squared_errors = np.where(np.isnan(errors), 0.0, errors**2)
    # Among few replications, even the largest normal error has over a tenth.
    threshold = np.maximum(0.1, 50 / (50 + used_count)) * squared_errors.sum(-1)
    return (squared_errors.max(-1, initial=0) > threshold) & (used_count >= 10)
