"""Convert the arguments of `dr.simulate` to a `StudySpec`."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from denseridge.config.schema import load_default_settings, parse_grid
from denseridge.config.spec import StudySpec, create_spec, make_in_memory_entry
from denseridge.core.definition import NEW_HASH_PREFIX
from denseridge.core.hashing import compute_digest
from denseridge.core.targets import ARGUMENT_TARGETS, make_in_memory_target, make_template
from denseridge.errors import InputError
from denseridge.inference.row_grid import SCENARIO_AXIS, label_rows
from denseridge.inference.study_type import OBJECT_KEY
from denseridge.plugins.builder import ComponentBuilder

_MAX_STORED_LIST_LENGTH = 1000


def collect_functions(
    generate: Any, methods: Any, truth: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the methods by label, and all the functions by in-memory target."""
    if callable(methods):
        methods = [methods]
    if not isinstance(methods, Mapping):
        if not isinstance(methods, list | tuple) or not all(map(callable, methods)):
            raise InputError(
                f'methods must map labels to functions, as in {{"mean": np.mean}}, got {methods!r}.'
            )
        labels = [getattr(method, "__name__", type(method).__name__) for method in methods]
        if len(set(labels)) < len(labels):
            raise InputError(
                f"Two methods have the same name in {labels}. Pass a dict with a label for each."
            )
        methods = dict(zip(labels, methods, strict=True))
    methods = {str(label): method for label, method in methods.items()}
    objects = {make_in_memory_target(label): method for label, method in methods.items()}
    objects[ARGUMENT_TARGETS["generate"]] = generate
    if callable(truth):
        objects[ARGUMENT_TARGETS["truth"]] = truth
    return methods, objects


def create_simulation_spec(
    generate: Callable[..., Any], methods: Any, grid: Any, truth: Any, **settings: Any
) -> StudySpec:
    methods, objects = collect_functions(generate, methods, truth)
    if grid is not None and not isinstance(grid, Mapping):
        grid = {SCENARIO_AXIS: label_rows(grid, partial(_compute_fingerprint, "setting"))}
    axes = {
        axis: _encode_scenarios(axis, values, objects)
        if isinstance(values, Mapping)
        else _to_builtin_types(values)
        for axis, values in (grid or {}).items()
    }
    config = (
        load_default_settings()
        | settings
        | {
            "generate": ARGUMENT_TARGETS["generate"],
            "truth": ARGUMENT_TARGETS["truth"] if callable(truth) else _to_builtin_types(truth),
            "grid": parse_grid(axes),
            "analysis": _to_builtin_types(settings.get("analysis", {})),
            "estimators": list(map(make_in_memory_entry, methods)),
        }
    )
    return create_spec("simulate", config, objects)


def _encode_scenarios(
    axis: str, scenarios: Mapping[Any, Any], objects: dict[str, Any]
) -> dict[Any, Any]:
    """Replace each non-JSON value in `scenarios` by its fingerprint, and add it to `objects`."""

    def encode_value(label: Any, key: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if _is_json_value(value):
            return value
        name = f"{key} of {axis}={label}"
        objects[make_in_memory_target(name)] = value
        return {OBJECT_KEY: name, "fingerprint": _compute_fingerprint(name, value)}

    return {
        label: {key: encode_value(label, key, value) for key, value in settings.items()}
        if isinstance(settings, Mapping)
        else settings
        for label, settings in scenarios.items()
    }


def _compute_fingerprint(name: str, value: Any) -> str:
    target = make_in_memory_target(name)
    builder = ComponentBuilder([], {target: value})
    prefix = "" if builder.fingerprints[target].is_hashed_as_in_format_2 else NEW_HASH_PREFIX
    return prefix + compute_digest(builder.build_definition(make_template(target)).code)


def _is_json_value(value: Any) -> bool:
    if type(value) is list:
        return len(value) <= _MAX_STORED_LIST_LENGTH and all(map(_is_json_value, value))
    return value is None or type(value) in (bool, int, float, str)


def _to_builtin_types(value: Any) -> Any:
    """Convert the NumPy and pandas containers and scalars in `value` to built-in types."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "items"):
        return {str(key): _to_builtin_types(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(map(_to_builtin_types, value)) if isinstance(value, list | tuple | range) else value
