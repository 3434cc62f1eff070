"""Compute a request's missing fits, and write them to part files as they finish."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from denseridge.core.grid import list_grid_cells
from denseridge.core.observation import InputFile
from denseridge.core.record_batch import RecordBatch, concatenate_batches
from denseridge.core.status import Status
from denseridge.errors import AllFitsFailedError
from denseridge.runner.reseeding import ReseedingCheck
from denseridge.runner.run_checks import DeterminismCheck, EarlyFailureCheck, NondeterminismError
from denseridge.runner.stored_failures import find_ordinary_failures, iter_sample_tasks
from denseridge.storage.part_file import PartFile
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import ResultArrays
from denseridge.workers.executor import Executor
from denseridge.workers.task import TaskResult
from denseridge.workers.task_queue import TaskQueue
from denseridge.workers.work_items import WorkItem, plan_work_items

logger = logging.getLogger(__name__)

_FLUSH_INTERVAL = 1.5  # seconds
# Every part file repeats the run's observations, so that each is complete, until they exceed this.
_MAX_REPEATED_FILES = 100


@dataclass
class Engine:
    """Computes one command's registered requests.

    It calls `on_results_changed` whenever it writes a part file while work remains in progress.
    """

    study_directory: Path
    executor: Executor
    show_progress: bool = True
    stop_early: bool = True
    retry: bool = False
    on_results_changed: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self._is_first_request = True
        self._has_sampled_failures = False
        self._input_files: dict[InputFile, None] = {}  # an ordered set, which all batches share
        self._retried_trial_count = 0  # the leading trials that `retry` has already covered

    def run_request(self, request: RunRequest) -> int:
        """Compute the missing fits of the request's shard, and return their count."""
        work_items, has_no_successes = self._plan_work(request)
        if not work_items:
            return 0
        fit_count = sum(map(len, work_items))
        task_queue = TaskQueue(work_items, self.executor.trials.source.get_group_index)
        determinism_check = DeterminismCheck(request, work_items if self._is_first_request else [])
        if determinism_check.task:
            task_queue.ready_tasks.append(determinism_check.task)
        failure_check = (
            EarlyFailureCheck(fit_count) if self.stop_early and has_no_successes else None
        )
        reseeding_check = ReseedingCheck(request, self.executor.trials.source)
        self._is_first_request = False
        computed_indices = {index for item in work_items for index in item.estimators}
        labels = [
            label
            for index, label in enumerate(request.estimators)
            if index in computed_indices and label in request.user_code_labels
        ]
        writer = _PartWriter(self.study_directory, request, labels, self._input_files)
        try:
            with (
                _handle_sigterm(),
                _create_progress_bar(
                    request.experiment, fit_count, self.show_progress
                ) as progress_bar,
                closing(self.executor.run_tasks(task_queue)) as results,  # type: ignore[type-var]
            ):
                for result in results:
                    writer.add_observations(result)
                    determinism_check.check_result(result)
                    if result.is_determinism_check:
                        continue
                    reseeding_check.check_batch(result.batch)
                    writer.pending_batches.append(result.batch)
                    progress_bar.update(len(result.batch))
                    if failure_check is None or failure_check.check_result(result):
                        failure_check = None
                        if writer.flush_batches(min_interval=_FLUSH_INTERVAL):
                            self.on_results_changed()
        except (AllFitsFailedError, NondeterminismError):
            writer.discard_results()
            raise
        finally:
            writer.flush_batches()
        return fit_count

    def _plan_work(self, request: RunRequest) -> tuple[list[WorkItem], bool]:
        """Return the pending work items, and whether their estimators have no stored success."""
        result_arrays = ResultArrays(self.study_directory, load_values=False)
        for path in result_arrays.corrupt_paths:
            logger.warning(
                "%s is corrupt. It is renamed to *.damaged, and its fits are recomputed.", path
            )
            with suppress(FileNotFoundError):
                path.replace(path.with_suffix(".damaged"))
        pending_mask = result_arrays.status == Status.MISSING
        if self.retry:
            pending_mask[..., self._retried_trial_count :] |= (
                result_arrays.status[..., self._retried_trial_count :] == Status.FAILED
            )
            self._retried_trial_count = len(request.trial_indices)
        elif not self._has_sampled_failures and request.user_code_labels:
            self._has_sampled_failures = True
            pending_mask |= self._find_stale_failures(result_arrays, request)
        pending_mask &= result_arrays.get_requested_mask(request, request.estimators, shard=True)
        has_no_successes = not (
            result_arrays.status[:, pending_mask.any(axis=(0, 2))] <= Status.WARNED
        ).any()
        cell_indices = result_arrays.get_cell_indices(list_grid_cells(request.grid))
        label_indices = np.array(
            [result_arrays.labels.index(label) for label in request.estimators]
        )
        trial_mask = pending_mask.any(axis=(0, 1))
        work_items = plan_work_items(
            pending_mask[..., trial_mask][np.ix_(cell_indices, label_indices)],
            result_arrays.trial_indices[trial_mask],
        )
        return work_items, has_no_successes

    def _find_stale_failures(self, arrays: ResultArrays, request: RunRequest) -> np.ndarray:
        """Return a mask of the failures of each label whose sample contains a success."""
        failure_mask = find_ordinary_failures(arrays, request)
        if not failure_mask.any():
            return failure_mask
        stale_labels: set[str] = set()
        task_queue, labels = TaskQueue([]), list(request.estimators)
        task_queue.ready_tasks += iter_sample_tasks(arrays, request, failure_mask)
        for result in self.executor.run_tasks(task_queue):
            self._input_files.update(dict.fromkeys(result.input_files))  # reported only once
            batch = result.batch
            stale_labels.update(labels[i] for i in batch.estimator[batch.status <= Status.WARNED])
        failure_mask[:, [label not in stale_labels for label in arrays.labels]] = False
        return failure_mask


class _PartWriter:
    """Buffers the record batches of one request and writes them to part files."""

    def __init__(
        self,
        study_directory: Path,
        request: RunRequest,
        observed_labels: list[str],
        input_files: dict[InputFile, None],
    ) -> None:
        self._observed_labels, self._input_files = observed_labels, input_files
        self._platform: dict[str, str] = {}
        self.pending_batches: list[RecordBatch] = []
        self._study_directory, self._request = study_directory, request
        self._cells = list_grid_cells(request.grid)
        self._written_paths: list[Path] = []
        self._last_flush_time = 0.0  # the first call of `flush_batches` starts the interval

    def add_observations(self, result: TaskResult) -> None:
        self._input_files.update(dict.fromkeys(result.input_files))
        self._platform = result.platform or self._platform

    def discard_results(self) -> None:
        """Drop the pending batches, and delete the part files that this writer created."""
        self.pending_batches.clear()
        for path in self._written_paths:
            path.unlink(missing_ok=True)

    def flush_batches(self, min_interval: float = 0.0) -> bool:
        """Write the pending batches if `min_interval` seconds have passed. Return True if so."""
        self._last_flush_time = self._last_flush_time or time.monotonic()
        is_due = time.monotonic() - self._last_flush_time >= min_interval
        if not is_due or not any(map(len, self.pending_batches)):
            return False
        request, batch = self._request, concatenate_batches(self.pending_batches)
        cells, cell_indices = np.unique(batch.cell, return_inverse=True)
        messages = request.provenance.environment.redact_messages(batch.messages)
        redact_text = request.provenance.environment.redact_text
        observed = {
            "labels": self._observed_labels,
            "files": [file._replace(path=redact_text(file.path)) for file in self._input_files],
            "platform": self._platform,
        }
        part = PartFile(
            request.timestamp_ns,
            request.generation,
            request.source.digest,
            [self._cells[cell] for cell in cells],
            request.estimator_digests,
            replace(batch, cell=cell_indices.astype(np.int32), messages=messages),
            observed if self._observed_labels else {},
        )
        if len(self._input_files) > _MAX_REPEATED_FILES:
            self._input_files.clear()
        self._written_paths.append(part.write_file(self._study_directory))
        self.pending_batches.clear()
        self._last_flush_time = time.monotonic()
        return True


class _ProgressBar(tqdm):
    monitor_interval = 0  # tqdm's monitor thread would make it unsafe to fork workers


def _create_progress_bar(name: str, fit_count: int, enabled: bool) -> tqdm:
    # Non-interactive output usually goes to a log file, so it is updated less often.
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    return _ProgressBar(
        desc=name,
        total=fit_count,
        unit=" fits",
        unit_scale=True,
        disable=not enabled,
        miniters=1,
        delay=0.5,
        mininterval=0.2 if is_interactive else 10.0,
    )


@contextmanager
def _handle_sigterm() -> Iterator[None]:
    """Raise SystemExit on SIGTERM, so that finished fits are stored and the workers stop.

    An existing handler, such as a launcher's, is not replaced.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
