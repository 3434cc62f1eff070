"""Convert grid values and scenario settings to the coordinates of a cube."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from denseridge.core.grid import Scenarios
from denseridge.core.hashing import compute_digest

# The attribute of a setting's coordinate that names its scenario axis.
AXIS_ATTRIBUTE = "scenario_axis"


def to_coordinate_array(values: Sequence[Any]) -> NDArray[Any]:
    """Return `values` as an array, of strings if a common dtype would merge distinct values."""
    distinct_count = len(set(map(repr, values)))
    array = np.array(values)
    if array.dtype.kind in "biuf" and len(np.unique(array)) == distinct_count:
        return array
    texts = list(map(str, values))
    return np.array(texts if len(set(texts)) == distinct_count else list(map(repr, values)))


def assign_setting_coords(cube: xr.Dataset) -> xr.Dataset:
    """Add a coordinate along each scenario axis for each setting that is always a scalar.

    The coordinate is named `grid_NAME` if the cube already has a variable or dimension NAME.
    """
    for axis, settings_by_label in json.loads(cube.attrs.get("scenarios", "{}")).items():
        if axis not in cube.indexes or any(
            coord.attrs.get(AXIS_ATTRIBUTE) == axis for coord in cube.coords.values()
        ):
            continue
        rows = [settings_by_label.get(label, {}) for label in cube.indexes[axis]]
        for key in rows[0] if rows else ():
            if all(key in row and not isinstance(row[key], list | dict) for row in rows):
                name = key
                while name in cube.variables:
                    name = f"grid_{name}"
                values = to_coordinate_array([row[key] for row in rows])
                cube = cube.assign_coords({name: (axis, values, {AXIS_ATTRIBUTE: axis})})
    return cube


def merge_scenarios(scenarios_by_study: Iterable[Scenarios]) -> Scenarios:
    """Return the scenarios of all studies of a sweep, with the settings on which they agree."""
    merged: Scenarios = {}
    for scenarios in scenarios_by_study:
        for axis, settings_by_label in scenarios.items():
            for label, settings in settings_by_label.items():
                previous = merged.setdefault(axis, {}).get(label, settings)
                merged[axis][label] = {
                    key: value
                    for key, value in previous.items()
                    if key in settings and compute_digest(settings[key]) == compute_digest(value)
                }
    return merged
