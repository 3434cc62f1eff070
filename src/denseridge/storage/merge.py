"""Merge study directories by copying their immutable files. Loading removes duplicate records."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from denseridge.core.definition import Definition
from denseridge.core.hashing import compute_digest
from denseridge.errors import InputError
from denseridge.files import write_atomically
from denseridge.storage.definition_diff import diff_definitions, diff_settings, format_differences
from denseridge.storage.input_files import read_input_files
from denseridge.storage.part_file import CorruptPartError, list_part_paths, read_part
from denseridge.storage.request import list_request_paths
from denseridge.storage.request_log import RequestLog
from denseridge.storage.sweep_directory import is_study, list_study_directories, require_same_sweep


def merge_studies(directories: Sequence[Path], output_directory: Path) -> None:
    """Copy the studies or sweeps in `directories` into `output_directory`.

    If they are incompatible, raise InputError before copying anything.
    """
    if is_study(list_study_directories(output_directory)[0]):
        directories = [output_directory, *directories]
    logs_by_target: dict[Path, dict[Path, RequestLog]] = defaultdict(dict)
    for directory in directories:
        for study_directory in list_study_directories(directory):
            target_directory = output_directory / study_directory.relative_to(directory)
            request_log = RequestLog.from_directory(study_directory)
            logs_by_target[target_directory][study_directory] = request_log
    if output_directory in logs_by_target and len(logs_by_target) > 1:
        raise InputError("A sweep and a single study cannot be merged.")
    if output_directory not in logs_by_target:
        require_same_sweep(
            {
                study_directory: request_log
                for request_logs in logs_by_target.values()
                for study_directory, request_log in request_logs.items()
            }
        )
    for request_logs in logs_by_target.values():
        _require_same_definitions(request_logs)
    for target_directory, request_logs in logs_by_target.items():
        for study_directory in request_logs:
            if study_directory.resolve() != target_directory.resolve():
                for path in [
                    *list_request_paths(study_directory),
                    *list_part_paths(study_directory),
                ]:
                    _copy_file(path, target_directory / path.relative_to(study_directory))


def _require_same_definitions(request_logs: dict[Path, RequestLog]) -> None:
    """Raise InputError unless the studies agree on every definition and binding that they share."""
    merged_log = RequestLog([request for log in request_logs.values() for request in log.requests])

    def get_digest(value: Any) -> str:
        is_definition = isinstance(value, Definition)
        return merged_log.resolve_digest(value.digest) if is_definition else compute_digest(value)

    first_seen: dict[str, tuple[Path, Any]] = {}
    for directory, request_log in request_logs.items():
        latest_request = request_log.latest_request
        for name, value in [
            ("the study", latest_request.source),
            ("the random streams", {"version": latest_request.provenance.streams_version}),
            *request_log.bindings.items(),
            *request_log.definitions.items(),
            *(
                (
                    f"the input {file.path} of {label}",
                    {"sha256": merged_log.resolve_digest(compute_digest(file[:2]))},
                )
                for label, files in read_input_files(directory, request_log).items()
                for file in files
            ),
        ]:
            first_directory, expected = first_seen.setdefault(name, (directory, value))
            if get_digest(expected) != get_digest(value):
                differences = (
                    diff_definitions(expected, value)
                    if isinstance(value, Definition)
                    else list(diff_settings(expected, value))
                )
                raise InputError(
                    f"{first_directory} and {directory} cannot be merged: they define {name} "
                    f"differently ({format_differences(differences)}). Nothing was changed."
                )


def _copy_file(source: Path, target: Path) -> None:
    if target.exists() and not (target.suffix == ".npz" and _is_corrupt(target)):
        return
    with write_atomically(target) as temporary_path:
        shutil.copyfile(source, temporary_path)


def _is_corrupt(path: Path) -> bool:
    try:
        read_part(path)
    except CorruptPartError:
        return True
    return False
