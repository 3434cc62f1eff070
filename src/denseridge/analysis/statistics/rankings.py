"""Win rates and ranks of estimators within each trial."""

from functools import partial

import numpy as np
import xarray as xr

from denseridge.analysis.statistics.estimates import ArrayBlock, IndependentStandardErrors
from denseridge.analysis.statistics.summary import map_cells, pair_blocks, summarise_block
from denseridge.core.status import Status


def fill_failed_draws(draws: xr.Dataset, fill_value: float) -> xr.Dataset:
    """Set failed and undefined draws to `fill_value`, except in rows that have no value."""
    draw = draws["draw"]
    is_failed = draw.isnull() & draws["status"].isin([Status.WARNED, Status.FAILED])
    return draws.assign(
        draw=draw.where(~(is_failed & draw.notnull().any(draw.dims[-1:])), fill_value)
    )


def compute_win_rate(
    draws: xr.Dataset, reference: xr.Dataset, se_method: IndependentStandardErrors
) -> xr.Dataset:
    """Compute the share of trials with a lower value than `reference`. A tie counts half."""
    return map_cells(partial(_compute_block_win_rate, se_method=se_method), draws, reference)


def compute_mean_rank(draws: xr.Dataset, se_method: IndependentStandardErrors) -> xr.Dataset:
    """Compute mean ranks (1 is lowest) on the trials shared by all estimators with results."""
    return map_cells(partial(_compute_block_mean_rank, se_method=se_method), draws)


def _compute_block_win_rate(
    block: ArrayBlock, reference_block: ArrayBlock, se_method: IndependentStandardErrors
) -> ArrayBlock:
    block, reference_block = pair_blocks(block, reference_block)
    wins = (block["draw"] < reference_block["draw"]) + 0.5 * (
        block["draw"] == reference_block["draw"]
    )
    draws = np.where(np.isnan(block["draw"]), np.nan, wins)
    return _summarise_mean(block, draws, se_method, is_share=True)


def _compute_block_mean_rank(block: ArrayBlock, se_method: IndependentStandardErrors) -> ArrayBlock:
    x = block["draw"]
    is_missing = np.isnan(x)
    is_incomplete = (is_missing & ~is_missing.all(-1, keepdims=True)).any(-2, keepdims=True)
    rank = np.full(x.shape, 0.5)
    for estimator_draws in np.moveaxis(x[..., None, :], -3, 0):
        rank += (estimator_draws < x) + 0.5 * (estimator_draws == x)
    draws = np.where(is_missing | is_incomplete, np.nan, rank)
    return _summarise_mean(block, draws, se_method, is_share=False)


def _summarise_mean(
    block: ArrayBlock, draws: np.ndarray, se_method: IndependentStandardErrors, is_share: bool
) -> ArrayBlock:
    block = {name: array for name, array in block.items() if name != "denominator"}
    block |= {"draw": draws, "_is_share": np.broadcast_to(is_share, draws.shape)}
    return summarise_block(block, "mean", se_method)
