"""Parse text cells as floats, using one decimal mark for the entire table."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from denseridge.data.missing import MissingValueSpec
from denseridge.data.settings import format_setting
from denseridge.data.text_grid import StoredNumber
from denseridge.errors import InputError

MISSING_TOKENS = frozenset(
    {"", ".", "..", "...", "…", ":", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "#na"}
    | {"(na)", "<na>", "nan", "nd", "null", "none", "missing"}
)
DECIMAL_MARKS = {"point": ".", "comma": ","}
_BOOLEAN_DIGITS = {"TRUE": "1", "True": "1", "FALSE": "0", "False": "0"}
_NEUTRAL_SEPARATORS = " \u00a0\u202f\u2009'’"
_THOUSANDS_SEPARATORS = {".": "," + _NEUTRAL_SEPARATORS, ",": "." + _NEUTRAL_SEPARATORS}
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, separators in _THOUSANDS_SEPARATORS.items()
}


def is_number(cell: str) -> bool:
    if _NUMBER_PATTERNS["."].fullmatch(cell):
        return True
    text = _normalize_number_text(cell.removesuffix("%").rstrip())
    return any(pattern.fullmatch(text) for pattern in _NUMBER_PATTERNS.values())


def has_number(cells: Iterable[str]) -> bool:
    return any(map(is_number, cells))


def parse_numbers(
    cells: pd.DataFrame, decimal: str | None, separator: str | None, missing_spec: MissingValueSpec
) -> np.ndarray:
    """Return `cells` as floats, with NaN for `MISSING_TOKENS` and `missing_spec.text_codes`.

    The index of `cells` contains the line numbers for error messages.
    """
    grid = cells.to_numpy(dtype=object, copy=True)
    missing_tokens = MISSING_TOKENS | {word.lower() for word in missing_spec.text_codes}
    is_present = np.reshape([cell.lower() not in missing_tokens for cell in grid.flat], grid.shape)
    for column, row_mask in zip(grid.T, is_present.T, strict=True):
        if all(cell.endswith("%") for cell in column[row_mask]):
            column[row_mask] = [cell[:-1].rstrip() for cell in column[row_mask]]
    is_stored_number = np.reshape([type(cell) is StoredNumber for cell in grid.flat], grid.shape)
    is_text = is_present & ~is_stored_number

    def locate_cell(cell_mask: np.ndarray, is_invalid: np.ndarray) -> tuple[str, str]:
        row, column = np.argwhere(cell_mask)[is_invalid.argmax()]
        cell = cells.iat[row, column][:40]
        return f"line {cells.index[row]}, column '{cells.columns[column]}': {cell!r}", cell

    values = np.full(grid.shape, np.nan)
    values[is_stored_number & is_present] = grid[is_stored_number & is_present]
    texts, decimal_mark = grid[is_text].tolist(), _parse_decimal_mark(decimal) if decimal else None
    parsed_numbers = _try_parse_plain_numbers(texts, decimal_mark, separator)
    if parsed_numbers is None:
        parsed_numbers = _parse_formatted_numbers(
            texts, decimal_mark, separator, missing_spec, partial(locate_cell, is_text)
        )
    values[is_text] = parsed_numbers
    if np.isinf(values).any():
        raise InputError(f"{locate_cell(is_present, np.isinf(values[is_present]))[0]} is infinite.")
    return values


def _try_parse_plain_numbers(
    texts: list[str], explicit_mark: str | None, separator: str | None
) -> list[float] | None:
    """Parse unformatted numbers with an unambiguous decimal mark (fast path), or return None."""
    joined_text = "".join(texts)
    mark = explicit_mark or ("," if "," in joined_text else ".")
    if re.search(f"[^0-9eE{mark}+-]", joined_text):
        return None
    other_mark_pattern = _NUMBER_PATTERNS["." if mark == "," else ","]
    is_unambiguous = explicit_mark or mark not in joined_text or (mark, separator) == (".", ",")
    if not is_unambiguous and all(map(other_mark_pattern.fullmatch, texts)):
        return None
    try:
        return list(map(float, texts if mark == "." else (t.replace(",", ".") for t in texts)))
    except ValueError:
        return None


def _parse_formatted_numbers(
    texts: list[str],
    explicit_mark: str | None,
    separator: str | None,
    missing_spec: MissingValueSpec,
    locate_cell: Callable[[np.ndarray], tuple[str, str]],
) -> list[float]:
    texts = list(map(_normalize_number_text, texts))
    matches_by_mark = {
        mark: np.array([pattern.fullmatch(text) is not None for text in texts], dtype=bool)
        for mark, pattern in _NUMBER_PATTERNS.items()
    }
    if (is_nonnumeric := ~matches_by_mark["."] & ~matches_by_mark[","]).any():
        location, cell = locate_cell(is_nonnumeric)
        if re.search(r"[\d,]", cell):
            raise InputError(
                f"{location} is not a number. Correct it, empty it or remove the column."
            )
        raise InputError(
            f"{location} is not a number. If it denotes a missing value, use "
            f"{format_setting('missing', ','.join([*missing_spec.entries, cell]))}."
        )
    mark = explicit_mark or max(matches_by_mark, key=lambda mark: matches_by_mark[mark].sum())
    if not matches_by_mark[mark].all():
        location, _ = locate_cell(~matches_by_mark[mark])
        mark_source = "the decimal setting specifies" if explicit_mark else "the other cells use"
        raise InputError(
            f"{location} is not a number with the decimal mark '{mark}', which {mark_source}."
        )
    if not explicit_mark and matches_by_mark["."].all() and matches_by_mark[","].all():
        # In a comma-separated file a point is decimal. Any other mark may separate thousands.
        is_ambiguous = np.array(
            ["," in text or ("." in text and separator != ",") for text in texts]
        )
        if is_ambiguous.any():
            raise InputError(
                f"{locate_cell(is_ambiguous)[0]} may have a decimal mark or a thousands separator. "
                f"Set the decimal mark: {format_setting('decimal', 'point')}, or comma."
            )
    translation_table = str.maketrans(mark, ".", _THOUSANDS_SEPARATORS[mark])
    return [float(text.translate(translation_table)) for text in texts]


def _normalize_number_text(cell: str) -> str:
    """Convert a Unicode minus or accounting parentheses to '-', and booleans to 1 or 0."""
    if cell.startswith("(") and cell.endswith(")"):
        return "-" + cell[1:-1]
    return _BOOLEAN_DIGITS.get(cell) or cell.replace("−", "-")


def _parse_decimal_mark(decimal: str) -> str:
    mark = DECIMAL_MARKS.get(decimal, decimal)
    if mark not in _NUMBER_PATTERNS:
        raise InputError(f"decimal must be point or comma, got '{decimal}'.")
    return mark
