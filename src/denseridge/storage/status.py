"""Describe a study's missing and failed fits, and find the requests that cover them."""

from collections import Counter

import numpy as np

from denseridge.core.commands import format_command_line
from denseridge.core.grid import list_grid_cells
from denseridge.core.status import Status
from denseridge.errors import format_truncated_list
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import Mask, ResultArrays

_MAX_LISTED = 6


def describe_status(result_arrays: ResultArrays) -> list[str]:
    """Return the lines that `denseridge status` prints for one study."""
    missing_count, failed_count, warned_count = map(
        result_arrays.count_status, (Status.MISSING, Status.FAILED, Status.WARNED)
    )
    stored_count = result_arrays.count_status(Status.OK) + warned_count + failed_count
    state = "not yet precise enough" if list_unfinished_requests(result_arrays) else "complete"
    state = f"{missing_count:,} missing" if missing_count else state
    count_summary = (
        f"{stored_count:,} fits stored, {failed_count:,} failed, {warned_count:,} warned"
    )
    lines = [f"{result_arrays.study_directory}: {state}. {count_summary}."]
    lines += [f"  Corrupt, and not counted: {path}" for path in result_arrays.corrupt_paths]
    for estimator_index, label in enumerate(result_arrays.labels):
        for status in (Status.MISSING, Status.FAILED):
            if (status_mask := result_arrays.status[:, estimator_index] == status).any():
                description = _describe_fits(result_arrays, estimator_index, status, status_mask)
                lines.append(f"  {label}: {description}")
    if failed_count:
        study_type = result_arrays.request_log.latest_request.study_type
        first_failed_trial = result_arrays.trial_indices[
            (result_arrays.status == Status.FAILED).any(axis=(0, 1))
        ][0]
        replay_command = (
            "denseridge",
            "replay",
            result_arrays.study_directory,
            f"--{study_type.trial_dim}",
            study_type.format_trial_index(first_failed_trial),
        )
        lines.append(f"See a traceback with: {format_command_line(*replay_command)}")
        lines.append(
            "retry=true computes the failed fits again. After an edit, use refresh=[LABEL]."
        )
    return lines


def _describe_fits(
    result_arrays: ResultArrays, estimator_index: int, status: Status, status_mask: Mask
) -> str:
    study_type = result_arrays.request_log.latest_request.study_type
    cells = np.flatnonzero(status_mask.any(axis=1))
    text = f"{np.count_nonzero(status_mask):,} {status.name.lower()}"
    if len(cells) < len(status_mask):
        all_cells = list_grid_cells(result_arrays.grid)
        names = [
            " ".join(f"{axis}={value}" for axis, value in all_cells[cell].items()) for cell in cells
        ]
        text += f" at {format_truncated_list(names, _MAX_LISTED)}"
    trial_offsets = np.flatnonzero(status_mask.any(axis=0))
    runs = np.split(
        result_arrays.trial_indices[trial_offsets],
        np.flatnonzero(np.diff(trial_offsets) > 1)[:_MAX_LISTED] + 1,
    )
    range_labels = [
        " to ".join(dict.fromkeys(map(study_type.format_trial_index, run[[0, -1]])))
        for run in runs[:_MAX_LISTED]
    ]
    if len(runs) > _MAX_LISTED:
        range_labels.append("...")
    text += f" ({study_type.trial_dim} {', '.join(range_labels)})"
    if status is Status.FAILED:
        most_frequent_index = np.bincount(
            result_arrays.message[:, estimator_index][status_mask]
        ).argmax()
        text += f": {list(result_arrays.messages)[most_frequent_index]}"
    return text


def list_unfinished_requests(result_arrays: ResultArrays) -> list[RunRequest]:
    """Return the latest request with a stopping rule, unless one run or all shards finished it.

    A later rule for the same directory supersedes an earlier one.
    """
    requests = [
        request
        for request in result_arrays.request_log.requests
        if request.stopping.replication_counts is not None
    ]
    if not requests:
        return []
    state_by_shard = {
        request.shard: request.stopping
        for request in requests
        if request.command_digest == requests[-1].command_digest
    }
    finished_counts = Counter(
        shard.count for shard, state in state_by_shard.items() if state.is_finished
    )
    is_finished = any(count == shard_count for shard_count, count in finished_counts.items())
    return [] if is_finished else requests[-1:]


def select_covering_requests(
    result_arrays: ResultArrays, mask: Mask
) -> list[tuple[RunRequest, list[str]]]:
    """Return the latest requests that together cover the fits in `mask`, newest first.

    Each comes with its labels that cover a fit which no newer request covers.
    """
    uncovered_mask, selection = mask.copy(), []
    for request in reversed(result_arrays.request_log.requests):
        covered_mask = uncovered_mask & result_arrays.get_requested_mask(request)
        if labels := {
            result_arrays.labels[i] for i in np.flatnonzero(covered_mask.any(axis=(0, 2)))
        }:
            uncovered_mask &= ~covered_mask
            selection.append((request, [label for label in request.estimators if label in labels]))
    return selection


def select_covering_commands(result_arrays: ResultArrays, mask: Mask) -> list[RunRequest]:
    """Return the newest request of each command in `select_covering_requests`, newest first."""
    requests_by_command: dict[str, RunRequest] = {}
    for request, _ in select_covering_requests(result_arrays, mask):
        requests_by_command.setdefault(request.command_digest, request)
    return list(requests_by_command.values())
