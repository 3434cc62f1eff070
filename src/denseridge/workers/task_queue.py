"""Divide work items into tasks that take about one second and keep all workers busy."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from denseridge.core.record_batch import RecordBatch, concatenate_batches
from denseridge.workers.task import Task
from denseridge.workers.work_items import WorkItem

_TARGET_TASK_SECONDS = 1.0
# The dispatch rate that one client sustains. With more workers than this, tasks are made longer.
TASKS_PER_SECOND = 40
_MAX_FITS_PER_TASK = 100_000


class TaskQueue:
    """Creates tasks on demand, with sizes based on the durations of earlier tasks.

    Cells with the same `get_group_index` share work, so they are kept adjacent when one trial is
    split into several tasks.
    """

    def __init__(
        self, work_items: Sequence[WorkItem], get_group_index: Callable[[int], int] = int
    ) -> None:
        self.worker_count = 1
        self.ready_tasks: deque[Task] = deque()  # dispatched first, without resizing
        self._work_items, self._get_group_index = deque(work_items), get_group_index
        self._remaining_fit_count = sum(map(len, work_items))
        self._remaining_trial_count = sum(len(work_item.trial_indices) for work_item in work_items)
        # By timing key: the seconds per trial, and the number of trials that were timed.
        self._timings: dict[int, tuple[float, int]] = {}
        self._seconds_per_fit = 0.0

    def __bool__(self) -> bool:
        return bool(self.ready_tasks or self._work_items)

    def __len__(self) -> int:
        """Return an upper bound on the number of remaining tasks."""
        return len(self.ready_tasks) + self._remaining_fit_count

    def record_duration(self, task: Task, seconds: float) -> None:
        if not task.is_determinism_check:
            [work_item] = task.work_items
            self._timings[_compute_timing_key(work_item)] = (
                max(seconds, 1e-9) / len(work_item.trial_indices),
                len(work_item.trial_indices),
            )
            self._seconds_per_fit = seconds / len(work_item)

    def requeue_task(self, task: Task, completed_batches: Iterable[RecordBatch]) -> None:
        """Requeue the fits of `task` that are not in `completed_batches`.

        A determinism check is discarded instead.
        """
        if task.is_determinism_check:
            return
        completed_fits = concatenate_batches(list(completed_batches))
        remaining_items = task.work_items[0].exclude_fits(
            completed_fits.cell, completed_fits.estimator, completed_fits.unit
        )
        self._work_items.extendleft(reversed(remaining_items))
        self._remaining_fit_count += sum(map(len, remaining_items))
        self._remaining_trial_count += sum(
            len(work_item.trial_indices) for work_item in remaining_items
        )

    def pop_task(self) -> Task:
        if not self.ready_tasks:
            self._create_next_tasks()
        return self.ready_tasks.popleft()

    def _create_next_tasks(self) -> None:
        work_item = self._work_items.popleft()
        seconds_per_trial, timed_trial_count = self._timings.get(
            _compute_timing_key(work_item), (math.inf, 1)
        )
        max_trial_count = min(
            self._compute_target_seconds() / seconds_per_trial,
            8 * timed_trial_count,
            _MAX_FITS_PER_TASK / work_item.fits_per_trial,
        )
        trial_count = max(1, int(max_trial_count))
        next_item = replace(work_item, trial_indices=work_item.trial_indices[:trial_count])
        if trial_count < len(work_item.trial_indices):
            self._work_items.appendleft(
                replace(work_item, trial_indices=work_item.trial_indices[trial_count:])
            )
        split_count = (
            math.ceil(self.worker_count / self._remaining_trial_count)
            if seconds_per_trial > _TARGET_TASK_SECONDS
            else 1
        )
        self._remaining_fit_count -= len(next_item)
        self._remaining_trial_count -= len(next_item.trial_indices)
        self.ready_tasks += [
            Task([split_item]) for split_item in self._split_work_item(next_item, split_count)
        ]

    def _compute_target_seconds(self) -> float:
        """Return the target duration of the next task."""
        # Tasks shrink near the end, so that the workers finish together.
        tail_seconds = self._remaining_fit_count * self._seconds_per_fit / (2 * self.worker_count)
        regular_seconds = max(_TARGET_TASK_SECONDS, self.worker_count / TASKS_PER_SECOND)
        return min(regular_seconds, max(tail_seconds, 0.1))

    def _split_work_item(self, work_item: WorkItem, split_count: int) -> list[WorkItem]:
        """Split `work_item` into about `split_count` items, by cell and then by estimator."""
        if split_count == 1:
            return [work_item]
        cell_split_count = min(split_count, len(work_item.cells))
        estimator_split_count = min(
            math.ceil(split_count / cell_split_count), len(work_item.estimators)
        )
        return [
            WorkItem(cells.tolist(), estimators.tolist(), work_item.trial_indices)
            for cells in np.array_split(
                sorted(work_item.cells, key=self._get_group_index), cell_split_count
            )
            for estimators in np.array_split(work_item.estimators, estimator_split_count)
        ]


def _compute_timing_key(work_item: WorkItem) -> int:
    return hash((*work_item.cells, None, *work_item.estimators))
