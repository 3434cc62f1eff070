"""The drivers of studies that fit regressions."""

from collections.abc import Sequence
from typing import Any

from denseridge.config.spec import StudySpec
from denseridge.core.definition import MEASURES_KEY
from denseridge.core.grid import Cells
from denseridge.core.resources import require_memory
from denseridge.core.study_types import SIMULATION
from denseridge.core.targets import TARGET_KEY, is_template
from denseridge.core.trials import Method
from denseridge.errors import InputError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.templates import bind_template, format_axis_placeholder
from denseridge.regression.method_factory import create_regression_methods, make_measure_templates
from denseridge.runner.driver import SourceInfo, StudyDriver


class RegressionDriver(StudyDriver):
    """The base of drivers whose methods fit an estimator and apply measures to the fit."""

    def define_methods(self, spec: StudySpec, builder: ComponentBuilder) -> dict[str, Any]:
        measures = make_measure_templates(spec.measures)
        return {
            label: {"estimator": template, MEASURES_KEY: measures}
            for label, template in spec.estimators.items()
        }

    def create_methods(
        self,
        label: str,
        settings: Any,
        cells: Cells,
        source_info: SourceInfo,
        builder: ComponentBuilder,
    ) -> Sequence[Method]:
        return create_regression_methods(label, settings, cells, source_info.shapes, builder)

    def check_study(self, spec: StudySpec, source_info: SourceInfo) -> None:
        for n, p, _ in set(filter(None, source_info.shapes)):
            required_bytes = 8 * (6 * (n + 100) * p + 12 * min(n, p) ** 2)
            description = f"One sample with n = {n:,} and p = {p:,}"
            require_memory(required_bytes, description, "Use a smaller one.")

    def format_unused_axis_advice(self, name: str, is_scenario_key: bool) -> str:
        advice = f"refer to it as {format_axis_placeholder(name)} in the process or in an estimator"
        return advice if is_scenario_key else f"{advice}, or remove it with '~grid.{name}'"

    def warm_up(self) -> None:
        from denseridge.regression.warmup import compile_kernels

        compile_kernels()


class SimulationDriver(RegressionDriver):
    """Draws each replication from the process that `dgp` describes."""

    study_type = SIMULATION

    def create_source(self, spec: StudySpec, builder: ComponentBuilder) -> SourceInfo:
        from denseridge.regression.source import SimulationSource

        template = spec.dgp
        if not is_template(template):
            raise InputError("dgp needs a `_target_`: the process's class.")
        definition = builder.build_definition({"dgp": template})
        processes = [builder.build_component(template, cell, "dgp") for cell in spec.cells]
        if not (hasattr(processes[0], "predictors") and hasattr(processes[0], "response")):
            raise InputError(
                f"{template[TARGET_KEY]} needs the methods `predictors` and `response`."
            )
        settings = [bind_template(template, cell) for cell in spec.cells]
        source = SimulationSource.from_settings(
            processes, settings, spec.seed, not definition.plugin_names
        )
        return SourceInfo(
            source=source,
            definition=definition,
            trial_range=range(spec.replications),
            shapes=source.shapes,
            notes=list(getattr(processes[0], "notes", ())),
        )
