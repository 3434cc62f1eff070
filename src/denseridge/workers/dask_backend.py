"""Run tasks on a Dask cluster.

If supervision is required, each Dask worker thread runs its tasks in a `WorkerPool` of one child
process, so that a crash or a timeout fails only one fit.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from denseridge.core.record_batch import concatenate_batches
from denseridge.core.trials import ErrorPrefixes
from denseridge.workers.pool import WorkerPool
from denseridge.workers.process import Payload
from denseridge.workers.task import Task, TaskResult, run_task
from denseridge.workers.task_queue import TaskQueue

_WORKER_COUNT_INTERVAL = 5.0  # seconds between queries, since a cluster may be resized
_thread_state = threading.local()


@dataclass(frozen=True)
class DaskPayload:
    """The data that is sent to the cluster once per run. `key` identifies the run."""

    key: str
    payload: Payload
    error_prefixes: ErrorPrefixes
    supervised: bool
    time_limit: float | None


class DaskBackend:
    """A client of `scheduler`, or of a new local cluster if `scheduler` is None."""

    def __init__(self, dask_payload: DaskPayload, scheduler: str | None, worker_count: int) -> None:
        from distributed import Client, LocalCluster

        with ExitStack() as stack:
            address = scheduler or stack.enter_context(
                LocalCluster(
                    n_workers=worker_count,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    silence_logs=logging.CRITICAL,
                )
            )
            self._client = stack.enter_context(Client(address, set_as_default=False))
            self._payload_future = self._client.submit(
                _store_payload, dask_payload, key=f"study-{dask_payload.key}"
            )
            self._exit_stack = stack.pop_all()

    def run_tasks(self, task_queue: TaskQueue) -> Iterator[TaskResult]:
        """Run the tasks of `task_queue`, and yield their results in order of completion."""
        from distributed import KilledWorker, as_completed

        pending_futures, last_count_time = as_completed(loop=self._client.loop), -float("inf")
        task_by_future: dict[Any, Task] = {}
        while task_queue or task_by_future:
            if time.monotonic() - last_count_time > _WORKER_COUNT_INTERVAL:
                task_queue.worker_count = max(sum(self._client.nthreads().values()), 1)
                last_count_time = time.monotonic()
            # Submit more tasks than there are workers, so that no worker waits for this client.
            while task_queue and len(task_by_future) < 1.5 * task_queue.worker_count:
                task = task_queue.pop_task()
                future = self._client.submit(_run_task, self._payload_future, task, pure=False)
                task_by_future[future] = task
                pending_futures.add(future)
            futures = pending_futures.next_batch()
            try:
                results = self._client.gather(futures)
            except KilledWorker as error:
                raise ChildProcessError(
                    "Dask workers terminated repeatedly, possibly because they ran out of memory. "
                    "Completed fits are stored."
                ) from error
            for future, result in zip(futures, results, strict=True):
                task_queue.record_duration(task_by_future.pop(future), result.elapsed_seconds)
                if len(result.batch):
                    yield result

    def close(self) -> None:
        self._exit_stack.close()


def _store_payload(dask_payload: DaskPayload) -> DaskPayload:
    """Return `dask_payload`, which the cluster then caches as the result of a future."""
    return dask_payload


def _run_task(dask_payload: DaskPayload, task: Task) -> TaskResult:
    """Run `task` in a Dask worker thread, which reuses its runner for the same payload."""
    if getattr(_thread_state, "key", None) != dask_payload.key:
        if isinstance(previous_runner := getattr(_thread_state, "runner", None), WorkerPool):
            previous_runner.close()
        _thread_state.runner = (
            WorkerPool(
                dask_payload.error_prefixes, 1, dask_payload.payload, dask_payload.time_limit
            )
            if dask_payload.supervised
            else dask_payload.payload.load_object()
        )
        _thread_state.key = dask_payload.key
    if dask_payload.supervised:
        task_queue = TaskQueue([])
        task_queue.ready_tasks.append(task)
        try:
            results = list(_thread_state.runner.run_tasks(task_queue))
        except BaseException:
            _thread_state.key = None
            raise
    else:
        results = list(run_task(_thread_state.runner, task))
    return TaskResult(
        concatenate_batches([result.batch for result in results]),
        task.is_determinism_check,
        next(filter(None, (result.first_traceback for result in results)), None),
        sum(result.elapsed_seconds for result in results if result.is_last),
        input_files=[file for result in results for file in result.input_files],
        platform=next(filter(None, (result.platform for result in results)), {}),
    )
