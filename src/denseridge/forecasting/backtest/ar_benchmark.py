"""The AR benchmark of `forecast`, vectorized over origins."""

import numpy as np

from denseridge.forecasting.backtest.cell import ORIGIN_BLOCK_SIZE, Cell
from denseridge.linalg.arrays import Array, Indices


def compute_ar_forecasts(cell: Cell, origins: Indices) -> Array:
    """Return the forecasts of the estimator `AR`, up to rounding error.

    `origins` must be ascending, and each must have training rows.
    """
    block_size = max(ORIGIN_BLOCK_SIZE * 4 // max(cell.settings.lags, 4), 1)
    blocks = (origins[start : start + block_size] for start in range(0, len(origins), block_size))
    return np.concatenate([np.empty(0), *(_forecast_block(cell, block) for block in blocks)])


def _forecast_block(cell: Cell, origins: Indices) -> Array:
    history, horizon, ages = cell.history, cell.settings.horizon, np.arange(cell.settings.lags)
    rows, is_pair = (array.T for array in cell.get_window_rows(origins))
    low, high, lag_low, lag_high = np.array([cell.get_clip_bounds(origin) for origin in origins]).T[
        ..., None
    ]
    y = history.get_response(horizon)[rows + horizon].clip(low, high)
    lags = history.bridged_steps[rows[..., None] - ages].clip(
        lag_low[..., None], lag_high[..., None]
    )
    origin_lags = history.bridged_steps[origins[:, None] - ages].clip(lag_low, lag_high)
    Xy = np.where(is_pair[..., None], np.concatenate([lags, y[..., None]], axis=2), 0.0)
    means = Xy.sum(axis=1) / is_pair.sum(axis=1, keepdims=True)
    Xy = (Xy - means[:, None]) * is_pair[..., None]
    gram = Xy.transpose(0, 2, 1) @ Xy
    coef = np.linalg.pinv(gram[:, :-1, :-1], rtol=1e-13, hermitian=True) @ gram[:, :-1, -1:]
    bases = [history.target.get_base_level(origin) for origin in origins]
    return bases + means[:, -1] + ((origin_lags - means[:, :-1]) * coef[..., 0]).sum(axis=1)
