"""Draw arranged facets. The figure grows with its labels, so that the axes keep their size."""

import io
import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from denseridge.analysis.plots.facet_grid import Subplot
from denseridge.analysis.plots.labels import (
    HEADER_SIZE,
    LABEL_SIZE,
    TICK_SIZE,
    TITLE_SIZE,
    DecimalLogFormatter,
    measure_height,
    measure_width,
    wrap_label,
)
from denseridge.analysis.plots.style import WIDE_AXES_WIDTH, Facet, LegendEntries

# Lengths are in inches.
_MAX_CATEGORY_WIDTH = 2.2
_MAX_LEGEND_LABEL_WIDTH = 3.6
_LEGEND_HANDLE_WIDTH = 0.75
_NUMERIC_TICK_WIDTH = 0.45
_PADDING = 0.2
# Of more categories than this, only every n-th is labelled.
_MAX_CATEGORY_LABELS = 60


class Plot(Figure):
    """A figure that displays itself in a notebook and is not registered with pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


class _CategoryTicks(NamedTuple):
    """The ticks of a categorical axis, and the length of the axis that they need."""

    positions: range
    labels: list[str]
    min_length: float
    rotation: int = 0


def draw_figure(rows: list[list[Subplot]], title: str, tex: Mapping[str, str]) -> Figure:
    subplots = {(i, j): subplot for i, row in enumerate(rows) for j, subplot in enumerate(row)}
    facets = {position: s.facet for position, s in subplots.items() if s.facet is not None}
    size = _choose_axes_size(list(facets.values()))
    row_headers, rotation = _fit_row_headers([row[-1] for row in rows], size[1])
    figure = Plot(layout="constrained")
    grid_spec = figure.add_gridspec(len(rows), max(map(len, rows)), wspace=0, hspace=0)
    axes = {position: figure.add_subplot(grid_spec[position]) for position in subplots}
    legend: LegendEntries = {}
    shared_axes: dict[Hashable, list[Axes]] = {}
    colored_axes: dict[tuple[ScalarMappable, str], list[Axes]] = {}
    for position, subplot in subplots.items():
        legend |= draw_subplot(axes[position], subplot, size)
        if subplot.facet and subplot.panel.share_axes and subplot.facet.scale_key is not None:
            key = id(subplot.panel), subplot.facet.scale_key
            shared_axes.setdefault(key, []).append(axes[position])
        if subplot.facet and subplot.facet.color_scale:
            colored_axes.setdefault(subplot.facet.color_scale, []).append(axes[position])
    for group in shared_axes.values():
        _share_axis_limits(group)
    _hide_repeated_labels({position: axes[position] for position in facets}, facets)

    column_margins, row_margins = np.zeros(grid_spec.ncols), np.zeros(grid_spec.nrows)
    for (i, j), ax in axes.items():
        margin_width, margin_height = _measure_margins(ax, subplots[i, j].facet)
        column_margins[j] = max(column_margins[j], margin_width)
        row_margins[i] = max(row_margins[i], margin_height)
    width, height = (column_margins + size[0]).sum(), (row_margins + size[1]).sum()
    for i, header in enumerate(row_headers):
        _add_row_header(axes[i, len(rows[i]) - 1], header, rotation)
    width += max(
        (measure_height if rotation else measure_width)(h, HEADER_SIZE) for h in row_headers
    )
    for (mappable, label), group in colored_axes.items():
        width += add_colorbar(group, mappable, label, size[1], tex)
    if title:
        text = figure.suptitle(wrap_label(title, width - _PADDING, TITLE_SIZE, tex))
        height += measure_height(text.get_text(), TITLE_SIZE) + 0.1
    figure.set_size_inches(width, height + _add_figure_legend(figure, legend, tex, width))
    return figure


def _choose_axes_size(facets: Sequence[Facet]) -> tuple[float, float]:
    """Return the width and height that all axes of a figure have at least."""
    is_wide = any(facet.is_wide for facet in facets)
    if len(facets) == 1:
        width, height = 7.3 if is_wide else 4.5, 3.0
    elif len(facets) <= 9:
        width, height = 4.4 if is_wide else 2.8, 2.1
    else:
        width, height = WIDE_AXES_WIDTH if is_wide else 2.1, 1.6
    if all(facet.y_categories for facet in facets):
        height *= 0.7
    for facet in facets:
        width, height = max(width, facet.min_size[0]), max(height, facet.min_size[1])
    for names in {tuple(facet.x_categories) for facet in facets} - {()}:
        width = max(width, _fit_horizontal_ticks(names, width, {}).min_length)
    for names in {tuple(facet.y_categories) for facet in facets} - {()}:
        height = max(height, _fit_stacked_ticks(names, {}).min_length)
    return width, height


def _fit_stacked_ticks(names: Sequence[str], tex: Mapping[str, str]) -> _CategoryTicks:
    """Return ticks whose labels are perpendicular to the axis."""
    positions = range(0, len(names), math.ceil(len(names) / _MAX_CATEGORY_LABELS))
    labels = [wrap_label(names[i], _MAX_CATEGORY_WIDTH, TICK_SIZE, tex) for i in positions]
    spacing = max(measure_height(label, TICK_SIZE) for label in labels) + 0.05
    return _CategoryTicks(positions, labels, spacing * len(labels))


def _fit_horizontal_ticks(
    names: Sequence[str], width: float, tex: Mapping[str, str]
) -> _CategoryTicks:
    """Return upright labels if they fit into `width` without a broken word, else rotated ones."""
    label_width = width / len(names) - 0.08
    labels = [wrap_label(name, label_width, TICK_SIZE, tex) for name in names]
    words = re.split(
        r"(?<=[_/-])|\s", " ".join(wrap_label(n, math.inf, TICK_SIZE, tex) for n in names)
    )
    if measure_width("\n".join([*words, *labels]), TICK_SIZE) <= label_width and all(
        label.count("\n") < 4 for label in labels
    ):
        return _CategoryTicks(range(len(names)), labels, width)
    return _fit_stacked_ticks(names, tex)._replace(rotation=90)


def _fit_row_headers(subplots: Sequence[Subplot], height: float) -> tuple[list[str], int]:
    """Return the wrapped headers and their rotation. Headers of many lines are upright."""
    rotated_headers, upright_headers = (
        [wrap_label(s.row_header, length, HEADER_SIZE, s.panel.tex) for s in subplots]
        for length in (height, _MAX_CATEGORY_WIDTH)
    )
    if max(header.count("\n") for header in rotated_headers) >= 3 and all(
        measure_height(header, HEADER_SIZE) <= height for header in upright_headers
    ):
        return upright_headers, 0
    return rotated_headers, 270


def _add_row_header(ax: Axes, header: str, rotation: int) -> None:
    if header:
        ax.annotate(
            header,
            (1, 0.5),
            (6, 0),
            xycoords="axes fraction",
            textcoords="offset points",
            rotation=rotation,
            ha="left",
            va="center",
            multialignment="center" if rotation else "left",
            fontsize=HEADER_SIZE,
        )


def draw_subplot(ax: Axes, subplot: Subplot, size: tuple[float, float]) -> LegendEntries:
    """Draw `subplot` on `ax`, with its labels wrapped to the width and height in `size`."""
    (panel, facet), (width, height) = subplot[:2], size
    title = wrap_label(subplot.column_header, width, HEADER_SIZE, panel.tex)
    ax.set_title(title, fontsize=HEADER_SIZE)
    if facet is None:
        ax.set_axis_off()
        return {}
    legend = facet.draw(ax)
    if panel.reference_line is not None and not facet.color_scale:
        draw_line = ax.axvline if facet.y_categories else ax.axhline
        draw_line(panel.reference_line, color="0.6", linewidth=0.8, zorder=0)
    if facet.x_categories:
        ticks = _fit_horizontal_ticks(facet.x_categories, width, panel.tex)
        ax.set_xticks(ticks.positions, ticks.labels, rotation=ticks.rotation)
        ax.set_xlim(-0.5, len(facet.x_categories) - 0.5)
    elif panel.log_x and ax.dataLim.x1 > 0:
        ax.set_xscale("log", nonpositive="mask")
    elif isinstance(locator := ax.xaxis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=max(3, int(width / 0.55)), steps=[1, 2, 5, 10])
    if facet.y_categories:
        ticks = _fit_stacked_ticks(facet.y_categories, panel.tex)
        ax.set_yticks(ticks.positions, ticks.labels)
        ax.set_ylim(len(facet.y_categories) - 0.5, -0.5)
    elif panel.log_y and ax.dataLim.y1 > 0:
        ax.set_yscale("log")
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(DecimalLogFormatter())
    x_label, y_label = panel.x_label or facet.x_label, panel.y_label or facet.y_label
    ax.set_xlabel(wrap_label(x_label, width, LABEL_SIZE, panel.tex), fontsize=LABEL_SIZE)
    ax.set_ylabel(wrap_label(y_label, height, LABEL_SIZE, panel.tex), fontsize=LABEL_SIZE)
    ax.tick_params(which="both", labelsize=TICK_SIZE)
    ax.spines[["top", "right"]].set_visible(False)
    return legend


def _share_axis_limits(axes_group: list[Axes]) -> None:
    axes_with_data = [
        ax for ax in axes_group if ax.has_data() and np.isfinite(ax.dataLim.get_points()).all()
    ]
    for get_limits, set_limits in ((Axes.get_xlim, Axes.set_xlim), (Axes.get_ylim, Axes.set_ylim)):
        limits = np.array([get_limits(ax) for ax in axes_with_data])
        if len(axes_with_data) > 1 and (limits[:, 0] < limits[:, 1]).all():
            for ax in axes_with_data:
                set_limits(ax, (limits.min(), limits.max()))


def _hide_repeated_labels(
    axes: Mapping[tuple[int, int], Axes], facets: Mapping[tuple[int, int], Facet]
) -> None:
    """Hide the x labels that the axes below repeat, and the y labels that those to the left do."""
    states = {
        position: {
            "x": (ax.get_xlabel(), ax.get_xlim(), ax.get_xscale(), facets[position].x_categories),
            "y": (ax.get_ylabel(), ax.get_ylim(), ax.get_yscale(), facets[position].y_categories),
        }
        for position, ax in axes.items()
    }
    for (i, j), ax in axes.items():
        for name, axis, neighbour in (("x", ax.xaxis, (i + 1, j)), ("y", ax.yaxis, (i, j - 1))):
            if neighbour in axes:
                state, neighbour_state = states[i, j][name], states[neighbour][name]
                axis.label.set_visible(state[0] != neighbour_state[0])
                if state == neighbour_state:
                    axis.set_tick_params(which="both", label1On=False)
                    axis.offsetText.set_visible(False)


def _measure_margins(ax: Axes, facet: Facet | None) -> tuple[float, float]:
    """Return the total width and height of the text around `ax`."""
    width = _PADDING
    height = _PADDING + measure_height(ax.get_title(), HEADER_SIZE)
    if facet is None:
        return width, height
    if ax.yaxis.label.get_visible():
        width += measure_height(ax.get_ylabel(), LABEL_SIZE) + 0.1
    if ax.xaxis.label.get_visible():
        height += measure_height(ax.get_xlabel(), LABEL_SIZE) + 0.1
    if y_labels := ax.get_yticklabels():
        text = "\n".join(label.get_text() for label in y_labels)
        width += measure_width(text, TICK_SIZE) if facet.y_categories else _NUMERIC_TICK_WIDTH
    tick_heights = (
        (measure_width if label.get_rotation() else measure_height)(
            label.get_text() if facet.x_categories else "0", TICK_SIZE
        )
        for label in ax.get_xticklabels()
    )
    return width, height + max(tick_heights, default=0) + facet.footer_height


def add_colorbar(
    axes: list[Axes], mappable: ScalarMappable, label: str, height: float, tex: Mapping[str, str]
) -> float:
    """Add a colorbar beside `axes`, each of which is `height` tall, and return its width."""
    label = wrap_label(label, height, LABEL_SIZE, tex)
    row_count = len({ax.get_position().y0 for ax in axes})
    colorbar = axes[0].figure.colorbar(mappable, ax=axes, shrink=min(1, 2 / row_count), pad=0.02)
    colorbar.set_label(label, fontsize=LABEL_SIZE)
    colorbar.ax.tick_params(labelsize=TICK_SIZE)
    return 1 + measure_height(label, LABEL_SIZE)


def _add_figure_legend(
    figure: Figure, legend: LegendEntries, tex: Mapping[str, str], width: float
) -> float:
    """Add the legend below the axes, in as many columns as fit into `width`. Return its height."""
    if not legend:
        return 0
    labels = [wrap_label(name, _MAX_LEGEND_LABEL_WIDTH, LABEL_SIZE, tex) for name in legend]
    column_width = measure_width("\n".join(labels), LABEL_SIZE) + _LEGEND_HANDLE_WIDTH
    row_count = math.ceil(len(labels) / max(1, int(width / column_width)))
    column_count = math.ceil(len(labels) / row_count)
    add_legend(figure, legend, tex, loc="outside lower center", ncols=column_count)
    return row_count * (max(measure_height(label, LABEL_SIZE) for label in labels) + 0.06) + 0.15


def add_legend(
    parent: Axes | Figure, legend: LegendEntries, tex: Mapping[str, str], **legend_options: Any
) -> None:
    if not legend:
        return
    # Labels are set afterwards, because matplotlib drops one that starts with an underscore.
    placeholders = [" "] * len(legend)
    legend_artist = parent.legend(
        list(legend.values()),
        placeholders,
        frameon=False,
        fontsize=LABEL_SIZE,
        handlelength=3,
        **legend_options,
    )
    for text, name in zip(legend_artist.get_texts(), legend, strict=True):
        text.set_text(wrap_label(name, _MAX_LEGEND_LABEL_WIDTH, LABEL_SIZE, tex))
