"""Detection of the cells that can share one design."""

import copy
import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

from denseridge.contracts import Process
from denseridge.errors import InputError


def get_response_fields(process: Process) -> tuple[str, ...]:
    """Return the names of the settings that `process` declares its predictors do not depend on."""
    names = getattr(process, "response_fields", None) or ()
    if isinstance(names, str):
        return (names,)
    if not isinstance(names, Iterable) or not all(isinstance(name, str) for name in names):
        raise InputError(
            'response_fields must contain names of settings, such as ("tau2", "sigma2"), '
            f"got {names!r}."
        )
    return tuple(names)


def assign_design_groups(
    processes: Sequence[Process], settings: Sequence[Mapping[str, Any]]
) -> list[int]:
    """Return for each cell the index of the first cell that differs only in response fields."""
    first_cell_by_key: dict[str, int] = {}
    groups = []
    for cell, (process, cell_settings) in enumerate(zip(processes, settings, strict=True)):
        ignored_names = get_response_fields(process)
        design_settings = {
            name: value for name, value in cell_settings.items() if name not in ignored_names
        }
        groups.append(first_cell_by_key.setdefault(json.dumps(design_settings), cell))
    return groups


def has_identical_draws(
    reference: Process, candidate: Process, draw_predictors: Callable[[Process], Any]
) -> bool:
    """Return whether `candidate`, with its response fields masked, draws what `reference` draws.

    Masking detects a dependence on a response field that changes the draws in only a few
    replications. Comparing the draws detects an indirect dependence through another attribute.
    """
    import joblib

    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(
                joblib.hash(draw_predictors(reference))
                == joblib.hash(draw_predictors(_mask_response_fields(candidate)))
            )
    except Exception:
        # A separate design is always correct, and a real error is recorded when it is drawn.
        return False


def _mask_response_fields(process: Process) -> Process:
    """Return a shallow copy of `process` with a `_Sentinel` in each response field."""
    process_copy = copy.copy(process)
    attributes = getattr(process_copy, "__dict__", {})
    attributes.update(
        {name: _Sentinel() for name in get_response_fields(process) if name in attributes}
    )
    return process_copy


class _Sentinel:
    """A value that raises TypeError in arithmetic, truth tests, comparisons and hashing."""

    def __bool__(self, *_: object) -> NoReturn:
        raise TypeError("The predictors depend on a response field.")

    __eq__ = __hash__ = __bool__
