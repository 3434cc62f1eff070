"""Isolation of plug-ins, so that one cannot change the results of another."""

import copy
import random
from types import SimpleNamespace
from typing import Any

import numpy as np

from denseridge.linalg.arrays import as_read_only

_IMMUTABLE_TYPES = {type(None), bool, int, float, str, np.float64}
_CONTAINER_TYPES = (list, dict)
_DEEP_COPIED_TYPES = (set, np.random.Generator)


def make_shallow_copy(value: Any) -> Any:
    """Return a shallow copy of `value`. `copy.copy` would take longer than a small fit."""
    cls = type(value)
    if cls.__new__ is not object.__new__ or hasattr(cls, "__slots__"):
        return copy.copy(value)
    instance_copy = object.__new__(cls)
    instance_copy.__dict__.update(value.__dict__)
    return instance_copy


def seed_global_generators(seed: int) -> None:
    """Seed `np.random` and `random`, so that code that uses them is reproducible."""
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


def make_read_only(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """Return a view or copy through which `value` cannot be modified.

    Arrays become read-only views. Containers, dataclasses, pandas objects and random generators are
    copied. Any other object is returned unchanged. `memo` maps the ids of copied objects to their
    copies, which preserves shared and cyclic references.
    """
    if isinstance(value, np.ndarray):
        return as_read_only(value)
    if type(value) in _IMMUTABLE_TYPES or callable(value):
        return value
    memo = {} if memo is None else memo
    if id(value) in memo:
        return memo[id(value)]
    if isinstance(value, tuple):
        items = [make_read_only(item, memo) for item in value]
        return getattr(value, "_make", tuple)(items)
    if isinstance(value, _CONTAINER_TYPES):
        memo[id(value)] = container_copy = value.copy()
        for key in value if isinstance(value, dict) else range(len(value)):
            container_copy[key] = make_read_only(value[key], memo)
        return container_copy
    if hasattr(value, "__dataclass_fields__") or isinstance(value, SimpleNamespace):
        memo[id(value)] = instance_copy = make_shallow_copy(value)
        for name in getattr(value, "__dict__", None) or getattr(value, "__dataclass_fields__", ()):
            if type(item := getattr(value, name)) not in _IMMUTABLE_TYPES:
                object.__setattr__(instance_copy, name, make_read_only(item, memo))
        return instance_copy
    if isinstance(value, _DEEP_COPIED_TYPES) or hasattr(value, "ndim"):
        return copy.deepcopy(value)
    return value
