"""Convert a DataFrame, Stata or Parquet file to a `TextGrid`, to be validated like a CSV file."""

import io
import warnings

import numpy as np
import pandas as pd

from denseridge.data.source import translate_read_errors
from denseridge.data.text_grid import StoredNumber, TextGrid, check_cell_count, format_cell
from denseridge.errors import InputError


def read_stata_frame(content: bytes) -> pd.DataFrame:
    with translate_read_errors("a Stata file"), warnings.catch_warnings(action="ignore"):
        return pd.read_stata(io.BytesIO(content))


def read_parquet_frame(content: bytes) -> pd.DataFrame:
    from pyarrow import parquet

    with translate_read_errors("a Parquet file"):
        metadata = parquet.read_metadata(io.BytesIO(content))
        # A small file can decompress to a very large table.
        check_cell_count(metadata.num_rows * metadata.num_columns)
        return pd.read_parquet(io.BytesIO(content))


def convert_frame_to_grid(frame: pd.DataFrame) -> TextGrid:
    """Return `frame` as a grid, with the column names on line 1 and one column per index level."""
    check_cell_count(frame.size)
    if isinstance(frame.columns, pd.PeriodIndex):
        frame = frame.T  # so that fiscal quarters keep their frequency
    columns = [*_extract_index_columns(frame.index), *frame.items()]
    grid = np.empty((len(frame) + 1, len(columns)), dtype=object)
    quarterly_frequency = "Q"
    for column_index, (name, column) in enumerate(columns):
        if isinstance(column.dtype, pd.PeriodDtype) and column.array.freqstr.startswith("Q"):
            quarterly_frequency = column.array.freqstr
        grid[0, column_index] = "_".join(
            map(format_cell, name if isinstance(name, tuple) else [name])
        )
        grid[1:, column_index] = _format_column(column)
    nonempty_rows = np.flatnonzero((grid != "").any(axis=1))
    if len(nonempty_rows) < 2:
        raise InputError("there is no data in the table.")
    return TextGrid(
        pd.DataFrame(grid[nonempty_rows], index=nonempty_rows + 1, dtype=object),
        separator=",",
        quarterly_frequency=quarterly_frequency,
    )


def _extract_index_columns(index: pd.Index) -> list[tuple[object, pd.Series]]:
    frequency = index.freq if isinstance(index, pd.DatetimeIndex) else None
    if isinstance(frequency, pd.offsets.QuarterEnd) and frequency.startingMonth % 3:
        index = index.tz_localize(None).to_period(frequency)
    columns: list[tuple[object, pd.Series]] = []
    for level_index, name in enumerate(index.names):
        level = index.get_level_values(level_index)
        is_date_level = isinstance(level, pd.DatetimeIndex | pd.PeriodIndex)
        is_row_number = name is None and level.dtype.kind in "iu" and not level.min() >= 1000
        if not is_row_number:
            columns.append((name or ("date" if is_date_level else ""), pd.Series(level)))
    return columns


def _format_column(column: pd.Series) -> np.ndarray:
    codes, unique_values = (
        pd.factorize(column) if column.dtype != object else _enumerate_objects(column)
    )
    if isinstance(unique_values, pd.PeriodIndex):
        # Use start dates, because a fiscal quarter's label is not its calendar quarter.
        unique_values = unique_values.asfreq("D", "start")
    if unique_values.dtype.kind == "f":
        # NumPy formats a float32 1.9 as '1.9'; converting to float first would add digits.
        texts: list[str] = list(map(StoredNumber, unique_values.to_numpy().astype(str).tolist()))
    else:
        texts = list(map(format_cell, unique_values))
    return np.array([*texts, ""], dtype=object)[codes]


def _enumerate_objects(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return codes and values like `pd.factorize`, without hashing: objects may be unhashable."""
    return np.where(column.isna(), -1, np.arange(len(column))), pd.Index(column, dtype=object)
