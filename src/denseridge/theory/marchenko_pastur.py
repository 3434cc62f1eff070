"""The law of Marchenko and Pastur (1967)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from denseridge import validation

# Near p = n the integrands vary on every scale close to the lower edge.
_QUADRATURE_BREAKPOINTS = (*np.geomspace(1e-8, 0.1, 8), *np.linspace(0.3, 3.0, 10))


@dataclass(frozen=True)
class MarchenkoPastur:
    """The limiting spectrum of E'E/n for independent entries (Marchenko and Pastur 1967).

    Parameters
    ----------
    ratio : float
        p/n.
    variance : float, default 1.0
        The variance of the entries.

    Examples
    --------
    >>> law = MarchenkoPastur(ratio=4)
    >>> law.atom, law.support
    (0.75, (1.0, 9.0))
    """

    ratio: float
    variance: float = 1.0

    def __post_init__(self) -> None:
        validation.validate_positive("ratio", self.ratio)
        validation.validate_positive("variance", self.variance)

    @property
    def atom(self) -> float:
        """The mass at zero."""
        return max(0.0, 1 - 1 / self.ratio)

    @property
    def support(self) -> tuple[float, float]:
        """The endpoints of the continuous part."""
        root = math.sqrt(self.ratio)
        return self.variance * (1 - root) ** 2, self.variance * (1 + root) ** 2

    def pdf(self, x: Any) -> Any:
        """Return the density of the continuous part, which integrates to 1 - `atom`.

        Parameters
        ----------
        x : float or array
            The evaluation points.
        """
        x, (low, high) = validation.to_float_array("x", x), self.support
        with np.errstate(divide="ignore", invalid="ignore"):
            density = np.sqrt((high - x) * (x - low)) / (self._normaliser * x)
        return np.where((x <= low) | (x >= high), 0.0, density)[()]

    def cdf(self, x: Any) -> Any:
        """Return the distribution function, including the atom at zero.

        Parameters
        ----------
        x : float or array
            The evaluation points.
        """
        x, (low, high) = validation.to_float_array("x", x), self.support
        clipped_x = np.clip(x, low, high)
        lower_root, upper_root = np.sqrt(clipped_x - low), np.sqrt(high - clipped_x)
        area = (
            lower_root * upper_root
            + (low + high) * np.arctan2(lower_root, upper_root)
            - 2 * math.sqrt(low * high) * np.arctan2(lower_root * high**0.5, upper_root * low**0.5)
        )
        return np.where(x < 0, 0.0, np.clip(self.atom + area / self._normaliser, 0, 1))[()]

    def integrate(self, function: Callable[[float], float]) -> float:
        """Return ∫ function dF over the continuous part, excluding the atom at zero.

        Parameters
        ----------
        function : callable
            A function of one eigenvalue.
        """
        from scipy.integrate import quad

        low, high = self.support

        def evaluate_integrand(angle: float) -> float:
            # This substitution removes the square-root singularities at both edges.
            x = low + (high - low) * math.sin(angle / 2) ** 2
            return function(x) * ((high - low) / 2 * math.sin(angle)) ** 2 / x

        integral = quad(
            evaluate_integrand,
            0,
            math.pi,
            points=_QUADRATURE_BREAKPOINTS,
            limit=500,
            epsabs=0,
            epsrel=1e-9,
        )[0]
        return integral / self._normaliser

    @property
    def _normaliser(self) -> float:
        return 2 * math.pi * self.ratio * self.variance
