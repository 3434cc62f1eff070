"""Forecast with the backtest's settings, source and trial loop, without storing a study."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from threadpoolctl import threadpool_limits

from denseridge.core.targets import TARGET_KEY, make_in_memory_target
from denseridge.core.trials import Trials
from denseridge.errors import InputError
from denseridge.forecasting.backtest import measures, notes
from denseridge.forecasting.backtest.arguments import PanelArguments, PanelInput, resolve_arguments
from denseridge.forecasting.backtest.cell import Cell, find_forecastable_series, make_cells
from denseridge.forecasting.backtest.forecast_series import (
    ForecastSeries,
    compute_forecast_series,
    validate_forecast_cells,
)
from denseridge.forecasting.backtest.settings import (
    DEFAULT_ESTIMATOR,
    DEFAULTS,
    parse_backtest_settings,
    resolve_target_names,
)
from denseridge.forecasting.backtest.source import BacktestSource
from denseridge.forecasting.models.blend import Blend
from denseridge.regression.method import RegressionMethod

if TYPE_CHECKING:
    from denseridge.plugins.builder import ComponentBuilder


@dataclass(frozen=True)
class ForecastRun:
    """The result of `run_forecasts`.

    Attributes
    ----------
    arguments : PanelArguments
    label : str
        The estimator's label.
    series_by_target : dict
        For each target, one `ForecastSeries` per horizon.
    caveats : dict
        For each target, the notes on the settings and the data.
    """

    arguments: PanelArguments
    label: str
    series_by_target: dict[str, list[ForecastSeries]]
    caveats: dict[str, list[notes.Note]]


def run_forecasts(
    data: PanelInput,
    targets: str | Iterable[str],
    horizons: int | Iterable[int] = DEFAULTS["horizon"],
    *,
    estimator: Any = DEFAULT_ESTIMATOR,
    seed: int = 0,
    lookback_periods: int | None = None,
    **settings: Any,
) -> ForecastRun:
    """Forecast each target from its last value, and from earlier origins.

    Parameters
    ----------
    data : path, Panel, DataFrame or Series
    targets : str or iterable of str
        One or several series names, or "all" for every series that can be forecast.
    horizons : int or iterable of int, default 1
    estimator : str, dict or estimator, default "blend"
        The name of a config, an entry as in `estimators`, or any scikit-learn regressor.
    seed : int, default 0
        The seed of the cross-validation folds, for estimators that use them.
    lookback_periods : int, optional
        The number of past periods to forecast. By default all.
    **settings
        The keys of a backtest's `data` section, such as `lags`, `window` and `transforms`.
    """
    arguments = resolve_arguments(data, seed, settings)
    cells, non_target_notes = _make_forecast_cells(arguments, targets, to_horizon_list(horizons))
    label, trials, thread_limit = _create_trials(
        estimator, BacktestSource(cells, seed, include_unobserved=True)
    )
    with thread_limit:
        series_list = compute_forecast_series(trials, cells, lookback_periods)
    series_by_target: dict[str, list[ForecastSeries]] = {}
    for series in series_list:
        series_by_target.setdefault(series.cell.settings.target, []).append(series)
    uses_blend = getattr(trials.methods[0][0], "estimator", None) == Blend()
    caveats = {
        name: [*_build_target_caveats(target_series[0].cell, uses_blend), *non_target_notes]
        for name, target_series in series_by_target.items()
    }
    return ForecastRun(arguments, label, series_by_target, caveats)


def to_horizon_list(horizons: Any) -> list[Any]:
    """Return one or several `horizons` as a list. `BacktestSettings` validates each of them."""
    horizon_list = list(horizons) if pd.api.types.is_list_like(horizons) else [horizons]
    if not horizon_list or isinstance(horizons, str):
        raise InputError(
            "horizons must be an integer or a non-empty list of integers, as in range(1, 13), "
            f"got {horizons!r}."
        )
    return horizon_list


def _make_forecast_cells(
    arguments: PanelArguments, targets: str | Iterable[str], horizons: list[int]
) -> tuple[list[Cell], list[str]]:
    """Return one cell per target and horizon, and a note on any series that "all" skipped."""
    panel, _, settings = arguments
    if "horizon" in settings:
        raise InputError(f"Unknown setting 'horizon'. Use horizons={settings['horizon']!r}.")
    horizon_settings = [
        parse_backtest_settings(settings | {"target": "", "horizon": horizon}, "")
        for horizon in dict.fromkeys(horizons)
    ]
    if horizon_settings[0].outliers == "blank_full_sample":
        raise InputError(
            "outliers must be clip or keep, got blank_full_sample, which looks ahead and is only "
            "for backtests."
        )
    names, non_target_notes = resolve_target_names(targets, panel), []
    if isinstance(targets, str) and len(names) > 1:
        names = find_forecastable_series(panel, horizon_settings, validate_forecast_cells)
        non_target_notes = notes.describe_non_targets(panel, names)
    cell_settings = [
        template.model_copy(update={"target": name})
        for name in names
        for template in horizon_settings
    ]
    cells = make_cells(panel, cell_settings)
    validate_forecast_cells(cells)
    return cells, non_target_notes


def _build_target_caveats(cell: Cell, uses_blend: bool) -> list[notes.Note]:
    caveats = notes.build_caveats([cell], uses_blend)
    if cell.should_bridge(cell.history.last_index) and not cell.settings.bridge:
        caveats.append(notes.describe_bridging(cell))
    return caveats


def _create_trials(
    estimator: Any, source: BacktestSource
) -> tuple[str, Trials, AbstractContextManager[Any]]:
    """Return the estimator's label, its trials, and the context in which to evaluate them.

    The context makes the forecasts bitwise equal to those of a stored backtest.
    """
    if isinstance(estimator, str) and estimator == DEFAULT_ESTIMATOR:
        estimator = Blend()
    if type(estimator) is Blend:  # this path imports neither Hydra nor SciPy
        method: Any = RegressionMethod(estimator, [measures.forecast], is_builtin=True)
        return "Blend", Trials(source, [[method]] * len(source.cells)), threadpool_limits(1)

    from denseridge.core.reproducibility import ensure_reproducibility
    from denseridge.regression.method_factory import (
        create_regression_methods,
        make_measure_templates,
    )

    label, template, builder = _resolve_estimator(estimator)
    method_template = {
        "estimator": template,
        "measures": make_measure_templates([f"{measures.__name__}.forecast"]),
    }
    grid = [_get_axis_values(cell) for cell in source.cells]
    methods = create_regression_methods(
        label, method_template, grid, [cell.shape for cell in source.cells], builder
    )
    return label, Trials(source, [[method] for method in methods]), ensure_reproducibility()


def _get_axis_values(cell: Cell) -> dict[str, Any]:
    return {"q": cell.settings.lags, "horizon": cell.settings.horizon}


def _resolve_estimator(estimator: Any) -> tuple[str, dict[str, Any], "ComponentBuilder"]:
    """Return the label and template of `estimator`, and a builder that can instantiate it."""
    from denseridge.plugins.builder import ComponentBuilder

    if isinstance(estimator, str | dict):
        from denseridge.config.named_estimator import load_estimator_template

        return *load_estimator_template(estimator), ComponentBuilder([Path.cwd()], {})
    label = type(estimator).__name__
    name = make_in_memory_target(label)
    return label, {TARGET_KEY: name}, ComponentBuilder([], {name: estimator})
