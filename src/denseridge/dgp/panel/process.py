"""Simulated responses on a user's real predictors."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from denseridge.contracts import Predictors, Sample, Streams
from denseridge.dgp.component import Component
from denseridge.dgp.panel.model import Observed, PanelModel, apply_random_signs
from denseridge.dgp.panel.strength import estimate_signal_evidence
from denseridge.estimators.problem import Problem
from denseridge.linalg.arrays import Indices


class PanelProcess(Component):
    """y = lags + factors + Eβ + ε, with everything but β and the signs of ε taken from a panel.

    E contains the idiosyncratic parts of the real predictors. The lags are those of the real
    target. The effects of the lags and factors are estimated by least squares. Each error has the
    magnitude of its period's residual and a random sign. The test set is a random range of
    consecutive periods.

    Parameters
    ----------
    nonzero_share : float, default 1.0
        The share of β's entries that are normal. The others are zero. At least one is non-zero.
    signal_to_noise : float, optional
        The ratio of the variances of Eβ and ε. By default it is the estimate of `diagnose`.
    n_factors : int, optional
        The number of factors. By default IC_p2 of Bai and Ng (2002) chooses it.
    test_share : float, default 0.1
        The share of the periods in the test set.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> observed = Observed(rng.normal(size=(100, 8)), rng.normal(size=100), np.empty((100, 0)))
    >>> PanelProcess(nonzero_share=0.25, signal_to_noise=0.3).on(observed).shape
    (90, 8, 0)
    """

    nonzero_share: float = Field(default=1.0, gt=0, le=1)
    signal_to_noise: NonNegativeFloat | None = None
    n_factors: NonNegativeInt | None = None
    test_share: float = Field(default=0.1, gt=0, le=0.5)

    def on(self, observed: Observed) -> "PlantedPanel":
        """Return this process bound to the sample `observed`.

        Parameters
        ----------
        observed : Observed
            The real predictors, response and lags.
        """
        return PlantedPanel(self, *_fit_panel_model(observed, self.n_factors))


@lru_cache(maxsize=8)
def _fit_panel_model(observed: Observed, n_factors: int | None) -> tuple[PanelModel, float]:
    """Return the model of `observed` and its estimated signal-to-noise ratio."""
    model = PanelModel(observed, n_factors)
    # Fixed streams make the estimate independent of the study's seed.
    return model, estimate_signal_evidence(model, Streams(0, 0)).signal_to_noise


@dataclass
class SplitPredictors(Predictors):
    train: Indices
    test: Indices


@dataclass(frozen=True)
class PlantedPanel:
    """A `PanelProcess` bound to one observed sample."""

    settings: PanelProcess
    model: PanelModel
    estimated_signal_to_noise: float

    response_fields: ClassVar[tuple[str, ...]] = ("nonzero_share", "signal_to_noise", "n_factors")

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        n, p = self.model.observed.x.shape
        return n - max(round(self.settings.test_share * n), 1), p, self.model.observed.lags.shape[1]

    @property
    def notes(self) -> list[str]:
        model = self.model
        ratio_description = "is set by dgp.signal_to_noise; its estimate is"
        if self.settings.signal_to_noise is None:
            ratio_description = "is the estimate,"
        return [
            f"The effects of {self.shape[2]} lags and {model.n_factors} factors, and each period's "
            "size of error, are estimated from the target. The signal-to-noise ratio beyond the "
            f"factors {ratio_description} {self.estimated_signal_to_noise:.3g}."
        ]

    def predictors(self, streams: Streams) -> SplitPredictors:
        x, n = self.model.observed.x, self.shape[0]
        test = streams("test periods").integers(n + 1) + np.arange(len(x) - n)
        train = np.delete(np.arange(len(x)), test)
        return SplitPredictors(x[train], x[test], train, test)

    def response(self, predictors: SplitPredictors, streams: Streams) -> Sample:
        model, ratio = self.model, self.settings.signal_to_noise
        ratio = self.estimated_signal_to_noise if ratio is None else ratio
        sigma2 = np.mean(model.response**2) / (1 + self.estimated_signal_to_noise)
        rng, p, sd = streams("beta"), model.design.p, np.sqrt(sigma2)
        unscaled_beta = rng.standard_normal((p,))
        unscaled_beta[rng.permutation(p)[max(round(self.settings.nonzero_share * p), 1) :]] = 0.0
        beta = np.zeros(len(model.is_varying))
        beta[model.is_varying] = sd * model.scale_coefficients(unscaled_beta, ratio)
        mean = model.control_fit + model.contrasts @ (model.design.X @ beta[model.is_varying])
        y = mean + sd * apply_random_signs(streams("errors"), model.error_magnitudes)
        lags, train, test = model.observed.lags, predictors.train, predictors.test
        true_fit = Problem(model.full_design, mean, lags, model.n_factors).build_fit(beta)
        facts = {
            "sigma2": sigma2,
            "signal_to_noise": ratio,
            "beta": beta,
            "support": beta != 0,
            "coef": true_fit.coef,
            "phi": true_fit.lag_coef,
        }
        return Sample(y[train], mean[train], mean[test], lags[train], lags[test], facts=facts)
