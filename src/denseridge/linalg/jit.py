"""Decorators that compile kernels lazily, with shared numba options."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from operator import attrgetter
from typing import Any


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use. Sums may be reordered, but NaN semantics are preserved.

    Reordering allows vectorisation. Write x * x, never x**2: numba compiles ** once per process,
    with the options of its first caller.
    """
    return _Kernel(function, fastmath={"reassoc", "contract", "nsz"})


def ordered_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` like `kernel`, but preserve the order of floating-point operations."""
    return _Kernel(function)


class _Kernel:
    """A lazy proxy for numba's dispatcher, so that only commands that fit models import numba."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options

    # A property forwards the call without adding a Python frame.
    __call__: Any = property(attrgetter("_dispatcher"))

    @property
    def _numba_type_(self) -> Any:
        """The type that numba looks up when another kernel calls this one."""
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        from denseridge.linalg.kernel_cache import create_cached_dispatcher

        return create_cached_dispatcher(self._function, self._options)
