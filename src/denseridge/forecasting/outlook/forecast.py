"""The function `dr.forecast`."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, overload

import pandas as pd

from denseridge.errors import format_truncated_list
from denseridge.forecasting.backtest import intervals
from denseridge.forecasting.backtest.arguments import PanelInput
from denseridge.forecasting.backtest.forecast_series import ForecastSeries
from denseridge.forecasting.backtest.notes import Note, describe_units
from denseridge.forecasting.backtest.settings import DEFAULT_ESTIMATOR, MAX_PERIODS
from denseridge.forecasting.outlook.contributions import sum_terms_by_name, validate_groups
from denseridge.forecasting.outlook.driver import run_forecasts, to_horizon_list
from denseridge.forecasting.outlook.predictions import ForecastHistory, build_prediction
from denseridge.forecasting.outlook.request import ForecastRequest
from denseridge.forecasting.outlook.results import Outlook, Outlooks, OutlookState


@overload
def forecast(
    data: PanelInput, target: str, horizons: int | Iterable[int] = 1, **settings: Any
) -> Outlook: ...
@overload
def forecast(
    data: PanelInput,
    target: list[str] | tuple[str, ...],
    horizons: int | Iterable[int] = 1,
    **settings: Any,
) -> Outlooks: ...
def forecast(
    data: PanelInput,
    target: str | list[str] | tuple[str, ...],
    horizons: int | Iterable[int] = 1,
    *,
    estimator: Any = DEFAULT_ESTIMATOR,
    level: float = intervals.DEFAULT_LEVEL,
    groups: Mapping[str, str] | None = None,
    seed: int = 0,
    **settings: Any,
) -> Outlook | Outlooks:
    """Forecast one or several series of a panel from their latest values.

    Parameters
    ----------
    data : path, Panel, DataFrame or Series
        Monthly or quarterly series. A DataFrame has its dates as the index or as a column.
    target : str or list of str
        The series to forecast, or "all".
    horizons : int or iterable of int, default 1
        Periods after the target's latest value, as in `range(1, 13)`.
    estimator : str or estimator, default "blend"
        The name of a config, an estimator or a scikit-learn regressor.
    level : float, default 0.9
        The coverage of the intervals, which are computed from the method's past errors.
    groups : mapping, optional
        The group of each series, for contributions. By default the panel's.
    seed : int, default 0
        The seed of the cross-validation folds, for estimators that use them.
    **settings
        The keys of a backtest's `data` section, such as `lags`, `window`, `form` and `transforms`.

    Returns
    -------
    Outlook or Outlooks
        `Outlooks` if `target` is a list or "all".

    Examples
    --------
    >>> from denseridge.forecasting.outlook.example import example_panel
    >>> import denseridge as dr
    >>> dr.forecast(example_panel(), "sales", [1, 2]).to_frame()["period"].tolist()
    ['2020-01', '2020-02']
    """
    intervals.validate_level(level)
    horizon_list = to_horizon_list(horizons)
    # `run_forecasts` converts or rejects horizons that are not integers.
    are_integers = all(isinstance(horizon, Integral) for horizon in horizon_list)
    max_horizon = max(horizon_list) if are_integers else MAX_PERIODS
    forecast_run = run_forecasts(
        data,
        target,
        horizon_list,
        estimator=estimator,
        seed=seed,
        lookback_periods=intervals.get_lookback_periods(max_horizon),
        **settings,
    )
    panel, reader_settings, backtest_settings = forecast_run.arguments
    request = ForecastRequest(panel, estimator, seed, backtest_settings, reader_settings)
    group_notes = []
    if groups is not None:
        validate_groups(groups, panel.codes)
        if unknown_names := [name for name in groups if name not in panel.codes]:
            names_text = format_truncated_list(unknown_names)
            group_notes.append(f"The groups name series that the panel lacks: {names_text}.")
    groups = panel.groups if groups is None else dict(groups)
    outlooks = {}
    for name, series_list in forecast_run.series_by_target.items():
        caveats = [*forecast_run.caveats[name], *group_notes]
        outlooks[name] = _build_outlook(
            series_list, forecast_run.label, level, caveats, request, groups
        )
    is_single_target = not pd.api.types.is_list_like(target) and str(target) in outlooks
    return outlooks[str(target)] if is_single_target else Outlooks(outlooks)


def _build_outlook(
    series_list: list[ForecastSeries],
    label: str,
    level: float,
    caveats: list[Note],
    request: ForecastRequest,
    groups: Mapping[str, str],
) -> Outlook:
    cell = series_list[0].cell
    history, settings = cell.history, cell.settings
    forecast_histories, predictions, terms = [], [], {}
    for series in series_list:
        forecast_histories.append(ForecastHistory.from_series(series))
        prediction, prediction_notes = build_prediction(series, forecast_histories[-1], level)
        predictions.append(prediction)
        caveats += [*series.warning_messages, *prediction_notes]
        explanation = series.explain_forecast()
        terms[prediction.horizon] = None if explanation is None else sum_terms_by_name(explanation)
    (units_note,) = describe_units([cell])
    state = OutlookState(
        request=request,
        history=history,
        groups=groups,
        forecast_histories=forecast_histories,
        contributions=terms,
        unusable_series={
            series.cell.settings.horizon: set(series.unusable_series) for series in series_list
        },
        units_note=units_note,
        caveats=list(dict.fromkeys(caveats)),
    )
    return Outlook(
        target=settings.target,
        units=history.target.units,
        origin=str(history.get_period(series_list[0].origin)),
        estimator=label,
        lags=settings.lags,
        level=level,
        publication_lags={name: delay for name, delay in history.delays.items() if delay},
        forecasts=predictions,
        notes=[str(note) for note in (units_note, *state.caveats)],
        workings=state,
    )
