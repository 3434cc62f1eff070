"""Templates in which `${grid.NAME}` is a placeholder for a cell's value.

A config is resolved once, with placeholders for the axes. A study stores these templates in its
definitions, which therefore do not change when the grid grows.
"""

import re
from collections.abc import Mapping
from typing import Any

from denseridge.core.grid import Value
from denseridge.core.targets import iter_leaves
from denseridge.plugins.arithmetic import evaluate_expression

_AXIS_PATTERN = re.compile(r"\$\{grid\.(\w+)\}")
_INNERMOST_CALC_PATTERN = re.compile(r"\$\{calc:([^{}]*)\}")


def format_axis_placeholder(axis: str) -> str:
    return "${grid." + axis + "}"


def find_referenced_axes(template: Any) -> set[str]:
    texts = (value for _, value in iter_leaves(template) if isinstance(value, str))
    return {axis for text in texts for axis in _AXIS_PATTERN.findall(text)}


def bind_template(template: Any, cell: Mapping[str, Value]) -> Any:
    """Return `template` with the values of `cell` substituted and `${calc:...}` evaluated."""
    if isinstance(template, Mapping):
        return {key: bind_template(value, cell) for key, value in template.items()}
    if isinstance(template, list):
        return [bind_template(value, cell) for value in template]
    if not isinstance(template, str):
        return template
    if match := _AXIS_PATTERN.fullmatch(template):
        return cell[match[1]]
    # Parentheses preserve precedence, as when a negative value is squared.
    value_format = "({})" if "${calc:" in template else "{}"
    text = _AXIS_PATTERN.sub(lambda match: value_format.format(cell[match[1]]), template)
    while match := _INNERMOST_CALC_PATTERN.search(text):
        if match[0] == text:
            return evaluate_expression(match[1])
        text = text.replace(match[0], f"({evaluate_expression(match[1])})")
    return text
