"""The reader's settings, and their formatting in messages."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

# Stored backtest definitions contain these keys even if their value is None.
_ALWAYS_STORED_KEYS = ("transforms", "sheet", "date_column", "date_format", "decimal")


def _make_optional_field(metavar: str, description: str) -> Any:
    return Field(default=None, title=metavar, description=description)


class ReaderSettings(BaseModel):
    """The keywords of `read_panel`, which are also flags and keys of a backtest's `data`.

    Parameters
    ----------
    transforms, missing, vintage, sheet, encoding, header_line : optional
        See `read_panel`. Each is needed only where a file is ambiguous.
    date_column, date_format, series_column, decimal : optional
        See `read_panel`.

    Examples
    --------
    >>> ReaderSettings(sheet="Monthly").model_dump(exclude_none=True)
    {'sheet': 'Monthly'}
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    transforms: str | dict[str, Any] | None = _make_optional_field(
        "SPEC",
        "none (use the values as they are), fred (the standard FRED-MD or FRED-QD codes), "
        "or codes by series, as in GDP:5,RATE:2",
    )
    missing: str | list[str] | None = _make_optional_field(
        "CODES", "the missing-value codes, as in --missing=-999,x or GDP:0; or none"
    )
    vintage: str | None = _make_optional_field("YYYY-MM", "the vintage to read from a zip")
    sheet: str | None = _make_optional_field("NAME", "the worksheet to read from a workbook")
    encoding: str | None = _make_optional_field(
        "NAME", "a text file's encoding, if not UTF-8, as in cp1252"
    )
    header_line: int | None = _make_optional_field(
        "LINE", "the line that contains the names, counted from 1"
    )
    date_column: str | None = _make_optional_field("NAME", "the column that contains the dates")
    date_format: str | None = _make_optional_field("FORMAT", "the date format, as in %d/%m/%Y")
    series_column: str | list[str] | None = _make_optional_field(
        "NAMES", "in a table with a row per observation, the columns that identify the series"
    )
    decimal: str | None = _make_optional_field("MARK", "the decimal mark: point or comma")

    @classmethod
    def drop_unset_settings(cls, section: Mapping[str, Any]) -> dict[str, Any]:
        """Return a config's `data` section without the unset keys that stored backtests omit.

        Parameters
        ----------
        section : mapping
            The `data` section. Keys that are not reader settings are kept.

        Examples
        --------
        >>> ReaderSettings.drop_unset_settings({"lags": 3, "sheet": None, "missing": None})
        {'lags': 3, 'sheet': None}
        """
        optional_keys = cls.model_fields.keys() - _ALWAYS_STORED_KEYS
        return {k: v for k, v in section.items() if v is not None or k not in optional_keys}


def split_entries(value: str | list[str] | None) -> list[str]:
    """Return the entries of a setting that is a list or a comma-separated string."""
    parts = value.split(",") if isinstance(value, str) else value or []
    return [part.strip() for part in parts]


def format_setting(name: str, value: str) -> str:
    """Return a setting as a command-line flag and as an override for `run`, both shell-quoted."""
    flag = f"--{name.replace('_', '-')}{'=' if value.startswith('-') else ' '}"
    if re.fullmatch(r"[\w%/:.+-]*", value, re.ASCII):
        return f"{flag}{value} (for run: data.{name}={value})"
    quoted_value = "'" + value.replace("'", r"\'") + "'"  # for Hydra
    override = f"data.{name}={quoted_value}"
    override = shlex.quote(override) if re.search(r'["$`!\\]', value) else f'"{override}"'
    return f"{flag}{shlex.quote(value)} (for run: {override})"
