"""Describe the missing fits of a request as Cartesian products of cells, estimators and trials."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class WorkItem:
    """The fits for every combination of `cells`, `estimators` and `trial_indices`.

    `cells` and `estimators` are indices into those of the request.
    """

    cells: list[int]
    estimators: list[int]
    trial_indices: NDArray[np.int64]

    def __len__(self) -> int:
        return self.fits_per_trial * len(self.trial_indices)

    def exclude_fits(self, cells: Any, estimators: Any, trial_indices: Any) -> "list[WorkItem]":
        """Return work items for the fits that the three parallel arrays do not list."""
        axes = np.array(self.cells), np.array(self.estimators), self.trial_indices
        remaining_mask = np.ones([len(axis) for axis in axes], dtype=bool)
        sorters = [np.argsort(axis) for axis in axes]
        completed_by_axis = zip(axes, sorters, (cells, estimators, trial_indices), strict=True)
        remaining_mask[
            tuple(
                sorter[np.searchsorted(axis, values, sorter=sorter)]
                for axis, sorter, values in completed_by_axis
            )
        ] = False
        return [
            WorkItem(
                [self.cells[i] for i in item.cells],
                [self.estimators[i] for i in item.estimators],
                item.trial_indices,
            )
            for item in plan_work_items(remaining_mask, self.trial_indices)
        ]

    @property
    def fits_per_trial(self) -> int:
        return len(self.cells) * len(self.estimators)


def plan_work_items(
    missing_mask: NDArray[np.bool_], trial_indices: NDArray[np.int64]
) -> list[WorkItem]:
    """Return work items that cover each true entry of `missing_mask` exactly once.

    `missing_mask` has the shape (cells, estimators, trials).
    """
    if missing_mask.size == 0:
        return []
    boundaries = (
        np.flatnonzero((missing_mask[:, :, 1:] != missing_mask[:, :, :-1]).any(axis=(0, 1))) + 1
    )
    trials_by_pattern = defaultdict(list)
    for start, stop in pairwise([0, *boundaries, len(trial_indices)]):
        trials_by_pattern[missing_mask[:, :, start].tobytes()].append(trial_indices[start:stop])
    work_items = []
    for pattern, segments in trials_by_pattern.items():
        cells_by_estimators = defaultdict(list)
        pattern_mask = np.frombuffer(pattern, dtype=bool).reshape(missing_mask.shape[:2])
        for cell, row in enumerate(pattern_mask):
            if row.any():
                cells_by_estimators[tuple(np.flatnonzero(row).tolist())].append(cell)
        work_items += [
            WorkItem(cells, list(estimators), np.concatenate(segments))
            for estimators, cells in cells_by_estimators.items()
        ]
    return work_items
