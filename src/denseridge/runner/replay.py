"""Recompute one replication or date of a stored study, in this process with the current code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from denseridge.core.grid import Value, list_grid_cells
from denseridge.core.reproducibility import ensure_reproducibility
from denseridge.core.study_types import StudyType
from denseridge.core.trials import Trials
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.plugins.builder import ComponentBuilder
from denseridge.runner.stored_jobs import list_plugin_directories, load_stored_job
from denseridge.storage.request_log import RequestLog
from denseridge.storage.stored_grid import StoredAxis, get_cell_key
from denseridge.storage.sweep_directory import list_study_directories


@dataclass
class ReplayedCell:
    """One cell of a replay.

    Attributes
    ----------
    cell : dict
        The value of each axis, and the scalar settings of its scenarios.
    data : Truth or any
        The methods' input. None if the cell has none for this trial, or if generating it failed.
    fits : dict
        Each method's return value, by label.
    values : dict
        The outputs that the cube stores, by label.
    errors : dict
        The exception of each method that failed, by label.
    """

    cell: dict[str, Value]
    data: Any
    fits: dict[str, Any]
    values: dict[str, Mapping[str, Any]]
    errors: dict[str, BaseException]


@dataclass(frozen=True)
class Replay:
    """One recomputed replication or date of a study.

    Attributes
    ----------
    cells : list of ReplayedCell
        The cells, in grid order.
    changes : list of str
        The differences between the current code and the code that computed the stored results.

    Examples
    --------
    >>> import denseridge as dr
    >>> functions = {"generate": lambda rng, n: rng.normal(size=n), "methods": {"size": len}}
    >>> _ = dr.simulate(**functions, grid={"n": [2, 3]}, replications=5, output="sizes")
    >>> dr.replay("sizes", 0, **functions).sel(n=3).fits
    {'size': 3}
    """

    cells: list[ReplayedCell]
    changes: list[str]

    def sel(self, **values: Value) -> ReplayedCell:
        """Return the single cell that has these axis values.

        Parameters
        ----------
        **values
            A value for each axis that varies, as in ``n=60``.

        Returns
        -------
        ReplayedCell
            The methods' input ``data``, and their ``fits``, stored ``values`` and ``errors`` by
            label.
        """
        matches = [cell for cell in self.cells if values.items() <= cell.cell.items()]
        if len(matches) != 1:
            raise InputError(f"{len(matches)} cells match {values}. Pass one value for each axis.")
        return matches[0]


def parse_month_index(date: str) -> int:
    """Return the trial index of a date such as 2020-04 or 2020Q2, in months since January 1970."""
    try:
        first_day = pd.Period(date).start_time
    except (ValueError, AttributeError):
        raise InputError(
            f"date must be a period such as 2020-04 or 2020Q2, got '{date}'."
        ) from None
    return 12 * (first_day.year - 1970) + first_day.month - 1


def replay_trial(
    study_directory: Path,
    replication_or_date: int | str,
    estimators: Sequence[str] | None,
    objects: Mapping[str, Any],
) -> Replay:
    """Recompute one trial in every cell, each estimator from the latest request that covers it.

    `estimators` is None for all labels. `objects` are the in-memory objects, by target.
    """
    if (study_directories := list_study_directories(study_directory)) != [study_directory]:
        raise InputError(
            f"{study_directory} is a sweep. Replay one of its studies, such as "
            f"{study_directories[0]}."
        )
    request_log = RequestLog.from_directory(study_directory)
    study_type = request_log.latest_request.study_type
    trial_index = _parse_trial_index(replication_or_date, study_type)
    matching_requests = [
        request
        for request in reversed(request_log.requests)
        if trial_index in request.trial_indices
    ]
    if not matching_requests:
        raise InputError(f"The study has no {study_type.trial_dim} {replication_or_date}.")
    for label in set(estimators or ()) - set(request_log.labels):
        raise make_unknown_name_error("estimator", label, request_log.labels)
    builder = ComponentBuilder(list_plugin_directories(request_log.requests), objects)
    axes = [StoredAxis(name, request_log.requests) for name in request_log.grid]
    cells_by_key = {
        get_cell_key(axes, cell): _create_cell(cell)
        for cell in list_grid_cells(request_log.grid, request_log.scenarios)
    }
    changes: list[str] = []
    for request in matching_requests:
        cells = [  # A cell is discarded if a later request changed the type of its value.
            cells_by_key.get(get_cell_key(axes, cell)) or _create_cell(cell)
            for cell in list_grid_cells(request.grid)
        ]
        labels = [
            label
            for label in request_log.get_current_labels(request)
            if label in (estimators or request_log.labels)
            and not all(label in cell.values or label in cell.errors for cell in cells)
        ]
        if not labels:
            continue
        job, job_changes = load_stored_job(
            study_directory, request.select_estimators(labels), builder=builder
        )
        changes += job_changes
        with builder.activate_importer(), ensure_reproducibility():
            _fill_cells(cells, labels, job.trials, trial_index)
    return Replay(list(cells_by_key.values()), list(dict.fromkeys(changes)))


def _create_cell(values: Mapping[str, Any]) -> ReplayedCell:
    scalars = {name: value for name, value in values.items() if not isinstance(value, list | dict)}
    return ReplayedCell(scalars, None, {}, {}, {})


def _parse_trial_index(replication_or_date: int | str, study_type: StudyType) -> int:
    if (study_type.trial_dtype == "int64") == isinstance(replication_or_date, str):
        raise InputError(
            f"This study is replayed by {study_type.trial_dim}: pass --{study_type.trial_dim}."
        )
    if isinstance(replication_or_date, str):
        return parse_month_index(replication_or_date)
    return replication_or_date


def _fill_cells(
    cells: Sequence[ReplayedCell], labels: Sequence[str], trials: Trials, trial_index: int
) -> None:
    """Evaluate one trial and add its results to `cells`, without replacing existing results."""
    for record in trials.evaluate_trial(range(len(cells)), range(len(labels)), trial_index):
        cell, label = cells[record.cell], labels[record.estimator]
        cell.data = getattr(record.trial_input, "data", record.trial_input)
        if record.result is not None:
            cell.fits.setdefault(label, record.result)
        if record.values:
            cell.values.setdefault(label, record.values)
        if record.error is not None:
            cell.errors.setdefault(label, record.error)
