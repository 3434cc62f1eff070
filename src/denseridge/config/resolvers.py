"""The OmegaConf resolvers `${calc:...}`, `${linspace:...}` and `${geomspace:...}`.

`${oc.env:...}` is wrapped, so that its reads can be recorded.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from omegaconf import OmegaConf
from omegaconf.resolvers import oc

from denseridge.errors import InputError
from denseridge.plugins.arithmetic import evaluate_expression, round_float_noise
from denseridge.plugins.templates import find_referenced_axes

_MAX_AXIS_LENGTH = 100_000
_recorded_values: ContextVar[dict[str, str]] = ContextVar("recorded_values")


@contextmanager
def record_environment_reads() -> Iterator[dict[str, str]]:
    """Yield a mapping that receives each variable that `${oc.env:...}` reads, with its value."""
    token = _recorded_values.set({})
    try:
        yield _recorded_values.get()
    finally:
        _recorded_values.reset(token)


def _resolve_env(name: str, *default: Any) -> str | None:
    value = oc.env(name, *default)
    if name in os.environ:
        _recorded_values.get({})[name] = os.environ[name]
    return value


def _resolve_calc(*arguments: object) -> str | int | float:
    expression = ",".join(map(str, arguments))
    return (
        "${calc:" + expression + "}"
        if find_referenced_axes(expression)
        else evaluate_expression(expression)
    )


def _make_spacing_resolver(spacing_function: Any) -> Any:
    def generate_values(start: float, stop: float, count: int) -> list[float]:
        if count > _MAX_AXIS_LENGTH:
            raise InputError(f"An axis must have at most {_MAX_AXIS_LENGTH:,} values, got {count}.")
        return [round_float_noise(value) for value in spacing_function(start, stop, count)]

    return generate_values


OmegaConf.register_new_resolver("oc.env", _resolve_env, replace=True)
OmegaConf.register_new_resolver("calc", _resolve_calc, replace=True)
OmegaConf.register_new_resolver("linspace", _make_spacing_resolver(np.linspace), replace=True)
OmegaConf.register_new_resolver("geomspace", _make_spacing_resolver(np.geomspace), replace=True)
