"""A least-recently-used cache for results that consecutive origins share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class LRUCache:
    """A cache of the `max_size` most recently used values, which is pickled without them.

    Origins are evaluated in date order, so evicted values are not needed again.
    """

    def __init__(self, max_size: int) -> None:
        self.max_size = max_size
        self._entries: dict[Hashable, Any] = {}

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`, calling `compute` if there is none."""
        self._entries[key] = value = self._entries.pop(key) if key in self._entries else compute()
        if len(self._entries) > self.max_size:
            del self._entries[next(iter(self._entries))]
        return value

    def __reduce__(self) -> Any:
        return LRUCache, (self.max_size,)
