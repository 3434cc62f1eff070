"""A sweep's directory contains one study for each combination of the swept keys' values."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from denseridge.core.grid import Value
from denseridge.core.hashing import compute_digest
from denseridge.errors import InputError
from denseridge.storage.request import list_request_paths
from denseridge.storage.request_log import RequestLog

# In `SweepMembership.unswept_settings`, the value of a setting that a swept key determines.
SWEPT_PLACEHOLDER = "(swept)"


def to_dimension_name(key: str) -> str:
    return re.sub(r"[/.@]", "_", key)


def make_study_directory_name(coordinates: Mapping[str, Value]) -> str:
    """Return a readable, portable directory name for `coordinates`, made unique by a digest."""
    text = "_".join(
        f"{to_dimension_name(key)}-{value}" for key, value in sorted(coordinates.items())
    )
    return f"{re.sub(r'[^A-Za-z0-9_.-]', '_', text)[:80]}-{compute_digest(coordinates)[:6]}"


def is_study(directory: Path) -> bool:
    return bool(list_request_paths(directory))


def list_study_directories(directory: Path) -> list[Path]:
    """Return the studies of a sweep, oldest first, or `[directory]` if it is not a sweep."""
    if is_study(directory):
        return [directory]
    studies = filter(is_study, (path.parent for path in directory.glob("*/requests")))
    return sorted(studies, key=lambda study: list_request_paths(study)[0].name) or [directory]


def require_same_sweep(request_logs: Mapping[Path, RequestLog]) -> None:
    """Raise InputError unless the studies, by directory, differ only in their swept keys."""
    _require_same_dimensions(request_logs)
    _require_same_unswept_settings(request_logs)
    _require_same_code(request_logs)


def _require_same_dimensions(request_logs: Mapping[Path, RequestLog]) -> None:
    first_seen: dict[str, tuple[Path, list[str]]] = {}
    for directory, request_log in request_logs.items():
        sweep = request_log.latest_sweep_request.sweep
        if not sweep.coordinates:
            raise InputError(
                f"{directory.parent} is not a study or a sweep. Name a study in it, such as "
                f"{directory}."
            )
        for description, actual in [
            ("swept keys", sorted(sweep.coordinates)),
            ("grid axes", list(request_log.grid)),
            ("fixed settings", sweep.fixed_overrides),
        ]:
            first_directory, expected = first_seen.setdefault(description, (directory, actual))
            if actual != expected:
                raise InputError(
                    f"{first_directory} and {directory} belong to different sweeps: their "
                    f"{description} are {expected} and {actual}. Give each sweep its own output."
                )


def _require_same_unswept_settings(request_logs: Mapping[Path, RequestLog]) -> None:
    first_seen: dict[str, tuple[Path, dict[str, Any]]] = {}
    for directory, request_log in request_logs.items():
        sections: dict[str, Any] = {}
        for request in request_log.requests:
            sections |= request.sweep.unswept_settings
        for section, settings in sections.items():
            first_directory, expected = first_seen.setdefault(section, (directory, settings))
            if difference := _find_unswept_difference(expected, settings):
                raise InputError(
                    f"{first_directory} and {directory} differ in more than the swept keys "
                    f"({section and section + ': '}{difference}). Nothing was changed. Run the "
                    "whole sweep again with refresh=, or with another output."
                )


def _require_same_code(request_logs: Mapping[Path, RequestLog]) -> None:
    """Compare the code hashes, except in definitions that were recorded as equivalent."""
    code_versions: dict[str, Any] = {}
    for directory, request_log in request_logs.items():
        equivalent_digests = {
            digest
            for request in request_log.requests
            for digest in request.changes.equivalent_digests.values()
        }
        for definition in [request_log.latest_request.source, *request_log.definitions.values()]:
            if definition.digest in equivalent_digests:
                continue
            for name, version in definition.code.items():
                if code_versions.setdefault(name, version) != version:
                    raise InputError(
                        f"The code of {name} differs between the studies in {directory.parent}. "
                        "Run the whole sweep again with refresh=, or with another output."
                    )


def _find_unswept_difference(first: dict[str, Any], second: dict[str, Any]) -> str | None:
    swept_prefixes = [
        f"{key}."
        for settings in (first, second)
        for key in settings
        if settings[key] == SWEPT_PLACEHOLDER
    ]
    for key in dict.fromkeys([*first, *second]):
        old, new = first.get(key, "unset"), second.get(key, "unset")
        if old != new and not f"{key}.".startswith(tuple(swept_prefixes)):
            return f"{key} was {old}, is now {new}"
    return None
