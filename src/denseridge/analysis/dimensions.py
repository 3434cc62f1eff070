"""The dimensions and labels of a cube or of any selection from one."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from denseridge.core.status import Status
from denseridge.core.study_types import StudyType
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.storage.coordinates import AXIS_ATTRIBUTE
from denseridge.storage.migration_v1 import upgrade_cube

XarrayT = TypeVar("XarrayT", xr.Dataset, xr.DataArray)
Selection = Mapping[str, Sequence[Any]]

COUNT_NAMES = ("used", "failed", "dropped", "warned", "missing")
# Summaries use these names, so a grid axis with one of them is renamed to `grid_NAME`.
_RESERVED_NAMES = (
    *COUNT_NAMES,
    "measure",
    "statistic",
    "method",
    "value",
    "se",
    "lower",
    "upper",
    "nominal",
    "mark",
    "dominated",
    "benchmark",
    "draw",
)


def upgrade_and_check_cube(cube: xr.Dataset) -> xr.Dataset:
    """Add the attributes that a format-1 cube lacks, and check that it has a trial dimension."""
    cube = upgrade_cube(cube)
    trial_dim = StudyType.from_attrs(cube.attrs).trial_dim
    if trial_dim not in cube.coords and trial_dim not in cube.dims:
        raise InputError(f"This is not a result cube: it has no '{trial_dim}' dimension.")
    return cube


def get_grid_axes(cube: xr.Dataset) -> list[str]:
    """Return the grid axes and swept keys, in the cube's order."""
    trial_dim = StudyType.from_attrs(cube.attrs).trial_dim
    return [str(dim) for dim in cube["status"].dims if dim not in ("estimator", trial_dim)]


def get_setting_axes(data: xr.Dataset | xr.DataArray) -> dict[str, str]:
    """Return the axis of each coordinate of `data` that is a setting of scenarios."""
    return {
        str(name): axis
        for name, coord in data.coords.items()
        if (axis := coord.attrs.get(AXIS_ATTRIBUTE, "")) in data.coords
        and coord.dims in ((axis,), ())
    }


def make_missing_coord_error(name: str) -> InputError:
    return InputError(f"The cube has no '{name}' coordinate. Select without drop=True.")


def standardise_cube(cube: xr.Dataset) -> xr.Dataset:
    """Restore the dimensions that `.sel` made scalar, in the order axes, estimator, trial."""
    trial_dim = StudyType.from_attrs(cube.attrs).trial_dim
    setting_axes = get_setting_axes(cube)
    scalar_names = [name for name, values in cube.coords.items() if values.ndim == 0]
    cube = cube.expand_dims([name for name in scalar_names if name not in setting_axes])
    cube = cube.assign_coords(
        {
            name: cube[name].variable.set_dims({axis: cube[axis].size})
            for name, axis in setting_axes.items()
            if axis in cube.dims
        }
    )
    if "estimator" not in cube.dims:
        raise make_missing_coord_error("estimator")
    if "status" not in cube:
        per_fit_dims = [
            set(a.dims) for a in cube.data_vars.values() if {"estimator", trial_dim} <= {*a.dims}
        ]
        sizes = {
            dim: n for dim, n in cube.sizes.items() if all(dim in dims for dims in per_fit_dims)
        }
        ok_status = np.broadcast_to(np.int8(Status.OK), tuple(sizes.values()))
        cube = cube.assign(status=(tuple(sizes), ok_status))
    for dim, size in cube["status"].sizes.items():
        if size == 0:
            raise InputError(f"There are no results: the dimension '{dim}' is empty.")
    grid_names = {*cube.dims, *setting_axes}
    cube = cube.rename({name: f"grid_{name}" for name in _RESERVED_NAMES if name in grid_names})
    return cube.transpose(*get_grid_axes(cube), "estimator", trial_dim, ...)


def read_json_attribute(cube: xr.Dataset, name: str, default: Any) -> Any:
    return json.loads(cube.attrs[name]) if name in cube.attrs else default


def get_estimator_definitions(cube: xr.Dataset) -> dict[str, Any]:
    """Return all definitions by estimator label. A sweep stores one set per study."""
    definitions = read_json_attribute(cube, "definitions", {})
    study_definitions = [definitions] if "source" in definitions else definitions.values()
    return {
        name: definition
        for study_definition in study_definitions
        for name, definition in study_definition.get("estimators", {}).items()
    }


def format_label(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(value.astype("datetime64[D]"))
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def capitalise_first_letter(text: str) -> str:
    return text[:1].upper() + text[1:]


def format_point(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {format_label(value)}" for name, value in point.items())


def format_point_name(point: Mapping[str, Any] | str) -> str:
    """Format `point` as in "AR at q = 0"."""
    if isinstance(point, str):
        return point
    cell = format_point({dim: value for dim, value in point.items() if dim != "estimator"})
    return " at ".join(part for part in (str(point.get("estimator", "")), cell) if part)


def find_label_index(labels: np.ndarray, requested_label: Any) -> int | None:
    """Return the index of `requested_label` in `labels`, or None.

    Numbers match up to rounding error, and also as strings. If no string matches exactly, case and
    separators are ignored, so that the config name random_walk matches "Random walk".
    """
    if labels.dtype.kind in "iuf":
        try:
            matches = labels == float(requested_label)
        except (TypeError, ValueError):
            return None
        if not matches.any():
            matches = np.isclose(labels, float(requested_label), rtol=1e-9, atol=0)
    else:
        matches = labels.astype(str) == str(requested_label)
        if not matches.any():
            matches = np.array(
                [
                    _normalize_name(candidate) == _normalize_name(requested_label)
                    for candidate in labels
                ]
            )
    return int(matches.argmax()) if matches.any() else None


def _normalize_name(name: object) -> str:
    return re.sub("[ -]", "_", str(name).casefold())


def select_labels(data: XarrayT, selection: Selection) -> XarrayT:
    """Select the labels in `selection`, in that order. A setting selects all its scenarios."""
    setting_axes: dict[str, str] = get_setting_axes(data)
    selected = data
    for dim, values in selection.items():
        if dim not in data.dims and dim not in setting_axes:
            raise make_unknown_name_error("axis", dim, [*data.dims, *setting_axes])
        labels = data[dim].values
        indices = [find_label_index(labels, value) for value in values]
        if None in indices:
            raise make_unknown_name_error(dim, values[indices.index(None)], dict.fromkeys(labels))
        repeated = [labels[i] for i in indices if (labels == labels[i]).sum() > 1]
        if repeated and dim not in setting_axes:
            raise InputError(f"The {dim} '{repeated[0]}' occurs more than once. Relabel the cube.")
        if (axis := setting_axes.get(dim, dim)) in setting_axes.values():
            remaining = selected[dim].values
            indices = [int(j) for i in indices for j in np.flatnonzero(remaining == labels[i])]
            if not indices:
                raise InputError(f"No scenario of '{axis}' matches select={dict(selection)}.")
        selected = selected.isel({axis: list(dict.fromkeys(indices))})
    return selected


def restrict_selection(data: xr.Dataset, selection: Selection) -> dict[str, list[Any]]:
    """Return `selection` without the labels that `data` lacks.

    If none of a dimension's labels exists, all are kept, so that `select_labels` reports them.
    """
    restricted = {dim: list(values) for dim, values in selection.items()}
    for dim in restricted.keys() & {*data.dims, *get_setting_axes(data)}:
        available_values = [
            value
            for value in restricted[dim]
            if find_label_index(data[dim].values, value) is not None
        ]
        restricted[dim] = available_values or restricted[dim]
    return restricted


def split_by_dims(data: XarrayT, dims: Sequence[str]) -> list[tuple[dict[str, Any], XarrayT]]:
    """Return each combination of labels along `dims`, with its slice of `data`."""
    slices = []
    for index in np.ndindex(*(data.sizes[dim] for dim in dims)):
        indexers = dict(zip(dims, index, strict=True))
        slices.append(
            ({dim: data[dim].values[i] for dim, i in indexers.items()}, data.isel(indexers))
        )
    return slices
