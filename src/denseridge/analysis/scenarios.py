"""Use the settings of scenarios, which are coordinates along a scenario axis, like dimensions."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis.dimensions import (
    Selection,
    XarrayT,
    format_point,
    get_setting_axes,
    select_labels,
)
from denseridge.errors import InputError

__all__ = ["align_references", "get_setting_axes", "unstack_settings"]

# Unnamed settings get a dimension each if that multiplies their combinations by at most this.
_MAX_EXPANSION = 4


def unstack_settings(
    data: XarrayT, names: Iterable[str | None], *, minimal: bool = False, fill_value: Any = np.nan
) -> XarrayT:
    """Replace each scenario axis that has a setting in `names` by dimensions of its settings.

    The axis's other settings become dimensions too if they vary, or with `minimal` only if they
    are needed to identify a scenario. A combination that is not a scenario has `fill_value`.
    """
    setting_axes = get_setting_axes(data)
    requested = [name for name in dict.fromkeys(names) if name in setting_axes]
    for axis in dict.fromkeys(setting_axes[name] for name in requested):
        settings: pd.DataFrame = _get_settings_frame(data, axis)
        keys = _choose_keys(data[axis], settings, [n for n in requested if n in settings], minimal)
        codes, coords = [], {}
        for name, values in keys.items():
            indices, coords[name] = pd.factorize(
                values.to_numpy(), sort=values.dtype.kind in "biuf", use_na_sentinel=False
            )
            codes.append(indices)
        positions = np.full([len(labels) for labels in coords.values()], -1)
        positions[tuple(codes)] = np.arange(len(keys))
        indexer = xr.DataArray(positions, dims=list(coords))
        data = data.drop_vars([axis, *settings]).isel({axis: indexer.variable})
        data = data.where(indexer >= 0, fill_value).assign_coords(coords)
    return data


def _get_settings_frame(data: xr.Dataset | xr.DataArray, axis: str) -> pd.DataFrame:
    names = [name for name, dim in get_setting_axes(data).items() if dim == axis]
    return pd.DataFrame({name: data[name].values for name in names})


def _choose_keys(
    labels: xr.DataArray, settings: pd.DataFrame, requested: list[str], minimal: bool
) -> pd.DataFrame:
    """Return one column per new dimension, ending with `requested`. The rows are distinct."""
    if settings.duplicated().any():  # the scenarios differ in a setting that is not a scalar
        pattern = rf"(^|, )({'|'.join(map(re.escape, requested))})=[^,]*"
        texts = [re.sub(pattern, "", label).removeprefix(", ") for label in labels.values]
        return _join_labels(labels, texts, settings[requested])
    counts = settings.nunique(dropna=False)
    others = [name for name in settings if name not in requested and counts[name] > 1]
    for name in others[::-1] if minimal else ():
        remaining = [other for other in others if other != name]
        if not settings.duplicated([*remaining, *requested]).any():
            others = remaining
    if others and math.prod(map(int, counts[others])) > _MAX_EXPANSION * len(settings):
        texts = list(map(format_point, settings[others].to_dict("records")))
        return _join_labels(labels, texts, settings[requested])
    return settings[[*others, *requested]]


def _join_labels(labels: xr.DataArray, texts: list[str], settings: pd.DataFrame) -> pd.DataFrame:
    """Prepend `texts` to `settings`, or the full `labels` if rows would otherwise be equal."""
    keys = pd.DataFrame({labels.name: texts}).join(settings)
    return keys.assign(**{str(labels.name): labels.values}) if keys.duplicated().any() else keys


def align_references(
    draws: xr.Dataset, point: Mapping[str, Any], selection: Selection
) -> tuple[xr.Dataset, dict[str, Any]]:
    """Replace each scenario's draws by its reference's, and return them with the rest of `point`.

    The reference has the settings in `point`. If several scenarios do, it is the one that also
    shares the scenario's other settings. Only the scenarios in `selection` need a reference.
    """
    setting_axes = get_setting_axes(draws)
    # A reference that is named by its label need not have the settings in `selection`.
    setting_axes |= {axis: axis for name, axis in setting_axes.items() if name in selection}
    for axis in dict.fromkeys(setting_axes[name] for name in point if name in setting_axes):
        fixed = {name: value for name, value in point.items() if setting_axes.get(name) == axis}
        matches = select_labels(draws[axis], {name: [value] for name, value in fixed.items()})
        candidates = draws.indexes[axis].get_indexer(matches.values)
        others = _get_settings_frame(draws, axis).drop(columns=list(fixed), errors="ignore")
        keys = list(map(repr, others.to_dict("index").values()))
        labels = draws[axis]
        selected = select_labels(labels, {n: v for n, v in selection.items() if n in labels.coords})
        indices = np.arange(len(labels))
        for index in draws.indexes[axis].get_indexer(selected.values):
            references = [i for i in candidates if keys[i] == keys[index] or len(candidates) == 1]
            if len(references) != 1:
                raise InputError(
                    f"The scenario '{labels.values[index]}' must have one reference with "
                    f"{format_point(fixed)} and otherwise equal settings, got {len(references)}."
                )
            indices[index] = references[0]
        draws = draws.isel({axis: indices}).assign_coords(draws[axis].coords)
    return draws, {name: value for name, value in point.items() if name not in setting_axes}
