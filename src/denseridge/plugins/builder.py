"""Build components and their definitions from templates."""

import functools
import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from denseridge.core.definition import Definition
from denseridge.core.generators import copy_object
from denseridge.core.grid import Value
from denseridge.core.observation import InputFile
from denseridge.core.settings_errors import convert_validation_error
from denseridge.core.targets import (
    TARGET_KEY,
    is_in_memory_target,
    is_template,
    iter_leaves,
    list_targets,
    make_template,
)
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.plugins.definitions import DefinitionBuilder
from denseridge.plugins.file_access import FileObserver
from denseridge.plugins.fingerprint import Fingerprint
from denseridge.plugins.importer import Importer, get_top_level_name, import_object, is_builtin_name
from denseridge.plugins.serialization import Payload, create_payload
from denseridge.plugins.snapshot import Snapshot
from denseridge.plugins.stored_names import get_import_path, get_stored_name, to_solver_template
from denseridge.plugins.templates import bind_template, find_referenced_axes

_NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn")


class ComponentBuilder:
    """Builds the components that templates describe, and their definitions.

    Equal settings return the same object, so cells can share work. Each plug-in file is read
    once, and that source is the one that is hashed, imported, stored and sent to workers.

    Parameters
    ----------
    search_directories : sequence of Path
        The directories that are searched for plug-ins, starting with the working directory.
    in_memory_targets : mapping
        The objects that were passed in Python, by target.
    snapshot : Snapshot, optional
        Stored plug-in files, which are used instead of the files on disk.

    Examples
    --------
    >>> builder = ComponentBuilder([], {})
    >>> template = {"_target_": "denseridge.estimators.least_squares.AR"}
    >>> builder.build_definition(template).to_json()
    {'settings': {'_target_': 'denseridge.AR'}, 'code': {'denseridge.AR': 1}}
    """

    def __init__(
        self,
        search_directories: Sequence[Path],
        in_memory_targets: Mapping[str, Any],
        snapshot: Snapshot | None = None,
    ) -> None:
        self._search_directories = search_directories
        self._importer = Importer(search_directories, snapshot)
        self._in_memory_targets, self._targets = in_memory_targets, dict(in_memory_targets)
        self._construction_files: list[InputFile] = []
        self._component_cache: dict[str, Any] = {}
        self._definition_builder = DefinitionBuilder(
            self._resolve_versioned_target, self._importer, in_memory_targets
        )

    @property
    def fingerprints(self) -> Mapping[str, Fingerprint]:
        """The fingerprint of each target so far that is the user's code."""
        return self._definition_builder.fingerprints

    @property
    def module_paths(self) -> Mapping[str, Path]:
        """The path of each plug-in file read so far, by module name."""
        return self._importer.module_paths

    def with_snapshot(self, snapshot: Snapshot) -> "ComponentBuilder":
        """Return a builder of the same objects that imports plug-ins from `snapshot`."""
        return ComponentBuilder(self._search_directories, self._in_memory_targets, snapshot)

    def build_definition(self, template: Any) -> Definition:
        """Return the settings with a version or hash of all code that they depend on."""
        return self._definition_builder.create_definition(self.substitute_stored_names(template))

    def hash_cell_files(
        self, template: Any, cells: Sequence[Mapping[str, Value]]
    ) -> dict[str, Any]:
        """Return the hashes of dependencies that vary with the grid, such as a file per cell.

        They are excluded from the definition, which must not change when the grid grows.
        """
        # Only strings can name a dependency, so cells with equal strings are hashed once.
        settings_by_strings = {}
        for cell in cells if find_referenced_axes(template) else []:
            settings = bind_template(template, cell)
            strings = tuple(value for _, value in iter_leaves(settings) if isinstance(value, str))
            settings_by_strings[strings] = settings
        cell_hashes: dict[str, Any] = {}
        for settings in settings_by_strings.values():
            cell_hashes |= self.build_definition(settings).code
        template_hashes = self.build_definition(template).code if cell_hashes else {}
        return {name: value for name, value in cell_hashes.items() if name not in template_hashes}

    def create_observer(self, versions: Mapping[str, str]) -> FileObserver:
        """Return an observer of the components' fits. Call this after building all components."""
        fingerprints = self.fingerprints.values()
        return FileObserver(
            self._definition_builder.find_named_files(),
            [
                *map(str, self.module_paths.values()),
                *(name for f in fingerprints for name in f.sources),
            ],
            [cache for fingerprint in fingerprints for cache in fingerprint.caches],
            self._construction_files,
            {name: versions[name] for name in _NUMERICAL_LIBRARIES if name in versions},
        )

    def create_snapshot(self) -> Snapshot:
        """Return the plug-in files read so far. Call this after building all components."""
        return Snapshot(dict(self._importer.files))

    def get_in_memory_sources(self) -> dict[str, str]:
        """Return the source of the scripts, modules and cells that define in-memory objects."""
        return self._definition_builder.collect_sources()

    def create_payload(self, obj: Any) -> Payload:
        """Serialize `obj` for another process. Raise InputError if it cannot be pickled."""
        return create_payload(
            obj, self._importer, self._definition_builder.in_memory_fingerprints.values()
        )

    def activate_importer(self) -> AbstractContextManager[None]:
        """Return a context in which plug-ins import from the source that this builder has read."""
        return self._importer.activate()

    def resolve_path(self, path: Path) -> Path:
        """Find a relative `path` in the search directories, so a study replays from anywhere."""
        candidates = [path, *(directory / path for directory in self._search_directories)]
        return next((candidate for candidate in candidates if candidate.exists()), path)

    def resolve_target(self, name: Any) -> Any:
        """Return the class, function or object that the `_target_` `name` refers to."""
        if not isinstance(name, str):
            raise InputError(f"_target_ must be a dotted name, such as mine.MyRidge, got {name!r}.")
        if name not in self._targets:
            if is_in_memory_target(name):
                raise InputError(
                    f"{name} must be passed again: use dr.replay with the same object."
                )
            if is_builtin_name(name):
                self._targets[name] = import_object(get_import_path(name))
            else:
                with self.activate_importer():
                    is_user_file = bool(self._importer.read_modules([name]))
                    with self._observe_construction() if is_user_file else nullcontext():
                        self._targets[name] = import_object(name)
                    # Read again, because importing a plug-in may have extended sys.path.
                    self._importer.read_modules(list(self._importer.files))
        return self._targets[name]

    def build_component(self, template: Any, cell: Mapping[str, Value], config_path: str) -> Any:
        """Return the component of `template` in `cell`. Errors refer to it as `config_path`."""
        settings = bind_template(template, cell)
        cache_key = json.dumps(settings, sort_keys=True)
        if cache_key not in self._component_cache:
            is_builtin = all(map(is_builtin_name, list_targets(settings)))
            is_user_file = any(
                map(self._importer.has_module, map(get_top_level_name, list_targets(settings)))
            )
            with (
                nullcontext() if is_builtin else self.activate_importer(),
                self._observe_construction() if is_user_file else nullcontext(),
            ):
                self._component_cache[cache_key] = self._instantiate_node(settings, config_path)
        return self._component_cache[cache_key]

    @contextmanager
    def _observe_construction(self) -> Iterator[None]:
        """Record the data files that a plug-in reads in this process, before any fit."""
        observer = FileObserver()
        with observer.observe_files():
            yield
        input_files = observer.pop_input_files()
        self._construction_files += [file for file in input_files if not file.path.endswith(".py")]

    def _resolve_versioned_target(self, name: Any) -> Any:
        """Return the target `name`, or its solver, which shares its version and imports faster."""
        return self.resolve_target(to_solver_template(make_template(name))[TARGET_KEY])

    def substitute_stored_names(self, node: Any) -> Any:
        """Return the templates in `node` with each built-in target under its stored name."""
        if isinstance(node, list):
            return [self.substitute_stored_names(item) for item in node]
        if not isinstance(node, Mapping):
            return node
        values = {key: self.substitute_stored_names(value) for key, value in node.items()}
        if is_template(node):
            target = self._resolve_versioned_target(node[TARGET_KEY])
            if is_builtin_name(node[TARGET_KEY]) and is_builtin_name(
                getattr(target, "__module__", "")
            ):
                values[TARGET_KEY] = get_stored_name(target)
        return values

    def _instantiate_node(self, node: Any, config_path: str) -> Any:
        if isinstance(node, list):
            return [
                self._instantiate_node(item, f"{config_path}.{i}") for i, item in enumerate(node)
            ]
        if not isinstance(node, dict):
            return node
        kwargs = {
            key: self._instantiate_node(value, f"{config_path}.{key}")
            for key, value in node.items()
        }
        if TARGET_KEY not in kwargs:
            return kwargs
        target = self.resolve_target(kwargs.pop(TARGET_KEY))
        if not (inspect.isclass(target) or inspect.isroutine(target) or kwargs):
            return copy_object(target)[0]  # Copy an instance, so the user's is never mutated.
        args = kwargs.pop("_args_", [])
        if kwargs.pop("_partial_", False):
            return functools.partial(target, *args, **kwargs)
        try:
            return target(*args, **kwargs)
        except ValidationError as error:
            raise convert_validation_error(error, config_path, target) from None
        except Exception as error:
            _check_keyword_names(target, kwargs, config_path)
            raise InputError(f"{config_path}: {type(error).__name__}: {error}") from error


def _check_keyword_names(target: Any, kwargs: Mapping[str, Any], config_path: str) -> None:
    try:
        parameters = inspect.signature(target).parameters
    except ValueError:
        return
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in kwargs:
            if key not in parameters:
                raise make_unknown_name_error(f"setting of {config_path}", key, parameters)
