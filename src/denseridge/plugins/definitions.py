"""Hash the code and libraries that determine a component's results."""

import linecache
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from denseridge.core.definition import Definition
from denseridge.core.targets import TARGET_KEY, is_in_memory_target, is_template, iter_leaves
from denseridge.plugins.data_files import hash_path
from denseridge.plugins.fingerprint import Fingerprint
from denseridge.plugins.importer import (
    Importer,
    get_top_level_name,
    is_builtin_name,
    is_user_module,
)
from denseridge.plugins.libraries import get_dependency_versions, hash_installed_source

NOTEBOOK_CELL_DIRECTORY = "notebook_cells"
# Logs and reports, which a script rewrites outside its fits. They count only if a fit opens them.
_OUTPUT_SUFFIXES = (".log", ".out", ".tex", ".md", ".html", ".pdf", ".png", ".svg")


class DefinitionBuilder:
    """Hashes the dependencies of templates.

    Parameters
    ----------
    resolve_target : callable
        Returns the object that a target names.
    importer : Importer
        Provides the source of the plug-ins.
    in_memory_targets : mapping
        The objects that were passed in Python, by target. They are fingerprinted immediately,
        before running them can change their state.

    Attributes
    ----------
    fingerprints : dict of str to Fingerprint
        The fingerprint of each target that is the user's code.
    """

    def __init__(
        self,
        resolve_target: Callable[[str], Any],
        importer: Importer,
        in_memory_targets: Mapping[str, Any],
    ) -> None:
        self._resolve_target = resolve_target
        self._importer = importer
        self._path_hashes: dict[str, str | None] = {}
        self._setting_strings: set[str] = set()
        self.fingerprints = {
            name: Fingerprint(target, importer) for name, target in in_memory_targets.items()
        }

    @property
    def in_memory_fingerprints(self) -> dict[str, Fingerprint]:
        """The fingerprints of the targets that a worker cannot import."""
        return {
            name: fingerprint
            for name, fingerprint in self.fingerprints.items()
            if is_in_memory_target(name) or not self._importer.has_module(get_top_level_name(name))
        }

    def collect_sources(self) -> dict[str, str]:
        """Return the source of the in-memory targets, by path relative to the working directory."""
        source_by_file: dict[str, str] = {}
        for fingerprint in self.in_memory_fingerprints.values():
            source_by_file |= fingerprint.sources
        main_module = sys.modules["__main__"]
        if (
            self.in_memory_fingerprints
            and is_user_module(main_module)
            and str(main_module.__file__).endswith(".py")
        ):
            script_name = str(main_module.__file__)
            source_by_file.setdefault(script_name, "".join(linecache.getlines(script_name)))
        source_by_path = {}
        for number, (file_name, text) in enumerate(source_by_file.items(), start=1):
            path = Path(file_name).absolute()
            if not os.path.isfile(path):
                source_by_path[f"{NOTEBOOK_CELL_DIRECTORY}/{number}.py"] = text
            elif path.is_relative_to(Path.cwd()) and ".." not in path.parts:
                source_by_path[path.relative_to(Path.cwd()).as_posix()] = text
            else:
                source_by_path[path.name] = text
        return source_by_path

    def find_named_files(self) -> set[str]:
        """Return the existing files that the strings in user code and its settings name."""
        strings = self._setting_strings.union(*(f.strings for f in self.fingerprints.values()))
        paths = [os.path.expanduser(text) for text in strings if text.strip("./")]
        directories = ["", *filter(os.path.isdir, paths)]
        # A word without a suffix or a separator matches a file only by coincidence.
        names = [path for path in paths if "." in path or "/" in path]
        joined_paths = (
            os.path.join(d, n.lstrip("/") if d else n) for d, n in product(directories, names)
        )
        return {p for p in joined_paths if not p.endswith(_OUTPUT_SUFFIXES) and os.path.isfile(p)}

    def create_definition(self, settings: Any) -> Definition:
        """Return `settings` with a hash or version of each transitive dependency."""
        code: dict[str, Any] = {}
        members: dict[str, str] = {}
        for name, leaves in _iter_components(settings):
            strings = [value for _, value in leaves if isinstance(value, str)]
            if name is None or (is_builtin_name(name) and name not in self.fingerprints):
                code |= {name: getattr(self._resolve_target(name), "version", 1)} if name else {}
                code |= self._hash_builtin_inputs(strings)
            else:
                self._setting_strings.update(strings)
                code |= self._hash_plugin(name)
                members |= self.fingerprints[name].members if name in self.fingerprints else {}
        return Definition(settings, code, members=members)

    def _hash_plugin(self, name: str) -> dict[str, Any]:
        target, importer = self._resolve_target(name), self._importer
        if name not in self.fingerprints:
            if get_top_level_name(name) == "__main__":
                self.fingerprints[name] = Fingerprint(target, importer)
            elif importer.has_module(get_top_level_name(name)):
                with importer.activate():
                    self.fingerprints[name] = Fingerprint(
                        target, importer, importer.search_directories
                    )
            else:
                source_hash = hash_installed_source(target) or "compiled"
                return {name: source_hash, **get_dependency_versions(name)}
        code: dict[str, Any] = {name: self.fingerprints[name].hash}
        for external_name in sorted(self.fingerprints[name].external_names):
            code |= get_dependency_versions(external_name)
        return code

    def _hash_builtin_inputs(self, strings: list[str]) -> dict[str, str]:
        """Hash the files that a built-in component's settings name. Its fits are not observed."""
        hashes = {}
        for name in sorted(text for text in strings if Path(text).suffix and os.path.isfile(text)):
            if name not in self._path_hashes:
                self._path_hashes[name] = hash_path(Path(name))
            if digest := self._path_hashes[name]:
                hashes[f"./{name}" if name.startswith("denseridge.") else name] = digest
        return hashes


def _iter_components(template: Any) -> Iterator[tuple[str | None, list[tuple[str, Any]]]]:
    """Yield each target with its direct settings. Settings outside any target come with None."""
    nested_components: list[Any] = []

    def strip_nested_targets(node: Any) -> Any:
        if isinstance(node, list):
            return [strip_nested_targets(item) for item in node]
        if not isinstance(node, Mapping):
            return node
        if is_template(node) and node is not template:
            nested_components.append(node)
            return None
        return {
            key: strip_nested_targets(value) for key, value in node.items() if key != TARGET_KEY
        }

    name = template.get(TARGET_KEY) if isinstance(template, Mapping) else None
    yield name, list(iter_leaves(strip_nested_targets(template)))
    for node in nested_components:
        yield from _iter_components(node)
