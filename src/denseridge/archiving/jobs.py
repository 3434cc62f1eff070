"""Create jobs from a study's stored requests, even if its files have moved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from denseridge.config.schema import ExecutionSettings, load_default_execution
from denseridge.core.definition import Definition
from denseridge.core.status import Status
from denseridge.core.targets import ARGUMENT_TARGETS, iter_leaves, make_in_memory_target
from denseridge.errors import InputError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.snapshot import Snapshot
from denseridge.runner.job import Job
from denseridge.runner.stored_jobs import load_stored_job
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.status import select_covering_requests
from denseridge.validation import check_count

OMITTED_KEY = "_omitted_"  # marks a setting whose data an archive omits


def make_execution_settings(workers: int | None) -> ExecutionSettings:
    """Return the settings for rerunning stored requests.

    `stop_early` is off, because failed fits are part of the results to reproduce.
    """
    if workers is not None:
        check_count("workers", workers, minimum=1)
    return load_default_execution().model_copy(update={"workers": workers, "stop_early": False})


def select_active_requests(arrays: ResultArrays) -> list[RunRequest]:
    """Return requests that cover the whole study, newest first, with only the labels needed."""
    selection = select_covering_requests(arrays, arrays.status != Status.ABSENT)
    return [request.select_estimators(labels) for request, labels in selection]


@dataclass
class StoredJobFactory:
    """Creates jobs that load their plug-ins from the requests' snapshots.

    Attributes
    ----------
    search_directories : list of Path
        The directories to search for files that are not in a snapshot.
    execution : ExecutionSettings
        The execution settings of every job.
    relocated_paths : mapping of str to str
        From each path in the stored settings to the file's current path.
    objects : mapping
        The in-memory objects, by label or by "generate", "truth" or "process".
    changes : list of str
        The differences between the stored code and libraries and those of the jobs created so far.
    """

    search_directories: list[Path]
    execution: ExecutionSettings
    relocated_paths: Mapping[str, str] = field(default_factory=dict)
    objects: Mapping[str, Any] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)

    def iter_jobs(self, arrays: ResultArrays) -> Iterator[Job]:
        """Yield a job for each active request, without the labels whose objects are missing."""
        objects = self._get_objects_by_target()
        for request in self.select_requests(arrays, has_objects=True):
            settings = [[d.settings for d in request.definitions], request.scenarios]
            if any(key == OMITTED_KEY for key, _ in iter_leaves(settings)):
                raise InputError(
                    "The archive omits data that the study's settings contain. Ask its author "
                    "for one that was written without --no-data."
                )
            snapshot = Snapshot.from_json(request.provenance.snapshot)
            job, changes = load_stored_job(
                arrays.study_directory,
                relocate_request(request, self.relocated_paths),
                self.execution,
                builder=ComponentBuilder(self.search_directories, objects, snapshot),
            )
            self.changes += [change for change in changes if change not in self.changes]
            yield replace(job, request=request)

    def select_requests(self, arrays: ResultArrays, *, has_objects: bool) -> Iterator[RunRequest]:
        """Yield the active requests with only the labels that have all their objects, or not."""
        targets = self._get_objects_by_target().keys()
        for request in select_active_requests(arrays):
            if labels := [
                label
                for label, definition in request.estimators.items()
                if ({*request.source.in_memory_targets, *definition.in_memory_targets} <= targets)
                == has_objects
            ]:
                yield request.select_estimators(labels)

    def _get_objects_by_target(self) -> dict[str, Any]:
        """Return `objects` by target. A key such as "truth" may be a label or an argument."""
        objects = {make_in_memory_target(name): obj for name, obj in self.objects.items()}
        for name in ARGUMENT_TARGETS.keys() & self.objects.keys():
            objects[ARGUMENT_TARGETS[name]] = self.objects[name]
        return objects


def relocate_request(request: RunRequest, relocated_paths: Mapping[str, str]) -> RunRequest:
    """Return `request` with the paths in its settings replaced according to `relocated_paths`."""
    setting_values = {value for _, value in iter_leaves([request.config, request.scenarios])}
    path_map = {
        name: path
        for redacted_name, path in relocated_paths.items()
        for name in (redacted_name, request.provenance.environment.restore_text(redacted_name))
        if name in setting_values
    }

    def relocate_paths(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: relocate_paths(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(relocate_paths, node))
        return path_map.get(node, node)

    def relocate_definition(definition: Definition) -> Definition:
        code = {path_map.get(name, name): value for name, value in definition.code.items()}
        return replace(definition, settings=relocate_paths(definition.settings), code=code)

    return replace(
        request,
        config=relocate_paths(request.config),
        scenarios=relocate_paths(request.scenarios),
        source=relocate_definition(request.source),
        estimators={
            label: relocate_definition(value) for label, value in request.estimators.items()
        },
    )
