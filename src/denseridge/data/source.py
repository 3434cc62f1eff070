"""Read the bytes of a data file, or of one vintage in a zip."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from denseridge.data.settings import format_setting
from denseridge.errors import InputError

MAX_BYTES = 64 * 2**20
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".dta", ".parquet")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def read_source(path: Path, vintage: str | None) -> tuple[str, bytes]:
    """Return the name and content of the table's file. `vintage` selects a member of a zip."""
    if not path.is_file():
        raise InputError(
            "the path is a directory, not a file." if path.is_dir() else "no such file."
        )
    if path.suffix.lower() != ".zip":
        check_size(path.stat().st_size)
        return path.name, path.read_bytes()
    try:
        with zipfile.ZipFile(path) as archive:
            member = _select_zip_member(archive.namelist(), vintage)
            check_size(archive.getinfo(member).file_size)
            return PurePosixPath(member).name, archive.read(member)
    except _ZIP_ERRORS as error:
        raise InputError(f"the zip cannot be opened ({error}).") from error


def check_size(byte_count: int, max_bytes: int = MAX_BYTES) -> None:
    if byte_count > max_bytes:
        raise InputError(
            f"{byte_count / 2**20:.0f} MB of data is over the limit of {max_bytes >> 20} MB."
        )


@contextmanager
def translate_read_errors(format_name: str) -> Iterator[None]:
    """Convert a library's read errors to InputError. Corrupt files raise many exception types."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except Exception as error:
        raise InputError(f"the file cannot be read as {format_name} ({error}).") from error


def is_revised(name: str) -> bool:
    """Return whether `name` denotes a corrected vintage, such as 2026-rev-08-md.csv."""
    return re.search(r"[-_]rev", name, re.IGNORECASE) is not None


def parse_vintage(name: str) -> str | None:
    """Return '2024-03' for names such as 2024-03.csv, 2024-rev-03-md.csv or FRED-MD_2024m3.csv."""
    match = re.search(r"(\d{4})(?:[-_]rev)?[-_m](0?[1-9]|1[0-2])(?!\d)", name, re.IGNORECASE)
    return f"{match[1]}-{int(match[2]):02d}" if match else None


def _select_zip_member(names: list[str], vintage: str | None) -> str:
    # Skip hidden files: zips created on macOS contain a ._ metadata file for each member.
    vintage_by_name = {
        name: parse_vintage(member.name)
        for name in names
        if (member := PurePosixPath(name)).suffix.lower() in _TABLE_SUFFIXES
        and not member.name.startswith(".")
    }
    available_vintages = sorted(filter(None, vintage_by_name.values()))
    candidates = list(vintage_by_name)
    if vintage is not None and available_vintages:
        requested_vintage = parse_vintage(vintage) or vintage
        candidates = [
            name for name in vintage_by_name if vintage_by_name[name] == requested_vintage
        ]
        candidates = [
            name for name in candidates if is_revised(PurePosixPath(name).name)
        ] or candidates
    if len(candidates) == 1:
        return candidates[0]
    if not available_vintages or (vintage is not None and candidates):
        raise InputError(
            f"the zip contains {len(candidates)} candidate tables. "
            "Unpack it and pass the file to read."
        )
    missing_clause = "" if vintage is None else f", but not {vintage}"
    raise InputError(
        f"the zip contains vintages from {available_vintages[0]} to {available_vintages[-1]}"
        f"{missing_clause}. Choose one, as in {format_setting('vintage', available_vintages[-1])}."
    )
