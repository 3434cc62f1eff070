"""Resolve one estimator's config outside a study, as `forecast` needs it."""

from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from denseridge.config.compose import (
    ConfigSearchPath,
    to_resolved_container,
    translate_config_errors,
)
from denseridge.config.estimator_list import load_estimators
from denseridge.config.variants import expand_variants
from denseridge.errors import InputError
from denseridge.files import BUILTIN_CONFIG_DIRECTORY


def load_estimator_template(estimator: str | dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the label and template of `estimator`, a config name or an entry of `estimators`."""
    with translate_config_errors():
        config = cast(DictConfig, OmegaConf.load(BUILTIN_CONFIG_DIRECTORY / "config.yaml"))
        config.estimators = [estimator]
        load_estimators(config, ConfigSearchPath())
        if "${dgp." in OmegaConf.to_yaml(config.estimators):
            raise InputError(f"{estimator} requires a simulated process and cannot forecast data.")
        templates, _ = expand_variants(to_resolved_container(config.estimators))
    if len(templates) > 1:
        raise InputError(
            f"estimator must have one variant, got {len(templates)}. "
            "Compare variants in a backtest."
        )
    return templates.popitem()
