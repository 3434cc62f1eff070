"""A regression whose intercept, lags and leading factors are never penalised."""

from typing import Any

import numpy as np

from denseridge.contracts import Fit
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Components, Design
from denseridge.linalg.orthogonal import centre_columns, orthonormalise_rows
from denseridge.linalg.ridge import Ridge


class Problem:
    """A centred regression problem, cached on its design.

    `y` is the centred response, and `controls` is an orthonormal basis of the lags and the
    `n_factors` leading factors. If y has one row per response, so does every result.
    `allow_iterative` is passed to `Design.components` as `alone`. `cache` stores results for other
    estimators that solve the same problem.
    """

    def __init__(
        self,
        design: Design,
        y: Array,
        lags: Array,
        n_factors: int = 0,
        *,
        allow_iterative: bool = False,
    ) -> None:
        self.design = design
        factors = design.components(n_factors, alone=allow_iterative)
        # A cell's estimators run consecutively, and most solve the same problem, so only the
        # most recent response is cached.
        problem_cache: dict[Any, Any] = design.get_or_compute("problems", dict)
        response_key = y.shape, y.tobytes(), lags.tobytes()
        if problem_cache.get("response") != response_key:
            problem_cache.clear()
            problem_cache.update(
                centred=_centre_response_and_lags(design, y, lags), response=response_key
            )
        self.y, self._y_mean, centred_lags, self._lag_means = problem_cache["centred"]
        if id(factors) not in problem_cache:
            problem_cache[id(factors)] = *_build_controls(centred_lags, factors), {}
        self.controls, self._control_coefs, self.cache = problem_cache[id(factors)]

    @property
    def ridge(self) -> Ridge:
        if "ridge" not in self.cache:
            self.cache["ridge"] = Ridge(self.design, self.y, self.controls)
        return self.cache["ridge"]

    def estimate_control_weights(self, coef: Array | None) -> Array:
        """Return the least-squares coefficients of the controls for the residual of `coef`."""
        residual = self.y if coef is None else self.y - coef.dot(self.design.centred.T)
        return residual.dot(self.controls.T)

    def subtract_controls(self, weights: Array | None = None) -> Array:
        """Return the response minus the controls times `weights`, by default least squares."""
        weights = self.estimate_control_weights(None) if weights is None else weights
        return self.y - weights.dot(self.controls)

    def build_fit(
        self, coef: Array | None = None, weights: Array | None = None, /, **diagnostics: Any
    ) -> Fit:
        """Return the `Fit` for the penalised coefficients `coef`, on the scale of the raw data."""
        design = self.design
        weights = self.estimate_control_weights(coef) if weights is None else weights
        lag_mapping, predictor_mapping = self._control_coefs
        if predictor_mapping is not None:
            factor_coef = weights.dot(predictor_mapping)
            coef = factor_coef if coef is None else coef + factor_coef
        elif coef is None:
            coef = np.zeros((*self.y.shape[:-1], design.p))
        return Fit(
            coef=coef if design.scale is None else coef / design.scale,
            lag_coef=weights.dot(lag_mapping),
            intercept=self._y_mean,
            center=design.mean,
            lag_center=self._lag_means.copy(),
            diagnostics=diagnostics,
        )


def _centre_response_and_lags(
    design: Design, y: Array, lags: Array
) -> tuple[Array, Any, Array, Array]:
    """Return the centred y, its mean, the centred lags as rows, and their means."""
    q = lags.shape[1]
    columns = np.concatenate([lags, y.reshape(-1, design.n).T], axis=1, dtype=np.float64)
    centred_columns, means, _ = centre_columns(columns, design.roots)
    y_mean = means.item(q) if y.ndim == 1 else means[q:]
    return centred_columns.T[q:].copy().reshape(y.shape), y_mean, centred_columns.T[:q], means[:q]


def _build_controls(lags: Array, factors: Components) -> tuple[Array, tuple[Array, Array | None]]:
    """Return the controls, and the maps from their weights to lag and predictor coefficients."""
    q = len(lags)
    controls, basis_change = orthonormalise_rows(np.concatenate([lags, factors.scores]))
    predictor_mapping = basis_change[:, q:].dot(factors.directions) if len(factors.scores) else None
    return controls, (basis_change[:, :q].copy(), predictor_mapping)
