"""Prediction intervals from a method's past errors, scaled to the volatility at the origin.

They depend only on forecasts and actual values, so `forecast` and backtests share this module.
"""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from denseridge.errors import InputError

DEFAULT_LEVEL = 0.9
ERROR_WINDOW = 360  # periods of past errors, up to and including the origin
_AVERAGE_WINDOW = 24  # periods in a moving average
# Added to the normalized volatility, so that it stays positive while a series is constant.
_VOLATILITY_OFFSET = 0.05

Floats = NDArray[np.float64]


class _VolatilityFactor(NamedTuple):
    """One factor of the volatility: an exponential moving average raised to `power`.

    `power` is below 1 because volatility reverts to its mean.
    """

    decay: float
    power: float


_CHANGE_FACTOR, _ERROR_FACTOR = _VolatilityFactor(0.8, 0.4), _VolatilityFactor(0.5, 0.15)


def get_min_error_count(level: float) -> int:
    """Return the minimum number of past errors for an interval at `level`."""
    return math.ceil(round(level / (1 - level), 9))


def validate_level(level: float) -> None:
    """Raise InputError unless `ERROR_WINDOW` past errors suffice for an interval at `level`."""
    if not (
        isinstance(level, Real) and 0 < level < 1 and get_min_error_count(level) <= ERROR_WINDOW
    ):
        raise InputError(f"level must be above 0 and at most 0.997, such as 0.9, got {level}.")


def get_lookback_periods(horizon: int) -> int:
    """Return the number of past periods, up to the origin, that affect an interval."""
    return ERROR_WINDOW + horizon + _AVERAGE_WINDOW


def compute_half_widths(
    forecast: Floats, actual: Floats, horizon: int, level: float, start_index: int = 0
) -> Floats:
    """Return the half-width of each forecast's interval, from `start_index` on.

    The last axis runs over consecutive periods forecast, with NaN for missing values. Each of the
    n errors known at an origin is divided by the volatility at the origin of that error. The
    half-width is the ⌈(n + 1)·level⌉-th smallest of these times the current volatility, or NaN if
    there are too few errors.
    """
    absolute_errors = np.abs(actual - forecast)
    average_changes = _compute_lagged_average(
        np.abs(np.diff(actual, prepend=np.nan)), _CHANGE_FACTOR.decay, horizon
    )
    average_errors = _compute_lagged_average(absolute_errors, _ERROR_FACTOR.decay, horizon)
    widths = np.full(absolute_errors.shape, np.nan)
    for period in range(max(start_index, horizon), absolute_errors.shape[-1]):
        past_periods = np.arange(max(period - horizon + 1 - ERROR_WINDOW, 0), period - horizon + 1)
        all_periods = np.append(past_periods, period)
        volatility = (
            _normalize_by_mean(average_changes[..., all_periods]) ** _CHANGE_FACTOR.power
            * _normalize_by_mean(average_errors[..., all_periods]) ** _ERROR_FACTOR.power
        )
        scaled_errors = np.sort(absolute_errors[..., past_periods] / volatility[..., :-1])
        error_count = np.count_nonzero(~np.isnan(scaled_errors), axis=-1, keepdims=True)
        rank = np.ceil(np.round((error_count + 1) * level, 9)).astype(int)
        quantile = np.take_along_axis(
            scaled_errors, np.clip(rank, 1, len(past_periods)) - 1, axis=-1
        )
        widths[..., period] = (
            np.where(rank <= error_count, quantile, np.nan)[..., 0] * volatility[..., -1]
        )
    return widths[..., start_index:]


def _compute_lagged_average(magnitudes: Floats, decay: float, horizon: int) -> Floats:
    """Return the exponential moving average of `magnitudes`, lagged by `horizon` periods."""
    is_known, period_count = np.isfinite(magnitudes), magnitudes.shape[-1]
    magnitudes = np.where(is_known, magnitudes, 0.0)
    weighted_sum, weight_sum = np.zeros(magnitudes.shape), np.zeros(magnitudes.shape)
    for lag in range(horizon, min(horizon + _AVERAGE_WINDOW, period_count)):
        weighted_sum[..., lag:] += decay ** (lag - horizon) * magnitudes[..., : period_count - lag]
        weight_sum[..., lag:] += decay ** (lag - horizon) * is_known[..., : period_count - lag]
    return weighted_sum / np.where(weight_sum > 0, weight_sum, np.nan)


def _normalize_by_mean(averages: Floats) -> Floats:
    """Return `averages` divided by their mean, with 1 for NaN, plus `_VOLATILITY_OFFSET`."""
    known_count = np.count_nonzero(~np.isnan(averages), axis=-1, keepdims=True)
    # Unlike a pairwise sum, a cumulative sum is bitwise independent of the number of leading NaNs.
    total = np.nancumsum(averages, axis=-1)[..., -1:]
    with np.errstate(invalid="ignore"):
        normalized = averages * known_count / total
    return np.where(np.isnan(normalized), 1.0, normalized) + _VOLATILITY_OFFSET


def compute_interval_bounds(
    forecast: ArrayLike, half_width: ArrayLike, floor: ArrayLike
) -> tuple[Floats, Floats]:
    """Return the lower and upper bounds, raised to `floor` where that is not NaN."""
    floor = np.where(np.isnan(floor), -np.inf, floor)
    lower, upper = np.subtract(forecast, half_width), np.add(forecast, half_width)
    return np.maximum(lower, floor), np.maximum(upper, floor)
