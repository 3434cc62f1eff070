"""Read a worksheet of an xlsx or xls file as a `TextGrid`."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from denseridge.data.settings import format_setting
from denseridge.data.source import MAX_BYTES, check_size, translate_read_errors
from denseridge.data.text_grid import TextGrid, build_grid, check_cell_count, format_cell
from denseridge.errors import InputError, make_unknown_name_error

TextRows = list[list[str]]
# Maps each sheet name to a function that returns the sheet's rows.
SheetReaders = dict[str, Callable[[], Iterable[Iterable[object]]]]


def read_workbook_grid(content: bytes, sheet: str | None) -> TextGrid:
    # The warnings are about styles, which are not read.
    with translate_read_errors("an Excel workbook"), warnings.catch_warnings(action="ignore"):
        sheet_readers = _open_xlsx(content) if content.startswith(b"PK") else _open_xls(content)
        sheets = {
            name: _format_rows(read_rows())
            for name, read_rows in sheet_readers.items()
            if sheet in (None, name)
        }
    if not sheets:
        raise make_unknown_name_error("sheet", sheet, sheet_readers)
    table_sheet_names = [name for name, rows in sheets.items() if _contains_table(rows)]
    if len(table_sheet_names) > 1:
        raise InputError(
            f"several sheets contain tables: {', '.join(table_sheet_names)}. "
            f"Choose one with {format_setting('sheet', 'NAME')}."
        )
    rows = sheets[(table_sheet_names or list(sheets))[0]]
    field_counts = pd.Series(map(len, rows), range(1, len(rows) + 1))
    return TextGrid(build_grid(list(chain.from_iterable(rows)), field_counts))


def _open_xlsx(content: bytes) -> SheetReaders:
    import openpyxl

    def iter_sheet_rows(worksheet: Any) -> Iterable[Iterable[object]]:
        # Some programs record wrong dimensions, which would truncate the table.
        worksheet.reset_dimensions()
        return worksheet.iter_rows(values_only=True)

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), 4 * MAX_BYTES)
    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return {
        worksheet.title: partial(iter_sheet_rows, worksheet) for worksheet in workbook.worksheets
    }


def _open_xls(content: bytes) -> SheetReaders:
    import xlrd

    def get_cell_value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, workbook.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        is_integer = cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer()
        return int(cell.value) if is_integer else cell.value

    def iter_sheet_rows(worksheet: Any) -> Iterator[Iterable[object]]:
        return (map(get_cell_value, row) for row in worksheet.get_rows())

    workbook = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), ragged_rows=True)
    return {worksheet.name: partial(iter_sheet_rows, worksheet) for worksheet in workbook.sheets()}


def _format_rows(raw_rows: Iterable[Iterable[object]]) -> TextRows:
    rows, cell_count = [], 0
    for row in raw_rows:
        rows.append(list(map(format_cell, row)))
        check_cell_count(cell_count := cell_count + len(rows[-1]))
    return rows


def _contains_table(rows: TextRows) -> bool:
    """Return whether at least 5 rows have digits in 2 cells, or 2 rows have digits in 12 cells."""
    digit_cell_counts = [sum(any(map(str.isdigit, cell)) for cell in row) for row in rows]
    return (
        sum(count >= 2 for count in digit_cell_counts) >= 5
        or sum(count >= 12 for count in digit_cell_counts) >= 2
    )
