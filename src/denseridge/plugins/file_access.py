"""Observe, with an audit hook, which of the user's files a process reads."""

import ast
import os
import platform
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from denseridge.core import trials
from denseridge.core.environment import CREDENTIAL_NAME_PATTERN
from denseridge.core.hashing import compute_digest
from denseridge.core.observation import InputFile
from denseridge.plugins.data_files import DATASET_SUFFIXES, hash_path
from denseridge.plugins.syntax import normalize_ast

_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "sqlite3.connect"}
_EVENTS |= {"subprocess.Popen", "os.system"}
_SYSTEM_DIRECTORIES = (sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev", "/etc", "/usr", "/bin")
_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])
_LIBRARY_DIRECTORY_NAMES = {"site-packages", "dist-packages", "__pycache__"}
_SHELL_SEPARATOR_PATTERN = re.compile(r"""[\s;|&<>=()"']+""")
_active_observers: list["FileObserver"] = []
_thread_state = threading.local()


def hash_input(path: str) -> str | None:
    """Hash a file, a module's syntax, or the names in "DIRECTORY/". Return None if it is absent."""
    location = Path(os.path.expanduser(path))
    with suppress(OSError, ValueError):
        if path.endswith("/"):
            names = (name for name in os.listdir(location) if not name.startswith((".", "__py")))
            return compute_digest(sorted(names))
        if location.suffix == ".py":
            with suppress(SyntaxError):
                return compute_digest(normalize_ast(ast.parse(location.read_bytes())))
        return hash_path(location)
    return None


class FileObserver:
    """Hashes each of the user's files at its first read, and marks those that the run changes.

    Parameters
    ----------
    named_paths : iterable of str
        Files that the code or its settings name. They count as read, because compiled libraries
        open files without an audit event.
    source_paths : iterable of str
        Modules that are fingerprinted instead.
    caches : iterable
        The user's `functools` caches. They are cleared first, so that cached reads are repeated.
    earlier_files : iterable of InputFile
        What was observed while the components were imported and built.
    versions : mapping
        The versions of the numerical libraries.
    """

    def __init__(
        self,
        named_paths: Iterable[str] = (),
        source_paths: Iterable[str] = (),
        caches: Iterable[Any] = (),
        earlier_files: Iterable[InputFile] = (),
        versions: Mapping[str, str] | None = None,
    ) -> None:
        self._named_paths, self._caches = list(named_paths), list(caches)
        self._source_paths = {os.path.abspath(path) for path in source_paths}
        self._pending_files, self._versions = list(earlier_files), dict(versions or {})
        self._digests: dict[str, str | None] = {}  # by absolute path; None for an output
        self._reported_reads: set[tuple[str, bool]] = set()
        self._suspected_outputs: set[str] = set()  # since the last report
        # The modification time of each named file that Python has not opened.
        self._unopened_files: dict[str, int | None] = {}

    @contextmanager
    def observe_files(self) -> Iterator[None]:
        """Record file accesses within the `with` block."""
        _install_audit_hook()
        while self._caches:
            self._caches.pop().cache_clear()
        while self._named_paths:
            path = os.path.abspath(self._named_paths.pop())
            self._record_read(path)
            self._unopened_files[path] = _get_modification_time(path)
        _active_observers.append(self)
        try:
            yield
        finally:
            _active_observers.remove(self)

    def pop_input_files(self) -> list[InputFile]:
        """Return the observations that no earlier call has returned."""
        with _suspend_observation():
            for path, modification_time in list(self._unopened_files.items()):
                if _get_modification_time(path) != modification_time:
                    self._record_write(path)
            for path in self._suspected_outputs:
                digest = self._digests.get(path)
                if os.path.exists(path) and (digest is None or digest != hash_input(path)):
                    self._digests[path] = None
                    self._pending_files.append(InputFile(_to_stored_path(path), None))
        self._suspected_outputs.clear()
        input_files, self._pending_files = self._pending_files, []
        return input_files

    def describe_platform(self) -> dict[str, str]:
        """Return the processor, BLAS kernel and library versions, which affect rounding."""
        return _describe_processor() | self._versions

    def handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Record the audit event `event`."""
        if event in ("subprocess.Popen", "os.system"):
            command, directory = (arguments[0], None) if event == "os.system" else arguments[1:3]
            words = list(map(os.fsdecode, command if type(command) in (list, tuple) else [command]))
            for word in {*words, *_SHELL_SEPARATOR_PATTERN.split(" ".join(words))}:
                path = os.path.abspath(os.path.join(os.fsdecode(directory or ""), word))
                if not os.path.isdir(path):
                    self._record_read(path)
                    self._suspect_output(path)
            return
        path = os.path.abspath(os.fsdecode(arguments[event == "os.rename"] or "."))
        if event in ("os.listdir", "os.scandir"):
            # Imports list these directories, and every run adds files to the working directory.
            if path not in sys.path and not Path.cwd().is_relative_to(path):
                self._record_read(f"{path}/")
        elif event in ("os.mkdir", "os.rename") or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC)
        ):
            self._record_write(path)
        else:
            self._unopened_files.pop(path, None)
            self._record_read(path)
            if event == "sqlite3.connect" or arguments[2] & os.O_RDWR:
                self._suspect_output(path)

    def _record_read(self, path: str) -> None:
        is_source = trials.worker_state[trials.STAGE] == trials.SOURCE
        if (path, is_source) in self._reported_reads or not self._is_user_file(path):
            return
        if path not in self._digests and (path.endswith("/") or os.path.isfile(path)):
            self._digests[path] = hash_input(path)
        if digest := self._digests.get(path):
            self._reported_reads.add((path, is_source))
            self._pending_files.append(InputFile(_to_stored_path(path), digest, is_source))

    def _record_write(self, path: str) -> None:
        """Mark a file as an output if it is unread, or if its content turns out to change."""
        if path in self._unopened_files:
            del self._unopened_files[path]
            self._digests.pop(path, None)
        self._suspect_output(path)
        self._digests.setdefault(path, None)

    def _suspect_output(self, path: str) -> None:
        if self._digests.get(path, "unread") is not None and self._is_user_file(path):
            self._suspected_outputs.add(path)
        if self._digests.get(directory := f"{os.path.dirname(path)}/"):
            self._suspected_outputs.add(directory)

    def _is_user_file(self, path: str) -> bool:
        """Return whether `path` is a dataset, or a user's file not hidden or fingerprinted."""
        location, working_directory = Path(path), Path.cwd()
        if (
            location.suffix.lower() in DATASET_SUFFIXES
            # The directory "denseridge" is the package or its download cache.
            and {*_LIBRARY_DIRECTORY_NAMES, "denseridge"}.isdisjoint(location.parts)
            and not CREDENTIAL_NAME_PATTERN.search(path)
        ):
            return True
        if location.is_relative_to(working_directory):
            location = location.relative_to(working_directory)
        elif any(map(location.is_relative_to, (*_SYSTEM_DIRECTORIES, _PACKAGE_DIRECTORY))):
            return False
        return path not in self._source_paths and not any(
            part.startswith(".") or part in _LIBRARY_DIRECTORY_NAMES for part in location.parts
        )


def _to_stored_path(path: str) -> str:
    location = Path(path)
    for directory, prefix in ((Path.cwd(), ""), (Path(os.path.expanduser("~")), "~")):
        if location.is_relative_to(directory):
            location = prefix / location.relative_to(directory)
            break
    return location.as_posix() + "/" * path.endswith("/")


def _get_modification_time(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


@contextmanager
def _suspend_observation() -> Iterator[None]:
    _thread_state.is_suspended = True
    try:
        yield
    finally:
        _thread_state.is_suspended = False


@cache  # An audit hook cannot be removed, so a process installs at most one.
def _install_audit_hook() -> None:
    def dispatch_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and _active_observers and not getattr(_thread_state, "is_suspended", 0):
            # A file descriptor raises TypeError. The observed call reports an invalid path itself.
            with _suspend_observation(), suppress(TypeError, ValueError, OSError):
                # Tracebacks and `inspect` read source files through tokenize.
                if sys._getframe(1).f_globals.get("__name__") != "tokenize":
                    _active_observers[-1].handle_event(event, arguments)

    sys.addaudithook(dispatch_event)


@cache
def _describe_processor() -> dict[str, str]:
    import numpy as np
    from threadpoolctl import threadpool_info

    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    kernels = filter(None, (library.get("architecture") for library in threadpool_info()))
    return {
        "processor": " ".join([platform.system(), platform.machine(), *extensions]),
        "blas_kernel": min(kernels, default=""),
    }
