"""The arguments that `forecast` and `diagnose` have in common."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from denseridge.data import Panel, ReaderSettings, read_panel
from denseridge.errors import InputError
from denseridge.validation import check_count

PanelInput: TypeAlias = str | PathLike[str] | Panel | pd.DataFrame | pd.Series


class PanelArguments(NamedTuple):
    """A panel, the settings it was read with, and the unvalidated keys of `BacktestSettings`."""

    panel: Panel
    reader_settings: dict[str, Any]
    backtest_settings: dict[str, Any]


def resolve_arguments(data: PanelInput, seed: int, settings: Mapping[str, Any]) -> PanelArguments:
    """Validate `seed`, split `settings` between the reader and the backtest, and read `data`."""
    check_count("seed", seed)
    if seed >= 2**63:
        raise InputError(f"seed must be less than 2**63, got {seed!r}.")
    reader_keys = ReaderSettings.model_fields
    reader_settings = {key: value for key, value in settings.items() if key in reader_keys}
    backtest_settings = {key: value for key, value in settings.items() if key not in reader_keys}
    if isinstance(data, Panel) and reader_settings:
        raise InputError(
            f"{min(reader_settings)} has no effect when data is a Panel. Pass it to read_panel."
        )
    panel = data if isinstance(data, Panel) else read_panel(data, **reader_settings)
    return PanelArguments(panel, reader_settings, backtest_settings)
