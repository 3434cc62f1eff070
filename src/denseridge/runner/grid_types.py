"""Reconcile a request's grid with stored values that are equal but have another type."""

from dataclasses import replace
from pathlib import Path

from denseridge.plugins.templates import find_referenced_axes
from denseridge.storage.request import RunRequest
from denseridge.storage.request_log import DefinitionConflictError, RequestLog


def match_value_types(
    request: RunRequest, request_log: RequestLog | None, study_directory: Path
) -> RunRequest:
    """Return `request` with the stored type of each grid value, such as 1.0 for 1.

    Built-in components compute the same numbers for both. Raise DefinitionConflictError if other
    code receives the value, or if one of the two is a boolean.
    """
    stored_grid = {} if request_log is None else request_log.grid
    plugin_axes = find_referenced_axes([d.settings for d in request.definitions if d.plugin_names])
    grid = {}
    for axis, values in request.grid.items():
        stored_values = {value: value for value in stored_grid.get(axis, [])}
        grid[axis] = [stored_values.get(value, value) for value in values]
        for value, stored in zip(values, grid[axis], strict=True):
            types = {type(value), type(stored)}
            if len(types) > 1 and (axis in plugin_axes or bool in types):
                raise DefinitionConflictError(
                    f"{study_directory} contains results for grid.{axis} = {stored!r}, which may "
                    f"differ from those for {value!r}. Nothing was changed. Write {stored!r}, or "
                    "choose another directory with output=DIR."
                )
    return replace(request, grid=grid)
