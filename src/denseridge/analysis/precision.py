"""Measure the precision of each cell against the target of a stopping rule."""

import numpy as np
import xarray as xr

from denseridge.analysis.results import Results, create_results
from denseridge.analysis.spec import StoppingRuleSpec
from denseridge.analysis.statistics import estimates, limits, summary
from denseridge.analysis.statistics.estimates import ArrayBlock
from denseridge.core.status import Status

# A standard error from fewer values may be small by chance.
_MIN_VALUE_COUNT = 10
# If fewer than _MIN_VALUE_COUNT values differ from the mode, or the statistic is a second moment,
# this many trials are required, so that events with a probability of 0.5% have occurred.
_MIN_TRIAL_COUNT = 1000
# A relative target for a measure that has always been zero waits for a probability of 0.1%.
_MIN_ZERO_TRIAL_COUNT = 5000
_RELATIVE_TOLERANCE = 1e-12


def compute_max_se_ratio(
    cube: xr.Dataset, stopping_rule: StoppingRuleSpec, is_last_batch: bool = False
) -> xr.DataArray:
    """Return each cell's maximum ratio of a current standard error to the target.

    A ratio of at most 1 meets the target, and infinity means that the standard error is not known
    yet. A method that has run and never returned the measure is ignored. In the last batch, a
    standard error that meets the target is accepted from fewer than `_MIN_TRIAL_COUNT` trials.
    """
    results = create_results(cube, level=stopping_rule.level)
    status = results.cube["status"]
    is_attempted = (status <= int(Status.FAILED)).any(results.trial_dim)
    is_pending = ~is_attempted & (status == int(Status.MISSING)).any(results.trial_dim)
    ratio = xr.where(is_pending | ~is_attempted.any("estimator"), np.inf, 0.0)
    if results.measures:
        min_trial_count = 0 if is_last_batch else _MIN_TRIAL_COUNT
        ratio = np.maximum(ratio, _compute_se_ratios(results, stopping_rule, min_trial_count))
    max_ratio = ratio.max([dim for dim in ratio.dims if dim not in results.axes])
    original_axis_names = {
        axis: axis.removeprefix("grid_") for axis in results.axes if axis not in cube.coords
    }
    return max_ratio.rename(original_axis_names).rename("shortfall")


def _compute_se_ratios(
    results: Results, stopping_rule: StoppingRuleSpec, min_trial_count: int
) -> xr.DataArray:
    name = stopping_rule.measure
    statistic = results.resolve_statistic(name, stopping_rule.statistic)
    draws = summary.add_row_indices(results.get_statistic_draws(name, statistic))
    se_method, exact = results.se_method, results.exact_distribution
    is_declared_share = results.get_output(name).statistic == "mean" or "_is_share" in draws
    is_second_moment = statistic in ("sd", "rmse", estimates.RELATIVE_SE_ERROR) or (
        statistic == "mean" and name in ("mse", *results.squared_error_measures)
    )

    def compute_block_ratios(
        block: ArrayBlock, reference_block: ArrayBlock | None = None
    ) -> ArrayBlock:
        x = values = block["draw"].astype(float)
        if reference_block is None:
            block_summary = summary.summarise_block(block, statistic, se_method, exact=exact)
        else:
            block_summary = summary.compute_block_contrast(
                block, reference_block, statistic, se_method, "difference", exact
            )
            x = values - reference_block["draw"]
        used_count, abs_value = block_summary["used"], np.abs(block_summary["value"])
        tolerance = _RELATIVE_TOLERANCE * np.where(np.isfinite(values), np.abs(values), 0).max(-1)
        # Wherever this count is small, the median is the mode.
        median = estimates.compute_median(x)
        off_mode_count = (np.abs(x - median[..., None]) > tolerance[..., None]).sum(-1)
        is_constant = (off_mode_count == 0) & np.isfinite(abs_value)
        # A quantile among ties has a zero standard error but may still change, so use the mean's.
        se = np.where(
            block_summary["se"] > 0,
            block_summary["se"],
            estimates.compute_standard_error(estimates.compute_mean(x)),
        )
        # A quantile beyond the range of the sample has an unbounded interval.
        se = np.where(np.isinf(block_summary["upper"] - block_summary["lower"]), np.inf, se)
        se = np.where(is_constant, 0.0, se)
        is_share = limits.find_share_rows(block)
        if stopping_rule.se is None and not is_declared_share:
            # Otherwise a variable that is always zero could never reach a relative target.
            is_share &= abs_value > 0
        min_se = _compute_min_share_se(x, used_count, is_paired=reference_block is not None)
        is_binary = is_share & ((values == 0) | (values == 1) | np.isnan(values)).all(-1)
        se = np.where(is_binary, np.maximum(se, min_se), se)
        ratio = np.where(
            se == 0, 0.0, se / (stopping_rule.se or abs_value * stopping_rule.relative_se)
        )

        required_count = np.select(
            [
                is_constant & (abs_value <= tolerance) & (stopping_rule.se is None),
                is_second_moment | (off_mode_count < _MIN_VALUE_COUNT),
            ],
            [_MIN_ZERO_TRIAL_COUNT, min_trial_count],
        )
        is_early = (block["status"] <= int(Status.FAILED)).sum(-1) < required_count
        ratio = np.where(
            np.isnan(ratio) | is_early | (used_count < _MIN_VALUE_COUNT), np.inf, ratio
        )
        is_ignored = used_count == 0
        if reference_block is not None:
            is_ignored |= block["_row"][..., 0] == reference_block["_row"][..., 0]
        return {"ratio": np.where(is_ignored, 0.0, ratio)}

    if stopping_rule.against is None:
        return summary.map_cells(compute_block_ratios, draws)["ratio"]
    reference = results.select_reference(draws, stopping_rule.against, {})
    return summary.map_cells(compute_block_ratios, draws, reference)["ratio"]


def _compute_min_share_se(x: np.ndarray, count: np.ndarray, is_paired: bool) -> np.ndarray:
    """Return the standard error with two more of each outcome (Agresti and Coull 1998).

    All observed outcomes may be equal by chance. Those of a pair are agreement and disagreement.
    """
    share = (np.nansum(x, -1) + 2) / (count + 4)
    return np.asarray(np.sqrt(2) / count if is_paired else np.sqrt(share * (1 - share) / count))
