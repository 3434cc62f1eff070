"""Naive forecasts from the target's unclipped past values. They ignore the lag order."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from denseridge.contracts import Fit
from denseridge.forecasting.backtest.window import Window, require_window
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.validation import check_count


@dataclass(frozen=True)
class RandomWalk:
    """Forecast the latest level, or the growth or sum over the latest `horizon` periods.

    It works in backtests and forecasts only. Its config is `random_walk`.

    Examples
    --------
    >>> RandomWalk.tags
    ('naive',)
    """

    tags: ClassVar[tuple[str, ...]] = ("naive",)
    version: ClassVar[int] = 1

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        window = require_window(design, "The random walk")
        return _make_constant_fit(window, _compute_recent_mean(window, window.horizon, 1))


@dataclass(frozen=True)
class RecentMean:
    """Forecast the recent mean level or one-period growth. A sum is the horizon times the mean.

    It works in backtests and forecasts only. Its config is `recent_mean`.

    Parameters
    ----------
    periods : int, optional
        The number of latest periods to average. By default one year.

    Examples
    --------
    >>> RecentMean(periods=6).periods
    6
    """

    periods: int | None = None
    tags: ClassVar[tuple[str, ...]] = ("naive",)
    version: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if self.periods is not None:
            check_count("periods", self.periods, minimum=1)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        window = require_window(design, "The recent mean")
        mean = _compute_recent_mean(window, 1, self.periods or window.history.periods_per_year)
        is_sum = window.history.target.form == "cumulative"
        return _make_constant_fit(window, mean * window.horizon if is_sum else mean)


def _compute_recent_mean(window: Window, horizon: int, period_count: int) -> float:
    past_responses = window.history.target.get_past_responses(window.origin, horizon)
    past_responses = past_responses[: np.flatnonzero(~np.isnan(past_responses))[-1] + 1]
    return float(np.nanmean(past_responses[-period_count:]))


def _make_constant_fit(window: Window, value: float) -> Fit:
    return Fit(coef=np.zeros(window.p), intercept=value)
