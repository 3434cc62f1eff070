"""A user's function of the draws as a statistic, with a bootstrap standard error."""

from collections.abc import Callable

import numpy as np

from denseridge.analysis.statistics.estimates import StatisticValue
from denseridge.errors import InputError

_RESAMPLE_COUNT = 400


def compute_function_statistic(
    function: Callable[[np.ndarray], float], x: np.ndarray, horizon: np.ndarray | None = None
) -> StatisticValue:
    """Apply `function` to the values of each row of `x` that are not NaN.

    The influence terms are the scaled errors of the resamples. The resampled indices depend only on
    the number of values, so the two sides of a pair resample the same trials. If each row has a
    forecast `horizon`, blocks of consecutive trials are resampled.
    """
    is_valid = ~np.isnan(x)
    value = np.full(x.shape[:-1], np.nan)
    terms = np.zeros((*value.shape, _RESAMPLE_COUNT))
    for row in np.ndindex(value.shape):
        values = x[row][is_valid[row]]
        if not (count := len(values)):
            continue
        value[row] = _call_function(function, values.copy())
        length = 1 if horizon is None else max(2 * int(horizon[row]), round(2 * count ** (1 / 3)))
        rng = np.random.default_rng(0)
        for index in range(_RESAMPLE_COUNT):
            starts = rng.integers(count, size=(-(-count // length), 1))
            indices = (starts + np.arange(length)).ravel()[:count]
            terms[row][index] = _call_function(function, values.take(indices, mode="wrap"))
    terms -= terms[..., :1].copy()  # Makes the terms of a constant statistic exactly zero.
    terms -= terms.mean(-1, keepdims=True)
    return StatisticValue(value, terms / np.sqrt(_RESAMPLE_COUNT - 1), is_valid.sum(-1))


def _call_function(function: Callable[[np.ndarray], float], values: np.ndarray) -> float:
    result = np.asarray(function(values))
    if result.size != 1 or result.dtype.kind not in "biuf":
        raise InputError(
            f"statistic must return one real number for a 1-D array of values, got {result!r:.80}."
        )
    return float(result.item())
