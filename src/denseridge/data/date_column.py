"""Detect the column that contains the dates."""

import re

import numpy as np
import pandas as pd

from denseridge.data.dates import YEAR_PATTERN, detect_dates, parse_subperiod
from denseridge.data.layout import DATE_NAME_PATTERN, HEADER_SEARCH_ROWS, clean_name
from denseridge.data.numbers import is_number
from denseridge.errors import make_unknown_name_error


def split_date_column(
    grid: pd.DataFrame, date_column: str | None, date_format: str | None
) -> tuple[pd.Series, pd.DataFrame]:
    """Return the date column of `grid` and the remaining columns."""
    top_cells = grid.head(HEADER_SEARCH_ROWS).to_numpy()
    is_text = np.reshape(
        [cell != "" and not is_number(cell) for cell in top_cells.flat], top_cells.shape
    )
    texts = pd.Series(top_cells[is_text], dtype=object)
    text_columns = grid.columns[is_text.nonzero()[1]]
    names = [clean_name(text) for text in texts]

    def find_named_columns(pattern: str) -> list[int]:
        match_name = re.compile(pattern, re.I).fullmatch
        return [
            column for column, name in zip(text_columns, names, strict=True) if match_name(name)
        ]

    is_date = detect_dates(texts, date_format).to_numpy()
    if date_column is not None:
        if date_column not in names:
            raise make_unknown_name_error(
                "date column", date_column, dict.fromkeys(np.array(names)[~is_date])
            )
        column = text_columns[np.array(names) == date_column][-1]
        return grid[column], grid.drop(columns=column)
    date_counts = text_columns[is_date].value_counts(sort=False)
    candidate_counts = (
        date_counts[date_counts > 2].sort_index().sort_values(ascending=False, kind="stable")
    )
    # Some files repeat the download date in every row, so skip columns with only one date.
    constant_columns = []
    for column in candidate_counts.index:
        unique_cells = pd.Series(grid[column].unique()[: 2 * HEADER_SEARCH_ROWS], dtype=object)
        if detect_dates(unique_cells, date_format).sum() > 1:
            return grid[column], grid.drop(columns=column)
        constant_columns.append(column)
    # Numeric dates can be identified only by the name or position of their column.
    year_columns = find_named_columns("year")
    subperiod_columns = find_named_columns("month|quarter|period")
    date_columns = [
        column
        for column in find_named_columns(DATE_NAME_PATTERN.pattern)
        if column not in subperiod_columns + constant_columns
    ]
    if not date_columns:
        column_pair = (
            (year_columns[-1], subperiod_columns[-1])
            if year_columns and subperiod_columns
            else _find_year_subperiod_pair(grid.head(HEADER_SEARCH_ROWS))
        )
        if column_pair and column_pair[0] != column_pair[1]:
            dates = _join_year_and_subperiod(grid[column_pair[0]], grid[column_pair[1]])
            return dates, grid.drop(columns=list(column_pair))
    column = (
        date_columns
        or subperiod_columns
        or year_columns
        or list(date_counts.index)
        or list(grid.columns)
    )[0]
    return grid[column], grid.drop(columns=column)


def _find_year_subperiod_pair(top_rows: pd.DataFrame) -> tuple[int, int] | None:
    """Return adjacent columns of years and of months or quarters, detected by content, or None."""
    for year_column, subperiod_column in zip(
        top_rows.columns[:10], top_rows.columns[1:11], strict=False
    ):
        years = {cell for cell in top_rows[year_column] if YEAR_PATTERN.fullmatch(cell)}
        subperiods = [cell for cell in top_rows[subperiod_column] if parse_subperiod(cell)]
        months = [
            cell for cell in top_rows[subperiod_column] if re.fullmatch(r"0?[1-9]|1[0-2]", cell)
        ]
        if len(set(map(int, months))) == 12 and len(months) > 3 * len(years):
            subperiods = months
        if years and len(set(subperiods)) > 2:
            return year_column, subperiod_column
    return None


def _join_year_and_subperiod(years: pd.Series, subperiods: pd.Series) -> pd.Series:
    is_quarterly = any(cell.lower() == "quarter" for cell in subperiods.head(HEADER_SEARCH_ROWS))
    prefix = "Q" if is_quarterly else ""
    normalized_labels, dates, year = {}, [], ""
    for subperiod in subperiods.unique():
        number_match = re.fullmatch(r"(\d\d?)(\.0+)?", subperiod)
        normalized_labels[subperiod] = (
            prefix + number_match[1] if number_match else parse_subperiod(subperiod)
        )
    for year_cell, subperiod in zip(years.to_numpy(), subperiods.to_numpy(), strict=True):
        # Some publishers write each year only in the row of its first month.
        year = year_cell or (year if normalized_labels[subperiod] else "")
        dates.append(
            f"{year.removesuffix('.0')} {normalized_labels[subperiod] or subperiod}".strip()
        )
    return pd.Series(dates, years.index, dtype=object, name=years.name)
