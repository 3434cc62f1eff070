"""Select where tasks run: in this process, in a `WorkerPool`, or on a Dask cluster."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from denseridge.core.resources import get_available_cores
from denseridge.core.trials import Trials
from denseridge.errors import InputError
from denseridge.workers.dask_backend import DaskBackend, DaskPayload
from denseridge.workers.pool import WorkerPool
from denseridge.workers.process import Payload, can_fork
from denseridge.workers.task import TaskResult, run_task
from denseridge.workers.task_queue import TaskQueue

# The startup time of workers that are not forked. Shorter jobs run in this process instead.
_WORKER_STARTUP_SECONDS = 1.5


@dataclass(frozen=True)
class ExecutorConfig:
    # "loky" selects `WorkerPool`, which uses loky's launcher only if it cannot fork.
    name: Literal["loky", "dask"] = "loky"
    workers: int | None = None  # by default, the cores allocated to this process
    scheduler: str | None = None
    time_limit: float | None = None  # the timeout per fit, in seconds
    supervised: bool = False  # whether fits run in a child process even with one worker


class Executor:
    """Starts workers when they are first needed, and reuses them until `close` is called."""

    def __init__(
        self,
        config: ExecutorConfig,
        trials: Trials,
        create_payload: Callable[[], Payload],
        warm_up: Callable[[], None],
    ) -> None:
        self._warm_up = warm_up
        self.trials = trials
        self._config, self._create_payload = config, create_payload
        self._is_supervised = config.supervised or config.time_limit is not None
        self._worker_backend: WorkerPool | DaskBackend | None = None
        self._in_process_timeout = _WORKER_STARTUP_SECONDS if config.workers is None else 0.0

    def run_tasks(self, task_queue: TaskQueue) -> Iterator[TaskResult]:
        """Run the tasks of `task_queue`, and yield their results in order of completion."""
        if self._worker_backend is None:
            yield from self._start_workers(task_queue)
        if self._worker_backend is not None:
            yield from self._worker_backend.run_tasks(task_queue)

    def close(self) -> None:
        if self._worker_backend is not None:
            self._worker_backend.close()

    def _start_workers(self, task_queue: TaskQueue) -> Iterator[TaskResult]:
        """Create the worker backend if one is needed, and yield the results computed in-process."""
        config = self._config
        worker_count = config.workers or get_available_cores()
        if config.name == "dask":
            dask_payload = DaskPayload(
                uuid.uuid4().hex,
                self._create_payload(),
                self.trials.get_error_prefixes(),
                self._is_supervised,
                config.time_limit,
            )
            self._worker_backend = DaskBackend(dask_payload, config.scheduler, worker_count)
            return
        self._warm_up()
        if worker_count == 1 and not self._is_supervised:
            yield from self._run_in_process(task_queue, float("inf"))
            return
        use_fork = can_fork()
        if not self._is_supervised and self._in_process_timeout:
            # Before forking, one result is enough: it loads compiled code that workers inherit.
            yield from self._run_in_process(
                task_queue, 0.0 if use_fork else self._in_process_timeout
            )
            if not task_queue:
                return
        try:
            payload = None if use_fork else self._create_payload()
        except InputError:
            if worker_count > 1 or config.time_limit:
                raise
            # The trials cannot be pickled, so they run in this process without supervision.
            yield from self._run_in_process(task_queue, float("inf"))
            return
        self._worker_backend = WorkerPool(
            self.trials.get_error_prefixes(),
            worker_count,
            payload or self.trials,
            config.time_limit,
        )

    def _run_in_process(self, task_queue: TaskQueue, timeout: float) -> Iterator[TaskResult]:
        """Run tasks until the first result after `timeout` seconds, and requeue unfinished fits."""
        deadline = time.monotonic() + timeout
        while task_queue:
            task, completed_batches = task_queue.pop_task(), []
            with closing(run_task(self.trials, task)) as results:  # type: ignore[type-var]
                for result in results:
                    completed_batches.append(replace(result.batch, values={}))
                    if result.is_last:
                        task_queue.record_duration(task, result.elapsed_seconds)
                    yield result
                    if time.monotonic() > deadline and not task.is_determinism_check:
                        task_queue.requeue_task(task, completed_batches)
                        return
