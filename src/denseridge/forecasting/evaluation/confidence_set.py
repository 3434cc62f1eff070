"""The model confidence set of Hansen, Lunde and Nason (2011), with their range statistic."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import xarray as xr
from scipy.special import stdtr

from denseridge.analysis.statistics.estimates import ArrayBlock
from denseridge.analysis.statistics.summary import map_cells
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.forecasting.evaluation.variance import (
    count_cosines,
    count_test_cosines,
    project_on_cosines,
)

LEVEL = 0.95  # matches the marks in every table, which represent tests at 5%
_SIMULATION_COUNT = 2000
# Per period of the horizon. With fewer dates, the bootstrap usually excludes equally good methods.
_MIN_BOOTSTRAP_DATES = 10


def compute_confidence_set(
    draws: xr.Dataset, level: float = LEVEL, variance: str = "cosine"
) -> xr.Dataset:
    """Return `p_value` and `included` for the estimators of each cell. `draws` contains losses."""
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, got {level}.")
    procedures = {"cosine": _compute_ewc_p_values, "bootstrap": _compute_bootstrap_p_values}
    if variance not in procedures:
        raise make_unknown_name_error("variance", variance, procedures)
    p_values = map_cells(partial(_compute_cell_p_values, procedure=procedures[variance]), draws)
    return p_values.assign(included=p_values["p_value"] > 1 - level)


def subtract_with_tolerance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return a − b, with exact zeros for each series in which a and b differ only by rounding.

    This keeps a significance test from being applied to rounding noise.
    """
    is_equal = ~(np.abs(a - b) > 1e-9 * (np.abs(a) + np.abs(b))).any(-1, keepdims=True)
    return (a - b) * ~is_equal


def _compute_cell_p_values(
    block: ArrayBlock, procedure: Callable[[np.ndarray, int], np.ndarray]
) -> ArrayBlock:
    p_values = np.full(block["draw"].shape[:-1], np.nan)
    for cell, losses in enumerate(block["draw"]):
        has_scores = ~np.isnan(losses).all(-1) & ~np.isinf(losses).any(-1)
        if not has_scores.any():
            continue
        losses = losses[has_scores]
        losses = losses[:, ~np.isnan(losses).any(0)]
        # The difference of identical series has zero variance, so test only the first of them.
        first_duplicate = np.array(
            [(subtract_with_tolerance(row, losses) == 0).all(-1).argmax() for row in losses]
        )
        unique_indices, inverse_indices = np.unique(first_duplicate, return_inverse=True)
        unique_p_values = procedure(losses[unique_indices], int(block["steps_ahead"][cell, 0, 0]))
        p_values[cell, has_scores] = unique_p_values[inverse_indices]
    return {"p_value": p_values}


def _compute_ewc_p_values(losses: np.ndarray, horizon: int) -> np.ndarray:
    """Return each method's p-value, using the equal-weighted cosine (EWC) variance.

    Each step eliminates the worse method of the most significant Diebold–Mariano test, and adjusts
    the p-value for the number of pairs. Under the null, the means and their B cosine projections
    are B + 1 independent normal vectors with the same covariance, so the distribution of the
    maximum statistic can be simulated.
    """
    method_count, date_count = losses.shape
    if count_cosines(np.array(date_count), np.array(horizon)) == 0:
        return np.full(method_count, np.nan)
    losses = losses - np.median(losses, axis=0)
    n_cosines = int(count_test_cosines(losses - losses.mean(0), horizon))
    cosine_projections = project_on_cosines(losses / date_count, n_cosines)
    observed_t = _compute_pairwise_t(losses.mean(-1), cosine_projections)
    if method_count > 2:
        # A square root of the projections' covariance, up to a factor that cancels in t.
        covariance_root = np.linalg.qr(cosine_projections.T).R.T
        normal_draws = covariance_root @ _draw_standard_normal(
            covariance_root.shape[1], n_cosines + 1
        )
        simulated_t = np.abs(_compute_pairwise_t(normal_draws[..., 0], normal_draws[..., 1:]))
    p_values, max_p_value, remaining_indices = np.ones(method_count), 0.0, np.arange(method_count)
    while len(remaining_indices) > 1:
        max_t = observed_t[np.ix_(remaining_indices, remaining_indices)].max(-1)
        p_value = pairwise_p_value = 2 * stdtr(n_cosines, -max_t.max())
        if len(remaining_indices) > 2:
            exceedance_rate = np.mean(
                simulated_t[:, remaining_indices[:, None], remaining_indices].max((1, 2))
                >= max_t.max()
            )
            # Clip to the exact bounds, which matter where the simulation is too coarse.
            bonferroni = (
                pairwise_p_value * len(remaining_indices) * (len(remaining_indices) - 1) / 2
            )
            p_value = np.clip(
                exceedance_rate or 1 / _SIMULATION_COUNT, pairwise_p_value, bonferroni
            )
        p_values[remaining_indices[max_t.argmax()]] = max_p_value = max(max_p_value, p_value)
        remaining_indices = np.delete(remaining_indices, max_t.argmax())
    return p_values


def _compute_pairwise_t(means: np.ndarray, cosine_projections: np.ndarray) -> np.ndarray:
    """Return the matrix of t statistics for `means[i] - means[j]`."""
    covariance = (
        cosine_projections @ cosine_projections.swapaxes(-1, -2) / cosine_projections.shape[-1]
    )
    diagonal = np.einsum("...ii->...i", covariance)
    variances = np.maximum(diagonal[..., :, None] + diagonal[..., None, :] - 2 * covariance, 0)
    differences = means[..., :, None] - means[..., None, :]
    return np.where(differences == 0, 0.0, differences / np.sqrt(variances))


@lru_cache(maxsize=4)
def _draw_standard_normal(row_count: int, column_count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((_SIMULATION_COUNT, row_count, column_count))


def _compute_bootstrap_p_values(losses: np.ndarray, horizon: int) -> np.ndarray:
    from arch.bootstrap import MCS

    method_count, date_count = losses.shape
    if date_count < _MIN_BOOTSTRAP_DATES * horizon:
        return np.full(method_count, np.nan)
    if method_count == 1:
        return np.ones(1)
    block_size = int(max(np.sqrt(date_count), 2 * (horizon - 1)))
    procedure = MCS(losses.T, size=0.1, block_size=block_size, seed=0)
    procedure.compute()
    return procedure.pvalues.sort_index().to_numpy()[:, 0]
