"""A relative score, summarised across the targets of one backtest."""

import numpy as np
import xarray as xr

from denseridge.analysis import dimensions
from denseridge.analysis.dimensions import Selection
from denseridge.analysis.statistics import estimates, limits
from denseridge.analysis.statistics.estimates import ArrayBlock, StatisticValue
from denseridge.analysis.statistics.summary import map_cells
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.forecasting.evaluation.scores import RELATIVE_SCORES, Scores

MAX_DISPLAYED_TARGETS = 6  # the limit for showing targets individually in terminals and plots


def find_target_axis(results: Scores) -> str | None:
    """Return the name of the grid axis or swept key over targets, or None if there is none."""
    return next((axis for axis in results.axes if axis in ("target", "data.target")), None)


def summarize_across_targets(results: Scores, measure: str, selection: Selection) -> xr.Dataset:
    """Return the geometric mean of `measure` over targets, its standard error and its range.

    Each target is scored on its own dates. A target is excluded if any estimator has no score for
    it.
    """
    axis = find_target_axis(results)
    if axis is None:
        raise InputError(
            'A summary across targets requires several targets, as in "data.target=[A,B]".'
        )
    if measure not in RELATIVE_SCORES:
        raise make_unknown_name_error("relative score", measure, RELATIVE_SCORES)
    draws = dimensions.select_labels(results.get_losses(measure, common_dates=False), selection)
    power = 0.5 if measure == "relative_rmse" else 1.0
    names = ["draw", "denominator", "steps_ahead"]
    draws_by_target = [
        draws[names].isel({axis: index}, drop=True) for index in range(draws.sizes[axis])
    ]

    def summarize_blocks(*blocks: ArrayBlock) -> ArrayBlock:
        ratios = [
            estimates.compute_ratio(
                estimates.compute_mean(b["draw"]), estimates.compute_mean(b["denominator"])
            )
            for b in blocks
        ]
        return _aggregate_ratios(
            StatisticValue(*map(np.array, zip(*ratios, strict=True))), power, blocks[0]
        )

    return map_cells(summarize_blocks, *draws_by_target)


def _aggregate_ratios(ratios: StatisticValue, power: float, block: ArrayBlock) -> ArrayBlock:
    """Aggregate `ratios` over their first axis, which indexes the targets.

    Influence terms are summed by date, which accounts for correlation between targets.
    """
    log_ratios = power * np.log(ratios.value)
    has_score = np.isfinite(log_ratios)
    is_included = has_score & (has_score | ~has_score.any(0)).all(-1, keepdims=True)
    target_count = is_included.sum(0)
    value = np.exp(np.where(is_included, log_ratios, 0).sum(0) / target_count)
    terms = np.where(
        is_included[..., None], ratios.influence_terms / ratios.value[..., None], 0
    ).sum(0)
    terms *= (power * value / target_count)[..., None]
    mean = StatisticValue(value, terms, np.where(is_included, ratios.used_count, 0).max(0))
    scores = np.where(is_included, np.exp(log_ratios), np.nan)
    lower, upper = limits.compute_log_limits(mean, block, "mean", Scores.se_method)
    return {
        "value": value,
        "se": Scores.se_method.compute_standard_error(mean, block),
        "lower": lower,
        "upper": upper,
        "best": np.fmin.reduce(scores),
        "worst": np.fmax.reduce(scores),
        "wins": (scores < 1 - 1e-9).sum(0),
        "targets": target_count,
    }
