"""Verify a study or an archive: check its files, and recompute a sample of its fits."""

from collections.abc import Mapping
from contextlib import chdir
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from denseridge.archiving.jobs import StoredJobFactory, make_execution_settings
from denseridge.archiving.manifest import (
    MANIFEST_FILE,
    RESULTS_DIRECTORY,
    WORK_DIRECTORY,
    Manifest,
    open_archive,
)
from denseridge.archiving.scripts import verify_with_script
from denseridge.archiving.sources import list_scripts
from denseridge.core.status import Status
from denseridge.errors import format_truncated_list
from denseridge.runner.stored_jobs import list_plugin_directories, verify_job_sample
from denseridge.storage.cube_file import read_cube
from denseridge.storage.loading import load_cube
from denseridge.storage.request import RunRequest
from denseridge.storage.request_log import CUBE_FILE, RequestLog
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.sweep_directory import list_study_directories


@dataclass(frozen=True)
class Verification:
    """The result of `verify`. It is truthy if `problems` is empty.

    Attributes
    ----------
    compared : int
        The number of stored fits that were recomputed.
    problems : list of str
        Messages about mismatched results, corrupt files and fits that could not be checked.
    notes : list of str
        Messages that do not fail the verification, such as a changed library version.

    Examples
    --------
    >>> import denseridge as dr
    >>> verification = dr.Verification(compared=10, problems=[], notes=[])
    >>> bool(verification), str(verification)
    (True, 'Verified: 10 stored fits were computed again, and agree.')
    """

    compared: int
    problems: list[str]
    notes: list[str]

    def __bool__(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        success_message = f"Verified: {self.compared:,} stored fits were computed again, and agree."
        return "\n".join(
            [*self.notes, *self.problems, success_message if self else "Not verified."]
        )


def verify(
    path: str | PathLike[str], objects: Mapping[str, Any] | None = None, workers: int | None = None
) -> Verification:
    """Recompute a sample of a study's fits from its stored source code, and compare the results.

    This executes the study's plug-ins and scripts, so verify only studies whose code you trust.

    Parameters
    ----------
    path : path
        The directory of a study or sweep, or an archive, zipped or not.
    objects : mapping, optional
        The objects that were passed to the study in Python, by label or by ``"generate"``,
        ``"truth"`` or ``"process"``. The archive of a script's study needs none.
    workers : int, optional
        The number of worker processes. By default, one for each core that this process may use.

    Examples
    --------
    >>> import denseridge as dr
    >>> _ = dr.run("table1", ["replications=2", "grid.n=60", "estimators=ar", "output=checked"])
    >>> bool(dr.verify("checked"))
    True
    """
    execution = make_execution_settings(workers)
    with open_archive(Path(path).expanduser().resolve()) as root:
        if is_archive := (root / MANIFEST_FILE).is_file():
            manifest = Manifest.from_directory(root)
            if checksum_problems := manifest.verify_checksums(root):
                return Verification(0, checksum_problems, [])
            working_directory, root = root / WORK_DIRECTORY, root / RESULTS_DIRECTORY
            job_factory = StoredJobFactory(
                [working_directory], execution, manifest.inputs, objects or {}
            )
        else:
            requests = [
                request
                for study_directory in list_study_directories(root)
                for request in RequestLog.from_directory(study_directory).requests
            ]
            working_directory = resolve_working_directory(
                root, Path(requests[-1].provenance.working_directory)
            )
            job_factory = StoredJobFactory(
                [working_directory, *list_plugin_directories(requests)],
                execution,
                {},
                objects or {},
            )
        with chdir(working_directory):
            return _verify_directory(root, job_factory, is_archive)


def resolve_working_directory(study_directory: Path, stored_directory: Path) -> Path:
    """Return `stored_directory`, or the current directory if the project has moved.

    It has moved if `stored_directory` does not exist, or if `study_directory` is inside the current
    directory but not inside `stored_directory`.
    """
    stored_directory = stored_directory.resolve()
    has_moved = study_directory.is_relative_to(Path.cwd()) and not study_directory.is_relative_to(
        stored_directory
    )
    return stored_directory if stored_directory.is_dir() and not has_moved else Path.cwd()


def _verify_directory(
    directory: Path, job_factory: StoredJobFactory, is_archive: bool
) -> Verification:
    skipped_labels: dict[str, None] = {}
    compared_count, problems, notes = 0, _check_cube_file(directory), []
    for study_directory in list_study_directories(directory):
        arrays = ResultArrays(study_directory)
        prefix = "" if study_directory == directory else f"{study_directory.name}: "
        problems += [f"{prefix}{path.name} is corrupt." for path in arrays.corrupt_paths]
        if missing_count := arrays.count_status(Status.MISSING):
            notes.append(f"{prefix}{missing_count:,} fits are still missing.")
        results = [
            verify_job_sample(arrays, job)
            for job in job_factory.iter_jobs(arrays)
            if _has_successful_fits(arrays, job.request)
        ]
        for request in job_factory.select_requests(arrays, has_objects=False):
            if not is_archive or not list_scripts(request):
                skipped_labels |= dict.fromkeys(request.estimators)
            elif _has_successful_fits(arrays, request):
                results.append(verify_with_script(arrays, request, job_factory.execution))
        compared_count += sum(sample_size for sample_size, _ in results)
        problems += [f"{prefix}{message}." for _, messages in results for message in messages]
    if skipped_labels:
        problems.append(
            f"Not checked: {format_truncated_list(list(skipped_labels))}. These need objects that "
            "were passed in Python. Pass them to dr.verify(..., objects=...), or, if a script "
            "passed them, verify the study's archive."
        )
    elif not compared_count and not problems:
        problems.append("The study contains no fit to compare.")
    notes += [f"Since it was stored: {message}." for message in job_factory.changes]
    return Verification(compared_count, list(dict.fromkeys(problems)), notes)


def _has_successful_fits(arrays: ResultArrays, request: RunRequest) -> bool:
    return bool((arrays.status[arrays.get_requested_mask(request)] <= Status.WARNED).any())


def _check_cube_file(directory: Path) -> list[str]:
    """Return a message if the cube file disagrees with the part files that it was derived from.

    A stale cube file, which is normal while shards run, is not a problem.
    """
    if not (directory / CUBE_FILE).is_file():
        return []
    stored_cube, cube = read_cube(directory / CUBE_FILE), load_cube(directory)
    is_stale = stored_cube.attrs.get("derived_from") != cube.attrs["derived_from"]
    if is_stale or stored_cube.equals(cube):
        return []
    return [f"{CUBE_FILE} does not match the stored fits."]
