"""Find the environment variables that a config reads, and keep their values out of its labels."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, ListConfig, OmegaConf

from denseridge.config.resolvers import record_environment_reads
from denseridge.config.schema import ExecutionSettings
from denseridge.core.environment import Environment
from denseridge.errors import InputError

if TYPE_CHECKING:
    from denseridge.config.spec import StudySpec

# The keys in `analysis` whose values are free text. The others name parts of the results.
_DISPLAY_TEXT_KEYS = ("title", "caption", "label", "x_label", "y_label")


def find_environment_reads(
    node: DictConfig | ListConfig, path: tuple[str, ...] = ()
) -> Environment:
    """Return the variables that the settings in `node`, at the keys `path`, read."""
    environment = Environment()
    for key in node.keys() if isinstance(node, DictConfig) else range(len(node)):
        if not path and key in ExecutionSettings.model_fields:
            continue
        child_path = (*path, str(key)) if isinstance(node, DictConfig) else path
        with record_environment_reads() as values:
            child = node[key]  # type: ignore[index]
        keys = [child_path[-1].rpartition(".")[2], *(["label"] if "variants" in path else [])]
        for name, value in values.items():
            environment = environment.add_variable(name, value, keys)
        if OmegaConf.is_config(child):
            environment = environment.merge_variables([find_environment_reads(child, child_path)])
    return environment


def require_public_coordinates(grid: dict[str, Any], environment: Environment) -> None:
    """Raise InputError if an axis has text from one of the variables that `grid` reads."""
    for axis, values in grid.items():
        texts = [v for v in values if isinstance(v, str)] if isinstance(values, list) else []
        if (redacted_texts := environment.redact_settings(texts, axis)) != texts:
            text = next(text for text in redacted_texts if text not in texts)
            raise InputError(
                f"The values of grid.{axis} appear in the cube and its tables, so they must not "
                f"contain text from the environment, got {text}. Use labelled scenarios, as in "
                f"grid: {{AXIS: {{LABEL: {{{axis}: '{text}'}}}}}}."
            )


def redact_display_text(spec: "StudySpec") -> "StudySpec":
    """Return `spec` with placeholders in its labels, titles and captions."""
    if not spec.environment:
        return spec
    redact_label = spec.environment.select_variables("label").redact_text

    def redact_analysis(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {name: redact_analysis(value, name) for name, value in node.items()}
        if isinstance(node, list):
            return [redact_analysis(item, key) for item in node]
        return spec.environment.redact_settings(node, key) if key in _DISPLAY_TEXT_KEYS else node

    return replace(
        spec,
        estimators={redact_label(label): value for label, value in spec.estimators.items()},
        labels_by_name={
            alias: list(map(redact_label, labels))
            for name, labels in spec.labels_by_name.items()
            for alias in (name, redact_label(name))
        },
        skip=list(map(redact_label, spec.skip)),
        analysis=redact_analysis(spec.analysis),
    )
