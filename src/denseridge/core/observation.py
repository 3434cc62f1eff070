"""What a worker observes while it runs user code: the files that it reads, and its platform."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol


class InputFile(NamedTuple):
    """A file that user code read, or a directory that it listed if `path` ends in a slash."""

    path: str  # POSIX, and relative to the working directory if it is inside it
    digest: str | None  # at the first read; None marks a file that the run itself wrote
    is_source: bool = False  # whether the source read it, and not a method


class Observer(Protocol):
    """Watches the process in which the fits run."""

    def observe_files(self) -> AbstractContextManager[None]:
        """Return a context in which file accesses are recorded."""

    def pop_input_files(self) -> list[InputFile]:
        """Return the observations that no earlier call has returned."""

    def describe_platform(self) -> dict[str, str]:
        """Return the processor, BLAS kernel and library versions, which affect rounding."""
