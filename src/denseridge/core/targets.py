"""Templates and their targets.

A template is a mapping whose `_target_` names a class, function or object, and whose other keys
are the arguments. A target is an import path, or the name of an object that was passed in Python.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeGuard

Template = dict[str, Any]

TARGET_KEY = "_target_"
# Stored definitions contain this suffix and the targets below, so none of them may be reworded.
_IN_MEMORY_SUFFIX = " (given in Python)"
# The targets of objects that have no label, by the name of the argument that passes them.
ARGUMENT_TARGETS = {
    "generate": "the function generate" + _IN_MEMORY_SUFFIX,
    "truth": "the function truth" + _IN_MEMORY_SUFFIX,
    "process": "the process" + _IN_MEMORY_SUFFIX,
}


def is_template(value: object) -> TypeGuard[Template]:
    return isinstance(value, Mapping) and TARGET_KEY in value


def make_template(target: str) -> Template:
    """Return the template of `target` without arguments."""
    return {TARGET_KEY: target}


def iter_leaves(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each scalar in nested mappings and lists, with its nearest enclosing key."""
    if isinstance(node, Mapping):
        for name, value in node.items():
            yield from iter_leaves(value, name)
    elif isinstance(node, list):
        for value in node:
            yield from iter_leaves(value, key)
    else:
        yield key, node


def list_targets(node: Any) -> list[str]:
    """Return the targets of all templates in `node`, including nested ones."""
    return [str(value) for key, value in iter_leaves(node) if key == TARGET_KEY]


def make_in_memory_target(name: str) -> str:
    """Return the target of an object that was passed in Python as `name`."""
    return name + _IN_MEMORY_SUFFIX


def is_in_memory_target(target: str) -> bool:
    """Return whether `target` names an object that was passed in Python and cannot be imported."""
    return target.endswith(_IN_MEMORY_SUFFIX)


def get_display_name(target: str) -> str:
    """Return `target` as users type and read it, without the in-memory suffix."""
    return target.removesuffix(_IN_MEMORY_SUFFIX)
