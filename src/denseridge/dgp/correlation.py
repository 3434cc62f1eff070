"""Toeplitz correlation matrices Σ for the Gaussian linear process. Σ is never materialised."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import scipy
from pydantic import Field

from denseridge.dgp.component import Component
from denseridge.linalg.arrays import Array


class Correlation(Component):
    """The base class of the correlation matrices.

    A subclass defines `first_row(p)` and `draw(rng, n, p)`. It has an exact test law only if it
    sets `has_exact_law = True`. That declares independent normal rows with this matrix.

    Examples
    --------
    >>> AR1Correlation().times(np.array([1.0, 0.0])).round(9)
    array([1. , 0.5])
    """

    @abstractmethod
    def first_row(self, p: int) -> Array: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        """Draw `n` independent rows from N(0, Σ)."""

    def times(self, columns: Array) -> Array:
        """Return Σ @ columns, for a vector or a matrix."""
        return scipy.linalg.matmul_toeplitz(self.first_row(len(columns)), columns)

    def solve(self, vector: Array) -> Array:
        """Return Σ⁻¹ @ vector."""
        return scipy.linalg.solve_toeplitz(self.first_row(len(vector)), vector)


class Uncorrelated(Correlation):
    """Σ = I.

    Examples
    --------
    >>> Uncorrelated().first_row(3)
    array([1., 0., 0.])
    """

    has_exact_law: ClassVar[bool] = True

    def first_row(self, p: int) -> Array:
        return np.eye(1, p)[0]

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        return rng.standard_normal((n, p))

    def times(self, columns: Array) -> Array:
        return columns


class AR1Correlation(Correlation):
    """Σ_ij is `coefficient` to the power of the distance between i and j.

    Parameters
    ----------
    coefficient : float, default 0.5
        The correlation of adjacent predictors, in (-1, 1).

    Examples
    --------
    >>> AR1Correlation().first_row(3)
    array([1.  , 0.5 , 0.25])
    """

    coefficient: float = Field(0.5, gt=-1, lt=1)

    has_exact_law: ClassVar[bool] = True

    def first_row(self, p: int) -> Array:
        return np.power(self.coefficient, np.arange(p))

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        columns = rng.standard_normal((p, n))
        columns[1:] *= np.sqrt(1 - self.coefficient**2)
        for j in range(1, p):
            columns[j] += self.coefficient * columns[j - 1]
        return np.ascontiguousarray(columns.T)


class Equicorrelated(Correlation):
    """Σ_ij = `coefficient` off the diagonal.

    Parameters
    ----------
    coefficient : float, default 0.5
        The common correlation, in [0, 1).

    Examples
    --------
    >>> Equicorrelated().first_row(3)
    array([1. , 0.5, 0.5])
    """

    coefficient: float = Field(0.5, ge=0, lt=1)

    has_exact_law: ClassVar[bool] = True

    def first_row(self, p: int) -> Array:
        return np.where(np.arange(p) == 0, 1.0, self.coefficient)

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Array:
        common = np.sqrt(self.coefficient) * rng.standard_normal((n, 1))
        return common + np.sqrt(1 - self.coefficient) * rng.standard_normal((n, p))
