"""The plot of the chosen ridge penalty against the optimal one."""

import numpy as np
from matplotlib.axes import Axes

from denseridge.analysis.plots.style import Facet, LegendEntries, assign_estimator_styles
from denseridge.analysis.results import Results
from denseridge.analysis.view_specs import PanelSpec
from denseridge.errors import InputError


def build_penalty_facets(results: Results, panel: PanelSpec) -> list[Facet]:
    """Plot the median and quartiles of each cell's chosen penalty against the optimal one."""
    chosen_quartiles = [
        results.get_summary("penalty", level, panel.selection)["value"]
        for level in (0.25, 0.5, 0.75)
    ]
    optimal_penalty = results.get_summary("optimal_penalty", "median", panel.selection)["value"]
    is_valid = (
        (optimal_penalty * chosen_quartiles[1] < np.inf)
        & (optimal_penalty > 0)
        & (chosen_quartiles[1] > 0)
    ).values
    # Only a ridge estimator's penalty is on the scale of the optimal ridge penalty.
    is_valid &= results.get_tag_mask("ridge").sel(estimator=optimal_penalty["estimator"]).values
    if not is_valid.any():
        raise InputError("No cell has both a chosen and a finite optimal penalty.")
    estimator_styles = assign_estimator_styles(results)

    def draw_facet(ax: Axes) -> LegendEntries:
        legend: LegendEntries = {}
        for index, name in enumerate(map(str, optimal_penalty["estimator"].values)):
            mask = is_valid[..., index]
            x, low, y, high = (
                array.values[..., index][mask] for array in (optimal_penalty, *chosen_quartiles)
            )
            if mask.any():
                ax.vlines(
                    x, low, high, color=estimator_styles[name]["color"], linewidth=0.8, alpha=0.6
                )
                (legend[name],) = ax.plot(
                    x, y, linestyle="", markersize=4, **estimator_styles[name]
                )
        diagonal_limits = np.array([0.8, 1.25]) * np.sort(optimal_penalty.values[is_valid])[[0, -1]]
        (legend["chosen = optimal"],) = ax.plot(
            diagonal_limits, diagonal_limits, color="0.6", linewidth=1, zorder=0
        )
        ax.set(xscale="log", yscale="log")
        return legend

    return [Facet({}, "optimal penalty", "chosen penalty: median, quartiles", draw_facet)]
