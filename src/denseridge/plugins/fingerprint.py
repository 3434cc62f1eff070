"""Hash the code and values that a live object of the user, such as a function, depends on."""

import ast
import collections
import dataclasses
import functools
import hashlib
import inspect
import linecache
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from denseridge.core.generators import get_global_generators
from denseridge.core.hashing import compute_digest
from denseridge.plugins.functions import (
    find_function_source,
    iter_code_objects,
    normalize_bytecode,
)
from denseridge.plugins.importer import (
    Importer,
    get_top_level_name,
    is_builtin_name,
    is_user_module,
)
from denseridge.plugins.libraries import hash_installed_source
from denseridge.plugins.references import (
    REFLECTION_NAMES,
    SCALAR_TYPES,
    find_referenced_globals,
    get_closure_values,
    get_declared_members,
    iter_assigned_globals,
    iter_imported_names,
    locate_global,
)
from denseridge.plugins.stored_names import get_stored_name
from denseridge.plugins.syntax import normalize_ast

_CACHE_WRAPPER_TYPE = type(functools.cache(len))
_MAX_PATH_LENGTH = 255


class Fingerprint:
    """Traverses an object's attributes, its code, and the globals that the code references.

    A global that the code itself assigns is omitted. An absolute path in the directory of the
    object's module, or in one of `roots`, is hashed as a relative one, so that a project can move.

    Attributes
    ----------
    hash : str
        The hash of the object and all its in-memory dependencies.
    members : dict of str to str
        A hash of each function and global among them, by name.
    external_names : set of str
        The dotted names of the library members that it depends on.
    user_modules : set of module
        The user's modules that define it. Workers must receive their in-memory state.
    sources : dict of str to str
        The source that its functions were compiled from, by file name.
    strings : set of str
        The strings in its code and values, which may name files.
    caches : list
        The `functools` caches of its functions.
    imported_attributes : list of (str, dict)
        The modules that its functions import when they run, and the attributes that they use.
    implicit_globals : list of (function, dict)
        The globals that each function may reference only in a formula or by reflection.
    is_hashed_as_in_format_2 : bool
        Whether format 2 stored the same hash for the same object.
    """

    def __init__(self, obj: Any, importer: Importer, roots: Iterable[Path] = ()) -> None:
        self._importer = importer
        defining_object = obj if isinstance(obj, type | FunctionType) else type(obj)
        module = sys.modules.get(defining_object.__module__)
        file_name = getattr(obj, "__globals__", vars(module) if module else {}).get("__file__")
        roots = [*roots, *([Path(file_name).absolute().parent] if file_name else [])]
        self._roots = sorted((f"{root}{os.sep}" for root in roots), key=len, reverse=True)
        self._assigned_globals: set[tuple[int, str]] = set()  # the namespace's id, and the name
        self._traverse_object(obj, defining_object)
        if self._assigned_globals:  # The first traversal may have hashed some of them.
            self._traverse_object(obj, defining_object)

    def _traverse_object(self, obj: Any, defining_object: Any) -> None:
        self.members: dict[str, str] = {}
        self.external_names: set[str] = set()
        self.user_modules: set[ModuleType] = set()
        self.sources: dict[str, str] = {}
        self.strings: set[str] = set()
        self.caches: list[Any] = []
        self.imported_attributes: list[tuple[str, dict[str, Any]]] = []
        self.implicit_globals: list[tuple[FunctionType, dict[str, Any]]] = []
        self.is_hashed_as_in_format_2 = not self._assigned_globals
        # Each entry keeps its object alive, so that the id cannot be reused.
        self._memo: dict[int, tuple[Any, str]] = {}
        source_hash = (
            None
            if self._is_user_defined(defining_object.__module__)
            else hash_installed_source(defining_object)
        )
        self.hash = compute_digest([self._hash_object(obj), source_hash])

    def _hash_object(self, obj: Any) -> str:
        if type(obj) in SCALAR_TYPES:
            return ascii(self._record_string(obj) if type(obj) is str else obj)
        if id(obj) not in self._memo:
            self._memo[id(obj)] = obj, f"cycle to {len(self._memo)}"
            self._memo[id(obj)] = obj, compute_digest(self._describe_object(obj))
        return self._memo[id(obj)][1]

    def _record_string(self, text: str) -> str:
        """Add `text` to `strings`, and return it relative to a root that contains it."""
        if len(text) <= _MAX_PATH_LENGTH:
            self.strings.add(text)
        for root in self._roots:
            if text.startswith(root) or text == root[:-1]:
                self.is_hashed_as_in_format_2 = False
                return f"<root>/{text[len(root) :]}"
        return text

    def _record_member(self, namespace: Mapping[str, Any], name: str, description: Any) -> None:
        module_name = namespace.get("__name__", "__main__")
        self.members[f"{module_name}.{name}".removeprefix("__main__.")] = compute_digest(
            description
        )

    def _describe_globals(self, namespace: dict[str, Any], values: Mapping[str, Any]) -> list[Any]:
        """Describe `values`, by dotted name in `namespace`, unless user code assigns them."""
        values = {
            k: v
            for k, v in values.items()
            if locate_global(namespace, k) not in self._assigned_globals
        }
        descriptions = self._describe_named_values(values)
        for name, description in descriptions:
            if not isinstance(values[name], FunctionType | ModuleType):
                self._record_member(namespace, name, description)
        return descriptions

    def _describe_named_values(self, values: Mapping[str, Any]) -> list[Any]:
        return [[name, self._hash_object(values[name])] for name in sorted(values)]

    def _describe_object(self, obj: Any) -> Any:
        hash_object, cls = self._hash_object, type(obj)
        if cls in (list, tuple):
            return [cls.__name__, *map(hash_object, obj)]
        if cls in (set, frozenset):
            return sorted(map(hash_object, sorted(obj, key=repr)))
        if cls is dict:
            return [[hash_object(key), hash_object(value)] for key, value in obj.items()]
        # These are seeded before each fit, so their state is irrelevant.
        if any(obj is generator for generator in get_global_generators()):
            return "global generator"
        if obj is os.environ:  # The recomputed sample detects the variables that matter.
            self.is_hashed_as_in_format_2 = False
            return "os.environ"
        match obj:
            case PurePath():
                return self._record_string(str(obj)).replace(os.sep, "/")
            case ModuleType() if self._is_user_defined(obj.__name__, obj):
                return self._describe_globals(vars(obj), get_declared_members(obj))
            case ModuleType():
                self.external_names.add(obj.__name__)
                return obj.__name__
            case type():
                is_user_defined = self._is_user_defined(obj.__module__) or _is_dynamic_class(obj)
                return (
                    self._describe_class(obj) if is_user_defined else self._record_library_name(obj)
                )
            case FunctionType() if self._is_user_defined(obj.__globals__.get("__name__")):
                return self._describe_function(obj)
            case FunctionType():  # A library's function may wrap a user's function.
                is_nested = "<locals>" in obj.__code__.co_qualname
                closure_values = (
                    self._describe_named_values(get_closure_values(obj)) if is_nested else None
                )
                return [self._record_library_name(obj), closure_values]
            case Enum():
                return hash_object([cls, obj.name, obj.value])
            case MethodType():
                return hash_object([obj.__func__, obj.__self__])
            case BuiltinFunctionType():
                owner = obj.__self__
                return [obj.__qualname__, hash_object(owner)]
            case functools.partial():
                positional = self._describe_named_values({"": obj.args})
                return [
                    hash_object(obj.func),
                    positional,
                    self._describe_named_values(obj.keywords),
                ]
            case functools.cached_property():
                return hash_object(obj.func)
            case property():
                return hash_object([obj.fget, obj.fset])
            case staticmethod() | classmethod():
                return [cls.__name__, hash_object(obj.__func__)]
            case np.ndarray() if cls is np.ndarray:
                return self._describe_array(obj)
        # The internal layout of pandas objects changes with use, so hash only their contents.
        if pandas := sys.modules.get("pandas"):
            if isinstance(obj, pandas.DataFrame):
                return hash_object([obj.index, *obj.items()])
            if isinstance(obj, pandas.Series):
                if isinstance(obj.dtype, pandas.CategoricalDtype):
                    self.is_hashed_as_in_format_2 = False
                    return hash_object([obj.cat.codes, obj.cat.categories, obj.cat.ordered])
                return hash_object([obj.index, str(obj.dtype), obj.to_numpy()])
        return self._describe_instance(obj)

    def _describe_array(self, array: np.ndarray) -> Any:
        if array.dtype.names:  # The padding bytes between fields are arbitrary.
            return self._hash_object({name: array[name] for name in array.dtype.names})
        if array.dtype.hasobject:
            # A column of text may be long, so it is not searched for file names.
            strings, self.strings = self.strings, set()
            digest, self.strings = self._hash_object(array.tolist()), strings
            return digest
        return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    def _describe_instance(self, obj: Any) -> Any:
        """Describe the state of `obj` that pickle preserves, which is what a worker receives."""
        cls, attributes = type(obj), getattr(obj, "__dict__", {})
        is_user_defined = self._is_user_defined(cls.__module__)
        if cls.__name__ == "cython_function_or_method":
            return self._record_library_name(obj)
        if "__wrapped__" in attributes and not is_user_defined:  # a cache or numba wrapper
            if cls is _CACHE_WRAPPER_TYPE and self._is_user_defined(attributes.get("__module__")):
                self.caches.append(obj)
            options = getattr(obj, "targetoptions", None)
            return self._hash_object([cls, attributes["__wrapped__"], options])
        try:
            reduce_value: Any = obj.__reduce_ex__(4)
        except Exception:  # Unpicklable state, such as a file or a lock, affects no result.
            return self._hash_object([cls, attributes if is_user_defined else None])
        if isinstance(reduce_value, str):  # It is pickled by name, like NumPy's ufuncs.
            return [self._hash_object(cls), reduce_value]
        arguments, state = reduce_value[1], reduce_value[2] if len(reduce_value) > 2 else None
        items = [list(part) for part in reduce_value[3:] if isinstance(part, Iterator)]
        if type(state) is dict and all(type(name) is str for name in state):
            uncached_state = {k: v for k, v in state.items() if not _is_cached_property(cls, k)}
            state = self._describe_named_values(uncached_state)
        if any(is_builtin_name(base.__module__) for base in cls.__mro__):
            self.is_hashed_as_in_format_2 = False  # Private attributes vary with the release.
        return self._hash_object([cls, arguments, state, items])

    def _is_user_defined(self, module_name: str | None, module: ModuleType | None = None) -> bool:
        module = module or sys.modules.get(module_name or "")
        if module is None or module_name == "__main__":
            return True
        if is_user_module(module):
            self.is_hashed_as_in_format_2 &= bool(vars(module).get("__file__"))
            self.user_modules.add(module)
        return module in self.user_modules

    def _record_library_name(self, obj: Any) -> str:
        module_name = obj.__module__ or "builtins"
        name = (
            get_stored_name(obj)
            if is_builtin_name(module_name)
            else f"{module_name}.{obj.__qualname__}"
        )
        if not self._is_user_defined(module_name):
            self.external_names.add(f"{module_name}.{obj.__qualname__}")
        return name

    def _describe_class(self, cls: type) -> Any:
        if issubclass(cls, Enum):  # An enum's private attributes vary with the Python version.
            methods = {k: v for k, v in get_declared_members(cls).items() if not k.startswith("_")}
            return [
                cls.__name__,
                self._describe_named_values(methods | dict(cls.__members__)),
            ]
        # Dataclasses and pydantic remove field defaults from the class attributes.
        fields = {
            field.name: [field.default, field.default_factory, field.init]
            for field in (dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ())
        } | {
            name: [field.default, field.default_factory, field.metadata]
            for name, field in getattr(cls, "model_fields", {}).items()
        }
        members = get_declared_members(cls)
        if issubclass(cls, tuple) and "_fields" in members:
            # The members that namedtuple generates vary with the Python version.
            generated = vars(collections.namedtuple("Generated", members["_fields"], rename=True))
            kept_names = {"_fields", "_field_defaults", *(members.keys() - generated.keys())}
            members = {name: members[name] for name in kept_names & members.keys()}
            self.is_hashed_as_in_format_2 = False
        return [
            [cls.__name__, list(fields), self._hash_object([type(cls), *cls.__bases__])],
            self._describe_named_values(fields),
            self._describe_named_values(members),
        ]

    def _describe_function(self, function: FunctionType) -> Any:
        code, namespace = function.__code__, function.__globals__
        referenced_globals = find_referenced_globals(code, namespace)
        self._assigned_globals.update(iter_assigned_globals(code, namespace))
        self._record_code_strings(function, referenced_globals)
        syntax: Any
        if function_source := find_function_source(code, code.co_filename):
            node, self.sources[code.co_filename] = function_source
            parameters = [part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)]
            parameters += [str(len(node.args.args)), str(bool(node.args.vararg))]
            syntax = [parameters, normalize_ast(node.body)]
        else:
            syntax = normalize_bytecode(code)
        self._record_member(namespace, code.co_qualname, syntax)
        positional_names = code.co_varnames[: code.co_argcount]
        defaults = dict(
            zip(reversed(positional_names), reversed(function.__defaults__ or ()), strict=False)
        )
        return [
            syntax,
            self._describe_named_values(defaults | (function.__kwdefaults__ or {})),
            self._describe_named_values(get_closure_values(function)),
            self._describe_globals(namespace, referenced_globals),
            self._describe_named_values(vars(function)),
            *self._describe_imports(code, namespace.get("__package__") or ""),
        ]

    def _record_code_strings(
        self, function: FunctionType, referenced_globals: dict[str, Any]
    ) -> None:
        """Record the function's string constants, and the globals that its formulas name."""
        code_objects, namespace = list(iter_code_objects(function.__code__)), function.__globals__
        constants = [constant for code in code_objects for constant in code.co_consts]
        texts = [text for text in [*constants, *referenced_globals.values()] if type(text) is str]
        self.strings.update(text for text in texts if len(text) <= _MAX_PATH_LENGTH)
        names = set(re.findall(r"\w+", " ".join(text for text in texts if "~" in text)))
        if REFLECTION_NAMES.intersection(name for code in code_objects for name in code.co_names):
            names |= referenced_globals.keys()
        types = (type, FunctionType, ModuleType, np.ndarray, np.generic, *SCALAR_TYPES)
        values = {
            n: namespace[n] for n in names & namespace.keys() if isinstance(namespace[n], types)
        }
        self.implicit_globals += [(function, values)] if values else []

    def _describe_imports(self, code: CodeType, package: str) -> Iterator[Any]:
        """Import the user's modules that `code` imports, and describe the attributes it names."""
        used_names = {name for nested in iter_code_objects(code) for name in nested.co_names}
        for name in iter_imported_names(code, package):
            if not self._importer.is_user_package(get_top_level_name(name)):
                self.external_names.add(name)
                continue
            self.is_hashed_as_in_format_2 = False
            for prefix, module in self._importer.import_modules(name).items():
                members = get_declared_members(module)
                values = {k: v for k, v in members.items() if k in used_names}
                if not values and prefix == name:  # The module is only passed around.
                    values = members
                values = {
                    k: v
                    for k, v in values.items()
                    if getattr(v, "__name__", None) != f"{prefix}.{k}"
                }
                self.imported_attributes.append((prefix, values))
                file_name = vars(module).get("__file__") or ""
                if self._is_user_defined(prefix, module) and file_name.endswith(".py"):
                    self.sources.setdefault(file_name, "".join(linecache.getlines(file_name)))
                with self._importer.activate():
                    yield self._describe_globals(vars(module), values)


def _is_dynamic_class(cls: type) -> bool:
    """Return whether `cls` is absent from its `__module__`, as after `make_dataclass`."""
    module = sys.modules[cls.__module__]
    has_code = any(isinstance(value, FunctionType) for value in vars(cls).values())
    return has_code and not hasattr(module, get_top_level_name(cls.__qualname__))


def _is_cached_property(cls: type, name: str) -> bool:
    return isinstance(inspect.getattr_static(cls, name, None), functools.cached_property)
