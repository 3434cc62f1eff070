"""The lollipop plot of Morris, White and Crowther (2019): each summary's distance from a target."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from denseridge.analysis.plots import selection
from denseridge.analysis.plots.style import (
    Facet,
    LegendEntries,
    assign_estimator_styles,
    format_categories,
    get_scale_key,
)
from denseridge.analysis.results import Results
from denseridge.analysis.tables.builders import describe_contrast
from denseridge.analysis.view_specs import MeasureSpec, PanelSpec
from denseridge.errors import make_unknown_name_error

_STEM_SPACING = 0.13  # inches


def build_lollipop_facets(results: Results, panel: PanelSpec) -> list[Facet]:
    """Plot a stem from the reference value to each summary, for each value of `y`."""
    measures = panel.measures or [MeasureSpec(name=results.main_measure)]
    summaries = selection.summarise_measures(results, panel, measures)
    summaries = selection.unstack_scenarios(panel, summaries)
    dims, y = [str(dim) for dim in summaries["value"].dims[1:]], panel.y or "estimator"
    if y not in dims:
        raise make_unknown_name_error("axis for y", y, dims)
    inner_dims = {y, "estimator"} - {*panel.row, *panel.col} | {y}
    facet_dims = [dim for dim in dims if dim not in inner_dims]
    stem_count = int(np.prod([summaries.sizes[dim] for dim in inner_dims]))
    styles, facets = assign_estimator_styles(results), []
    for index, measure in enumerate(measures):
        caption = summaries["measure"].values[index]
        reference = selection.get_reference_value(results, panel, measure) or 0.0
        draw_facet = partial(_draw_stems, y=y, reference=reference, styles=styles, panel=panel)
        has_measure_facets = len(measures) > 1 or "measure" in (*panel.row, *panel.col)
        facets += [
            Facet(
                point | ({"measure": caption} if has_measure_facets else {}),
                caption + describe_contrast(panel),
                "" if y == "estimator" else y,
                partial(draw_facet, summaries=cell),
                scale_key=(index, get_scale_key(results, point)),
                y_categories=format_categories(summaries[y]),
                min_size=(0, _STEM_SPACING * stem_count),
            )
            for point, cell in selection.split_into_facets(
                summaries.isel(measure=index), facet_dims
            )
        ]
    return facets


def _draw_stems(
    ax: Axes,
    summaries: xr.Dataset,
    y: str,
    reference: float,
    styles: dict[str, dict[str, Any]],
    panel: PanelSpec,
) -> LegendEntries:
    if "estimator" not in summaries.dims:
        summaries = summaries.expand_dims("estimator")
    names = format_categories(summaries["estimator"])
    legend: LegendEntries = {}
    for index, name in enumerate(names):
        stems = summaries.isel(estimator=index)
        values, lower, upper = (np.atleast_1d(stems[key]) for key in ("value", "lower", "upper"))
        offset = index if y == "estimator" else 0.8 * ((index + 0.5) / len(names) - 0.5)
        positions, color = np.arange(len(values)) + offset, styles[name]["color"]
        ax.hlines(positions, reference, values, color=color, linewidth=1)
        if panel.bands:
            ax.hlines(positions, lower, upper, color=color, linewidth=6, alpha=0.3)
        (legend[name],) = ax.plot(values, positions, linestyle="", markersize=5, **styles[name])
    ax.axvline(reference, color="0.6", linewidth=0.8, zorder=0)
    return {} if y == "estimator" else legend
