"""Write and remove generated files, without changing a file that the user created or edited.

A hidden manifest in each directory lists the checksum of every file generated there. It is
append-only, so a killed process or a concurrent writer cannot remove an entry.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from denseridge.errors import InputError
from denseridge.files import write_atomically

MANIFEST_NAME = ".derived"
_SUMMARY_COLUMNS = b"estimator,measure,statistic,method,value,se,"


class _Manifest:
    def __init__(self, directory: Path) -> None:
        self.path = directory / MANIFEST_NAME
        # The source ID by (file name, checksum). It is "" for a file that never becomes stale.
        self.source_ids: dict[tuple[str, str], str] = {}
        with suppress(FileNotFoundError):
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A full disk can truncate a line.
                    name, checksum, source_id = json.loads(line)
                    self.source_ids[name, checksum] = source_id
        self.file_names = {name for name, _ in self.source_ids}

    def get_source_id(self, path: Path) -> str | None:
        """Return the source ID of `path`, or None unless it is an unmodified generated file."""
        if path.name not in self.file_names or not _is_regular_file(path):
            return None
        return self.source_ids.get((path.name, _compute_checksum(path.read_bytes())))

    def add_entry(self, path: Path, content: bytes, source_id: str) -> None:
        if self.source_ids.get(key := (path.name, _compute_checksum(content))) != source_id:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as manifest_file:
                manifest_file.write("\n" + json.dumps([*key, source_id]))


def _is_regular_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_generated_file(path: Path, content: str | bytes, source_id: str = "") -> Path:
    """Write `content` and return the path used: NAME.new.SUFFIX if a user's file is at `path`.

    `source_id` identifies the results that the file shows. `remove_stale_files` removes the file
    only if `source_id` is not empty.
    """
    if path.is_dir():
        raise InputError(f"The output path must be a file, got the directory {path}.")
    data = content.encode() if isinstance(content, str) else content
    manifest = _Manifest(path.parent)
    while os.path.lexists(path):
        if _is_regular_file(path) and path.read_bytes() == data:
            manifest.add_entry(path, data, source_id)
            return path
        if manifest.get_source_id(path) is not None:
            break
        path = path.with_name(f"{path.stem}.new{path.suffix}")
    manifest.add_entry(path, data, source_id)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)
    return path


def back_up_unrecorded_files(directory: Path, names: Iterable[str]) -> None:
    """Rename the files `names` to NAME.earlier.SUFFIX if they were generated without a manifest.

    Format-1 studies have no manifest. Their tables may have been edited, so they cannot be removed,
    but they must not keep the standard names once the results change.
    """
    recorded_names, summary_path = _Manifest(directory).file_names, directory / "summary.csv"
    if summary_path.name in recorded_names or not _is_regular_file(summary_path):
        return
    if _SUMMARY_COLUMNS not in summary_path.read_bytes().partition(b"\n")[0]:
        return
    for name in set(names) - recorded_names:
        path = backup_path = directory / name
        while os.path.lexists(backup_path):
            backup_path = backup_path.with_stem(f"{backup_path.stem}.earlier")
        if backup_path != path:
            path.rename(backup_path)


def describe_name_conflict(requested_path: Path, written_path: Path) -> list[str]:
    """Return a message if `write_generated_file` used another path than the requested one."""
    if requested_path == written_path:
        return []
    return [
        f"{requested_path.name} is your own or edited, so it is kept. "
        f"The new one is {written_path.name}."
    ]


def is_current(path: Path, source_id: str) -> bool:
    """Return whether `path` was generated from `source_id` and is unmodified."""
    return _Manifest(path.parent).get_source_id(path) == source_id


def remove_stale_files(directory: Path, current_source_id: str | None = None) -> None:
    """Remove the unmodified generated files whose source ID is not `current_source_id`."""
    if not directory.is_dir():
        return
    manifest = _Manifest(directory)
    for path in list(directory.iterdir()):
        with suppress(FileNotFoundError):  # Another process may have removed the file.
            if (source_id := manifest.get_source_id(path)) and source_id != current_source_id:
                path.unlink()
