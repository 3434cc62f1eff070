"""The target of a forecast: its form, its units and the regression's response."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from denseridge.data import Panel, plainly_trends, transform_series
from denseridge.data.settings import format_setting
from denseridge.data.transforms import LOG_CODES
from denseridge.errors import InputError
from denseridge.linalg.arrays import Array, Indices

_TRANSFORM_DESCRIPTIONS = {
    1: "its value",
    2: "its one-{period} change",
    3: "its second difference",
    4: "its logarithm",
    5: "its one-{period} growth, in percent (100 × the change in its logarithm)",
    6: "the change in its one-{period} growth, in percentage points",
    7: "the change in its one-{period} percentage change, in percentage points",
}
_FORM_DESCRIPTIONS = {
    "growth": "its average growth over the horizon, in percent per year (log differences)",
    "level": "its level, in the file's units",
    "cumulative": "its sum over the horizon, in the file's units",
    "change": "its change over the horizon, in the file's units",
}


def shift_values(values: Array, periods: int) -> Array:
    """Return `values` lagged by `periods` rows, padded with NaN."""
    shifted_values = np.full_like(values, np.nan)
    shifted_values[periods:] = values[: max(len(values) - periods, 0)]
    return shifted_values


class Target:
    """A series in the form in which it is forecast.

    Arrays have one entry per period of the panel. Except in `bridged_steps`, no entry depends on
    a later period.

    Parameters
    ----------
    panel : Panel
    name : str
        The series.
    form : str
        As in `BacktestSettings`.

    Attributes
    ----------
    levels : array
        The file's values.
    steps : array
        The one-period series whose latest values are the lags.
    is_differenced : bool
        Whether the steps are changes in the file's units.
    units : str
        A description of the quantity that is forecast.
    """

    def __init__(self, panel: Panel, name: str, form: str) -> None:
        series, code = panel.series(name), panel.codes[name]
        is_untransformed = form not in ("growth", "change") and name not in panel.coded
        if is_untransformed and plainly_trends(series):
            raise InputError(
                f"'{name}' has a clear trend, but a series without a transformation code is "
                "assumed to be stationary. To forecast its growth, use "
                f"{format_setting('transforms', f'{name}:5')}. Code 2 forecasts its level from its "
                "first differences, and code 1 leaves it untransformed."
            )
        self.name, self._code, self._periods_per_year = name, code, panel.periods_per_year
        if form == "auto":
            form = "growth" if code in LOG_CODES else "level"
        self.form = form
        self.levels: Array = series.to_numpy()
        self.is_differenced = self.form == "change" or (self.form == "level" and code != 1)
        if self.form == "growth" and len(non_positive_values := series[series <= 0]):
            raise InputError(
                f"form=growth requires positive values, but '{name}' is "
                f"{non_positive_values.iloc[0]:g} in {non_positive_values.index[0]}. "
                f"Use {format_setting('form', 'change')}, or level."
            )
        self._series = series
        self.steps = self._compute_steps(series)
        period_name = "month" if panel.periods_per_year == 12 else "quarter"
        self.units = _FORM_DESCRIPTIONS.get(self.form) or _TRANSFORM_DESCRIPTIONS[code].format(
            period=period_name
        )

    def _compute_steps(self, series: pd.Series) -> Array:
        if self.form == "transformed":
            return transform_series(series, self._code).to_numpy() * (100 if self._code >= 5 else 1)
        if self.form == "growth" or self.is_differenced:
            return self._compute_change(series, 1)
        return series.to_numpy()

    def _compute_change(self, series: pd.Series, periods: int) -> Array:
        values = series.to_numpy()
        if self.form == "growth":
            values = 100 * self._periods_per_year * np.log(values)
        return values - shift_values(values, periods)

    @cached_property
    def bridged_steps(self) -> Array:
        """The steps, after linear interpolation of the missing levels or their logarithms.

        An interpolated entry depends on the next observed value. See `last_known_index`.
        """
        series = self._series
        if self.form == "growth" or (self.form == "transformed" and self._code in LOG_CODES):
            interpolated = np.exp(np.log(series).interpolate(limit_area="inside"))
        else:
            interpolated = series.interpolate(limit_area="inside")
        return self._compute_steps(series.fillna(interpolated))

    @cached_property
    def last_known_index(self) -> Indices:
        """For each origin, the index of the latest observed value.

        `bridged_steps` is known at that origin only up to this index.
        """
        return np.maximum.accumulate(
            np.where(np.isnan(self.levels), -1, np.arange(len(self.levels)))
        )

    def compute_response(self, horizon: int) -> Array:
        """Return the regression's response at `horizon`, indexed by the period forecast."""
        if self.form == "growth":
            return self._compute_change(self._series, horizon) / horizon
        if self.is_differenced:
            return self._compute_change(self._series, horizon)
        return self.aggregate_steps(self.steps, horizon)

    def aggregate_steps(self, steps: Array, horizon: int) -> Array:
        """Return the response at `horizon` that `steps` imply, indexed by the period forecast."""
        if not (self.is_differenced or self.form in ("growth", "cumulative")):
            return steps
        total = sum((shift_values(steps, age) for age in range(1, horizon)), steps)
        return total / horizon if self.form == "growth" else total

    @property
    def spans_horizon(self) -> bool:
        """Whether the forecast is a growth rate, change or sum over all periods of the horizon."""
        return self.form in ("growth", "change", "cumulative")

    @property
    def adds_level(self) -> bool:
        """Whether a forecast is the level at the origin plus the response."""
        return self.form == "level" and self.is_differenced

    def get_base_level(self, origin: int) -> float:
        """Return the offset that converts a response from `origin` to the forecast's units."""
        return float(self.levels[origin]) if self.adds_level else 0.0

    def get_floor(self, origin: int) -> float:
        """Return the lowest outcome that keeps the series non-negative.

        This is minus infinity if the series has been negative by `origin`, or if its form implies
        no bound.
        """
        is_value = self.form in ("level", "cumulative") or (
            self.form == "transformed" and self._code == 1
        )
        if origin >= self._first_negative_index or not (is_value or self.form == "change"):
            return -math.inf
        return 0.0 if is_value else -float(self.levels[origin])

    @cached_property
    def _first_negative_index(self) -> int:
        return int(np.append(self.levels < 0, True).argmax())

    def is_valid_origin(self, origin: int) -> bool:
        """Return whether the response from `origin` is defined."""
        needs_origin_level = self.is_differenced or self.form == "growth"
        return not (needs_origin_level and math.isnan(self.levels[origin]))

    def get_past_responses(self, origin: int, horizon: int) -> Array:
        """Return, for each period up to `origin`, the response that would repeat its outcome."""
        if self.is_differenced:
            return self.levels[: origin + 1] - self.levels[origin]
        return self.compute_response(horizon)[: origin + 1]
