"""Compose configs with Hydra, and convert its errors to InputError."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from denseridge.config.environment import find_environment_reads, require_public_coordinates
from denseridge.config.resolvers import record_environment_reads
from denseridge.config.schema import list_scenario_keys, parse_grid, split_grid
from denseridge.core.commands import format_list_override
from denseridge.core.environment import Environment
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.files import BUILTIN_CONFIG_DIRECTORY
from denseridge.plugins.templates import format_axis_placeholder

_LABEL_KEY = "_label_"


def parse_overrides(overrides: Sequence[str]) -> list[Override]:
    try:
        return OverridesParser.create().parse_overrides(list(overrides))
    except OverrideParseException as error:
        hint = (
            "Settings are written key=value, without spaces, as in experiment=table1."
            if "=" not in error.override
            else 'Write a list as in "key=[1,2]". Punctuation or nested ${...} needs two sets '
            "of quotes: \"key='a value'\"."
        )
        raise InputError(f"Cannot read the override '{error.override}'. {hint}") from None


@dataclass(frozen=True)
class ConfigSearchPath:
    """The built-in config directory, followed by the user's `directories`."""

    directories: Sequence[Path] = ()

    def __post_init__(self) -> None:
        for directory in self.directories:
            if not directory.is_dir():
                raise InputError(f"The config directory {directory} does not exist.")
            if (directory / "estimators").is_dir() and any(directory.glob("estimators/*.yaml")):
                raise InputError(
                    f"Estimator configs must be in {directory / 'estimator'}, not in 'estimators'."
                )
            for builtin_path in BUILTIN_CONFIG_DIRECTORY.glob("*/**/*.yaml"):
                user_path = directory / builtin_path.relative_to(BUILTIN_CONFIG_DIRECTORY)
                if user_path.is_file() and user_path.read_bytes() != builtin_path.read_bytes():
                    raise InputError(f"{user_path} has a built-in config's name. Rename it.")

    @property
    def cli_arguments(self) -> list[str]:
        """The arguments of `denseridge run` that specify `directories`."""
        return [
            argument
            for directory in self.directories
            for argument in ("--config-dir", str(directory))
        ]

    @property
    def hydra_overrides(self) -> list[str]:
        """The override that adds `directories` to Hydra's search path. Empty if there are none."""
        uris = [f"file://{directory}" for directory in self.directories]
        return [format_list_override("hydra.searchpath", uris)] if uris else []

    def list_configs(self, group: str) -> dict[str, Path]:
        """Return the path of each config in `group`, by name."""
        directories = [BUILTIN_CONFIG_DIRECTORY, *self.directories]
        return {
            path.stem: path
            for directory in directories
            for path in sorted(directory.glob(f"{group}/*.yaml"))
        }

    def compose_config(self, overrides: Sequence[str]) -> DictConfig:
        """Return the config that `overrides` select, with its interpolations unresolved."""
        override_values = {
            override.key_or_group: override.value() for override in parse_overrides(overrides)
        }
        if "experiment" not in override_values:
            experiment_names = ", ".join(self.list_configs("experiment"))
            raise InputError(
                f"experiment is required, as in experiment=table1. Available: {experiment_names}."
            )
        for key, value in override_values.items():
            if "." in key and str(value) in self.list_configs(group := key.replace(".", "/")):
                raise InputError(f"Config groups are separated by a slash: write {group}={value}.")
        try:
            with translate_config_errors(), self._initialize_hydra():
                config = hydra.compose(
                    "config", [*overrides, *self.hydra_overrides], return_hydra_config=True
                )
        except InputError as error:
            raise self._explain_error(error, overrides) from None
        except (
            ValueError
        ) as error:  # Hydra raises this for a group that is set to a number or null.
            raise InputError(f"{error}. Name a config, as in dgp/errors=t5.") from None
        if "experiment" in config:  # Hydra nests a file without a package header under this key.
            raise InputError(
                f"The file of experiment={override_values['experiment']} needs the first line "
                "`# @package _global_`."
            )
        return config

    @contextmanager
    def _initialize_hydra(self) -> Iterator[None]:
        """Initialize Hydra's singleton, and restore the caller's instance on exit."""
        previous_hydra = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with hydra.initialize_config_dir(
                str(BUILTIN_CONFIG_DIRECTORY), job_name="denseridge", version_base="1.3"
            ):
                yield
        finally:
            GlobalHydra.instance().hydra = previous_hydra

    def _explain_error(self, error: InputError, overrides: Sequence[str]) -> InputError:
        """Return a more specific error for a recognized Hydra failure, and otherwise `error`."""
        cause = error.__cause__
        if isinstance(cause, MissingConfigException) and cause.options and cause.missing_cfg_file:
            group, _, name = cause.missing_cfg_file.rpartition("/")
            if group.startswith("experiment/"):  # The user passed a path instead of a name.
                group, name = cause.missing_cfg_file.split("/", 1)
            message = make_unknown_name_error(group, name, cause.options)
            hint = "For a user-defined DIR/experiment/NAME.yaml, add --config-dir DIR."
            return InputError(f"{message} {hint}") if group == "experiment" else message
        if match := re.match(r"Could not override '([^']*/[^']*)'", str(error)):
            groups = {
                path.parent.relative_to(BUILTIN_CONFIG_DIRECTORY).as_posix()
                for path in BUILTIN_CONFIG_DIRECTORY.glob("*/**/*.yaml")
            }
            if match[1] not in groups:
                return make_unknown_name_error("config group", match[1], sorted(groups))
        if match := re.match(r"In '(.*)': ConfigTypeError", str(error)):
            return InputError(
                f"{match[1]}.yaml has a mapping where a list belongs, or the reverse. Write "
                "estimators as a list, as in [drr, mine.method], and grid as a mapping, as in "
                "{n: [60, 120]}."
            )
        if match := re.match(r"Could not override '([^'/]*)'\.\s+To append", str(error)):
            return self._make_unknown_setting_error(match[1], overrides)
        return error

    def _make_unknown_setting_error(self, key: str, overrides: Sequence[str]) -> InputError:
        """Return the error for an override of the undefined `key`, with the closest valid key."""
        config = self.compose_config([line for line in overrides if line.partition("=")[0] != key])
        if isinstance(config.get("grid"), DictConfig) and key in config.grid:
            return InputError(f"Unknown setting '{key}'. Did you mean 'grid.{key}'?")
        parent, dot, _ = key.rpartition(".")
        node = OmegaConf.select(config, parent)
        sibling_keys = [parent + dot + str(k) for k in node] if isinstance(node, DictConfig) else []
        message = make_unknown_name_error(
            "setting", key, (name for name in sibling_keys if name != "hydra")
        )
        return InputError(f"{message} To add a new one, write +{key}=..." if dot else message)


@contextmanager
def translate_config_errors() -> Iterator[None]:
    """Convert the errors of Hydra, OmegaConf and YAML to InputError."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is required: add {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        location = f"{error.full_key}: " if error.full_key else ""
        message = location + str(error).splitlines()[0]
        if axis_match := re.search(r"key 'grid\.(\w+)' not found", message):
            message += f". Add that axis, as in +grid.{axis_match[1]}=[1,2]"
        message = re.sub(
            r"Interpolation key '(.*?)' not found", r"it refers to \1, which is not set", message
        )
        raise InputError(message + ".") from error
    except (HydraException, YAMLError) as error:
        message = str(error).split("Config search path")[0].strip() or str(error.__cause__)
        prefix = "A config is not valid YAML: " if isinstance(error, YAMLError) else ""
        raise InputError(prefix + message) from error


def resolve_config(config: DictConfig) -> tuple[dict[str, Any], Environment]:
    """Return `config` as built-in types, and the environment variables that it reads.

    References to axes become placeholders. This mutates `config`.
    """
    environment = Environment()
    with translate_config_errors(), open_dict(config), record_environment_reads() as read_values:
        del config["hydra"]
        grid = parse_grid(to_resolved_container(config.grid))
        if read_values:
            environment = find_environment_reads(config.grid, ("grid",))
            require_public_coordinates(grid, environment)
        labels, scenarios = split_grid(grid)
        placeholders: dict[str, Any] = {
            axis: "\\" + format_axis_placeholder(axis) for axis in labels
        }
        for axis, settings_by_label in scenarios.items():
            keys = next(iter(settings_by_label.values()))
            scenario_placeholders = {key: "\\" + format_axis_placeholder(key) for key in keys}
            placeholders |= scenario_placeholders
            placeholders[axis] = scenario_placeholders | {_LABEL_KEY: placeholders[axis]}
        config.grid = None
        config.grid = placeholders
        settings = _collapse_scenario_labels(to_resolved_container(config)) | {"grid": grid}
        if read_values:
            environment = environment.merge_variables([find_environment_reads(config)])
        return settings, environment


def _collapse_scenario_labels(node: Any) -> Any:
    """Replace the mapping that `${grid.AXIS}` resolves to for a scenario axis by its label."""
    if isinstance(node, dict):
        return node.get(_LABEL_KEY) or {
            key: _collapse_scenario_labels(value) for key, value in node.items()
        }
    return list(map(_collapse_scenario_labels, node)) if isinstance(node, list) else node


def list_axis_names(config: DictConfig) -> list[str]:
    """Return the names of the axes and of their scenarios' settings."""
    with translate_config_errors():
        grid, scenarios = split_grid(parse_grid(to_resolved_container(config.grid)))
    return [*grid, *list_scenario_keys(scenarios)]


def replace_dgp(config: DictConfig, template: dict[str, Any] | None) -> None:
    with open_dict(config):
        config.dgp = None  # Otherwise OmegaConf merges `template` into the previous value.
        config.dgp = template


def to_unresolved_container(config: DictConfig) -> Any:
    return OmegaConf.to_container(
        OmegaConf.masked_copy(config, [str(k) for k in config if k != "hydra"])
    )


def to_resolved_container(node: Any) -> Any:
    if not OmegaConf.is_config(node):
        return node
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
