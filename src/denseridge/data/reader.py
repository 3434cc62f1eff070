"""The panel reader that every command uses."""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from denseridge.core.settings_errors import convert_validation_error
from denseridge.data.codes import has_fred_header, resolve_transform_codes
from denseridge.data.dates import parse_periods
from denseridge.data.frames import convert_frame_to_grid, read_parquet_frame, read_stata_frame
from denseridge.data.fred_groups import get_standard_groups
from denseridge.data.layout_columns import parse_dates_in_columns
from denseridge.data.layout_rows import parse_dates_in_rows
from denseridge.data.missing import MissingValueSpec, mask_missing_codes
from denseridge.data.numbers import parse_numbers
from denseridge.data.panel import Panel
from denseridge.data.settings import ReaderSettings, format_setting
from denseridge.data.source import read_source
from denseridge.data.text_grid import TextGrid, read_csv_grid
from denseridge.data.workbooks import read_workbook_grid
from denseridge.errors import InputError, format_truncated_list


def read_panel(path: str | PathLike[str] | pd.DataFrame | pd.Series, **settings: Any) -> Panel:
    """Read monthly or quarterly series from a file or a DataFrame.

    The table may have a row per period, per observation, per series or per year. Each setting
    defaults to None. It is needed only where the table is ambiguous, and an `InputError` then
    names it.

    Parameters
    ----------
    path : path, DataFrame or Series
        A CSV, Excel, Stata or Parquet file, or a zip of one or of FRED-MD vintages. A DataFrame
        has its dates in its index, a column or its column names.
    transforms : str or mapping, optional
        'none' (use the values as they are), 'fred' (the standard codes, by name), or codes for
        some series, as a mapping or as 'GDP:5,RATE:2', which may follow 'fred,'.
    missing : number, str or list, optional
        The missing-value codes: numbers, words, or numbers by series, as in 'GDP:0'.
        'none' disables automatic detection, so every unlisted number is a real value.
    vintage : str, optional
        The member of a zip, as 'YYYY-MM'.
    sheet : str, optional
        The worksheet.
    encoding : str, optional
        A text file's encoding, if it is not UTF-8.
    header_line : int, optional
        The line that contains the names, counted from 1.
    date_column : str, optional
        The name of the column of dates.
    date_format : str, optional
        A strptime format.
    series_column : str or list, optional
        The columns that identify each row's series.
    decimal : {'point', 'comma'}, optional
        The decimal mark.

    Returns
    -------
    Panel

    Examples
    --------
    >>> frame = pd.DataFrame({"date": ["2020-01", "2020-02", "2020-03"], "sales": [5, -999, 6]})
    >>> panel = read_panel(frame)
    >>> panel.values["sales"].tolist()
    [5.0, nan, 6.0]
    >>> panel.notes
    ('Read -999 as missing in 1 cell of sales.',)
    """
    try:
        reader_settings = ReaderSettings(**settings)
    except ValidationError as error:
        raise convert_validation_error(error, "", ReaderSettings) from None
    if not isinstance(path, str | PathLike | pd.DataFrame | pd.Series):
        raise InputError(
            f"The data must be a file path, a DataFrame or a Series, got {type(path).__name__}."
        )
    source = Path(path).expanduser() if isinstance(path, str | PathLike) else "DataFrame"
    try:
        if isinstance(source, Path):
            return parse_panel_bytes(*read_source(source, reader_settings.vintage), reader_settings)
        text_grid = convert_frame_to_grid(pd.DataFrame(path))
        content = "\0".join(text_grid.grid.to_numpy().flat).encode(errors="replace")
        return _build_panel(text_grid, source, content, reader_settings)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def parse_panel_bytes(name: str, content: bytes, settings: ReaderSettings) -> Panel:
    """Parse `content`, the bytes of the file called `name`, into a panel."""
    text_grid = parse_grid_bytes(name, content, settings.sheet, settings.encoding)
    return _build_panel(text_grid, name, content, settings)


def parse_grid_bytes(
    name: str, content: bytes, sheet: str | None = None, encoding: str | None = None
) -> TextGrid:
    """Parse `content`, the bytes of a workbook, Parquet, Stata or CSV file called `name`."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook_grid(content, sheet)
    if name.lower().endswith((".parquet", ".pq")):
        return convert_frame_to_grid(read_parquet_frame(content))
    if name.lower().endswith(".dta"):
        return convert_frame_to_grid(read_stata_frame(content))
    return read_csv_grid(content, encoding)


def _build_panel(text_grid: TextGrid, name: str, content: bytes, settings: ReaderSettings) -> Panel:
    layout = parse_dates_in_columns(text_grid, settings) or parse_dates_in_rows(text_grid, settings)
    periods = parse_periods(layout.dates, settings.date_format, text_grid.quarterly_frequency)
    missing_spec = MissingValueSpec.from_setting(settings.missing)
    numbers = parse_numbers(layout.cells, settings.decimal, text_grid.separator, missing_spec)
    values, missing_codes, missing_notes = mask_missing_codes(
        layout.build_frame(numbers, periods), missing_spec
    )
    # Empty rows for future periods would look like a publication lag in every series.
    values = values.loc[values.first_valid_index() : values.last_valid_index()]
    explicit_codes = resolve_transform_codes(
        values, layout.codes, layout.date_name, settings.transforms
    )
    is_fred = has_fred_header(values, layout.date_name)
    notes = layout.notes + missing_notes
    if empty_series := list(values.columns[values.isna().all()]):
        notes.append(f"No values in {format_truncated_list(empty_series)}.")
    uncoded_series = [series for series in values if series not in explicit_codes]
    if uncoded_series and (explicit_codes or is_fred):
        notes.append(
            f"No transformation code for {format_truncated_list(uncoded_series)}: "
            f"taken as stationary. To give one: {format_setting('transforms', 'NAME:5')}."
        )
    return Panel(
        values=values,
        codes={series: explicit_codes.get(series, 1) for series in values},
        coded=frozenset(explicit_codes),
        is_fred=is_fred,
        name=name,
        sha256=hashlib.sha256(content).hexdigest(),
        notes=tuple(notes),
        groups=layout.groups or get_standard_groups(values),
        missing_codes=missing_codes,
    )
