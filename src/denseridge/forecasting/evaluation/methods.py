"""The implementation of the `cube.dr` methods in `analysis.backtest_methods`."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from denseridge.analysis import dimensions
from denseridge.analysis.view_specs import Reference, parse_spec
from denseridge.forecasting.backtest.intervals import DEFAULT_LEVEL
from denseridge.forecasting.evaluation import confidence_set, significance, stability
from denseridge.forecasting.evaluation.combinations import add_combination
from denseridge.forecasting.evaluation.intervals import compute_intervals
from denseridge.forecasting.evaluation.scores import Scores
from denseridge.forecasting.evaluation.spec import BacktestAnalysisSpec, Combination
from denseridge.forecasting.evaluation.targets import summarize_across_targets


class ForecastEvaluation(Scores):
    """Tests, combinations and intervals of a backtest's forecasts."""

    def compute_diebold_mariano(
        self, against: Reference | None, measure: str, variance: str
    ) -> xr.Dataset:
        return significance.compute_diebold_mariano(self, against, measure, variance)

    def compute_clark_west(self, against: Reference) -> xr.Dataset:
        return significance.compute_clark_west(self, against)

    def compute_confidence_set(self, level: float, measure: str, variance: str) -> xr.Dataset:
        return confidence_set.compute_confidence_set(self.get_losses(measure), level, variance)

    @staticmethod
    def combine_forecasts(cube: xr.Dataset, label: str, settings: Mapping[str, Any]) -> xr.Dataset:
        """Return `cube` with the estimator `label` added and its other dimensions unchanged."""
        standard_cube = dimensions.standardise_cube(dimensions.upgrade_and_check_cube(cube))
        extended = add_combination(standard_cube, label, parse_spec(Combination, settings))
        axes = dimensions.get_grid_axes(extended)
        extended = extended.squeeze(
            [dim for dim in axes if dim in cube.coords and not cube[dim].ndim]
        )
        return extended.rename(
            {f"grid_{dim}": dim for dim in cube.coords if f"grid_{dim}" in extended.coords}
        )

    def summarise_targets(self, measure: str) -> xr.Dataset:
        return summarize_across_targets(self, measure, {})

    def compute_cumulative_difference(self, against: Reference | None) -> xr.DataArray:
        gains = stability.compute_loss_gains(self, against)
        return gains.cumsum("date").where(gains.notnull()).rename("cumulative_difference")

    def score_subperiods(self, starts: object, measure: str) -> xr.Dataset:
        start_dates = parse_spec(BacktestAnalysisSpec, {"subperiods": starts}).subperiods
        return stability.score_subperiods(self, measure, start_dates or self.spec.subperiods, {})

    def compute_intervals(self, level: float | None) -> xr.Dataset:
        if level is None:
            level = self.spec.interval_level or DEFAULT_LEVEL
        return compute_intervals(self.cube, level)
