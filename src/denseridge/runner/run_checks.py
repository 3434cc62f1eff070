"""Checks on a run's first results, which stop it before faulty code stores many records."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from denseridge.core.record_batch import find_differing_outputs
from denseridge.core.status import Status
from denseridge.errors import AllFitsFailedError, InputError
from denseridge.runner.fit_comparison import FitIndex, OutputValues, find_primary_differences
from denseridge.storage.request import RunRequest
from denseridge.workers.task import Task, TaskResult
from denseridge.workers.work_items import WorkItem

logger = logging.getLogger(__name__)

_MIN_FAILED_FITS, _MIN_FAILED_TRIALS = 20, 5
_CHECKED_CELL_COUNT = 4


class NondeterminismError(InputError):
    """The randomness of a fit does not come from the study's seed and its replication."""


class EarlyFailureCheck:
    """Stops a run whose first fits all fail."""

    def __init__(self, fit_count: int) -> None:
        self._remaining_fit_count = fit_count
        self._failed_fit_count = 0
        self._failed_trials: set[int] = set()
        self._traceback: str | None = None

    def check_result(self, result: TaskResult) -> bool:
        """Return whether a fit succeeded. Raise AllFitsFailedError if too many failed first."""
        batch = result.batch
        if (batch.status <= Status.WARNED).any():
            return True
        failed_mask = batch.status == Status.FAILED
        self._remaining_fit_count -= len(batch)
        self._failed_fit_count += int(np.count_nonzero(failed_mask))
        self._failed_trials.update(batch.unit[failed_mask].tolist())
        self._traceback = self._traceback or result.first_traceback
        has_reached_threshold = (
            self._failed_fit_count >= _MIN_FAILED_FITS
            and len(self._failed_trials) >= _MIN_FAILED_TRIALS
        )
        if has_reached_threshold or (self._failed_fit_count and not self._remaining_fit_count):
            raise AllFitsFailedError(
                f"The first {self._failed_fit_count} fits all failed, so the run stopped and "
                "stored nothing (stop_early=false disables this check). "
                f"The first error:\n\n{self._traceback}"
            )
        return False


class DeterminismCheck:
    """Computes a few fits of plug-in code a second time, separately and in a different order.

    Unseeded draws, state kept between calls and wrongly shared designs all cause a difference.
    """

    def __init__(self, request: RunRequest, work_items: Sequence[WorkItem]) -> None:
        self._request = request
        check_items = _select_check_items(request, work_items)
        self.task = Task(check_items, is_determinism_check=True) if check_items else None
        self._trial_indices = [item.trial_indices[0] for item in check_items]
        self._checked_fits = {
            FitIndex(item.cells[0], estimator, int(item.trial_indices[0]))
            for item in check_items
            for estimator in item.estimators
        }
        self._first_values: dict[FitIndex, OutputValues] = {}
        self._unstable_names: set[str] = set()
        self._output_names: dict[int, set[str]] = defaultdict(set)  # by estimator

    def check_result(self, result: TaskResult) -> None:
        """Raise NondeterminismError if a checked fit differs from its first computation."""
        batch = result.batch
        is_candidate = np.isin(batch.unit, self._trial_indices) & (batch.status <= Status.WARNED)
        for name, column in batch.values.items() if is_candidate.any() else ():
            has_value = ~np.isnan(column).reshape(len(batch), -1).all(axis=1)
            for estimator in np.unique(batch.estimator[has_value]).tolist():
                self._output_names[estimator].add(name)
        for row in np.flatnonzero(is_candidate).tolist():
            if (fit := FitIndex.from_batch(batch, row)) not in self._checked_fits:
                continue
            values = batch.get_row(row)
            first_values = self._first_values.setdefault(fit, values)
            output_attrs = batch.outputs | self._request.display.output_attrs
            output_names = self._output_names[fit.estimator]
            if names := find_primary_differences(first_values, values, output_attrs, output_names):
                raise self._make_error(fit, names[0])
            for name in find_differing_outputs(first_values, values):
                if name not in self._unstable_names:
                    self._unstable_names.add(name)
                    logger.warning(
                        "The output %s of %s differs between two computations of the same fit. "
                        "Unless it is a timing, take its randomness from `rng`.",
                        name,
                        fit.get_label(self._request),
                    )

    def _make_error(self, fit: FitIndex, output_name: str) -> NondeterminismError:
        request, label = self._request, fit.get_label(self._request)
        components = [(label, request.estimators[label]), ("the process", request.source)]
        plugins = " or ".join(name for name, definition in components if definition.plugin_names)
        return NondeterminismError(
            f"{label} gave two different values of {output_name} at "
            f"{fit.format_location(request)}, so the run stopped and stored nothing. Either "
            f"{plugins} draws from an unseeded generator, or it keeps state between calls. Take "
            "all randomness from the `rng`, `streams` or `design.seed` that it receives."
        )


def _select_check_items(request: RunRequest, work_items: Sequence[WorkItem]) -> list[WorkItem]:
    """Return a few work items of one cell and one trial each that involve plug-in code."""
    definitions = list(request.estimators.values())
    check_items: list[WorkItem] = []
    for item in work_items:
        if len(check_items) >= 2 * _CHECKED_CELL_COUNT:
            break
        estimators = [index for index in item.estimators if definitions[index].plugin_names]
        if request.source.plugin_names:
            estimators = estimators or item.estimators[:1]
        if estimators:
            cell_offsets = np.linspace(len(item.cells) - 1, 0, _CHECKED_CELL_COUNT).round()
            cells = [item.cells[int(offset)] for offset in dict.fromkeys(cell_offsets)]
            # The second trial, if there is one, and then the first trial in several cells.
            check_items.append(WorkItem(cells[:1], estimators, item.trial_indices[:2][-1:]))
            check_items += [WorkItem([cell], estimators, item.trial_indices[:1]) for cell in cells]
    return check_items
