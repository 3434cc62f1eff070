"""The terminal output of `denseridge forecast`."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import replace

from denseridge.analysis.escape import sanitize_text
from denseridge.analysis.tables.rendering import Table
from denseridge.forecasting.outlook import formatting, tables
from denseridge.forecasting.outlook.results import Outlooks
from denseridge.forecasting.outlook.revisions import Revision

_LINE_WIDTH = 100


def render_text(outlooks: Outlooks, revisions: Mapping[str, Revision]) -> str:
    """Return the forecast tables, a summary of each target, and the caveats."""
    summaries = []
    for name, outlook in outlooks.items():
        details = [formatting.describe_accuracy(outlook), formatting.describe_drivers(outlook)]
        if name in revisions:
            details.append(formatting.describe_revision(outlook, revisions[name]))
        if len(outlooks) == 1:
            details.append(formatting.describe_series_usage(outlook))
        summaries += [_wrap_lines([str(outlook.workings.units_note)]), _wrap_lines(details, "  ")]
    table_texts = [table.to_text() for table in _build_tables(outlooks, revisions)]
    return "\n\n".join(
        [
            *table_texts,
            "\n".join(summaries),
            _wrap_lines(formatting.collect_caveats(outlooks, revisions)),
        ]
    )


def _wrap_lines(messages: Iterable[str], indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(_LINE_WIDTH, indent, indent + "  ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(sanitize_text(message)) for message in messages)


def _build_tables(outlooks: Outlooks, revisions: Mapping[str, Revision]) -> list[Table]:
    """Return the forecast tables, joining targets with the same origin up to `_LINE_WIDTH`."""
    merged_tables: list[Table] = []
    for name, outlook in outlooks.items():
        columns = tables.format_forecast_columns(outlook, name)
        if len(outlooks) == 1:
            columns |= (
                tables.format_revision_columns(outlook, revisions[name])
                if revisions
                else tables.format_accuracy_columns(outlook)
            )
        target_table = tables.build_horizon_table(
            f"{outlook.estimator} forecasts from {outlook.origin}", outlook, columns
        )
        for index, existing_table in enumerate(merged_tables):
            if existing_table.title == target_table.title and _is_within_line_width(
                joined_table := _join_tables(existing_table, target_table)
            ):
                merged_tables[index] = joined_table
                break
        else:
            merged_tables.append(target_table)
    return merged_tables


def _join_tables(left: Table, right: Table) -> Table:
    rows = [
        left_row._replace(entries=left_row.entries + right_row.entries)
        for left_row, right_row in zip(left.rows, right.rows, strict=True)
    ]
    return replace(left, columns=left.columns + right.columns, rows=rows)


def _is_within_line_width(table: Table) -> bool:
    return max(map(len, table.to_text().splitlines())) <= _LINE_WIDTH
