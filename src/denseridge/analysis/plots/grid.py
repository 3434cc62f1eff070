"""The nested loop plot of all cells, and the box plot of per-trial values."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from denseridge.analysis import dimensions
from denseridge.analysis.plots.labels import TICK_SIZE, measure_height, measure_width, wrap_label
from denseridge.analysis.plots.selection import get_single_measure
from denseridge.analysis.plots.style import (
    Facet,
    LegendEntries,
    assign_estimator_styles,
    assign_line_styles,
    format_categories,
    get_scale_key,
)
from denseridge.analysis.results import Results
from denseridge.analysis.scenarios import unstack_settings
from denseridge.analysis.tables.builders import describe_contrast
from denseridge.analysis.view_specs import PanelSpec
from denseridge.errors import format_truncated_list

# Lengths are in inches.
_NESTED_LOOP_WIDTH = 6.0
_LEVEL_ROW_HEIGHT = 0.22


class _LevelRow(NamedTuple):
    """The annotation of one axis below a nested loop plot."""

    caption: str
    labels: list[str]
    run_length: int  # the number of consecutive cells with the same label
    labels_fit: bool  # otherwise the caption lists them, and a staircase shows their order

    @property
    def height(self) -> float:
        return measure_height(self.caption, TICK_SIZE) + _LEVEL_ROW_HEIGHT


def build_nested_loop_facets(results: Results, panel: PanelSpec) -> list[Facet]:
    """Plot all cells in sequence, first axis outermost (Rücker and Schwarzer 2014)."""
    measure = get_single_measure(panel, results.main_measure)
    values = results.summarise_view(panel, measure)["value"]
    values = unstack_settings(values, [*panel.row, *panel.col], minimal=True)
    facet_dims = [str(dim) for dim in values.dims[:-1] if dim in (*panel.row, *panel.col)]
    level_rows = _build_level_rows(values.isel(dict.fromkeys(facet_dims, 0)), panel)
    estimator_styles, line_styles = assign_estimator_styles(results), assign_line_styles(results)

    def draw_facet(ax: Axes, cells: xr.DataArray) -> LegendEntries:
        edges = np.arange(cells.size // cells.sizes["estimator"] + 1)
        legend: LegendEntries = {}
        for point, series in dimensions.split_by_dims(cells, ["estimator"]):
            name, y = str(point["estimator"]), series.values.ravel()
            y = np.where(np.isfinite(y), y, np.nan)
            line_options = {
                "color": estimator_styles[name]["color"],
                "linestyle": line_styles[name],
            }
            (legend[name],) = ax.step(edges, [*y, y[-1]], where="post", **line_options)
        offset = 0.05
        for level_row in reversed(level_rows):
            _draw_level_row(ax, level_row, edges, offset)
            offset += level_row.height
        for start in edges[: -1 : level_rows[0].run_length][1:] if level_rows else ():
            ax.axvline(start, color="0.75", linewidth=0.8, zorder=0)
        ax.set(xticks=[], xlim=(0, edges[-1]))
        return legend

    return [
        Facet(
            point,
            "",
            results.format_caption(panel, measure) + describe_contrast(panel),
            partial(draw_facet, cells=cells),
            is_wide=True,
            scale_key=get_scale_key(results, point),
            min_size=(_NESTED_LOOP_WIDTH, 0),
            footer_height=sum(level_row.height for level_row in level_rows),
        )
        for point, cells in dimensions.split_by_dims(values, facet_dims)
    ]


def _build_level_rows(values: xr.DataArray, panel: PanelSpec) -> list[_LevelRow]:
    cell_count = run_length = values.size // values.sizes["estimator"]
    level_rows = []
    for axis in (str(dim) for dim in values.dims[:-1] if values.sizes[dim] > 1):
        run_length //= values.sizes[axis]
        names = format_categories(values[axis])
        labels = [wrap_label(name, np.inf, TICK_SIZE, panel.tex) for name in names]
        max_label_width = _NESTED_LOOP_WIDTH * run_length / cell_count - 0.04
        labels_fit = measure_width("\n".join(labels), TICK_SIZE) <= max_label_width
        caption = axis if labels_fit else f"{axis}, rising: {format_truncated_list(names)}"
        caption = wrap_label(caption, _NESTED_LOOP_WIDTH, TICK_SIZE, panel.tex)
        level_rows.append(_LevelRow(caption, labels, run_length, labels_fit))
    return level_rows


def _draw_level_row(ax: Axes, level_row: _LevelRow, edges: np.ndarray, offset: float) -> None:
    """Draw `level_row` from `offset` inches below the axes."""
    # The x coordinates are data, and the y coordinates are inches above the bottom of the axes.
    to_axes_origin = ScaledTranslation(0, 0, ax.transAxes)  # type: ignore[arg-type]
    transform = blended_transform_factory(ax.transData, ax.figure.dpi_scale_trans + to_axes_origin)
    text_options: dict[str, Any] = {"transform": transform, "fontsize": TICK_SIZE, "va": "top"}
    run_edges = edges[:: level_row.run_length]
    levels = np.arange(len(run_edges) - 1) % len(level_row.labels)
    ax.text(0, -offset, level_row.caption, color="0.35", **text_options)
    top = -offset - level_row.height + _LEVEL_ROW_HEIGHT
    if level_row.labels_fit:
        for x, level in zip(run_edges[:-1] + level_row.run_length / 2, levels, strict=True):
            ax.text(x, top, level_row.labels[level], ha="center", **text_options)
        return
    heights = top - 0.02 - 0.14 * (1 - levels / levels.max())
    staircase = Line2D(run_edges, [*heights, heights[-1]], drawstyle="steps-post", color="0.35")
    staircase.set(transform=transform, clip_on=False, linewidth=0.8)
    ax.add_artist(staircase)


def build_distribution_facets(results: Results, panel: PanelSpec) -> list[Facet]:
    """Plot each cell's quartiles as boxes, with whiskers at 5% and 95%."""
    measure = get_single_measure(panel, results.raw_measure)
    draws = dimensions.select_labels(results.get_draws(measure.name)["draw"], panel.selection)
    estimator_styles = assign_estimator_styles(results)
    is_positive = draws.notnull().any() and not ((draws <= 0).mean(results.trial_dim) >= 0.05).any()

    def draw_facet(ax: Axes, cell: xr.DataArray) -> LegendEntries:
        names = [str(name) for name in cell["estimator"].values]
        for row_index, (name, x) in enumerate(zip(names, cell.values.astype(float), strict=True)):
            if not (x := x[np.isfinite(x)]).size:
                continue
            low, q1, median, q3, high = np.quantile(x, [0.05, 0.25, 0.5, 0.75, 0.95])
            color = estimator_styles[name]["color"]
            ax.hlines(row_index, low, high, color=color, linewidth=1.2)
            ax.barh(row_index, q3 - q1, 0.6, q1, facecolor=(color, 0.45), edgecolor=color)
            ax.vlines(median, row_index - 0.3, row_index + 0.3, color="black", linewidth=1.4)
        if is_positive:
            ax.set_xscale("log")
        ax.use_sticky_edges = False
        return {}

    return [
        Facet(
            point,
            measure.display_name,
            "",
            partial(draw_facet, cell=cell),
            y_categories=format_categories(draws["estimator"]),
            scale_key=get_scale_key(results, point),
        )
        for point, cell in dimensions.split_by_dims(draws, list(map(str, draws.dims[:-2])))
    ]
