"""Idiosyncratic coefficients with a few large entries among many small ones."""

import numpy as np
from pydantic import Field, PositiveInt

from denseridge.dgp.beta import Beta, Sphere
from denseridge.errors import InputError
from denseridge.linalg.arrays import Array


class SparsePlusDense(Beta):
    """A few entries of equal magnitude and random sign, added to a draw from a sphere.

    Parameters
    ----------
    tau2 : float
        E‖β‖², the strength of the idiosyncratic signal.
    sparse_share : float, default 0.5
        The share of `tau2` in the sparse entries.
    count : int, default 3
        The number of sparse entries.

    Examples
    --------
    >>> beta = SparsePlusDense(tau2=1, sparse_share=1).draw(np.random.default_rng(0), 10)
    >>> int(np.count_nonzero(beta))
    3
    """

    sparse_share: float = Field(0.5, ge=0, le=1)
    count: PositiveInt = 3

    def draw(self, rng: np.random.Generator, p: int) -> Array:
        if self.count > p:
            raise InputError(f"count must be at most p = {p}, got {self.count}.")
        beta = Sphere(tau2=self.tau2 * (1 - self.sparse_share)).draw(rng, p)
        magnitude = np.sqrt(self.tau2 * self.sparse_share / self.count)
        sparse_indices = rng.choice(p, self.count, replace=False)
        beta[sparse_indices] += rng.choice([-magnitude, magnitude], self.count)
        return beta
