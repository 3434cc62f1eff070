"""Load the records of a study's part files into dense arrays."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denseridge.core.grid import Value, list_grid_cells
from denseridge.core.record_batch import ValueArray, pad_vectors, remap_message_indices
from denseridge.core.resources import require_cube_memory, require_memory
from denseridge.core.status import Status
from denseridge.storage.part_file import CorruptPartError, PartFile, list_part_paths, read_part
from denseridge.storage.request import RunRequest, ShardPosition, list_request_paths
from denseridge.storage.request_log import RequestLog
from denseridge.storage.stored_grid import StoredAxis, get_cell_key, merge_axis_values

Mask = NDArray[np.bool_]


class ResultArrays:
    """A study's records as arrays of shape (cells, estimators, trials).

    A vector output has one more dimension. Of two records for the same fit, the older one is used
    unless it failed. If `load_values` is false, only statuses and messages are loaded.
    `limit_to_request` restricts the arrays to the cells, estimators and trials of that request.
    `request_log` replaces the stored log. `on_records_loaded` receives these arrays, each part
    file and the rows that are loaded from it.
    """

    def __init__(
        self,
        study_directory: Path,
        *,
        load_values: bool = True,
        limit_to_request: RunRequest | None = None,
        request_log: RequestLog | None = None,
        on_records_loaded: Callable[["ResultArrays", PartFile, Any], None] | None = None,
    ) -> None:
        self.study_directory = study_directory
        self.files = [path.name for path in list_request_paths(study_directory)]
        self.request_log = request_log = request_log or RequestLog.from_directory(study_directory)
        self._on_records_loaded = on_records_loaded
        requests = list({r.identity_digest: r for r in request_log.requests}.values())
        self.grid, self.labels = request_log.grid, request_log.labels
        if limit_to_request is not None:
            requests, self.labels = [limit_to_request], list(limit_to_request.estimators)
            self.grid = {
                axis: merge_axis_values([limit_to_request.grid[axis]]) for axis in self.grid
            }
        trial_ranges = {request.trial_indices for request in requests}
        cell_count = math.prod(map(len, self.grid.values()))
        require_cube_memory(
            cell_count * len(self.labels) * max(map(len, trial_ranges)), load_values=load_values
        )
        self.trial_indices = np.unique(
            np.concatenate([np.arange(r.start, r.stop, r.step) for r in trial_ranges])
        )
        all_requests = [*request_log.requests, *filter(None, [limit_to_request])]
        self._axes = [StoredAxis(axis, all_requests) for axis in self.grid]
        keys = (map(axis.get_key, self.grid[axis.name]) for axis in self._axes)
        self._index_by_cell = {cell: i for i, cell in enumerate(product(*keys))}
        self._index_by_label = {label: i for i, label in enumerate(self.labels)}
        shape = cell_count, len(self.labels), len(self.trial_indices)
        self.status = np.full(shape, Status.ABSENT, dtype=np.int8)
        self.message = np.full(shape, -1, dtype=np.int32)
        self.messages: dict[str, int] = {}
        self.values: dict[str, ValueArray] = {}
        self.outputs: dict[str, dict[str, Any]] = {}
        self.corrupt_paths: list[Path] = []
        self._loads_values = load_values
        for request in requests:
            self.status[self.get_requested_mask(request)] = Status.MISSING
        self._invalidations = [
            (request, self._get_invalidated_masks(request))
            for request in request_log.requests
            if request.changes.invalidated_labels
        ]
        self._load_part_files(requests)

    def _load_part_files(self, requests: list[RunRequest]) -> None:
        request_log, partial_parts = self.request_log, []
        for path in list_part_paths(self.study_directory):
            try:
                part = read_part(path)
            except CorruptPartError:
                self.corrupt_paths.append(path)
                continue
            except FileNotFoundError:  # another job renamed it as corrupt after the listing
                continue
            self.files.append(path.name)
            if part.timestamp_ns in request_log.ignored_timestamps:
                continue
            if request_log.resolve_digest(part.source_digest) != request_log.source_digest:
                continue
            current_labels, partial_labels = [], []
            for label, stored_digest in part.estimator_digests.items():
                digest = request_log.resolve_digest(stored_digest)
                if digest == request_log.estimator_digests.get(label):
                    current_labels.append(label)
                elif digest in request_log.partial_definitions.get(label, ()):
                    partial_labels.append(label)
            self._add_part_file(part, current_labels)
            if partial_labels:
                partial_parts.append((path, partial_labels))
        if partial_parts:
            self._load_partial_records(partial_parts, requests)

    def _load_partial_records(
        self, partial_parts: list[tuple[Path, list[str]]], requests: list[RunRequest]
    ) -> None:
        """Load records that lack some current measures into the fits that are still missing.

        A fit keeps the status MISSING if one of `requests` requires all the measures for it.
        """
        missing_mask = self.status == Status.MISSING
        incomplete_mask = np.zeros(self.status.shape, dtype=bool)
        for request in requests:
            labels = self.request_log.get_current_labels(request, require_all_measures=True)
            incomplete_mask |= self.get_requested_mask(request, labels)
        incomplete_mask &= missing_mask
        for path, labels in reversed(partial_parts):
            self._add_part_file(read_part(path), labels, missing_mask)
        self.status[incomplete_mask], self.message[incomplete_mask] = Status.MISSING, -1

    def get_requested_mask(
        self, request: RunRequest, labels: Iterable[str] | None = None, *, shard: bool = False
    ) -> Mask:
        """Return the mask of the fits that `request` covers, or only its shard's if `shard`.

        `labels` defaults to the request's current labels. Shards partition the trials. A stopping
        rule needs all trials of a cell, so under one they partition the cells instead.
        """
        labels = self.request_log.get_current_labels(request) if labels is None else labels
        position = request.shard if shard else ShardPosition()
        counts = request.stopping.replication_counts
        cells = self.get_cell_indices(list_grid_cells(request.grid))
        trial_indices = request.trial_indices
        trial_counts = np.full(len(cells), len(trial_indices))
        if counts is None:
            trial_indices = trial_indices[position.index :: position.count]
        else:
            trial_counts = np.where(
                np.arange(len(cells)) % position.count == position.index, counts, 0
            )
        stop_indices = np.full(len(self.status), np.iinfo(np.int64).min)
        stop_indices[cells[cells >= 0]] = (
            request.trial_indices.start + trial_counts * request.trial_indices.step
        )[cells >= 0]
        trial_mask = (self.trial_indices < stop_indices[:, None]) & _is_in_range(
            self.trial_indices, trial_indices
        )
        return trial_mask[:, None] & np.isin(self.labels, list(labels))[:, None]

    def _get_invalidated_masks(self, request: RunRequest) -> tuple[Mask, Mask]:
        """Return the masks of the cells and of the trials that `request` invalidates."""
        cell_mask = np.isin(
            np.arange(len(self.status)), self.get_cell_indices(list_grid_cells(request.grid))
        )
        shard = request.shard if request.format_version == 1 else ShardPosition()
        trial_mask = _is_in_range(
            self.trial_indices, request.trial_range[shard.index :: shard.count]
        )
        return cell_mask, trial_mask

    def count_status(self, status: Status) -> int:
        return int(np.count_nonzero(self.status == status))

    def get_cell_indices(self, cells: Iterable[Mapping[str, Value]]) -> NDArray[np.intp]:
        """Return the index of each cell in the arrays, or -1 for a cell outside their grid."""
        keys = (get_cell_key(self._axes, cell) for cell in cells)
        return np.array([self._index_by_cell.get(key, -1) for key in keys], dtype=np.intp)

    def _add_part_file(
        self, part: PartFile, labels: list[str], writable_mask: Mask | None = None
    ) -> None:
        """Copy the valid records of `labels` from `part`, only within `writable_mask` if set."""
        batch = part.batch
        cell_index = self.get_cell_indices(part.cells)[batch.cell]
        label_indices = [
            self._index_by_label.get(part_label, -1) if part_label in labels else -1
            for part_label in part.estimator_digests
        ]
        label_index = np.array(label_indices)[batch.estimator]
        trial_offset = np.searchsorted(self.trial_indices, batch.unit).clip(
            max=len(self.trial_indices) - 1
        )
        write_mask = (
            (cell_index >= 0)
            & (label_index >= 0)
            & (self.trial_indices[trial_offset] == batch.unit)
        )
        flat_indices = np.ravel_multi_index(
            (cell_index, label_index, trial_offset), self.status.shape, mode="wrap"
        )
        current_status = self.status.take(flat_indices)
        write_mask &= (current_status == Status.MISSING) | (
            (current_status == Status.FAILED) & (batch.status != Status.ABSENT)
        )
        if writable_mask is not None:
            write_mask &= writable_mask.take(flat_indices)
        for request, (cell_mask, trial_mask) in self._invalidations:
            if part.generation < request.generation:
                # A refresh of another definition does not invalidate these records.
                current_labels = self.request_log.get_current_labels(request)
                label_mask = np.array(
                    [
                        part_label in request.changes.invalidated_labels
                        and part_label in current_labels
                        for part_label in part.estimator_digests
                    ]
                )
                write_mask &= ~(
                    cell_mask[cell_index] & label_mask[batch.estimator] & trial_mask[trial_offset]
                )
        if not write_mask.any():
            return
        target_indices = flat_indices[write_mask]
        if self._on_records_loaded:
            self._on_records_loaded(self, part, np.flatnonzero(write_mask))
        self.status.put(target_indices, batch.status[write_mask])
        self.message.put(
            target_indices,
            remap_message_indices(batch.message[write_mask], batch.messages, self.messages),
        )
        self.outputs |= batch.outputs
        for name, values in batch.values.items() if self._loads_values else ():
            self._store_values(name, target_indices, values[write_mask])

    def _store_values(
        self, name: str, target_indices: NDArray[np.intp], values: ValueArray
    ) -> None:
        array = self.values.get(name)
        if array is None and np.isnan(values).all():  # only superseded records have this output
            return
        if values.ndim == 2 or (array is not None and array.ndim == 4):
            width = max(np.size(values[0]), 1 if array is None else np.size(array[0, 0, 0]))
            description = f"The vector {name}, with {width:,} entries in {self.status.size:,} fits,"
            require_memory(3 * 8 * width * self.status.size, description, "Record fewer entries.")
            values = pad_vectors(values, width)
            array = None if array is None else pad_vectors(array, width, rank=3)
        if array is None:
            array = np.full(self.status.shape + values.shape[1:], np.nan)
        array.reshape(-1, *values.shape[1:])[target_indices] = values
        self.values[name] = array


def _is_in_range(trial_indices: NDArray[np.int64], trial_range: range) -> Mask:
    return (
        (trial_indices >= trial_range.start)
        & (trial_indices < trial_range.stop)
        & ((trial_indices - trial_range.start) % trial_range.step == 0)
    )
