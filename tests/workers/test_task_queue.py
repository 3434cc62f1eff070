import numpy as np
import pytest

from denseridge.workers.task_queue import TaskQueue
from denseridge.workers.work_items import WorkItem


@pytest.mark.parametrize("shape", [(40, 1, 1), (1, 8, 1), (3, 3, 2)])
def test_few_replications_are_divided_among_all_workers(shape):
    cell_count, estimator_count, trial_count = shape
    task_queue = TaskQueue(
        [WorkItem([*range(cell_count)], [*range(estimator_count)], np.arange(trial_count))]
    )
    task_queue.worker_count = 8
    fit_counts, task_count = np.zeros(shape), 0
    while task_queue:
        [work_item] = task_queue.pop_task().work_items
        fit_counts[np.ix_(work_item.cells, work_item.estimators, work_item.trial_indices)] += 1
        task_count += 1
    assert task_count >= 8
    assert (fit_counts == 1).all()
