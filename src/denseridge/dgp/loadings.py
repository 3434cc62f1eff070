"""The p×r loading matrix Λ."""

from abc import abstractmethod

import numpy as np
from pydantic import Field, PositiveFloat

from denseridge.dgp.calibration import Calibrated
from denseridge.dgp.component import Component
from denseridge.linalg.arrays import Array


class Loadings(Component):
    """The base class of the loadings.

    A subclass defines `_strong(rng, p, count)`, which draws Λ at full strength.

    Parameters
    ----------
    strength : float, default 1.0
        tr Λ'Λ grows as p to this power: 1 gives strong factors, less gives weak ones.

    Examples
    --------
    >>> class Ones(Loadings):
    ...     def _strong(self, rng, p, count):
    ...         return np.ones((p, count))
    >>> Ones(strength=0).draw(None, 4, 1).T
    array([[0.5, 0.5, 0.5, 0.5]])
    """

    strength: float = Field(default=1.0, ge=0, le=1)

    def draw(self, rng: np.random.Generator, p: int, count: int) -> Array:
        return self._strong(rng, p, count) * p ** ((self.strength - 1) / 2)

    def check(self, count: int) -> None:
        """Raise ValueError if these loadings do not support `count` factors."""

    @abstractmethod
    def _strong(self, rng: np.random.Generator, p: int, count: int) -> Array: ...


class GaussianLoadings(Loadings):
    """Independent normal entries.

    Parameters
    ----------
    strength : float, default 1.0
        tr Λ'Λ grows as p to this power: 1 gives strong factors, less gives weak ones.
    variance : float, default 1.0
        The variance of each entry at full strength.

    Examples
    --------
    >>> GaussianLoadings().draw(np.random.default_rng(0), 10, 2).shape
    (10, 2)
    """

    variance: PositiveFloat = 1.0

    def _strong(self, rng: np.random.Generator, p: int, count: int) -> Array:
        return np.sqrt(self.variance) * rng.standard_normal((p, count))


class CalibratedLoadings(Calibrated, Loadings):
    """Independent normal rows with the fitted mean and covariance, rescaled.

    Parameters
    ----------
    scale : float
        E tr Λ'Λ/p at full strength.
    strength : float, default 1.0
        tr Λ'Λ grows as p to this power: 1 gives strong factors, less gives weak ones.
    calibration : Path, optional
        A file from `denseridge calibrate`. By default the fit to FRED-MD of 2021-09.

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, Section 4.

    Examples
    --------
    >>> CalibratedLoadings(scale=10.8).draw(np.random.default_rng(0), 10, 7).shape
    (10, 7)
    """

    scale: PositiveFloat

    def check(self, count: int) -> None:
        calibrated_count = len(self.fitted.loading_mean)
        if count != calibrated_count:
            raise ValueError(
                f"dgp.factors.count must be {calibrated_count} for the calibrated loadings, "
                f"got {count}. Use dgp/loadings=gaussian."
            )

    def _strong(self, rng: np.random.Generator, p: int, count: int) -> Array:
        mean, covariance = self.fitted.loading_mean, self.fitted.loading_covariance
        rows = mean + rng.standard_normal((p, count)) @ np.linalg.cholesky(covariance).T
        return rows * np.sqrt(self.scale / (mean @ mean + np.trace(covariance)))
