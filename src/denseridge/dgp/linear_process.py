"""The Gaussian linear model of Leeb and Senitschnig: y = x'β + ε with independent rows.

Estimators observe only the first p terms. Conditional on those, the remainder of x'β is normal with
a linear mean. It is drawn as one variable, so the cost does not depend on its number of terms.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from denseridge.contracts import Predictors, Sample, Streams
from denseridge.dgp.coefficients import Coefficients
from denseridge.dgp.component import Component, declares_exact_law
from denseridge.dgp.correlation import Correlation
from denseridge.linalg.arrays import Array


@dataclass
class LinearTestPoint:
    """μ = x'`theta` + an independent part of variance `omitted_variance`, and y = μ + noise."""

    correlation: Correlation
    theta: Array
    omitted_variance: float
    noise_variance: float
    expected_x: Array
    expected_mean: float = 0.0
    # Intermediate results that the measures share between the fits of this sample.
    measure_cache: dict[Any, Array] = field(default_factory=dict)

    def variance(self, coef: Array) -> float:
        coef_error = coef - self.theta
        return self.omitted_variance + float(coef_error @ self.correlation.times(coef_error))

    def test_set(self, rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
        x = self.correlation.draw(rng, rows, len(self.theta))
        return x, x @ self.theta + np.sqrt(self.omitted_variance) * rng.standard_normal(rows)

    def compute_error_products(self, coefs: Array, intercepts: Array) -> Array:
        """Return E[(y − ŷ_j)(y − ŷ_k)] for affine predictions, with one column of `coefs` each."""
        coef_errors = coefs - self.theta[:, None]
        products = coef_errors.T @ self.correlation.times(coef_errors)
        return (
            products
            + np.outer(intercepts, intercepts)
            + (self.omitted_variance + self.noise_variance)
        )


class GaussianLinearProcess(Component):
    """y = x'β + ε with independent normal rows, of which estimators observe the first p terms.

    Parameters
    ----------
    n, p : int
        The numbers of training rows and of predictors.
    coefficients : Coefficients
        The coefficients β, up to their scale.
    correlation : Correlation
        The correlation matrix of x.
    signal : float, default 4.0
        The variance of x'β.
    noise : float, default 1.0
        The variance of ε.

    References
    ----------
    Leeb and Senitschnig, arXiv:1809.04275.

    Examples
    --------
    >>> from denseridge.dgp.coefficients import Decaying
    >>> from denseridge.dgp.correlation import Uncorrelated
    >>> GaussianLinearProcess(n=50, p=20, coefficients=Decaying(), correlation=Uncorrelated()).shape
    (50, 20, 0)
    """

    n: int = Field(ge=2)
    p: PositiveInt
    coefficients: Coefficients
    correlation: Correlation
    signal: NonNegativeFloat = 4.0
    noise: PositiveFloat = 1.0

    has_exact_law: ClassVar[bool] = True
    response_fields: ClassVar[tuple[str, ...]] = ("coefficients", "signal", "noise")

    @model_validator(mode="after")
    def _check_term_count(self) -> Self:
        if self.p > (term_count := len(self.coefficients.values())):
            raise ValueError(
                f"p must be at most the {term_count} terms of dgp.coefficients, got {self.p}."
            )
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.n, self.p, 0

    @cached_property
    def _projection(self) -> tuple[Array, float]:
        """The coefficients and residual variance of the regression of x'β on the first p terms."""
        beta = self.coefficients.values()
        covariances = self.correlation.times(beta)
        observed_covariances = covariances[: self.p] * np.sqrt(self.signal / (beta @ covariances))
        theta = self.correlation.solve(observed_covariances)
        theta.flags.writeable = False
        return theta, max(self.signal - float(theta @ observed_covariances), 0.0)

    @cached_property
    def _support(self) -> NDArray[np.bool_]:
        return self.coefficients.values()[: self.p] * self.signal != 0

    def predictors(self, streams: Streams) -> Predictors:
        x = self.correlation.draw(streams("shocks"), self.n + 1, self.p)
        return Predictors(x[:-1], x[-1])

    def response(self, predictors: Predictors, streams: Streams) -> Sample:
        theta, omitted_variance = self._projection
        mean = np.append(predictors.x @ theta, predictors.test_x @ theta)
        mean += np.sqrt(omitted_variance) * streams("unseen").standard_normal(self.n + 1)
        y = mean[:-1] + np.sqrt(self.noise) * streams("errors").standard_normal(self.n)
        law = None
        if declares_exact_law(type(self), type(self.correlation)):
            law = LinearTestPoint(
                self.correlation, theta, omitted_variance, self.noise, np.zeros(self.p)
            )
        facts = {"sigma2": self.noise, "coef": theta, "support": self._support}
        return Sample(y, mean[:-1], mean[-1], law=law, facts=facts)
