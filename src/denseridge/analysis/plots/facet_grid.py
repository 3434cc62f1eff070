"""Assign facets to the rows and columns of a figure, with one header for each row and column."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from numbers import Real
from typing import Any, NamedTuple

from denseridge.analysis import dimensions
from denseridge.analysis.plots.style import Facet
from denseridge.analysis.view_specs import PanelSpec
from denseridge.errors import make_unknown_name_error

_MAX_COLUMNS = 6
_MAX_WIDE_COLUMNS = 3


class Subplot(NamedTuple):
    """A position in the figure. Its facet is None if the study lacks that combination."""

    panel: PanelSpec
    facet: Facet | None
    column_header: str = ""
    row_header: str = ""


def arrange_facets(
    panel_facets: Sequence[tuple[PanelSpec, list[Facet]]], column_count: int | None
) -> tuple[list[list[Subplot]], str]:
    """Return the rows of subplots, and a heading with what all of them have in common.

    Each panel is a block of rows. With `column_count`, or if each panel has one facet, the facets
    are wrapped instead, and each has its own header.
    """
    all_facets = [facet for _, facets in panel_facets for facet in facets]
    for panel, facets in panel_facets:
        for name in (*panel.row, *panel.col):
            if name not in facets[0].point:
                raise make_unknown_name_error("axis for row or col", name, facets[0].point)
    common_point, heading = {}, ""
    if len(all_facets) > 1:
        common_point = {
            name: value
            for name, value in all_facets[0].point.items()
            if all(name in facet.point and facet.point[name] == value for facet in all_facets)
        }
        heading = _format_header(common_point, list(common_point))
        if len(panel_facets) == 1:
            ((panel, facets),) = panel_facets
            heading = _join_title(panel.title, heading)
            panel_facets = [(panel.model_copy(update={"title": None}), facets)]
    if column_count or len(all_facets) == len(panel_facets):
        return _wrap_facets(panel_facets, common_point, column_count), heading
    rows = [
        row for panel, facets in panel_facets for row in _arrange_panel(panel, facets, common_point)
    ]
    return rows, heading


def _join_title(title: str | None, header: str) -> str:
    return ": ".join(filter(None, [title, header]))


def _format_header(point: Mapping[str, Any], names: Sequence[str]) -> str:
    return ", ".join(
        str(point[name])
        if name in ("estimator", "measure")
        else dimensions.format_point({name: point[name]})
        for name in names
    )


def _wrap_facets(
    panel_facets: Sequence[tuple[PanelSpec, list[Facet]]],
    common_point: Mapping[str, Any],
    column_count: int | None,
) -> list[list[Subplot]]:
    subplots = []
    for panel, facets in panel_facets:
        for facet in facets:
            header = _format_header(facet.point, [n for n in facet.point if n not in common_point])
            subplots.append(Subplot(panel, facet, _join_title(panel.title, header)))
    if column_count is None:
        is_wide = any(facet.is_wide for _, facets in panel_facets for facet in facets)
        column_count = min(math.ceil(math.sqrt(len(subplots))), _MAX_COLUMNS)
        if is_wide:
            column_count = min(column_count, _MAX_WIDE_COLUMNS if len(subplots) > 12 else 2)
        elif len(subplots) == 3:
            column_count = 3
    return [subplots[i : i + column_count] for i in range(0, len(subplots), column_count)]


def _rank_labels(facets: Sequence[Facet]) -> dict[str, dict[Any, int]]:
    """Return the rank of each label by name. Numbers are sorted if the grid has gaps."""
    labels = {n: list(dict.fromkeys(facet.point[n] for facet in facets)) for n in facets[0].point}
    if len(facets) < math.prod(map(len, labels.values())):
        for values in labels.values():
            if all(isinstance(value, Real) for value in values):
                values.sort()
    return {name: {v: rank for rank, v in enumerate(values)} for name, values in labels.items()}


def _arrange_panel(
    panel: PanelSpec, facets: list[Facet], common_point: Mapping[str, Any]
) -> list[list[Subplot]]:
    ranks = _rank_labels(facets)

    def list_keys(names: Sequence[str]) -> list[tuple[Any, ...]]:
        """Return the combinations of `names` that occur, with the first name outermost."""
        keys = {tuple(facet.point[name] for name in names) for facet in facets}
        return sorted(keys, key=lambda key: [ranks[n][v] for n, v in zip(names, key, strict=True)])

    def compute_layout_cost(column_names: Sequence[str]) -> tuple[int, int, float]:
        """Prefer a grid that is narrow enough, then one without gaps, then a square one."""
        column_count = len(list_keys(column_names))
        row_count = len(list_keys([name for name in free_names if name not in column_names]))
        aspect_ratio = column_count / row_count * (2 if facets[0].is_wide else 0.9)
        excess_columns = max(column_count - max_columns, 0)
        return excess_columns, row_count * column_count, abs(math.log(aspect_ratio))

    max_columns = _MAX_WIDE_COLUMNS if facets[0].is_wide else _MAX_COLUMNS
    names = [name for name in facets[0].point if name not in common_point]
    row_names, column_names = ([n for n in given if n in names] for given in (panel.row, panel.col))
    free_names = [name for name in names if name not in (*row_names, *column_names)]
    if not row_names and len(names) == 1 and not (column_names and len(facets) <= max_columns):
        return _wrap_facets([(panel, facets)], common_point, None)
    if row_names and not column_names:
        column_names = free_names
    elif not column_names:
        subsets = (
            subset
            for size in range(len(free_names) + 1)
            for subset in combinations(reversed(free_names), size)
        )
        column_names = list(reversed(min(subsets, key=compute_layout_cost)))
    row_names += [name for name in free_names if name not in column_names]

    facet_by_key = {tuple(f.point[name] for name in (*row_names, *column_names)): f for f in facets}
    column_keys, rows = list_keys(column_names), list[list[Subplot]]()
    for row_key in list_keys(row_names):
        row = []
        for column_key in column_keys:
            point = dict(zip((*row_names, *column_names), row_key + column_key, strict=True))
            column_header = _join_title(panel.title, _format_header(point, column_names))
            row_header = _format_header(point, row_names) if column_key == column_keys[-1] else ""
            facet = facet_by_key.get(row_key + column_key)
            row.append(Subplot(panel, facet, "" if rows else column_header, row_header))
        rows.append(row)
    return rows
