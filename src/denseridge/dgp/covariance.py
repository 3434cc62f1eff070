"""The eigenvalues of the idiosyncratic covariance Σ."""

from abc import abstractmethod

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from denseridge.dgp.component import Component
from denseridge.linalg.arrays import Array


class Covariance(Component):
    """The base class of the idiosyncratic spectra.

    A subclass defines `_shape(p)`, which returns the eigenvalues up to a scale factor.

    Parameters
    ----------
    variance : float or None, default 1.0
        tr Σ/p. None makes tr Σ equal tr Λ'Λ, as it is at full factor strength.

    Examples
    --------
    >>> IdentityCovariance(variance=None).eigenvalues(2, matching=3.0)
    array([3., 3.])
    """

    variance: PositiveFloat | None = 1.0

    def eigenvalues(self, p: int, matching: float) -> Array:
        """Return `p` eigenvalues whose mean is `variance`, or `matching` if that is None."""
        unscaled_eigenvalues = self._shape(p)
        return unscaled_eigenvalues * (
            (matching if self.variance is None else self.variance) / unscaled_eigenvalues.mean()
        )

    def check(self, p: int) -> None:
        """Raise ValueError if this spectrum does not support the dimension `p`."""

    @abstractmethod
    def _shape(self, p: int) -> Array: ...


class IdentityCovariance(Covariance):
    """Equal eigenvalues.

    Parameters
    ----------
    variance : float or None, default 1.0
        tr Σ/p. None makes tr Σ equal tr Λ'Λ, as it is at full factor strength.

    Examples
    --------
    >>> IdentityCovariance(variance=2).eigenvalues(3, matching=1.0)
    array([2., 2., 2.])
    """

    def _shape(self, p: int) -> Array:
        return np.ones(p)


class BaiSilversteinCovariance(Covariance):
    """20% of the eigenvalues are λ, 40% are 3λ and 40% are 10λ.

    Parameters
    ----------
    variance : float or None, default 1.0
        tr Σ/p. None makes tr Σ equal tr Λ'Λ, as it is at full factor strength.

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, Section 4.

    Examples
    --------
    >>> BaiSilversteinCovariance(variance=5.4).eigenvalues(5, matching=1.0)
    array([ 1.,  3.,  3., 10., 10.])
    """

    def _shape(self, p: int) -> Array:
        low_stop, middle_stop = round(0.2 * p), round(0.6 * p)
        return np.repeat([1.0, 3.0, 10.0], [low_stop, middle_stop - low_stop, p - middle_stop])


class SpikedCovariance(Covariance):
    """A few eigenvalues are a multiple of the others, which are equal.

    Parameters
    ----------
    variance : float or None, default 1.0
        tr Σ/p. None makes tr Σ equal tr Λ'Λ, as it is at full factor strength.
    spikes : int, default 3
        The number of spiked eigenvalues.
    height : float, default 10.0
        The ratio of a spiked eigenvalue to the others.

    Examples
    --------
    >>> SpikedCovariance(variance=4, spikes=1).eigenvalues(3, matching=1.0)
    array([10.,  1.,  1.])
    """

    spikes: PositiveInt = 3
    height: PositiveFloat = 10.0

    def check(self, p: int) -> None:
        if self.spikes > p:
            raise ValueError(f"spikes must be at most p = {p}, got {self.spikes}.")

    def _shape(self, p: int) -> Array:
        return np.where(np.arange(p) < self.spikes, self.height, 1.0)
