"""The tables of a comparison with published numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis import dimensions
from denseridge.analysis.published.comparison import (
    VERDICTS,
    compare_with_published,
    get_published_table,
)
from denseridge.analysis.published.source import SE_TOLERANCE_FACTOR, PublishedTable
from denseridge.analysis.results import Results
from denseridge.analysis.tables.layout import NO_VALUE, arrange_table, format_elementwise
from denseridge.analysis.tables.rendering import Entry, Row, Table
from denseridge.errors import format_truncated_list


def add_comparison_tables(results: Results, tables: Sequence[Table]) -> list[Table]:
    """Return `tables`, then the verdict for each estimator, then every compared number.

    If the study has all of an article's columns, a table in the article's layout comes first. That
    table replaces the default ones in the terminal if they contain nothing more.
    """
    if (published_table := get_published_table(results)) is None:
        return list(tables)
    frame, title = compare_with_published(results), _format_title(published_table)
    if frame.empty:
        notes = describe_unmatched_values(results, frame, published_table)
        return [*tables, Table(title, [], [], [], notes)] if notes else list(tables)
    detail_tables = _build_detail_tables(results, frame, published_table.deviation_type)
    labels = list(published_table.columns.values())
    if not labels or not set(labels) <= set(frame["estimator"]):
        return [*tables, _build_verdict_table(results, frame, published_table), *detail_tables]
    article_rows = pd.concat(frame[frame["estimator"] == label] for label in labels)
    other_rows = frame[~frame["estimator"].isin(labels)]
    has_only_article_estimators = set(other_rows["estimator"]) <= set(published_table.columns)
    replaces_defaults = has_only_article_estimators and _contains_default_tables(
        results, frame, published_table
    )
    verdict_table = _build_verdict_table(results, article_rows, published_table)
    verdict_tables = [
        replace(
            verdict_table, notes=[*verdict_table.notes, *published_table.format_findings(frame)]
        )
    ]
    if not other_rows.empty:
        other_table = _build_verdict_table(results, other_rows, published_table)
        verdict_tables.append(
            replace(other_table, title=f"{title}, other estimators", terminal=not replaces_defaults)
        )
    return [
        _build_article_layout_table(results, article_rows, published_table),
        *(replace(table, terminal=False) if replaces_defaults else table for table in tables),
        *verdict_tables,
        *detail_tables,
    ]


def _contains_default_tables(
    results: Results, frame: pd.DataFrame, published_table: PublishedTable
) -> bool:
    """Return whether `frame` has every cell and statistic that the default tables show."""
    if results.spec.tables is not None or results.spec.statistic != published_table.statistic:
        return False
    main_measure = results.main_measure
    return bool(
        results.get_summary(main_measure)["value"].count()
        == (frame["measure"] == main_measure).sum()
    )


def _pivot_rows(results: Results, rows: pd.DataFrame, names: list[str]) -> xr.Dataset:
    """Convert the `rows` of one measure to arrays, keeping the order of the labels."""
    dims = [d for d in (*results.axes, "parameter", "estimator") if d in rows and rows[d].count()]
    grid = xr.Dataset.from_dataframe(rows.set_index(dims)[names])
    return grid.reindex({dim: rows[dim].unique() for dim in dims})


def _build_article_layout_table(
    results: Results, frame: pd.DataFrame, published_table: PublishedTable
) -> Table:
    measure_grids = [
        _pivot_rows(results, rows, ["ours"]) for _, rows in frame.groupby("measure", sort=False)
    ]

    def format_entry(first_value: float, *other_values: float) -> str:
        brackets = "".join(f" ({value:.2f})" for value in other_values)
        return NO_VALUE if np.isnan(first_value) else f"{first_value:.2f}{brackets}"

    first_measure, *other_measures = (name.replace("_", " ") for name in frame["measure"].unique())
    caption = f"{published_table.statistic} {first_measure}" + "".join(
        f" ({name})" for name in other_measures
    )
    replication_count = frame["used"].max()
    return arrange_table(
        f"{published_table.title}, from {replication_count:,} replications of ours: {caption}",
        format_elementwise(
            format_entry, *(grid["ours"] for grid in xr.align(*measure_grids, join="left"))
        ),
        notes=published_table.layout_notes,
    )


def _build_detail_tables(results: Results, frame: pd.DataFrame, deviation_type: str) -> list[Table]:
    tables = []
    for measure, rows in frame.groupby("measure", sort=False):
        grid = _pivot_rows(results, rows, ["ours", "published", deviation_type, "tolerance"])
        entries = format_elementwise(
            partial(_format_comparison, deviation_type), *grid.data_vars.values()
        )
        tables.append(
            arrange_table(
                f"Ours / published ({deviation_type}): {measure}", entries, terminal=False
            )
        )
    return tables


def _choose_decimals(tolerance: float) -> int:
    """Return 3, or more decimals if `tolerance` is below 0.001."""
    return max(3, int(np.ceil(-np.log10(tolerance))))


def _format_comparison(
    deviation_type: str, computed: float, published: float, deviation: float, tolerance: float
) -> str:
    if np.isnan(computed):
        return NO_VALUE
    if deviation_type == "ratio":
        return f"{computed:.2f} / {published:.2f} ({deviation:.2f})"
    digits = _choose_decimals(tolerance)
    return f"{computed:.{digits}f} / {published:.{digits}f} ({deviation:+z.{digits}f})"


def _format_title(published_table: PublishedTable) -> str:
    operator = "÷" if published_table.deviation_type == "ratio" else "−"
    return f"Comparison with {published_table.title}: ours {operator} published"


def _format_deviation_range(rows: pd.DataFrame, deviation_type: str) -> str:
    if rows.empty:
        return NO_VALUE
    if deviation_type == "ratio":
        format_spec = ".2f"
    else:
        format_spec = f"+z.{_choose_decimals(rows['tolerance'].min())}f"
    deviations = rows[deviation_type]
    return f"{deviations.min():{format_spec}} to {deviations.max():{format_spec}}"


def _build_verdict_table(
    results: Results, frame: pd.DataFrame, published_table: PublishedTable
) -> Table:
    deviation_type, measures = published_table.deviation_type, list(frame["measure"].unique())
    deviations = frame["ratio"] - 1 if deviation_type == "ratio" else frame["difference"]
    is_within_tolerance = deviations.abs() <= frame["tolerance"]
    rows = []
    for estimator, group in frame.groupby("estimator", sort=False):
        texts = [
            *(
                _format_deviation_range(group[group["measure"] == m], deviation_type)
                for m in measures
            ),
            f"{is_within_tolerance[group.index].sum()} of {len(group)}",
            min(group["verdict"], key=VERDICTS.index),
        ]
        rows.append(Row("", [str(estimator)], [Entry(text) for text in texts]))
    count_note = f"{is_within_tolerance.sum()} of {len(frame)} numbers are in tolerance."
    notes = [
        f"{count_note} {published_table.tolerance_note}".rstrip(),
        *_describe_comparison(results, frame, published_table),
        *describe_unmatched_values(results, frame, published_table),
    ]
    columns = [*measures, "in tolerance", "verdict"]
    return Table(_format_title(published_table), ["estimator"], columns, rows, notes)


def _describe_comparison(
    results: Results, frame: pd.DataFrame, published_table: PublishedTable
) -> list[str]:
    notes = []
    if (frame["used"] < published_table.replications).any():
        notes.append(
            f"With fewer than the article's {published_table.replications} replications, a "
            f"verdict also allows {SE_TOLERANCE_FACTOR} Monte Carlo standard errors."
        )
    notes += published_table.notes
    if published_table.ignored_columns:
        notes.append(
            f"Ignored text columns: {format_truncated_list(published_table.ignored_columns)}."
        )
    if "published_se" in frame and frame["published_se"].isna().any():
        notes.append("A published number without a standard error is taken to be exact.")
    if published_table.is_relative:
        benchmark_name = dimensions.format_point_name(results.get_benchmark_labels())
        notes.append(f"Both sides are relative to {benchmark_name}.")
    return notes


def describe_unmatched_values(
    results: Results, frame: pd.DataFrame, published_table: PublishedTable
) -> list[str]:
    """Return notes on the published numbers that match nothing, as after a misspelled label."""
    if not published_table.report_unmatched:
        return []
    keys = ["column" if key == "estimator" else key for key in published_table.key_columns]
    matched_count = 0 if frame.empty else len(frame.groupby(["measure", *keys]))
    unmatched_count = len(published_table.values) - matched_count
    if unmatched_count <= 0:
        return []
    notes = [f"{unmatched_count} published numbers have no counterpart here."]
    for column, matched_column, study_labels in (
        ("measure", "measure", results.measures),
        ("estimator", "column", list(results.cube["estimator"].values)),
    ):
        known_labels = {*study_labels, *([] if frame.empty else frame[matched_column])}
        published_labels = published_table.values[column].unique()
        if unknown_labels := [label for label in published_labels if label not in known_labels]:
            notes.append(
                f"The study has no {column} {format_truncated_list(unknown_labels)}. "
                f"It has {format_truncated_list(study_labels)}."
            )
    return notes
