"""The dates and the benchmark on which a backtest's methods are compared."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from denseridge.analysis.dimensions import find_label_index, get_grid_axes, read_json_attribute
from denseridge.core.study_types import StudyType
from denseridge.forecasting.evaluation.spec import Benchmark


def get_compared_dims(cube: xr.Dataset, benchmark: Benchmark) -> list[str]:
    """Return the dimensions along which forecasts are compared on common dates.

    These are the estimator and the grid axes. Horizons, targets and swept keys are excluded, except
    for a swept key that `benchmark.at` names.
    """
    axes = get_grid_axes(cube)
    grid = read_json_attribute(cube, "config", {}).get("grid", axes)
    compared_axes = [
        axis for axis in axes if axis.removeprefix("grid_") in grid or axis in benchmark.at
    ]
    return [
        *(
            axis
            for axis in compared_axes
            if axis not in StudyType.from_attrs(cube.attrs).separate_axes
        ),
        "estimator",
    ]


def get_common_date_mask(loss: xr.DataArray, dims: list[str]) -> xr.DataArray:
    """Return a mask of the dates at which all series along `dims` have a score.

    A series that has no score at any date is ignored.
    """
    has_score = loss.notnull()
    return (has_score | ~has_score.any("date")).all(dims)


def resolve_benchmark(cube: xr.Dataset, benchmark: Benchmark) -> dict[str, Any]:
    """Return the benchmark's coordinate label in each dimension.

    If a requested label is absent or has no forecasts, the first label with forecasts is used.
    """
    has_score = cube["test_loss"].notnull().any("date")
    benchmark_labels = {}
    for dim, value in {"estimator": benchmark.estimator, **benchmark.at}.items():
        if dim not in has_score.dims:
            continue
        other_dims = [other_dim for other_dim in has_score.dims if other_dim != dim]
        has_forecasts = has_score.any(other_dims).values
        labels = cube[dim].values
        index = find_label_index(labels, value)
        if index is None or (has_forecasts.any() and not has_forecasts[index]):
            index = int(has_forecasts.argmax())
        benchmark_labels[dim] = labels.tolist()[index]
        has_score = has_score.isel({dim: index})
    return benchmark_labels


def apply_over_periods(
    function: Callable[[np.ndarray, np.ndarray, int], np.ndarray],
    forecast: xr.DataArray,
    actual: xr.DataArray,
) -> xr.DataArray:
    """Apply `function(forecasts, actuals, horizon)` to arrays of consecutive periods.

    The arrays have the shape (cell, method, period), with one row of actual values per cell.
    `function` returns an array with the shape of `forecasts`. A cell is treated as quarterly if all
    of its dates are multiples of three months apart.
    """
    shape = (-1, *forecast.shape[-2:])
    forecasts = forecast.values.reshape(shape)
    actuals = actual.broadcast_like(forecast).transpose(*forecast.dims).values.reshape(shape)
    actuals = np.fmax.reduce(actuals, axis=1, keepdims=True)
    cells = forecast[..., 0, 0]
    horizons = (xr.zeros_like(cells, int) + cells.coords.get("horizon", 1)).values.ravel()
    months = forecast["date"].values.astype("datetime64[M]").astype(int)
    cells_by_schedule: dict[tuple[int, int, int], list[int]] = {}
    for cell, has_actual in enumerate(~np.isnan(actuals[:, 0])):
        phases = np.unique(months[has_actual] % 3)
        step, phase = (3, phases[0]) if len(phases) == 1 else (1, 0)
        cells_by_schedule.setdefault((int(horizons[cell]), step, phase), []).append(cell)
    result = np.full(forecasts.shape, np.nan)
    for (horizon, step, phase), rows in cells_by_schedule.items():
        date_indices = np.flatnonzero(months % step == phase)
        periods = (months[date_indices] - months[date_indices].min()) // step
        period_arrays = []
        for values in (forecasts[rows], actuals[rows]):
            period_arrays.append(np.full((*values.shape[:-1], periods.max() + 1), np.nan))
            period_arrays[-1][..., periods] = values[..., date_indices]
        period_values = function(period_arrays[0], period_arrays[1], horizon)
        result[np.ix_(np.array(rows), np.arange(period_values.shape[1]), date_indices)] = (
            period_values[..., periods]
        )
    return forecast.copy(data=result.reshape(forecast.shape)).drop_attrs(deep=False)
