"""The arguments of a forecast, kept so that it can be repeated on another vintage."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from denseridge.data import Panel, read_panel
from denseridge.forecasting.backtest.forecast_series import ForecastSeries
from denseridge.forecasting.backtest.history import History
from denseridge.forecasting.backtest.settings import parse_backtest_settings
from denseridge.forecasting.outlook.driver import run_forecasts


@dataclass(frozen=True)
class ForecastRequest:
    panel: Panel
    estimator: Any
    seed: int
    settings: Mapping[str, Any]
    reader_settings: Mapping[str, Any]

    def with_data(self, data: Any) -> "ForecastRequest":
        """Return the same request for `data`, which may lack the series in `exclude`."""
        panel = data if isinstance(data, Panel) else read_panel(data, **self.reader_settings)
        excluded_names = self.settings.get("exclude") or ()
        excluded_names = [excluded_names] if isinstance(excluded_names, str) else excluded_names
        settings = {
            **self.settings,
            "exclude": [name for name in excluded_names if str(name) in panel.codes],
        }
        return replace(self, panel=panel, settings=settings)

    def build_history(self, target: str) -> History:
        """Return the `History` of `target` under this request's settings."""
        return History(self.panel, parse_backtest_settings({**self.settings, "target": target}, ""))

    def compute_latest_forecasts(
        self, target: str, horizons: Iterable[int]
    ) -> dict[int, ForecastSeries]:
        """Return the current forecast of `target` by horizon, without past forecasts."""
        forecast_run = run_forecasts(
            self.panel,
            [target],
            horizons,
            estimator=self.estimator,
            seed=self.seed,
            lookback_periods=0,
            **self.settings,
        )
        series_list = forecast_run.series_by_target[target]
        return {series.cell.settings.horizon: series for series in series_list}
