"""Parse tables with one column per period: one row per series, or one row per year."""

import re

import numpy as np
import pandas as pd

from denseridge.data.dates import (
    MONTHS,
    QUARTERS,
    YEAR_PATTERN,
    detect_dates,
    is_regular_calendar,
    parse_subperiod,
)
from denseridge.data.header_detection import check_field_counts
from denseridge.data.layout import (
    CODE_LABEL_PATTERN,
    DATE_NAME_PATTERN,
    GROUP_LABEL_PATTERN,
    HEADER_SEARCH_ROWS,
    TableLayout,
    assign_rows_to_series,
    check_no_duplicates,
    clean_name,
    describe_skipped_columns,
    describe_skipped_lines,
    find_first_occurrences,
    find_key_columns,
)
from denseridge.data.numbers import MISSING_TOKENS, has_number, is_number
from denseridge.data.settings import ReaderSettings
from denseridge.data.text_grid import TextGrid
from denseridge.errors import InputError, format_truncated_list

_FLAG_SUFFIX_PATTERN = re.compile(r" [a-z]+$")  # Eurostat's flags, as in '1.2 p' and ': c'


def parse_dates_in_columns(text_grid: TextGrid, settings: ReaderSettings) -> TableLayout | None:
    """Return the layout if the header contains dates, months or quarters; otherwise None.

    A table that also has a date column gives None.
    """
    if settings.date_column is not None:
        return None
    top_rows = text_grid.grid.loc[settings.header_line :].head(HEADER_SEARCH_ROWS)
    for line, row in zip(top_rows.index, top_rows.to_numpy(), strict=True):
        header, rows_below = pd.Series(row, dtype=object, name=line), top_rows.loc[line + 1 :]
        if subperiod_columns := _find_subperiod_columns(row):
            year_column = _find_year_column(header.drop(subperiod_columns), rows_below, settings)
            if year_column is not None:
                return _parse_year_rows(text_grid, header, subperiod_columns, year_column, settings)
        elif date_columns := _find_date_columns(header, settings.date_format):
            # A data row can contain several dates without being a header.
            is_data = len(_collect_text_dates(top_rows[date_columns[0]], settings)) > 2
            columns_to_check = [*header.index.drop(date_columns), date_columns[0]]
            if not is_data and not any(
                _is_date_column(rows_below[column], settings) for column in columns_to_check
            ):
                return _parse_series_rows(text_grid, header, date_columns, settings)
        if settings.header_line or sum(map(is_number, row)) > 2:
            break
    return None


def _find_subperiod_columns(row: np.ndarray) -> list[int]:
    """Return the columns of the twelve months, or else of the four quarters, or else []."""
    subperiods = list(map(parse_subperiod, row))
    for expected_subperiods in (MONTHS, QUARTERS):
        if all(subperiods.count(subperiod) == 1 for subperiod in expected_subperiods):
            return [subperiods.index(subperiod) for subperiod in expected_subperiods]
    return []


def _find_year_column(
    names: pd.Series, rows_below: pd.DataFrame, settings: ReaderSettings
) -> int | None:
    """Return the column of years, or None.

    If another column contains dates, the month columns are seasonal dummies and the result is None.
    """
    year_counts = {
        column: sum(map(bool, map(YEAR_PATTERN.fullmatch, rows_below[column])))
        for column in names.index
    }
    if not any(year_counts.values()):
        return None
    year_column = max(
        year_counts, key=lambda column: (names[column].lower() == "year", year_counts[column])
    )
    for column, name in names.drop(year_column).items():
        if DATE_NAME_PATTERN.fullmatch(name) or _is_date_column(rows_below[column], settings):
            return None
    return year_column


def _find_date_columns(header: pd.Series, date_format: str | None) -> list[int]:
    nonempty_cells = header[header != ""]
    digit_cells = nonempty_cells[[re.search(r"\d\d", cell) is not None for cell in nonempty_cells]]
    if 2 * len(digit_cells) <= len(nonempty_cells):
        return []
    date_cells = digit_cells[detect_dates(digit_cells, date_format)]
    if date_cells.nunique() < 3 or 2 * len(date_cells) <= len(nonempty_cells):
        return []
    # Numbers count as dates only if they form a regular calendar. Consecutive years count too, so
    # that `parse_periods` can reject them as annual data.
    numeric_cells = date_cells[[is_number(cell) for cell in date_cells]]
    if 2 * len(numeric_cells) > len(date_cells) and not is_regular_calendar(
        date_cells, date_format
    ):
        if not all(map(YEAR_PATTERN.fullmatch, numeric_cells)):
            return []
        return (
            list(date_cells.index) if (abs(np.diff(numeric_cells.astype(float))) == 1).all() else []
        )
    return list(date_cells.index)


def _collect_text_dates(cells: pd.Series, settings: ReaderSettings) -> set[str]:
    text_cells = cells[[not is_number(_FLAG_SUFFIX_PATTERN.sub("", cell)) for cell in cells]]
    return set(text_cells[detect_dates(text_cells, settings.date_format)])


def _is_date_column(cells: pd.Series, settings: ReaderSettings) -> bool:
    date_cells = cells[detect_dates(cells, settings.date_format)]
    text_dates = _collect_text_dates(cells, settings)
    # A metadata column of start or update dates has repeated or unordered values.
    is_calendar = is_regular_calendar(date_cells.head(6), settings.date_format)
    return is_calendar or len(text_dates) > max(12, 0.9 * len(cells))


def _parse_series_rows(
    text_grid: TextGrid, header: pd.Series, date_columns: list[int], settings: ReaderSettings
) -> TableLayout:
    body = text_grid.grid.loc[header.name + 1 :]
    names = header.drop(date_columns).map(clean_name)
    value_cells, notes = body[date_columns].set_axis(list(header[date_columns]), axis=1), []
    is_eurostat = "\\time" in header[0].lower()
    if is_eurostat:
        unflagged_cells = pd.DataFrame(
            np.frompyfunc(_FLAG_SUFFIX_PATTERN.sub, 2, 1)("", value_cells.to_numpy()),
            value_cells.index,
            value_cells.columns,
            object,
        )
        if not unflagged_cells.equals(value_cells):
            notes.append("Flags beside the values were dropped.")
        value_cells = unflagged_cells
    is_data_row = np.array(
        [
            has_number(row) or (any(row) and all(cell.lower() in MISSING_TOKENS for cell in row))
            for row in value_cells.to_numpy()
        ],
        dtype=bool,
    )
    if not is_data_row.any():
        raise InputError(f"there are no numbers below the dates in line {header.name}.")
    notes += describe_skipped_lines(list(body.index[~is_data_row]))
    body, value_cells = body[is_data_row], value_cells[is_data_row]
    notes += check_field_counts(text_grid, header.name, body.index)
    names = names[[bool(name or any(body[column])) for column, name in names.items()]]
    if names.empty:
        raise InputError(f"the rows below the dates in line {header.name} have no names.")

    def find_labelled_column(label_pattern: re.Pattern[str]) -> list[int]:
        return [column for column, name in names.items() if label_pattern.fullmatch(name)][:1]

    code_columns = find_labelled_column(CODE_LABEL_PATTERN)
    group_columns = find_labelled_column(GROUP_LABEL_PATTERN)
    name_columns = find_key_columns(names, body, settings.series_column)
    if not settings.series_column:
        name_columns = (
            [column for column in name_columns if column not in group_columns]
            or name_columns
            or [names.index[0]]
        )
    # Eurostat's first column contains all keys, as in 'M,PC,AT'.
    has_composite_key = is_eurostat and name_columns == [0]
    series_indices, series_names = assign_rows_to_series(
        body[0].str.split(",", expand=True).fillna("") if has_composite_key else body[name_columns]
    )
    check_no_duplicates(body.index, series_indices, series_names, np.zeros_like(series_indices))

    def map_column_to_series(columns: list[int]) -> dict[str, tuple[int, str]]:
        column_pairs = (zip(series_names, body[column].items(), strict=True) for column in columns)
        return {
            name: entry
            for pairs in column_pairs
            for name, entry in pairs
            if entry[1].lower() not in MISSING_TOKENS
        }

    notes += describe_skipped_columns(names.drop(name_columns + code_columns + group_columns))
    return TableLayout(
        cells=value_cells,
        dates=header[date_columns].set_axis(pd.Index(date_columns, name="column") + 1),
        names=series_names,
        date_indices=np.arange(len(date_columns))[None, :],
        series_indices=series_indices[:, None],
        notes=notes,
        codes=map_column_to_series(code_columns),
        groups={
            name: clean_name(cell)
            for name, (_, cell) in map_column_to_series(group_columns).items()
        },
    )


def _parse_year_rows(
    text_grid: TextGrid,
    header: pd.Series,
    subperiod_columns: list[int],
    year_column: int,
    settings: ReaderSettings,
) -> TableLayout:
    body = text_grid.grid.loc[header.name + 1 :]
    is_data_row = np.array([YEAR_PATTERN.fullmatch(cell) is not None for cell in body[year_column]])
    for line, row in body[~is_data_row].iterrows():
        if has_number(row[subperiod_columns]):
            raise InputError(
                f"line {line}: {row[year_column][:40]!r} is not a year. Correct or remove the row."
            )
    notes, body = describe_skipped_lines(list(body.index[~is_data_row])), body[is_data_row]
    notes += check_field_counts(text_grid, header.name, body.index)
    names = header.drop([*subperiod_columns, year_column]).map(clean_name)
    names = names[[any(body[column]) for column in names.index]]
    year_indices, unique_years = pd.factorize(
        np.array([cell[:4] for cell in body[year_column]], dtype=object)
    )
    name_columns = find_key_columns(names, body, settings.series_column)
    if len(unique_years) == len(body) and not settings.series_column:
        name_columns = [column for column in name_columns if body[column].nunique() == 1]
    series_indices, series_names = (
        assign_rows_to_series(body[name_columns])
        if name_columns
        else (np.zeros_like(year_indices), ["value"])
    )
    check_no_duplicates(body.index, series_indices, series_names, year_indices)
    dates = [
        f"{year} {parse_subperiod(subperiod)}"
        for year in unique_years
        for subperiod in header[subperiod_columns]
    ]
    notes.append(f"Read a row per year, as the series {format_truncated_list(series_names)}.")
    return TableLayout(
        cells=body[subperiod_columns].set_axis(list(header[subperiod_columns]), axis=1),
        dates=pd.Series(
            dates,
            body.index[find_first_occurrences(year_indices)].repeat(len(subperiod_columns)),
            dtype=object,
        ),
        names=series_names,
        date_indices=year_indices[:, None] * len(subperiod_columns)
        + np.arange(len(subperiod_columns)),
        series_indices=series_indices[:, None],
        notes=notes + describe_skipped_columns(names.drop(name_columns)),
    )
