"""Collect a study's plug-ins, configs and data into an archive's working directory."""

import os
import re
import shutil
from itertools import pairwise
from pathlib import Path

from denseridge.archiving.manifest import WORK_DIRECTORY, is_safe_relative_path
from denseridge.archiving.sources import (
    find_script_data,
    find_script_modules,
    list_scripts,
    write_source_file,
)
from denseridge.config.spec import StudySpec
from denseridge.core.environment import CREDENTIAL_NAME_PATTERN, PLACEHOLDER_PATTERN, Environment
from denseridge.core.observation import InputFile
from denseridge.core.targets import is_in_memory_target, iter_leaves, list_targets
from denseridge.errors import InputError
from denseridge.files import BUILTIN_CONFIG_DIRECTORY
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.data_files import hash_path, list_data_files
from denseridge.plugins.file_access import hash_input
from denseridge.plugins.importer import get_top_level_name
from denseridge.plugins.snapshot import Snapshot
from denseridge.runner.driver import load_driver
from denseridge.runner.stored_jobs import (
    build_source_definition,
    find_definition_changes,
    list_plugin_directories,
)
from denseridge.storage.definition_diff import format_differences
from denseridge.storage.request import RunRequest
from denseridge.storage.sweep_directory import is_study

_HASH_PATTERN = re.compile(r"[0-9a-f]{16}")


class InputCollector:
    """Copies the inputs of requests into an archive. Add the newest request first.

    Attributes
    ----------
    inputs : dict of str to str
        For each data path that a request names, its path relative to the working directory.
    observed_paths : dict of str to str
        The same, for each path at which user code was observed to read.
    credential_paths : list of str
        The archived paths of the files that are omitted because their names suggest a credential.
    scripts : list of str
        The scripts that ran studies of in-memory objects.
    downloads : set of str
        The names of data that are downloaded when needed, and are not archived.
    superseded_sources : list of str
        The paths, under `earlier/`, of source files that differ from a newer request's version.
    """

    def __init__(self, root: Path, include_data: bool) -> None:
        self._root = root
        self._work_directory = root / WORK_DIRECTORY
        self._include_data = include_data
        self._sources: dict[str, str] = {}  # the text of each file in the working directory
        self._environment = Environment()  # of the request that is being added
        self.inputs: dict[str, str] = {}
        self.observed_paths: dict[str, str] = {}
        self.credential_paths: list[str] = []
        self.scripts: list[str] = []
        self.downloads: set[str] = set()
        self.superseded_sources: list[str] = []

    def add_request(
        self, request: RunRequest, request_name: str, observed_files: set[InputFile]
    ) -> None:
        """Copy the source, configs and data of `request`, whose fits read `observed_files`."""
        directories = list_plugin_directories([request])
        snapshot = Snapshot.from_json(request.provenance.snapshot)
        if request.format_version == 1 and request.plugin_names and not request.in_memory_names:
            snapshot = _snapshot_unchanged_sources(request, ComponentBuilder(directories, {}))
        sources = {file.path: file.text for file in snapshot.modules.values()}
        for path, text in (sources | request.provenance.in_memory_sources).items():
            self._add_source(path, text, request_name)
        if self._include_data:  # A config may contain data, even one that the study does not use.
            self._add_configs(request)
        self._environment = request.provenance.environment.load_current_values()
        self._add_inputs(request, snapshot, directories)
        setting_paths = self._find_setting_paths(request)
        for file in sorted(observed_files):
            self._add_observed_file(file, setting_paths)
        for script in list_scripts(request):
            self._add_script(script, request.provenance.in_memory_sources[script])
        spec = StudySpec.from_request(request)
        driver = load_driver(spec)
        if data_path := driver.get_data_path(spec):
            self._add_source_data(request, data_path, ComponentBuilder(directories, {}, snapshot))
        if download_name := driver.get_download_name(spec):
            self.downloads.add(self._environment.redact_text(download_name))

    def _add_source(self, path: str, text: str, request_name: str) -> None:
        directory = self._work_directory
        if self._sources.setdefault(path, text) != text:
            directory = self._root / "earlier" / request_name
            self.superseded_sources.append(f"earlier/{request_name}/{path}")
        write_source_file(directory, path, text)

    def _add_script(self, script: str, text: str) -> None:
        """Add what `script` needs before it starts the study: its modules and data files."""
        if script not in self.scripts:
            self.scripts.insert(0, script)
        for path, module_text in find_script_modules(script, text).items():
            if path not in self._sources:
                self._add_source(path, module_text, "")
        for name in find_script_data(text):
            if is_safe_relative_path(name) and not any(map(is_study, Path(name).parents)):
                self._add_input(name, Path(name), name)

    def _add_configs(self, request: RunRequest) -> None:
        """Copy only denseridge's config groups, since a config directory may contain others."""
        groups = [
            group.name for group in BUILTIN_CONFIG_DIRECTORY.glob("*/") if group.name != "hydra"
        ]
        for flag, config_directory in pairwise(request.provenance.arguments):
            if flag == "--config-dir":
                destination = self._work_directory / get_archived_config_path(
                    config_directory, request.provenance.working_directory
                )
                for file in (
                    path
                    for group in groups
                    for path in Path(config_directory, group).rglob("*.yaml")
                ):
                    _copy_file(file, destination / file.relative_to(config_directory))

    def _add_inputs(self, request: RunRequest, snapshot: Snapshot, directories: list[Path]) -> None:
        """Add the data files that `request` hashed, which must exist and be unchanged."""
        module_directories = [Path(file.path).parent for file in snapshot.modules.values()]
        search_directories = [
            *directories,
            *(
                directory / relative_path
                for directory in directories
                for relative_path in module_directories
            ),
        ]
        hashes = {
            name: definition.code[name]
            for definition in request.definitions
            for name in definition.plugin_names
        }
        for name, stored_hash in (hashes | request.file_hashes).items():
            name = self._resolve_name(name)
            candidates = [
                candidate
                for search_directory in search_directories
                if os.path.exists(candidate := search_directory / os.path.expanduser(name))
            ]
            if path := next((path for path in candidates if hash_path(path) == stored_hash), None):
                base_directory = next(
                    (directory for directory in directories if path.is_relative_to(directory)), None
                )
                relative_path = (
                    path.relative_to(base_directory).as_posix() if base_directory else name
                )
                self._add_input(name, path, relative_path if _is_portable_path(name) else name)
            elif _HASH_PATTERN.fullmatch(str(stored_hash)) and not _is_code_name(
                name, request, snapshot
            ):
                problem = "has changed" if candidates else "cannot be found"
                raise InputError(f"{name}, which the study read, {problem}. Restore it first.")

    def _add_source_data(self, request: RunRequest, name: str, builder: ComponentBuilder) -> None:
        """Add the source's data file `name`, whose hash is among the source's settings."""
        name, request = self._resolve_name(name), request.bind_environment()
        if build_source_definition(request, builder).settings != request.source.settings:
            raise InputError(f"{name}, which the study read, has changed. Restore it first.")
        self._add_input(name, builder.resolve_path(Path(name).expanduser()), name)

    def _resolve_name(self, name: str) -> str:
        """Return the path `name` with the values of the environment variables in it."""
        if match := PLACEHOLDER_PATTERN.search(resolved := self._environment.restore_text(name)):
            raise InputError(f"To find {name}, set the environment variable {match[1]}.")
        return resolved

    def _add_observed_file(self, file: InputFile, setting_paths: dict[Path, str]) -> None:
        """Add a file that user code read, which must exist and be unchanged.

        `setting_paths` maps locations to the settings' values that name them. If one names the
        file or its directory, and is not a plain relative path, the archive relocates it.
        """
        name = self._resolve_name(file.path)
        if name in self.inputs or name in self.observed_paths:
            return
        if (digest := hash_input(name)) != file.digest:
            problem = "has changed" if digest else "cannot be found"
            raise InputError(f"{name}, which the study read, {problem}. Restore it first.")
        path = Path(os.path.abspath(os.path.expanduser(name)))
        root = next((parent for parent in [path, *path.parents] if parent in setting_paths), path)
        if root in setting_paths:
            is_inside = root.is_relative_to(Path.cwd())
            root_name = setting_paths[root]
            preferred_path = root.relative_to(Path.cwd()).as_posix() if is_inside else root_name
        else:
            root_name = preferred_path = name.rstrip("/")
        archived_path = Path(self._assign_path(root_name, preferred_path), path.relative_to(root))
        self.observed_paths[name] = archived_path.as_posix() + "/" * name.endswith("/")
        if path.is_dir():  # It was listed. The files that were read are observed separately.
            (self._work_directory / archived_path).mkdir(parents=True, exist_ok=True)
        elif CREDENTIAL_NAME_PATTERN.search(path.name) and path.suffix not in (".csv", ".parquet"):
            self.credential_paths.append(archived_path.as_posix())
        elif self._include_data:
            _copy_file(path, self._work_directory / archived_path)

    def _find_setting_paths(self, request: RunRequest) -> dict[Path, str]:
        """Return the settings' values that name a file or directory which must be relocated."""
        leaves = iter_leaves([request.config, request.scenarios])
        names = {self._environment.restore_text(v) for _, v in leaves if isinstance(v, str)}
        return {
            path: name
            for name in sorted(names)
            if not _is_portable_path(name) or self._environment.redact_text(name) != name
            if os.path.exists(path := Path(os.path.abspath(os.path.expanduser(name))))
            and not Path.cwd().is_relative_to(path)
        }

    def _add_input(self, name: str, path: Path, preferred_path: str) -> None:
        archived_path = self._assign_path(name, preferred_path)
        if self._include_data:
            for file in list_data_files(path) if path.is_dir() else [path]:
                _copy_file(file, self._work_directory / archived_path / file.relative_to(path))

    def _assign_path(self, name: str, preferred_path: str) -> str:
        """Return the archived path of the input `name`, which reveals no environment value."""
        redacted_name, path = self._environment.redact_text(name), Path(name)
        if redacted_name != name or not _is_portable_path(preferred_path):
            is_public = path.name.strip(".") and redacted_name.rstrip("/").endswith(path.name)
            file_name = path.name if is_public else f"data{path.suffix}"
            preferred_path = f"inputs/{len(self.inputs) + 1}/{file_name}"
        return self.inputs.setdefault(redacted_name, preferred_path)


def _is_portable_path(name: str) -> bool:
    return is_safe_relative_path(name) and not name.startswith("~")


def get_archived_config_path(config_directory: str, working_directory: str) -> str:
    """Return the path of `config_directory` relative to the archive's working directory."""
    path, base_directory = Path(config_directory).absolute(), Path(working_directory).absolute()
    return (
        path.relative_to(base_directory).as_posix()
        if path.is_relative_to(base_directory)
        else path.name
    )


def _snapshot_unchanged_sources(request: RunRequest, builder: ComponentBuilder) -> Snapshot:
    """Return a snapshot of the plug-ins on disk, since format 1 stored no source code."""
    if changes := find_definition_changes(request, builder):
        raise InputError(
            "The study stores no source code, and the code on disk has changed "
            f"({format_differences(changes)}). Restore it first."
        )
    return builder.create_snapshot()


def _is_code_name(name: str, request: RunRequest, snapshot: Snapshot) -> bool:
    """Return whether `name`, a key of `Definition.code`, refers to code and not to data."""
    targets = list_targets([definition.settings for definition in request.definitions])
    is_setting = any(value == name for _, value in iter_leaves(request.config))
    in_snapshot = get_top_level_name(name.split()[0]) in map(get_top_level_name, snapshot.modules)
    return (
        is_in_memory_target(name)
        or name.endswith(".py")
        or name in targets
        or (in_snapshot and not is_setting)
    )


def _copy_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
