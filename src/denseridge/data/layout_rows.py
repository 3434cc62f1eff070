"""Parse tables with a date column: one row per period, or one row per observation."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from denseridge.data.date_column import split_date_column
from denseridge.data.dates import detect_dates, parse_subperiod
from denseridge.data.header_detection import INDEX_NAME_PATTERN, check_field_counts, classify_rows
from denseridge.data.layout import (
    TableLayout,
    assign_rows_to_series,
    check_no_duplicates,
    clean_name,
    describe_skipped_columns,
    find_first_occurrences,
    find_key_columns,
    is_text_column,
)
from denseridge.data.numbers import MISSING_TOKENS, has_number
from denseridge.data.settings import ReaderSettings
from denseridge.data.text_grid import TextGrid
from denseridge.errors import InputError

_VALUE_NAME_PATTERN = re.compile(r"(obs(ervation)?[ _]?)?values?", re.I)


def parse_dates_in_rows(text_grid: TextGrid, settings: ReaderSettings) -> TableLayout:
    grid = text_grid.grid.loc[:, (text_grid.grid.to_numpy() != "").any(axis=0)]
    date_cells, other_columns = split_date_column(grid, settings.date_column, settings.date_format)
    row_roles = classify_rows(date_cells, other_columns, settings)
    lines_to_check = (
        row_roles.data_lines.union([row_roles.code_line])
        if row_roles.code_line
        else row_roles.data_lines
    )
    notes = row_roles.notes + check_field_counts(text_grid, row_roles.header_line, lines_to_check)
    dates, body = date_cells[row_roles.data_lines], other_columns.loc[row_roles.data_lines]
    names = _drop_blank_and_index_columns(
        other_columns.loc[row_roles.header_line].map(clean_name), body, date_cells.name
    )

    name_columns = _select_key_columns(dates, names, body, settings.series_column)
    if name_columns:
        columns, layout = _parse_long_layout(
            dates, names.drop(name_columns), body, body[name_columns]
        )
    else:
        columns = [column for column in names.index if not _is_annotation_column(body[column])]
        value_cells = _select_value_columns(names[columns], body)
        indices = np.indices(value_cells.shape, sparse=True)
        layout = TableLayout(
            value_cells, dates, list(value_cells.columns), indices[0], indices[1], []
        )

    def map_row_to_series(line_number: int | None) -> dict[str, str]:
        row = [] if line_number is None else list(other_columns.loc[line_number, columns])
        pairs = zip(layout.names, row * (len(layout.names) // len(columns)), strict=False)
        return {name: cell for name, cell in pairs if cell.lower() not in MISSING_TOKENS}

    return replace(
        layout,
        date_name=clean_name(date_cells[row_roles.header_line]),
        codes={
            name: (row_roles.code_line or 0, cell)
            for name, cell in map_row_to_series(row_roles.code_line).items()
        },
        groups={
            name: clean_name(cell) for name, cell in map_row_to_series(row_roles.group_line).items()
        },
        notes=notes + layout.notes + describe_skipped_columns(names.drop(columns + name_columns)),
    )


def _select_key_columns(
    dates: pd.Series, names: pd.Series, body: pd.DataFrame, series_column: str | list[str] | None
) -> list[int]:
    """Return the columns that identify each row's series, or [] if there is one row per period."""
    if series_column:
        return find_key_columns(names, body, series_column)
    period_indices, unique_dates = pd.factorize(dates.to_numpy())
    # A few repeated dates indicate duplicate rows, not a long layout, even if text columns differ.
    if len(dates) - len(unique_dates) < max(3, len(unique_dates) // 10):
        return []
    complete_columns: list[int] = []
    incomplete_columns: list[int] = []
    for column in find_key_columns(names, body, None):
        label_indices, labels = pd.factorize(body[column].to_numpy())
        is_determined_by_date = (
            label_indices == label_indices[find_first_occurrences(period_indices)][period_indices]
        ).all()
        is_date = is_determined_by_date and (
            len(labels) == len(unique_dates) or all(map(parse_subperiod, labels))
        )
        if not is_date and 2 < 2 * len(labels) <= len(label_indices):
            (incomplete_columns if "" in labels else complete_columns).append(column)
    # Columns with empty cells are usually comments. Use them only if the other keys are not unique.
    if (
        complete_columns
        and incomplete_columns
        and not body[complete_columns].assign(date=period_indices).duplicated().any()
    ):
        return complete_columns
    return complete_columns + incomplete_columns


def _parse_long_layout(
    dates: pd.Series, names: pd.Series, body: pd.DataFrame, key_cells: pd.DataFrame
) -> tuple[list[int], TableLayout]:
    """Return the value columns and the layout of a table with one row per observation."""
    numeric_columns = [
        c for c in names.index if not is_text_column(body[c]) and (body[c] != "").any()
    ]
    # If a column is named Value, other numeric columns are metadata: decimals, scale or base year.
    columns = [
        c for c in names.index if _VALUE_NAME_PATTERN.fullmatch(names[c]) and c in numeric_columns
    ]
    columns = columns or numeric_columns
    value_cells = _select_value_columns(names[columns], body)
    series_indices, series_names = assign_rows_to_series(key_cells)
    period_indices = pd.factorize(dates.to_numpy())[0]
    check_no_duplicates(body.index, series_indices, series_names, period_indices)
    if len(columns) > 1:
        series_names = [f"{key}_{name}" for key in series_names for name in value_cells.columns]
        if len(set(series_names)) < len(series_names):
            raise InputError("two series have the same name after joining their keys. Rename one.")
    name_indices = series_indices[:, None] * len(columns) + np.arange(len(columns))
    note = f"Read a row per observation as {len(series_names)} series."
    unique_dates = dates.iloc[find_first_occurrences(period_indices)]
    return columns, TableLayout(
        value_cells, unique_dates, series_names, period_indices[:, None], name_indices, [note]
    )


def _drop_blank_and_index_columns(
    names: pd.Series, body: pd.DataFrame, date_column_index: int
) -> pd.Series:
    """Return `names` without the blank columns and the row-number columns."""

    def is_blank_or_index(column: int, name: str) -> bool:
        if not name and (body[column] == "").all():
            return True
        is_index_candidate = (
            column < date_column_index and INDEX_NAME_PATTERN.fullmatch(name) is not None
        )
        return (
            is_index_candidate and all(map(str.isdecimal, body[column])) and body[column].is_unique
        )

    return names.drop([column for column, name in names.items() if is_blank_or_index(column, name)])


def _select_value_columns(names: pd.Series, body: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `body` labelled by `names`, which must be non-empty and unique."""
    column_by_name: dict[str, int] = {}
    for column, name in names.items():
        if not name:
            line_number = (body[column] != "").idxmax()
            raise InputError(f"column {column + 1} has no name, but a value at line {line_number}.")
        if name in column_by_name:
            raise InputError(
                f"columns {column_by_name[name] + 1} and {column + 1} are both named '{name}'."
            )
        column_by_name[name] = column
    if not column_by_name:
        raise InputError("the table has a date column but no series.")
    return body[names.index].set_axis(list(column_by_name), axis=1)


def _is_annotation_column(cells: pd.Series) -> bool:
    """Return whether `cells` are comments or dates. '$12' and '3 bn' count as malformed numbers."""
    if has_number(cells.to_numpy()[-2:]) or has_number(unique_cells := cells.unique()):
        return False
    nonmissing_cells = [cell for cell in unique_cells if cell.lower() not in MISSING_TOKENS]
    is_malformed_number = [
        any(map(str.isdigit, cell)) and sum(map(str.isalpha, cell)) < 4 for cell in nonmissing_cells
    ]
    return bool(nonmissing_cells) and (
        not any(is_malformed_number) or detect_dates(pd.Series(nonmissing_cells), None).all()
    )
