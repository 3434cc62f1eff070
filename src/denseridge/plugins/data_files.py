"""Hash data files and directories."""

import hashlib
import os
from pathlib import Path

from denseridge.core.hashing import compute_digest

# The formats of tables and arrays. Libraries do not use them for configuration or compiled code.
DATASET_SUFFIXES = {
    *(".csv", ".tsv", ".xls", ".xlsx", ".dta", ".sav", ".sas7bdat", ".parquet", ".feather"),
    *(".npy", ".npz", ".nc", ".h5", ".mat", ".rds"),
}
_READ_BLOCK_BYTES = 2**20


def _contains_cwd_or_study(directory: Path) -> bool:
    """Return whether `directory` contains the working directory or a study, which runs modify."""
    is_study = (directory / "requests").is_dir() or any(directory.glob("*/requests/[0-9]*.json"))
    return is_study or Path.cwd().is_relative_to(directory.resolve())


def list_data_files(directory: Path) -> list[Path]:
    """List the files below `directory`, except hidden files, Python's caches and studies."""
    paths = []
    for parent, subdirectories, file_names in os.walk(directory):
        subdirectories[:] = [
            child
            for child in subdirectories
            if not child.startswith((".", "__pycache__"))
            and not _contains_cwd_or_study(Path(parent, child))
        ]
        paths += [Path(parent, name) for name in file_names if not name.startswith(".")]
    return sorted((path for path in paths if path.is_file()), key=Path.as_posix)


def hash_path(path: Path) -> str | None:
    """Hash a file, or a directory's files and their names. Return None if it has no files."""
    if path.is_file():
        return hash_file(path)
    hashes = [
        [file.relative_to(path).as_posix(), hash_file(file)] for file in list_data_files(path)
    ]
    return compute_digest(hashes) if hashes else None


def hash_file(path: Path) -> str:
    """Hash a file with normalized line endings, so that checkouts on all systems agree."""
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_READ_BLOCK_BYTES):
            if block.endswith(b"\r") and file.peek(1).startswith(b"\n"):
                block += file.read(1)
            hasher.update(block.replace(b"\r\n", b"\n"))
    return hasher.hexdigest()[:16]
