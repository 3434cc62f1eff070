"""Convert a grid with one row per scenario to a scenario axis."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from denseridge.core.environment import Environment
from denseridge.core.grid import remove_float_noise
from denseridge.errors import InputError

SCENARIO_AXIS = "scenario"
_MAX_VALUE_LENGTH, _MAX_ITEM_LENGTH = 40, 6


def label_rows(grid: Any, fingerprint: Callable[[Any], str]) -> dict[str, dict[str, Any]]:
    """Return the settings of each row of a DataFrame or a list of mappings, by label.

    A row's label is its `scenario` entry, or else its settings as text. It never depends on the
    row's position, so rows can be added and reordered.
    """
    scenarios: dict[str, dict[str, Any]] = {}
    for row in _list_rows(grid):
        settings = {
            str(key): _to_setting(value) for key, value in row.items() if key != SCENARIO_AXIS
        }
        label = (
            str(row[SCENARIO_AXIS])
            if SCENARIO_AXIS in row
            else ", ".join(
                f"{key}={_format_value(settings[key], fingerprint)}" for key in sorted(settings)
            )
        )
        if label in scenarios:
            raise InputError(f"The rows of grid must be distinct, got '{label}' twice.")
        scenarios[label] = settings
    return scenarios


def list_argument_names(cell: Mapping[str, Any]) -> list[str]:
    """Return the names that functions can receive, which exclude a generated label of a row."""
    names = [name for name in cell if name != SCENARIO_AXIS]
    is_generated = names and str(cell.get(SCENARIO_AXIS)).startswith(f"{min(names)}=")
    return names if is_generated else list(cell)


def _list_rows(grid: Any) -> list[Mapping[Any, Any]]:
    rows = grid
    if hasattr(grid, "columns") and hasattr(grid, "reset_index"):
        if grid.index.names == [None] and grid.index.inferred_type == "string":
            grid = grid.rename_axis(SCENARIO_AXIS)
        index_names = [name for name in grid.index.names if name not in (None, *grid.columns)]
        grid = grid.reset_index(index_names)
        if not grid.columns.is_unique:
            raise InputError(f"The columns of grid must be distinct, got {list(grid.columns)}.")
        rows = grid.to_dict("records")  # unlike iterrows, it keeps each column's type
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
        raise InputError(
            'grid must map each axis to its values, as in {"n": [10, 30]}, or be a DataFrame or '
            f"a list of dicts with one row per scenario, got {grid!r:.200}."
        )
    if not rows or not all(rows):
        raise InputError(f"grid must have at least one row and no empty row, got {rows!r:.200}.")
    return list(rows)


def _to_setting(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return remove_float_noise([value])[0]


def _format_value(value: Any, fingerprint: Callable[[Any], str]) -> str:
    """Return a text that differs between values that a function could tell apart."""
    if not _is_public_literal(value):
        return f"{getattr(value, '__name__', type(value).__name__)}#{fingerprint(value)[:8]}"
    is_word = type(value) is str and value.isidentifier()
    return (
        value if is_word and value not in ("True", "False", "None", "nan", "inf") else repr(value)
    )


def _is_public_literal(value: Any) -> bool:
    """Return whether a label may spell out `value`, which must not be data or a credential."""
    if type(value) is tuple:
        return len(repr(value)) <= _MAX_VALUE_LENGTH and all(
            _is_public_literal(item) and len(repr(item)) <= _MAX_ITEM_LENGTH for item in value
        )
    if type(value) is str:
        return "\n" not in value and not Environment().add_credentials(value)
    return value is None or type(value) in (bool, int, float)
