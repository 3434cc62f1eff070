"""The regression errors ε_t."""

from abc import abstractmethod
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from denseridge.dgp.component import Component
from denseridge.dgp.shocks import draw_standardised_t
from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel


class Errors(Component):
    """The base class of the errors, which are martingale differences.

    A subclass defines `_standardised(rng, length)`, which draws a path of long-run variance 1.

    Parameters
    ----------
    variance : float, default 1.0
        The long-run variance σ².

    Examples
    --------
    >>> class Coin(Errors):
    ...     def _standardised(self, rng, length):
    ...         return rng.choice([-1.0, 1.0], length)
    >>> abs(Coin(variance=4).draw(np.random.default_rng(0), 2))
    array([2., 2.])
    """

    variance: PositiveFloat = 1.0

    def draw(self, rng: np.random.Generator, length: int) -> Array:
        return np.sqrt(self.variance) * self._standardised(rng, length)

    @abstractmethod
    def _standardised(self, rng: np.random.Generator, length: int) -> Array: ...


class NormalErrors(Errors):
    """Independent normal errors.

    Parameters
    ----------
    variance : float, default 1.0
        The long-run variance σ².

    Examples
    --------
    >>> NormalErrors().draw(np.random.default_rng(0), 5).shape
    (5,)
    """

    def _standardised(self, rng: np.random.Generator, length: int) -> Array:
        return rng.standard_normal(length)


class StudentErrors(Errors):
    """Independent errors from Student's t, scaled to their variance.

    Parameters
    ----------
    variance : float, default 1.0
        The long-run variance σ².
    df : float, default 5.0
        The degrees of freedom, above 2.

    Examples
    --------
    >>> StudentErrors(df=3).draw(np.random.default_rng(0), 5).shape
    (5,)
    """

    df: float = Field(5.0, gt=2)

    def _standardised(self, rng: np.random.Generator, length: int) -> Array:
        return draw_standardised_t(rng, self.df, length)


class GarchErrors(Errors):
    """ε_t = √h_t·v_t with normal v_t, and h_t = 1 - a - b + a·ε²_{t-1} + b·h_{t-1}, then scaled.

    Parameters
    ----------
    variance : float, default 1.0
        The long-run variance σ².
    a : float, default 0.1
        The weight of the previous squared error.
    b : float, default 0.8
        The weight of the previous variance. a + b must be below 1.

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, Section 4.

    Examples
    --------
    >>> GarchErrors(a=0.2, b=0.7).draw(np.random.default_rng(0), 5).shape
    (5,)
    """

    a: NonNegativeFloat = 0.1
    b: NonNegativeFloat = 0.8

    @model_validator(mode="after")
    def _check_stability(self) -> Self:
        if self.a + self.b >= 1:
            raise ValueError(
                f"The GARCH is unstable: a + b must be below 1, got {self.a + self.b:g}."
            )
        return self

    def _standardised(self, rng: np.random.Generator, length: int) -> Array:
        return _apply_garch_recursion(rng.standard_normal(length), self.a, self.b)


@kernel
def _apply_garch_recursion(shocks: Array, a: float, b: float) -> Array:
    """Scale `shocks` in place by their conditional standard deviations, and return them."""
    variance = 1.0
    for t in range(len(shocks)):
        shocks[t] *= np.sqrt(variance)
        variance = 1.0 - a - b + a * shocks[t] * shocks[t] + b * variance
    return shocks
