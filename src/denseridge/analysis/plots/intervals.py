"""The zip plot of Morris, White and Crowther (2019), which shows why intervals miss."""

from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from denseridge.analysis import dimensions
from denseridge.analysis.estimate_results import EstimateResults
from denseridge.analysis.plots.style import Facet, LegendEntries, get_scale_key
from denseridge.analysis.results import Results
from denseridge.analysis.view_specs import PanelSpec
from denseridge.errors import InputError

_MAX_INTERVALS = 400
# One light and one dark color, so that they also differ in grayscale.
_COLORS = {"covers": "#9ecae1", "misses": "#882255"}


def build_zip_facets(results: Results, panel: PanelSpec) -> list[Facet]:
    """Plot the intervals minus the true value, sorted by their standardized distance from it."""
    if not isinstance(results, EstimateResults) or not results.can_compute("coverage"):
        raise InputError(
            "A zip plot requires truth, and estimates with standard errors or intervals."
        )
    limits = dimensions.select_labels(results.compute_centred_limits(), panel.selection)
    draw_facet = partial(_draw_intervals, level=results.spec.level)
    return [
        Facet(
            point,
            "interval minus truth",
            "centile of distance from truth",
            partial(draw_facet, cell=cell),
            scale_key=get_scale_key(results, point),
        )
        for point, cell in dimensions.split_by_dims(
            limits, list(map(str, limits["lower"].dims[:-1]))
        )
        if cell["lower"].notnull().any()
    ]


def _draw_intervals(ax: Axes, cell: xr.Dataset, level: float) -> LegendEntries:
    lower, upper = cell["lower"].values, cell["upper"].values
    has_interval = ~np.isnan(lower) & ~np.isnan(upper)
    lower, upper = lower[has_interval], upper[has_interval]
    misses_truth = (lower > 0) | (upper < 0)
    with np.errstate(all="ignore"):
        distance = np.abs(lower + upper) / (upper - lower)  # |z|, over its critical value
    sort_order = np.lexsort((distance, misses_truth))
    ranks = np.unique(np.linspace(0, len(sort_order) - 1, _MAX_INTERVALS).round().astype(int))
    plotted_indices, centiles = sort_order[ranks], 100 * (ranks + 1) / len(sort_order)
    # Clip unbounded intervals to the extent of the finite ones.
    max_extent = np.abs(
        np.nan_to_num([lower[plotted_indices], upper[plotted_indices]], posinf=0, neginf=0)
    ).max()
    colors = np.where(misses_truth[plotted_indices], _COLORS["misses"], _COLORS["covers"]).tolist()
    clipped_lower, clipped_upper = (
        limit[plotted_indices].clip(-max_extent, max_extent) for limit in (lower, upper)
    )
    ax.hlines(
        centiles,
        clipped_lower,
        clipped_upper,
        colors=colors,
        linewidth=max(0.6, 100 / len(plotted_indices)),
    )
    ax.axvline(0, color="black", linewidth=0.8)
    nominal_line = ax.axhline(100 * level, color="black", linestyle="--", linewidth=0.8)
    legend: LegendEntries = {name: Line2D([], [], color=color) for name, color in _COLORS.items()}
    return legend | {"nominal coverage": nominal_line}
