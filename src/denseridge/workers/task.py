"""Run one task, and yield its records in batches as they are completed."""

import time
import traceback
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field

from denseridge.core.observation import InputFile
from denseridge.core.record_batch import RecordBatch, RecordBatchBuilder
from denseridge.core.reproducibility import ensure_reproducibility
from denseridge.core.trials import Trials
from denseridge.workers.work_items import WorkItem

_RESULT_INTERVAL = 0.25  # seconds between partial results


@dataclass(frozen=True, eq=False)
class Task:
    """The work items that one worker runs in sequence.

    A determinism check repeats fits in a different order. Its records are compared and never
    stored. It stops `timeout` seconds after its first `min_item_count` items. Every other task has
    exactly one work item.
    """

    work_items: list[WorkItem]
    is_determinism_check: bool = False
    min_item_count: int = 2
    timeout: float = 2.0


@dataclass
class TaskResult:
    """The records that a task has completed since its previous result."""

    batch: RecordBatch
    is_determinism_check: bool = False
    first_traceback: str | None = None
    elapsed_seconds: float = 0.0  # since the task began
    is_last: bool = False
    input_files: list[InputFile] = field(default_factory=list)
    platform: dict[str, str] = field(default_factory=dict)


def run_task(trials: Trials, task: Task) -> Iterator[TaskResult]:
    """Run `task`, and yield a result at regular intervals. The final one has `is_last` set."""
    builder, first_traceback = RecordBatchBuilder(), None
    clock, observer = time.perf_counter, trials.observer

    def build_result(is_last: bool) -> TaskResult:
        batch = builder.build_batch(trials.outputs)
        result = TaskResult(
            batch, task.is_determinism_check, first_traceback, clock() - start_time, is_last
        )
        if observer is not None:
            result.input_files = observer.pop_input_files()
            result.platform = observer.describe_platform()
        return result

    with ensure_reproducibility(), observer.observe_files() if observer else nullcontext():
        start_time, deadline = clock(), float("inf")
        next_result_time = start_time + _RESULT_INTERVAL
        for item_index, work_item in enumerate(task.work_items):
            if item_index == task.min_item_count:
                deadline = clock() + task.timeout
            if clock() > deadline:
                break
            for trial_index in work_item.trial_indices.tolist():
                for record in trials.evaluate_trial(
                    work_item.cells, work_item.estimators, trial_index
                ):
                    builder.add_record(record, trial_index)
                    if record.error is not None and first_traceback is None:
                        first_traceback = "".join(traceback.format_exception(record.error))
                    if clock() > next_result_time:
                        yield build_result(is_last=False)
                        builder, next_result_time = RecordBatchBuilder(), clock() + _RESULT_INTERVAL
        last_result = build_result(is_last=True)
    yield last_result
