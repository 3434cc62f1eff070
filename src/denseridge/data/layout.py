"""The representation shared by all table layouts: text cells, each with a date and a series."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from denseridge.data.numbers import MISSING_TOKENS, is_number
from denseridge.data.settings import format_setting, split_entries
from denseridge.data.text_grid import check_cell_count
from denseridge.errors import InputError, format_truncated_list, make_unknown_name_error

HEADER_SEARCH_ROWS = 100  # the header must be within this many rows from the top
DATE_NAME_PATTERN = re.compile(
    r"(.*[ _]|sas)?dates?|datum|time([ _]period)?|period|month|quarter|yyyy(mm|q)", re.I
)
CODE_LABEL_PATTERN = re.compile(r"(transform(ation)?(s|[ _]codes?)?|t-?codes?)\W*", re.I)
GROUP_LABEL_PATTERN = re.compile(r"(groups?|category)\W*", re.I)
# These columns describe individual observations, so they do not identify a series.
_FLAG_NAME_PATTERN = re.compile(
    r"(.*[ _])?(status|flags?|(foot)?notes?|comments?|remarks?|updated?)", re.I
)
SERIES_COLUMN_HINT = format_setting("series_column", "NAME")


@dataclass(frozen=True, eq=False)
class TableLayout:
    """Text cells and their indices in a table with one row per date and one column per series."""

    cells: pd.DataFrame  # as in the file, indexed by line number
    dates: pd.Series  # indexed by line number, or by column number under the name "column"
    names: list[str]
    # Indices into `dates` and `names`, which broadcast to the shape of `cells`.
    date_indices: np.ndarray
    series_indices: np.ndarray
    notes: list[str]
    date_name: str = ""
    codes: dict[str, tuple[int, str]] = field(default_factory=dict)  # line and text, by series
    groups: dict[str, str] = field(default_factory=dict)

    def build_frame(self, numbers: np.ndarray, periods: pd.PeriodIndex) -> pd.DataFrame:
        """Return `numbers`, the parsed `cells`, as a sorted frame of periods by series."""
        check_cell_count(len(periods) * len(self.names))
        values = np.full((len(periods), len(self.names)), np.nan)
        values[self.date_indices, self.series_indices] = numbers
        return pd.DataFrame(values, periods.rename("date"), self.names).sort_index()


def clean_name(cell: str) -> str:
    # MATLAB writes names in single quotes.
    name = re.sub(r"^'(.*)'$", r"\1", " ".join(cell.split()))
    return unicodedata.normalize("NFC", name)


def is_text_column(cells: pd.Series) -> bool:
    """Return whether most of a sample of the non-missing `cells` are non-numeric."""
    texts = cells.to_numpy()
    texts = texts[texts != ""]
    sampled_cells = [
        cell for cell in texts[:: len(texts) // 500 + 1] if cell.lower() not in MISSING_TOKENS
    ]
    return 2 * sum(map(is_number, sampled_cells)) < len(sampled_cells)


def find_key_columns(
    names: pd.Series, body: pd.DataFrame, series_column: str | list[str] | None
) -> list[int]:
    """Return the columns in `series_column` or, if it is unset, all text columns except flags."""
    column_by_name = {name: column for column, name in names.items()}
    for name in (requested_names := split_entries(series_column)):
        if name not in column_by_name:
            raise make_unknown_name_error("series column", name, filter(None, column_by_name))
    return [column_by_name[name] for name in requested_names] or [
        column
        for column, name in names.items()
        if not _FLAG_NAME_PATTERN.fullmatch(name) and is_text_column(body[column])
    ]


def assign_rows_to_series(key_cells: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Return each row's series index, and the series names.

    A name consists of the keys that distinguish the series, joined by underscores.
    """
    series_indices = np.zeros(len(key_cells), dtype=int)
    series_count, distinguishing_columns = 1, []
    for _, cells in key_cells.items():
        codes, unique_values = pd.factorize(cells.to_numpy())
        refined_indices, unique_pairs = pd.factorize(series_indices * len(unique_values) + codes)
        if len(unique_pairs) > series_count:
            series_indices, series_count = refined_indices, len(unique_pairs)
            distinguishing_columns.append(cells)
    first_indices = find_first_occurrences(series_indices)
    name_parts = [
        cells.to_numpy()[first_indices]
        for cells in distinguishing_columns or [key_cells.iloc[:, 0]]
    ]
    names = ["_".join(filter(None, map(clean_name, key))) for key in zip(*name_parts, strict=True)]
    if "" in names:
        raise InputError(
            f"line {key_cells.index[first_indices[names.index('')]]} has no series name."
        )
    # Merge names that differ only in whitespace.
    merged_indices, unique_values = pd.factorize(np.array(names, dtype=object))
    return merged_indices[series_indices], unique_values.tolist()


def find_first_occurrences(codes: np.ndarray) -> np.ndarray:
    """Return the index of the first occurrence of each code from `pd.factorize`."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def check_no_duplicates(
    lines: pd.Index, series_indices: np.ndarray, names: list[str], date_indices: np.ndarray
) -> None:
    """Raise InputError for a repeated series and date, or for two spellings of a series name."""
    pairs = pd.Index(date_indices * len(names) + series_indices)
    if pairs.has_duplicates:
        duplicate_index = pairs.duplicated().argmax()
        first_index = (pairs == pairs[duplicate_index]).argmax()
        raise InputError(
            f"lines {lines[first_index]} and {lines[duplicate_index]} both contain "
            f"'{names[series_indices[duplicate_index]]}' for the same period. Keep one, or list "
            f"the columns that identify the series, separated by commas, in {SERIES_COLUMN_HINT}."
        )
    index_by_name: dict[str, int] = {}
    for index, name in enumerate(names):
        normalized_name = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        other_index = index_by_name.setdefault(normalized_name, index)
        # Series that share a date are distinct, even if their normalised names are equal.
        if other_index != index and set(date_indices[series_indices == other_index]).isdisjoint(
            date_indices[series_indices == index]
        ):
            raise InputError(
                f"lines {lines[(series_indices == other_index).argmax()]} and "
                f"{lines[(series_indices == index).argmax()]} spell the same name as "
                f"'{names[other_index]}' and '{name}'. Use one spelling."
            )


def describe_skipped_lines(lines: Sequence[int]) -> list[str]:
    """Return one note that lists the skipped `lines`, or no note if there are none."""
    if len(lines) < 2:
        return [f"Line {line} contains no data and was skipped." for line in lines]
    runs = np.split(np.array(lines), np.flatnonzero(np.diff(lines) > 1) + 1)
    line_ranges = [f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return [f"Lines {format_truncated_list(line_ranges)} contain no data and were skipped."]


def describe_skipped_columns(names: pd.Series) -> list[str]:
    """Return one note that lists the skipped columns, or no note if `names` is empty."""
    if names.empty:
        return []
    column_list = format_truncated_list(
        [f"{column + 1} ('{name}')" for column, name in names.items()]
    )
    if len(names) == 1:
        return [f"Column {column_list} contains no series and was skipped."]
    return [f"Columns {column_list} contain no series and were skipped."]
