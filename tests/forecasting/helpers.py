from denseridge.forecasting.outlook.driver import run_forecasts


def run_single_forecast(data, target, horizon=1, lookback_periods=0, **settings):
    """Return the `ForecastSeries` of one target at one horizon."""
    forecast_run = run_forecasts(
        data, target, horizon, lookback_periods=lookback_periods, **settings
    )
    return forecast_run.series_by_target[target][0]
