"""Detect and mask numeric missing-value codes, such as -999."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from denseridge.data.settings import format_setting, split_entries
from denseridge.errors import InputError, format_truncated_list, make_unknown_name_error

# These are rarely real values: each is either detected as a code or rejected as ambiguous.
COMMON_MISSING_CODES = (
    -99.99,
    -999,
    -999.9,
    -999.99,
    -9999,
    -9999.9,
    -9999.99,
    -99999,
    -999999,
    -9999999,
)
# These are often real values, and are treated as values unless they are outliers.
RARE_MISSING_CODES = (-99, -99.9, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9999999)
_NUMERIC_ENTRY_PATTERN = re.compile(r"(?:(.+?)\s*:\s*)?([+-]?\d+(?:\.\d*)?(?:e[+-]?\d+)?)", re.I)


@dataclass
class MissingValueSpec:
    """The parsed `missing` setting."""

    entries: list[str]
    text_codes: list[str] = field(default_factory=list)
    # Pairs of series name and code. A name of None applies the code to all series.
    numeric_codes: list[tuple[str | None, float]] = field(default_factory=list)

    @classmethod
    def from_setting(cls, value: str | list[str] | None) -> "MissingValueSpec":
        spec = cls(split_entries(value))
        for entry in spec.entries:
            if match := _NUMERIC_ENTRY_PATTERN.fullmatch(entry):
                spec.numeric_codes.append((match[1], float(match[2])))
            else:
                spec.text_codes.append(entry)
        return spec


def mask_missing_codes(
    values: pd.DataFrame, missing_spec: MissingValueSpec
) -> tuple[pd.DataFrame, tuple[float, ...], list[str]]:
    """Return `values` with NaN for missing-value codes, the codes that occur, and the notes."""
    grid = values.to_numpy()
    is_missing = np.zeros(grid.shape, dtype=bool)
    for name, code in missing_spec.numeric_codes:
        if name is not None and name not in values:
            raise make_unknown_name_error("series in missing", name, values)
        is_missing |= (grid == code) & (name is None or values.columns == name)
    if "none" not in map(str.lower, missing_spec.text_codes):
        is_missing |= _detect_missing_codes(values.mask(is_missing), missing_spec)
    if not is_missing.any():
        return values, (), []
    codes = tuple(np.unique(grid[is_missing]).tolist())
    code_list = " and ".join(map(_format_code, codes))
    cell_count = int(is_missing.sum())
    cell_noun = "cell" if cell_count == 1 else "cells"
    series_list = format_truncated_list(list(values.columns[is_missing.any(axis=0)]))
    note = f"Read {code_list} as missing in {cell_count} {cell_noun} of {series_list}."
    return values.mask(is_missing), codes, [note]


def _detect_missing_codes(values: pd.DataFrame, missing_spec: MissingValueSpec) -> np.ndarray:
    """Return a mask of the codes that `missing_spec` does not list.

    Raise InputError if a number could be either a code or a real value.
    """
    grid = values.to_numpy()
    declared_codes = {code for _, code in missing_spec.numeric_codes}
    is_candidate = np.isin(
        grid,
        [code for code in COMMON_MISSING_CODES + RARE_MISSING_CODES if code not in declared_codes],
    )
    detected_codes, ambiguous_codes = [], []
    for code in np.unique(grid[is_candidate]).tolist():
        counts = (grid == code).sum(axis=0)
        other_values = {
            c: grid[~is_candidate[:, c] & ~np.isnan(grid[:, c]), c] for c in counts.nonzero()[0]
        }
        outlying_columns = [
            c for c in other_values if _is_outlying_code(code, counts[c], other_values[c])
        ]
        if code in COMMON_MISSING_CODES or (
            outlying_columns and counts[outlying_columns].sum() > 1
        ):
            detected_codes += [(c, code) for c in outlying_columns]
            ambiguous_codes += [(c, code) for c in other_values if c not in outlying_columns]
        else:
            repeated_columns = [
                c
                for c in other_values
                if counts[c] > 2 and _compute_distance_to_range(code, other_values[c]) > 0
            ]
            ambiguous_codes += [
                (c, code) for c in dict.fromkeys(outlying_columns + repeated_columns)
            ]
    if ambiguous_codes:
        raise _make_ambiguous_code_error(
            values, detected_codes, ambiguous_codes, missing_spec.entries
        )
    return np.isin(grid, [code for _, code in detected_codes])


def _compute_distance_to_range(code: float, other_values: np.ndarray) -> float:
    """Return the distance from `code` to the range of `other_values`, or 0 if it is inside."""
    return max(other_values.min() - code, code - other_values.max(), 0) if len(other_values) else 0


def _is_outlying_code(code: float, code_count: int, other_values: np.ndarray) -> bool:
    if not len(other_values):
        return code in COMMON_MISSING_CODES
    distance = _compute_distance_to_range(code, other_values)
    if distance < abs(code) * (0.2 if code in COMMON_MISSING_CODES else 0.5):
        return False
    lower, upper = np.percentile(other_values, [25, 75])
    return bool(code_count > 2 or code < 0 <= other_values.min() or distance > 3 * (upper - lower))


def _make_ambiguous_code_error(
    values: pd.DataFrame,
    detected_codes: list[tuple[int, float]],
    ambiguous_codes: list[tuple[int, float]],
    declared_entries: list[str],
) -> InputError:
    column, code = ambiguous_codes[0]
    series = values.iloc[:, column]
    distinct_codes = dict.fromkeys(code for _, code in ambiguous_codes)
    code_entries = [*declared_entries, *map(_format_code, distinct_codes)]
    # The suggested setting that keeps the ambiguous numbers must still mask the detected codes.
    detected_entries = []
    for column_index, detected_code in detected_codes:
        prefix = f"{values.columns[column_index]}:" if detected_code in distinct_codes else ""
        detected_entries.append(prefix + _format_code(detected_code))
    value_entries = [*declared_entries, "none", *dict.fromkeys(detected_entries)]
    return InputError(
        f"series '{series.name}' is {_format_code(code)} in {(series == code).idxmax()}, which "
        "may be a real value or a missing-value code. For a code use "
        f"{format_setting('missing', ','.join(code_entries))}; for a value use "
        f"{format_setting('missing', ','.join(value_entries))}."
    )


def _format_code(code: float) -> str:
    return f"{code:.12g}"
