"""The fixed coefficients β of the Gaussian linear process, up to their scale."""

from abc import abstractmethod
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from denseridge.dgp.component import Component
from denseridge.linalg.arrays import Array

MAX_TERMS = 10_000_000


class Coefficients(Component):
    """The base class of the linear process's β, up to its scale. A subclass defines `values()`.

    Examples
    --------
    >>> class Three(Coefficients):
    ...     def values(self):
    ...         return np.array([1.0, 1.0, 0.0])
    >>> len(Three().values())
    3
    """

    @abstractmethod
    def values(self) -> Array: ...


class Decaying(Coefficients):
    """β_j ∝ j^−`rate`.

    Parameters
    ----------
    rate : float, default 0.75
        The exponent of the decay.
    terms : int, default 10000
        The number of coefficients, at most ten million.

    Examples
    --------
    >>> Decaying(rate=1, terms=2).values()
    array([1. , 0.5])
    """

    rate: NonNegativeFloat = 0.75
    terms: int = Field(10_000, ge=1, le=MAX_TERMS)

    def values(self) -> Array:
        return np.arange(1.0, self.terms + 1) ** -self.rate


class Blocks(Coefficients):
    """Consecutive blocks of equal coefficients.

    Parameters
    ----------
    sizes : tuple of int
        The number of terms in each block.
    shares : tuple of float
        Each block's share of ‖β‖².

    Examples
    --------
    >>> Blocks(sizes=(1, 4), shares=(1, 1)).values()
    array([1. , 0.5, 0.5, 0.5, 0.5])
    """

    sizes: tuple[PositiveInt, ...]
    shares: tuple[NonNegativeFloat, ...]

    @model_validator(mode="after")
    def _check_blocks(self) -> Self:
        if len(self.sizes) != len(self.shares) or not any(self.shares):
            raise ValueError(
                "shares must have one share for each entry of sizes, and not all zero, "
                f"got shares={list(self.shares)} and sizes={list(self.sizes)}."
            )
        if sum(self.sizes) > MAX_TERMS:
            raise ValueError(f"sizes must sum to at most {MAX_TERMS:,}, got {sum(self.sizes):,}.")
        return self

    def values(self) -> Array:
        return np.repeat(np.sqrt(np.divide(self.shares, self.sizes)), self.sizes)
