"""Notes on the data and settings behind a forecast or backtest."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from denseridge.data import Panel, plainly_trends
from denseridge.data.settings import format_setting
from denseridge.errors import format_truncated_list
from denseridge.forecasting.backtest.cell import Cell
from denseridge.forecasting.backtest.publication import MAX_INFERRED_LAG

REVISED_DATA_NOTE = "Pseudo out-of-sample on revised data: past forecasts use this file's values."
_OUTLIER_NOTES = {
    "clip": "Outliers are clipped, but actual values never are.",
    "keep": "Outliers are kept as they are.",
    "blank_full_sample": "Outliers, actual values among them, are blanked by bounds from the whole "
    "sample, which looks ahead.",
}


class TargetNote(NamedTuple):
    """A sentence about one or more targets: `prefix`, then their names, then `predicate`."""

    targets: tuple[str, ...]
    predicate: str
    prefix: str = ""

    def __str__(self) -> str:
        subject = format_truncated_list(list(self.targets))
        if len(self.targets) > 1:
            subject = f"each of {subject}" if self.prefix else f"Each of {subject}"
        return f"{self.prefix}{subject} {self.predicate}"


Note: TypeAlias = str | TargetNote


def _format_period_count(cell: Cell, count: int) -> str:
    period_name = "month" if cell.history.periods_per_year == 12 else "quarter"
    return f"{count} {period_name}{'' if count == 1 else 's'}"


def build_backtest_notes(cells: Sequence[Cell], uses_blend: bool) -> list[str]:
    """Return the notes on the targets' units, followed by those of `build_caveats`."""
    notes = [*describe_units(cells), *build_caveats(cells, uses_blend)]
    return [str(note) for note in notes]


def describe_units(cells: Sequence[Cell]) -> list[TargetNote]:
    """Return one note for each group of targets that are forecast in the same units."""
    return _group_target_notes(cells, lambda cell: [f"is forecast as {cell.history.target.units}."])


def build_caveats(cells: Sequence[Cell], uses_blend: bool) -> list[Note]:
    """Return the notes on the settings, followed by the warnings about the data.

    `uses_blend` is true if one of the methods is Blend without a limit on its `memory`.
    """
    distinct_cells = list({cell.history: cell for cell in cells}.values())
    setting_notes = [_describe_window(cell, uses_blend) for cell in distinct_cells]
    if len({cell.settings.target for cell in distinct_cells}) == 1:
        setting_notes += map(_describe_publication_lags, distinct_cells)
    else:
        setting_notes.append(
            "Each target uses the other series as they were known when it was published."
        )
    return [
        REVISED_DATA_NOTE,
        *dict.fromkeys(setting_notes),
        *_collect_data_warnings(distinct_cells),
    ]


def _describe_window(cell: Cell, uses_blend: bool) -> str:
    history, settings = cell.history, cell.settings
    window_text = "The window expands"
    if history.window is not None:
        limit_prefix = "" if settings.min_window >= history.window else "up to "
        length_text = _format_period_count(cell, history.window)
        window_text = f"Windows roll over {limit_prefix}{length_text}"
        if uses_blend:
            window_text += "; Blend also uses the years before"
    return f"{window_text}. {_OUTLIER_NOTES[settings.outliers]}"


def _describe_publication_lags(cell: Cell) -> str:
    delayed_series = [f"{name} ({delay})" for name, delay in cell.history.delays.items() if delay]
    lags_text = format_truncated_list(delayed_series) or "none"
    return f"Publication lags behind the target, applied at every origin: {lags_text}."


def build_data_warnings(*cells: Cell) -> list[str]:
    """Return the warnings about the data of `cells`."""
    return [str(note) for note in _collect_data_warnings(cells)]


def _collect_data_warnings(cells: Sequence[Cell]) -> list[Note]:
    # Warnings change no forecast, so they may depend on data after an origin.
    notes: list[Note] = [*cells[0].history.panel.notes]
    notes += _group_target_notes(cells, _iter_target_warnings)
    notes += [
        describe_bridging(cell)
        for cell in cells
        if cell.settings.bridge and list_missing_ranges(cell)
    ]
    notes += [note for cell in cells for note in _iter_predictor_warnings(cell)]
    return list(dict.fromkeys(notes))


def _group_target_notes(
    cells: Sequence[Cell], get_predicates: Callable[[Cell], Iterable[str]]
) -> list[TargetNote]:
    """Return one note per distinct predicate, with all the targets to which it applies."""
    targets_by_predicate: dict[str, dict[str, None]] = {}
    for cell in cells:
        for predicate in get_predicates(cell):
            targets_by_predicate.setdefault(predicate, {})[cell.settings.target] = None
    return [
        TargetNote(tuple(targets), predicate) for predicate, targets in targets_by_predicate.items()
    ]


def _iter_target_warnings(cell: Cell) -> Iterator[str]:
    history = cell.history
    if history.is_aggregated:
        yield (
            "is quarterly, so horizons and lags count quarters, and monthly series enter as their "
            "means over the three months up to each of its values."
        )
    if missing_ranges := list_missing_ranges(cell):
        qualifier = "as their outcome " if cell.settings.bridge else ""
        yield (
            f"has no value in {format_truncated_list(missing_ranges)}. "
            f"Past forecasts that need one {qualifier}are left out."
        )
    if history.last_index < len(history.panel.values) - 1:
        yield (
            f"ends in {history.get_period(history.last_index)}, before the file does. "
            "Horizons count from its latest value, and no series' later values are used."
        )


def _iter_predictor_warnings(cell: Cell) -> Iterator[str]:
    history = cell.history
    if names := [name for name in history.discontinued_series if name in history.delays]:
        threshold_text = _format_period_count(cell, MAX_INFERRED_LAG)
        yield (
            f"Taken as discontinued, for ending over {threshold_text} early: "
            f"{format_truncated_list(names)}. If one is only published late, use "
            f"{format_setting('publication_lags', 'NAME:5')}."
        )
    if names := [name for name in _find_trending_series(history.panel) if name in history.delays]:
        yield (
            f"Used as they are, though they plainly trend: {format_truncated_list(names)}. "
            f"For growth rates, use {format_setting('transforms', 'NAME:5')}."
        )


@lru_cache(maxsize=1)
def _find_trending_series(panel: Panel) -> list[str]:
    uncoded_names = (series for series in panel.codes if series not in panel.coded)
    return [series for series in uncoded_names if plainly_trends(panel.values[series])]


def describe_non_targets(panel: Panel, targets: Collection[str]) -> list[str]:
    """Return a note that lists the series not in `targets`, or no note if there are none."""
    non_targets = [name for name in panel.codes if name not in targets]
    return [f"Not among the targets: {format_truncated_list(non_targets)}."] if non_targets else []


def describe_bridging(cell: Cell) -> TargetNote:
    """Return the note that missing values in the target's lags are interpolated."""
    predicate = "bridge the gap by a line between known values."
    return TargetNote((cell.settings.target,), predicate, prefix="The lags of ")


def list_missing_ranges(cell: Cell) -> list[str]:
    """Return the date ranges of missing values between the target's first and last value."""
    history = cell.history
    observed_indices = np.flatnonzero(~np.isnan(history.target.levels))
    breaks = np.flatnonzero(np.diff(observed_indices) > 1)
    runs = zip(observed_indices[breaks] + 1, observed_indices[breaks + 1] - 1, strict=True)
    return [" to ".join(dict.fromkeys(str(history.get_period(end)) for end in run)) for run in runs]
