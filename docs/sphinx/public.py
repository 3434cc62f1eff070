"""The public names. The site has a page for each, and the tests check their docstrings."""

import inspect
from functools import cached_property
from pkgutil import resolve_name

import denseridge as dr

# Classes that functions return and that users never instantiate.
RETURNED = {
    "cube.dr": "denseridge.analysis.accessor.Accessor",
    "Table": "denseridge.analysis.tables.rendering.Table",
    "Replay": "denseridge.runner.replay.Replay",
    "dr.Outlook": "denseridge.Outlook",
    "dr.Outlooks": "denseridge.Outlooks",
}
# Members that only the package itself calls.
INTERNAL = {
    "Design": ("full_sample", "get_or_compute", "set_splits", "with_cache_owner"),
    "ReaderSettings": ("drop_unset_settings",),
}


def get_import_paths() -> dict[str, str]:
    """Return the import path of each public class and function, by its documented name."""
    modules = {"dr": dr, "dr.data": dr.data, "dr.theory": dr.theory}
    return {
        f"{prefix}.{name}": f"{module.__name__}.{name}"
        for prefix, module in modules.items()
        for name in module.__all__
        if callable(getattr(module, name))
    } | RETURNED


def get_public_members(owner: object) -> dict[str, object]:
    """Return the public methods and properties of `owner`, except those from other libraries."""
    members_by_name = {}
    for base in owner.__mro__ if inspect.isclass(owner) else ():
        for name, value in vars(base).items():
            is_property = isinstance(value, property | cached_property)
            function = getattr(value, "fget", None) or getattr(value, "func", None) or value
            if (
                not name.startswith("_")
                and name not in INTERNAL.get(base.__name__, ())
                and (is_property or inspect.isroutine(value))
                and str(getattr(function, "__module__", "")).startswith("denseridge")
            ):
                members_by_name[name] = getattr(owner, name)
    return members_by_name


def load_public_objects() -> dict[str, object]:
    return {name: resolve_name(path) for name, path in get_import_paths().items()}
