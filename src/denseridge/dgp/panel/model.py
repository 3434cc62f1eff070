"""A model of one real series on its real predictors: y = lags + factors + Eβ + ε.

E contains the predictors' idiosyncratic parts: their residuals on the intercept, lags and factors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from denseridge.errors import InputError
from denseridge.estimators import settings
from denseridge.estimators.problem import Problem
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.linalg.orthogonal import DEPENDENCE_TOLERANCE

MIN_RESIDUAL_ROWS = 30  # rows required in addition to one per intercept, lag and factor
# The signal-to-noise ratios over which the likelihood is maximised, in steps of 6%.
RATIO_GRID = np.append(0.0, np.geomspace(1e-3, 100, 201))


@dataclass(frozen=True, eq=False)
class Observed:
    """A real sample, prepared as for a forecast one period ahead.

    Attributes
    ----------
    x : array of shape (n, p)
        The standardised predictors, as known in the period before the response.
    y : array of shape (n,)
        The response.
    lags : array of shape (n, q)
        The lags of the response, latest first.
    """

    x: Array
    y: Array
    lags: Array


class SignalStrength(NamedTuple):
    """Estimates of the signal strength. Each array has one entry per response."""

    signal_to_noise: Array  # the sample variance of Eβ divided by the variance of ε
    likelihood_ratio: Array  # twice the log likelihood ratio against β = 0
    prior_ratio: Array  # the expected signal-to-noise ratio under the fitted prior of β


class PanelModel:
    """The restricted maximum likelihood fit, with independent normal entries of β.

    Attributes
    ----------
    contrasts : array of shape (n, m)
        Orthonormal columns, orthogonal to the intercept, lags and factors. Unlike residuals, the
        contrasts of independent errors stay uncorrelated, so their cross-validation has no leakage.
    design : Design
        The contrasts of the predictors that have an idiosyncratic part.
    is_varying : array of bool
        A mask of the predictors in `design`.
    """

    def __init__(self, observed: Observed, n_factors: int | None = None) -> None:
        self.observed = observed
        self.full_design = full_design = Design(observed.x)
        q = observed.lags.shape[1]
        settings.check_factor_count(
            n_factors, settings.MAX_FACTORS, full_design.n, full_design.p, q
        )
        self.n_factors = settings.select_factor_count(
            full_design, n_factors, settings.MAX_FACTORS, q
        )
        problem = Problem(full_design, observed.y, observed.lags, self.n_factors)
        controls = np.vstack([np.ones(full_design.n), problem.controls])
        if full_design.n < len(controls) + MIN_RESIDUAL_ROWS:
            raise InputError(
                f"The sample has {full_design.n} periods, but {q} lags and "
                f"{self.n_factors} factors need at least {len(controls) + MIN_RESIDUAL_ROWS}."
            )
        self.contrasts = scipy.linalg.qr(controls.T)[0][:, len(controls) :]
        predictor_contrasts = self.contrasts.T @ full_design.centred
        self.is_varying = (
            predictor_contrasts.var(axis=0) > DEPENDENCE_TOLERANCE**2 * full_design.variances
        )
        if not self.is_varying.any():
            raise InputError(
                f"The lags and {self.n_factors} factors explain every predictor, which leaves no "
                "signal beyond them. Use fewer factors, or a panel with more series."
            )
        self.design = Design(predictor_contrasts[:, self.is_varying])
        self.response = self.contrasts.T @ observed.y
        if self.response @ self.response <= DEPENDENCE_TOLERANCE**2 * (observed.y @ observed.y):
            raise InputError("The target is constant, or its lags and the factors fit it exactly.")
        self.control_fit = observed.y - self.contrasts @ self.response  # fit on lags and factors
        self._components = self.design.components(self.design.n)

    @cached_property
    def observed_strength(self) -> SignalStrength:
        """The signal strength of the observed response."""
        return self.estimate_strength(self.response[None])

    def estimate_strength(self, responses: Array) -> SignalStrength:
        """Estimate the signal strength of each row of `responses`, which are contrasts."""
        m = self.design.n - 1
        squared_scores = (responses @ self._components.scores.T) ** 2
        total_sum_squares = responses.var(axis=1) * self.design.n
        signal_fractions = self._compute_signal_fractions(RATIO_GRID[:, None])
        residual = np.maximum(
            total_sum_squares[:, None] - squared_scores @ signal_fractions.T,
            1e-15 * total_sum_squares[:, None],
        )
        deviances = m * np.log(residual) - np.log1p(-signal_fractions).sum(axis=1)
        response_indices, best_indices = np.arange(len(responses)), deviances.argmin(axis=1)
        noise_variance = residual[response_indices, best_indices] / m
        best_fractions = signal_fractions[best_indices]
        # The posterior mean of ‖Eβ‖², which depends far less on β's shape than its prior mean.
        fitted_sum_squares = (best_fractions**2 * squared_scores).sum(axis=1)
        signal_sum_squares = fitted_sum_squares + noise_variance * best_fractions.sum(axis=1)
        likelihood_ratio = deviances[:, 0] - deviances[response_indices, best_indices]
        return SignalStrength(
            signal_sum_squares / (m * noise_variance), likelihood_ratio, RATIO_GRID[best_indices]
        )

    def _compute_signal_fractions(self, ratio: float | Array) -> Array:
        """Return the fraction of the response's variance along each component that is signal."""
        eigenvalues = self._components.eigenvalues
        odds = ratio * eigenvalues * (self.design.n / eigenvalues.sum())
        return odds / (1 + odds)

    def compute_error_magnitudes(self, ratio: float) -> Array:
        """Return each period's absolute residual at the prior signal-to-noise `ratio`.

        The residuals are corrected for leverage and scaled to a mean square of 1.
        """
        scores, signal_fractions = self._components.scores, self._compute_signal_fractions(ratio)
        residual = self.contrasts @ (
            self.response - (signal_fractions * (scores @ self.response)) @ scores
        )
        signal_leverage = (self.contrasts @ scores.T) ** 2 @ signal_fractions
        leverage_complement = (self.contrasts**2).sum(axis=1) - signal_leverage
        magnitudes = np.abs(residual) / np.sqrt(
            np.maximum(leverage_complement, DEPENDENCE_TOLERANCE)
        )
        return magnitudes / np.sqrt(np.mean(magnitudes**2))

    @cached_property
    def error_magnitudes(self) -> Array:
        """The result of `compute_error_magnitudes` at the fitted prior ratio."""
        return self.compute_error_magnitudes(float(self.observed_strength.prior_ratio[0]))

    def scale_coefficients(self, beta: Array, signal_to_noise: float | Array) -> Array:
        """Rescale `beta`, or each of its rows, to `signal_to_noise` for errors of variance 1."""
        variance = np.mean((beta @ self.design.X.T) ** 2, axis=-1)
        return beta * np.sqrt(signal_to_noise / variance)[..., None]


def apply_random_signs(rng: np.random.Generator, magnitudes: Array, *leading_shape: int) -> Array:
    """Return `magnitudes` with random signs: a wild bootstrap, which keeps heteroskedasticity."""
    return np.where(rng.random((*leading_shape, len(magnitudes))) < 0.5, -magnitudes, magnitudes)
