"""Snapshot isolation for concurrent calls that share a study directory.

Request and part files are immutable, so a set of paths is a consistent state of a study. An
isolated call sees the files that existed when it first listed the directory, and its own. Another
call may meanwhile redefine a label or invalidate records without affecting its result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_PATTERNS = {"parts": "[0-9]*.npz", "requests": "[0-9]*.json"}
# By study directory. The value is None outside `isolate_studies`.
_visible_paths: ContextVar[dict[Path, set[Path]] | None] = ContextVar("visible", default=None)


@contextmanager
def isolate_studies() -> Iterator[None]:
    """Hide from this thread the files that other threads and processes add to a study."""
    token = _visible_paths.set({})
    try:
        yield
    finally:
        _visible_paths.reset(token)


def list_visible_paths(study_directory: Path, subdirectory: str) -> list[Path]:
    """Return the study's visible files in "parts" or "requests", oldest first."""
    visible_paths = _get_visible_paths(study_directory)
    paths = (study_directory / subdirectory).glob(_PATTERNS[subdirectory])
    return sorted(path for path in paths if visible_paths is None or path in visible_paths)


def mark_visible(path: Path) -> None:
    """Record that this thread wrote the request or part file `path`."""
    if (visible_paths := _get_visible_paths(path.parent.parent)) is not None:
        visible_paths.add(path)


def _get_visible_paths(study_directory: Path) -> set[Path] | None:
    if (paths_by_study := _visible_paths.get()) is None:
        return None
    if study_directory not in paths_by_study:
        # Parts are listed first, so that the request of each visible part is visible too.
        paths_by_study[study_directory] = {
            path
            for subdirectory, pattern in _PATTERNS.items()
            for path in (study_directory / subdirectory).glob(pattern)
        }
    return paths_by_study[study_directory]
