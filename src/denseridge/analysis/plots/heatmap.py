"""A summary over two axes, as colored cells."""

from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, Normalize

from denseridge.analysis.plots import selection
from denseridge.analysis.plots.labels import TICK_SIZE, measure_width
from denseridge.analysis.plots.style import Facet, LegendEntries, format_categories
from denseridge.analysis.results import Results
from denseridge.analysis.tables.builders import describe_contrast
from denseridge.analysis.view_specs import PanelSpec
from denseridge.errors import InputError, make_unknown_name_error

# A heat map with more rows or columns than this shows no numbers.
_MAX_ANNOTATED_CELLS = 12
_LUMINANCE_WEIGHTS = (0.299, 0.587, 0.114)


def build_heatmap_facets(results: Results, panel: PanelSpec) -> list[Facet]:
    """Plot one measure over `x` and `y`. All facets have the same color scale."""
    measure = selection.get_single_measure(panel, results.main_measure)
    summaries = selection.summarise_measures(results, panel, [measure]).isel(measure=0)
    summaries = selection.unstack_scenarios(panel, summaries, [panel.x, panel.y].count(None))
    x, y = _choose_dims(panel, summaries["value"])
    summaries = summaries.sortby([dim for dim in (x, y) if summaries[dim].dtype.kind in "iuf"])
    finite_values = summaries["value"].values[np.isfinite(summaries["value"].values)]
    if not finite_values.size:
        return []
    reference = selection.get_reference_value(results, panel, measure)
    if reference is None and not np.ptp(finite_values):
        reference = finite_values[0]
    if reference is None:
        mappable = ScalarMappable(Normalize(finite_values.min(), finite_values.max()), "viridis")
    else:
        half_range = np.abs(finite_values - reference).max() or 1.0
        mappable = ScalarMappable(CenteredNorm(reference, half_range), "RdBu_r")
    min_size = (0.0, 0.0)
    if max(summaries.sizes[x], summaries.sizes[y]) <= _MAX_ANNOTATED_CELLS:
        se = summaries["se"].where(summaries["se"] > 0)
        precision = se.fillna(se.median() if se.count() else 0)
        texts = np.vectorize(_format_cell)(summaries["value"], se.where(panel.bands), precision)
        summaries["text"] = summaries["value"].dims, texts
        cell_width = measure_width("\n".join(set(texts.flat)), TICK_SIZE) + 0.08
        min_size = cell_width * summaries.sizes[x], 0.34 * summaries.sizes[y]
    label = results.format_caption(panel, measure) + describe_contrast(panel)
    facet_dims = [str(dim) for dim in summaries["value"].dims if dim not in (x, y)]
    return [
        Facet(
            point,
            "" if x == "estimator" else x,
            "" if y == "estimator" else y,
            partial(_draw_cells, cells=cells.transpose(y, x), mappable=mappable),
            x_categories=format_categories(summaries[x]),
            y_categories=format_categories(summaries[y]),
            min_size=min_size,
            color_scale=(mappable, label),
        )
        for point, cells in selection.split_into_facets(summaries, facet_dims)
    ]


def _choose_dims(panel: PanelSpec, values: xr.DataArray) -> tuple[str, str]:
    """Return `x` and `y`. By default they are the last axes that vary, then the estimator."""
    dims = list(map(str, values.dims))
    for key, name in (("x", panel.x), ("y", panel.y)):
        if name is not None and name not in dims:
            raise make_unknown_name_error(f"axis for {key}", name, dims)
    candidates = sorted(
        (dim for dim in reversed(dims) if dim not in (panel.x, panel.y, *panel.row, *panel.col)),
        key=lambda dim: (values.sizes[dim] == 1, dim == "estimator", dim == "parameter"),
    )
    if len(candidates) < [panel.x, panel.y].count(None):
        raise InputError(f"A heatmap needs two dimensions for x and y, got {', '.join(dims)}.")
    x = panel.x or candidates.pop(0)
    return x, panel.y or candidates.pop(0)


def _format_cell(value: float, se: float, precision: float) -> str:
    """Format `value` to the first digit of `precision`, above `se` unless that is NaN."""
    if np.isnan(value):
        return ""
    format_spec, se_format_spec = "z.3g", ".1g"
    if 1e-5 < precision < 1e4 and abs(value) < 1e6:
        format_spec = se_format_spec = f"z.{max(0, -int(np.floor(np.log10(precision))))}f"
    return f"{value:{format_spec}}" + ("" if np.isnan(se) else f"\n({se:{se_format_spec}})")


def _draw_cells(ax: Axes, cells: xr.Dataset, mappable: ScalarMappable) -> LegendEntries:
    values = np.ma.masked_invalid(cells["value"].values)
    y_edges, x_edges = (np.arange(size + 1) - 0.5 for size in values.shape)
    ax.pcolormesh(x_edges, y_edges, values, cmap=mappable.cmap).set_norm(mappable.norm)
    if "text" in cells:
        is_dark = (mappable.to_rgba(values)[..., :3] @ _LUMINANCE_WEIGHTS < 0.5) & np.isfinite(
            values.data
        )
        for (i, j), text in np.ndenumerate(cells["text"].values):
            color = "white" if is_dark[i, j] else "black"
            options = {"ha": "center", "va": "center", "in_layout": False}
            ax.text(j, i, text, options, color=color, fontsize=TICK_SIZE)
    return {}
