"""Create jobs from stored requests, without composing a config."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from denseridge.config.schema import ExecutionSettings
from denseridge.config.spec import StudySpec
from denseridge.core import streams
from denseridge.core.definition import Definition
from denseridge.core.grid import list_grid_cells
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.snapshot import Snapshot
from denseridge.runner.compatibility import is_equivalent
from denseridge.runner.driver import create_trials, load_driver
from denseridge.runner.job import Job
from denseridge.runner.reuse import find_changed_files
from denseridge.runner.verification import StoredSample
from denseridge.storage.definition_diff import diff_definitions
from denseridge.storage.request import RunRequest, ShardPosition
from denseridge.storage.request_log import RequestLog
from denseridge.storage.result_arrays import ResultArrays

_VERIFIED_FIT_COUNT = 60  # of each estimator


def list_plugin_directories(requests: Sequence[RunRequest]) -> list[Path]:
    """Return the current directory, then the working and config directories of `requests`."""
    directories = [Path.cwd()]
    for request in requests:
        argument_pairs = pairwise(request.provenance.arguments)
        directories.append(Path(request.provenance.working_directory))
        directories += [Path(value) for flag, value in argument_pairs if flag == "--config-dir"]
    return list(dict.fromkeys(directories))


def load_stored_job(
    study_directory: Path,
    request: RunRequest,
    execution: ExecutionSettings | None = None,
    *,
    builder: ComponentBuilder | None = None,
) -> tuple[Job, list[str]]:
    """Return the job of `request`, and how its current code differs from the stored definitions.

    Without a `builder`, plug-ins are imported from the request's snapshot.
    """
    builder = builder or ComponentBuilder(
        list_plugin_directories([request]), {}, Snapshot.from_json(request.provenance.snapshot)
    )
    changes = [
        f"the environment variable {name} differs"
        for name in request.provenance.environment.list_unavailable_names()
        if name in request.list_required_variables()
    ]
    request = request.bind_environment()
    spec = StudySpec.from_request(request, execution)
    driver = load_driver(spec)
    source_info = driver.create_source(spec, builder)
    settings = {label: definition.settings for label, definition in request.estimators.items()}
    trials = create_trials(driver, source_info, spec.cells, settings, builder)
    job = Job(study_directory, spec, request, trials, driver, builder)
    changes += find_definition_changes(request, builder, source_info.definition)
    if request.user_code_labels:
        changed_files = find_changed_files(
            study_directory, RequestLog.from_directory(study_directory)
        )
        changes += dict.fromkeys(
            f"{file.path} differs"
            for label in request.estimators
            for file, digest in changed_files.get(label, {}).items()
            if digest is not None  # An archive may have relocated a missing file.
        )
    return job, changes


def build_source_definition(request: RunRequest, builder: ComponentBuilder) -> Definition:
    """Return the definition that the source of `request` has with the current code and data."""
    spec = StudySpec.from_request(request)
    return load_driver(spec).create_source(spec, builder).definition


def find_definition_changes(
    request: RunRequest, builder: ComponentBuilder, current_source: Definition | None = None
) -> list[str]:
    """Return the differences between the code and files of `builder` and those of `request`.

    `current_source` is the result of `build_source_definition`, if the caller already has it.
    """
    source = replace(
        current_source or build_source_definition(request, builder),
        seed=request.source.seed,
        axes=request.source.axes,
    )
    is_same = is_equivalent(request.source, source, request, builder)
    changes = [] if is_same else diff_definitions(request.source, source)
    if request.provenance.streams_version != streams.VERSION:
        changes.append("this release draws other random numbers")
    for label, stored in request.estimators.items():
        current = builder.build_definition(stored.settings)
        if not is_equivalent(stored, current, request, builder):
            differences = diff_definitions(stored, current)
            changes += [f"{label}: {difference}" for difference in differences]
    templates = [definition.settings for definition in [source, *request.estimators.values()]]
    cells = list_grid_cells(request.grid, request.scenarios)
    return changes + [
        f"{name} differs"
        for name, file_hash in builder.hash_cell_files(templates, cells).items()
        if request.file_hashes.get(name, file_hash) != file_hash
        and (request.format_version >= 3 or name not in builder.fingerprints)
    ]


def verify_job_sample(arrays: ResultArrays, job: Job) -> tuple[int, list[str]]:
    """Return the number of recomputed fits of `job`, and a message for each label that differs."""
    labels = list(job.request.estimators)
    request = replace(job.request, shard=ShardPosition())
    sample = StoredSample(arrays.study_directory, arrays.request_log, request, labels)
    with job.open_executor() as executor:
        comparison = sample.compare_fits(executor, _VERIFIED_FIT_COUNT)
    mismatches = {
        label: "a fit now crashes or exceeds the time limit"
        for label, fits in sample.fits.items()
        if comparison.counts[label] < min(len(fits), _VERIFIED_FIT_COUNT)
    }
    mismatches |= comparison.platform_mismatches | comparison.mismatches
    return comparison.counts.total(), [f"{label}: {text}" for label, text in mismatches.items()]
