"""The training sample of one origin, selected, clipped and scaled using only its rows."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from denseridge.data.cleaning import OUTLIER_IQRS
from denseridge.errors import InputError
from denseridge.forecasting.backtest.cell import Cell
from denseridge.forecasting.backtest.scaling import Scaling, compute_scaling
from denseridge.linalg.arrays import Array, Indices, as_read_only
from denseridge.linalg.design import Design
from denseridge.linalg.folds import BlockedFolds, Split, partition_rows

_EMPTY_MATRIX: Array = np.empty((0, 0))


@dataclass(frozen=True)
class _PreparedSample:
    """All columns of the predictor matrix for one window, shared by targets with the same rows."""

    scaling: Scaling
    missing_counts: Indices
    is_complete: NDArray[np.bool_]
    is_known: NDArray[np.bool_]
    is_usable: NDArray[np.bool_]
    X: Array
    test_x: Array


class Window(Design):
    """The design of one origin, shared by the lag orders that have the same training rows.

    The predictors are prepared when they are first read.

    Parameters
    ----------
    cell : Cell
    origin : int
    rows : array of int
        The training pairs, from `cell.get_training_rows(origin)`.
    seed : int
        The seed of the cross-validation folds.
    start : int, optional
        The first period of the window, if it is later than the cell's settings imply.

    Attributes
    ----------
    y : array of shape (n,)
        The clipped response.
    test_x : array of shape (p,)
        The predictors at the origin.
    used_columns : array of int
        The columns of `history.predictor_matrix` that make up X.
    """

    def __init__(
        self, cell: Cell, origin: int, rows: Indices, seed: int, start: int | None = None
    ) -> None:
        history, horizon = cell.history, cell.settings.horizon
        if cell.settings.shuffle and horizon == 1:
            split = partial(_make_shuffled_folds, origin - 1 - rows, seed)
        else:
            split = partial(_make_blocked_folds, rows, horizon - 1)
        super().__init__(_EMPTY_MATRIX, seed=seed, split=split)
        del self.X, self.p  # the instance attributes would shadow the lazy properties
        self.history, self.horizon, self.rows, self.origin = history, horizon, rows, origin
        self.n = self.size = len(rows)
        self.period_slice = cell.get_window_slice(origin)
        if start is None:
            clip_bounds = cell.get_clip_bounds(origin)
        else:
            self.period_slice = slice(start, self.period_slice.stop)
            clip_bounds = cell.compute_window_bounds(rows[:, None])[0]
        low, high, *self.lag_bounds = clip_bounds.tolist()
        self.y = as_read_only(history.get_response(horizon)[rows + horizon].clip(low, high))

    @cached_property
    def X(self) -> Array:  # type: ignore[override]
        """The standardized predictors, or one column of zeros if no predictor is usable."""
        if len(self.used_columns) == 0:
            return as_read_only(np.zeros((self.n, 1)))
        return self.get_or_compute(
            "X", lambda: as_read_only(self._sample.X.take(self.used_columns, axis=1))
        )

    @cached_property
    def p(self) -> int:
        """The number of columns of X."""
        return max(len(self.used_columns), 1)

    @cached_property
    def test_x(self) -> Array:
        return as_read_only(
            self._sample.test_x[self.used_columns] if len(self.used_columns) else np.zeros(1)
        )

    @cached_property
    def used_columns(self) -> Indices:
        columns = self.history.predictor_columns
        return columns[self._sample.is_usable[columns]]

    @property
    def scaling(self) -> Scaling:
        """The bounds and moments of each column of `history.predictor_matrix`."""
        return self._sample.scaling

    def get_lags(self, lag_count: int) -> tuple[Array, Array]:
        """Return the target's `lag_count` lags at each training row, and those at the origin."""
        origins = np.append(self.rows, self.origin)
        lags = self.history.bridged_steps[origins[:, None] - np.arange(lag_count)].clip(
            *self.lag_bounds
        )
        lags.setflags(write=False)
        return lags[:-1], lags[-1]

    def count_missing_values(self) -> dict[str, int]:
        """Return the number of missing values in the window, by series."""
        return {
            name: int(self._sample.missing_counts[column])
            for name, column in self._get_series_columns().items()
        }

    def get_exclusion_reasons(self) -> dict[str, str]:
        """Return the reason for which each unusable series is left out of X."""
        reasons, sample, history = {}, self._sample, self.history
        for name, column in self._get_series_columns().items():
            if not sample.is_complete[column]:
                period_count = self.period_slice.stop - self.period_slice.start
                reasons[name] = (
                    f"missing in {sample.missing_counts[column]} of {period_count} periods"
                )
            elif not sample.is_known[column]:
                reasons[name] = (
                    f"no value for {history.get_period(self.origin - history.delays[name])}"
                )
            elif not sample.is_usable[column]:
                reasons[name] = "constant in the window"
        return reasons

    def _get_series_columns(self) -> dict[str, int]:
        """Return the column of each series' latest value. These precede the lagged columns."""
        return dict(
            zip(self.history.predictor_names, self.history.predictor_columns.tolist(), strict=False)
        )

    @cached_property
    def _sample(self) -> _PreparedSample:
        history = self.history
        key = (
            self.origin,
            self.period_slice.start,
            self.period_slice.stop,
            self.rows.tobytes(),
            history.max_missing,
        )
        return history.predictor_matrix.sample_cache.get_or_compute(key, self._prepare_sample)

    def _prepare_sample(self) -> _PreparedSample:
        history, period_slice = self.history, self.period_slice
        values = history.predictor_matrix.values
        training_values, origin_values = values[self.rows], values[self.origin]
        scaling = compute_scaling(training_values, OUTLIER_IQRS if history.clips_outliers else None)
        missing_counts = np.isnan(values[period_slice]).sum(axis=0)
        period_count = period_slice.stop - period_slice.start
        is_complete = missing_counts <= history.max_missing * period_count
        is_known = ~np.isnan(origin_values)
        is_usable = is_complete & is_known & scaling.is_varying
        X, test_x = scaling.transform(training_values), scaling.transform(origin_values)
        return _PreparedSample(scaling, missing_counts, is_complete, is_known, is_usable, X, test_x)


def require_window(design: Design, method_name: str) -> Window:
    """Return `design` if it is a `Window`. Otherwise raise an InputError naming `method_name`."""
    if not isinstance(design, Window):
        raise InputError(f"{method_name} requires a backtest, got a simulation.")
    return design


def _make_shuffled_folds(ages: Indices, seed: int, n_splits: int) -> list[Split]:
    """Return random folds whose order of rows does not depend on which rows are missing.

    Each calendar period of the window draws one sort key, whether or not it is a training row.
    """
    sort_keys = np.random.default_rng(seed).random(ages[0] + 1)
    return partition_rows(sort_keys[ages].argsort(), n_splits)


def _make_blocked_folds(rows: Indices, gap: int, n_splits: int) -> list[Split]:
    return list(BlockedFolds(n_splits, gap).split(rows))
