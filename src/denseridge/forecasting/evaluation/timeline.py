"""Plots of a backtest over time and across its targets."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from denseridge.analysis import dimensions
from denseridge.analysis.dimensions import Selection
from denseridge.analysis.plots.labels import wrap_label
from denseridge.analysis.plots.style import (
    WIDE_AXES_WIDTH,
    Facet,
    LegendEntries,
    assign_estimator_styles,
    assign_line_styles,
    format_categories,
)
from denseridge.analysis.view_specs import MeasureSpec, PanelSpec
from denseridge.errors import InputError, format_truncated_list
from denseridge.forecasting.evaluation import stability
from denseridge.forecasting.evaluation.scores import Scores
from denseridge.forecasting.evaluation.targets import MAX_DISPLAYED_TARGETS, find_target_axis

Styles = dict[str, dict[str, Any]]
_EXTREME_GAIN_MULTIPLIER = 10  # multiplies the 0.95 quantile of an estimator's absolute gains


def build_forecast_facets(results: Scores, panel: PanelSpec) -> list[Facet]:
    if not {"forecast", "actual"} <= set(results.measures):
        raise InputError("A forecast plot requires the variables 'forecast' and 'actual'.")
    series = dimensions.select_labels(
        results.cube[["forecast", "actual"]], _resolve_selection(results, panel)
    )
    draw_facet = partial(_draw_forecasts, style=assign_estimator_styles(results))
    return [
        Facet(
            point,
            "",
            "forecast",
            partial(draw_facet, cell=cell),
            is_wide=True,
        )
        for point, cell in dimensions.split_by_dims(series, results.axes)
    ]


def build_cumulative_facets(results: Scores, panel: PanelSpec) -> list[Facet]:
    against = panel.difference_from or results.benchmark
    series = dimensions.select_labels(
        stability.compute_loss_gains(results, against), _resolve_selection(results, panel)
    )
    y_label = f"cumulative gain over {dimensions.format_point_name(against)}"
    draw_facet = partial(
        _draw_gains, style=assign_estimator_styles(results), line_styles=assign_line_styles(results)
    )
    return [
        Facet(
            point,
            "",
            y_label,
            partial(draw_facet, gains=cell),
            is_wide=True,
        )
        for point, cell in dimensions.split_by_dims(series, results.axes)
    ]


def build_target_facets(results: Scores, panel: PanelSpec) -> list[Facet]:
    axis = find_target_axis(results)
    measure = panel.measures[0] if panel.measures else MeasureSpec(name=results.main_measure)
    scores = results.summarise_view(panel, measure)["value"]
    draw_facet = partial(_draw_targets, style=assign_estimator_styles(results))
    label = results.format_caption(panel, measure)
    estimator_labels = format_categories(scores["estimator"])
    return [
        Facet(
            point,
            label,
            "",
            partial(draw_facet, scores=cell),
            scale_key=(),
            y_categories=estimator_labels,
        )
        for point, cell in dimensions.split_by_dims(scores, [a for a in results.axes if a != axis])
    ]


def _resolve_selection(results: Scores, panel: PanelSpec) -> Selection:
    """Return the panel's selection, which defaults to the first three of many targets."""
    axis = find_target_axis(results)
    if axis is None or results.cube.sizes[axis] <= MAX_DISPLAYED_TARGETS:
        return panel.selection
    return {axis: results.cube[axis].values[:3].tolist(), **panel.selection}


def _draw_forecasts(ax: Axes, cell: xr.Dataset, style: Styles) -> LegendEntries:
    dates, actual = cell["date"].values, np.fmax.reduce(cell["actual"].values)
    # Actual values are drawn as dots, because an estimator may use any line colour.
    marker_size = 2.5 if len(dates) > 150 else 5
    (actual_markers,) = ax.plot(dates, actual, ".", color="black", markersize=marker_size, zorder=3)
    legend = _draw_lines(ax, cell["forecast"], style, 0.8)
    if np.isfinite(actual).any():
        low, high = np.nanquantile(actual, [0.025, 0.975])
        margin = 0.75 * (high - low)
        limit_y_axis(
            ax, low - margin, high + margin, dates, np.vstack([actual, cell["forecast"].values])
        )
    return {"actual": actual_markers} | legend


def _draw_gains(
    ax: Axes, gains: xr.DataArray, style: Styles, line_styles: dict[str, Any]
) -> LegendEntries:
    ax.axhline(0, color="0.6", linewidth=0.8)
    is_extreme = np.zeros(gains.sizes["date"], dtype=bool)
    for absolute_gains in abs(gains.values):
        if (absolute_gains > 0).any():
            quantile = np.quantile(absolute_gains[absolute_gains > 0], 0.95)
            is_extreme |= absolute_gains > _EXTREME_GAIN_MULTIPLIER * quantile
    sums = gains.copy(data=np.where(is_extreme, 0, gains.fillna(0)).cumsum(-1)).where(
        gains.notnull()
    )
    if is_extreme.any():
        dates = gains["date"].values[is_extreme]
        for date in dates:
            ax.axvline(date, color="0.85", linewidth=1, zorder=0)
        date_count, years = gains.count("date").max(), _format_years(dates)
        _add_footnote(ax, f"Without {len(dates)} extreme of {date_count:d} dates: {years}")
    legend = _draw_lines(ax, sums, style, 1.2)
    for name, line in legend.items():
        line.set(linestyle=line_styles[name])
    return legend


def _draw_targets(ax: Axes, scores: xr.DataArray, style: Styles) -> LegendEntries:
    names = [str(name) for name in scores["estimator"].values]
    rows = scores.transpose("estimator", ...).values.reshape(len(names), -1)
    offsets = 0.5 * (np.arange(rows.shape[1]) + 0.5) / rows.shape[1] - 0.25
    for index, (name, row) in enumerate(zip(names, rows, strict=True)):
        ax.plot(row, index + offsets, "o", color=style[name]["color"], markersize=3, alpha=0.7)
    ax.axvline(1, color="0.6", linewidth=0.8, zorder=0)
    return {}


def _draw_lines(ax: Axes, series: xr.DataArray, style: Styles, line_width: float) -> LegendEntries:
    # A quarterly target has no values in two months of three, which would break its lines.
    has_values = series.notnull().any("estimator").values
    months = series["date"].values.astype("datetime64[M]").astype(int) % 3
    series = series.isel(date=np.isin(months, months[has_values]))
    legend: LegendEntries = {}
    for name, y in zip(map(str, series["estimator"].values), series.values, strict=True):
        (legend[name],) = ax.plot(
            series["date"], y, color=style[name]["color"], linewidth=line_width
        )
    format_date_axis(ax)
    return legend


def limit_y_axis(ax: Axes, low: float, high: float, dates: np.ndarray, rows: np.ndarray) -> None:
    """Limit the y axis to [`low`, `high`] if that shrinks its range by more than 20%.

    A footnote lists the years in which a value of `rows` is outside the limits.
    """
    bottom, top = ax.get_ylim()
    low, high = max(bottom, low), min(top, high)
    is_out_of_range = ((rows < low) | (rows > high)).any(0)
    if is_out_of_range.any() and 0 < high - low < 0.8 * (top - bottom):
        ax.set_ylim(low, high)
        _add_footnote(ax, f"Off the scale: {_format_years(dates[is_out_of_range])}")


def format_date_axis(ax: Axes) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def _format_years(dates: np.ndarray) -> str:
    return format_truncated_list(list(map(str, np.unique(dates.astype("datetime64[Y]")))))


def _add_footnote(ax: Axes, text: str) -> None:
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    ax.text(
        0.01,
        0.01,
        wrap_label(text, WIDE_AXES_WIDTH - 0.1, 8),
        transform=ax.transAxes,
        fontsize=8,
        color="0.3",
        va="bottom",
        bbox=box,
    )
