"""Write the cube, tables and plots of a study or sweep from its requests and part files."""

from pathlib import Path

import xarray as xr

from denseridge.analysis.export import write_outputs
from denseridge.storage.cube_file import write_cube
from denseridge.storage.loading import load_cube
from denseridge.storage.sweep_directory import is_study, list_study_directories


def export_results(output_directory: Path) -> tuple[xr.Dataset, str, OSError | None]:
    """Write the derived files, and return the cube, its tables as text, and any write error.

    An OSError from writing the cube file is returned, not raised, so the tables are still written.
    """
    cube = load_cube(output_directory)
    write_error = None
    # A cube file without requests is the only copy of the results, so it is not rewritten.
    if is_study(list_study_directories(output_directory)[0]):
        try:
            write_cube(cube, output_directory)
        except OSError as error:
            write_error = error
    return cube, write_outputs(cube, output_directory), write_error
