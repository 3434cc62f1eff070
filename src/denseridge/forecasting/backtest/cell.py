"""A backtest cell: the origins and training rows of one target, lag order and horizon."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denseridge.data import Panel
from denseridge.data.settings import format_setting
from denseridge.errors import InputError
from denseridge.forecasting.backtest.cache import LRUCache
from denseridge.forecasting.backtest.history import History
from denseridge.forecasting.backtest.scaling import compute_clip_bounds
from denseridge.forecasting.backtest.settings import BacktestSettings
from denseridge.linalg.arrays import Array, Indices

# The number of origins whose clip bounds are computed in one vectorized call.
ORIGIN_BLOCK_SIZE = 32


class Cell:
    """One target, lag order and horizon, and the origins from which it can forecast.

    A training pair is the lags and predictors at one origin, and the response `horizon` periods
    later. It is complete if neither the lags nor the response are missing.

    Parameters
    ----------
    history : History
    settings : BacktestSettings

    Attributes
    ----------
    first_origin : int
        The first origin whose window is long enough.
    """

    def __init__(self, history: History, settings: BacktestSettings) -> None:
        self.history, self.settings = history, settings
        window = math.inf if history.window is None else history.window
        horizon = settings.horizon
        if window < settings.min_training_rows:
            min_setting = format_setting("window", str(settings.min_training_rows))
            raise InputError(
                f"A window of {window} periods is too short for {settings.lags} lags at horizon "
                f"{horizon}. Use at least {min_setting}."
            )
        self._min_window = int(max(min(settings.min_window, window), settings.min_training_rows))
        self._first_row = history.first_index + max(settings.lags - 1, 0)
        self.first_origin = self._first_row + self._min_window - 1 + horizon
        self._has_lags = _mark_complete_lags(history.steps, settings.lags)
        has_response = ~np.isnan(history.get_response(horizon)[horizon:])
        self._is_pair = self._has_lags[:-horizon] & has_response
        self._bounds_cache = LRUCache(1)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The (n, p, q) of the largest window. An estimator that rejects it can fit no window."""
        history = self.history
        row_count = min(history.window or history.last_index, history.last_index)
        return row_count, max(len(history.predictor_columns), 1), self.settings.lags

    def get_window_slice(self, origin: int) -> slice:
        """Return the window of `origin`: the earlier origins whose response is dated up to it."""
        stop = origin - self.settings.horizon + 1
        return slice(max(stop - (self.history.window or stop), self._first_row), stop)

    def get_training_rows(self, origin: int) -> Indices | None:
        """Return the origins of the window's complete pairs, or None if `origin` is unusable."""
        history = self.history
        if not (
            self.first_origin <= origin <= history.last_index
            and history.target.is_valid_origin(origin)
        ):
            return None
        if not (self._has_lags[origin] or self.should_bridge(origin)):
            return None
        window_slice = self.get_window_slice(origin)
        rows = window_slice.start + self._is_pair[window_slice].nonzero()[0]
        min_row_count = max(self.settings.min_training_rows, self._min_window // 2)
        return rows if len(rows) >= min_row_count else None

    def should_bridge(self, origin: int) -> bool:
        """Return whether the lags at `origin` have missing values that are to be interpolated.

        The origin of the target's last value is bridged even if `settings.bridge` is false.
        """
        history = self.history
        return (
            not self._has_lags[origin]
            and (self.settings.bridge or origin == history.last_index)
            and history.target.last_known_index[origin] == origin
            and not np.isnan(
                history.bridged_steps[origin - self.settings.lags + 1 : origin + 1]
            ).any()
        )

    def get_window_rows(self, origins: Indices) -> tuple[Indices, NDArray[np.bool_]]:
        """Return a column of window rows per ascending origin, and a mask of the complete pairs."""
        stops = origins - self.settings.horizon + 1
        rows = stops - np.arange(min(self.history.window or stops[-1], stops[-1]), 0, -1)[:, None]
        clipped_rows = np.maximum(rows, self._first_row)
        return clipped_rows, self._is_pair[clipped_rows] & (rows == clipped_rows)

    def get_clip_bounds(self, origin: int) -> Array:
        """Return the lower and upper clip bound of the response, then those of the lags."""
        block_index, offset = divmod(origin - self.first_origin, ORIGIN_BLOCK_SIZE)
        return self._bounds_cache.get_or_compute(
            block_index, lambda: self._compute_block_bounds(block_index)
        )[offset]

    def _compute_block_bounds(self, block_index: int) -> Array:
        start = self.first_origin + block_index * ORIGIN_BLOCK_SIZE
        origins = np.arange(start, min(start + ORIGIN_BLOCK_SIZE, self.history.last_index + 1))
        return self.compute_window_bounds(*self.get_window_rows(origins))

    def compute_window_bounds(
        self, rows: Indices, is_pair: NDArray[np.bool_] | bool = True
    ) -> Array:
        """Return one row of the four clip bounds for each column of `rows`."""
        history, horizon = self.history, self.settings.horizon
        if not history.clips_outliers:
            return np.tile([-np.inf, np.inf], (rows.shape[1], 2))
        samples = history.get_response(horizon)[rows + horizon], history.steps[rows]
        return np.vstack(
            [compute_clip_bounds(np.where(is_pair, sample, np.nan)) for sample in samples]
        ).T

    def get_actual(self, period: int) -> float:
        """Return the actual value of `period` in the forecast's units, or NaN if it is unknown."""
        history = self.history
        if period > history.last_index:
            return math.nan
        observed = float(history.get_response(self.settings.horizon)[period])
        if history.target.form == "level" and not math.isnan(observed):
            # The file's value is exact, whereas base + change has rounding error.
            return float(history.target.levels[period])
        return observed

    def is_scored(self, period: int) -> bool:
        """Return whether `period` has both a forecast and an actual value."""
        origin = period - self.settings.horizon
        return self.get_training_rows(origin) is not None and not math.isnan(
            self.get_actual(period)
        )

    def make_short_history_error(self, periods_ahead: int) -> InputError:
        """Return the error for a target that ends before `first_origin + periods_ahead`."""
        history, settings = self.history, self.settings
        start_index = int(np.isfinite(history.target.levels).argmax())
        return InputError(
            f"The history of '{settings.target}' is too short: it has "
            f"{history.last_index - start_index + 1} periods, {history.get_period(start_index)} to "
            f"{history.get_period(history.last_index)}, but {settings.lags} lags at horizon "
            f"{settings.horizon} require {self.first_origin + periods_ahead - start_index + 1}."
        )


def _mark_complete_lags(values: Array, lag_count: int) -> NDArray[np.bool_]:
    """Return, for each period, whether none of the latest `lag_count` values is missing."""
    missing_counts = np.cumsum(np.r_[0, np.isnan(values)])
    ends = np.arange(1, len(missing_counts))
    return missing_counts[ends] == missing_counts[np.maximum(ends - lag_count, 0)]


def make_cells(
    panel: Panel,
    cell_settings: Sequence[BacktestSettings],
    shared_cache: dict[Hashable, Any] | None = None,
) -> list[Cell]:
    """Return one cell per entry of `cell_settings`.

    Cells that differ only in lags and horizon share a `History`.

    Parameters
    ----------
    panel : Panel
    cell_settings : sequence of BacktestSettings
    shared_cache : dict, optional
        As in `History`.
    """
    shared_cache = {} if shared_cache is None else shared_cache
    histories: dict[str, History] = {}
    cells = []
    for settings in cell_settings:
        key = repr(settings.model_copy(update={"lags": 0, "horizon": 1}))
        if key not in histories:
            histories[key] = History(panel, settings, shared_cache)
        cells.append(Cell(histories[key], settings))
        histories[key].fit_cache.max_size += 4
    return cells


def find_forecastable_series(
    panel: Panel,
    cell_settings: Sequence[BacktestSettings],
    validate_cells: Callable[[list[Cell]], object],
) -> list[str]:
    """Return the names of the series that are valid targets under all of `cell_settings`.

    Parameters
    ----------
    panel : Panel
    cell_settings : sequence of BacktestSettings
        Their `target` is ignored.
    validate_cells : callable
        Takes the cells of one series, and raises InputError if they are invalid. If no series is
        valid, the first error is raised.
    """
    shared_cache: dict[Hashable, Any] = {}
    errors = {}
    for name in panel.codes:
        target_settings = [
            settings.model_copy(update={"target": name}) for settings in cell_settings
        ]
        try:
            validate_cells(make_cells(panel, target_settings, shared_cache))
        except InputError as error:
            errors[name] = error
    if len(errors) == len(panel.codes):
        raise next(iter(errors.values()))
    return [name for name in panel.codes if name not in errors]
