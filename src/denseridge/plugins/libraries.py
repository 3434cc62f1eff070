"""The versions of the libraries that a plug-in uses."""

import ast
import importlib
import sys
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from denseridge.core.hashing import compute_digest
from denseridge.plugins.data_files import hash_file
from denseridge.plugins.importer import (
    get_top_level_name,
    import_object,
    is_builtin_name,
    list_name_prefixes,
)
from denseridge.plugins.stored_names import LOCATIONS, get_stored_name
from denseridge.plugins.syntax import normalize_ast


def get_dependency_versions(name: str) -> dict[str, Any]:
    """Return the version of the library or built-in component that contains the dotted `name`.

    Examples
    --------
    >>> get_dependency_versions("denseridge.AR.solve"), get_dependency_versions("math.sqrt")
    ({'denseridge.AR': 1}, {})
    """
    if is_builtin_name(name):
        return _get_builtin_version(name)
    library = get_top_level_name(name)
    return (
        {}
        if library in {*sys.stdlib_module_names, "__main__"}
        else {library: _get_library_version(library)}
    )


def hash_installed_source(obj: Any) -> str | None:
    """Hash the file that defines `obj`, since a reinstall may change it but not its version."""
    module_name = getattr(obj, "__module__", None) or ""
    file_name = getattr(sys.modules.get(module_name), "__file__", None) or ""
    if (
        is_builtin_name(module_name)
        or get_top_level_name(module_name) in sys.stdlib_module_names
        or not file_name.endswith(".py")
    ):
        return None
    return _hash_syntax(Path(file_name).read_bytes())


@lru_cache(maxsize=32)
def _hash_syntax(source: bytes) -> str:
    return compute_digest(normalize_ast(ast.parse(source)))


def _get_builtin_version(name: str) -> dict[str, Any]:
    for prefix in list_name_prefixes(name):
        try:
            component = import_object(LOCATIONS.get(prefix, prefix))
        except ValueError:  # The plug-in reports the invalid name when it runs.
            break
        if callable(component) and hasattr(component, "version"):
            return {get_stored_name(component): component.version}
    return {}


def _get_library_version(library: str) -> str:
    try:
        module = importlib.import_module(library)
    except Exception:  # The library may be an optional dependency of the plug-in.
        return "not installed"
    if isinstance(version := getattr(module, "__version__", None), str):
        return version
    if distribution_versions := sorted(
        set(map(metadata.version, get_package_distributions().get(library, [])))
    ):
        return ", ".join(distribution_versions)
    # A module without a version, such as the user's extension module, is identified by its hash.
    module_path = Path(getattr(module, "__file__", None) or "")
    return hash_file(module_path) if module_path.is_file() else "unknown"


@cache
def get_package_distributions() -> dict[str, list[str]]:
    """Return the installed distributions that provide each importable name."""
    return dict(metadata.packages_distributions())
