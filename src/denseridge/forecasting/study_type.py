"""The driver of backtests, and the `data` section of a config."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import ValidationError

from denseridge.config.spec import StudySpec
from denseridge.core.definition import Definition
from denseridge.core.grid import Cells, list_grid_cells
from denseridge.core.settings_errors import convert_validation_error
from denseridge.core.study_types import BACKTEST
from denseridge.core.targets import TARGET_KEY
from denseridge.data import PAPER_SHA256, PAPER_VINTAGE, Panel, ReaderSettings, fetch, read_panel
from denseridge.errors import InputError, format_truncated_list, make_unknown_name_error
from denseridge.forecasting.backtest import notes
from denseridge.forecasting.backtest.cell import Cell, find_forecastable_series, make_cells
from denseridge.forecasting.backtest.settings import (
    BacktestSettings,
    parse_backtest_settings,
    resolve_target_names,
)
from denseridge.forecasting.backtest.source import BacktestSource
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.templates import (
    bind_template,
    find_referenced_axes,
    format_axis_placeholder,
)
from denseridge.regression.study_type import RegressionDriver
from denseridge.runner.driver import SourceInfo

# Part of the definition of every source that reads a panel. Increment the version whenever
# reading or preparing data changes.
PANEL_CODE_VERSION = {"denseridge.backtest": 1}
# The data's hash replaces `path` and `vintage`, and changing `start` or `end` only extends a study.
_NON_DEFINING_KEYS = ("path", "vintage", "start", "end")
# A definition omits these defaults, so that setting them explicitly does not change it.
_OMITTED_DEFAULTS = (("predictor_lags", 0), ("bridge", False))


class DataSelection(ReaderSettings):
    """The data file, its reader settings and the periods to forecast. All cells share these."""

    path: str | None = None
    start: str | None = None
    end: str | None = None


class PanelDriver(RegressionDriver):
    """The base of drivers whose source reads the panel that `data` selects."""

    def get_data_path(self, spec: StudySpec) -> str | None:
        return get_data_section(spec).get("path")

    def get_download_name(self, spec: StudySpec) -> str | None:
        vintage = get_data_section(spec).get("vintage")
        return f"FRED-MD vintage {vintage}" if vintage and not self.get_data_path(spec) else None


class BacktestDriver(PanelDriver):
    """Forecasts each date of a real panel from the data that were available before it."""

    study_type = BACKTEST

    def prepare_grid(self, spec: StudySpec, builder: ComponentBuilder) -> StudySpec:
        """Turn a list of targets in `data.target`, or "all", into the first axis, `target`.

        "all" selects every series that can be forecast in each cell of the grid.
        """
        data = get_data_section(spec)
        targets = data.get("target")
        if not isinstance(targets, list) and targets != "all":
            return spec
        selection, template = split_settings(data)
        panel = read_selected_panel(selection, builder)
        names: list[Any] = resolve_target_names(targets, panel)
        if targets == "all" and "all" in panel.codes:
            return spec
        if "target" in spec.grid:
            raise InputError("Set the targets in data.target or in grid.target, but not in both.")
        if targets == "all":
            settings = _parse_cell_settings(template, list_grid_cells(spec.grid))
            names = find_forecastable_series(panel, settings, partial(_get_trial_range, selection))
        return replace(
            spec,
            grid={"target": names, **spec.grid},
            data=data | {"target": format_axis_placeholder("target")},
        )

    def create_source(self, spec: StudySpec, builder: ComponentBuilder) -> SourceInfo:
        data = get_data_section(spec)
        selection, template = split_settings(data)
        settings = _parse_cell_settings(template, spec.cells)
        # Tests and intervals read the horizon from the axis of that name.
        if any(
            cell_settings.horizon != cell.get("horizon", 1)
            for cell_settings, cell in zip(settings, spec.cells, strict=True)
        ):
            raise InputError(
                "Set horizons as an axis, as in 'grid.horizon=[1,3,12]', and leave data.horizon "
                f"at {format_axis_placeholder('horizon')}."
            )
        panel = read_selected_panel(selection, builder)
        cells = make_cells(panel, settings)
        cells_by_target: dict[str, list[Cell]] = {}
        for cell in cells:
            cells_by_target.setdefault(cell.settings.target, []).append(cell)
        trial_ranges = [_get_trial_range(selection, group) for group in cells_by_target.values()]
        study_notes = _build_study_notes(spec, panel, cells)
        if len(cells_by_target) > len(panel.codes) / 2 + 1:
            study_notes += notes.describe_non_targets(panel, cells_by_target)
        defining_settings = {
            key: value
            for key, value in ReaderSettings.drop_unset_settings(data).items()
            if key not in _NON_DEFINING_KEYS and (key, value) not in _OMITTED_DEFAULTS
        }
        if cells[0].history.is_aggregated and not find_referenced_axes(template["target"]):
            defining_settings["horizons_in"] = "quarters"
        return SourceInfo(
            source=BacktestSource(cells, spec.seed),
            definition=Definition(
                {"data": defining_settings | panel.definition}, PANEL_CODE_VERSION
            ),
            trial_range=range(
                min(trial_range.start for trial_range in trial_ranges),
                max(trial_range[-1] for trial_range in trial_ranges) + 1,
                min(trial_range.step for trial_range in trial_ranges),
            ),
            shapes=[cell.shape for cell in cells],
            notes=study_notes,
            uses_published_data=panel.sha256 == PAPER_SHA256,
        )

    def check_study(self, spec: StudySpec, source_info: SourceInfo) -> None:
        if spec.until is not None:
            raise InputError("until is for simulations. The data determine a backtest's dates.")
        super().check_study(spec, source_info)


def get_data_section(spec: StudySpec) -> dict[str, Any]:
    """Return `spec.data`, which is set in every spec that selects a `PanelDriver`."""
    assert spec.data is not None
    return spec.data


def _parse_cell_settings(template: dict[str, Any], cells: Cells) -> list[BacktestSettings]:
    return [parse_backtest_settings(bind_template(template, cell), "data") for cell in cells]


def _build_study_notes(spec: StudySpec, panel: Panel, cells: list[Cell]) -> list[str]:
    data_note = f"Data: {panel.name}"
    if spec.analysis.get("published"):
        verb = "is" if panel.sha256 == PAPER_SHA256 else "is not"
        data_note += f", which {verb} the paper's FRED-MD {PAPER_VINTAGE}"
    uses_blend = any(
        template.get(TARGET_KEY) == "denseridge.Blend" and template.get("memory") is None
        for template in spec.estimators.values()
    )
    return [f"{data_note}.", *notes.build_backtest_notes(cells, uses_blend)]


def split_settings(data: Mapping[str, Any]) -> tuple[DataSelection, dict[str, Any]]:
    """Split the `data` section into its `DataSelection` and a template of `BacktestSettings`."""
    valid_keys = [*DataSelection.model_fields, *BacktestSettings.model_fields]
    for key, value in data.items():
        if key not in valid_keys:
            raise make_unknown_name_error(
                "setting", f"data.{key}", (f"data.{name}" for name in valid_keys)
            )
        if key in DataSelection.model_fields and find_referenced_axes(value):
            raise InputError(f"data.{key} cannot depend on a grid axis. Sweep over it with -m.")
    try:
        selection = DataSelection(
            **{k: v for k, v in data.items() if k in DataSelection.model_fields}
        )
    except ValidationError as error:
        raise convert_validation_error(error, "data", DataSelection) from None
    return selection, {
        key: value for key, value in data.items() if key in BacktestSettings.model_fields
    }


def read_selected_panel(selection: DataSelection, builder: ComponentBuilder) -> Panel:
    """Read the panel from `selection.path`, or else download `selection.vintage`."""
    if selection.path is not None:
        path = builder.resolve_path(Path(selection.path).expanduser())
    elif selection.vintage is not None:
        path = fetch(selection.vintage)
    else:
        raise InputError(
            "data.path or data.vintage is required. Set data.path=FILE, or data.vintage=YYYY-MM "
            "to download FRED-MD."
        )
    return read_panel(path, **selection.model_dump(include=set(ReaderSettings.model_fields)))


def _get_trial_range(selection: DataSelection, cells: Sequence[Cell]) -> range:
    """Return the trial indices of the periods at which the target of `cells` is forecast.

    Raise InputError if a cell has no scored forecast in these periods.
    """
    for cell in cells:
        if cell.first_origin + cell.settings.horizon > cell.history.last_index:
            raise cell.make_short_history_error(cell.settings.horizon)
    history = cells[0].history
    first_index = min(cell.first_origin + cell.settings.horizon for cell in cells)
    last_index = history.last_index
    start, end = first_index, last_index
    if selection.start is not None:
        start = parse_period_index(selection, "start", cells[0])
    if selection.end is not None:
        end = min(parse_period_index(selection, "end", cells[0]), last_index)
    if selection.start is None:
        # Score forecasts from incomplete windows only if there are too few complete windows.
        full_window = min(history.window or history.default_window, last_index)
        if end - history.first_index >= 2 * full_window:
            start = history.first_index + full_window + 1
    periods = range(max(start, first_index), end + 1)
    for cell in cells:
        if not any(map(cell.is_scored, reversed(periods))):
            settings, missing_ranges = cell.settings, notes.list_missing_ranges(cell)
            raise InputError(
                f"No period of '{settings.target}' from {history.get_period(start)} to "
                f"{history.get_period(end)} can be forecast with {settings.lags} lags at horizon "
                f"{settings.horizon}. The data allow "
                f"{history.get_period(cell.first_origin + settings.horizon)} to "
                f"{history.get_period(last_index)}"
                + (
                    f", but it has no value in {format_truncated_list(missing_ranges)}."
                    if missing_ranges
                    else "."
                )
            )
    return range(
        history.get_trial_index(periods.start),
        history.get_trial_index(periods.stop),
        history.months_per_period,
    )


def parse_period_index(selection: DataSelection, key: Literal["start", "end"], cell: Cell) -> int:
    """Return the index of the period in `data.start` or `data.end`, as `key` selects."""
    text = getattr(selection, key)
    try:
        return cell.history.get_period_index(pd.Period(text).asfreq("M", key).ordinal)
    except (ValueError, AttributeError):
        raise InputError(f"Cannot read data.{key}={text}. Write 2020-04 or 2020Q2.") from None
