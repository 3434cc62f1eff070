"""Redact environment values in the JSON content of a request, and restore them.

A redacted definition keeps its digest, so part files match it whether or not the variables are set.
"""

import re
from collections.abc import Callable
from typing import Any

from denseridge.core.definition import Definition
from denseridge.core.environment import Environment

# The sections of a config that components receive. The others determine the cube's dimensions and
# the layout of its tables, which must be readable without the variables.
COMPONENT_SECTIONS = (
    *("generate", "truth", "dgp", "data", "estimators", "folds", "n_factors", "measures"),
)


def redact_request(content: dict[str, Any], environment: Environment) -> dict[str, Any]:
    """Return the JSON `content` of a request with a placeholder for each value of `environment`."""
    if not environment:
        return content
    content = _map_request(content, environment.redact_settings, environment.redact_text)
    return content | {
        "notes": environment.redact_messages(content["notes"]),
        "accepted": environment.redact_messages(content["accepted"]),
        "arguments": redact_overrides(content["arguments"], environment),
        "sweep_arguments": redact_overrides(content["sweep_arguments"], environment),
    }


def restore_request(content: dict[str, Any], environment: Environment) -> dict[str, Any]:
    """Invert `redact_request` for the values that `environment` has."""
    if not environment:
        return content
    return _map_request(content, environment.restore_settings, environment.restore_text)


def redact_overrides(overrides: list[str], environment: Environment) -> list[str]:
    """Return `overrides` with placeholders, which Hydra resolves, for what a shell expanded."""

    def redact_override(override: str) -> str:
        key, separator, value = override.partition("=")
        for name in re.findall(r"\w+", override):
            value = environment.select_variables(name).redact_text(value)
        return key + separator + value

    return list(map(redact_override, overrides))


def redact_config(config: dict[str, Any], environment: Environment) -> dict[str, Any]:
    """Return a request's `config` with placeholders."""
    return _map_config(config, environment.redact_settings)


def redact_definition(definition: Definition, environment: Environment) -> dict[str, Any]:
    """Return the JSON content of `definition` with placeholders."""
    return _map_definition(
        definition.to_json(), environment.redact_settings, environment.redact_text
    )


def _map_request(
    content: dict[str, Any], map_settings: Callable[..., Any], map_name: Callable[[str], str]
) -> dict[str, Any]:
    return content | {
        "config": _map_config(content["config"], map_settings),
        "scenarios": map_settings(content["scenarios"]),
        "source": _map_definition(content["source"], map_settings, map_name),
        "estimators": {
            label: _map_definition(definition, map_settings, map_name)
            for label, definition in content["estimators"].items()
        },
        "files": {map_name(name): value for name, value in content["files"].items()},
    }


def _map_config(config: dict[str, Any], map_settings: Callable[..., Any]) -> dict[str, Any]:
    return {
        key: map_settings(value, key) if key in COMPONENT_SECTIONS else value
        for key, value in config.items()
    }


def _map_definition(
    content: dict[str, Any], map_settings: Callable[..., Any], map_name: Callable[[str], str]
) -> dict[str, Any]:
    code = {map_name(name): value for name, value in content["code"].items()}
    return (
        Definition.from_json(content)
        .substitute_content(map_settings(content["settings"]), code)
        .to_json()
    )
