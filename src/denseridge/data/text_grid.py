"""The `TextGrid` representation of a table, and the CSV parser that produces it."""

import csv
import io
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from denseridge.data.settings import format_setting
from denseridge.errors import InputError

MAX_CELLS = 10_000_000
_SAMPLE_LINE_COUNT = 10_000


class StoredNumber(str):
    """The text of a cell that was stored as a number, so its decimal mark is always a point."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class TextGrid:
    grid: pd.DataFrame  # stripped text, indexed by line number, without empty rows
    field_counts: pd.Series | None = None  # the number of fields in each line of a CSV file
    separator: str | None = None
    ends_in_newline: bool = True
    quarterly_frequency: str = "Q"  # a DataFrame may have a fiscal frequency, such as Q-MAR


def read_csv_grid(content: bytes, encoding: str | None) -> TextGrid:
    text = _decode_text(content, encoding)
    for marker in ("\n<<<<<<< ", "\n>>>>>>> "):
        if (offset := f"\n{text}".find(marker)) >= 0:
            line_number = text.count("\n", 0, offset) + 1
            raise InputError(
                f"line {line_number} is a merge conflict marker. Resolve the conflict."
            )
    separator = _detect_separator(text)
    check_cell_count(text.count(separator) + text.count("\n"))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    # Use one flat list, because one list per row makes garbage collection slow for large files.
    flat_cells: list[str] = []
    row_widths, start_lines = [], [1]
    try:
        for row in reader:
            flat_cells += row
            row_widths.append(len(row))
            start_lines.append(reader.line_num + 1)
    except csv.Error as error:
        raise InputError(
            f"line {start_lines[-1]} is not valid CSV ({error}). Check for an unclosed quote."
        ) from error
    field_counts = pd.Series(np.array(row_widths, dtype=int), np.array(start_lines[:-1], dtype=int))
    return TextGrid(
        build_grid(list(map(str.strip, flat_cells)), field_counts),
        field_counts,
        separator,
        text[-1] == "\n",
    )


def build_grid(flat_cells: list[str], field_counts: pd.Series) -> pd.DataFrame:
    """Return `flat_cells` as a padded grid without empty rows, split by `field_counts`."""
    row_widths, texts = field_counts.to_numpy(dtype=int), np.array(flat_cells, dtype=object)
    is_nonempty = np.zeros(len(row_widths), dtype=bool)
    is_nonempty[np.repeat(np.arange(len(row_widths)), row_widths)[texts != ""]] = True
    if not is_nonempty.any():
        raise InputError("there is no data in the table.")
    texts, row_widths = texts[np.repeat(is_nonempty, row_widths)], row_widths[is_nonempty]
    check_cell_count(len(row_widths) * row_widths.max())
    grid = np.full((len(row_widths), row_widths.max()), "", dtype=object)
    grid[np.arange(row_widths.max()) < row_widths[:, None]] = texts
    return pd.DataFrame(grid, index=field_counts.index[is_nonempty], dtype=object)


def format_cell(value: object) -> str:
    if isinstance(value, int | float):
        return StoredNumber(value + 0)  # TRUE and FALSE become 1 and 0
    return "" if value is None else str(value).strip()


def check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(f"the table is over the limit of {MAX_CELLS:,} cells.")


def _decode_text(content: bytes, encoding: str | None) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8").read()
    except UnicodeError as error:
        line_number = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"line {line_number} is not {encoding or 'UTF-8'} text. Set the file's encoding. "
            "For a file from Windows in Western Europe or the Americas: "
            f"{format_setting('encoding', 'cp1252')}."
        ) from error
    except LookupError as error:
        raise InputError(
            f"encoding must be a codec name such as cp1252 or utf-16, got '{encoding}'."
        ) from error
    return text.removeprefix("\ufeff")


def _detect_separator(text: str) -> str:
    # The comma is the fallback, because files with other separators may use it as decimal mark.
    lines = text.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT]
    digit_lines = [line for line in lines if re.search(r"\d", line)]
    for separator in "\t;|":
        if 2 * sum(separator in line for line in digit_lines) > len(digit_lines):
            return separator
    return ","
