"""Remove from a study's requests and part files what its archive must not contain."""

import json
import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from denseridge.archiving.jobs import OMITTED_KEY, select_active_requests
from denseridge.archiving.sources import (
    get_stored_sources,
    has_removed_lines,
    prune_sources,
    read_current_source,
    replace_sources,
)
from denseridge.core.definition import Definition
from denseridge.core.environment import Environment
from denseridge.core.targets import TARGET_KEY, is_template, iter_leaves
from denseridge.plugins.importer import is_builtin_name
from denseridge.runner.stored_jobs import list_plugin_directories
from denseridge.storage.redaction import redact_overrides
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import ResultArrays


class StudyRedactor:
    """Redacts environment values, removed source and, unless `include_data`, data in settings.

    Attributes
    ----------
    active_requests : list of RunRequest
        The result of `select_active_requests`, with pruned source.
    outdated_paths : set of str
        The source files of which the results need lines that have since been removed.
    omitted_keys : set of str
        The keys of the settings whose data are omitted.
    """

    def __init__(self, study: ResultArrays, include_data: bool) -> None:
        self._request_log, self._include_data = study.request_log, include_data
        current_indices = set(np.unique(study.message).tolist())
        self._current_messages = {m for m, i in study.messages.items() if i in current_indices}
        self.outdated_paths: set[str] = set()
        self.omitted_keys: set[str] = set()
        self.active_requests = list(map(self._prune_request, select_active_requests(study)))
        self._sources_by_timestamp = {
            request.timestamp_ns: get_stored_sources(request) for request in self.active_requests
        }
        self._active_commands = {
            request.command_digest
            for request in self._request_log.requests
            if request.timestamp_ns in self._sources_by_timestamp
            or request is self._request_log.latest_request
        }
        for request in [] if include_data else self._request_log.requests:
            self._omit_request_data(request)  # completes `omitted_keys`

    def _prune_request(self, request: RunRequest) -> RunRequest:
        directories = list_plugin_directories([request])
        latest_sources = get_stored_sources(self._request_log.latest_request)
        current_sources = {
            path: latest_sources.get(path, "") if text is None else text
            for path in get_stored_sources(request)
            for text in [read_current_source(path, directories)]
        }
        sources = prune_sources(request, current_sources)
        self.outdated_paths |= {
            path for path, text in sources.items() if has_removed_lines(text, current_sources[path])
        }
        return replace_sources(request, sources)

    def redact_request(self, request: RunRequest) -> RunRequest:
        """Return the form in which `request` is archived. Its digests are unchanged."""
        is_superseded = (
            request.timestamp_ns not in self._sources_by_timestamp
            and request.command_digest not in self._active_commands
        )
        request = replace_sources(request, self._sources_by_timestamp.get(request.timestamp_ns, {}))
        if is_superseded and request.format_version > 1:
            request = _map_definitions(request, lambda d: d.substitute_content({}, {}))
            request = _map_overrides(replace(request, config={}), lambda _: [])
        # A request may contain a value that only a later request reads from the environment.
        environment = Environment(
            {**self._request_log.environment.variables, **request.provenance.environment.variables}
        )
        request = _map_sweep_settings(
            request.replace_provenance(environment=environment),
            lambda overrides: redact_overrides(overrides, environment),
            environment.redact_settings,
        )
        return request if self._include_data else self._omit_request_data(request)

    def _omit_request_data(self, request: RunRequest) -> RunRequest:
        request = _map_definitions(
            request, lambda d: d.substitute_content(self._omit_data(d.settings), d.code)
        )
        has_user_code = any(stored.plugin_names for stored in self._request_log.requests)
        scenarios = {
            axis: {
                label: {k: self._omit_data(v, k, has_user_code) for k, v in settings.items()}
                for label, settings in settings_by_label.items()
            }
            for axis, settings_by_label in request.scenarios.items()
        }
        request = replace(request, config=self._omit_data(request.config), scenarios=scenarios)

        def omit_overrides(overrides: list[str]) -> list[str]:
            return [
                f"{override.partition('=')[0]}=???"
                if self.omitted_keys & {*re.findall(r"\w+", override)}
                and re.search(r"\[|(?<!\$)\{|\n", override)
                else override
                for override in overrides
            ]

        return _map_sweep_settings(
            _map_overrides(request, omit_overrides),
            omit_overrides,
            lambda value, key: self._omit_data(value, key, key in self.omitted_keys),
        )

    def _omit_data(self, node: Any, key: str = "", is_user_argument: bool = False) -> Any:
        """Replace by a marker each list, mapping or multi-line text that user code receives."""
        if is_template(node):
            is_user_target = not is_builtin_name(str(node[TARGET_KEY]))
            return {k: self._omit_data(v, k, is_user_target) for k, v in node.items()}
        is_container = isinstance(node, list | dict)
        if (
            is_user_argument
            and (is_container or "\n" in str(node))
            # A key such as `_target_` marks a reference to code or to an object.
            and not any(re.fullmatch(r"_\w+_", str(name)) for name, _ in iter_leaves(node))
        ):
            self.omitted_keys.add(key)
            return {OMITTED_KEY: True}
        if isinstance(node, dict):
            return {k: self._omit_data(v, k, is_user_argument) for k, v in node.items()}
        return [self._omit_data(v, key, is_user_argument) for v in node] if is_container else node

    def copy_part(self, path: Path, destination: Path, archived_paths: dict[str, str]) -> None:
        """Copy a part file with redacted messages, and with `archived_paths` for the files read."""
        destination.parent.mkdir(parents=True, exist_ok=True)
        environment = self._request_log.environment
        with np.load(path) as npz_file:
            header = json.loads(npz_file["header"].tobytes())
            messages = [m if m in self._current_messages else "" for m in header["messages"]]
            if not self._include_data:  # The text of an exception may quote the data.
                messages = [re.sub(r"(?s)(: ).*", r"\1(omitted)", m) for m in messages]
            updates: dict[str, Any] = {"messages": environment.redact_messages(messages)}
            if observed := header.get("observed"):
                restore_text = environment.load_current_values().restore_text
                files = [
                    [archived_paths[restore_text(name)], *other_fields]
                    for name, *other_fields in observed["files"]
                    if restore_text(name) in archived_paths
                ]
                updates["observed"] = observed | {"files": files}
            if header | updates == header:
                shutil.copyfile(path, destination)
            else:
                content = np.frombuffer(json.dumps(header | updates).encode(), dtype=np.uint8)
                np.savez(destination, **{**npz_file, "header": content})


def _map_definitions(
    request: RunRequest, transform: Callable[[Definition], Definition]
) -> RunRequest:
    estimators = {label: transform(value) for label, value in request.estimators.items()}
    return replace(request, source=transform(request.source), estimators=estimators)


def _map_overrides(request: RunRequest, transform: Callable[[list[str]], list[str]]) -> RunRequest:
    sweep = replace(request.sweep, arguments=transform(request.sweep.arguments))
    arguments = transform(request.provenance.arguments)
    return replace(request, sweep=sweep).replace_provenance(arguments=arguments)


def _map_sweep_settings(
    request: RunRequest,
    map_overrides: Callable[[list[str]], list[str]],
    map_setting: Callable[[Any, str], Any],
) -> RunRequest:
    """Transform the settings that all studies of a sweep share."""
    settings = {
        section: {key: map_setting(value, key.rpartition(".")[2]) for key, value in values.items()}
        for section, values in request.sweep.unswept_settings.items()
    }
    overrides = map_overrides(request.sweep.fixed_overrides)
    sweep = replace(request.sweep, fixed_overrides=overrides, unswept_settings=settings)
    return replace(request, sweep=sweep)
