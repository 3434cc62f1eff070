"""The base class of regressors that accept sample weights and multiple responses."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from denseridge.contracts import Fit
from denseridge.errors import InputError
from denseridge.estimators.base import Regressor
from denseridge.estimators.problem import Problem
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design


class WeightedRegressor(Regressor):
    """A `Regressor` that accepts `sample_weight` and a two-dimensional y."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit the model to X and y.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The predictors, with any `unpenalized` columns among them.
        y : array of shape (n,) or (n, responses)
            Several responses share one factorisation and are tuned separately. Each fitted
            attribute then has a first axis of responses.
        sample_weight : array of shape (n,), optional
            Integer weights are frequencies: a row of weight k counts as k rows. Other weights are
            relative, and are scaled to a mean of 1. Rows of weight 0 are dropped.
        groups : array of shape (n,), optional
            Group labels, passed to a `cv` splitter.

        Returns
        -------
        self
        """
        centres_all_of_x = sample_weight is None and getattr(self, "unpenalized", None) is None
        X, y = self._validate_inputs(
            X, y, multi_output=True, skip_finite_check=centres_all_of_x and bool(self._handles)
        )
        weights = None if sample_weight is None else _normalize_sample_weight(sample_weight, len(X))
        if weights is not None and "weights" not in self._handles:
            raise InputError(
                f"sample_weight is not supported by {type(self).__name__}, which overrides `solve`."
            )
        return self._fit_arrays(X, y, weights, groups)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _solve_for_fit(self, design: Design, y: Array, lags: Array) -> Fit:
        if hasattr(self, "cv") and self._handles and design.n > design.p:
            standardize = getattr(self, "standardize", False)
            (design.standardised() if standardize else design)._prepare_folds(self.cv)
        return self.solve(design, y, lags)

    def _solve_without_predictors(self, design: Design, y: Array, lags: Array) -> Fit:
        return Problem(design, y, lags).build_fit(n_factors=0)


def _normalize_sample_weight(sample_weight: Any, n: int) -> Array:
    """Validate the weights. Return integers unchanged, and scale others to a mean of 1."""
    sample_weight = np.full(n, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise InputError(f"sample_weight must have shape ({n},) to match X, got {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise InputError(
            "sample_weight must be non-negative and not all zero, "
            f"got values from {weights.min():g} to {weights.max():g}."
        )
    # From 2^53 up every float is an integer, so such weights are not treated as frequencies.
    if weights.max() < 2**53 and np.array_equal(weights, weights.round()):
        return weights
    weights = weights / weights.max()
    return weights / weights[weights > 0].mean()
