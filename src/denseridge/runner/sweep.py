"""Run a sweep (`-m`): one study for each combination of the swept settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from denseridge.config.compose import ConfigSearchPath, parse_overrides
from denseridge.config.schema import ExecutionSettings
from denseridge.config.spec import EXTENSION_KEYS, compose_spec, get_top_level_key
from denseridge.config.sweep_overrides import expand_sweep, make_sweeps_explicit
from denseridge.core.grid import Value
from denseridge.core.hashing import compute_digest
from denseridge.errors import InputError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.runner.compatibility import DEFAULT_OUTPUT_ROOT
from denseridge.runner.job import ROLLBACK_ERRORS, Job
from denseridge.runner.job_factory import create_job
from denseridge.runner.launcher import launch_jobs
from denseridge.storage.part_file import list_part_paths
from denseridge.storage.registration import register_requests, unregister_request
from denseridge.storage.request import RunRequest, SweepMembership
from denseridge.storage.request_log import DefinitionConflictError, RequestLog
from denseridge.storage.sweep_directory import (
    SWEPT_PLACEHOLDER,
    is_study,
    list_study_directories,
    make_study_directory_name,
    require_same_sweep,
)

_NON_DIMENSION_KEYS = {*EXTENSION_KEYS, *ExecutionSettings.model_fields, "hydra"}
_DEFINITION_KEYS = ("seed", "dgp", "data", "generate", "truth", "folds", "n_factors")


@dataclass(frozen=True)
class Sweep:
    """The state that all jobs of one sweep command share."""

    sweep_directory: Path | None  # None if no swept key adds a dimension
    swept_keys: list[str]  # the swept settings that become dimensions
    arguments: list[str]
    search_path: ConfigSearchPath
    builder: ComponentBuilder  # shared, so that all jobs use the same version of each plug-in

    def create_study_job(self, overrides: Sequence[str]) -> Job:
        """Return the job of `overrides`, which have a single value for each swept key."""
        spec = compose_spec(overrides, self.search_path.directories)
        if self.sweep_directory is None:
            return create_job(spec, builder=self.builder)
        overrides_by_key = {
            parsed_override.key_or_group: parsed_override
            for parsed_override in parse_overrides(overrides)
        }
        coordinates = {
            key: _to_coordinate(overrides_by_key[key].value()) for key in self.swept_keys
        }
        fixed_overrides = [
            str(override.input_line).lstrip("+")
            for key, override in sorted(overrides_by_key.items())
            if key not in coordinates
            and get_top_level_key(key) not in {*_NON_DIMENSION_KEYS, "analysis"}
        ]
        job = create_job(
            spec, self.sweep_directory / make_study_directory_name(coordinates), self.builder
        )
        unswept_settings = _collect_unswept_settings(spec.unresolved_config, self.swept_keys)
        membership = SweepMembership(coordinates, self.arguments, fixed_overrides, unswept_settings)
        return replace(job, request=replace(job.request, sweep=membership))


def _to_coordinate(value: Any) -> Value:
    if isinstance(value, int | float | str):
        return value
    return "null" if value is None else str(value)


def _collect_unswept_settings(
    config: Mapping[str, Any], swept_keys: Sequence[str]
) -> dict[str, Any]:
    """Return the defining settings by section and dotted key, with placeholders for swept keys.

    The section is "" for the study and the label for an estimator. Interpolations are unresolved,
    so that a setting that only refers to a swept key is equal in all studies of the sweep.
    """
    paths = [key.rpartition("@")[2].replace("/", ".") for key in swept_keys]
    if any(
        get_top_level_key(path) not in (*_DEFINITION_KEYS, "settings", "measures") for path in paths
    ):
        return {}  # a key such as `experiment` can change any setting
    sections = {"": dict(_flatten_settings({key: config.get(key) for key in _DEFINITION_KEYS}))}
    sections[""] |= dict.fromkeys(paths, SWEPT_PLACEHOLDER)
    for entry in config["estimators"]:
        prefix = f"settings.{entry.get('use')}."
        swept_settings = {
            path.removeprefix(prefix): SWEPT_PLACEHOLDER
            for path in paths
            if path.startswith(prefix)
        }
        sections[str(entry["label"])] = dict(_flatten_settings(entry)) | swept_settings
    return sections


def _flatten_settings(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _mark_varying_settings(jobs: list[Job]) -> None:
    """Replace, in place, each setting that differs between `jobs` by the swept placeholder.

    The jobs of one command differ only through its swept keys, but a swept config group may set
    other keys.
    """
    sections_by_job = [job.request.sweep.unswept_settings for job in jobs]
    setting_keys = dict.fromkeys(
        (section, key)
        for sections in sections_by_job
        for section, settings in sections.items()
        for key in settings
    )
    for section, key in setting_keys:
        if len({repr(sections.get(section, {}).get(key)) for sections in sections_by_job}) > 1:
            for sections in sections_by_job:
                if section in sections:
                    sections[section][key] = SWEPT_PLACEHOLDER


def _require_same_value_types(jobs: list[Job]) -> None:
    """Raise InputError if jobs give one axis of one study equal values of different types."""
    first_values: dict[tuple[Path, str, Value], Value] = {}
    for job in jobs:
        for axis, values in job.request.grid.items():
            for value in values:
                first_value = first_values.setdefault((job.study_directory, axis, value), value)
                if type(first_value) is not type(value):
                    raise InputError(
                        f"grid.{axis} repeats a value: {first_value!r} and {value!r}. To compare "
                        "them, sweep the setting that uses the axis."
                    )


def run_sweep(overrides: list[str], config_dirs: list[Path]) -> list[Job]:
    """Validate and register every job, then launch the jobs and return them."""
    search_path = ConfigSearchPath([directory.resolve() for directory in config_dirs])
    overrides = make_sweeps_explicit(overrides, search_path)
    job_overrides = expand_sweep(overrides)
    sweep = _plan_sweep(overrides, job_overrides[0], search_path)
    jobs = [sweep.create_study_job(combination) for combination in job_overrides]
    _mark_varying_settings(jobs)
    _require_same_value_types(jobs)
    requests = [(job.study_directory, job.validate_request()) for job in jobs]
    _require_compatible_directory(sweep, requests, job_overrides[0])
    # Register before launching, so that `status` also reports the jobs that never start.
    registrations = register_requests(requests)
    initial_part_paths = {job.study_directory: list_part_paths(job.study_directory) for job in jobs}
    registered_jobs = [
        replace(job, request=request) for job, (request, _) in zip(jobs, registrations, strict=True)
    ]
    output_directory = sweep.sweep_directory or jobs[0].study_directory
    try:
        launch_jobs(registered_jobs, overrides, job_overrides[0], search_path, output_directory)
    except ROLLBACK_ERRORS:
        # If no fit was stored, unregister the requests so that corrected code does not conflict.
        if all(
            list_part_paths(directory) == initial_paths
            for directory, initial_paths in initial_part_paths.items()
        ):
            for job, (request, is_new) in zip(jobs, registrations, strict=True):
                if is_new:
                    unregister_request(job.study_directory, request)
        raise
    return jobs


def _require_compatible_directory(
    sweep: Sweep, requests: list[tuple[Path, RunRequest]], first_overrides: list[str]
) -> None:
    """Raise InputError unless `requests` and the stored studies would form a single sweep."""
    if sweep.sweep_directory is None:
        return
    if is_study(sweep.sweep_directory):
        raise InputError(
            f"{sweep.sweep_directory} contains a single study. Set another output for the sweep."
        )
    requests_by_directory = {
        directory: RequestLog.from_directory(directory).requests
        for directory in list_study_directories(sweep.sweep_directory)
        if is_study(directory)
    }
    for directory in sorted(requests_by_directory.keys() - dict(requests).keys()):
        request_log = RequestLog(requests_by_directory[directory])
        _require_unchanged_study(directory, request_log, sweep, first_overrides)
    for directory, request in requests:
        # The large generation orders the unregistered request after all stored requests.
        requests_by_directory[directory] = [
            *requests_by_directory.get(directory, []),
            replace(request, generation=2**62),
        ]
    require_same_sweep(
        {
            directory: RequestLog(study_requests)
            for directory, study_requests in requests_by_directory.items()
        }
    )


def _require_unchanged_study(
    study_directory: Path, request_log: RequestLog, sweep: Sweep, overrides: list[str]
) -> None:
    """Raise InputError if the current configs conflict with a study that this command omits.

    The omitted study is still part of the sweep's cube.
    """

    def is_swept(override: str) -> bool:
        return override.partition("=")[0].lstrip("+") in sweep.swept_keys

    current_overrides = [
        override for override in overrides if not override.startswith(("refresh=", "accept="))
    ]
    study_overrides = [
        *filterfalse(is_swept, current_overrides),
        *filter(is_swept, request_log.latest_sweep_request.provenance.arguments),
    ]
    try:
        current_request = sweep.create_study_job(study_overrides).request
    except InputError:  # its config was removed, or this command's grid is invalid for it
        return
    stored_sweep = request_log.latest_sweep_request.sweep
    if current_request.sweep.fixed_overrides == stored_sweep.fixed_overrides:
        if not current_request.changes.extended_digests:
            current_request = current_request.replace_changes(redefined_labels=[])
        try:
            request_log.require_compatible(current_request, study_directory)
        except DefinitionConflictError as error:
            raise InputError(f"{error} Apply that to every study of the sweep.") from None


def _plan_sweep(
    overrides: list[str], first_overrides: list[str], search_path: ConfigSearchPath
) -> Sweep:
    """Choose the sweep's directory and the keys that become dimensions."""
    parsed_overrides = parse_overrides(overrides)
    design_overrides = [
        override
        for override in parsed_overrides
        if get_top_level_key(override.key_or_group) not in _NON_DIMENSION_KEYS
    ]
    swept_keys = [
        override.key_or_group for override in design_overrides if override.is_sweep_override()
    ]
    spec = compose_spec(first_overrides, search_path.directories)
    fixed_overrides = sorted(
        str(override.input_line)
        for override in design_overrides
        if not override.is_sweep_override()
    )
    digest = compute_digest([fixed_overrides, sorted(swept_keys)])
    default_directory = DEFAULT_OUTPUT_ROOT / f"{spec.experiment}-sweep-{digest[:10]}"
    sweep_directory = spec.execution.output_directory or default_directory
    if (study_directory := list_study_directories(sweep_directory)[0]) != sweep_directory:
        # A key that an earlier command swept remains a dimension, even with a single value.
        request_log = RequestLog.from_directory(study_directory)
        previous_keys = request_log.latest_sweep_request.sweep.coordinates
        swept_keys += [
            override.key_or_group
            for override in design_overrides
            if override.key_or_group in set(previous_keys) - set(swept_keys)
        ]
    execution_keys = {*ExecutionSettings.model_fields} - {"shard"}
    study_overrides = [
        str(override.input_line)
        for override in parsed_overrides
        if get_top_level_key(override.key_or_group) not in execution_keys
    ]
    builder = ComponentBuilder([Path.cwd(), *search_path.directories], {})
    return Sweep(
        sweep_directory.resolve() if swept_keys else None,
        swept_keys,
        ["-m", *study_overrides, *search_path.cli_arguments],
        search_path,
        builder,
    )
