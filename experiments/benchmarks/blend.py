"""Blend against statsforecast's AutoARIMA and a random forest, in accuracy and in CPU time.

The sample is every second of the complete even-numbered series of FRED-MD 2025-09, on which Blend
was not designed. Each is forecast from every 13th month of 1990 to 2018, starting a month later
than the series before it. The forest takes every fourth series. Both peers train on 360 months.
AutoARIMA has its defaults; the forest has 50 trees and Blend's data. Errors are relative to AR(3)
on 120 months, as a geometric mean over the series.

STATSFORECAST_PYTHON is the path of an interpreter with statsforecast, if this one lacks it. The
peers take several minutes; if PEER_CACHE is set to a directory, their results are cached there.
--quick uses a quarter of the series, which is too few to rank the methods.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import QUICK, BenchmarkResult

from denseridge.data import Panel, fetch, read_panel
from denseridge.forecasting.backtest.cell import make_cells
from denseridge.forecasting.backtest.forecast_series import ForecastSeries
from denseridge.forecasting.backtest.settings import BacktestSettings
from denseridge.forecasting.backtest.source import BacktestSource
from denseridge.forecasting.outlook.driver import run_forecasts

sys.path.append(str(Path(__file__).parents[1]))
from blend_accuracy import select_complete_series

HORIZONS, WINDOW, STRIDE, FOREST_STRIDE = (1, 3, 12), 360, 13, 4
OriginsByTarget = dict[str, np.ndarray]


def sample_origins(panel: Panel, names: list[str]) -> OriginsByTarget:
    first_index = panel.values.index.get_loc(pd.Period("1990-01"))
    return {name: first_index + i % STRIDE + STRIDE * np.arange(26) for i, name in enumerate(names)}


def run_auto_arima(
    series_by_target: dict[str, list[ForecastSeries]], sample: OriginsByTarget, cache_path: Path
) -> tuple[np.ndarray, float]:
    """Return the forecasts by series, origin and horizon, and the CPU seconds per fit."""
    targets = {name: series_by_target[name][0].cell.history.target for name in sample}
    target_origins = [(targets[name], origin) for name in sample for origin in sample[name]]
    if not cache_path.exists():
        series_path = cache_path.with_suffix(".npy")
        np.save(
            series_path,
            [target.steps[origin + 1 - WINDOW : origin + 1] for target, origin in target_origins],
        )
        python = os.environ.get("STATSFORECAST_PYTHON", sys.executable)
        script = Path(__file__).with_name("auto_arima.py")
        subprocess.run([python, script, series_path, cache_path, str(max(HORIZONS))], check=True)
    cached = np.load(cache_path)
    forecasts = [
        [target.get_base_level(origin) + target.aggregate_steps(path, h)[h - 1] for h in HORIZONS]
        for (target, origin), path in zip(target_origins, cached["paths"], strict=True)
    ]
    return np.reshape(forecasts, (len(sample), -1, len(HORIZONS))), float(cached["seconds"])


def run_random_forest(
    panel: Panel, sample: OriginsByTarget, cache_path: Path
) -> tuple[np.ndarray, float]:
    """Return the same values as `run_auto_arima`. Each horizon needs a separate fit."""
    from sklearn.ensemble import RandomForestRegressor

    if not cache_path.exists():
        forest = RandomForestRegressor(50, max_features=1 / 3, min_samples_leaf=5, random_state=0)
        forecasts, start_time = [], time.process_time()
        for name, origins in sample.items():
            settings = [BacktestSettings(target=name, horizon=h, window=WINDOW) for h in HORIZONS]
            source = BacktestSource(make_cells(panel, settings), seed=0)
            for origin in origins.tolist():
                for cell_index, horizon in enumerate(HORIZONS):
                    trial_index = source.cells[0].history.get_trial_index(origin + horizon)
                    trial_input = source.create_input_factory(trial_index)(cell_index)
                    forest.fit(np.hstack([trial_input.lags, trial_input.design.X]), trial_input.y)
                    (value,) = forest.predict(
                        [np.append(trial_input.test_lags, trial_input.test_x)]
                    )
                    forecasts.append(trial_input.facts["base"] + value)
        seconds = (time.process_time() - start_time) / len(forecasts)
        np.savez(cache_path, forecasts=forecasts, seconds=seconds)
    cached = np.load(cache_path)
    return cached["forecasts"].reshape(len(sample), -1, len(HORIZONS)), float(cached["seconds"])


def compare_accuracy(
    series_by_target: dict[str, list[ForecastSeries]],
    sample: OriginsByTarget,
    peer_forecasts: np.ndarray,
    peer_name: str,
) -> Iterator[BenchmarkResult]:
    for index, horizon in enumerate(HORIZONS):
        ratios = []
        for (name, origins), peer_values in zip(
            sample.items(), peer_forecasts[..., index], strict=True
        ):
            series = series_by_target[name][index]
            indices = origins + horizon - series.periods[0]
            forecasts = [series.forecasts[indices], peer_values, series.benchmarks[indices]]
            squared_errors = np.sum((np.array(forecasts) - series.actuals[indices]) ** 2, axis=1)
            ratios.append(squared_errors[:2] / squared_errors[2])
        blend_ratio, peer_ratio = np.exp(np.log(ratios).mean(axis=0))
        label = f"Blend's squared error at h = {horizon}, {len(sample)} series"
        yield BenchmarkResult(
            label, blend_ratio, peer_ratio, peer_name, min_speedup=1, unit="of AR's"
        )


def time_backtest_forecast(path: Path) -> float:
    """Return the CPU seconds per forecast of a backtest of all targets, with storage and tables."""
    import denseridge as dr

    with tempfile.TemporaryDirectory() as directory:
        data_overrides = [
            f"data.path='{path}'",
            "data.target=all",
            f"data.start={2015 if QUICK else 1990}",
        ]
        run_overrides = [
            "estimators=[blend]",
            "workers=1",
            "progress=false",
            f"output='{directory}'",
        ]
        start_time = time.process_time()
        cube = dr.run(
            "backtest",
            [*data_overrides, *run_overrides, "grid.horizon=[1,3,12]", "analysis.plots=[]"],
        )
        return (time.process_time() - start_time) / int(cube.forecast.count())


def run_benchmarks() -> Iterator[BenchmarkResult]:
    directory = os.environ.get("FRED_MD_FOLDER")
    path = Path(directory, "2025-09.csv").resolve() if directory else fetch("2025-09")
    panel = read_panel(path)
    sample = sample_origins(panel, select_complete_series(panel, "even")[:: 8 if QUICK else 2])
    forest_sample = dict(list(sample.items())[::FOREST_STRIDE])
    series_by_target = run_forecasts(
        panel, sample, HORIZONS, lookback_periods=len(panel.values) - 372
    ).series_by_target
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_directory = Path(os.environ.get("PEER_CACHE", temporary_directory))
        arima, arima_seconds = run_auto_arima(
            series_by_target, sample, cache_directory / f"arima-{len(sample)}.npz"
        )
        yield from compare_accuracy(series_by_target, sample, arima, "AutoARIMA")
        forest, forest_seconds = run_random_forest(
            panel, forest_sample, cache_directory / f"forest-{len(forest_sample)}.npz"
        )
        yield from compare_accuracy(series_by_target, forest_sample, forest, "random forest")
    label, seconds = "A forecast in a backtest of all targets", time_backtest_forecast(path)
    yield BenchmarkResult(label, seconds, arima_seconds, "one AutoARIMA fit", 100)
    yield BenchmarkResult(label, seconds, forest_seconds, "one random forest", 100)
