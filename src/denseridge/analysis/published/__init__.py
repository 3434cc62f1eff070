"""Compare a study with published numbers, from a built-in table or a user's CSV file."""

import warnings
from os import PathLike

import pandas as pd
import xarray as xr

from denseridge.analysis.dimensions import get_setting_axes
from denseridge.analysis.published.comparison import compare_with_published, get_published_table
from denseridge.analysis.published.reader import read_published_table
from denseridge.analysis.published.tables import add_comparison_tables, describe_unmatched_values
from denseridge.analysis.results import create_results
from denseridge.errors import InputError

__all__ = ["add_comparison_tables", "compare_cube", "read_published_table"]


def compare_cube(
    cube: xr.Dataset, source: str | PathLike[str] | pd.DataFrame | None
) -> pd.DataFrame:
    """Compare `cube` with the table in `source`, or else with that of `analysis.published`."""
    results = create_results(cube)
    if source is None:
        return compare_with_published(results)
    if isinstance(source, str) and source in results.spec.load_published_tables():
        return compare_with_published(create_results(cube, published=source))
    stored_table = read_published_table(source, [*results.axes, *get_setting_axes(results.cube)])
    results = create_results(cube, published=stored_table)
    frame, published_table = compare_with_published(results), get_published_table(results)
    assert published_table is not None
    if notes := describe_unmatched_values(results, frame, published_table):
        message = f"{published_table.title}: {' '.join(notes)}"
        if frame.empty:
            raise InputError(message)
        warnings.warn(message, stacklevel=3)
    return frame
