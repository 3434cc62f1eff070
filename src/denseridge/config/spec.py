"""The validated settings of a run, before any component is imported or built."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from denseridge.config.schema import (
    ExecutionSettings,
    load_default_execution,
    parse_settings,
    split_grid,
)
from denseridge.config.variants import expand_variants
from denseridge.core.environment import Environment
from denseridge.core.grid import Cells, Grid, Scenarios, list_grid_cells
from denseridge.core.targets import ARGUMENT_TARGETS, Template, make_in_memory_target, make_template
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.files import BUILTIN_CONFIG_DIRECTORY
from denseridge.plugins.templates import format_axis_placeholder

if TYPE_CHECKING:
    from denseridge.config.compose import ConfigSearchPath
    from denseridge.storage.request import RunRequest

# Settings that extend a study without changing its definitions.
EXTENSION_KEYS = {"replications", "until", "grid", "estimators", "extra", "skip"}
# The fields of StudySpec that a request stores as its config, in the stored order.
_CONFIG_KEYS = (
    *("seed", "replications", "until", "grid", "generate", "truth", "dgp", "data"),
    *("estimators", "skip", "folds", "n_factors", "measures", "analysis"),
)


@dataclass(frozen=True, kw_only=True)
class StudySpec:
    """What a run was asked to compute, and how it executes."""

    experiment: str
    # The stored config. conf/config.yaml describes each key. Format 1 lacks some of them.
    seed: int
    replications: int
    until: dict[str, Any] | None = None
    grid: Grid
    generate: Any = None
    truth: Any = None
    dgp: Template | None
    data: dict[str, Any] | None
    estimators: dict[str, Template]  # by label, without the skipped ones
    skip: list[str] = field(default_factory=list)
    folds: Any
    n_factors: Any
    measures: list[str | Template]
    analysis: dict[str, Any]
    # The remaining fields are not part of the stored config.
    scenarios: Scenarios
    execution: ExecutionSettings
    # The labels that each name in `skip`, `refresh` and `accept` selects.
    labels_by_name: dict[str, list[str]] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)  # passed in Python, by target
    config_directories: list[Path] = field(default_factory=list)  # also searched for plug-ins
    arguments: list[str] = field(default_factory=list)  # of `denseridge run`
    unresolved_config: dict[str, Any] = field(default_factory=dict)
    environment: Environment = field(default_factory=Environment)  # what the config reads
    recompute_on_change: bool = False  # whether an edited estimator is redefined without `refresh`
    is_published_design: bool = True  # whether the design is that of `published_name`

    def to_config(self) -> dict[str, Any]:
        """Return the config that a request stores."""
        config = {key: getattr(self, key) for key in _CONFIG_KEYS}
        if self.until and callable(statistic := self.until.get("statistic")):
            # Only a record: a request stores the replication counts at which its cells stopped.
            name = getattr(statistic, "__name__", type(statistic).__name__)
            config["until"] = self.until | {"statistic": make_in_memory_target(name)}
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, Any], **other_fields: Any) -> Self:
        """Invert `to_config`. Keys that are not stored are ignored."""
        return cls(**{key: config[key] for key in _CONFIG_KEYS if key in config} | other_fields)

    @classmethod
    def from_request(
        cls, request: "RunRequest", execution: ExecutionSettings | None = None
    ) -> Self:
        """Return the spec of a stored request, by default with the default execution settings."""
        return cls.from_config(
            request.config,
            experiment=request.experiment,
            grid=request.grid,
            scenarios=request.scenarios,
            execution=execution or load_default_execution(),
        )

    @cached_property
    def cells(self) -> Cells:
        """The cells of the grid, each with the settings of its scenarios."""
        return list_grid_cells(self.grid, self.scenarios)

    @property
    def published_name(self) -> str | None:
        """The name of the published table that the results are compared with, if any."""
        published = self.analysis.get("published")
        return published if isinstance(published, str) else None

    def resolve_labels(self, names: Sequence[str], option_name: str) -> list[str]:
        """Return the labels that `names`, the value of the setting `option_name`, select."""
        for name in names:
            if name not in self.labels_by_name:
                raise make_unknown_name_error(
                    f"estimator to {option_name}", name, self.labels_by_name
                )
        return list(dict.fromkeys(label for name in names for label in self.labels_by_name[name]))


def get_top_level_key(key: str) -> str:
    return key.replace("/", ".").partition(".")[0]


def collect_in_memory_objects(extra: Mapping[str, Any] | None, process: Any) -> dict[str, Any]:
    """Return the objects that were passed to `dr.run`, by target."""
    objects = {make_in_memory_target(label): obj for label, obj in (extra or {}).items()}
    return objects if process is None else objects | {ARGUMENT_TARGETS["process"]: process}


def make_in_memory_entry(label: str) -> Template:
    """Return the entry of `estimators` for an object that was passed in Python as `label`."""
    return {"label": label} | make_template(make_in_memory_target(label))


def create_spec(experiment: str, config: dict[str, Any], objects: dict[str, Any]) -> StudySpec:
    """Validate a config whose interpolations are resolved, and return its spec."""
    settings = parse_settings(config)
    templates, labels_by_name = expand_variants(settings.estimators)
    grid, scenarios = split_grid(settings.grid)
    spec = StudySpec.from_config(
        settings.model_dump(include=set(_CONFIG_KEYS)),
        experiment=experiment,
        grid=grid,
        scenarios=scenarios,
        execution=settings,
        labels_by_name=labels_by_name,
        objects=objects,
    )
    for label in spec.resolve_labels(spec.skip, "skip"):
        del templates[label]
    if not templates:
        raise InputError("The study has no estimators.")
    return replace(spec, estimators=templates)


def compose_spec(
    overrides: Sequence[str],
    config_dirs: Sequence[Path] = (),
    *,
    extra: Mapping[str, Any] | None = None,
    process: Any = None,
) -> StudySpec:
    """Compose the config that Hydra `overrides` select, and return its spec."""
    from denseridge.config.compose import ConfigSearchPath, parse_overrides
    from denseridge.config.environment import redact_display_text

    search_path = ConfigSearchPath(
        [Path(directory).expanduser().resolve() for directory in config_dirs]
    )
    experiment, config, environment, unresolved_config = _compose_config(
        overrides, search_path, process
    )
    config["estimators"] += map(make_in_memory_entry, extra or {})
    spec = create_spec(experiment, config, collect_in_memory_objects(extra, process))
    spec = redact_display_text(replace(spec, environment=environment))
    keyed_overrides = [
        (get_top_level_key(override.key_or_group), str(override.input_line))
        for override in parse_overrides(overrides)
    ]
    study_overrides = [
        line
        for key, line in keyed_overrides
        if key not in {*ExecutionSettings.model_fields, "hydra"}
    ]
    return replace(
        spec,
        config_directories=list(search_path.directories),
        arguments=[*study_overrides, *search_path.cli_arguments],
        unresolved_config=unresolved_config,
        is_published_design=process is None
        and _is_published_design(spec, {key for key, _ in keyed_overrides}),
    )


def _compose_config(
    overrides: Sequence[str], search_path: "ConfigSearchPath", process: Any = None
) -> tuple[str, dict[str, Any], Environment, dict[str, Any]]:
    """Return the experiment's name, the result of `resolve_config`, and the unresolved config."""
    from denseridge.config.compose import (
        list_axis_names,
        replace_dgp,
        resolve_config,
        to_unresolved_container,
    )
    from denseridge.config.estimator_list import load_estimators

    composed_config = search_path.compose_config(overrides)
    experiment = composed_config.hydra.runtime.choices.experiment
    if process is not None or to_unresolved_container(composed_config)["generate"] is not None:
        replace_dgp(
            composed_config,
            None
            if process is None
            else _make_process_template(process, list_axis_names(composed_config)),
        )
    load_estimators(composed_config, search_path)
    unresolved_config = to_unresolved_container(composed_config)
    return experiment, *resolve_config(composed_config), unresolved_config


def _make_process_template(process: Any, axes: list[str]) -> dict[str, Any]:
    """Return the template of `process`, with the `axes` that a class or function accepts."""
    is_factory = inspect.isclass(process) or inspect.isfunction(process)
    parameters = inspect.signature(process).parameters if is_factory else {}
    return make_template(ARGUMENT_TARGETS["process"]) | {
        axis: format_axis_placeholder(axis) for axis in axes if axis in parameters
    }


@cache
def _load_published_spec(experiment: str) -> StudySpec:
    from denseridge.config.compose import ConfigSearchPath

    _, config, *_ = _compose_config([f"experiment={experiment}"], ConfigSearchPath())
    return create_spec(experiment, config, {})


def _is_published_design(spec: StudySpec, overridden_keys: set[str]) -> bool:
    """Return whether the design, and the estimators with the paper's labels, are the paper's."""
    name = spec.published_name
    if name is None or not (BUILTIN_CONFIG_DIRECTORY / "experiment" / f"{name}.yaml").is_file():
        return True
    non_design_keys = {"experiment", "seed", "replications", "until", "hydra"}
    if spec.experiment == name and overridden_keys <= {
        *non_design_keys,
        *ExecutionSettings.model_fields,
    }:
        return True
    published = _load_published_spec(name)
    blank_location = {"path": None, "vintage": None}  # the driver compares the data's hash
    return (
        spec.dgp == published.dgp
        and (spec.data or {}) | blank_location == (published.data or {}) | blank_location
        and all(
            spec.estimators.get(label, template) == template
            for label, template in published.estimators.items()
        )
    )
