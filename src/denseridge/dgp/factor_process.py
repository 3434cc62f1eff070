"""The factor-augmented autoregression of He (2024):

x_t = Λf_t + Γe_t,  e_t = Σ^½ς_t,  y_t = φ'z_t + f_t'θ + e_t'β + ε_t.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from denseridge.contracts import Predictors, Sample, Streams
from denseridge.dgp.autoregression import Autoregression
from denseridge.dgp.beta import Beta, SpikeAndSlab
from denseridge.dgp.component import Component, declares_exact_law
from denseridge.dgp.covariance import BaiSilversteinCovariance, Covariance
from denseridge.dgp.errors import Errors, GarchErrors
from denseridge.dgp.factors import FactorPath, Factors
from denseridge.dgp.loadings import Loadings
from denseridge.dgp.rotation import Rotation
from denseridge.dgp.shocks import Shocks
from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel
from denseridge.linalg.reflections import apply_reflections

BURN_IN = 100
MAX_ROTATION_SIZE = 10_000


@dataclass
class FactorPredictors(Predictors):
    """The predictors and their latent series.

    The latent series start with the burn-in, and their last row is the test point.
    """

    factors: FactorPath
    idiosyncratic: Array
    loadings: Array
    variances: Array  # Σ's diagonal
    rotation: Rotation
    # The expectations at the test point, conditional on all earlier periods.
    expected_factors: Array
    expected_idiosyncratic: Array
    expected_x: Array
    innovation_variances: Array


@dataclass
class FactorTestPoint:
    """The normal distribution of the test point, conditional on all earlier periods."""

    predictors: FactorPredictors
    theta: Array
    beta: Array
    expected_x: Array
    expected_mean: float

    def variance(self, coef: Array) -> float:
        predictors = self.predictors
        return _compute_conditional_variance(
            np.array(coef, np.float64).reshape(1, len(self.beta)),
            self.theta,
            predictors.loadings,
            predictors.factors.innovation_root,
            self.beta,
            *predictors.rotation.reflections.kernel_arguments,
            predictors.rotation.signs,
            predictors.innovation_variances,
        )

    def test_set(self, rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
        predictors = self.predictors
        factor_innovations = (
            rng.standard_normal((rows, len(self.theta))) @ predictors.factors.innovation_root.T
        )
        idiosyncratic_innovations = rng.standard_normal((rows, len(self.beta))) * np.sqrt(
            predictors.innovation_variances
        )
        mean = (
            self.expected_mean
            + factor_innovations @ self.theta
            + idiosyncratic_innovations @ self.beta
        )
        x = (
            self.expected_x
            + factor_innovations @ predictors.loadings.T
            + predictors.rotation.apply_to_rows(idiosyncratic_innovations)
        )
        return x, mean


@kernel
def _compute_conditional_variance(
    coef: Array,
    theta: Array,
    loadings: Array,
    innovation_root: Array,
    beta: Array,
    vectors: Array,
    blocks: Array,
    signs: Array,
    variances: Array,
) -> float:
    """Return the variance of (Λ'coef - θ)'Rz + (Γ'coef - β)'e.

    R is `innovation_root`, z is standard normal, and e has the `variances`. `coef` is overwritten.
    """
    factor_weights, variance = np.empty(len(theta)), 0.0
    for k in range(len(theta)):
        weight = -theta[k]
        for j in range(len(beta)):
            weight += coef[0, j] * loadings[j, k]
        factor_weights[k] = weight
    for column in range(innovation_root.shape[1]):
        weight = 0.0
        for k in range(len(theta)):
            weight += factor_weights[k] * innovation_root[k, column]
        variance += weight * weight
    apply_reflections(vectors, blocks, coef, np.bool_(True))
    for j in range(len(beta)):
        weight = coef[0, j] * signs[j] - beta[j]
        variance += weight * weight * variances[j]
    return variance


class FactorProcess(Component):
    """The factor-augmented autoregression x = Λf + Γe, y = φ'lags + f'θ + e'β + ε.

    Parameters
    ----------
    n, p : int
        The numbers of training rows and of predictors.
    factors : Factors
        The factors f.
    loadings : Loadings
        The loading matrix Λ.
    covariance : Covariance
        The variances of e.
    errors : Errors
        The errors ε.
    beta : Beta
        The idiosyncratic coefficients β.
    shocks : Shocks, optional
        The idiosyncratic terms e before scaling. By default they are independent and normal.
    autoregression : Autoregression, optional
        The lag coefficients φ. By default there are no lags.
    rotation : {"haar", "none"}, default "haar"
        The rotation Γ: uniform on the orthogonal group, which needs p ≤ 10,000, or the identity.
    theta : tuple of float, optional
        The factor coefficients θ. By default each entry is drawn from U(0, 1).
    test_offset : int, default 1
        The test point is row n + `test_offset`.

    References
    ----------
    He (2024), Journal of the American Statistical Association 119, Section 4.

    Examples
    --------
    >>> from denseridge.dgp import beta, covariance, errors, factors, loadings
    >>> process = FactorProcess(
    ...     n=50,
    ...     p=20,
    ...     factors=factors.IndependentFactors(count=2),
    ...     loadings=loadings.GaussianLoadings(),
    ...     covariance=covariance.IdentityCovariance(),
    ...     errors=errors.NormalErrors(),
    ...     beta=beta.Sphere(tau2=1),
    ... )
    >>> process.predictors(Streams(seed=0, unit=0)).x.shape
    (50, 20)
    """

    n: int = Field(ge=2)
    p: PositiveInt
    factors: Factors
    loadings: Loadings
    covariance: Covariance
    errors: Errors
    beta: Beta
    shocks: Shocks = Field(default_factory=Shocks)
    autoregression: Autoregression = Field(default_factory=Autoregression)
    rotation: Literal["haar", "none"] = "haar"
    theta: tuple[float, ...] | None = None
    test_offset: int = Field(default=1, ge=1, le=10_000)

    has_exact_law: ClassVar[bool] = True
    response_fields: ClassVar[tuple[str, ...]] = ("errors", "beta", "theta", "autoregression")

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        if self.rotation == "haar" and self.p > MAX_ROTATION_SIZE:
            raise ValueError(
                f"A Haar rotation needs p×p memory, so p must be at most {MAX_ROTATION_SIZE}, "
                f"got {self.p}. Set dgp.rotation=none."
            )
        factor_count = self.factors.count
        self.loadings.check(factor_count)
        self.covariance.check(self.p)
        if self.theta is not None and len(self.theta) != factor_count:
            raise ValueError(
                f"theta must have one entry per factor ({factor_count}), got {len(self.theta)}."
            )
        if factor_count == 0 and self.covariance.variance is None:
            raise ValueError("dgp.covariance.variance must be set if dgp.factors.count is 0.")
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.n, self.p, len(self.autoregression.coefficients)

    @property
    def notes(self) -> list[str]:
        """A note on which settings do not come from a custom calibration file, if one is used."""
        components = {"the factors' VAR": self.factors, "the loadings' distribution": self.loadings}
        calibrated_names = [
            name
            for name, component in components.items()
            if getattr(component, "calibration", None)
        ]
        if not calibrated_names:
            return []
        lags = list(self.autoregression.coefficients)
        matches_paper = {
            "dgp.p = 120": self.p == 120,
            "dgp.loadings.scale = 10.8": getattr(self.loadings, "scale", None) == 10.8,
            f"the lags' coefficients {lags}": lags == [0.29, 0.07, 0.11],
            "the Haar rotation": self.rotation == "haar",
            "θ from U(0, 1)": self.theta is None,
            "the idiosyncratic spectrum": type(self.covariance) is BaiSilversteinCovariance,
            "the spike-and-slab β": type(self.beta) is SpikeAndSlab,
            "the GARCH errors": type(self.errors) is GarchErrors,
        }
        unchanged_settings = (
            ", ".join(name for name, is_unchanged in matches_paper.items() if is_unchanged)
            or "none"
        )
        return [
            f"The calibration file gives only {' and '.join(calibrated_names)}. "
            f"Settings that are still those of He (2024): {unchanged_settings}. "
            "experiment=panel simulates on a panel's real predictors."
        ]

    def predictors(self, streams: Streams) -> FactorPredictors:
        p, length = self.p, BURN_IN + self.n + self.test_offset
        loadings = self.loadings.draw(streams("loadings"), p, self.factors.count)
        variances = self.covariance.eigenvalues(p, np.sum(loadings**2) / p**self.loadings.strength)
        factors = self.factors.draw(streams("factors"), length)
        idiosyncratic = self.shocks.draw(streams("shocks"), length, p)
        idiosyncratic *= np.sqrt(variances)
        rotation = (
            Rotation.draw_haar(streams("rotation"), p)
            if self.rotation == "haar"
            else Rotation.create_identity(p)
        )
        expected_factors = factors.values[-1] - factors.last_innovation
        expected_idiosyncratic = self.shocks.persistence * idiosyncratic[-2]

        def select_observed_rows(latent: Array, expected: Array) -> Array:
            return np.concatenate([latent[BURN_IN : BURN_IN + self.n], latent[-1:], expected[None]])

        x = select_observed_rows(factors.values, expected_factors) @ loadings.T
        x += rotation.apply_to_rows(select_observed_rows(idiosyncratic, expected_idiosyncratic))
        return FactorPredictors(
            x=x[:-2],
            test_x=x[-2],
            factors=factors,
            idiosyncratic=idiosyncratic,
            loadings=loadings,
            variances=variances,
            rotation=rotation,
            expected_factors=expected_factors,
            expected_idiosyncratic=expected_idiosyncratic,
            expected_x=x[-1],
            innovation_variances=(1 - self.shocks.persistence**2) * variances,
        )

    def response(self, predictors: FactorPredictors, streams: Streams) -> Sample:
        if self.theta is None:
            theta = streams("theta").random(self.factors.count)
        else:
            theta = np.array(self.theta, dtype=float)
        beta = self.beta.draw(streams("beta"), self.p)
        signal = predictors.factors.values.dot(theta) + predictors.idiosyncratic.dot(beta)
        errors = self.errors.draw(streams("errors"), len(signal))
        burn_in_forcing = self._draw_burn_in_forcing(streams, theta, beta, predictors.variances)
        y, lags = self.autoregression.respond(np.concatenate([burn_in_forcing, signal + errors]))
        y, lags = y[len(burn_in_forcing) :], lags[len(burn_in_forcing) :]
        mean = y - errors
        law = None
        if (
            declares_exact_law(
                type(self), type(self.factors), type(self.shocks), type(self.autoregression)
            )
            and self.shocks.df is None
        ):
            expected_mean = mean[-1] - signal[-1] + predictors.expected_factors.dot(theta)
            expected_mean += predictors.expected_idiosyncratic.dot(beta)
            law = FactorTestPoint(
                predictors, theta, beta, predictors.expected_x, float(expected_mean)
            )
        train_rows = slice(BURN_IN, BURN_IN + self.n)
        facts = {
            "tau2": self.beta.tau2,
            "sigma2": self.errors.variance,
            "phi": self.autoregression.coefficients,
            "theta": theta,
            "beta": beta,
            # A rotation spreads each idiosyncratic term over all the predictors.
            "support": beta != 0 if self.rotation == "none" else None,
            "predictors": predictors,
        }
        return Sample(
            y[train_rows], mean[train_rows], mean[-1], lags[train_rows], lags[-1], law, facts
        )

    def _draw_burn_in_forcing(
        self, streams: Streams, theta: Array, beta: Array, variances: Array
    ) -> Array:
        """Draw the additional burn-in that a persistent autoregression needs.

        The predictors are shared between responses, so their burn-in cannot depend on φ.
        """
        length = self.autoregression.burn_in_length - BURN_IN
        if length <= 0:
            return np.empty(0)
        rng = streams("burn-in")
        return (
            self.factors.draw(rng, length).values @ theta
            + np.sqrt(beta**2 @ variances) * self.shocks.draw(rng, length, 1)[:, 0]
            + self.errors.draw(rng, length)
        )
