"""A recursive wild bootstrap of the hypothesis that there is no signal beyond the factors.

Beside persistent factors, the lags' coefficients are biased downwards. That leaves low-frequency
variation in the residuals, which looks like a signal in persistent predictors. Simulated responses
have the same bias only if they are regressed on their own lags.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denseridge.dgp.panel.model import RATIO_GRID, PanelModel, apply_random_signs
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design

_PILOT_DRAW_COUNT = 50
_BATCH_SIZE = 100  # draws whose Gram matrices are in memory at once


class RecursiveLikelihood:
    """The restricted likelihood of `model`, for paths that each have their own lags.

    A path has the q initial values, followed by the n responses.
    """

    def __init__(self, model: PanelModel) -> None:
        design = model.full_design
        factors = design.components(model.n_factors).scores
        self._basis = np.linalg.qr(np.vstack([np.ones(design.n), factors]).T)[0].T
        predictors = Design(self.remove_factors(design.centred[:, model.is_varying].T).T)
        components = predictors.components(design.n)
        odds = RATIO_GRID[::4, None] * design.n * components.eigenvalues
        odds /= components.eigenvalues.sum()
        self._scores, self._signal_fractions = components.scores, odds / (1 + odds)

    def remove_factors(self, series: Array) -> Array:
        """Return the residuals of `series` on the intercept and factors, along the last axis."""
        return series - (series @ self._basis.T) @ self._basis

    def compute_likelihood_ratios(self, paths: Array) -> Array:
        """Return twice the log likelihood ratio against β = 0 for each row of `paths`."""
        control_count, n = self._basis.shape
        windows = sliding_window_view(paths, n, axis=1)  # the lags, and then the response
        series = self.remove_factors(windows.reshape(-1, n))
        scores = (series @ self._scores.T).reshape(*windows.shape[:2], -1)
        series = series.reshape(windows.shape)
        products = scores[:, :, None] * scores[:, None]
        signal_grams = np.tensordot(self._signal_fractions, products, (1, 3))
        grams = series @ series.swapaxes(1, 2) - signal_grams
        lag_log_determinants = np.linalg.slogdet(grams[..., :-1, :-1])[1]
        log_residuals = np.linalg.slogdet(grams)[1] - lag_log_determinants
        deviances = (n - control_count - windows.shape[1] + 1) * log_residuals
        deviances += lag_log_determinants - np.log1p(-self._signal_fractions).sum(1, keepdims=True)
        return deviances[0] - deviances.min(0)


def simulate_likelihood_ratios(
    model: PanelModel, rng: np.random.Generator, draw_count: int
) -> Array:
    """Simulate likelihood ratios under β = 0, from the fit on the lags and factors."""
    y, lags = model.observed.y, model.observed.lags
    n, q = lags.shape
    likelihood = RecursiveLikelihood(model)
    magnitudes = np.sqrt(np.mean(model.response**2)) * model.compute_error_magnitudes(0.0)

    def fit_lags(lag_rows: Array, response: Array) -> Array:
        return np.asarray(
            np.linalg.lstsq(likelihood.remove_factors(lag_rows).T, response)[0], float
        )

    def draw_paths(coefficients: Array, path_count: int) -> Array:
        # An extreme last period can make the estimate explosive, so roots are scaled to at most 1.
        max_root = np.abs(np.roots([1, *-coefficients])).max(initial=1)
        coefficients = coefficients / max_root ** np.arange(1, q + 1)
        innovations = y - lags @ coefficients
        residuals = likelihood.remove_factors(innovations)
        # Remove the expected noise from the factors' sum of squares, or the lags would vary more.
        factor_fit = innovations - residuals - innovations.mean()
        noise = model.n_factors * (residuals @ residuals) / len(model.response)
        if noise:
            factor_fit *= np.sqrt(1 - noise / max(factor_fit @ factor_fit, noise))
        factor_fit += innovations.mean()
        paths = np.empty((q + n, path_count))
        paths[:q] = lags[0, ::-1, None]
        paths[q:] = (factor_fit + apply_random_signs(rng, magnitudes, path_count)).T
        for period in range(n):
            paths[q + period] += coefficients[::-1] @ paths[period : period + q]
        return np.ascontiguousarray(paths.T)

    # A first bootstrap estimates the bias of the coefficients, as in Kilian (1998).
    estimate = fit_lags(lags.T, y)
    pilot_windows = sliding_window_view(draw_paths(estimate, _PILOT_DRAW_COUNT), n, axis=1)
    pilot_estimates = [fit_lags(windows[:q][::-1], windows[q]) for windows in pilot_windows]
    paths = draw_paths(2 * estimate - np.mean(pilot_estimates, axis=0), draw_count)
    batches = np.split(paths, range(_BATCH_SIZE, draw_count, _BATCH_SIZE))
    return np.concatenate([likelihood.compute_likelihood_ratios(batch) for batch in batches])
