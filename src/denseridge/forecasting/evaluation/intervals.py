"""Prediction intervals for a backtest, each computed from the errors known at its origin."""

from functools import partial

import numpy as np
import xarray as xr

from denseridge.errors import InputError
from denseridge.forecasting.backtest.intervals import (
    compute_half_widths,
    compute_interval_bounds,
    validate_level,
)
from denseridge.forecasting.evaluation.dates import apply_over_periods

MEASURES = ("covered", "interval_width", "interval_score")


def compute_intervals(cube: xr.Dataset, level: float) -> xr.Dataset:
    """Return `lower`, `upper` and the `MEASURES` of intervals with the coverage `level`.

    The last two dimensions of `cube` must be the estimator and the date.
    """
    if not {"forecast", "actual"} <= set(cube.data_vars):
        raise InputError("Intervals require the variables 'forecast' and 'actual'.")
    validate_level(level)
    forecast, actual = cube["forecast"], cube["actual"]
    half_width = apply_over_periods(partial(compute_half_widths, level=level), forecast, actual)
    floor = cube.get("floor", np.nan)
    lower, upper = xr.apply_ufunc(
        compute_interval_bounds, forecast, half_width, floor, output_core_dims=[[], []]
    )
    miss_distance = (lower - actual).clip(min=0) + (actual - upper).clip(min=0)
    variables = {
        "lower": lower,
        "upper": upper,
        "covered": (miss_distance == 0).where(miss_distance.notnull()),
        "interval_width": upper - lower,
        # The interval score of Gneiting and Raftery (2007).
        "interval_score": upper - lower + 2 / (1 - level) * miss_distance,
    }
    return xr.Dataset(variables).drop_attrs()
