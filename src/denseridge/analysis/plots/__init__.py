"""Draw a `PlotSpec`. A panel has one facet for each combination of the axes that it omits."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from denseridge.analysis.plots import grid, heatmap, intervals, lines, lollipop
from denseridge.analysis.plots.facet_grid import arrange_facets
from denseridge.analysis.plots.figure import (
    Plot,
    add_colorbar,
    add_legend,
    draw_figure,
    draw_subplot,
)
from denseridge.analysis.plots.selection import add_scenario_settings
from denseridge.analysis.results import Results
from denseridge.analysis.view_specs import PlotSpec
from denseridge.errors import InputError, make_unknown_name_error

__all__ = ["Plot", "add_legend", "draw_plot"]

MAX_FACETS = 60
_FACET_BUILDERS = {
    "lines": lines.build_line_facets,
    "heatmap": heatmap.build_heatmap_facets,
    "lollipop": lollipop.build_lollipop_facets,
    "nested_loop": grid.build_nested_loop_facets,
    "distribution": grid.build_distribution_facets,
    "zip": intervals.build_zip_facets,
}


def draw_plot(results: Results, spec: PlotSpec, ax: Axes | None = None) -> Figure:
    facet_builders = {**_FACET_BUILDERS, **results.get_facet_builders()}
    panel_facets = []
    for panel in spec.panels:
        if panel.kind not in facet_builders:
            raise make_unknown_name_error(
                f"kind of {results.study_type.name} plot", panel.kind, facet_builders
            )
        if facets := facet_builders[panel.kind](results, panel):
            panel_facets.append((panel, add_scenario_settings(results, panel, facets)))
    facet_count = sum(len(facets) for _, facets in panel_facets)
    if not facet_count:
        raise InputError("The selected cells have nothing to plot.")
    max_facets = MAX_FACETS if ax is None else 1
    if facet_count > max_facets:
        raise InputError(
            f"The plot has {facet_count} panels, but the maximum is {max_facets}. "
            "Select fewer cells."
        )
    rows, heading = arrange_facets(panel_facets, spec.columns)
    tex = {name: text for panel in spec.panels for name, text in panel.tex.items()}
    if ax is None:
        return draw_figure(rows, ": ".join(filter(None, [spec.title, heading])), tex)
    ((subplot,),) = rows
    width, height = ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
    add_legend(ax, draw_subplot(ax, subplot, (width, height)), tex)
    if subplot.facet and subplot.facet.color_scale:
        add_colorbar([ax], *subplot.facet.color_scale, height, tex)
    return ax.figure.figure
