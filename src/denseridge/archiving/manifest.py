"""The layout and manifest of an archive, and safe extraction of a zipped archive."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Self

from denseridge.errors import InputError, format_truncated_list
from denseridge.files import compute_checksum, write_text

MANIFEST_FILE = "archive.json"
RESULTS_DIRECTORY = "results"
WORK_DIRECTORY = "work"  # the working directory of a rebuild: plug-ins, configs and data


@dataclass(frozen=True)
class Manifest:
    """The content of `archive.json`. The field names are its keys.

    Attributes
    ----------
    inputs : dict of str to str
        For each data path that a request names, its path relative to `WORK_DIRECTORY`.
    scripts : list of str
        The scripts in `WORK_DIRECTORY` that ran studies of in-memory objects.
    checksums : dict of str to str
        The SHA-256 of each of the archive's other files.
    notes : list of str
        Messages on what the archive omits, besides the files in `inputs`.
    """

    inputs: dict[str, str]
    scripts: list[str]
    checksums: dict[str, str]
    notes: list[str] = field(default_factory=list)

    def write_json(self, root: Path) -> None:
        """Write the manifest to the archive directory `root`."""
        write_text(
            root / MANIFEST_FILE, json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n"
        )

    @classmethod
    def from_directory(cls, root: Path) -> Self:
        """Read and validate the manifest of the extracted archive at `root`."""
        try:
            manifest = cls(**json.loads((root / MANIFEST_FILE).read_bytes()))
            names = [*manifest.inputs.values(), *manifest.scripts, *manifest.checksums.keys()]
            is_valid = all(map(is_safe_relative_path, names))
        except (ValueError, TypeError, AttributeError):
            is_valid = False
        if not is_valid:
            raise InputError(f"The archive's {MANIFEST_FILE} is corrupt.")
        return manifest

    def verify_checksums(self, root: Path) -> list[str]:
        """Return one message that lists the changed, added and missing files, or [] if none."""
        result_paths = (root / RESULTS_DIRECTORY).glob("**/*")
        record_paths = {
            result_path
            for result_path in result_paths
            if result_path.parent.name in ("parts", "requests") and result_path.name[0] != "."
        }
        names = {*self.checksums, *(path.relative_to(root).as_posix() for path in record_paths)}
        changed_names = [
            name
            for name in sorted(names)
            if not (root / name).is_file()
            or compute_checksum(root / name) != self.checksums.get(name)
        ]
        if not changed_names:
            return []
        return [
            f"Changed, added or removed since archiving: {format_truncated_list(changed_names)}."
        ]


def is_safe_relative_path(name: str) -> bool:
    """Return whether `name` stays inside the directory that it is joined to, on any platform."""
    path = PureWindowsPath(name)  # parses both separators and drive letters
    return bool(path.parts) and not path.anchor and ".." not in path.parts


@contextmanager
def open_archive(path: Path) -> Iterator[Path]:
    """Yield `path` if it is a directory, or else the archive's root in a temporary extraction."""
    if path.is_dir():
        yield path
        return
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    with tempfile.TemporaryDirectory(
        prefix="denseridge-", ignore_cleanup_errors=True
    ) as temporary_directory:
        try:
            with zipfile.ZipFile(path) as zip_file:
                archive_root = _find_archive_root(zip_file, path)
                unpacked_bytes = sum(member.file_size for member in zip_file.infolist())
                if unpacked_bytes > shutil.disk_usage(temporary_directory).free / 2:
                    raise InputError(
                        f"{path} unpacks to {unpacked_bytes / 1e9:,.1f} GB, more than half of "
                        f"the free space in {tempfile.gettempdir()}. Unpack it elsewhere, and "
                        "verify the directory."
                    )
                # extractall creates no symbolic links, and writes at most each `file_size`.
                zip_file.extractall(temporary_directory)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(
                f"{path} is not a study directory or a valid zip file: {error}."
            ) from None
        yield Path(temporary_directory, archive_root)


def _find_archive_root(zip_file: zipfile.ZipFile, path: Path) -> Path:
    for name in zip_file.namelist():
        if not is_safe_relative_path(name):
            raise InputError(f"{path} would unpack {name!r} outside its directory.")
    manifest_paths = [
        Path(name) for name in zip_file.namelist() if Path(name).name == MANIFEST_FILE
    ]
    if not manifest_paths:
        raise InputError(
            f"{path} was not written by `denseridge archive`: it has no {MANIFEST_FILE}."
        )
    return min(manifest_paths, key=lambda manifest_path: len(manifest_path.parts)).parent


def read_manifest(path: Path) -> Manifest:
    """Return the manifest of the zipped archive at `path`."""
    with zipfile.ZipFile(path) as zip_file:
        manifest_path = (_find_archive_root(zip_file, path) / MANIFEST_FILE).as_posix()
        return Manifest(**json.loads(zip_file.read(manifest_path)))
