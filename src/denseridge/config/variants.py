"""Expand estimator entries and their `variants` into one labelled template per estimator."""

from itertools import product
from typing import Any

from denseridge.config.schema import ensure_list
from denseridge.core.targets import TARGET_KEY
from denseridge.errors import InputError


def format_variant_label(label: object, settings: dict[str, Any]) -> str:
    return f"{label}({', '.join(f'{key}={value}' for key, value in settings.items())})"


def expand_variants(entries: list[dict[str, Any]]) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Return the templates of `entries` by label, and the labels that each name selects."""
    templates: dict[str, Any] = {}
    labels_by_alias: dict[str, list[str]] = {}
    for entry in entries:
        template = dict(entry)
        base_label = str(template.pop("label"))
        name = template.pop("use", template[TARGET_KEY])
        variants = template.pop("variants", None) or {}
        if not isinstance(variants, dict) or not all(map(ensure_list, variants.values())):
            raise InputError(
                f"The variants of {base_label} must map settings to non-empty lists, "
                f"got {variants!r}."
            )
        for values in product(*map(ensure_list, variants.values())):
            variant_settings = dict(zip(variants, values, strict=True))
            label = (
                format_variant_label(base_label, variant_settings)
                if variant_settings
                else base_label
            )
            if label in templates:
                raise InputError(f"Two estimators are labelled '{label}'. Labels must be unique.")
            templates[label] = _apply_overrides(template, variant_settings)
            for alias in {name, base_label, label}:
                labels_by_alias.setdefault(alias, []).append(label)
    return templates, labels_by_alias


def _apply_overrides(template: Any, overrides: dict[str, Any]) -> Any:
    """Return a copy of `template` with the dotted keys of `overrides` set."""
    if not isinstance(template, dict):
        raise InputError(f"In variants, the value {template!r} has no setting '{min(overrides)}'.")
    updated_template = dict(template)
    for key, value in overrides.items():
        top_key, _, nested_key = key.partition(".")
        updated_template[top_key] = (
            _apply_overrides(updated_template.get(top_key, {}), {nested_key: value})
            if nested_key
            else value
        )
    return updated_template
