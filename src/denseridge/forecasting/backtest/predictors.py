"""The predictor matrix of a panel, aligned by publication date and shared between targets."""

from collections.abc import Mapping

import numpy as np

from denseridge.forecasting.backtest.cache import LRUCache
from denseridge.forecasting.backtest.target import shift_values
from denseridge.linalg.arrays import Array, Indices


class PredictorMatrix:
    """A matrix whose row for an origin contains only values published by that origin.

    The targets are columns too, so that targets with the same publication lag share one matrix.

    Parameters
    ----------
    transformed_series : mapping
        The values of each series after its transformation, by name.
    delays : mapping
        The number of periods by which each series is published after the target.
    lag_count : int
        The number of lags of each series that are added as columns.
    period_count : int
        The number of rows.

    Attributes
    ----------
    values : array of shape (periods, columns)
    series : list of str
        The series name of each column.
    ages : array of int
        The lag of each column, in periods before the series' latest published value.
    """

    def __init__(
        self,
        transformed_series: Mapping[str, Array],
        delays: Mapping[str, int],
        lag_count: int,
        period_count: int,
    ) -> None:
        self.delays = delays
        self.series = list(transformed_series) * (lag_count + 1)
        self.ages: Indices = np.repeat(np.arange(lag_count + 1), len(transformed_series))
        self.values = np.empty((period_count, len(self.series)))
        for column, (name, age) in enumerate(zip(self.series, self.ages.tolist(), strict=True)):
            self.values[:, column] = shift_values(transformed_series[name], delays[name] + age)
        self.sample_cache = LRUCache(8)
        self.factor_cache = LRUCache(16)
