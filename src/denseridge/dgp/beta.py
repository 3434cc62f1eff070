"""The idiosyncratic coefficients β."""

from abc import abstractmethod
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from denseridge.dgp.component import Component
from denseridge.linalg.arrays import Array


class Beta(Component):
    """The base class of the idiosyncratic coefficients. A subclass defines `draw(rng, p)`.

    Parameters
    ----------
    tau2 : float
        E‖β‖², the strength of the idiosyncratic signal.

    Examples
    --------
    >>> class Equal(Beta):
    ...     def draw(self, rng, p):
    ...         return np.full(p, np.sqrt(self.tau2 / p))
    >>> Equal(tau2=1).draw(None, 4)
    array([0.5, 0.5, 0.5, 0.5])
    """

    tau2: NonNegativeFloat

    @abstractmethod
    def draw(self, rng: np.random.Generator, p: int) -> Array: ...


class SpikeAndSlab(Beta):
    """Each entry is N(0, `slab`/p) with probability `tau2`/`slab`, and otherwise zero.

    Parameters
    ----------
    tau2 : float
        E‖β‖², the strength of the idiosyncratic signal.
    slab : float, default 5.0
        The `tau2` at which no entry is zero.

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, Section 4.

    Examples
    --------
    >>> bool(SpikeAndSlab(tau2=5).draw(np.random.default_rng(0), 10).all())
    True
    """

    slab: PositiveFloat = 5.0

    @model_validator(mode="after")
    def _check_tau2(self) -> Self:
        if self.tau2 > self.slab:
            raise ValueError(
                f"tau2 must be at most the slab's maximum of {self.slab:g}, got {self.tau2:g}. "
                "Increase dgp.beta.slab, or use dgp/beta=sphere."
            )
        return self

    def draw(self, rng: np.random.Generator, p: int) -> Array:
        values = rng.standard_normal(p) * np.sqrt(self.slab / p)
        return np.where(rng.random(p) < self.tau2 / self.slab, values, 0.0)


class Sphere(Beta):
    """β is uniformly distributed on the sphere ‖β‖² = `tau2`.

    Parameters
    ----------
    tau2 : float
        E‖β‖², the strength of the idiosyncratic signal.

    Examples
    --------
    >>> beta = Sphere(tau2=2).draw(np.random.default_rng(0), 10)
    >>> round(float(beta @ beta), 9)
    2.0
    """

    def draw(self, rng: np.random.Generator, p: int) -> Array:
        direction = rng.standard_normal(p)
        return direction * np.sqrt(self.tau2 / (direction @ direction))
