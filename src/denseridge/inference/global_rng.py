"""Seed NumPy's and Python's global generators for the functions that draw from them.

Seeding both takes longer than a small replication. A function therefore first runs without seeding,
while the global generators are synchronized with private reference generators. If they are no
longer synchronized afterwards, the function has drawn from them. It is then run again with seeding,
as it is on every later call.
"""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from denseridge.core.streams import Streams

_python_reference_rng, _numpy_reference_rng = random.Random(), np.random.RandomState()
# The methods are looked up once, because the synchronization check runs twice for every fit.
_draw_python, _draw_python_reference = random.random, _python_reference_rng.random
_draw_numpy, _draw_numpy_reference = np.random.random_sample, _numpy_reference_rng.random_sample


def _is_synchronized() -> bool:
    """Return whether each global generator and its reference produce the same next draw."""
    return _draw_python() == _draw_python_reference() and _draw_numpy() == _draw_numpy_reference()


def _seed_global_rngs(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def synchronize_global_rngs() -> None:
    """Synchronize the global and reference generators. Call this after other code may have run."""
    if not _is_synchronized():
        _seed_global_rngs(1)
        _python_reference_rng.seed(1)
        _numpy_reference_rng.seed(1)


class GlobalRngWrapper:
    """Calls `function(streams, trial_input)` as if the global RNGs were seeded for `slot`."""

    def __init__(self, function: Callable[..., Any], slot: str) -> None:
        self._function, self._slot = function, slot
        self._uses_global_rng = False

    def __call__(self, streams: Streams, trial_input: Any = None) -> Any:
        if not self._uses_global_rng:
            try:
                result = self._function(streams, trial_input)
            except (Exception, SystemExit):
                if _is_synchronized():
                    raise
            else:
                # This is `_is_synchronized()`, inlined for speed.
                if (
                    _draw_python() == _draw_python_reference()
                    and _draw_numpy() == _draw_numpy_reference()
                ):
                    return result
            self._uses_global_rng = True
        _seed_global_rngs(streams.integer(self._slot))
        try:
            return self._function(streams, trial_input)
        finally:
            synchronize_global_rngs()
