"""Read a user's published table into the form that a study stores."""

import math
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from denseridge.analysis.dimensions import find_label_index
from denseridge.errors import InputError

if TYPE_CHECKING:
    from denseridge.data.text_grid import TextGrid

_NUMBER_PREFIX = re.compile(r"[-+−(<>]?[.,]?\d|[-+]?inf$", re.IGNORECASE)
_GROUPED_INTEGER = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")


def read_published_table(
    source: str | PathLike[str] | pd.DataFrame, axes: Sequence[str]
) -> dict[str, Any]:
    """Read a table with one row per cell and estimator.

    Parameters
    ----------
    source : path or DataFrame
        Its columns are `estimator`, any of the axes, optionally `parameter`, and one per measure.
        `MEASURE_se`, or `se` right after a measure, has standard errors. Other text is ignored.
    axes : sequence of str
        The names of the study's axes and scenario settings.

    Returns
    -------
    dict
        JSON-serializable: the file's `name`, its `keys` (the columns that identify a row), its
        `ignored` columns and its `numbers`. Each number has its keys, `measure`, `published`,
        `published_se` and `rounding`.

    Examples
    --------
    >>> frame = pd.DataFrame({"N": [10], "Estimator": ["t"], "coverage": [0.95]})
    >>> read_published_table(frame, ["n"])["keys"]
    ['n', 'estimator']
    """
    from denseridge.data.frames import convert_frame_to_grid
    from denseridge.data.reader import parse_grid_bytes
    from denseridge.data.source import read_source

    if not isinstance(source, str | PathLike | pd.DataFrame):
        raise InputError(
            f"A published table must be a file path or a DataFrame, got {type(source).__name__}."
        )
    path = Path("DataFrame") if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    try:
        if isinstance(source, pd.DataFrame):
            text_grid = convert_frame_to_grid(source)
        else:
            text_grid = parse_grid_bytes(*read_source(path, None))
        return {"name": path.name, **_parse_table(text_grid, axes)}
    except InputError as error:
        # The reader's message suggests its encoding setting, which a published table lacks.
        is_undecodable = isinstance(error.__cause__, UnicodeError)
        message = "the file is not UTF-8 text. Save it as CSV UTF-8." if is_undecodable else error
        raise InputError(f"Published table {path}: {message}") from None


def normalize_label(label: Any) -> str:
    """Return the canonical string for `label`, so that 60, 60.0 and "60" match."""
    try:
        return f"{float(label):z.10g}"
    except (TypeError, ValueError):
        return {"true": "1", "false": "0"}.get(str(label).casefold(), str(label))


def _parse_table(text_grid: "TextGrid", axes: Sequence[str]) -> dict[str, Any]:
    from denseridge.data.numbers import MISSING_TOKENS, is_number

    key_names = [*axes, "parameter", "estimator"]
    cells = _extract_cells(text_grid, key_names)
    keys = cells[[name for name in cells if name in key_names]]
    cells = cells.drop(columns=keys.columns)
    cells = cells.mask(cells.map(str.lower).isin(MISSING_TOKENS), "")
    # A column is text unless most of its cells start like a number, so a typo raises an error.
    starts_like_number = cells.map(lambda cell: bool(_NUMBER_PREFIX.match(cell)))
    ignored_names = cells.columns[2 * starts_like_number.sum() < (cells != "").sum()]
    cells = cells.drop(columns=ignored_names)
    if cells.columns.empty:
        raise InputError("there is no column for a measure.")
    for (line_number, name), cell in cells.stack().items():
        if cell and not is_number(cell):
            raise InputError(f"line {line_number}, column '{name}': '{cell}' is not a number.")
    numeric_keys = [
        name for name in keys if all(is_number(cell) and "%" not in cell for cell in keys[name])
    ]
    numbers = _parse_cells(cells.join(keys[numeric_keys]), text_grid.separator)
    keys = keys.assign(**{name: numbers[name].map("{:.15g}".format) for name in numeric_keys})
    _check_keys(keys, axes)

    se_columns = _find_se_columns(list(cells.columns))
    records = []
    for measure in cells.columns.drop(list(se_columns.values())):
        values = numbers[measure].dropna()
        # A standard error in parentheses is parsed as negative.
        se = numbers[se_columns[measure]].abs().dropna() if measure in se_columns else {}
        # Spreadsheets drop trailing zeros, so the entry with most decimals gives the rounding.
        exponent = min(
            map(_get_last_digit_exponent, cells[measure][values.index], values), default=0
        )
        records += [
            keys.loc[line_number].to_dict()
            | {"measure": measure, "published": value, "rounding": 10.0**exponent / 2}
            | {"published_se": float(se[line_number]) if line_number in se else None}
            for line_number, value in values.items()
        ]
    if not records:
        raise InputError("there are no numbers.")
    return {"keys": list(keys.columns), "numbers": records, "ignored": list(ignored_names)}


def _extract_cells(text_grid: "TextGrid", key_names: list[str]) -> pd.DataFrame:
    """Return the cells below the header, without title, footnotes and unnamed columns."""
    grid = text_grid.grid
    is_header = (grid.map(str.casefold) == "estimator").any(axis=1)
    if not is_header.any():
        raise InputError(f"it needs a column 'estimator', got {list(grid.iloc[0])}.")
    header_line = is_header.idxmax()
    header, cells = grid.loc[header_line], grid.loc[header_line + 1 :]
    # A footnote is one cell of text in the first column, after the last row of the table.
    is_footnote = (cells.iloc[:, 1:] == "").all(axis=1) & cells[0].str.contains("[^\\W\\d]")
    cells = cells[~is_footnote[::-1].cummin()[::-1].astype(bool)]
    if (field_counts := text_grid.field_counts) is not None and text_grid.separator:
        column_count = field_counts[header_line]
        for line_number, row in cells.iterrows():
            field_count = field_counts[line_number]
            if field_count < header[header != ""].index[-1] + 1 or any(row[column_count:]):
                raise InputError(
                    f"line {line_number} has {field_count} entries for {column_count} columns."
                )
    # R and pandas write row names in an unnamed column.
    names = list(header[header != ""])
    for position, name in enumerate(names):
        index = find_label_index(np.array(key_names), name)
        if index is not None and key_names[index] not in names:
            names[position] = key_names[index]
        elif name.casefold() == "se" and position:
            names[position] = f"{names[position - 1]}_se"
    if repeated_names := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two columns have the same name, '{repeated_names[0]}'.")
    if cells.empty:
        raise InputError("there are no numbers.")
    return cells.loc[:, header != ""].set_axis(names, axis=1)


def _parse_cells(cells: pd.DataFrame, separator: str | None) -> pd.DataFrame:
    """Parse `cells` with one decimal mark, and convert percentages to fractions."""
    from denseridge.data.missing import MissingValueSpec
    from denseridge.data.numbers import parse_numbers

    texts = cells.stack()
    comma_texts = texts[texts.str.contains(",")]
    decimal = "point" if comma_texts.empty else None
    if not comma_texts.empty and not texts.str.contains(".", regex=False).any():
        if separator != ";" and all(map(_GROUPED_INTEGER.fullmatch, comma_texts)):
            (line_number, name), cell = next(comma_texts.items())
            raise InputError(
                f"line {line_number}, column '{name}': '{cell}' may have a decimal comma or a "
                "thousands separator. Write it with a decimal point, or without the separator."
            )
        decimal = "comma"
    numbers = parse_numbers(cells, decimal, separator, MissingValueSpec.from_setting(None))
    divisors = np.where(cells.map(lambda cell: cell.endswith("%")), 100, 1)
    return pd.DataFrame(numbers / divisors, cells.index, cells.columns)


def _find_se_columns(names: list[str]) -> dict[str, str]:
    """Return the column of standard errors of each measure that has one."""
    indices = {measure: find_label_index(np.array(names), f"{measure}_se") for measure in names}
    return {measure: names[index] for measure, index in indices.items() if index is not None}


def _get_last_digit_exponent(text: str, value: float) -> int:
    """Return the power of ten of the last digit of `text`, whose parsed value is `value`."""
    digits = re.sub(r"[eE].*|\D", "", text) or "1"
    if value == 0:
        return 1 - len(digits) - 2 * text.endswith("%")
    return round(math.log10(abs(value)) - math.log10(int(digits)))


def _check_keys(keys: pd.DataFrame, axes: Sequence[str]) -> None:
    line_by_key: dict[tuple[str, ...], int] = {}
    for line_number, labels in keys.iterrows():
        if (labels == "").any():
            raise InputError(f"line {line_number} has no {(labels == '').idxmax()}.")
        key = tuple(map(normalize_label, labels))
        if (first_line_number := line_by_key.setdefault(key, line_number)) != line_number:
            raise InputError(
                f"lines {first_line_number} and {line_number} have the same "
                f"{', '.join(keys.columns)}. The study's axes are: {', '.join(axes) or 'none'}."
            )
