"""An in-memory backtest that also forecasts from the origin of the target's last value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from denseridge.core.records import Record
from denseridge.core.trials import Trials
from denseridge.errors import InputError, format_truncated_list
from denseridge.forecasting.backtest import notes
from denseridge.forecasting.backtest.ar_benchmark import compute_ar_forecasts
from denseridge.forecasting.backtest.cell import Cell
from denseridge.forecasting.backtest.explanation import Explanation
from denseridge.forecasting.backtest.linear_terms import extract_linear_terms
from denseridge.forecasting.backtest.window import Window
from denseridge.linalg.arrays import Array, Indices


@dataclass(eq=False)
class ForecastSeries:
    """One target's current forecast at one horizon, and the same method's past forecasts.

    Attributes
    ----------
    cell : Cell
    cell_index : int
        The index of `cell` in `trials`.
    origin : int
        The period index of the target's last value.
    forecast, floor : float
        The floor is the lowest possible outcome, or minus infinity.
    periods : array of int
        Consecutive past periods, up to the origin.
    forecasts, actuals, benchmarks : array
        The values for `periods`, with NaN where there is none. The benchmark is AR.
    warning_messages : list of str
        The current fit's warning, and a summary of the past fits that failed.
    """

    trials: Trials
    cell_index: int
    cell: Cell
    periods: Indices
    forecasts: Array
    actuals: Array
    failure_messages: list[str] = field(default_factory=list)

    @property
    def origin(self) -> int:
        return self.cell.history.last_index

    @cached_property
    def record(self) -> Record:
        """The record of the trial at `origin`. Raises InputError if the fit fails."""
        horizon = self.cell.settings.horizon
        trial_index = self.cell.history.get_trial_index(self.origin + horizon)
        (record,) = self.trials.evaluate_trial([self.cell_index], [0], trial_index)
        if not record.values or math.isinf(record.values["forecast"]):
            cause = record.message or "the forecast is infinite."
            raise InputError(f"The fit at horizon {horizon} failed: {cause}") from record.error
        return record

    @property
    def forecast(self) -> float:
        return float(self.record.values["forecast"])

    @property
    def floor(self) -> float:
        return self.cell.history.target.get_floor(self.origin)

    @cached_property
    def benchmarks(self) -> Array:
        is_scored, values = ~np.isnan(self.actuals), np.full(len(self.periods), np.nan)
        values[is_scored] = compute_ar_forecasts(
            self.cell, self.periods[is_scored] - self.cell.settings.horizon
        )
        return values

    @property
    def warning_messages(self) -> list[str]:
        horizon_text, messages = f"at horizon {self.cell.settings.horizon}", []
        if self.record.message:
            messages.append(f"The fit {horizon_text} warned: {self.record.message}")
        if self.failure_messages:
            messages.append(
                f"{len(self.failure_messages)} past fits {horizon_text} failed: "
                f"{self.failure_messages[0]}"
            )
        return messages

    @property
    def training_row_count(self) -> int:
        """The number of training rows at `origin`."""
        return self._window.n

    @cached_property
    def used_series(self) -> list[str]:
        """The names of the series, other than the target, that affect the forecast."""
        history = self.cell.history
        if (explanation := self.explain_forecast()) is None:
            used_names = {
                history.predictor_matrix.series[column] for column in self._window.used_columns
            }
        else:
            active_terms = np.flatnonzero(explanation.is_known & (explanation.weights != 0))
            used_names = {explanation.series[term] for term in active_terms}
        return [name for name in history.predictor_names if name in used_names]

    @property
    def imputed_counts(self) -> dict[str, int]:
        """The number of missing values in the window, for each used series that has any."""
        missing_counts = self._window.count_missing_values()
        return {name: missing_counts[name] for name in self.used_series if missing_counts[name]}

    @cached_property
    def unusable_series(self) -> dict[str, str]:
        """The reason for each series that `exclude` or the window's checks kept out of the fit."""
        settings, used_names = self.cell.settings, set(self.used_series)
        reasons = {name: "excluded" for name in settings.exclude if name != settings.target}
        window_reasons = self._window.get_exclusion_reasons()
        return reasons | {
            name: reason for name, reason in window_reasons.items() if name not in used_names
        }

    @property
    def unused_series(self) -> dict[str, str]:
        """The reason for each other series that does not affect the forecast."""
        settings, used_names = self.cell.settings, set(self.used_series)
        return {
            name: self.unusable_series.get(name, "no weight in the fit")
            for name in (*settings.exclude, *self.cell.history.predictor_names)
            if name != settings.target and name not in used_names
        }

    def explain_forecast(self) -> Explanation | None:
        """Return the forecast as named terms, or None if the fit is not affine."""
        terms = extract_linear_terms(self.record.result, self._window, self.cell.settings.lags)
        return None if terms is None else Explanation.from_terms(terms, self.origin)

    @property
    def _window(self) -> Window:
        return self.record.trial_input.design


def validate_forecast_cells(cells: Sequence[Cell]) -> None:
    """Raise InputError if a cell cannot forecast from its target's last value."""
    for cell in cells:
        history, settings = cell.history, cell.settings
        if history.last_index < cell.first_origin:
            raise cell.make_short_history_error(0)
        if cell.get_training_rows(history.last_index) is None:
            missing_ranges = format_truncated_list(notes.list_missing_ranges(cell)[::-1])
            raise InputError(
                f"'{settings.target}' has no value in {missing_ranges}, which leaves too few "
                f"training pairs for {settings.lags} lags at horizon {settings.horizon}."
            )


def compute_forecast_series(
    trials: Trials, cells: Sequence[Cell], lookback_periods: int | None
) -> list[ForecastSeries]:
    """Return the forecast series of each cell, for the only method of `trials`.

    Each covers the last `lookback_periods` periods, or all periods if that is None.
    """
    series_list: list[ForecastSeries] = []
    cells_by_trial: dict[int, list[int]] = {}
    for cell_index, cell in enumerate(cells):
        history = cell.history
        start = 0 if lookback_periods is None else history.last_index + 1 - lookback_periods
        periods = np.arange(max(start, 0), history.last_index + 1)
        forecasts, actuals = np.full((2, len(periods)), np.nan)
        series_list.append(ForecastSeries(trials, cell_index, cell, periods, forecasts, actuals))
        # Evaluate the current origin first, so that an unusable method fails early.
        series_list[-1].record  # noqa: B018
        for period in periods.tolist():
            if not math.isnan(cell.get_actual(period)):
                cells_by_trial.setdefault(history.get_trial_index(period), []).append(cell_index)
    for trial_index in sorted(cells_by_trial):
        for record in trials.evaluate_trial(cells_by_trial[trial_index], [0], trial_index):
            series = series_list[record.cell]
            index = series.cell.history.get_period_index(trial_index) - series.periods[0]
            if record.trial_input is not None:
                series.actuals[index] = record.trial_input.facts["actual"]
            if record.values:
                series.forecasts[index] = record.values["forecast"]
            elif record.error is not None:
                series.failure_messages.append(str(record.message))
    return series_list
