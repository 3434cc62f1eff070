"""Add a command's requests to the request logs of their study directories."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from denseridge.core.status import Status
from denseridge.storage.request import RunRequest
from denseridge.storage.request_log import DefinitionConflictError, RequestLog, load_request_log
from denseridge.storage.result_arrays import ResultArrays

logger = logging.getLogger(__name__)


def register_requests(entries: Sequence[tuple[Path, RunRequest]]) -> list[tuple[RunRequest, bool]]:
    """Call `register_request` for each pair of a study directory and a request.

    Repeating an unfinished refresh resumes it and invalidates no further records. A single shard
    never restarts a finished refresh either: that would invalidate the records of the other
    shards, which may have exited and would not compute them again.
    """
    started_flags = [_has_refresh_started(*entry) for entry in entries]
    should_resume = any(
        has_started and _has_pending_work(*entry)
        for entry, has_started in zip(entries, started_flags, strict=True)
    )
    shard_indices = {request.shard.index for _, request in entries}
    if any(started_flags) and not should_resume and len(shard_indices) < entries[0][1].shard.count:
        logger.warning("This refresh is finished. To start another, run it without shards.")
        should_resume = True
    registered_commands: set[tuple[Path, str]] = set()
    results = []
    for (study_directory, request), has_started in zip(entries, started_flags, strict=True):
        command = study_directory, request.command_digest
        if (has_started and should_resume) or command in registered_commands:
            request = request.replace_changes(invalidated_labels=[])
        results.append(register_request(study_directory, request))
        registered_commands.add(command)
    return results


def _has_refresh_started(study_directory: Path, request: RunRequest) -> bool:
    """Return whether the latest change to the labels that `request` invalidates is its refresh."""
    labels = set(request.changes.invalidated_labels)
    if not labels or (request_log := load_request_log(study_directory)) is None:
        return False
    for stored in reversed(request_log.requests):
        if labels & {*stored.changes.invalidated_labels, *stored.changes.redefined_labels}:
            return (
                stored.command_digest == request.command_digest
                and stored.changes.refreshed_labels == request.changes.refreshed_labels
                and (stored.shard.count > 1 or request.shard.count == 1)
            )
    return False


def _has_pending_work(study_directory: Path, request: RunRequest) -> bool:
    arrays = ResultArrays(study_directory, load_values=False)
    latest_request = next(
        stored
        for stored in reversed(arrays.request_log.requests)
        if stored.command_digest == request.command_digest
    )
    mask = arrays.get_requested_mask(latest_request, request.changes.refreshed_labels)
    return not latest_request.stopping.is_finished or bool(
        (arrays.status[mask] == Status.MISSING).any()
    )


def register_request(study_directory: Path, request: RunRequest) -> tuple[RunRequest, bool]:
    """Store `request`, unless it repeats the latest one.

    Return the request with its timestamp and generation, and whether it was stored.
    """
    timestamp_ns, generation, is_repeat = time.time_ns(), 0, False
    if request_log := load_request_log(study_directory):
        request = _drop_applied_changes(request, request_log)
        request_log.require_compatible(request, study_directory)
        latest_request, has_changes = request_log.latest_request, request.changes.starts_generation
        timestamp_ns = max(timestamp_ns, *(r.timestamp_ns + 1 for r in request_log.requests))
        generation = max(latest_request.generation, 0) + has_changes
        # Edited source is stored even if it changes no definition, so archives omit the old text.
        is_repeat = (
            latest_request.identity_digest == request.identity_digest
            and not has_changes
            and latest_request.provenance.has_same_content(request.provenance)
        )
    request = replace(request, timestamp_ns=timestamp_ns, generation=generation)
    if is_repeat:
        return request, False
    request.write_file(study_directory)
    try:  # another job may have written a conflicting request in the meantime
        RequestLog.from_directory(study_directory).require_compatible(
            request.replace_changes(redefined_labels=[]), study_directory
        )
    except DefinitionConflictError:
        request.get_path(study_directory).unlink()
        raise
    return request, True


def unregister_request(study_directory: Path, request: RunRequest) -> None:
    """Delete a request that stored no results, and any directories that this leaves empty."""
    request.get_path(study_directory).unlink(missing_ok=True)
    for path in (study_directory / "parts", study_directory / "requests", study_directory):
        with suppress(OSError):
            path.rmdir()


def _drop_applied_changes(request: RunRequest, request_log: RequestLog) -> RunRequest:
    """Remove the changes that another shard or batch of the same command has already made."""
    changes = request.changes
    current_labels = request_log.get_current_labels(request, require_all_measures=True)
    equivalent_digests = {
        old_digest: new_digest
        for old_digest, new_digest in changes.equivalent_digests.items()
        if request_log.resolve_digest(old_digest) != request_log.resolve_digest(new_digest)
    }
    return request.replace_changes(
        redefined_labels=[
            label for label in changes.redefined_labels if label not in current_labels
        ],
        equivalent_digests=equivalent_digests,
        acceptance_notes=changes.acceptance_notes if equivalent_digests else [],
    )
