"""Fan charts and contributions, as matplotlib figures."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from denseridge.analysis import escape
from denseridge.analysis.plots import Plot, add_legend
from denseridge.analysis.plots.style import LegendEntries
from denseridge.forecasting.backtest.history import History
from denseridge.forecasting.evaluation.timeline import format_date_axis, limit_y_axis
from denseridge.forecasting.outlook import contributions
from denseridge.forecasting.outlook.formatting import NumberFormatter
from denseridge.forecasting.outlook.predictions import ForecastHistory
from denseridge.linalg.arrays import Array

if TYPE_CHECKING:
    from denseridge.forecasting.outlook.results import Outlook

_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "#BBBBBB"
# Paul Tol's muted palette, which is colour-blind safe.
_STACK_COLORS = [
    "#332288",
    "#88CCEE",
    "#117733",
    "#DDCC77",
    "#CC6677",
    "#44AA99",
    "#882255",
    "#999933",
]
_INNER_LEVELS = (0.5, 0.7)
_BAND_COLORS = ("#D6E8F3", "#ADD0E6", "#80B8D9")  # from the widest interval to the narrowest
_HISTORY_YEARS, _MAX_BARS = 3, 12


def create_axes(column_count: int, row_count: int = 1, width: float = 7.0) -> Sequence[Axes]:
    """Return the axes of a new figure, row by row. Each is `width` inches wide."""
    figure = Plot(figsize=(width * column_count, 3.6 * row_count), layout="constrained")
    return list(figure.subplots(row_count, column_count, squeeze=False).ravel())


def plot_fan_chart(outlook: Outlook, ax: Axes | None) -> Figure:
    """Plot the recent actual values, followed by the forecasts and their intervals."""
    ax = ax or create_axes(1)[0]
    history = outlook.workings.history
    by_horizon = sorted(outlook.workings.forecast_histories, key=lambda entry: entry.horizon)
    legend: LegendEntries = {}
    actual_dates, actuals = _plot_actuals(ax, legend, history, by_horizon[-1].horizon)
    dates = _to_dates(history, [history.last_index + entry.horizon for entry in by_horizon])
    forecasts = [entry.forecasts[-1] for entry in by_horizon]
    (legend["forecast"],) = ax.plot(dates, forecasts, "o-", color=_BLUE, markersize=3, zorder=3)
    _plot_intervals(ax, legend, dates, by_horizon, outlook.level)
    bounds = [bound for entry in by_horizon for bound in entry.compute_interval(outlook.level)]
    low, high = _compute_y_limits(actuals[0], [*forecasts, *bounds])
    limit_y_axis(ax, low, high, actual_dates, actuals)
    format_date_axis(ax)
    add_legend(ax, legend, {}, loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=3)
    return _finalize_figure(ax, f"{outlook.target}: {outlook.units.removeprefix('its ')}")


def _to_dates(history: History, period_indices: Iterable[int]) -> np.ndarray:
    periods = pd.PeriodIndex([history.get_period(index) for index in period_indices])
    return periods.to_timestamp().values


def _plot_actuals(
    ax: Axes, legend: LegendEntries, history: History, max_horizon: int
) -> tuple[np.ndarray, Array]:
    """Plot recent actual values. Return their dates and their values at 1 and `max_horizon`."""
    target, origin = history.target, history.last_index
    years = _HISTORY_YEARS * (1 if history.periods_per_year == 12 else 2)
    period_count = max(years * history.periods_per_year, 2 * max_horizon)
    periods = range(max(origin - period_count, 0), origin + 1)
    dates = _to_dates(history, periods)
    short_actuals, long_actuals = (
        target.get_past_responses(origin, horizon)[periods] + target.get_base_level(origin)
        for horizon in (1, max_horizon)
    )
    if np.array_equal(short_actuals, long_actuals, equal_nan=True):
        (legend["actual"],) = ax.plot(dates, short_actuals, color="black", linewidth=1.3)
    else:
        # The outcome depends on the horizon, so show it for the shortest and the longest one.
        (legend["actual, 1 period"],) = ax.plot(dates, short_actuals, color="0.65", linewidth=0.9)
        label = f"actual, {max_horizon} periods"
        (legend[label],) = ax.plot(dates, long_actuals, color="black", linewidth=1.3)
    return dates, np.array([short_actuals, long_actuals])


def _plot_intervals(
    ax: Axes,
    legend: LegendEntries,
    dates: np.ndarray,
    forecast_histories: Sequence[ForecastHistory],
    outer_level: float,
) -> None:
    levels = [outer_level, *(level for level in _INNER_LEVELS[::-1] if level < outer_level)]
    for level, color in zip(levels, _BAND_COLORS, strict=False):
        lower, upper = np.transpose([entry.compute_interval(level) for entry in forecast_histories])
        interval_count, label = np.count_nonzero(~np.isnan(lower)), f"{100 * level:g}%"
        if interval_count > 1:
            legend[label] = ax.fill_between(dates, lower, upper, color=color, lw=0)
        elif interval_count == 1:
            legend[label] = ax.vlines(dates, lower, upper, color, linewidth=8)


def _compute_y_limits(actuals: Array, required_values: Sequence[float]) -> tuple[float, float]:
    """Return limits that include `required_values`, and `actuals` other than outliers."""
    low = high = np.nan
    if np.isfinite(actuals).any():
        low, high = np.nanquantile(actuals, [0.25, 0.75])
    iqr = high - low
    low = np.nanmin([low - 3 * iqr, *required_values])
    high = np.nanmax([high + 3 * iqr, *required_values])
    margin = 0.05 * (high - low)
    return low - margin, high + margin


def plot_contributions(outlook: Outlook, table: pd.DataFrame, ax: Axes | None) -> Figure:
    """Plot `table` as one bar per term if it has one horizon, and otherwise as stacked bars."""
    ax = ax or create_axes(1)[0]
    if len(table.columns) > 1:
        title = f"{outlook.target}: what moves the forecast from its baseline"
        return plot_stacked_bars(select_stack_rows(table), title, ax)
    (horizon,) = table.columns
    values = contributions.select_largest_terms(table, _MAX_BARS)[horizon]
    bars = ax.barh(range(len(values)), values, color=np.where(values > 0, _BLUE, _ORANGE).tolist())
    ax.bar_label(
        bars,
        [NumberFormatter(outlook).format_signed(value) for value in values],
        fontsize=8,
        padding=2,
    )
    ax.set_yticks(
        range(len(values)),
        [escape.escape_matplotlib(_truncate_label(name)) for name in values.index],
    )
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.15, y=0.02)
    ax.invert_yaxis()
    period = next(
        prediction.period for prediction in outlook.forecasts if prediction.horizon == horizon
    )
    return _finalize_figure(ax, f"{outlook.target}: the largest contributions for {period}")


def select_stack_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the largest rows of `table`, at most one per colour of a stacked bar."""
    return contributions.select_largest_terms(table, len(_STACK_COLORS) - 1)


def plot_stacked_bars(
    table: pd.DataFrame, title: str, ax: Axes, color_order: Iterable[str] = ()
) -> Figure:
    """Plot one bar per horizon, with positive values stacked upward and negative ones downward.

    A marker shows their sum. A row named in `color_order` gets the colour that it has in a chart
    of those rows.
    """
    ordered_names = (name for name in color_order if name != contributions.REMAINDER_LABEL)
    assigned_colors = dict(zip(ordered_names, _STACK_COLORS, strict=False))
    colors = {name: assigned_colors[name] for name in table.index if name in assigned_colors}
    colors[contributions.REMAINDER_LABEL] = _GREY
    unused_colors = (color for color in _STACK_COLORS if color not in colors.values())
    horizons = table.columns.to_numpy()
    positive_sums, negative_sums = np.zeros((2, len(horizons)))
    legend = {}
    for name, values in zip(table.index, table.to_numpy(), strict=True):
        color = colors.get(name) or next(unused_colors)
        bottom = np.where(values > 0, positive_sums, negative_sums)
        legend[_truncate_label(name)] = ax.bar(
            horizons, values, bottom=bottom, color=color, width=0.75
        )[0]
        positive_sums = positive_sums + values.clip(min=0)
        negative_sums = negative_sums + values.clip(max=0)
    (total_marker,) = ax.plot(
        horizons, positive_sums + negative_sums, "D", color="black", markersize=4, mec="white"
    )
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.set_xlim(horizons.min() - 0.7, horizons.max() + 0.7)
    ax.set_xlabel("horizon", fontsize=9)
    add_legend(ax, {**legend, "(sum)": total_marker}, {}, loc="upper left", bbox_to_anchor=(1, 1))
    return _finalize_figure(ax, title)


def _truncate_label(name: object) -> str:
    text = str(name)
    return text if len(text) <= 34 else f"{text[:16]}…{text[-17:]}"


def _finalize_figure(ax: Axes, title: str) -> Figure:
    ax.set_title(
        "\n".join(map(escape.escape_matplotlib, textwrap.wrap(title, 62))), fontsize=10, loc="left"
    )
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    return ax.figure.figure
