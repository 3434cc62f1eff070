"""Read and write `results.nc`.

netCDF's own I/O needs file locks and ASCII paths, which a study directory may lack. So the file is
read through a memory buffer, and written in the system's temporary directory and then copied.
"""

import filecmp
import json
import logging
import shutil
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denseridge.errors import InputError
from denseridge.files import write_atomically
from denseridge.storage import migration_v1
from denseridge.storage.cube_checksums import is_cube_unmodified, record_cube_checksum
from denseridge.storage.part_file import list_part_paths
from denseridge.storage.request import list_request_paths, require_supported_format
from denseridge.storage.request_log import CUBE_FILE
from denseridge.storage.sweep_directory import list_study_directories

if TYPE_CHECKING:
    import xarray as xr

logger = logging.getLogger(__name__)


def read_cube(path: Path) -> "xr.Dataset":
    import xarray as xr

    content = path.read_bytes()
    try:
        cube = xr.load_dataset(content, engine="netcdf4")
        version = int(cube.attrs["format_version"])
    except (OSError, KeyError, ValueError, RuntimeError):
        raise InputError(f"{path} is not a study directory or the cube of a study.") from None
    require_supported_format(version, path)
    return migration_v1.upgrade_cube(cube.drop_encoding())


def write_cube(cube: "xr.Dataset", directory: Path) -> None:
    """Write the directory's cube file, unless it is current and unmodified.

    A corrupt file cannot be distinguished from an edited one, so either is backed up.
    """
    path = directory / CUBE_FILE
    stored_attrs = _read_unmodified_attrs(path)
    if stored_attrs.get("derived_from") == cube.attrs["derived_from"]:
        return
    with write_atomically(path) as temporary_path:
        _write_netcdf(cube.drop_encoding(), temporary_path)
        record_cube_checksum(temporary_path)
        if not _has_same_content(path, temporary_path):
            _preserve_underivable_cube(path, stored_attrs)


def remove_stale_cube(directory: Path) -> None:
    """Delete the directory's cube file, or back it up if it cannot be derived again."""
    path = directory / CUBE_FILE
    _preserve_underivable_cube(path, _read_unmodified_attrs(path))
    path.unlink(missing_ok=True)


def _write_netcdf(cube: "xr.Dataset", path: Path) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix="denseridge-") as local_directory:
            cube.to_netcdf(local_path := Path(local_directory, CUBE_FILE), engine="netcdf4")
            shutil.copyfile(local_path, path)
    except (OSError, RuntimeError, UnicodeError):
        # The last resort: such a file sorts its variables, and cannot be opened with mode="a".
        path.write_bytes(cube.to_netcdf(engine="netcdf4"))


def _has_same_content(path: Path, other_path: Path) -> bool:
    try:
        return filecmp.cmp(path, other_path, shallow=False)
    except FileNotFoundError:
        return False


def _read_unmodified_attrs(path: Path) -> dict[str, Any]:
    """Return a cube file's attributes, or {} if it is missing, unreadable or possibly modified."""
    if not path.is_file() or (is_unmodified := is_cube_unmodified(path)) is False:
        return {}
    import netCDF4

    try:
        with netCDF4.Dataset("cube", memory=path.read_bytes()) as cube:
            is_format_1 = "files" not in cube.ncattrs()  # which recorded no checksum
            return dict(cube.__dict__) if is_unmodified or is_format_1 else {}
    except (OSError, RuntimeError, ValueError):
        return {}


def _preserve_underivable_cube(path: Path, stored_attrs: dict[str, Any]) -> None:
    if path.exists() and not _is_derivable(path.parent, stored_attrs):
        backup_path = path.with_stem(f"results-kept-{uuid.uuid4().hex[:6]}")
        with suppress(FileNotFoundError):  # another shard has already moved it
            path.replace(backup_path)
            logger.warning(
                "%s is edited or corrupt, or its part files are missing. It is kept as %s.",
                path,
                backup_path,
            )


def _is_derivable(directory: Path, stored_attrs: dict[str, Any]) -> bool:
    """Return whether the request and part files of the cube with `stored_attrs` all exist."""
    if not stored_attrs:
        return False
    files_by_study = [
        [
            file.name
            for file in [*list_request_paths(study_directory), *list_part_paths(study_directory)]
        ]
        for study_directory in list_study_directories(directory)
    ]
    if "files" not in stored_attrs:
        return migration_v1.can_derive_cube(stored_attrs.get("derived_from", ""), files_by_study)
    existing_files = {name for files in files_by_study for name in files}
    return set(json.loads(stored_attrs["files"])) <= existing_files
