"""Arrange labelled numbers as a table, with decimals that match their standard errors."""

import math
from collections.abc import Callable, Sequence
from itertools import compress, product, starmap
from statistics import median_low

import numpy as np
import xarray as xr

from denseridge.analysis.dimensions import format_label, format_point, get_setting_axes
from denseridge.analysis.scenarios import unstack_settings
from denseridge.analysis.tables.rendering import Entry, Row, Table
from denseridge.errors import make_unknown_name_error

NO_VALUE = "n/a"
_MAX_DIGITS = 6
_MAX_EXTRA_DIGITS = 3


def _has_sampling_error(value: float, se: float) -> bool:
    return math.isfinite(se) and se > 1e-12 * abs(value)


def format_value_and_se(
    value: float, se: float = math.nan, digits: int | None = None
) -> tuple[str, str]:
    """Format both to the first significant digit of `se`, or the second if the first is 1."""
    if not math.isfinite(value):
        return NO_VALUE if math.isnan(value) else str(value), NO_VALUE
    has_se = math.isfinite(se)
    if digits is None and not _has_sampling_error(value, se):
        return f"{value:.4g}", "0" if has_se else NO_VALUE
    if digits is None:
        exponent = math.floor(math.log10(max(abs(value), se)))
        digits = min(-math.floor(math.log10(se / 2)), _MAX_DIGITS - 1 - exponent)
        if not -5 <= exponent < 7:
            return f"{value:.{max(digits + exponent, 0)}e}", f"{se:.1e}"
        digits = max(digits, 0)
    return f"{value:z.{digits}f}", f"{se:.{digits}f}" if has_se else NO_VALUE


def format_elementwise(function: Callable[..., str], *arrays: xr.DataArray) -> xr.DataArray:
    """Format arrays element by element."""
    values = [function(*row) for row in zip(*(a.values.ravel() for a in arrays), strict=True)]
    return arrays[0].copy(data=np.array(values, dtype=object).reshape(arrays[0].shape))


def format_by_column(
    values: xr.DataArray, standard_errors: xr.DataArray, columns: Sequence[str], digits: int | None
) -> tuple[xr.DataArray, xr.DataArray]:
    """Format values and standard errors, with the same number of decimals within each column."""
    formatted = np.empty((2, *values.shape), dtype=object)
    sizes = [size if dim in columns else 1 for dim, size in values.sizes.items()]
    for column_index in np.ndindex(*sizes):
        dim_indices = zip(values.dims, column_index, strict=True)
        index = tuple(slice(i, i + 1) if dim in columns else slice(None) for dim, i in dim_indices)
        pairs = list(
            zip(values.values[index].flat, standard_errors.values[index].flat, strict=True)
        )
        decimals = _choose_column_decimals(pairs) if digits is None else digits
        column = [format_value_and_se(value, se, decimals) for value, se in pairs]
        for output_array, strings in zip(formatted, zip(*column, strict=True), strict=True):
            output_array[index].flat = strings
    return values.copy(data=formatted[0]), values.copy(data=formatted[1])


def _choose_column_decimals(pairs: Sequence[tuple[float, float]]) -> int | None:
    """Return the decimals that show every standard error, or None if scales differ too much."""
    pairs_with_error = [
        (value, se)
        for value, se in pairs
        if math.isfinite(value) and _has_sampling_error(value, se)
    ]
    value_texts = [format_value_and_se(*pair)[0] for pair in pairs_with_error]
    if not value_texts or any("e" in text for text in value_texts):
        return None
    decimal_counts = [len(text.partition(".")[2]) for text in value_texts]
    min_se_decimals = -math.floor(math.log10(min(se for _, se in pairs_with_error)))
    decimals = max(median_low(decimal_counts), min(min_se_decimals, max(decimal_counts)))
    return decimals if decimals - min(decimal_counts) <= _MAX_EXTRA_DIGITS else None


def arrange_table(
    title: str,
    entries: xr.DataArray,
    marks: xr.DataArray | None = None,
    columns: str | Sequence[str] = "estimator",
    notes: Sequence[str] = (),
    terminal: bool = True,
    errors: xr.DataArray | None = None,
    omitted: xr.DataArray | None = None,
) -> Table:
    """Arrange `entries` as a table with the one or two dimensions in `columns` as its columns.

    The last remaining dimension indexes the rows, and the others group them. A setting of
    scenarios in `columns` counts as a dimension.
    """
    columns = [columns] if isinstance(columns, str) else list(columns)
    valid_names = [*entries.dims, *get_setting_axes(entries)]
    is_unstacked = not get_setting_axes(entries).keys().isdisjoint(columns)
    entries = unstack_settings(entries, columns, fill_value="")
    marks, errors, omitted = (
        None if array is None else unstack_settings(array, columns, fill_value="")
        for array in (marks, errors, omitted)
    )
    for name in columns:
        if name not in entries.dims:
            raise make_unknown_name_error("dimension for the columns", name, valid_names)
    dims = [str(dim) for dim in entries.dims if dim not in columns]
    if dims[-1:] == ["estimator"] and entries.sizes["estimator"] == 1:
        dims.insert(0, dims.pop())  # Otherwise each row would be a separate group.
    empty_strings = xr.full_like(entries, "")
    entry_fields = [
        empty_strings if entry_field is None else entry_field
        for entry_field in (entries, marks, errors, omitted)
    ]
    arrays = [entry_field.transpose(*dims, *columns).values for entry_field in entry_fields]
    labels = [entries[dim].values for dim in dims]
    has_entry = (arrays[0] != "") | (not is_unstacked)  # false if no scenario has the settings
    column_mask = has_entry.any(tuple(range(len(dims))))
    rows = []
    for index in np.ndindex(*map(len, labels)):
        if not has_entry[index].any():
            continue
        point = [values[i] for values, i in zip(labels, index, strict=True)]
        group = format_point(dict(zip(dims[:-1], point, strict=False)))
        cells = zip(*(map(str, array[index][column_mask]) for array in arrays), strict=True)
        rows.append(
            Row(group, [format_label(value) for value in point[-1:]], list(starmap(Entry, cells)))
        )
    all_headings = product(*(_format_headings(entries[name]) for name in columns))
    headings = list(compress(all_headings, column_mask.flat))
    lower_headings = [heading[-1] for heading in headings]
    upper_headings = [heading[0] for heading in headings if heading[1:]]
    return Table(title, dims[-1:], lower_headings, rows, list(notes), terminal, upper_headings)


def _format_headings(labels: xr.DataArray) -> list[str]:
    if labels.name in ("estimator", "measure", "parameter"):
        return list(map(format_label, labels.values))
    return [format_point({str(labels.name): value}) for value in labels.values]
