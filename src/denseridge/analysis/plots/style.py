"""Colors, markers and line styles, and the `Facet` type."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from denseridge.analysis.dimensions import format_label, get_estimator_definitions
from denseridge.analysis.results import Results

# (color, marker) pairs. The colors are from the colorblind-safe sets of Okabe and Ito and of Tol.
PALETTE = [
    ("#0072B2", "h"),
    ("#000000", "*"),
    ("#AA4499", "p"),
    ("#666666", "X"),
    ("#E69F00", "s"),
    ("#CC79A7", "P"),
    ("#882255", "D"),
    ("#56B4E9", "v"),
    ("#009E73", "<"),
    ("#332288", "o"),
    ("#D55E00", ">"),
    ("#999933", "^"),
    ("#CC3311", "d"),
]
LINE_STYLES = [
    "-",
    "--",
    ":",
    "-.",
    (0, (5, 1, 1, 1, 1, 1)),
    (0, (8, 3)),
    (0, (1, 3)),
    (0, (8, 2, 2, 2)),
]

WIDE_AXES_WIDTH = 4.0  # the minimum for a facet with `is_wide`, in inches

LegendEntries = dict[str, Artist]


class Facet(NamedTuple):
    """One subplot. `draw` draws on its axes and returns the legend entries."""

    point: Mapping[str, Any]  # the labels that distinguish it from the panel's other facets
    x_label: str
    y_label: str
    draw: Callable[[Axes], LegendEntries]
    is_wide: bool = False
    # A panel's facets with equal keys share axis limits, unless the key is None.
    scale_key: Hashable = None
    # The labels of a categorical axis, at the positions 0, 1, ...
    x_categories: Sequence[str] = ()
    y_categories: Sequence[str] = ()
    min_size: tuple[float, float] = (0, 0)  # of the axes, in inches
    footer_height: float = 0  # the inches that `draw` uses below the axes
    color_scale: tuple[ScalarMappable, str] | None = None  # with the label of its colorbar


def format_categories(coord: xr.DataArray) -> list[str]:
    return [format_label(value) for value in coord.values]


def _list_estimator_labels(results: Results) -> list[str]:
    """Return the labels of the full study, so that a selection does not change any style."""
    definitions = get_estimator_definitions(results.cube)
    return list(dict.fromkeys([*definitions, *map(str, results.cube["estimator"].values)]))


def assign_estimator_styles(results: Results) -> dict[str, dict[str, Any]]:
    """Return each estimator's color and marker."""
    labels = _list_estimator_labels(results)
    fixed_styles = {name: PALETTE[i] for name, i in results.style_indices.items() if name in labels}
    unused_styles = cycle(style for style in PALETTE if style not in fixed_styles.values())
    style_by_label = {name: fixed_styles.get(name) or next(unused_styles) for name in labels}
    return {
        name: {"color": color, "marker": marker} for name, (color, marker) in style_by_label.items()
    }


def assign_line_styles(results: Results) -> dict[str, Any]:
    """Return each estimator's line style, which distinguishes lines in grayscale."""
    return dict(zip(_list_estimator_labels(results), cycle(LINE_STYLES)))


def get_scale_key(results: Results, point: Mapping[str, Any]) -> Hashable:
    """Return a key that is equal for comparable cells of the same parameter."""
    return tuple(
        point[dim]
        for dim in point
        if dim in (*results.study_type.separate_axes, "parameter", "measure")
    )
