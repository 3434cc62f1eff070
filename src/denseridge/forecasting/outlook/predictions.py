"""The forecast at one horizon with its interval and past accuracy."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from denseridge.forecasting.backtest import intervals
from denseridge.forecasting.backtest.forecast_series import ForecastSeries
from denseridge.forecasting.backtest.intervals import Floats


@dataclass(frozen=True)
class Prediction:
    """The forecast at one horizon.

    Attributes
    ----------
    horizon : int
        Periods after the target's latest value.
    date, period : str
        The period forecast, as "2025-09-01" and as "2025-09" or "2025Q3".
    forecast : float
    lower, upper : float or None
        The interval. None with too few past errors.
    past_errors : int
        The number of past forecasts from which the interval and the accuracy are computed.
    past_rmse, relative_msfe : float or None
        Their root mean squared error, and their mean squared error over AR's.
    training_rows : int
    used : list of str
        The series with weight in the fit.
    filled : dict
        The number of missing values in the window, for each used series that has any.
    left_out : dict
        The other series, each with the reason.
    """

    horizon: int
    date: str
    period: str
    forecast: float
    lower: float | None
    upper: float | None
    past_errors: int
    past_rmse: float | None
    relative_msfe: float | None
    training_rows: int
    used: list[str]
    filled: dict[str, int]
    left_out: dict[str, str]


class ForecastHistory(NamedTuple):
    """One horizon's forecasts, AR benchmarks and actual values, up to the period forecast."""

    horizon: int
    floor: float
    forecasts: Floats
    benchmarks: Floats
    actuals: Floats

    @classmethod
    def from_series(cls, series: ForecastSeries) -> "ForecastHistory":
        horizon = series.cell.settings.horizon
        first_period = series.origin + 1 - intervals.get_lookback_periods(horizon)
        rows = np.full((3, intervals.get_lookback_periods(horizon) + horizon), np.nan)
        periods = np.asarray(series.periods, dtype=int)
        past_values = np.array([series.forecasts, series.benchmarks, series.actuals])
        is_recent = periods >= first_period
        rows[:, periods[is_recent] - first_period] = past_values[:, is_recent]
        rows[0, -1] = series.forecast
        return cls(horizon, series.floor, *rows)

    def compute_interval(self, level: float) -> tuple[float, float]:
        """Return the bounds of the current forecast's interval, or NaN with too few past errors."""
        last_index = len(self.actuals) - 1
        half_widths = intervals.compute_half_widths(
            self.forecasts, self.actuals, self.horizon, level, last_index
        )
        lower, upper = intervals.compute_interval_bounds(
            self.forecasts[-1], half_widths[0], self.floor
        )
        return float(lower), float(upper)

    def compute_squared_errors(self) -> Floats:
        """Return the squared errors of the method (row 0) and of AR (row 1).

        The columns are the periods of `intervals.ERROR_WINDOW` in which the method has an error.
        """
        squared_errors = (self.actuals - np.array([self.forecasts, self.benchmarks])) ** 2
        squared_errors = squared_errors[:, -self.horizon - intervals.ERROR_WINDOW :]
        return squared_errors[:, ~np.isnan(squared_errors[0])]


def build_prediction(
    series: ForecastSeries, forecast_history: ForecastHistory, level: float
) -> tuple[Prediction, list[str]]:
    """Return the prediction, and notes on a missing interval or a forecast below the floor."""
    lower, upper = forecast_history.compute_interval(level)
    method_losses, benchmark_losses = forecast_history.compute_squared_errors()
    horizon, notes = forecast_history.horizon, []
    if math.isnan(lower):
        notes.append(
            f"No interval at horizon {horizon}: the history gives {len(method_losses)} past "
            f"errors, and a {100 * level:g}% interval needs {intervals.get_min_error_count(level)}."
        )
    if series.forecast < series.floor:
        notes.append(
            f"The forecast at horizon {horizon} takes the series below zero, where it has "
            "never been. The interval stops at zero."
        )
    has_benchmark, relative_msfe = ~np.isnan(benchmark_losses), None
    if (benchmark_loss := benchmark_losses[has_benchmark].sum()) > 0:
        relative_msfe = float(method_losses[has_benchmark].sum() / benchmark_loss)
    period = series.cell.history.get_period(series.origin + horizon)
    return Prediction(
        horizon=horizon,
        date=str(period.asfreq("D", "start")),
        period=str(period),
        forecast=float(series.forecast),
        lower=None if math.isnan(lower) else lower,
        upper=None if math.isnan(upper) else upper,
        past_errors=len(method_losses),
        past_rmse=float(np.sqrt(method_losses.mean())) if len(method_losses) else None,
        relative_msfe=relative_msfe,
        training_rows=series.training_row_count,
        used=series.used_series,
        filled=series.imputed_counts,
        left_out=series.unused_series,
    ), notes
