"""A synthetic backtest, so that docstring examples run without a data file."""

import numpy as np
import pandas as pd
import xarray as xr

import denseridge.analysis.accessor  # noqa: F401


def make_example_backtest() -> xr.Dataset:
    """Return 240 monthly forecasts: "AR" is zero, "Good" is the signal, and "Noisy" adds noise."""
    signal, error, noise = np.random.default_rng(0).standard_normal((3, 240))
    months = pd.date_range("2000-01", periods=240, freq="MS")
    coords = {"estimator": ["AR", "Good", "Noisy"], "date": months}
    forecast = xr.DataArray([0 * signal, signal, signal + 1.5 * noise], coords)
    actual = xr.zeros_like(forecast) + signal + error
    return xr.Dataset(
        {"forecast": forecast, "actual": actual, "test_loss": (actual - forecast) ** 2}
    )
