"""Build regression methods from the templates of estimators and measures."""

from collections.abc import Mapping
from typing import Any

from denseridge.core.definition import MEASURES_KEY
from denseridge.core.grid import Cells, Value
from denseridge.core.targets import TARGET_KEY, Template, list_targets, make_template
from denseridge.core.trials import Method
from denseridge.errors import InputError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.importer import is_builtin_name
from denseridge.plugins.stored_names import to_solver_template
from denseridge.regression.method import RegressionMethod
from denseridge.runner.driver import InputShapes

_ADAPTER_TARGET = "denseridge.estimators.adapter.SklearnAdapter"


def make_measure_templates(entries: list[Any]) -> list[Template]:
    """Return a template for each entry: a built-in measure's name, a dotted name or a template."""
    templates = []
    for entry in entries:
        template = make_template(entry) if isinstance(entry, str) else dict(entry)
        if not isinstance(target := template.get(TARGET_KEY), str):
            raise InputError(f"A measure must be a name or have a `_target_`, got {entry!r}.")
        if "." not in target:
            template[TARGET_KEY] = f"denseridge.measures.{target}"
        templates.append(template | {"_partial_": True})
    if not templates:
        raise InputError("An experiment needs at least one measure, such as `losses`.")
    return templates


def create_regression_methods(
    label: str, settings: Any, cells: Cells, shapes: InputShapes, builder: ComponentBuilder
) -> list[Method]:
    """Return the method of each cell. Cells with equal settings share one object."""
    template = _adapt_estimator_template(label, settings["estimator"], cells[0], builder)
    is_builtin = all(map(is_builtin_name, list_targets(settings)))
    method_cache: dict[tuple[int, int], Method] = {}
    methods = []
    for cell, shape in zip(cells, shapes, strict=True):
        estimator = builder.build_component(template, cell, label)
        measures = builder.build_component(settings[MEASURES_KEY], cell, "measures")
        try:
            if shape is not None and hasattr(estimator, "check"):
                with builder.activate_importer():
                    estimator.check(*shape)
        except (ValueError, TypeError) as error:
            location = ", ".join(f"{axis} = {value}" for axis, value in cell.items())
            raise InputError(f"{label}{location and f' at {location}'}: {error}") from None
        key = id(estimator), id(measures)
        methods.append(
            method_cache.setdefault(key, RegressionMethod(estimator, measures, is_builtin))
        )
    return methods


def _adapt_estimator_template(
    label: str, template: Template, cell: Mapping[str, Value], builder: ComponentBuilder
) -> Template:
    """Return `template`, wrapped in the scikit-learn adapter if its estimator has no `solve`."""
    base_template = {key: value for key, value in template.items() if key != "adapter"}
    if "adapter" not in template:
        base_template = to_solver_template(base_template)
    estimator = builder.build_component(base_template, cell, label)
    if hasattr(estimator, "solve") and "adapter" not in template:
        if getattr(estimator, "unpenalized", None) is not None:
            raise InputError(f"{label}: in a study the lags are unpenalized; drop `unpenalized`.")
        return base_template
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise InputError(f"{label} needs a method `solve`, or else `fit` and `predict`.")
    if not isinstance(adapter_settings := template.get("adapter") or {}, dict):
        raise InputError(
            f"{label}: adapter must be a mapping, as in adapter: {{shared_folds: 5}}, "
            f"got {adapter_settings!r}."
        )
    return make_template(_ADAPTER_TARGET) | {"regressor": base_template} | adapter_settings
