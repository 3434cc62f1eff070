"""Resolve the transformation code of each series."""

import re
from collections.abc import Mapping

import pandas as pd

from denseridge.data.fred_codes import get_standard_codes
from denseridge.data.settings import format_setting, split_entries
from denseridge.data.transforms import LOG_CODES, PERIODS_LOST, check_domain
from denseridge.errors import InputError, make_unknown_name_error

Transforms = str | Mapping[str, int] | None
# A file with fewer FRED names is treated as a user's selection of series, not as the database.
MIN_FRED_NAME_COUNT = 20


def has_fred_header(values: pd.DataFrame, date_name: str) -> bool:
    """Return whether the column names identify the file as FRED-MD or FRED-QD."""
    fred_name_count = len(get_standard_codes(values))
    return 2 * fred_name_count > values.shape[1] and (
        date_name.lower() == "sasdate" or fred_name_count >= MIN_FRED_NAME_COUNT
    )


def resolve_transform_codes(
    values: pd.DataFrame,
    code_cells: dict[str, tuple[int, str]],
    date_name: str,
    transforms: Transforms,
) -> dict[str, int]:
    """Return the codes in `code_cells`, overridden or completed by the `transforms` setting."""
    if transforms == "none":
        return dict.fromkeys(values, 1)
    codes = {
        name: _parse_code(cell, f"line {line}, series '{name}'")
        for name, (line, cell) in code_cells.items()
    }
    entries = _split_transform_entries(transforms)
    for entry in entries:
        if entry == "fred":
            if not (codes := get_standard_codes(values) | codes):
                raise InputError(
                    "no series has a FRED-MD or FRED-QD name. "
                    f"Set codes by name, as in {format_setting('transforms', 'NAME:5')}."
                )
        elif not (match := re.fullmatch(r"(.+?)\s*[:=]\s*([\w.-]+)", entry)):
            raise InputError(
                f"transforms must be none, fred or pairs such as GDP:5,RATE:2, got '{transforms}'."
            )
        elif match[1] not in values:
            raise make_unknown_name_error("series in transforms", match[1], values)
        else:
            codes[match[1]] = _parse_code(match[2], f"transforms, series '{match[1]}'")
    if not entries and not codes and _is_possibly_untransformed(values, date_name):
        raise InputError(
            "the table has FRED-MD or FRED-QD names but no row of transformation codes, so it is "
            "ambiguous whether the values are raw or already transformed. For raw levels use "
            f"{format_setting('transforms', 'fred')}; for transformed values use "
            f"{format_setting('transforms', 'none')}."
        )
    _check_domains(values, codes, entries)
    return codes


def _is_possibly_untransformed(values: pd.DataFrame, date_name: str) -> bool:
    """Return whether a file without codes may contain raw FRED-MD or FRED-QD levels."""
    if not has_fred_header(values, date_name):
        return False
    # A renamed date column and negative values in log-coded series indicate transformed data.
    log_series = [name for name, code in get_standard_codes(values).items() if code in LOG_CODES]
    is_transformed = (values[log_series] < 0).any().mean() > 0.5
    return date_name.lower() == "sasdate" or not is_transformed


def _split_transform_entries(transforms: Transforms) -> list[str]:
    if isinstance(transforms, Mapping):
        return [f"{name}:{code}" for name, code in transforms.items()]
    return split_entries(transforms or None)


def _check_domains(values: pd.DataFrame, codes: dict[str, int], entries: list[str]) -> None:
    for name, code in codes.items():
        try:
            check_domain(values[name], code)
        except InputError as error:
            code_hint = format_setting("transforms", ",".join([*entries, f"{name}:2"]))
            raise InputError(
                f"{error} Correct the value or set another code, as in {code_hint}. "
                f"If the file is already transformed, use {format_setting('transforms', 'none')}."
            ) from error


def _parse_code(text: str, location: str) -> int:
    code = pd.to_numeric(text.replace(",", "."), errors="coerce")
    if code not in PERIODS_LOST:
        raise InputError(f"{location}: {text[:40]!r} is not a transformation code from 1 to 7.")
    return int(code)
