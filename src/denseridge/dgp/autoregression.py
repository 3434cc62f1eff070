"""The autoregressive dynamics of the response."""

import math
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from denseridge.dgp.component import Component
from denseridge.dgp.recursions import apply_recursion, compute_spectral_radius
from denseridge.linalg.arrays import Array

_MAX_ROOT_MODULUS = 0.9999


class Autoregression(Component):
    """The autoregressive dynamics of the response: y_t = Σ_l φ_l·y_{t-l} + forcing_t.

    Parameters
    ----------
    coefficients : tuple of float, default ()
        φ, latest lag first. The autoregression must be stable. Estimators receive one lag of y
        for each coefficient.

    Examples
    --------
    >>> Autoregression(coefficients=(0.5,)).respond(np.array([1.0, 0.0, 0.0]))[0]
    array([1.  , 0.5 , 0.25])
    """

    coefficients: tuple[float, ...] = ()

    has_exact_law: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check_stability(self) -> Self:
        if self._root > _MAX_ROOT_MODULUS:
            raise ValueError(
                f"The autoregression {list(self.coefficients)} is unstable: its largest root has "
                f"modulus {self._root:.5g}, and must be at most {_MAX_ROOT_MODULUS}."
            )
        return self

    @cached_property
    def _matrices(self) -> Array:
        """The coefficients as 1×1 matrices, for `apply_recursion`."""
        return np.array(self.coefficients, dtype=float).reshape(-1, 1, 1)

    @cached_property
    def _root(self) -> float:
        """The largest modulus of the characteristic roots."""
        return compute_spectral_radius(self._matrices)

    @property
    def burn_in_length(self) -> int:
        """The number of periods after which the effect of the initial zeros decays to 1e-3."""
        return math.ceil(math.log(1e-3) / math.log(self._root)) if self._root else 0

    def respond(self, forcing: Array) -> tuple[Array, Array]:
        """Return y and its lags, latest first, for `forcing` and initial values of zero."""
        q = len(self.coefficients)
        y = np.concatenate([np.zeros(q), forcing])
        apply_recursion(self._matrices, y.reshape(-1, 1))
        lags = np.empty((len(forcing), q))
        for lag in range(q):
            lags[:, lag] = y[q - 1 - lag : -1 - lag]
        return y[q:], lags
