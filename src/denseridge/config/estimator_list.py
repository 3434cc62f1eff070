"""Replace the names in `estimators` and `extra` by their configs, and apply `settings`."""

from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from denseridge.config.compose import ConfigSearchPath, translate_config_errors
from denseridge.config.schema import ensure_list
from denseridge.config.variants import format_variant_label
from denseridge.core.targets import TARGET_KEY
from denseridge.errors import InputError, make_unknown_name_error


def load_estimators(config: DictConfig, search_path: ConfigSearchPath) -> None:
    """Replace names by their configs, in place and before interpolations are resolved."""
    with translate_config_errors(), open_dict(config):
        raw_config: Any = OmegaConf.to_container(
            OmegaConf.masked_copy(config, ["estimators", "extra", "settings"])
        )
        overrides = raw_config["settings"]
        if not isinstance(overrides, dict) or not all(
            isinstance(c, dict) for c in overrides.values()
        ):
            raise InputError(
                "settings must map estimator names to mappings, as in +settings.drr.cv=10, "
                f"got {overrides!r}."
            )
        config_paths = search_path.list_configs("estimator")
        entries = [
            _resolve_estimator_entry(entry, config_paths, overrides)
            for entry in [*ensure_list(raw_config["estimators"]), *ensure_list(raw_config["extra"])]
        ]
        for name in overrides:
            if name not in config_paths:
                raise make_unknown_name_error("estimator in settings", name, config_paths)
            if name not in {entry.get("use") for entry in entries}:
                raise InputError(
                    f"settings.{name} has no effect, since {name} is not in this study. Add it "
                    f"with extra={name}."
                )
        config.estimators, config.extra = entries, []


def _resolve_estimator_entry(
    entry: Any, config_paths: dict[str, Any], overrides: dict[str, Any]
) -> dict[str, Any]:
    if isinstance(entry, str):
        entry = {TARGET_KEY if "." in entry and entry not in config_paths else "use": entry}
    if not isinstance(entry, dict) or not {"use", TARGET_KEY} & set(entry):
        raise InputError(f"An estimator must be a name or have `use` or `_target_`, got {entry!r}.")
    if "use" not in entry:
        return {"label": str(entry[TARGET_KEY]).rpartition(".")[2], **entry}
    name = str(entry["use"])
    if name not in config_paths:
        hint = "Specify a user-defined estimator as MODULE.NAME, as in mine.method for mine.py."
        raise InputError(f"{make_unknown_name_error('estimator', name, config_paths)} {hint}")
    base_config = OmegaConf.load(config_paths[name])
    if not isinstance(base_config, DictConfig) or TARGET_KEY not in base_config:
        raise InputError(f"{config_paths[name]} needs a `_target_`: the estimator's class.")
    merged_config: Any = OmegaConf.to_container(
        OmegaConf.merge({"label": name}, base_config, overrides.get(name, {}), entry)
    )
    entry_settings = {
        key: value for key, value in entry.items() if key not in ("use", "variants", "adapter")
    }
    if entry_settings and "label" not in entry:
        merged_config["label"] = format_variant_label(merged_config["label"], entry_settings)
    return merged_config
