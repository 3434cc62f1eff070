"""Recompute a random sample of a study's stored fits, and compare the results."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from denseridge.core.grid import list_grid_cells
from denseridge.core.outputs import LAW_VARIABLES
from denseridge.core.record_batch import find_differing_outputs
from denseridge.core.status import Status
from denseridge.runner.fit_comparison import FitIndex, OutputValues
from denseridge.storage.part_file import PartFile
from denseridge.storage.request import RunRequest
from denseridge.storage.request_log import RequestLog
from denseridge.storage.result_arrays import ResultArrays
from denseridge.workers.executor import Executor
from denseridge.workers.task import Task
from denseridge.workers.task_queue import TaskQueue
from denseridge.workers.work_items import WorkItem

_MAX_SAMPLE_SIZE = 1000  # fits of each estimator
_SAMPLE_SECONDS = 1.0  # for all estimators, after the fits that are always recomputed
_NEW_WORK_SHARE = 0.02
_MAX_REPEATED_FITS = 10  # of each estimator, to identify its nondeterministic outputs


class _StoredFit(NamedTuple):
    values: OutputValues
    platform: Mapping[str, str] | None  # None in formats 1 and 2


@dataclass
class SampleComparison:
    """How many fits of each label were compared, and a message for each label that differs."""

    counts: Counter[str] = field(default_factory=Counter)
    mismatches: dict[str, str] = field(default_factory=dict)
    platform_mismatches: dict[str, str] = field(default_factory=dict)  # stored on another platform
    nondeterministic_outputs: dict[str, list[str]] = field(default_factory=dict)


class StoredSample:
    """Successful stored fits of `labels` in the grid of `request`, in the order of recomputation.

    The first fits of a label are in different cells, and the next ones in different trials,
    because cells share their draws. A shard prefers its own share.
    """

    def __init__(
        self,
        study_directory: Path,
        request_log: RequestLog,
        request: RunRequest,
        labels: Sequence[str],
    ) -> None:
        self._request, self._request_log, self._labels = request, request_log, labels
        self._cell_indices: dict[int, int] = {}  # into the request's cells, by index in the arrays
        self._rng = np.random.default_rng(0)
        self._candidates: dict[str, list[tuple[float, FitIndex, _StoredFit]]] = defaultdict(list)
        arrays = ResultArrays(
            study_directory,
            load_values=False,
            request_log=request_log,
            on_records_loaded=self._add_candidates,
        )
        is_pending = arrays.get_requested_mask(request, shard=True) & (
            arrays.status == Status.MISSING
        )
        self._pending_counts = dict(zip(arrays.labels, is_pending.sum(axis=(0, 2)), strict=True))
        self.stored_labels = np.compress(
            (arrays.status <= Status.WARNED).any(axis=(0, 2)), arrays.labels
        ).tolist()
        self.fits = {label: self._order_fits(label) for label in labels if self._candidates[label]}

    def _add_candidates(self, arrays: ResultArrays, part: PartFile, rows: Any) -> None:
        """Give each row a random priority, and keep the candidates with the lowest ones."""
        batch, shard = part.batch, self._request.shard
        if not self._cell_indices:
            indices = arrays.get_cell_indices(list_grid_cells(self._request.grid))
            self._cell_indices = {array_index: i for i, array_index in enumerate(indices.tolist())}
        part_cells = arrays.get_cell_indices(part.cells).tolist()
        cells = np.array([self._cell_indices.get(index, -1) for index in part_cells])[batch.cell]
        rows = rows[(batch.status[rows] <= Status.WARNED) & (cells[rows] >= 0)]
        shares = batch.unit if self._request.stopping.replication_counts is None else cells
        priorities = self._rng.random(len(batch)) + (shares % shard.count != shard.index)
        capacity = 2 * _MAX_SAMPLE_SIZE
        for part_index, label in enumerate(part.estimator_digests):
            if label not in self._labels:
                continue
            candidates, estimator = (
                self._candidates[label],
                list(self._request.estimators).index(label),
            )
            threshold = candidates[-1][0] if len(candidates) == capacity else np.inf
            label_rows = rows[
                (batch.estimator[rows] == part_index) & (priorities[rows] < threshold)
            ]
            for row in label_rows[np.argsort(priorities[label_rows])[:capacity]]:
                fit = FitIndex(int(cells[row]), estimator, int(batch.unit[row]))
                values = {name: value.copy() for name, value in batch.get_row(row).items()}
                candidates.append(
                    (priorities[row], fit, _StoredFit(values, part.observed.get("platform")))
                )
            candidates.sort(key=lambda candidate: candidate[0])
            del candidates[capacity:]

    def _order_fits(self, label: str) -> dict[FitIndex, _StoredFit]:
        candidates = self._candidates[label]
        candidates = [candidate for candidate in candidates if candidate[0] < 1] or candidates[:1]
        seen_cells, trial_counts, ranks = set(), Counter[int](), {}
        for _, fit, _ in candidates:
            ranks[fit] = fit.cell in seen_cells, trial_counts[fit.trial_index]
            seen_cells.add(fit.cell)
            trial_counts[fit.trial_index] += 1
        candidates.sort(key=lambda candidate: ranks[candidate[1]])
        return {fit: stored for _, fit, stored in candidates[:_MAX_SAMPLE_SIZE]}

    def compare_fits(self, executor: Executor, sample_size: int | None = None) -> SampleComparison:
        """Recompute `sample_size` fits of each label, or by default as many as time allows."""
        tasks = [
            _create_task(
                list(fits)[:sample_size],
                sample_size or self._get_min_size(label),
                _SAMPLE_SECONDS / len(self.fits),
            )
            for label, fits in self.fits.items()
        ]
        results, platforms = _compute_fits(executor, tasks)
        comparison = SampleComparison()
        differences: dict[str, dict[FitIndex, list[str]]] = defaultdict(dict)
        for label, fits in self.fits.items():
            for fit in filter(results.__contains__, fits):
                comparison.counts[label] += 1
                if names := self._find_differences(label, fits[fit].values, results[fit]):
                    differences[label][fit] = names
        repeated_fits = [list(fits)[:_MAX_REPEATED_FITS] for fits in differences.values()]
        repeats, _ = _compute_fits(
            executor, [_create_task(fits, 1, _SAMPLE_SECONDS) for fits in repeated_fits]
        )
        for label, names_by_fit in differences.items():
            unstable_names = _find_unstable_outputs(
                [(results[fit], repeats[fit]) for fit in names_by_fit if fit in repeats]
            )
            if unstable_names:
                comparison.nondeterministic_outputs[label] = sorted(unstable_names)
            for fit, names in names_by_fit.items():
                if stable_names := [name for name in names if name not in unstable_names]:
                    is_same_platform = self.fits[label][fit].platform in (None, platforms[fit])
                    messages = (
                        comparison.mismatches
                        if is_same_platform
                        else comparison.platform_mismatches
                    )
                    if label not in messages:
                        messages[label] = (
                            f"{stable_names[0]} at {fit.format_location(self._request)}"
                        )
        return comparison

    def _get_min_size(self, label: str) -> int:
        return max(1, int(_NEW_WORK_SHARE * self._pending_counts[label]))

    def _find_differences(
        self, label: str, stored: OutputValues, actual: OutputValues | str
    ) -> list[str]:
        """Return a phrase for each output that differs, or for the failure `actual`."""
        if isinstance(actual, str):
            return [f"it now fails with {actual.rstrip('.')}"]
        if self._request_log.partial_definitions.get(label):  # Some records lack later measures.
            actual = {k: v for k, v in actual.items() if not np.isnan(stored.get(k, np.nan)).all()}
        if _has_law_outputs(stored) and not _has_law_outputs(actual):
            # The process no longer declares a law, which changes none of the remaining outputs.
            stored = {k: v for k, v in stored.items() if not np.isnan(actual.get(k, np.nan)).all()}
        return _describe_differences(stored, actual)


def _has_law_outputs(values: OutputValues) -> bool:
    return not all(np.isnan(values.get(name, np.nan)).all() for name in LAW_VARIABLES)


def _describe_differences(first: OutputValues, second: OutputValues) -> list[str]:
    if first.keys() == second.keys() and all(
        first[k].tobytes() == second[k].tobytes() for k in first
    ):
        return []  # This is the usual case, and comparing within a tolerance is much slower.
    return [f"{name} differs" for name in find_differing_outputs(first, second)]


def _find_unstable_outputs(pairs: list[tuple[Any, Any]]) -> set[str]:
    """Return the phrases of outputs that differ within `pairs`, unless all outputs do."""
    phrases: set[str] = set()
    output_names: set[str] = set()
    for first, second in pairs:
        if not isinstance(first, str) and not isinstance(second, str):
            phrases.update(_describe_differences(first, second))
            output_names.update(name for name, value in first.items() if not np.isnan(value).all())
    return phrases if len(phrases) < len(output_names) else set()


def _create_task(fits: list[FitIndex], min_count: int, timeout: float) -> Task:
    items = [WorkItem([fit.cell], [fit.estimator], np.array([fit.trial_index])) for fit in fits]
    return Task(items, is_determinism_check=True, min_item_count=min_count, timeout=timeout)


def _compute_fits(
    executor: Executor, tasks: list[Task]
) -> tuple[dict[FitIndex, OutputValues | str], dict[FitIndex, Mapping[str, str]]]:
    """Return each fit's outputs or error message, and its platform. Crashed fits are omitted."""
    results: dict[FitIndex, OutputValues | str] = {}
    platforms: dict[FitIndex, Mapping[str, str]] = {}
    task_queue = TaskQueue([])
    task_queue.ready_tasks += tasks
    for result in executor.run_tasks(task_queue) if tasks else ():
        batch = result.batch
        for row in range(len(batch)):
            fit, has_failed = FitIndex.from_batch(batch, row), batch.status[row] == Status.FAILED
            results[fit] = batch.messages[batch.message[row]] if has_failed else batch.get_row(row)
            platforms[fit] = result.platform
    return results, platforms
