"""Reconcile a cube's attributes and statuses with the values that xarray operations left in it."""

import json
from typing import Any

import numpy as np
import xarray as xr

from denseridge.analysis.dimensions import read_json_attribute
from denseridge.analysis.duplicates import require_distinct_trials
from denseridge.core.outputs import Output
from denseridge.core.status import UNFINISHED_NOTE, Status
from denseridge.core.study_types import StudyType
from denseridge.errors import InputError
from denseridge.storage.annotations import (
    CONTENTS_ATTRIBUTE,
    FORECAST_VARIABLES,
    LOSS_CHECKSUM,
    MESSAGE_PREFIX,
    find_squared_errors,
    find_unedited_losses,
)
from denseridge.storage.cube import make_variable_name

_COMBINED_NOTE = (
    "The cube was combined or relabelled, and keeps the settings and notes of its first study only."
)
_STATUS_NOTE = "The cube's status was averaged or edited, so failed fits cannot be counted."


def reconcile_cube(cube: xr.Dataset) -> xr.Dataset:
    """Return `cube` without the metadata that no longer describes its values.

    Raises InputError if its trials are repeated, or if a parameter's variables are ambiguous.
    """
    study_type = StudyType.from_attrs(cube.attrs)
    trial_dim = study_type.trial_dim
    if trial_dim not in cube.dims and cube[trial_dim].ndim:
        raise InputError(f"'{trial_dim}' must be a dimension of the cube. Unstack it first.")
    # Analysis cannot compare labels of the string and categorical dtypes of a pandas Index.
    cube = cube.assign_coords(
        {
            name: (coord.dims, np.asarray(coord.values, dtype=object), coord.attrs)
            for name, coord in cube.coords.items()
            if not isinstance(coord.dtype, np.dtype) or coord.dtype.kind == "T"
        }
    )
    contents = read_json_attribute(cube, CONTENTS_ATTRIBUTE, None)
    has_new_trials = contents is not None and _has_new_trials(cube, trial_dim, contents["trials"])
    require_distinct_trials(cube, study_type, may_be_relabelled=has_new_trials)
    if study_type.has_dependent_trials and trial_dim in cube.indexes:
        is_sorted = cube.indexes[trial_dim].is_monotonic_increasing
        cube = cube if is_sorted else cube.sortby(trial_dim)
        cube = _rescore_edited_forecasts(cube)
    cube = _reconcile_status(_remove_copied_roles(cube))
    if contents is None:
        # xarray opened a file of an older format, whose `tags` list the study's estimators.
        tags = read_json_attribute(cube, "tags", {}) if "derived_from" in cube.attrs else {}
        is_combined = bool(tags) and _has_new_labels(cube, {"estimator": list(tags)})
        return _restrict_attrs(cube, has_new_dims=False) if is_combined else cube
    fit_sizes = cube["status"].sizes if "status" in cube else {}
    has_new_dims = any(
        size > 1 and dim not in (*contents["labels"], trial_dim) for dim, size in fit_sizes.items()
    )
    is_combined = has_new_trials or has_new_dims or _has_new_labels(cube, contents["labels"])
    cube = _remove_copied_outputs(cube, contents["variables"], is_combined)
    return _restrict_attrs(cube, has_new_dims) if is_combined else cube


def _rescore_edited_forecasts(cube: xr.Dataset) -> xr.Dataset:
    """Recompute each unedited `test_loss` whose `forecast` or `actual` was edited."""
    if not all(name in cube for name in (*FORECAST_VARIABLES, LOSS_CHECKSUM)):
        return cube
    loss, forecast, actual = (cube.variables[name] for name in FORECAST_VARIABLES)
    is_kept = find_squared_errors(cube) | ~find_unedited_losses(cube)
    return cube.assign(test_loss=loss.where(is_kept, (actual - forecast) ** 2))


def _has_new_labels(cube: xr.Dataset, stored_labels: dict[str, list[str]]) -> bool:
    for dim in stored_labels.keys() & set(cube.coords):
        labels = list(map(str, np.ravel(cube[dim].values)))
        is_repeated = dim in cube.dims and len(set(labels)) < len(labels)
        if is_repeated or not set(labels) <= set(stored_labels[dim]):
            return True
    return False


def _has_new_trials(cube: xr.Dataset, trial_dim: str, stored_limits: list[str]) -> bool:
    trials = np.ravel(cube[trial_dim].values)
    if len(np.unique(trials)) < len(trials):
        return True
    try:
        limits = np.array(stored_limits).astype(trials.dtype)
    except ValueError:
        return True
    return bool(((trials < limits[0]) | (trials > limits[-1])).any())


def _add_note(cube: xr.Dataset, note: str) -> xr.Dataset:
    return cube.assign_attrs(notes=json.dumps([note, *read_json_attribute(cube, "notes", [])]))


def _restrict_attrs(cube: xr.Dataset, has_new_dims: bool) -> xr.Dataset:
    """Remove or qualify the attributes of a combined cube that describe only its first study."""
    attrs = {k: v for k, v in cube.attrs.items() if k not in ("command", "messages")}
    attrs["notes"] = json.dumps(
        [
            note if note in (UNFINISHED_NOTE, _STATUS_NOTE) else f"In the first study: {note}"
            for note in read_json_attribute(cube, "notes", [])
        ]
    )
    if has_new_dims:
        config = read_json_attribute(cube, "config", {})
        (config.get("data") or {}).pop("target", None)
        if isinstance((config.get("analysis") or {}).get("published"), str):
            config["analysis"]["published"] = None
        attrs["config"] = json.dumps(config)
    return _add_note(cube.drop_attrs(deep=False).assign_attrs(attrs), _COMBINED_NOTE)


def _remove_attrs(cube: xr.Dataset, names: list[Any]) -> xr.Dataset:
    cube = cube.copy() if names else cube
    for name in names:
        cube.variables[name].attrs = {}
    return cube


def _remove_copied_roles(cube: xr.Dataset) -> xr.Dataset:
    """Leave each role of a parameter, such as its estimate, to the variable that stores it."""
    names_by_role: dict[tuple[str, str], list[str]] = {}
    for name, array in cube.data_vars.items():
        if (output := Output.of(array.attrs)).role:
            names_by_role.setdefault((str(output.parameter), output.role), []).append(str(name))
    copied_names = []
    for (parameter, role), names in names_by_role.items():
        if len(names) == 1:
            continue
        stored_name = make_variable_name(
            parameter if role == "estimate" else f"{parameter}_{role}", ()
        )
        owners = [name for name in (stored_name, f"fitted_{stored_name}") if name in names]
        if not owners:
            raise InputError(
                f"The variables {', '.join(names)} all have the role '{role}' of '{parameter}'. "
                f"Name one of them '{stored_name}', or clear the attrs of the others."
            )
        copied_names += [name for name in names if name != owners[0]]
    return _remove_attrs(cube, copied_names)


def _remove_copied_outputs(
    cube: xr.Dataset, stored_names: list[str], is_combined: bool
) -> xr.Dataset:
    """Clear the declarations, such as `better`, that a new variable copied from a stored one."""
    outputs = {name: Output.of(array.attrs) for name, array in cube.data_vars.items()}
    stored_outputs = [output for name, output in outputs.items() if name in stored_names]
    if is_combined:  # Another study may declare the same direction, but hardly the same text.
        stored_outputs = [output for output in stored_outputs if output.description]
    return _remove_attrs(
        cube,
        [
            name
            for name, output in outputs.items()
            if name not in stored_names and output != Output() and output in stored_outputs
        ],
    )


def _reconcile_status(cube: xr.Dataset) -> xr.Dataset:
    """Mark masked and padded fits as absent, and drop a status that is no longer a code."""
    if "status" not in cube:
        return cube
    status = cube.variables["status"]
    message = cube.variables.get("message")
    if status.dtype.kind == "f":
        status = status.fillna(Status.ABSENT)
        is_valid = (status % 1 == 0).all()
        if message is not None:  # The mean of a successful and a failed fit is the code WARNED.
            has_message = (status == Status.WARNED) | (status == Status.FAILED)
            is_valid = is_valid and (~has_message | (message >= 0) & (message % 1 == 0)).all()
    else:
        is_valid = True
    if not is_valid or (status.size and not 0 <= status.min() <= status.max() <= max(Status)):
        return _add_note(cube.drop_vars(["status", "message"], errors="ignore"), _STATUS_NOTE)
    return cube.assign(status=status.astype(np.int8, copy=False))


def get_message_texts(cube: xr.Dataset, fit_indices: dict[Any, np.ndarray]) -> np.ndarray:
    """Return the message of each of the fits at `fit_indices`, or "" if the cube has lost it."""
    indexers = {dim: xr.Variable("fit", indices) for dim, indices in fit_indices.items()}
    texts = np.full(len(next(iter(fit_indices.values()))), "", dtype=object)
    names = [name for name in cube.data_vars if str(name).startswith(MESSAGE_PREFIX)]
    sources = {name: cube[name].attrs for name in names}
    if not sources and "message" in cube:  # `reconcile_cube` clears a combined cube's attribute.
        sources = {"message": cube.attrs}
    for name, attrs in reversed(sources.items()):
        messages = np.array(json.loads(attrs.get("messages", "[]")), dtype=object)
        variable = cube.variables[name].isel(indexers, missing_dims="ignore")
        codes = variable.set_dims({"fit": len(texts)}).values
        is_known = np.isin(codes, np.arange(len(messages)))
        texts[is_known] = messages[codes[is_known].astype(int)]
    return texts
