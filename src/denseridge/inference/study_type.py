"""The driver of studies that generate data with one function and analyse them with others."""

import inspect
import json
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from denseridge.config.spec import StudySpec
from denseridge.core.grid import Cells
from denseridge.core.streams import ResettableGenerator
from denseridge.core.study_types import INFERENCE
from denseridge.core.targets import (
    TARGET_KEY,
    Template,
    is_template,
    make_in_memory_target,
    make_template,
)
from denseridge.errors import InputError, format_truncated_list
from denseridge.inference.row_grid import list_argument_names
from denseridge.inference.signatures import (
    get_defaults,
    get_requested_axes,
    is_first_parameter_unbound,
)
from denseridge.inference.trials import FunctionMethod, GeneratorSource, Scenario
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.templates import bind_template, format_axis_placeholder
from denseridge.runner.driver import SourceInfo, StudyDriver

OBJECT_KEY = "_object_"  # in a scenario, the name of a value that was passed in Python


class InferenceDriver(StudyDriver):
    """Runs `dr.simulate`, and any config that sets `generate`."""

    study_type = INFERENCE

    def create_source(self, spec: StudySpec, builder: ComponentBuilder) -> SourceInfo:
        cells, axes = spec.cells, list_argument_names(spec.cells[0])
        generate = _make_generate_template(spec.generate, axes, builder)
        truth = _make_truth_template(spec.truth, axes, builder)
        template = {"generate": generate, "truth": truth}
        definition = builder.build_definition(template)
        groups = _group_cells(template, cells)
        rng = ResettableGenerator("data")
        scenarios = {
            group: Scenario(
                _build_function(generate, cells[group], builder, "generate"),
                _build_function(truth, cells[group], builder, "truth")
                if is_template(truth)
                else _validate_constant_truth(bind_template(truth, cells[group])),
                rng,
            )
            for group in dict.fromkeys(groups)
        }
        source = GeneratorSource([scenarios[group] for group in groups], groups, spec.seed)
        notes = _describe_replaced_defaults(spec, generate, builder)
        return SourceInfo(source, definition, range(spec.replications), notes=notes)

    def define_methods(self, spec: StudySpec, builder: ComponentBuilder) -> dict[str, Any]:
        axes = list_argument_names(spec.cells[0])
        return {
            label: {
                "method": _add_axis_arguments(
                    template, label, axes, builder, ["rng"], takes_first=True
                )
            }
            for label, template in spec.estimators.items()
        }

    def create_methods(
        self,
        label: str,
        settings: Any,
        cells: Cells,
        source_info: SourceInfo,
        builder: ComponentBuilder,
    ) -> Sequence[FunctionMethod]:
        template = settings["method"]
        groups = _group_cells(template, cells)
        methods = {
            group: FunctionMethod(_build_function(template, cells[group], builder, label), label)
            for group in dict.fromkeys(groups)
        }
        return [methods[group] for group in groups]

    def format_unused_axis_advice(self, name: str, is_scenario_key: bool) -> str:
        return f"no function has a parameter named {name}"


def _describe_replaced_defaults(
    spec: StudySpec, generate: Template, builder: ComponentBuilder
) -> list[str]:
    """Return a note for each axis of `generate` that also replaces the default of a method.

    The method's parameter may have the same name by accident, as in `lambda x, n=k: ...`.
    """
    labels_by_axis: dict[str, list[str]] = {}
    for label, template in spec.estimators.items():
        bound_template = _add_axis_arguments(
            template, label, spec.cells[0], builder, ["rng"], takes_first=True
        )
        for name in get_defaults(builder.resolve_target(template[TARGET_KEY])):
            if name in generate and name in bound_template and name not in template:
                labels_by_axis.setdefault(name, []).append(label)
    return [
        f"The axis {axis} replaces the default of {axis} in {format_truncated_list(labels)}. "
        "To fix a value, bind it with functools.partial."
        for axis, labels in labels_by_axis.items()
    ]


def _group_cells(template: Any, cells: Cells) -> list[int]:
    """Return, for each cell, the index of the first cell that binds `template` equally."""
    first_indices: dict[str, int] = {}
    return [
        first_indices.setdefault(json.dumps(bind_template(template, cell)), index)
        for index, cell in enumerate(cells)
    ]


def _make_generate_template(
    generate: Any, axes: Collection[str], builder: ComponentBuilder
) -> Template:
    template = _to_template(generate)
    function = builder.resolve_target(template[TARGET_KEY])
    bound_names = {*axes, *_get_template_arguments(template)}
    # An unbound first parameter receives the generator, whatever its name.
    takes_rng = callable(function) and is_first_parameter_unbound(function, bound_names)
    return _add_axis_arguments(template, "generate", axes, builder, ["rng"], takes_first=takes_rng)


def _make_truth_template(truth: Any, axes: Collection[str], builder: ComponentBuilder) -> Any:
    """Return the template of a function `truth`. Return a constant or an expression unchanged."""
    if (isinstance(truth, str) and "${" not in truth) or is_template(truth):
        return _add_axis_arguments(_to_template(truth), "truth", axes, builder, ["data"])
    return truth


def _to_template(value: Any) -> Template:
    template = make_template(value) if isinstance(value, str) else value
    if not is_template(template):
        raise InputError(
            "A function must be a dotted name, as in mine.generate, or have a `_target_`, "
            f"got {value!r}."
        )
    return template


def _get_template_arguments(template: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in template.items() if key not in (TARGET_KEY, "_partial_")}


def _add_axis_arguments(
    template: Template,
    name: str,
    axes: Collection[str],
    builder: ComponentBuilder,
    supplied_names: Collection[str],
    *,
    takes_first: bool = False,
) -> Template:
    """Return `template` with a placeholder for each axis that its function's signature names."""
    function = builder.resolve_target(template[TARGET_KEY])
    if inspect.isclass(function) and "__call__" in vars(function):
        raise InputError(f"{name} is a class. Pass a function, or an instance of it.")
    settings = _get_template_arguments(template)
    requested_axes = get_requested_axes(
        function, name, axes, settings, supplied_names, takes_data=takes_first
    )
    return template | {axis: format_axis_placeholder(axis) for axis in requested_axes}


def _build_function(
    template: Any, cell: Any, builder: ComponentBuilder, config_path: str
) -> partial[Any]:
    arguments = {
        key: builder.resolve_target(make_in_memory_target(value[OBJECT_KEY]))
        if isinstance(value, dict) and OBJECT_KEY in value
        else value
        for key, value in builder.build_component(
            _get_template_arguments(template), cell, config_path
        ).items()
    }
    return partial(builder.resolve_target(template[TARGET_KEY]), **arguments)


def _validate_constant_truth(truth: Any) -> Any:
    def is_numeric(value: Any) -> bool:
        if isinstance(value, dict | list):
            return all(map(is_numeric, value.values() if isinstance(value, dict) else value))
        return isinstance(value, int | float)

    if truth is not None and not is_numeric(truth):
        raise InputError(
            f"truth must be a number, a list, a mapping of these or a function, got {truth!r}."
        )
    return float(truth) if isinstance(truth, int) else truth
