"""Forecast combinations: additional estimators computed from a backtest's stored forecasts."""

import json
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from denseridge.analysis import dimensions
from denseridge.core.status import Status
from denseridge.core.study_types import StudyType
from denseridge.errors import InputError, format_truncated_list, make_unknown_name_error
from denseridge.forecasting.evaluation.dates import apply_over_periods
from denseridge.forecasting.evaluation.spec import Combination

_METHOD_DESCRIPTIONS = {
    "mean": "the mean",
    "median": "the median",
    "inverse_error": "the mean, weighted by inverse past squared error,",
}


def resolve_members(cube: xr.Dataset, combination: Combination) -> list[dict[str, Any]]:
    """Return the coordinate labels of each distinct member of `combination`."""
    axes = dimensions.get_grid_axes(cube)
    references = combination.of or cube["estimator"].values.tolist()
    points = [
        reference if isinstance(reference, dict) else {"estimator": reference}
        for reference in references
    ]
    for dim in [*combination.over, *(dim for point in points for dim in point)]:
        if dim in StudyType.from_attrs(cube.attrs).separate_axes:
            raise InputError(f"Forecasts of different {dim}s cannot be combined.")
        if dim not in axes and (dim != "estimator" or dim in combination.over):
            raise make_unknown_name_error("axis", dim, axes)
    if not all("estimator" in point for point in points):
        raise InputError(f"Each member of a combination needs an estimator, got of={references}.")
    member_labels = []
    for point, *values in product(points, *(cube[dim].values for dim in combination.over)):
        requested_labels = dict(zip(combination.over, values, strict=True)) | point
        selected_status = dimensions.select_labels(
            cube["status"], {dim: [value] for dim, value in requested_labels.items()}
        )
        labels = {dim: selected_status[dim].item() for dim in requested_labels}
        if labels not in member_labels:
            member_labels.append(labels)
    if len(member_labels) < 2:
        raise InputError(
            f"A combination needs two or more distinct members, got {len(member_labels)}."
        )
    return member_labels


def describe_combination(cube: xr.Dataset, label: str, combination: Combination) -> str:
    """Return a note that defines the combination `label`."""
    names = [dimensions.format_point_name(point) for point in resolve_members(cube, combination)]
    return (
        f"{label} is {_METHOD_DESCRIPTIONS[combination.method]} of {format_truncated_list(names)}."
    )


def add_combination(cube: xr.Dataset, label: str, combination: Combination) -> xr.Dataset:
    """Return `cube` with the combination added as the estimator `label`.

    `cube` must have its dimensions in the standard order. The combination has a forecast wherever
    all of its members have one.
    """
    if not {"forecast", "actual"} <= set(cube.data_vars):
        raise InputError("A combination requires the variables 'forecast' and 'actual'.")
    labels = cube["estimator"].values.tolist()
    if label in labels:
        raise InputError(f"There is already an estimator '{label}'. Choose another label.")
    points = resolve_members(cube, combination)
    template = cube["status"].isel(estimator=0, drop=True)

    def stack_members(name: str) -> xr.DataArray:
        member_arrays = [
            cube[name].sel(point, drop=True).broadcast_like(template) for point in points
        ]
        return xr.concat(member_arrays, "member", join="exact").transpose(..., "member", "date")

    forecasts, actuals = stack_members("forecast"), stack_members("actual")
    actual = actuals.max("member")
    if (abs(actuals - actual) > 1e-9 * abs(actual).max("date")).any():
        raise InputError(f"The members of '{label}' do not forecast the same quantity.")
    if combination.method == "inverse_error":
        compute_weights = partial(_compute_inverse_error_weights, memory=combination.memory)
        weights = apply_over_periods(compute_weights, forecasts, actuals)
        forecast = (weights * forecasts).sum("member", skipna=False)
    else:
        forecast = getattr(forecasts, combination.method)("member", skipna=False)
    values = {
        "forecast": forecast,
        "actual": actual.where(forecast.notnull()),
        "test_loss": (actual - forecast) ** 2,
        "status": stack_members("status").max("member"),
    }
    if "floor" in cube:
        values["floor"] = stack_members("floor").max("member")
    fill_values = {"status": np.int8(Status.ABSENT), "message": np.int32(-1)}
    extended_cube = cube.reindex(estimator=[*labels, label], fill_value=fill_values)
    for name in values.keys() & set(cube.data_vars):
        extended_cube[name].loc[{"estimator": label}] = values[name]
    tags = dimensions.read_json_attribute(cube, "tags", {})
    is_naive = any("naive" in tags.get(point["estimator"], ()) for point in points)
    combination_tags = ["naive"] if is_naive else []
    return extended_cube.assign_attrs(tags=json.dumps(tags | {label: combination_tags}))


def _compute_inverse_error_weights(
    forecast: np.ndarray, actual: np.ndarray, horizon: int, memory: int | None
) -> np.ndarray:
    """Return weights inversely proportional to each member's sum of past squared errors.

    The sum covers the last `memory` periods known at the origin (all of them if `memory` is None),
    and skips those in which any member lacks an error. The weights are equal until an error is
    known.
    """
    squared_errors = (actual - forecast) ** 2
    squared_errors = np.where(
        np.isfinite(squared_errors).all(axis=1, keepdims=True), squared_errors, 0.0
    )
    past_losses = np.zeros(squared_errors.shape)
    for period in range(horizon, squared_errors.shape[-1]):
        stop = period - horizon + 1
        start = max(stop - (memory or stop), 0)
        past_losses[..., period] = squared_errors[..., start:stop].sum(-1)
    min_loss = past_losses.min(axis=1, keepdims=True)
    weights = np.divide(
        min_loss, past_losses, out=np.ones(past_losses.shape), where=past_losses > min_loss
    )
    return weights / weights.sum(axis=1, keepdims=True)
