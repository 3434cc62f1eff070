"""Detect stored failures whose cause, such as a missing file, has since been removed."""

from collections.abc import Iterator

import numpy as np

from denseridge.core.grid import list_grid_cells
from denseridge.core.status import EXIT_PREFIX, SIGNAL_PREFIX, TIMEOUT_PREFIX, Status
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import ResultArrays
from denseridge.workers.task import Task
from denseridge.workers.work_items import WorkItem

_MAX_SAMPLE_SIZE = 100  # failures of each estimator
_SAMPLE_SECONDS = 0.5  # for all estimators, after one fit of each
# Crashes and timeouts are expensive to reproduce, so only `retry` recomputes them.
_RESOURCE_FAILURES = EXIT_PREFIX, SIGNAL_PREFIX, TIMEOUT_PREFIX, MemoryError.__name__


def find_ordinary_failures(arrays: ResultArrays, request: RunRequest) -> np.ndarray:
    """Return a mask of the shard's stored failures of user code, except crashes and timeouts."""
    labels = [label for label in request.estimators if label in request.user_code_labels]
    mask = (arrays.status == Status.FAILED) & arrays.get_requested_mask(request, labels, shard=True)
    excluded = [
        i
        for text, i in arrays.messages.items()
        if any(failure in text for failure in _RESOURCE_FAILURES)
    ]
    mask[mask] = ~np.isin(arrays.message[mask], excluded)
    return mask


def iter_sample_tasks(
    arrays: ResultArrays, request: RunRequest, failure_mask: np.ndarray
) -> Iterator[Task]:
    """Yield, for each label, a task that recomputes a sample of the fits in `failure_mask`."""
    rng = np.random.default_rng(0)
    cell_indices = arrays.get_cell_indices(list_grid_cells(request.grid))
    timeout = _SAMPLE_SECONDS / failure_mask.any(axis=(0, 2)).sum()
    for estimator_index, label in enumerate(request.estimators):
        label_index = arrays.labels.index(label)
        fits = rng.permutation(np.argwhere(failure_mask[cell_indices, label_index]))
        # Distinct messages come first, so that a frequent cause does not hide a rare one.
        messages = arrays.message[cell_indices[fits[:, 0]], label_index, fits[:, 1]]
        first_indices = np.sort(np.unique(messages, return_index=True)[1])
        fits = np.concatenate([fits[first_indices], np.delete(fits, first_indices, axis=0)])
        items = [
            WorkItem([cell], [estimator_index], arrays.trial_indices[[trial]])
            for cell, trial in fits[:_MAX_SAMPLE_SIZE].tolist()
        ]
        if items:
            yield Task(items, is_determinism_check=True, min_item_count=1, timeout=timeout)
