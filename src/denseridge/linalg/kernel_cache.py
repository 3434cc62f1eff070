"""numba's machine code cache, adapted so that a cache failure only causes a recompilation."""

import inspect
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features

from denseridge.linalg import simd_codegen  # noqa: F401  the import registers the lowerings

_CACHE_ERRORS = OSError, EOFError, UnpicklingError  # a full disk or a truncated cache file

# After freeing a block this large, glibc retains freed memory instead of returning it to the
# system. Otherwise each design's arrays would be allocated on new pages, with a page fault each.
np.empty(2**24, np.uint8)


def ensure_compiled(run_kernels: Callable[[], object], package_directory: Path) -> None:
    """Call `run_kernels` unless the cache is current for the sources in `package_directory`.

    `run_kernels` must call every kernel.
    """
    cache_directory = create_cached_dispatcher(ensure_compiled, {}).stats.cache_path
    if cache_directory is None:  # without a cache, workers cannot reuse the compiled code
        return
    platform_key = sys.version, numba.__version__, get_host_cpu_name(), get_host_cpu_features()
    marker_path = Path(cache_directory, f"compiled-{zlib.crc32(repr(platform_key).encode()):08x}")
    source_mtimes = " ".join(
        str(path.stat().st_mtime_ns) for path in sorted(package_directory.rglob("*.py"))
    )
    with suppress(OSError):
        if marker_path.read_bytes() == source_mtimes.encode():
            return
    with event.install_listener("numba:compile", _CompileListener()):
        run_kernels()
    with suppress(OSError):
        marker_path.write_bytes(source_mtimes.encode())


class _CompileListener(event.Listener):
    """Prints one notice to stderr when the first compilation starts."""

    has_printed = False

    def on_start(self, event: Any) -> None:
        if not self.has_printed:
            self.has_printed = True
            print(
                "Compiling the numerical routines. This happens once.", file=sys.stderr, flush=True
            )

    def on_end(self, event: Any) -> None:
        pass


def create_cached_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    # Without inlining, a call runs the callee's code after a fresh compilation, but a separate copy
    # of it after loading from the cache.
    """Return a numba dispatcher for `function`, with a fault-tolerant disk cache if possible."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True, **options}
    dispatcher: Any = numba.njit(**options)(function)
    # numba raises RuntimeError if the installation and the home directory are both read-only.
    with suppress(RuntimeError):
        dispatcher._cache = _FaultTolerantCache(function)
    return dispatcher


@cache
def _hash_kernel_sources(directory: Path) -> int:
    """Return a checksum of the modules in `directory` that contain the word "kernel"."""
    sources = (path.read_bytes() for path in sorted(directory.glob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"kernel" in source))


class _FaultTolerantCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba checks only the kernel's source file, but its callees from other files are inlined.
        index_file: Any = self._cache_file
        source_directories = Path(inspect.getfile(function)).parent, Path(__file__).parent
        index_file._source_stamp = (
            index_file._source_stamp,
            *map(_hash_kernel_sources, source_directories),
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(*_CACHE_ERRORS):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except _CACHE_ERRORS:
            # The index is written first, so it may refer to an older version's machine code.
            with suppress(OSError):
                os.unlink(self._cache_file._index_path)
