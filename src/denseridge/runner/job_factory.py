"""Turn a `StudySpec` into a `Job`. Invalid settings raise InputError here, before any fit."""

import logging
import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from denseridge import __version__
from denseridge.analysis.settings_loader import load_analysis_settings
from denseridge.analysis.spec import StoppingRuleSpec
from denseridge.analysis.view_specs import parse_spec
from denseridge.config.spec import StudySpec, compose_spec
from denseridge.core import streams
from denseridge.core.definition import Definition
from denseridge.core.resources import require_cube_memory
from denseridge.core.status import Status
from denseridge.core.study_types import StudyType
from denseridge.core.trials import Trials
from denseridge.errors import InputError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.snapshot import Snapshot
from denseridge.plugins.templates import find_referenced_axes
from denseridge.runner.compatibility import (
    DefinitionMatcher,
    choose_default_directory,
    choose_scenario_directory,
    get_digest_directory,
    list_default_directories,
)
from denseridge.runner.driver import SourceInfo, StudyDriver, create_trials, load_driver
from denseridge.runner.grid_types import match_value_types
from denseridge.runner.job import Job
from denseridge.runner.reuse import StaleSourceError
from denseridge.runner.stopping_rule import create_initial_state
from denseridge.storage.request import DisplayInfo, Provenance, RunRequest, ShardPosition
from denseridge.storage.request_log import RequestLog, load_request_log
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.sweep_directory import is_study

logger = logging.getLogger(__name__)

_RECORDED_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "scikit-learn",
    "pandas",
    "xarray",
    "joblib",
    "hydra-core",
)


def prepare_job(
    overrides: Sequence[str],
    config_dirs: Sequence[Path] = (),
    *,
    extra: Mapping[str, Any] | None = None,
    process: Any = None,
) -> Job:
    """Compose a spec from Hydra `overrides` and return its job."""
    return create_job(compose_spec(overrides, config_dirs, extra=extra, process=process))


def create_job(
    spec: StudySpec, study_directory: Path | None = None, builder: ComponentBuilder | None = None
) -> Job:
    """Return the job of `spec`, without writing anything.

    `study_directory` overrides the output directory of `spec`. Jobs that share a `builder` use
    the same version of each plug-in file.
    """
    driver, original_spec = load_driver(spec), spec
    builder = builder or ComponentBuilder(
        [Path.cwd(), *spec.config_directories], spec.objects, _find_shard_snapshot(spec)
    )
    spec = driver.prepare_grid(spec, builder)
    settings = [name for rows in spec.scenarios.values() for row in rows.values() for name in row]
    key_names = list(dict.fromkeys([*spec.grid, *settings]))
    analysis = load_analysis_settings(
        driver.study_type, spec.analysis, key_names, builder.resolve_path
    )
    spec = replace(spec, analysis=analysis)
    source_info = driver.create_source(spec, builder)
    source = replace(source_info.definition, seed=spec.seed, axes=sorted(spec.grid))
    is_default = not (study_directory or spec.execution.output_directory)
    study_directory = (
        study_directory
        or spec.execution.output_directory
        or choose_default_directory(spec, source, builder)
    )
    matcher = DefinitionMatcher(load_request_log(study_directory), spec, builder)
    settings_by_label = {
        label: matcher.merge_measures(label, settings)
        for label, settings in driver.define_methods(spec, builder).items()
    }
    _check_axes_used(spec, driver, [source.settings, settings_by_label])
    _check_study_size(spec, driver, source_info)
    estimators = {
        label: builder.build_definition(settings) for label, settings in settings_by_label.items()
    }
    trials = create_trials(driver, source_info, spec.cells, settings_by_label, builder)
    request = _create_request(
        spec, driver.study_type, source_info, source, estimators, trials, builder
    )
    if (
        is_default
        and spec.recompute_on_change
        and (request_log := matcher.request_log)
        and request_log.find_binding_conflicts(request)
    ):
        return create_job(original_spec, choose_scenario_directory(spec, request), builder)
    if not spec.recompute_on_change:
        request = match_value_types(request, matcher.request_log, study_directory)
    request, labels_to_verify = matcher.reconcile_request(request)
    job = Job(study_directory, spec, request, trials, driver, builder, labels_to_verify)
    if (
        is_default
        and source.user_targets
        and source.digest in request.changes.equivalent_digests.values()
    ):
        try:  # An older study's directory is used only if its stored fits confirm the source.
            job.validate_request()
        except StaleSourceError:
            return create_job(original_spec, get_digest_directory(spec, source.digest), builder)
    return job


def _create_request(
    spec: StudySpec,
    study_type: StudyType,
    source_info: SourceInfo,
    source: Definition,
    estimators: dict[str, Definition],
    trials: Trials,
    builder: ComponentBuilder,
) -> RunRequest:
    notes = list(source_info.notes)
    is_comparable = spec.is_published_design and source_info.uses_published_data
    if spec.published_name is not None and not is_comparable:
        spec = replace(spec, analysis=spec.analysis | {"published": None})
        notes.append(
            "This is not the paper's design or data, so the published numbers do not apply."
        )
    methods = dict(zip(estimators, trials.methods[0], strict=True))
    templates = [definition.settings for definition in [source, *estimators.values()]]
    return RunRequest(
        experiment=spec.experiment,
        study_type=study_type,
        source=source,
        estimators=estimators,
        grid=spec.grid,
        trial_range=source_info.trial_range,
        config=spec.to_config(),
        scenarios=spec.scenarios,
        # This may read more plug-in files, so it precedes the snapshot.
        file_hashes=builder.hash_cell_files(templates, spec.cells),
        shard=ShardPosition(spec.execution.shard.index, spec.execution.shard.count),
        stopping=create_initial_state(spec),
        display=DisplayInfo(
            output_attrs={
                name: output.attrs
                for method in methods.values()
                for name, output in method.outputs.items()
            },
            tags={label: list(method.tags) for label, method in methods.items()},
            notes=notes,
        ),
        provenance=Provenance(
            arguments=spec.arguments,
            working_directory=str(Path.cwd()),
            snapshot=builder.create_snapshot().to_json(),
            in_memory_sources=builder.get_in_memory_sources(),
            versions=get_current_versions(),
            streams_version=streams.VERSION,
            environment=spec.environment.add_credentials([spec.to_config(), spec.scenarios]),
        ),
    )


def _find_shard_snapshot(spec: StudySpec) -> Snapshot | None:
    """Return the plug-in code of an unfinished sharded run of the same command, if there is one.

    A shard that waited in a queue must run the code with which the other shards started.
    """
    execution = spec.execution
    if execution.shard.count == 1 or execution.refresh or execution.accept:
        return None
    output_directory = execution.output_directory
    directories = [output_directory] if output_directory else list_default_directories(spec)
    for study_directory in filter(is_study, directories):
        request_log = RequestLog.from_directory(study_directory)
        for request in reversed(request_log.requests):
            if (
                request.provenance.arguments == spec.arguments
                and request.shard.count == execution.shard.count
                and request.provenance.snapshot
                and not request_log.get_superseded_labels(request)
                and _is_unfinished(study_directory, request)
            ):
                snapshot = Snapshot.from_json(request.provenance.snapshot)
                _warn_if_source_changed(snapshot, [Path.cwd(), *spec.config_directories])
                return snapshot
    return None


def _is_unfinished(study_directory: Path, request: RunRequest) -> bool:
    if not request.stopping.is_finished:
        return True
    arrays = ResultArrays(study_directory, load_values=False)
    return bool((arrays.status[arrays.get_requested_mask(request)] == Status.MISSING).any())


def _warn_if_source_changed(snapshot: Snapshot, directories: list[Path]) -> None:
    for source_file in snapshot.modules.values():
        paths = [
            path for directory in directories if (path := directory / source_file.path).is_file()
        ]
        if paths and paths[0].read_bytes().split() != source_file.to_bytes().split():
            logger.warning(
                "%s has changed since the first shard started. This shard runs the stored code. "
                "To run the edited code, set refresh= or another output.",
                source_file.path,
            )


def _check_axes_used(spec: StudySpec, driver: StudyDriver, templates: Any) -> None:
    """Raise InputError if no template refers to an axis or to a setting of its scenarios."""
    used_names = find_referenced_axes(templates)
    for axis in spec.grid:
        has_scenarios = axis in spec.scenarios
        for name in next(iter(spec.scenarios[axis].values())) if has_scenarios else [axis]:
            if name not in used_names:
                subject = f"{name} of the scenarios in" if has_scenarios else "the axis"
                advice = driver.format_unused_axis_advice(name, has_scenarios)
                raise InputError(f"Nothing uses {subject} grid.{axis}: {advice}.")


def _check_study_size(spec: StudySpec, driver: StudyDriver, source_info: SourceInfo) -> None:
    """Validate the stopping rule, and check that the first batch of trials fits in memory."""
    driver.check_study(spec, source_info)
    if spec.until is not None:
        parse_spec(StoppingRuleSpec, spec.until, "until")
    counts = create_initial_state(spec).replication_counts
    trial_count = len(source_info.trial_range) if counts is None else max(counts)
    fit_count = len(spec.cells) * len(spec.estimators) * trial_count
    require_cube_memory(fit_count, load_values=spec.execution.shard.count == 1)


@cache
def get_current_versions() -> dict[str, str]:
    """Return the versions of denseridge, Python and the libraries that a request records."""
    library_versions = {name: metadata.version(name) for name in _RECORDED_LIBRARIES}
    return {"denseridge": __version__, "python": platform.python_version(), **library_versions}
