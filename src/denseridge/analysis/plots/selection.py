"""Prepare summaries for plotting, and split them into facets by axes or scenario settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis import dimensions
from denseridge.analysis.plots.style import Facet
from denseridge.analysis.results import Results
from denseridge.analysis.scenarios import get_setting_axes, unstack_settings
from denseridge.analysis.view_specs import MeasureSpec, PanelSpec
from denseridge.errors import InputError


def get_single_measure(panel: PanelSpec, default: str) -> MeasureSpec:
    if len(panel.measures) > 1:
        raise InputError(f"A {panel.kind} plot takes one measure, got {len(panel.measures)}.")
    return panel.measures[0] if panel.measures else MeasureSpec(name=default)


def summarise_measures(
    results: Results, panel: PanelSpec, measures: Sequence[MeasureSpec]
) -> xr.Dataset:
    """Return the summaries of `measures` along the dimension `measure`, labelled by caption."""
    summaries = [results.summarise_view(panel, measure) for measure in measures]
    if len({summary["value"].dims for summary in summaries}) > 1:
        raise InputError(
            "The measures of a panel must all be scalars or vectors with the same dimension, "
            f"got {[measure.name for measure in measures]}."
        )
    captions = [results.format_caption(panel, measure) for measure in measures]
    variables = ["value", "se", "lower", "upper"]
    combined = xr.concat(
        [summary[variables] for summary in summaries],
        pd.Index(captions, name="measure", dtype=object),
        join="exact",
    )
    return combined.assign(is_in_grid=xr.ones_like(combined["value"], dtype=float))


def get_reference_value(results: Results, panel: PanelSpec, measure: MeasureSpec) -> float | None:
    """Return the value with which the summaries of `measure` are compared, if there is one."""
    if panel.reference_line is not None:
        return panel.reference_line
    if panel.ratio_to or panel.difference_from:
        return 1.0 if panel.ratio_to else 0.0
    return results.get_output(measure.name).nominal


def unstack_scenarios(
    panel: PanelSpec, summaries: xr.Dataset, default_count: int = 0
) -> xr.Dataset:
    """Replace each scenario axis by its settings, if `panel` names one of them.

    `default_count` further settings of a row-wise grid become dimensions, for a default x and y.
    `is_in_grid` is NaN for a combination of settings that is not a scenario.
    """
    names = [panel.x, panel.y, panel.along, *panel.lines, *panel.row, *panel.col]
    setting_axes = get_setting_axes(summaries)
    for name, axis in setting_axes.items():
        if name in names and axis in names:
            raise InputError(f"Plot by the axis {axis} or by its setting {name}, not by both.")
    default_names = [
        name
        for name, axis in setting_axes.items()
        if name not in names
        and axis not in names
        and summaries[name].to_series().nunique() > 1
        # The labels of a row-wise grid only repeat its settings.
        and all(f"{name}=" in str(label) for label in summaries[axis].values)
    ]
    return unstack_settings(
        summaries, [*names, *default_names[::-1][:default_count][::-1]], minimal=True
    )


def split_into_facets(
    summaries: xr.Dataset, dims: Sequence[str]
) -> list[tuple[dict[str, Any], xr.Dataset]]:
    """Return the combinations of `dims` that the grid has. The other dimensions are kept."""
    return [
        (point, facet_summaries)
        for point, facet_summaries in dimensions.split_by_dims(summaries, dims)
        if not np.isnan(facet_summaries["is_in_grid"].values).all()
    ]


def add_scenario_settings(results: Results, panel: PanelSpec, facets: list[Facet]) -> list[Facet]:
    """Replace a scenario in each facet's point by its settings, if `row` or `col` names one."""
    names = [*panel.row, *panel.col]
    setting_axes = get_setting_axes(results.cube)
    for axis in dict.fromkeys(setting_axes[name] for name in names if name in setting_axes):
        if axis not in facets[0].point:
            continue
        scenarios = results.cube[axis].sel({axis: list({f.point[axis]: 0 for f in facets})})
        positions = unstack_settings(
            scenarios.copy(data=range(scenarios.size)), names, minimal=True
        )
        facets_by_label = {label: list[Facet]() for label in scenarios.values}
        for facet in facets:
            facets_by_label[facet.point[axis]].append(facet)
        facets = [
            facet._replace(point={n: v for n, v in facet.point.items() if n != axis} | settings)
            for settings, position in dimensions.split_by_dims(
                positions, list(map(str, positions.dims))
            )
            if position.notnull()
            for facet in facets_by_label[scenarios.values[int(position)]]
        ]
    return facets
