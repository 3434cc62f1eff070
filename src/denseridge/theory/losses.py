"""The pair of losses that every approximation returns, and their common integrand."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Losses:
    """Predictive losses, without the irreducible σ².

    Attributes
    ----------
    test, train : float or array
        The testing and the training loss. They are arrays if the penalty is an array.

    Examples
    --------
    >>> Losses(test=0.6, train=0.4).test
    0.6
    """

    test: Any
    train: Any


def compute_component_loss(
    eigenvalue: Any, shrinkage_factor: Any, tau2: float, scaled_variance: float
) -> Any:
    """Return the squared bias plus the variance along one component, as in (2.10).

    `scaled_variance` is σ²p/n.
    """
    return tau2 * (1 - shrinkage_factor) ** 2 + scaled_variance * shrinkage_factor**2 / eigenvalue
