"""An affine fit as weights on a history's series, which can predict from any origin."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from denseridge.contracts import Fit
from denseridge.forecasting.backtest.history import History
from denseridge.forecasting.backtest.window import Window
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.design import Design

_EMPTY_ARRAY: Array = np.empty(0)
_MISSING_COLUMN = -1


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """The prediction `constant` + Σ `weights` × (clipped input − `centers`).

    A missing input contributes zero. The first `lag_count` terms are the target's steps, latest
    first, which are winsorized if `is_winsorized`. Each other term reads one of the `columns` of
    `history.predictor_matrix`, `shifts` rows before the origin.
    """

    history: History
    constant: float
    weights: Array
    centers: Array
    lower_bounds: Array
    upper_bounds: Array
    lag_count: int
    columns: Indices
    shifts: Indices
    is_winsorized: bool = False

    def get_inputs(self, origins: Indices) -> Array:
        """Return one row of clipped inputs per origin, with NaN for missing values."""
        values = self.history.predictor_matrix.values
        inputs = np.empty((len(origins), len(self.weights)))
        inputs[:, : self.lag_count] = self.history.get_lagged_steps(
            origins, self.lag_count, self.is_winsorized
        )
        if values.size:
            rows = origins[:, None] - self.shifts
            predictor_values = values.take(rows * values.shape[1] + self.columns, mode="clip")
            predictor_values[(rows < 0) | (self.columns == _MISSING_COLUMN)] = np.nan
            inputs[:, self.lag_count :] = predictor_values
        else:
            inputs[:, self.lag_count :] = np.nan
        return inputs.clip(self.lower_bounds, self.upper_bounds, out=inputs)

    def predict(self, origins: Indices) -> Array:
        """Return the predicted response from each origin, bitwise independent of the others."""
        contributions = self.get_inputs(origins)
        contributions -= self.centers
        contributions *= self.weights
        contributions[np.isnan(contributions)] = 0.0
        return self.constant + contributions.sum(axis=1)

    def with_history(self, history: History) -> Self:
        """Return the same terms, bound to the series of the same names in `history`."""
        old_matrix, new_matrix = self.history.predictor_matrix, history.predictor_matrix
        column_indices = {
            key: i
            for i, key in enumerate(zip(new_matrix.series, new_matrix.ages.tolist(), strict=True))
        }
        columns = [
            column_indices.get((old_matrix.series[i], int(old_matrix.ages[i])), _MISSING_COLUMN)
            for i in self.columns
        ]
        return replace(self, history=history, columns=np.array(columns, dtype=np.intp))


class PredictionPath:
    """The predictions of `terms` from each origin before `stop`, computed lazily and cached."""

    def __init__(self, terms: LinearTerms, stop: int) -> None:
        self.terms, self._start, self._values = terms, stop, _EMPTY_ARRAY

    def predict_from(self, origin: int) -> Array:
        """Return the predictions from `origin` and from each later origin."""
        if origin < self._start:
            earlier_predictions = self.terms.predict(np.arange(origin, self._start))
            self._start, self._values = origin, np.concatenate([earlier_predictions, self._values])
        return self._values[origin - self._start :]


class TermsFit(Fit):
    """A fit that reads its inputs from the history and ignores the values of `x` and `lags`.

    It can therefore predict only its window's training rows and origin.
    """

    def __init__(self, path: PredictionPath, window: Window) -> None:
        super().__init__()
        self.path, self._window = path, window
        self.prediction = float(path.predict_from(window.origin)[0])

    def fitted(self, design: Design, lags: Array) -> Array:
        """Return the predictions for the window's training rows."""
        rows = self._window.rows
        return self.path.predict_from(int(rows[0]))[rows - rows[0]]

    def predict(self, x: Array, lags: Array = _EMPTY_ARRAY) -> Array:
        """Return the prediction at the origin or those for the training rows, as `x` selects."""
        if np.array_equal(x, self._window.test_x[None]):
            return np.array([self.prediction])
        if np.array_equal(x, self._window.X):
            return self.fitted(self._window, lags)
        raise ValueError("x must be the predictors at this fit's origin or at its training rows.")


def extract_linear_terms(fit: Fit, window: Window, lag_count: int) -> LinearTerms | None:
    """Return the terms of `fit` in unstandardized units, or None if it is not affine."""
    if isinstance(fit, TermsFit):
        return fit.path.terms
    if fit.coef is None:
        return None

    def broadcast_values(values: Array | None, size: int) -> Array:
        return np.zeros(size) + (0.0 if values is None or np.size(values) == 0 else values)

    used_columns, scaling = window.used_columns, window.scaling
    coef, center = broadcast_values(fit.coef, window.p), broadcast_values(fit.center, window.p)
    # Missing values were imputed by the mean, so each predictor's center must be its mean.
    constant = float(fit.intercept - center @ coef)
    lag_coef = broadcast_values(fit.lag_coef, lag_count)
    lag_means = window.get_lags(lag_count)[0].mean(axis=0)
    constant += float(lag_coef @ (lag_means - broadcast_values(fit.lag_center, lag_count)))
    low, high = (np.full(lag_count, bound) for bound in window.lag_bounds)
    return LinearTerms(
        history=window.history,
        constant=constant,
        weights=np.concatenate([lag_coef, coef[: len(used_columns)] / scaling.scale[used_columns]]),
        centers=np.concatenate([lag_means, scaling.mean[used_columns]]),
        lower_bounds=np.concatenate([low, scaling.lower_bounds[used_columns]]),
        upper_bounds=np.concatenate([high, scaling.upper_bounds[used_columns]]),
        lag_count=lag_count,
        columns=used_columns,
        shifts=np.zeros(len(used_columns), dtype=np.intp),
    )
