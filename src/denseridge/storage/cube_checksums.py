"""Record the checksum of each cube file that a study writes, to detect corruption and edits."""

from pathlib import Path

from denseridge.files import compute_checksum

_CHECKSUM_FILE = ".cube"


def record_cube_checksum(path: Path) -> None:
    """Append the checksum of the file at `path`, so that concurrent writers lose no entry."""
    with path.with_name(_CHECKSUM_FILE).open("a", encoding="ascii") as file:
        file.write(f"\n{compute_checksum(path)}")


def is_cube_unmodified(path: Path) -> bool | None:
    """Return whether the cube file at `path` is as it was written, or None without a record."""
    try:
        checksum = compute_checksum(path).encode()
        return checksum in path.with_name(_CHECKSUM_FILE).read_bytes().split()
    except FileNotFoundError:
        return None
