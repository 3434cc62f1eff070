"""Extract one real sample from a panel, and simulate responses on its predictors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from denseridge.config.spec import StudySpec
from denseridge.core.definition import Definition
from denseridge.core.reproducibility import ensure_reproducibility
from denseridge.core.study_types import SIMULATION
from denseridge.data import Panel
from denseridge.dgp.panel.model import Observed
from denseridge.errors import InputError, format_truncated_list
from denseridge.forecasting.backtest import notes
from denseridge.forecasting.backtest.cell import make_cells
from denseridge.forecasting.backtest.settings import parse_backtest_settings
from denseridge.forecasting.backtest.window import Window
from denseridge.forecasting.study_type import (
    PANEL_CODE_VERSION,
    DataSelection,
    PanelDriver,
    get_data_section,
    parse_period_index,
    read_selected_panel,
    split_settings,
)
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.templates import bind_template
from denseridge.regression.source import SimulationSource
from denseridge.runner.driver import SourceInfo


@dataclass(frozen=True)
class RealSample:
    observed: Observed
    periods: list[str]  # the period of each value of the response
    notes: list[str]


def build_real_sample(
    panel: Panel, selection: DataSelection, settings: Mapping[str, Any], config_path: str
) -> RealSample:
    """Return the training window of a forecast from the last period, by default expanding."""
    cell_settings = parse_backtest_settings({"window": "expanding", **settings}, config_path)
    if cell_settings.horizon != 1:
        raise InputError(
            f"horizon must be 1, got {cell_settings.horizon}. Longer horizons have "
            "overlapping errors."
        )
    (cell,) = make_cells(panel, [cell_settings])
    history = cell.history
    if cell.first_origin > history.last_index:
        raise cell.make_short_history_error(0)
    first_index, last_index = 0, history.last_index
    if selection.start is not None:
        first_index = parse_period_index(selection, "start", cell)
    if selection.end is not None:
        last_index = min(parse_period_index(selection, "end", cell), last_index)
    origin = next(
        (index for index in range(last_index, -1, -1) if cell.get_training_rows(index) is not None),
        last_index,
    )
    rows = cell.get_training_rows(origin)
    if rows is None or len(rows := rows[rows + 1 >= first_index]) < cell_settings.min_training_rows:
        raise InputError(
            f"'{cell_settings.target}' has too few periods from "
            f"{history.get_period(first_index)} to {history.get_period(last_index)}."
        )
    window = Window(cell, origin, rows, seed=0, start=rows[0])
    if len(window.used_columns) == 0:
        raise InputError(f"{panel.name} has no usable predictor beside '{cell_settings.target}'.")
    periods = [str(history.get_period(row + 1)) for row in rows]
    sample_notes = [
        f"{cell_settings.target} is taken as {history.target.units}, from {periods[0]} to "
        f"{periods[-1]} of {panel.name}, with {window.p} predictors as they were known a period "
        "earlier."
    ]
    if unused_series := list(window.get_exclusion_reasons()):
        sample_notes.append(
            f"Left out as incomplete or constant: {format_truncated_list(unused_series)}."
        )
    observed = Observed(np.array(window.X), window.y, window.get_lags(cell_settings.lags)[0])
    return RealSample(observed, periods, [*sample_notes, *notes.build_data_warnings(cell)])


class PanelSimulationDriver(PanelDriver):
    """Binds the process in `dgp`, through its method `on`, to the sample that `data` selects."""

    study_type = SIMULATION

    def create_source(self, spec: StudySpec, builder: ComponentBuilder) -> SourceInfo:
        template, data = spec.dgp, get_data_section(spec)
        unbound_processes = [builder.build_component(template, cell, "dgp") for cell in spec.cells]
        if not hasattr(unbound_processes[0], "on"):
            raise InputError(
                "This process does not use `data`. Drop one of them, or use experiment=panel."
            )
        selection, data_template = split_settings(data)
        panel = read_selected_panel(selection, builder)
        samples: dict[str, RealSample] = {}
        bound_processes: dict[tuple[int, str], Any] = {}
        processes, settings = [], []
        with ensure_reproducibility():
            for cell, process in zip(spec.cells, unbound_processes, strict=True):
                key = repr(data_settings := bind_template(data_template, cell))
                if key not in samples:
                    samples[key] = build_real_sample(panel, selection, data_settings, "data")
                if (id(process), key) not in bound_processes:
                    bound_processes[id(process), key] = process.on(samples[key].observed)
                processes.append(bound_processes[id(process), key])
                settings.append(bind_template(template, cell) | {"data": data_settings})
        process_definition = builder.build_definition({"dgp": template})
        source = SimulationSource.from_settings(
            processes, settings, spec.seed, not process_definition.plugin_names
        )
        # The hash in `panel.definition` identifies the data, so their location is omitted.
        defining_data = {k: v for k, v in data.items() if k not in ("path", "vintage")}
        all_notes = (
            note for obj in [*samples.values(), *processes] for note in getattr(obj, "notes", ())
        )
        return SourceInfo(
            source=source,
            definition=Definition(
                process_definition.settings | {"data": defining_data | panel.definition},
                process_definition.code | PANEL_CODE_VERSION,
            ),
            trial_range=range(spec.replications),
            shapes=source.shapes,
            notes=list(dict.fromkeys(all_notes)),
        )
