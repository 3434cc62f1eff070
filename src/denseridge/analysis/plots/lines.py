"""Summaries against a grid axis or against another measure, with 95% bands."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from denseridge.analysis import dimensions
from denseridge.analysis.plots import selection
from denseridge.analysis.plots.style import (
    LINE_STYLES,
    Facet,
    LegendEntries,
    assign_estimator_styles,
    assign_line_styles,
    format_categories,
    get_scale_key,
)
from denseridge.analysis.results import Results
from denseridge.analysis.tables.builders import describe_contrast
from denseridge.analysis.view_specs import MeasureSpec, PanelSpec
from denseridge.errors import InputError, make_unknown_name_error

_MAX_MARKERS = 15


def build_line_facets(results: Results, panel: PanelSpec) -> list[Facet]:
    measures = panel.measures or [MeasureSpec(name=results.main_measure)]
    summaries = _summarise_lines(results, panel, measures)
    axes = [str(dim) for dim in summaries["value"].dims[1:-1]]  # includes a vector's dimension
    line_dim = _choose_line_dim(results, panel, summaries, axes)
    if panel.change:
        key = "ratio_to" if panel.change == "ratio" else "difference_from"
        panel = panel.model_copy(update={key: {line_dim: summaries[line_dim].values[0]}})
        summaries = _summarise_lines(results, panel, measures)
    x_label = line_dim
    if "abscissa" in summaries:
        x_label = results.format_caption(panel, MeasureSpec(name=str(panel.x)))
    for axis in panel.lines:
        if axis not in axes or axis == line_dim:
            raise make_unknown_name_error("axis for the lines", axis, set(axes) - {line_dim})
    facet_dims = [axis for axis in axes if axis != line_dim and axis not in panel.lines]
    facet_dims += [dim for dim in ("measure", "estimator") if dim in (*panel.row, *panel.col)]
    estimator_styles = {
        n: s | {"linestyle": assign_line_styles(results)[n]}
        for n, s in assign_estimator_styles(results).items()
    }
    draw_facet = partial(
        _draw_lines, panel=panel, line_dim=line_dim, estimator_styles=estimator_styles
    )
    is_categorical = not _is_numeric(summaries[line_dim].values) and "abscissa" not in summaries
    default_caption = summaries["measure"].item() if len(measures) == 1 else "value"
    return [
        Facet(
            point,
            x_label,
            point.get("measure", default_caption) + describe_contrast(panel),
            partial(draw_facet, summaries=facet_summaries),
            scale_key=get_scale_key(results, point),
            x_categories=format_categories(summaries[line_dim]) if is_categorical else (),
        )
        for point, facet_summaries in selection.split_into_facets(summaries, facet_dims)
    ]


def _summarise_lines(results: Results, panel: PanelSpec, measures: list[MeasureSpec]) -> xr.Dataset:
    """Return the summaries, with those of `x` as `abscissa` if it is a measure."""
    summaries = selection.summarise_measures(results, panel, measures)
    if panel.x in results.measures:
        x_summaries = results.get_summary(str(panel.x), panel.statistic, panel.selection)
        summaries["abscissa"] = x_summaries["value"]
    return selection.unstack_scenarios(
        panel, summaries, int(panel.x is None and panel.along is None)
    )


def _is_numeric(labels: np.ndarray) -> bool:
    return labels.dtype.kind in "iuf" and bool(np.isfinite(labels).all())


def _choose_line_dim(
    results: Results, panel: PanelSpec, summaries: xr.Dataset, axes: list[str]
) -> str:
    """Return the dimension along each line. By default it is the last axis that varies."""
    dims = [*axes, "estimator"]
    if panel.x is not None and panel.x not in [*dims, *results.measures]:
        raise make_unknown_name_error("axis or measure for x", panel.x, [*dims, *results.measures])
    line_dim = panel.x if panel.x in dims else panel.along
    if line_dim is None:
        assigned_axes = (*panel.lines, *panel.row, *panel.col)
        varying_axes = [a for a in axes if summaries.sizes[a] > 1 and a not in assigned_axes]
        return ([a for a in varying_axes if a != "parameter"] or varying_axes or ["estimator"])[-1]
    if line_dim not in dims:
        raise make_unknown_name_error("axis", line_dim, dims)
    if panel.along not in (None, line_dim):
        raise InputError(
            f"along applies only when x is a measure, got x={panel.x!r} and along={panel.along!r}."
        )
    return line_dim


def _draw_lines(
    ax: Axes, summaries: xr.Dataset, panel: PanelSpec, line_dim: str, estimator_styles: dict
) -> LegendEntries:
    summaries = summaries.expand_dims(
        [d for d in ("measure", "estimator") if d not in summaries.dims]
    )
    labels = summaries[line_dim].values
    is_numeric = _is_numeric(labels)
    sort_order = np.argsort(labels) if is_numeric else np.arange(len(labels))
    x_positions = labels[sort_order] if is_numeric else sort_order
    if labels.dtype.kind in "iu" and "abscissa" not in summaries:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    legend: LegendEntries = {}
    variants = dimensions.split_by_dims(
        summaries.isel({line_dim: sort_order}), ["measure", *panel.lines]
    )
    for variant_index, (point, variant) in enumerate(variants):
        line_style: Any = LINE_STYLES[variant_index % len(LINE_STYLES)]
        for index, name in enumerate(map(str, variant["estimator"].values)):
            line = variant.isel(estimator=[index] if line_dim == "estimator" else index)
            x = x_positions[[index]] if line_dim == "estimator" else x_positions
            x = line["abscissa"].values if "abscissa" in line else x
            if (is_in_grid := line["is_in_grid"].notnull().values).size > is_in_grid.sum():
                x, line = x[is_in_grid], line.isel({line_dim: is_in_grid})
            if np.isfinite(line["value"]).any():
                # With several variants, the line style shows the variant and the marker the
                # estimator.
                line_options = estimator_styles[name] | (
                    {"linestyle": line_style} if len(variants) > 1 else {}
                )
                _draw_line(ax, x, line, panel, line_options)
                legend_options = line_options | ({"linestyle": "-"} if len(variants) > 1 else {})
                legend[name] = Line2D([], [], markersize=4, **legend_options)
        if len(variants) > 1:
            measure = point.pop("measure")
            parts = [
                measure if summaries.sizes["measure"] > 1 else "",
                dimensions.format_point(point),
            ]
            text = ", ".join(filter(None, parts))
            legend[text] = Line2D([], [], color="black", linestyle=line_style, linewidth=1.2)
    if panel.reference_line is None and (panel.ratio_to or panel.difference_from):
        ax.axhline(1 if panel.ratio_to else 0, color="0.6", linewidth=0.8, zorder=0)
    return legend


def _draw_line(ax: Axes, x: np.ndarray, line: xr.Dataset, panel: PanelSpec, style: dict) -> None:
    y = np.where(np.isfinite(line["value"]), line["value"], np.nan)
    low, high = line["lower"].values, line["upper"].values
    color = style["color"]
    if len(x) > 1 and np.allclose(x, x[0], atol=0) and np.allclose(y, y[0], atol=0):
        # Draw a horizontal line for an estimator that does not depend on the axis.
        ax.axhline(y[0], color=color, linestyle=style["linestyle"], linewidth=1.4)
        x, y, low, high = x[:1], y[:1], low[:1], high[:1]
    marker_step = -(-len(x) // _MAX_MARKERS)
    ax.plot(x, y, markersize=4, markevery=marker_step, linewidth=1.4, **style)
    if panel.bands and np.isfinite(y).sum() == 1:
        ax.errorbar(x, y, np.abs([y - low, high - y]), color=color, capsize=3)
    elif panel.bands:
        ax.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)
    if panel.mark_minimum and np.nanmin(y) < np.nanmax(y):  # A constant line has no minimum.
        min_index = np.nanargmin(y)
        ax.plot(x[min_index], y[min_index], "o", color=color, markersize=11, fillstyle="none")
        ax.axvline(x[min_index], color=color, linestyle=style["linestyle"], linewidth=0.7)
