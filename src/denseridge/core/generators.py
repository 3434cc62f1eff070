"""Copy objects that refer to random generators, without losing their randomness.

A frozen SciPy distribution refers to NumPy's global generator. An ordinary copy gets a private
generator that is never seeded, so every copy repeats the same draws.
"""

import copy
import io
import random
from collections.abc import Mapping
from typing import Any

import numpy as np

# Each of these types can be constructed from a seed. A `Generator` keeps its state in the first.
SEEDABLE_TYPES = np.random.BitGenerator, np.random.RandomState, random.Random


def get_global_generators() -> tuple[Any, Any]:
    """Return the generators behind the functions of `np.random` and `random`."""
    return np.random.mtrand._rand, random._inst


_SHARED_BY_ID = {id(generator): generator for generator in get_global_generators()}


def copy_object(obj: Any, replacements: Mapping[int, Any] | None = None) -> tuple[Any, list[Any]]:
    """Return a deep copy of `obj` that shares the global generators, and the generators it copied.

    `replacements` maps the id of an object to the object that the copy uses instead.
    """
    memo = {**_SHARED_BY_ID, **replacements} if replacements else _SHARED_BY_ID.copy()
    object_copy = copy.deepcopy(obj, memo)
    # `deepcopy` keeps the originals alive in a list under this key.
    originals = memo.get(id(memo), ())
    return object_copy, [item for item in originals if issubclass(type(item), SEEDABLE_TYPES)]


def pickle_with_global_generators(obj: Any, reducers: Mapping[int, Any] | None = None) -> bytes:
    """Pickle `obj` so that its references to global generators resolve in the loading process.

    `reducers` maps the id of an object to the value that replaces its `__reduce__`.
    """
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if id(item) in _SHARED_BY_ID:
                return _get_global_generator, (get_global_generators().index(item),)
            reduction = (reducers or {}).get(id(item)) or super().reducer_override(item)
            if isinstance(item, type) and reduction is not NotImplemented and len(reduction) > 2:
                # cloudpickle omits a class attribute that equals the inherited one, but which class
                # sets a flag such as `has_exact_law` matters.
                reduction[2][0].update({k: v for k, v in vars(item).items() if type(v) is bool})
            return reduction

    buffer = io.BytesIO()
    Pickler(buffer).dump(obj)
    return buffer.getvalue()


def _get_global_generator(index: int) -> Any:
    return get_global_generators()[index]
