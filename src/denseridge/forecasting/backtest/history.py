"""A panel as NumPy arrays, in which each row contains only what was known at that origin."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from denseridge.data import Panel, outlier_bounds, transform_series
from denseridge.data.transforms import PERIODS_LOST
from denseridge.errors import make_unknown_name_error
from denseridge.forecasting.backtest.cache import LRUCache
from denseridge.forecasting.backtest.predictors import PredictorMatrix
from denseridge.forecasting.backtest.publication import resolve_publication_lags
from denseridge.forecasting.backtest.quarterly import aggregate_to_quarters, detect_quarterly_month
from denseridge.forecasting.backtest.settings import DEFAULT_WINDOWS, BacktestSettings
from denseridge.forecasting.backtest.target import Target
from denseridge.linalg.arrays import Array, Indices

T = TypeVar("T")

WINSORIZE_IQRS = 2.0


class History:
    """The data of one target and its predictors, shared by all lag orders and horizons.

    Periods are row indices of the panel. An origin is the period of the target's latest known
    value. No predictor is dated after the origin, and a predictor that is published later than
    the target is dated before it.

    Parameters
    ----------
    panel : Panel
    settings : BacktestSettings
        Its `lags` and `horizon` are ignored.
    shared_cache : dict, optional
        Histories of one panel that receive the same dict share their predictors.

    Attributes
    ----------
    panel : Panel
        Aggregated to quarters if `is_aggregated`, that is, for a quarterly target in a monthly
        file.
    target : Target
    steps, bridged_steps : array
        Those of `target`, with NaN in the first periods, which differencing removes from any
        series.
    predictor_matrix : PredictorMatrix
    predictor_columns : array of int
        The columns of `predictor_matrix` that belong to series other than the target.
    predictor_names : list of str
        The names of those series.
    delays : dict
        The number of periods by which each of them is published after the target.
    first_index, last_index : int
        The first origin at which lags can exist, and the period of the target's last value.
    window : int or None
        The length of the rolling window, or None for an expanding window.
    """

    def __init__(
        self,
        panel: Panel,
        settings: BacktestSettings,
        shared_cache: dict[Hashable, Any] | None = None,
    ) -> None:
        shared_cache = {} if shared_cache is None else shared_cache

        def get_or_compute(key: Hashable, compute: Callable[[], T]) -> T:
            if key not in shared_cache:
                shared_cache[key] = compute()
            return shared_cache[key]

        monthly_panel, series = panel, panel.series(settings.target)
        month = detect_quarterly_month(series) if panel.periods_per_year == 12 else None
        if month is not None:
            panel = get_or_compute(
                ("panel", month), lambda: aggregate_to_quarters(monthly_panel, month)
            )
        self.panel, self.is_aggregated = panel, month is not None
        self.target = Target(panel, settings.target, settings.form)
        for name in settings.exclude:
            if name not in panel.codes:
                raise make_unknown_name_error("series to exclude", name, panel.codes)
        included_names = [name for name in panel.codes if name not in settings.exclude]
        self.predictor_names = [name for name in included_names if name != settings.target]
        self.periods_per_year = panel.periods_per_year
        self.months_per_period = 12 // panel.periods_per_year
        self._first_period = panel.values.index[0]
        self._first_trial_index = self._first_period.asfreq("M", "start").ordinal
        self.last_index = int(np.flatnonzero(~np.isnan(self.target.levels))[-1])
        self.window: int | None = None
        if settings.window != "expanding":
            self.window = self.default_window if settings.window == "auto" else int(settings.window)
        self.clips_outliers = settings.outliers == "clip"
        self._blanks_outliers = settings.outliers == "blank_full_sample"
        self.max_missing = settings.max_missing
        self._lost_period_count = max(
            PERIODS_LOST[panel.codes[name]] for name in (settings.target, *self.predictor_names)
        )

        timing_key = "lags", month, repr(settings.publication_lags)
        lags, self.discontinued_series = get_or_compute(
            timing_key, lambda: resolve_publication_lags(panel.values, settings.publication_lags)
        )
        delays = {name: max(lags[name] - lags[settings.target], 0) for name in included_names}
        self.delays = {name: delays[name] for name in self.predictor_names}
        cleaning_key = month, settings.exclude, settings.outliers, self._lost_period_count
        transformed_series = get_or_compute(
            cleaning_key, lambda: {name: self._transform_series(name) for name in included_names}
        )
        self.predictor_matrix = get_or_compute(
            (cleaning_key, timing_key, lags[settings.target], settings.predictor_lags),
            lambda: PredictorMatrix(
                transformed_series, delays, settings.predictor_lags, len(panel.values)
            ),
        )
        self.predictor_columns = np.flatnonzero(
            [name != settings.target for name in self.predictor_matrix.series]
        )
        self.steps = self._clean_values(self.target.steps)
        self.first_index = int(np.isfinite(self.steps).argmax())
        self._responses: dict[int, Array] = {}
        self.fit_cache = LRUCache(2)  # for methods that reuse one fit at several origins

    @property
    def default_window(self) -> int:
        """The default window length: 120 months or 80 quarters."""
        return DEFAULT_WINDOWS[self.periods_per_year]

    @cached_property
    def bridged_steps(self) -> Array:
        """The steps, with missing levels interpolated. See `Target.bridged_steps`."""
        bridged_steps = np.where(np.isnan(self.target.steps), self.target.bridged_steps, self.steps)
        bridged_steps[: self._lost_period_count] = np.nan
        return bridged_steps

    @cached_property
    def winsorized_steps(self) -> Array:
        """The bridged steps, winsorized around their rolling median if `clips_outliers`.

        A spike is clipped, whereas a persistent shift moves the median and is kept.
        """
        if not self.clips_outliers:
            return self.bridged_steps
        steps, periods_per_year = pd.Series(self.bridged_steps), self.periods_per_year
        decade_window = steps.rolling(10 * periods_per_year, min_periods=12)
        iqr = (decade_window.quantile(0.75) - decade_window.quantile(0.25)).to_numpy()
        half_width = np.where(iqr > 0, WINSORIZE_IQRS * iqr, np.inf)
        median = steps.rolling(3 * periods_per_year // 4, min_periods=1).median().to_numpy()
        return np.clip(self.bridged_steps, median - half_width, median + half_width)

    def get_lagged_steps(self, origins: Indices, lag_count: int, winsorized: bool = False) -> Array:
        """Return the latest `lag_count` steps at each origin, with NaN for those unknown there."""
        periods = origins[:, None] - np.arange(lag_count)
        steps = (self.winsorized_steps if winsorized else self.bridged_steps).take(
            periods, mode="clip"
        )
        steps[(periods < 0) | (periods > self.target.last_known_index[origins, None])] = np.nan
        return steps

    def get_response(self, horizon: int) -> Array:
        """Return the regression's response at `horizon`, indexed by the period forecast."""
        if horizon not in self._responses:
            self._responses[horizon] = self._clean_values(self.target.compute_response(horizon))
        return self._responses[horizon]

    def _transform_series(self, name: str) -> Array:
        series = transform_series(self.panel.values[name], self.panel.codes[name])
        return self._clean_values(series.to_numpy())

    def _clean_values(self, values: Array) -> Array:
        values = values.copy()
        values[: self._lost_period_count] = np.nan
        if self._blanks_outliers:
            low, high = outlier_bounds(values[:, None])
            values[(values < low) | (values > high)] = np.nan
        return values

    def get_trial_index(self, period_index: int) -> int:
        """Return the first month of a period, in months since January 1970."""
        return self._first_trial_index + period_index * self.months_per_period

    def get_period_index(self, trial_index: int) -> int:
        """Return the index of the period that contains the month `trial_index`."""
        return (trial_index - self._first_trial_index) // self.months_per_period

    def get_period(self, period_index: int) -> pd.Period:
        """Return the month or quarter at `period_index`."""
        return self._first_period + period_index
