"""The variables and attributes from which analysis detects what was done to a cube.

xarray copies attributes to derived values, and `concat` and `merge` keep only the first cube's.
Variables follow every selection and combination, so what describes single fits is a variable.
"""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from denseridge.core.hashing import compute_digest
from denseridge.core.targets import list_targets

if TYPE_CHECKING:
    import xarray as xr

CONTENTS_ATTRIBUTE = "contents"
LOSS_CHECKSUM = "test_checksum"
MESSAGE_PREFIX = "message_in_"
FORECAST_VARIABLES = ("test_loss", "forecast", "actual")
_UNDECLARED_LAW_FALSE_ALARM_RATE = 0.05


def annotate_cube(cube: "xr.Dataset", is_law_declared: bool = True) -> "xr.Dataset":
    """Return a newly built or read `cube` with its annotations, unless it already has them.

    If `is_law_declared` is false, the test losses are never summarised from their stored law.
    """
    is_annotated = CONTENTS_ATTRIBUTE in cube.attrs or any(map(is_annotation, cube.data_vars))
    if is_annotated or "status" not in cube or not cube["status"].size or not cube["status"].dims:
        return cube
    *label_dims, trial_dim = cube["status"].dims
    trials = np.sort(cube[trial_dim].values)
    contents = {
        "labels": {dim: list(map(str, cube[dim].values)) for dim in label_dims},
        "trials": trials[[0, -1]].astype(str).tolist(),
        "variables": sorted(map(str, cube.data_vars)),
    }
    cube = cube.assign_attrs({CONTENTS_ATTRIBUTE: json.dumps(contents)})
    if "test_loss" in cube and "test_risk" in cube:
        from denseridge.storage.law_rejection import is_law_rejected  # imports SciPy

        # The sign carries the whole study's verdict to selections that are too small to test.
        if is_law_declared:
            cube[LOSS_CHECKSUM] = _compute_loss_checksum(cube) * (
                -1 if is_law_rejected(cube) else 1
            )
        elif is_law_rejected(cube, _UNDECLARED_LAW_FALSE_ALARM_RATE):
            cube[LOSS_CHECKSUM] = -_compute_loss_checksum(cube)
    elif trial_dim == "date" and all(name in cube for name in FORECAST_VARIABLES):
        cube[LOSS_CHECKSUM] = _compute_loss_checksum(cube).where(find_squared_errors(cube))
    if "message" in cube and (messages := cube.attrs.get("messages", "[]")) != "[]":
        # The name is unique to the texts, so a combined cube keeps the variable of each study.
        message = cube.variables["message"]
        name = MESSAGE_PREFIX + compute_digest(messages)[:8]
        cube[name] = message.dims, message.values.copy(), {"messages": messages}
    return cube


def has_declared_law(format_version: int, process_template: Any) -> bool:
    """Return false for a user's process before format 3, whose parts inherited the built-in law."""
    return format_version >= 3 or all(
        name.startswith("denseridge.") for name in list_targets(process_template)
    )


def find_unedited_losses(cube: "xr.Dataset") -> "xr.Variable":
    """Return a mask of the fits that match their checksum."""
    stored, actual = abs(cube.variables[LOSS_CHECKSUM]), _compute_loss_checksum(cube)
    return (abs(actual - stored) <= 1e-14 * stored) | (actual.isnull() & stored.isnull())


def find_squared_errors(cube: "xr.Dataset") -> "xr.Variable":
    """Return a mask of the fits whose test loss is (actual − forecast)², up to rounding error."""
    loss, forecast, actual = (cube.variables[name] for name in FORECAST_VARIABLES)
    return abs(loss**0.5 - abs(actual - forecast)) <= 1e-10 * (abs(actual) + abs(forecast))


def _compute_loss_checksum(cube: "xr.Dataset") -> "xr.Variable":
    """Return a number for each fit that changes with its test loss, bias or variance.

    It is continuous, so that cubes that agree up to rounding have checksums that do. It is not
    linear, so that the mean of checksums is not the checksum of the means.
    """
    variables = cube.variables
    squared_norm = abs(variables["test_loss"])
    for name, power in ("test_bias", 2), ("test_variance", 1):
        if name in variables:
            squared_norm = squared_norm + abs(variables[name].fillna(0)) ** power
    checksum = squared_norm**0.5 + abs(variables["test_loss"]) ** 0.5
    checksum.attrs = {}
    return checksum.where(checksum != 0, 1.0)  # Otherwise a fit replaced by zeros would match.


def is_annotation(name: object) -> bool:
    """Return whether the variable `name` is one that `annotate_cube` adds."""
    return name == LOSS_CHECKSUM or str(name).startswith(MESSAGE_PREFIX)
