"""The latent factors f_t."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy
from pydantic import Field, NonNegativeInt, model_validator

from denseridge.dgp.calibration import Calibrated
from denseridge.dgp.component import Component
from denseridge.dgp.recursions import (
    apply_recursion,
    build_companion_matrix,
    compute_spectral_radius,
)
from denseridge.linalg.arrays import Array


class FactorPath(NamedTuple):
    values: Array  # length × count
    last_innovation: Array
    innovation_root: Array  # a square root R of the innovation covariance RR'


class Factors(Component):
    """The base class of the factors, which are stationary.

    A subclass defines `draw(rng, length)`, which returns a `FactorPath`. It has an exact test law
    only if it sets `has_exact_law = True`. That declares that `last_innovation` is
    `innovation_root` times a standard normal vector that is independent of the earlier periods.

    Parameters
    ----------
    count : int
        The number of factors.

    Examples
    --------
    >>> IndependentFactors(count=2).draw(np.random.default_rng(0), 5).innovation_root
    array([[1., 0.],
           [0., 1.]])
    """

    count: NonNegativeInt

    @abstractmethod
    def draw(self, rng: np.random.Generator, length: int) -> FactorPath: ...


class IndependentFactors(Factors):
    """Mutually independent factors, each an AR(1) of variance 1.

    Parameters
    ----------
    count : int
        The number of factors.
    persistence : float, default 0.0
        The AR(1) coefficient.

    Examples
    --------
    >>> IndependentFactors(count=2).draw(np.random.default_rng(0), 5).values.shape
    (5, 2)
    """

    persistence: float = Field(default=0.0, gt=-1, lt=1)

    has_exact_law: ClassVar[bool] = True

    def draw(self, rng: np.random.Generator, length: int) -> FactorPath:
        scale = np.sqrt(1 - self.persistence**2)
        values = rng.standard_normal((length, self.count))
        values[1:] *= scale
        last_innovation = values[-1].copy()
        apply_recursion(self.persistence * np.eye(self.count)[None], values)
        return FactorPath(values, last_innovation, scale * np.eye(self.count))


class CalibratedFactors(Calibrated, Factors):
    """The fitted VAR, started from its stationary distribution.

    Parameters
    ----------
    count : int
        The number of factors, which must match the calibration.
    calibration : Path, optional
        A file from `denseridge calibrate`. By default the fit to FRED-MD of 2021-09.

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, Section 4.

    Examples
    --------
    >>> CalibratedFactors(count=7).draw(np.random.default_rng(0), 5).values.shape
    (5, 7)
    """

    has_exact_law: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check_calibration(self) -> Self:
        calibrated_count = len(self.fitted.loading_mean)
        if self.count != calibrated_count:
            raise ValueError(
                f"count is {self.count}, but the calibration has {calibrated_count} factors. "
                "For another number use dgp/factors=iid with dgp/loadings=gaussian."
            )
        radius = compute_spectral_radius(self.fitted.var_coefficients)
        if radius >= 1:
            raise ValueError(
                "The calibrated VAR is unstable: its spectral radius must be below 1, "
                f"got {radius:.5g}."
            )
        return self

    @cached_property
    def _roots(self) -> tuple[np.ndarray, np.ndarray]:
        """The Cholesky factors of the covariances of one innovation and of the stacked state."""
        transition = build_companion_matrix(self.fitted.var_coefficients)
        shock_covariance = np.zeros_like(transition)
        shock_covariance[: self.count, : self.count] = self.fitted.innovation_covariance
        state_covariance = scipy.linalg.solve_discrete_lyapunov(transition, shock_covariance)
        innovation_root = np.linalg.cholesky(self.fitted.innovation_covariance)
        return innovation_root, np.linalg.cholesky(state_covariance)

    def draw(self, rng: np.random.Generator, length: int) -> FactorPath:
        innovation_root, state_root = self._roots
        stacked_state = state_root @ rng.standard_normal(len(state_root))
        initial_state = stacked_state.reshape(-1, self.count)[::-1]
        innovations = rng.standard_normal((length, self.count)) @ innovation_root.T
        values = np.concatenate([initial_state, innovations])
        apply_recursion(self.fitted.var_coefficients, values)
        return FactorPath(values[len(initial_state) :], innovations[-1], innovation_root)
