"""Classify the lines of a table with a date column as header, codes, groups or data."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from denseridge.data.dates import YEAR_PATTERN, detect_dates
from denseridge.data.layout import (
    CODE_LABEL_PATTERN,
    DATE_NAME_PATTERN,
    GROUP_LABEL_PATTERN,
    HEADER_SEARCH_ROWS,
    clean_name,
    describe_skipped_lines,
)
from denseridge.data.numbers import MISSING_TOKENS, has_number, is_number
from denseridge.data.settings import ReaderSettings, format_setting
from denseridge.data.text_grid import TextGrid
from denseridge.errors import InputError

INDEX_NAME_PATTERN = re.compile(r"|unnamed: \d+|\.\.\.1|(?-i:X)|index|row|id|obs|no\.?|#", re.I)
_DESCRIPTION_LABEL_PATTERN = re.compile(
    r"(.* )?(labels?|descriptions?|titles?|units?|sources?|groups?)\W*", re.I
)
_NAME_LABEL_PATTERN = re.compile(
    r"(series|variable|(series |variable )?(names?|id)|mnemonics?)\W*", re.I
)
_FLAG_LABEL_PATTERN = re.compile("factors", re.I | re.ASCII)  # FRED-QD's row of 0/1 flags
_UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|.*[%$€£=].*|(in|index|percent|[mb]illions?|thousands?)( .*)?", re.I
)


@dataclass(frozen=True, eq=False)
class RowRoles:
    """The line numbers of a table's header, data, codes and groups, and notes on skipped lines."""

    header_line: int
    data_lines: pd.Index
    code_line: int | None
    group_line: int | None
    notes: list[str]


def classify_rows(
    date_cells: pd.Series, other_columns: pd.DataFrame, settings: ReaderSettings
) -> RowRoles:
    """Return the role of each line, given the date column and the other columns of a table."""
    lines, grid = date_cells.index, other_columns.to_numpy()
    is_below_header = lines > (settings.header_line or 0)
    is_date = detect_dates(date_cells, settings.date_format).to_numpy() & is_below_header
    first_line = _find_first_data_line(lines, grid, is_date, settings.header_line)

    labels = dict(zip(lines[~is_date], date_cells.to_numpy()[~is_date], strict=True))
    code_lines = _pop_matching_lines(labels, CODE_LABEL_PATTERN)
    flag_lines = _pop_matching_lines(labels, _FLAG_LABEL_PATTERN)
    top_labels = {line: label for line, label in labels.items() if line < first_line}
    header_line = settings.header_line or _find_header_line(
        top_labels, other_columns, first_line, settings.date_column
    )
    if header_line not in top_labels:
        raise InputError(f"header_line is {header_line}, but that line contains no names.")
    del top_labels[header_line]
    group_lines = _pop_matching_lines(top_labels, GROUP_LABEL_PATTERN)

    end_line, repeated_headers = _find_table_end(date_cells, grid, is_date, first_line, header_line)
    code_lines = [line for line in code_lines if line < end_line]
    if len(code_lines) > 1:
        raise InputError(f"lines {code_lines[0]} and {code_lines[1]} both contain codes. Keep one.")
    body_lines = lines[(lines > header_line) & (lines < end_line)]
    body_lines = body_lines[~body_lines.isin(code_lines + flag_lines + group_lines)]
    comment_lines = _find_comment_lines(
        {line: labels[line] for line in body_lines[body_lines.isin(list(labels))]},
        _drop_index_columns(other_columns, header_line, date_cells.name),
        first_line=first_line,
        last_line=lines[is_date & (lines < end_line)][-1],
        repeated_headers=repeated_headers,
        has_codes=bool(code_lines),
    )
    notes = describe_skipped_lines(comment_lines)
    if end_line <= lines[-1]:
        notes.append(f"A second table starts at line {end_line}. Only the first was read.")
    return RowRoles(
        header_line=header_line,
        data_lines=body_lines[~body_lines.isin(comment_lines)],
        code_line=min(code_lines, default=None),
        group_line=min(group_lines, default=None),
        notes=notes,
    )


def check_field_counts(text_grid: TextGrid, header_line: int, lines: pd.Index) -> list[str]:
    """Raise InputError if a line has the wrong number of fields; return notes on short lines.

    A missing or extra separator would shift values into adjacent columns.
    """
    if text_grid.field_counts is None:
        return []
    field_counts = text_grid.field_counts[lines].to_numpy()
    header_width = np.flatnonzero(text_grid.grid.loc[header_line].to_numpy() != "")[-1] + 1
    expected_count = max(int(np.bincount(field_counts).argmax()), header_width)
    is_invalid = field_counts != expected_count
    if not is_invalid.any():
        return []
    # Some programs omit trailing empty fields. Then no line ends in an empty field, and short
    # lines are consecutive, because the missing values of a series are.
    is_short = field_counts < expected_count
    row_indices = text_grid.grid.index.get_indexer(lines)
    last_cells = text_grid.grid.to_numpy()[row_indices, field_counts - 1]
    if (
        (field_counts == expected_count).any()
        and (last_cells != "").all()
        and (is_short[1:] & is_short[:-1]).any()
    ):
        is_invalid &= ~(is_short & (np.r_[True, is_short[:-1]] | np.r_[is_short[1:], True]))
        if not text_grid.ends_in_newline and lines[-1] == text_grid.grid.index[-1]:
            is_invalid[-1] |= field_counts[-1] < field_counts[-2]
    if is_invalid.any():
        index = is_invalid.argmax()
        message = (
            f"line {lines[index]} has {field_counts[index]} fields, but the table that starts at "
            f"line {header_line} has {expected_count}. Check for a truncated line, or a missing "
            "or unquoted separator."
        )
        if is_short[index]:
            message += " If the line's last values are missing, end it with a separator for each."
        raise InputError(message)
    return [
        f"{is_short.sum()} lines, from line {lines[is_short.argmax()]} on, end early: "
        "their last values are taken as missing."
    ]


def _find_first_data_line(
    lines: pd.Index, grid: np.ndarray, is_date: np.ndarray, header_line: int | None
) -> int:
    """Return the first line that contains both a date and a number."""
    for index in np.flatnonzero(is_date):
        if has_number(grid[index]):
            return lines[index]
    if header_line and header_line >= lines[-1]:
        raise InputError(f"header_line is {header_line}, but no line follows it.")
    raise InputError(
        "no row has both a date and a number. The table needs a header, one row per period and "
        "one column per series. If it has them, set the date column with "
        f"{format_setting('date_column', 'NAME')} and the date format with "
        f"{format_setting('date_format', '%d/%m/%Y')}."
    )


def _pop_matching_lines(labels: dict[int, str], pattern: re.Pattern[str]) -> list[int]:
    """Remove the lines whose label matches `pattern` from `labels`, and return their numbers."""
    matching_lines = [line for line, label in labels.items() if pattern.fullmatch(label)]
    for line in matching_lines:
        del labels[line]
    return matching_lines


def _drop_index_columns(
    other_columns: pd.DataFrame, header_line: int, date_column_index: int
) -> pd.DataFrame:
    """Drop the row-number columns, which R fills even in rows that are otherwise empty."""
    index_columns = [
        column
        for column, name in other_columns.loc[header_line].items()
        if column < date_column_index and INDEX_NAME_PATTERN.fullmatch(name)
    ]
    return other_columns.drop(columns=index_columns)


def _find_comment_lines(
    labels: dict[int, str],
    value_columns: pd.DataFrame,
    *,
    first_line: int,
    last_line: int,
    repeated_headers: set[int],
    has_codes: bool,
) -> list[int]:
    """Return the lines in `labels` to skip: units, flags, footnotes, headers and empty rows.

    `labels` maps each undated line below the header to its cell in the date column. `first_line`
    and `last_line` delimit the dated rows. Lines that are not returned fail later as invalid dates.
    """
    grid, comment_lines = value_columns.to_numpy(), []
    for line, label in labels.items():
        row = grid[value_columns.index.get_loc(line)]
        is_blank = label.lower() in MISSING_TOKENS
        if not has_number(row):
            is_outside_data = not first_line < line < last_line
            if line in repeated_headers or is_outside_data or (is_blank and _is_empty_row(row)):
                comment_lines.append(line)
        elif (
            line < first_line and not is_blank and not re.search(r"\d", label) and _is_flag_row(row)
        ):
            if not has_codes and _is_possible_code_row(row):
                raise InputError(
                    f"line {line} ('{label[:40]}') may contain transformation codes. If so, label "
                    "it Transform. If not, remove it."
                )
            comment_lines.append(line)
    return comment_lines


def _is_possible_code_row(row: np.ndarray) -> bool:
    return set(row) <= set("1234567") and set(row) != {"1"}


def _is_flag_row(row: np.ndarray) -> bool:
    """Return whether all numbers in `row` are small integers, unlike data with a malformed date."""
    return all(re.fullmatch(r"-?\d\d?(\.0)?", cell) for cell in row if is_number(cell))


def _is_empty_row(row: np.ndarray) -> bool:
    return all(cell.lower() in MISSING_TOKENS for cell in row)


def _find_header_line(
    top_labels: dict[int, str],
    other_columns: pd.DataFrame,
    first_line: int,
    date_column: str | None,
) -> int:
    """Return the line in `top_labels` that most resembles a header rather than a title or units."""
    is_used_column = (other_columns.loc[first_line:].to_numpy() != "").any(axis=0)
    scores = {}
    for line in list(top_labels)[-HEADER_SEARCH_ROWS:]:
        row = other_columns.loc[line].to_numpy()[is_used_column]
        label = clean_name(top_labels[line])
        nonempty_count = int((row != "").sum())
        if nonempty_count and 2 * nonempty_count >= len(row):
            is_date_label = label == date_column or DATE_NAME_PATTERN.fullmatch(label) is not None
            number_count = sum(cell[:1].isdigit() or is_number(cell) for cell in row)
            unit_count = sum(_UNIT_PATTERN.fullmatch(cell) is not None for cell in row)
            is_description = (
                bool(_DESCRIPTION_LABEL_PATTERN.fullmatch(label)) or 2 * unit_count > nonempty_count
            )
            label_score = bool(_NAME_LABEL_PATTERN.fullmatch(label)) - is_description
            scores[line] = (
                label == date_column,
                is_date_label,
                number_count < nonempty_count,
                nonempty_count,
                label_score,
            )
    if not scores:
        raise InputError(f"the data starts at line {first_line} with no row of names above it.")
    best_lines = [line for line in scores if scores[line] == max(scores.values())]
    if len(best_lines) > 1:
        raise InputError(
            f"line {best_lines[0]} or line {best_lines[1]} may be the header. Select one, as in "
            f"{format_setting('header_line', str(best_lines[0]))}."
        )
    return best_lines[0]


def _find_table_end(
    date_cells: pd.Series, grid: np.ndarray, is_date: np.ndarray, first_line: int, header_line: int
) -> tuple[int, set[int]]:
    """Return the first table's exclusive end line, and the lines that repeat its header."""
    lines, texts = date_cells.index, date_cells.to_numpy()
    header_cells, start_index = grid[lines.get_loc(header_line)], lines.get_loc(first_line)
    repeated_headers: set[int] = set()
    for index in np.flatnonzero(~is_date[:-1] & (lines[:-1] > first_line)):
        row = grid[index]
        nonmissing_count = sum(cell.lower() not in MISSING_TOKENS for cell in row)
        is_repeated_header = list(row) == list(header_cells)
        is_header = is_repeated_header or (
            not has_number(row) and 2 * nonmissing_count > (header_cells != "").sum()
        )
        if not is_header or not has_number(grid[index + 1]):
            continue
        title_index = index  # the first of the title rows above this header
        while not is_date[title_index - 1] and not has_number(grid[title_index - 1]):
            title_index -= 1
        next_label = texts[index + 1]
        is_continuation = (
            is_date[index + 1]
            and not YEAR_PATTERN.fullmatch(next_label)
            and next_label not in texts[start_index:index]
        )
        if is_repeated_header and (
            is_continuation or (is_date[index - 1] and lines[index] == lines[index - 1] + 1)
        ):
            # A page break or concatenated files repeat the header.
            repeated_headers.update(lines[title_index : index + 1])
        elif not is_continuation:
            return lines[title_index], repeated_headers
    return lines[-1] + 1, repeated_headers
