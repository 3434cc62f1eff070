"""Find the globals, imports and members that a live function or class references."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

from denseridge.plugins.functions import iter_code_objects, list_instructions
from denseridge.plugins.importer import is_builtin_name, is_user_module

REFLECTION_NAMES = {"globals", "eval", "exec"}
SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes)


def locate_global(namespace: dict[str, Any], dotted_name: str) -> tuple[int, str]:
    """Return the id of the namespace that contains a global such as `config.K`, and its name."""
    *module_names, name = dotted_name.split(".")
    for module_name in module_names:
        namespace = getattr(namespace.get(module_name), "__dict__", {})
    return id(namespace), name


def iter_assigned_globals(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[int, str]]:
    """Yield the globals that `code` assigns after `global NAME`, or as `module.NAME`."""
    for nested_code in iter_code_objects(code):
        for previous, instruction in pairwise(list_instructions(nested_code)):
            if instruction.opname == "STORE_GLOBAL":
                yield id(namespace), instruction.argval
            elif (previous.opname, instruction.opname) == (
                "LOAD_GLOBAL",
                "STORE_ATTR",
            ) and isinstance(namespace.get(previous.argval), ModuleType):
                yield locate_global(namespace, f"{previous.argval}.{instruction.argval}")


def get_closure_values(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty until the variable is assigned.
            values[name] = cell.cell_contents
    return values


def find_referenced_globals(code: CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
    """Return the globals that `code` references, by dotted name.

    For a user's module or a denseridge module, include only the referenced attributes.
    """
    referenced_globals, uses_reflection = {}, False
    for nested_code in iter_code_objects(code):
        instructions = list_instructions(nested_code)
        for index, instruction in enumerate(instructions):
            if (
                instruction.opname not in ("LOAD_GLOBAL", "LOAD_NAME")
                or instruction.argval == "__name__"
            ):
                continue
            if (name := instruction.argval) not in namespace:
                uses_reflection |= name in REFLECTION_NAMES
                continue
            value = namespace[name]
            for next_instruction in instructions[index + 1 : index + 9]:
                if not (
                    next_instruction.opname in ("LOAD_ATTR", "LOAD_METHOD")
                    and isinstance(value, ModuleType)
                    and (is_user_module(value) or is_builtin_name(value.__name__))
                    and hasattr(value, next_instruction.argval)
                ):
                    break
                name, value = (
                    f"{name}.{next_instruction.argval}",
                    getattr(value, next_instruction.argval),
                )
            referenced_globals[name] = value
    if uses_reflection:  # Filter by type, because the namespace also contains the user's results.
        included_types = (type, FunctionType, *SCALAR_TYPES)
        referenced_globals |= {
            k: v
            for k, v in namespace.items()
            if isinstance(v, included_types) and not k.startswith("_")
        }
    return referenced_globals


def iter_imported_names(code: CodeType, package: str) -> Iterator[str]:
    for nested_code in iter_code_objects(code):
        instructions = list_instructions(nested_code)
        for index, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                level, names = (previous.argval for previous in instructions[index - 2 : index])
                with suppress(ImportError):
                    module_name = resolve_name("." * level + instruction.argval, package)
                    yield from (
                        [f"{module_name}.{name}" for name in names] if names else [module_name]
                    )


def get_declared_members(owner: Any) -> dict[str, Any]:
    """Return the members of `owner`, except those that Python generates.

    Generated members vary with the Python version, and copying or pickling adds some.
    """

    def is_declared(name: str, value: Any) -> bool:
        if not name.startswith("__"):
            return name != "_abc_impl"
        function = inspect.unwrap(value) if isinstance(value, FunctionType | staticmethod) else None
        qualified_name = getattr(
            getattr(function, "__code__", None), "co_qualname", "__create_fn__"
        )
        is_generated = (
            qualified_name.startswith(("__create_fn__", "_replace")) or "__annotate" in name
        )
        return not is_generated or (name.isidentifier() and not name.endswith("__"))

    return {name: value for name, value in vars(owner).items() if is_declared(name, value)}
