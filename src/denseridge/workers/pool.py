"""A pool of supervised worker processes, in which a crash or a timeout fails only one fit.

Workers are forked where that is safe, and are otherwise started by loky's process launcher (see
`process`). Each worker writes its current fit to shared memory. The pool polls that state to
enforce a timeout per fit and to attribute a crash to a fit. It then replaces the worker and
requeues the unfinished fits of its task.

`joblib.Parallel` is not used, because one terminated worker aborts all of its tasks, and because
its timeout applies to a task, which contains many fits.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from denseridge.core.record_batch import RecordBatch, RecordBatchBuilder
from denseridge.core.records import Record
from denseridge.core.status import TIMEOUT_PREFIX
from denseridge.core.trials import (
    CELL,
    ESTIMATOR,
    IDLE,
    SOURCE,
    STAGE,
    STEP_COUNT,
    TRIAL_INDEX,
    ErrorPrefixes,
    Trials,
)
from denseridge.workers.process import READY, Payload, Worker
from denseridge.workers.task import Task, TaskResult
from denseridge.workers.task_queue import TaskQueue
from denseridge.workers.work_items import WorkItem

_POLL_INTERVAL = 0.05  # seconds
_MAX_UNATTRIBUTED_CRASHES = 3  # consecutive crashes outside any fit, per worker
# Workers that loky started are reused by the next run, which saves their import time.
_idle_workers: list[Worker] = []


@dataclass
class _WorkerHandle:
    worker: Worker
    is_ready: bool = False
    task: Task | None = None
    completed_batches: list[RecordBatch] = field(default_factory=list)  # of `task`
    last_step_count: int = -1  # the worker's STEP_COUNT when it was last polled
    step_start_time: float = 0.0  # when that count was first observed


class WorkerPool:
    """Runs tasks in up to `worker_count` processes, with `time_limit` seconds for each fit.

    A crash is recorded as the failure of a fit only if that fit also crashes a second worker while
    no other task runs. An external kill, or memory exhaustion caused by other workers, is therefore
    not recorded as a failure. A timeout is recorded without a retry.

    If `trials` is a `Trials`, workers are forked and inherit it. If it is a `Payload`, loky starts
    the workers and each receives the payload.
    """

    def __init__(
        self,
        error_prefixes: ErrorPrefixes,
        worker_count: int,
        trials: Trials | Payload,
        time_limit: float | None = None,
    ) -> None:
        self._error_prefixes = error_prefixes
        self._worker_count = worker_count
        self._trials = trials
        self._time_limit = time_limit
        self._handles: list[_WorkerHandle] = []
        self._isolated_retries: list[Task] = []  # crashed fits, to rerun while no other task runs
        self._active_retry: Task | None = None
        self._unattributed_crash_count = 0

    def run_tasks(self, task_queue: TaskQueue) -> Iterator[TaskResult]:
        """Run the tasks of `task_queue`, and yield their results in order of completion."""
        task_queue.worker_count = self._worker_count
        while task_queue or self._isolated_retries or any(handle.task for handle in self._handles):
            self._assign_tasks(task_queue)
            connections: list[Any] = [handle.worker.connection for handle in self._handles]
            wait(connections, _POLL_INTERVAL)
            for handle in list(self._handles):
                yield from self._poll_worker(handle, task_queue)

    def close(self) -> None:
        for handle in self._handles:
            if handle.worker.is_forked or handle.task or not handle.is_ready:
                handle.worker.terminate_process()
            else:
                _idle_workers.append(handle.worker)
        self._handles = []

    def _assign_tasks(self, task_queue: TaskQueue) -> None:
        busy_count = sum(handle.task is not None for handle in self._handles)
        while len(self._handles) < min(
            self._worker_count, busy_count + len(task_queue) + len(self._isolated_retries)
        ):
            self._handles.append(_WorkerHandle(self._start_worker()))
        for handle in self._handles:
            if not handle.is_ready or handle.task or self._active_retry:
                continue
            if self._isolated_retries:
                if busy_count:
                    return
                handle.task = self._active_retry = self._isolated_retries.pop()
            elif task_queue:
                handle.task = task_queue.pop_task()
            if handle.task:
                handle.completed_batches = []
                handle.worker.send_message(handle.task)

    def _start_worker(self) -> Worker:
        if isinstance(self._trials, Trials):
            return Worker(self._trials)
        while _idle_workers and not _idle_workers[-1].is_alive:
            _idle_workers.pop().terminate_process()
        worker = _idle_workers.pop() if _idle_workers else Worker()
        worker.send_payload(self._trials)
        return worker

    def _poll_worker(self, handle: _WorkerHandle, task_queue: TaskQueue) -> Iterator[TaskResult]:
        """Yield the results that a worker has sent, and handle its timeout or exit."""
        worker = handle.worker
        is_alive, has_timed_out = worker.is_alive, self._has_timed_out(handle)
        messages = []
        try:
            while worker.connection.poll():
                messages.append(worker.connection.recv())
        except (EOFError, OSError):
            is_alive = False
        for message in messages:
            if isinstance(message, Exception):
                raise message
            if message == READY:
                handle.is_ready = True
                continue
            assert handle.task is not None
            self._unattributed_crash_count = 0
            handle.completed_batches.append(replace(message.batch, values={}))
            if message.is_last:
                task_queue.record_duration(handle.task, message.elapsed_seconds)
                self._release_task(handle)
            yield message
        if has_timed_out and not messages:
            state = list(worker.state)
            worker.terminate_process()
            cause = f"{TIMEOUT_PREFIX} {self._time_limit:g} s."
            yield from self._handle_worker_exit(handle, task_queue, state, cause, is_confirmed=True)
        elif not is_alive:
            cause = worker.terminate_process()
            is_confirmed = handle.task is self._active_retry
            yield from self._handle_worker_exit(
                handle, task_queue, list(worker.state), cause, is_confirmed
            )

    def _has_timed_out(self, handle: _WorkerHandle) -> bool:
        state = handle.worker.state
        if self._time_limit is None or handle.task is None or state[STAGE] == IDLE:
            return False
        if state[STEP_COUNT] != handle.last_step_count:
            handle.last_step_count, handle.step_start_time = state[STEP_COUNT], time.monotonic()
        return time.monotonic() - handle.step_start_time > self._time_limit

    def _release_task(self, handle: _WorkerHandle) -> None:
        if handle.task is self._active_retry:
            self._active_retry = None
        handle.task = None

    def _handle_worker_exit(
        self,
        handle: _WorkerHandle,
        task_queue: TaskQueue,
        state: list[int],
        cause: str,
        is_confirmed: bool,
    ) -> Iterator[TaskResult]:
        """Remove a terminated worker, and requeue the unfinished fits of its task.

        The fit that `state` identifies fails with the message `cause` if `is_confirmed` is true.
        Otherwise it is scheduled for an isolated retry.
        """
        task = handle.task
        self._release_task(handle)
        self._handles.remove(handle)
        if task is None and handle.is_ready:  # an idle worker exits after its idle timeout
            return
        if task is None or state[STAGE] == IDLE:
            self._unattributed_crash_count += 1
            if self._unattributed_crash_count > _MAX_UNATTRIBUTED_CRASHES * self._worker_count:
                raise ChildProcessError(
                    f"Workers terminated repeatedly outside any fit. {cause} Completed fits are "
                    "stored: run the same command again, possibly with fewer workers."
                )
        elif not task.is_determinism_check:
            cell, trial_index, stage = state[CELL], state[TRIAL_INDEX], state[STAGE]
            estimators = task.work_items[0].estimators if stage == SOURCE else [state[ESTIMATOR]]
            message = self._error_prefixes.get_prefix(estimators[0], stage) + cause
            builder = RecordBatchBuilder()
            for estimator in estimators:
                builder.add_record(
                    Record(cell, estimator, message=message, error=Exception()), trial_index
                )
            handle.completed_batches.append(builder.build_batch({}))
            if is_confirmed:
                yield TaskResult(handle.completed_batches[-1], first_traceback=message)
            else:
                self._isolated_retries.append(
                    Task([WorkItem([cell], estimators, np.array([trial_index]))])
                )
        if task is not None:
            task_queue.requeue_task(task, handle.completed_batches)
