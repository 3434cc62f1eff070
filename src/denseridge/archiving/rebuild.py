"""Recompute every fit of an archived study in a new directory."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from denseridge.analysis.report.study import render_report
from denseridge.archiving.jobs import StoredJobFactory, make_execution_settings
from denseridge.archiving.manifest import RESULTS_DIRECTORY, WORK_DIRECTORY, Manifest
from denseridge.errors import InputError, format_truncated_list
from denseridge.files import write_text
from denseridge.runner.export import export_results
from denseridge.runner.job_factory import get_current_versions
from denseridge.storage.request import (
    RunRequest,
    ShardPosition,
    copy_request_file,
    list_request_paths,
)
from denseridge.storage.request_log import RequestLog
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.sweep_directory import list_study_directories


def rebuild_archive(
    root: Path, output_directory: Path | None = None, workers: int | None = None
) -> str:
    """Recompute every fit of an unpacked archive, without reading its stored results.

    An interrupted rebuild resumes. A study of in-memory objects runs its archived scripts instead.

    Parameters
    ----------
    root : Path
        The archive's directory.
    output_directory : Path, optional
        The directory of the rebuilt study. By default, ``root / "rebuilt"``.
    workers : int, optional
        The number of worker processes. By default, one for each core that this process may use.

    Returns
    -------
    str
        The study's tables, followed by the location of the results.
    """
    root, execution = root.resolve(), make_execution_settings(workers)
    manifest, results_directory = Manifest.from_directory(root), root / RESULTS_DIRECTORY
    output_directory = (output_directory or root / "rebuilt").expanduser().resolve()
    requests = [
        stored_request
        for study_directory in list_study_directories(results_directory)
        for stored_request in RequestLog.from_directory(study_directory).requests
    ]
    if in_memory_names := [
        *dict.fromkeys(name for request in requests for name in request.in_memory_names)
    ]:
        return _run_scripts(root, manifest.scripts, in_memory_names)
    _validate_output_directory(output_directory, results_directory)
    copy_requests(
        results_directory,
        output_directory,
        lambda request: request.replace_provenance(versions=get_current_versions()),
    )
    job_factory = StoredJobFactory([root / WORK_DIRECTORY], execution, manifest.inputs)
    with chdir(root / WORK_DIRECTORY):
        for study_directory in list_study_directories(output_directory):
            arrays = ResultArrays(study_directory, load_values=False)
            # Use the latest generation, so that no stored refresh invalidates the new records.
            generation = arrays.request_log.latest_request.generation
            for job in job_factory.iter_jobs(arrays):
                request = replace(job.request, shard=ShardPosition(), generation=generation)
                job.compute_fits(request.replace_stopping(is_finished=True))
    notes = [f"Since it was stored: {change}." for change in job_factory.changes]
    return "\n".join(
        [write_results(output_directory), "", *notes, f"Results are in {output_directory}"]
    )


def copy_requests(
    source_directory: Path, target_directory: Path, transform: Callable[[RunRequest], RunRequest]
) -> None:
    """Copy the request files of a study or sweep, applying `transform` to each."""
    for study_directory in list_study_directories(source_directory):
        for path in list_request_paths(study_directory):
            copy_request_file(
                path, target_directory / path.relative_to(source_directory), transform
            )


def write_results(output_directory: Path) -> str:
    """Write a study's cube, tables, plots and report, and return the tables as text."""
    cube, table_text, error = export_results(output_directory)
    if error is not None:
        raise error
    write_text(output_directory / "report.html", render_report(cube))
    return table_text


def _validate_output_directory(output_directory: Path, results_directory: Path) -> None:
    def find_relative_paths(directory: Path) -> set[Path]:
        return {
            path.relative_to(directory)
            for study_directory in list_study_directories(directory)
            for path in list_request_paths(study_directory)
        }

    existing_paths = find_relative_paths(output_directory)
    is_resumable = existing_paths and existing_paths <= find_relative_paths(results_directory)
    if output_directory.is_relative_to(results_directory) or (
        output_directory.exists() and not is_resumable and os.listdir(output_directory)
    ):
        raise InputError(
            f"{output_directory} contains other files. Choose an empty directory for the rebuild."
        )


def _run_scripts(root: Path, scripts: list[str], in_memory_names: list[str]) -> str:
    if not scripts:
        raise InputError(
            f"A notebook passed {format_truncated_list(in_memory_names)} to this study. "
            f"Run that notebook in {root / WORK_DIRECTORY} to rebuild it."
        )
    import_path = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    for script in scripts:
        environment = os.environ | {"PYTHONPATH": import_path}
        if subprocess.call([sys.executable, script], cwd=root / WORK_DIRECTORY, env=environment):
            raise InputError(f"The study's script {script} failed.")
    return (
        f"Ran {format_truncated_list(scripts)} in {root / WORK_DIRECTORY}. "
        "The script determines the output directory."
    )
