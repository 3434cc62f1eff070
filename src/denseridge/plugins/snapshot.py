"""The source of a study's plug-in files at the time when they were read."""

import io
import tokenize
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, Self

from denseridge.errors import InputError


@dataclass(frozen=True)
class SourceFile:
    """The source file of one module.

    Attributes
    ----------
    path : str
        The POSIX path, relative to the search directory that contained the file.
    text : str
        The source code.
    """

    path: str
    text: str

    @property
    def is_package(self) -> bool:
        """Whether the file is the `__init__.py` of a package."""
        return PurePosixPath(self.path).name == "__init__.py"

    def to_bytes(self) -> bytes:
        """Return `text` in the encoding that it declares."""
        encoding, _ = tokenize.detect_encoding(io.BytesIO(self.text.encode()).readline)
        return self.text.encode(encoding)


@dataclass(frozen=True)
class Snapshot:
    """The plug-in files of a request. An empty snapshot is falsy.

    Attributes
    ----------
    modules : mapping of str to SourceFile, default empty
        The files, by module name.

    Examples
    --------
    >>> snapshot = Snapshot({"mine": SourceFile("mine.py", "LEVEL = 1")})
    >>> Snapshot.from_json(snapshot.to_json()) == snapshot
    True
    """

    modules: Mapping[str, SourceFile] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.modules)

    def to_json(self) -> dict[str, Any]:
        """Return the JSON content that `from_json` reads."""
        return {name: asdict(file) for name, file in sorted(self.modules.items())}

    @classmethod
    def from_json(cls, data: Mapping[str, Any] | None) -> Self:
        """Invert `to_json`. Return an empty snapshot if `data` is None."""
        try:
            modules = {name: SourceFile(**file) for name, file in (data or {}).items()}
            # PureWindowsPath accepts both path separators.
            paths = [PureWindowsPath(file.path) for file in modules.values()]
        except (AttributeError, TypeError):
            raise InputError("The stored source of the plug-ins is corrupt.") from None
        for path in paths:
            if path.anchor or ".." in path.parts:
                raise InputError(
                    "A stored plug-in's path must be relative and must not contain '..', "
                    f"got {path.as_posix()}."
                )
        return cls(modules)
