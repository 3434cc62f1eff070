"""A backtest's source of trials. A trial index is the period forecast, in months since 1970."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from denseridge.contracts import Streams, Truth
from denseridge.forecasting.backtest.cell import Cell
from denseridge.forecasting.backtest.window import Window
from denseridge.linalg.arrays import Array


class BacktestInput(Truth):
    """The trial input of one origin.

    Its `facts` are `base`, `actual` and `floor`, in the forecast's units.
    """

    design: Window

    def __init__(self, cell: Cell, window: Window) -> None:
        history, origin = cell.history, window.origin
        period, y = origin + window.horizon, window.y
        observed = (
            math.nan
            if period > history.last_index
            else history.get_response(window.horizon)[period]
        )
        facts = {
            "base": history.target.get_base_level(origin),
            "actual": cell.get_actual(period),
            "floor": history.target.get_floor(origin),
        }
        lags, test_lags = window.get_lags(cell.settings.lags)
        super().__init__(window, y, lags, y, y, test_lags, float(observed), facts=facts)
        del self.test_x  # the instance attribute would shadow the lazy property

    @cached_property
    def test_x(self) -> Array:  # type: ignore[override]
        """The predictors at the origin."""
        return self.design.test_x


@dataclass(frozen=True)
class BacktestSource:
    """The source of the trial inputs of each date.

    Parameters
    ----------
    cells : sequence of Cell
    seed : int
        The seed of the cross-validation folds.
    include_unobserved : bool, default False
        Whether periods without an actual value have trial inputs too.
    """

    cells: Sequence[Cell]
    seed: int
    include_unobserved: bool = False

    def get_group_index(self, cell: int) -> int:
        """Return the cell's horizon, because cells with the same horizon share an origin."""
        return self.cells[cell].settings.horizon

    def create_input_factory(self, trial_index: int) -> Callable[[int], BacktestInput | None]:
        """Return a function from a cell index to its input for the period `trial_index`.

        The function returns None unless the cell forecasts a period that starts in that month.
        """
        seed = Streams(self.seed, trial_index).integer("folds")
        windows: dict[Hashable, Window] = {}
        trial_inputs: dict[Hashable, BacktestInput] = {}
        current_group: Hashable = None

        def get_trial_input(cell_index: int) -> BacktestInput | None:
            nonlocal current_group
            cell = self.cells[cell_index]
            history, settings = cell.history, cell.settings
            period = history.get_period_index(trial_index)
            origin = period - settings.horizon
            if (
                history.get_trial_index(period) != trial_index
                or (rows := cell.get_training_rows(origin)) is None
            ):
                return None
            if not self.include_unobserved and math.isnan(cell.get_actual(period)):
                return None
            if current_group != (settings.target, settings.horizon):
                # Release the previous group's windows, which are not used again.
                current_group = settings.target, settings.horizon
                windows.clear()
                trial_inputs.clear()
            key = history, cell.get_window_slice(origin).start, rows.tobytes()
            if key not in windows:
                windows[key] = Window(cell, origin, rows, seed)
            if (key, settings.lags) not in trial_inputs:
                trial_inputs[key, settings.lags] = BacktestInput(cell, windows[key])
            return trial_inputs[key, settings.lags]

        return get_trial_input
