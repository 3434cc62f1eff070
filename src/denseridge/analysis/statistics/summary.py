"""Summaries of one measure's draws, alone or paired with a reference.

Draws are a Dataset with the `draw` and `status` of each trial. A relative score adds its
`denominator`, and coverage its `_nominal` value and the `_level` of the analysis. `_is_share`
declares whether the mean is a probability. A standard error method or an `ExactDistribution` may
read further variables.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from denseridge.analysis.statistics import bootstrap, estimates, limits
from denseridge.analysis.statistics.estimates import (
    ArrayBlock,
    IndependentStandardErrors,
    Statistic,
    StatisticValue,
)
from denseridge.analysis.statistics.limits import BlockStatistic, Limits
from denseridge.analysis.statistics.marks import BestCriterion, compute_marks
from denseridge.core.status import Status

Contrast = Literal["difference", "ratio"]
_BLOCK_SIZE = 2**16
_MOMENT_FUNCTIONS: dict[Statistic, Callable[[np.ndarray], StatisticValue]] = {
    "mean": estimates.compute_mean,
    "share": estimates.compute_share,
    "sd": estimates.compute_sd,
    "rmse": estimates.compute_rmse,
}
_CONTRAST_FUNCTIONS = {
    "difference": (estimates.compute_difference, limits.compute_difference_limits),
    "ratio": (estimates.compute_ratio, limits.compute_ratio_limits),
}


class ExactDistribution(NamedTuple):
    """Statistics from the known distribution of each draw, which a study type may supply."""

    # Returns a (cell, estimator) mask of the rows in which every used draw has a distribution.
    find_rows: Callable[[ArrayBlock], np.ndarray]
    # Returns the statistic for the rows of a block that such a mask selects.
    compute_statistic: Callable[[Statistic, ArrayBlock, np.ndarray], StatisticValue]
    # The table note for the numbers that are computed from raw draws instead.
    raw_note: str


def map_cells(function: Callable[..., ArrayBlock], *draws: xr.Dataset) -> xr.Dataset:
    """Apply `function` to arrays of shape (cell, estimator, trial), in blocks of cells."""
    template = draws[0]["draw"]
    sizes = dict(template.sizes)
    arrays = [
        {
            str(name): data.set_dims(sizes).values[None]
            for name, data in _get_variables(dataset).items()
        }
        for dataset in draws
    ]
    grid_shape = (1, *template.shape[:-2])
    cell_indices = np.arange(np.prod(grid_shape))
    cells_per_block = max(1, _BLOCK_SIZE // (template.shape[-2] * template.shape[-1]))
    results = []
    # NaN is the intended result for empty rows and infinite values.
    with np.errstate(all="ignore"):
        for start in cell_indices[::cells_per_block]:
            index = np.unravel_index(cell_indices[start : start + cells_per_block], grid_shape)
            blocks = ({name: array[index] for name, array in dataset.items()} for dataset in arrays)
            results.append(function(*blocks))
    dims, shape = template.dims[:-1], template.shape[:-1]
    return xr.Dataset(
        {
            name: (dims, np.concatenate([result[name] for result in results]).reshape(shape))
            for name in results[0]
        },
        coords={n: c.variable for n, c in template.coords.items() if set(c.dims) & set(dims)},
    )


def _get_variables(draws: xr.Dataset) -> dict[str, xr.Variable]:
    return {str(name): array.variable for name, array in draws.data_vars.items()}


def summarise_draws(
    draws: xr.Dataset,
    statistic: Statistic,
    se_method: IndependentStandardErrors,
    best: BestCriterion = "none",
    exact: ExactDistribution | None = None,
) -> xr.Dataset:
    """Summarise `draws`. Unless `best` is "none", `mark` flags the best estimator and its ties."""
    return map_cells(
        partial(summarise_block, statistic=statistic, se_method=se_method, best=best, exact=exact),
        draws,
    )


def compute_contrast(
    draws: xr.Dataset,
    reference: xr.Dataset,
    statistic: Statistic,
    se_method: IndependentStandardErrors,
    contrast: Contrast,
    exact: ExactDistribution | None = None,
) -> xr.Dataset:
    """Compute the difference or ratio of two statistics, on the trials that both sides have."""
    function = partial(
        compute_block_contrast,
        statistic=statistic,
        se_method=se_method,
        contrast=contrast,
        exact=exact,
    )
    return map_cells(function, draws, reference)


def add_row_indices(draws: xr.Dataset) -> xr.Dataset:
    """Add `_row`, by which a contrast recognises the rows that it compares with themselves."""
    dims, shape = draws["draw"].dims[:-1], draws["draw"].shape[:-1]
    return draws.assign(_row=(dims, np.arange(np.prod(shape)).reshape(shape)))


def summarise_block(
    block: ArrayBlock,
    statistic: Statistic,
    se_method: IndependentStandardErrors,
    best: BestCriterion = "none",
    exact: ExactDistribution | None = None,
) -> ArrayBlock:
    exact = None if callable(statistic) else exact
    side = _compute_side(block, statistic, exact, _find_exact_rows(block, exact))
    result = _build_summary_arrays(
        side, limits.compute_limits(side, statistic, se_method), se_method
    )
    if "_nominal" in block:
        result["nominal"] = block["_nominal"][..., 0]
    if best != "none":
        # A cell's estimators share the denominator, so its noise cannot affect their order.
        block = {name: array for name, array in block.items() if name != "denominator"}
        result |= compute_marks(
            block,
            statistic,
            partial(_compute_marked_statistic, statistic, exact, best),
            se_method,
            best,
        )
    return result


def compute_block_contrast(
    block: ArrayBlock,
    reference_block: ArrayBlock,
    statistic: Statistic,
    se_method: IndependentStandardErrors,
    contrast: Contrast,
    exact: ExactDistribution | None = None,
) -> ArrayBlock:
    block, reference_block = pair_blocks(block, reference_block)
    exact = None if callable(statistic) else exact
    # Exact and raw statistics share little noise, so a mixed pair uses raw draws on both sides.
    is_exact = _find_exact_rows(block, exact) & _find_exact_rows(reference_block, exact)
    a, b = (_compute_side(side, statistic, exact, is_exact) for side in (block, reference_block))
    combine, compute_limits = _CONTRAST_FUNCTIONS[contrast]
    estimate = combine(a.estimate, b.estimate)
    contrast_limits = compute_limits(a, b, statistic, se_method)
    is_reference = block["_row"][..., 0] == reference_block["_row"][..., 0]
    contrast_limits = np.where(is_reference, estimate.value, contrast_limits)
    return _build_summary_arrays(a._replace(estimate=estimate), contrast_limits, se_method)


def _compute_marked_statistic(
    statistic: Statistic, exact: ExactDistribution | None, best: BestCriterion, block: ArrayBlock
) -> StatisticValue:
    """Compute the statistic by which marks compare the estimators."""
    estimate = _compute_block_statistic(block, statistic, exact, _find_exact_rows(block, exact))
    if "_nominal" in block and best == block["_level"].flat[0]:
        # Measure the coverage of each row from its own nominal level.
        return estimate._replace(value=estimate.value + (best - block["_nominal"][..., 0]))
    return estimate


def _compute_side(
    block: ArrayBlock, statistic: Statistic, exact: ExactDistribution | None, is_exact: np.ndarray
) -> BlockStatistic:
    estimate = _compute_block_statistic(block, statistic, exact, is_exact)
    return BlockStatistic(estimate, block, is_exact)


def pair_blocks(block: ArrayBlock, reference_block: ArrayBlock) -> tuple[ArrayBlock, ArrayBlock]:
    """Set each side to NaN where the other is NaN, and give both the worse of the two statuses."""
    is_missing = np.isnan(block["draw"]) | np.isnan(reference_block["draw"])
    is_failed = (block["status"] == Status.FAILED) | (reference_block["status"] == Status.FAILED)
    status = np.where(
        is_failed, Status.FAILED, np.maximum(block["status"], reference_block["status"])
    )
    first, second = (
        {**side, "draw": np.where(is_missing, np.nan, side["draw"]), "status": status}
        for side in (block, reference_block)
    )
    return first, second


def _build_summary_arrays(
    side: BlockStatistic, interval: Limits, se_method: IndependentStandardErrors
) -> ArrayBlock:
    estimate, block, is_exact = side
    status = block["status"]
    # Without a warning, NaN means that the method does not apply or that a selection excludes it.
    is_dropped = np.isnan(block["draw"]) & (status == int(Status.WARNED))
    return {
        "method": np.where(is_exact, "exact", "raw"),
        "value": estimate.value,
        "se": se_method.compute_standard_error(estimate, block),
        "lower": interval[0],
        "upper": interval[1],
        "used": estimate.used_count,
        "failed": (status == int(Status.FAILED)).sum(-1),
        "dropped": is_dropped.sum(-1) * (estimate.used_count > 0),
        "warned": (status == int(Status.WARNED)).sum(-1),
        "missing": (status == int(Status.MISSING)).sum(-1),
    }


def _find_exact_rows(block: ArrayBlock, exact: ExactDistribution | None) -> np.ndarray:
    if exact is None:
        return np.zeros(block["draw"].shape[:-1], dtype=bool)
    return exact.find_rows(block)


def _compute_block_statistic(
    block: ArrayBlock, statistic: Statistic, exact: ExactDistribution | None, is_exact: np.ndarray
) -> StatisticValue:
    x = block["draw"].astype(float, copy=False)
    if callable(statistic):
        horizon = block["steps_ahead"][..., 0] if "steps_ahead" in block else None
        return bootstrap.compute_function_statistic(statistic, x, horizon)
    if statistic == estimates.RELATIVE_SE_ERROR:
        return estimates.compute_relative_se_error(x, block["_model_se"])
    if "denominator" in block:
        return estimates.compute_ratio(
            _apply_statistic(statistic, x), _apply_statistic(statistic, block["denominator"])
        )
    if exact is None or not is_exact.any():
        return _apply_statistic(statistic, x)
    result = StatisticValue(
        np.empty(is_exact.shape), np.empty(x.shape), np.empty(is_exact.shape, int)
    )
    for rows, rows_statistic in (
        (is_exact, exact.compute_statistic(statistic, block, is_exact)),
        (~is_exact, _apply_statistic(statistic, x[~is_exact])),
    ):
        result.value[rows], result.influence_terms[rows], result.used_count[rows] = rows_statistic
    return result


def _apply_statistic(statistic: Statistic, x: np.ndarray) -> StatisticValue:
    level = estimates.get_quantile_level(statistic)
    return (
        _MOMENT_FUNCTIONS[statistic](x) if level is None else estimates.compute_quantile(x, level)
    )
