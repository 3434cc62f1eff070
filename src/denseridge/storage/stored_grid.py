"""Decide which grid values of a study's requests and part files denote the same cell.

Values match only if their types do, since a function can tell 1 from 1.0. A cube has room for only
one of them, which is that of the latest request. Formats 1 and 2 ignored the type and rounded
floats to 12 digits, so a value that only they name also matches the number that it stood for.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from denseridge.core.grid import Value
from denseridge.storage.request import RunRequest

T = TypeVar("T")
_FIRST_EXACT_FORMAT = 3


class StoredAxis:
    """One axis of a study after all of `requests`."""

    def __init__(self, name: str, requests: Sequence[RunRequest]) -> None:
        self.name = name
        self._latest_values: dict[Value, Value] = {}  # by any equal value
        self._inexact_values: set[Value] = set()
        self._unrounded_values: dict[Value, Value] = {}  # by the value that formats 1 and 2 stored
        for request in requests:
            self._add_values(request.grid[name], request.format_version >= _FIRST_EXACT_FORMAT)
        self.values = merge_axis_values(
            [self._latest_values[self._unrounded_values.get(v, v)] for v in request.grid[name]]
            for request in requests
        )

    def _add_values(self, values: list[Value], is_exact: bool) -> None:
        new_values = [value for value in values if value not in self._latest_values]
        self._latest_values.update(zip(values, values, strict=True))
        if not is_exact:
            self._inexact_values.update(new_values)
            return
        self._inexact_values.difference_update(values)
        for value in self._unrounded_values.keys() & values:
            del self._unrounded_values[value]
        for value in new_values:
            if (rounded_value := self._find_rounded_value(value)) is not None:
                self._inexact_values.remove(rounded_value)
                self._unrounded_values[rounded_value] = value

    def _find_rounded_value(self, value: Value) -> Value | None:
        if not self._inexact_values or not isinstance(value, float):
            return None
        rounded_value = float(f"{value:.12g}")
        is_short = rounded_value == float(f"{value:.9g}")  # then it was stored as it was given
        return rounded_value if rounded_value in self._inexact_values and not is_short else None

    def get_key(self, value: Value) -> tuple[type, Value]:
        """Return a key that is equal for the values whose records belong to the same cell."""
        if value in self._unrounded_values:
            value = self._unrounded_values[value]
        elif value in self._inexact_values:
            value = self._latest_values[value]
        elif value not in self._latest_values:
            value = self._find_rounded_value(value) or value
        return type(value), value


def get_cell_key(axes: Iterable[StoredAxis], cell: Mapping[str, Value]) -> tuple[Any, ...]:
    return tuple(axis.get_key(cell[axis.name]) for axis in axes)


def merge_ordered_lists(lists: Iterable[list[T]]) -> list[T]:
    """Return the ordered union of `lists`.

    A list that contains all earlier items sets the order. Any other list appends its new items.
    """
    merged: list[T] = []
    for items in lists:
        merged = items if set(merged) <= set(items) else list(dict.fromkeys([*merged, *items]))
    return merged


def merge_axis_values(lists: Iterable[list[Value]]) -> list[Value]:
    """Return the union of an axis's value lists, sorted if all values are numeric."""
    values = merge_ordered_lists(lists)
    return values if any(isinstance(value, str) for value in values) else sorted(values)
