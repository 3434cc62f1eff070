"""The top-level settings of a run."""

import math
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from denseridge.core.grid import Grid, Scenarios, Value, remove_float_noise
from denseridge.core.settings_errors import convert_validation_error
from denseridge.errors import InputError
from denseridge.files import BUILTIN_CONFIG_DIRECTORY

MAX_CELLS = 100_000
# The cube's built-in dimensions and variables, and the columns of summary.csv.
_RESERVED_AXIS_NAMES = {
    *("estimator", "replication", "date", "status", "message", "measure", "statistic", "method"),
    *("value", "se", "used", "failed", "warned", "missing"),
}


def ensure_list(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number, not a boolean")
    return value


NonBoolInt = Annotated[int, BeforeValidator(_reject_bool)]


class Shard(BaseModel):
    model_config = ConfigDict(extra="forbid")

    index: NonBoolInt = Field(ge=0)
    count: NonBoolInt = Field(ge=1)


class ExecutionSettings(BaseModel):
    """Settings that control execution. They affect neither the results nor the stored config."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    output: str | None = Field(min_length=1)
    workers: NonBoolInt | None = Field(ge=1, le=4096)
    backend: Literal["loky", "dask"]
    scheduler: str | None
    shard: Shard
    refresh: Annotated[list[str], BeforeValidator(ensure_list)]
    accept: Annotated[list[str], BeforeValidator(ensure_list)]
    retry: bool
    time_limit: float | None = Field(gt=0, allow_inf_nan=False)
    progress: bool
    stop_early: bool

    @property
    def output_directory(self) -> Path | None:
        return None if self.output is None else Path(self.output).expanduser()


class Settings(ExecutionSettings):
    """All top-level settings. conf/config.yaml describes each key."""

    seed: NonBoolInt = Field(ge=0, lt=2**63)
    replications: NonBoolInt = Field(ge=1, lt=2**32)
    until: dict[str, Any] | None
    grid: dict[str, Any]
    generate: Any
    truth: Any
    dgp: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    estimators: Any
    extra: Any
    skip: Annotated[list[str], BeforeValidator(ensure_list)]
    settings: dict[str, dict[str, Any]]
    folds: Any
    n_factors: Any
    measures: Annotated[list[str | dict[str, Any]], BeforeValidator(ensure_list)]
    analysis: dict[str, Any]


def parse_settings(config: dict[str, Any]) -> Settings:
    try:
        settings = Settings.model_validate(config)
    except ValidationError as error:
        raise convert_validation_error(error, "", Settings) from None
    if settings.shard.index >= settings.shard.count:
        raise InputError(
            f"shard.index must be less than shard.count = {settings.shard.count}, "
            f"got {settings.shard.index}."
        )
    if settings.dgp is None and settings.data is None and settings.generate is None:
        raise InputError("An experiment must set `dgp`, `data` or `generate`.")
    if settings.generate is None and settings.truth is not None:
        raise InputError("truth requires `generate`. A process in `dgp` defines its true values.")
    if settings.backend == "dask" and find_spec("distributed") is None:
        raise InputError("backend=dask needs Dask: install denseridge with its `dask` extra.")
    if settings.scheduler is not None and settings.backend != "dask":
        raise InputError("scheduler is the address of a Dask cluster and requires backend=dask.")
    return settings


def load_default_settings() -> dict[str, Any]:
    """Return the defaults in conf/config.yaml, for a study that is not composed with Hydra."""
    settings = yaml.safe_load((BUILTIN_CONFIG_DIRECTORY / "config.yaml").read_bytes())
    return {key: settings[key] for key in Settings.model_fields if key in settings} | {
        "n_factors": None
    }


def load_default_execution() -> ExecutionSettings:
    defaults = load_default_settings()
    return ExecutionSettings(**{key: defaults[key] for key in ExecutionSettings.model_fields})


def parse_grid(grid: Any) -> dict[str, Any]:
    """Validate `grid`. Each axis is a list of values, or a mapping from labels to scenarios."""
    if not isinstance(grid, dict):
        raise InputError(
            f"grid must map each axis to its values, as in grid.n=[60,120], got {grid!r}."
        )
    parsed_grid = {
        str(axis): _parse_scenarios(str(axis), values)
        if isinstance(values, dict)
        else _parse_axis(str(axis), ensure_list(values))
        for axis, values in grid.items()
    }
    if (cell_count := math.prod(map(len, parsed_grid.values()))) > MAX_CELLS:
        raise InputError(f"The grid has {cell_count:,} cells. The limit is {MAX_CELLS:,}.")
    scenario_keys = list_scenario_keys(split_grid(parsed_grid)[1])
    for name, count in Counter([*parsed_grid, *scenario_keys]).items():
        if count > 1:
            hint = f", or remove the axis with '~grid.{name}'" if name in parsed_grid else ""
            raise InputError(f"The grid sets {name} twice. Rename one{hint}.")
    return parsed_grid


def split_grid(grid: dict[str, Any]) -> tuple[Grid, Scenarios]:
    """Return the values or labels of every axis, and the scenarios of the scenario axes."""
    scenarios = {axis: values for axis, values in grid.items() if isinstance(values, dict)}
    return {axis: list(values) for axis, values in grid.items()}, scenarios


def list_scenario_keys(scenarios: Scenarios) -> list[str]:
    """Return the names of the scenarios' settings. All scenarios of an axis have the same names."""
    return [key for by_label in scenarios.values() for key in next(iter(by_label.values()))]


def _parse_scenarios(axis: str, scenarios: dict[Any, Any]) -> dict[str, dict[str, Any]]:
    labels = _parse_axis(axis, [str(label) for label in scenarios])
    all_keys = {key for value in scenarios.values() if isinstance(value, dict) for key in value}
    for label, settings in scenarios.items():
        if not isinstance(settings, dict) or not settings:
            raise InputError(
                f"The scenario {label} of grid.{axis} must map names to values, as in "
                f"{{{label}: {{n: 60, p: 120}}}}."
            )
        if missing_keys := all_keys - set(settings):
            raise InputError(
                f"The scenario {label} of grid.{axis} lacks {min(map(str, missing_keys))}."
            )
        for key in settings:
            if not str(key).isidentifier():
                raise InputError(
                    f"A setting's name must be an identifier, got '{key}' in grid.{axis}."
                )
    return dict(zip(map(str, labels), scenarios.values(), strict=True))


def _parse_axis(axis: str, values: list[Any]) -> list[Value]:
    if axis in _RESERVED_AXIS_NAMES or not axis.isidentifier():
        raise InputError(f"An axis name must be an identifier that is not reserved, got '{axis}'.")
    if not values:
        raise InputError(f"grid.{axis} has no values.")
    value_types = {
        "number" if type(v) in (int, float) and math.isfinite(v) else type(v) for v in values
    }
    if value_types not in ({"number"}, {str}, {bool}):
        raise InputError(
            f"The values of grid.{axis} must be all finite numbers, all strings or all booleans, "
            f"got {values!r:.200}. For other values, use scenarios: {{LABEL: {{NAME: VALUE}}}}."
        )
    values = remove_float_noise(values)
    if len(set(values)) < len(values):
        hint = (
            " To compare an int with an equal float, use scenarios or a list of dicts."
            if len(set(map(repr, values))) == len(values)
            else ""
        )
        raise InputError(f"grid.{axis} repeats a value: {values}.{hint}")
    return values
