"""A component that selects one of several components by the value of a grid axis."""

from collections.abc import Mapping
from typing import Any

from denseridge.errors import make_unknown_name_error


def choose(name: Any, among: Mapping[Any, Any]) -> Any:
    """Return `among[name]`.

    In YAML, `name` refers to an axis, such as ${grid.errors}, and `among` maps each value of that
    axis to a component.
    """
    if name not in among:
        raise make_unknown_name_error("choice", name, among)
    return among[name]
