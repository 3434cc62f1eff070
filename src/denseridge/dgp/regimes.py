"""Errors whose unconditional variance changes over time."""

import numpy as np
from pydantic import Field, PositiveInt

from denseridge.dgp.errors import Errors
from denseridge.linalg.arrays import Array


class RegimeErrors(Errors):
    """Normal errors in alternating regimes of low and high variance.

    Parameters
    ----------
    variance : float, default 1.0
        The mean of the two variances. It is also the sample's average variance whenever n is a
        multiple of 2·`spell`.
    contrast : float, default 10.0
        The ratio of the high variance to the low variance.
    spell : int, default 50
        The number of consecutive periods in each regime.

    Examples
    --------
    >>> RegimeErrors(spell=2).draw(np.random.default_rng(0), 8).shape
    (8,)
    """

    contrast: float = Field(10.0, ge=1)
    spell: PositiveInt = 50

    def _standardised(self, rng: np.random.Generator, length: int) -> Array:
        is_high_variance = np.arange(length) // self.spell % 2 == 1
        variances = np.where(is_high_variance, self.contrast, 1.0) * 2 / (1 + self.contrast)
        return np.sqrt(variances) * rng.standard_normal(length)
