"""The standardised idiosyncratic terms ς_t."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from denseridge.dgp.component import Component
from denseridge.linalg.arrays import Array


def draw_standardised_t(rng: np.random.Generator, df: float, shape: int | tuple[int, int]) -> Array:
    """Draw from Student's t with `df` degrees of freedom, scaled to variance 1."""
    return rng.standard_t(df, shape) * np.sqrt((df - 2) / df)


class Shocks(Component):
    """The standardised idiosyncratic terms: independent AR(1) columns of variance 1.

    A subclass that overrides `draw(rng, length, p)` has no exact test law, unless it sets
    `has_exact_law = True`. That declares independent normal AR(1) columns of variance 1 with the
    coefficient `persistence`.

    Parameters
    ----------
    persistence : float, default 0.0
        The AR(1) coefficient.
    df : float, optional
        The degrees of freedom of t innovations, above 2. By default they are normal. With t
        innovations the test point is not normally distributed, so there is no `test_risk`.

    Examples
    --------
    >>> Shocks(persistence=0.5).draw(np.random.default_rng(0), 5, 3).shape
    (5, 3)
    """

    persistence: float = Field(default=0.0, gt=-1, lt=1)
    df: float | None = Field(default=None, gt=2)

    has_exact_law: ClassVar[bool] = True

    def draw(self, rng: np.random.Generator, length: int, p: int) -> Array:
        shape = length, p
        shocks = (
            rng.standard_normal(shape)
            if self.df is None
            else draw_standardised_t(rng, self.df, shape)
        )
        if self.persistence:
            shocks[1:] *= np.sqrt(1 - self.persistence**2)
            # `apply_recursion` may use fused multiply-add, which would round differently.
            for t in range(1, length):
                shocks[t] += self.persistence * shocks[t - 1]
        return shocks
