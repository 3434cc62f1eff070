"""The default forecast: an average of four Bayesian regressions, which is linear and needs no seed.

Its constants were chosen on the odd-numbered series of FRED-MD. Durations are in years, so that
they also apply to quarterly data.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from denseridge.contracts import Fit
from denseridge.forecasting.backtest.history import WINSORIZE_IQRS, History
from denseridge.forecasting.backtest.linear_terms import LinearTerms, PredictionPath, TermsFit
from denseridge.forecasting.backtest.scaling import Scaling, compute_scaling
from denseridge.forecasting.backtest.window import require_window
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.design import Design
from denseridge.validation import check_count

_MIN_MEMORY = 24  # periods
_LOOKBACK_YEARS = 10  # the longest lag of the target
_HALF_LIFE_YEARS = 20  # of the row weights in the long sample
# Prior variances: of lag k's coefficient times k⁴, of a seasonal lag's and of a moving average's.
_LAG_VARIANCE, _SEASONAL_VARIANCE, _AVERAGE_VARIANCE = 1.0, 0.002, 0.1
# Monthly decay rates: of the target's moving averages, its volatility and the predictor filter.
_AVERAGE_DECAYS, _VOLATILITY_DECAY, _FILTER_DECAY = (0.5, 0.8, 0.92, 0.98), 0.85, 0.4
# Added to the normalized volatility, so that it stays positive while a series is constant.
_VOLATILITY_OFFSET = 0.1
_PENALTIES = np.append(np.geomspace(0.1, 100, 8), np.inf)
_LONG_SAMPLE_WEIGHT = 2 / 3  # the recent sample has the remaining weight
_EPSILON = 1e-9


@dataclass(frozen=True)
class Blend:
    """The mean of shrunk regressions with and without the panel, on a long and a recent sample.

    Each regression has the target's lags and moving averages, under a prior that tightens with
    the lag (Doan, Litterman and Sims, 1984). The regressions without the panel give periods
    of low volatility more weight. Those with it average ridge fits over the penalty, weighted by
    marginal likelihood. The recent sample is the backtest's window. Weights are estimated at the
    end of each year and applied to the latest data at every origin. Blend ignores the `lags`
    setting.

    It works in backtests and forecasts only. Its config is `blend`.

    Parameters
    ----------
    memory : int, optional
        The maximum number of training periods in the long sample. By default there is no limit.

    Examples
    --------
    >>> Blend(memory=360).memory
    360
    """

    memory: int | None = None
    version: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if self.memory is not None:
            check_count("memory", self.memory, minimum=_MIN_MEMORY)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        """Return the fit for a backtest's window.

        Parameters
        ----------
        design : Design
            The window, whose history Blend reads.
        y, lags : array
            Not used.
        """
        window = require_window(design, "Blend")
        history, horizon = window.history, window.horizon
        estimation_index = get_estimation_period(history, horizon, window.origin)

        def build_path() -> PredictionPath:
            stop = min(estimation_index + history.periods_per_year, history.last_index + 1)
            prediction_path = PredictionPath(
                _estimate_terms(history, horizon, estimation_index, self.memory), stop
            )
            prediction_path.predict_from(estimation_index)
            return prediction_path

        return TermsFit(
            history.fit_cache.get_or_compute((self, horizon, estimation_index), build_path),
            window,
        )


def get_estimation_period(history: History, horizon: int, origin: int) -> int:
    """Return the index of the last period whose data enter the weights used at `origin`.

    This is the end of the latest complete year, or `origin` if there are too few data by then.
    """
    period_of_year = history.get_trial_index(origin) % 12 // history.months_per_period + 1
    year_end = origin - period_of_year % history.periods_per_year
    outcomes = history.get_response(horizon)[history.first_index + horizon : max(year_end + 1, 0)]
    has_enough_data = np.count_nonzero(~np.isnan(outcomes)) >= history.default_window // 2
    return year_end if has_enough_data else origin


def _estimate_terms(history: History, horizon: int, end: int, memory: int | None) -> LinearTerms:
    """Estimate the blended regression from the data known at period `end`."""
    raw_outcomes = history.get_response(horizon)[: end + 1]
    rows = history.first_index + np.flatnonzero(
        ~np.isnan(raw_outcomes[history.first_index + horizon :])
    )
    rows = rows[-(memory or len(rows)) :]
    start = int(rows[0])
    target_features = history.fit_cache.get_or_compute(
        ("target_features", start, end), lambda: _build_target_features(history, start, end)
    )
    outcomes = history.target.aggregate_steps(history.winsorized_steps[: end + 1], horizon)
    # A sum is rescaled to a mean, because the priors are calibrated for means.
    response_scale = target_features.scale * (horizon if history.target.form == "cumulative" else 1)
    level = float(
        history.target.aggregate_steps(np.full(horizon, target_features.center), horizon)[-1]
    )
    y = (
        np.where(np.isnan(outcomes), raw_outcomes, outcomes)[rows + horizon] - level
    ) / response_scale
    Xy = np.column_stack([target_features.features[rows - start], y])
    precision_weights = target_features.volatility[rows + horizon - start] ** -2

    coef, constant, panel_fits = np.zeros(target_features.features.shape[1]), 0.0, []
    for weights, taps, sample_weight in _define_samples(history, rows, memory):
        sample = slice(-len(weights), None)
        precision_weighted = _apply_row_weights(Xy[sample], weights * precision_weights[sample])
        gram = precision_weighted.T @ precision_weighted
        penalty = _compute_prior_precision(
            gram, len(precision_weighted), target_features.is_shrunk, horizon
        )
        univariate_coef = np.linalg.solve(gram[:-1, :-1] + penalty, gram[:-1, -1])

        factors = _get_factors(history, rows[sample], weights, taps, end)
        weighted_Xy = _apply_row_weights(Xy[sample], weights)
        target_coef, slopes, unexplained_share = _fit_averaged_ridge(
            weighted_Xy, factors, target_features.is_shrunk, horizon
        )
        # The two fits have equal weights if the panel explains nothing. The panel's weight grows
        # with its fit, because halving a strong signal would increase the error.
        panel_weight = sample_weight / (1 + unexplained_share**2)
        coef += panel_weight * target_coef + (sample_weight - panel_weight) * univariate_coef
        constant -= panel_weight * float(slopes @ factors.offsets)
        panel_fits.append((factors, panel_weight * response_scale * slopes))
    basis = _build_lag_basis(history.periods_per_year)
    constant += coef[~target_features.is_shrunk].sum()
    lag_weights = basis @ coef[target_features.is_shrunk] * (response_scale / target_features.scale)
    return _build_terms(
        history, level + response_scale * constant, lag_weights, target_features.center, panel_fits
    )


def _define_samples(
    history: History, rows: Indices, memory: int | None
) -> list[tuple[Array, Array, float]]:
    """Return the row weights, filter taps and blend weight of the long and the recent sample."""
    recent_window = history.window or history.default_window
    if memory is not None and recent_window >= memory:
        recent_window = history.default_window
    discounts = 0.5 ** ((rows[-1] - rows) / (_HALF_LIFE_YEARS * history.periods_per_year))
    quarter_taps = _FILTER_DECAY ** np.arange(history.periods_per_year // 4, dtype=np.float64)
    return [
        (discounts, quarter_taps, _LONG_SAMPLE_WEIGHT),
        (np.ones(min(recent_window, len(rows))), quarter_taps[:1], 1 - _LONG_SAMPLE_WEIGHT),
    ]


@dataclass(frozen=True)
class _TargetFeatures:
    """The target's regressors and volatility, with a row for each period of the long sample."""

    center: float
    scale: float
    features: Array
    is_shrunk: np.ndarray  # false for the intercept
    volatility: Array


def _build_target_features(history: History, start: int, end: int) -> _TargetFeatures:
    basis = _build_lag_basis(history.periods_per_year)
    lags = history.get_lagged_steps(np.arange(start, end + 1), len(basis), winsorized=True)
    # A differenced target has no intercept, because its moving averages capture any drift.
    has_intercept = not history.target.is_differenced
    center = float(np.nanmean(lags[:, 0])) if has_intercept else 0.0
    lags -= center
    lags[np.isnan(lags)] = 0.0
    scale = float(np.sqrt(np.mean(lags[:, 0] ** 2))) or 1.0
    features = np.column_stack([np.ones((len(lags), int(has_intercept))), lags @ (basis / scale)])
    absolute_changes = np.abs(lags[:, 0] - lags[:, 1])
    decay = _VOLATILITY_DECAY**history.months_per_period
    kernel = (1 - decay) * decay ** np.arange(len(basis))
    excess_volatility = np.convolve(
        absolute_changes / (absolute_changes.mean() or 1.0) - 1, kernel
    )[: len(absolute_changes)]
    is_shrunk = np.arange(features.shape[1]) >= has_intercept
    return _TargetFeatures(
        center, scale, features, is_shrunk, 1 + excess_volatility + _VOLATILITY_OFFSET
    )


@cache
def _build_lag_basis(periods_per_year: int) -> Array:
    """Return the lags and moving averages as columns of lag weights, scaled to a unit prior."""
    ages = np.arange(_LOOKBACK_YEARS * periods_per_year)
    lags = np.array([*range(1, periods_per_year + 1), 2 * periods_per_year])
    variances = _LAG_VARIANCE / lags**4 + _SEASONAL_VARIANCE * (lags % periods_per_year == 0)
    averages = (np.array(_AVERAGE_DECAYS) ** (12 // periods_per_year)) ** ages[:, None]
    averages *= np.sqrt(_AVERAGE_VARIANCE) / averages.sum(axis=0)
    return np.hstack([(ages[:, None] == lags - 1) * np.sqrt(variances), averages])


@dataclass(frozen=True)
class _Factors:
    """All principal components of a sample's filtered predictors, shared between targets."""

    columns: Indices
    scaling: Scaling
    taps: Array  # the filter's weights on each column's latest values
    offsets: Array  # the filtered columns' weighted means
    scores: Array  # orthonormal, on the weighted rows
    directions: Array  # maps the filtered columns to the scores
    shrinkage_factors: Array  # multiply each component's least-squares fit, by penalty
    complexity: Array  # each penalty's term in the deviance


def _get_factors(
    history: History, rows: Indices, weights: Array, taps: Array, end: int
) -> _Factors:
    key = end, rows.tobytes(), weights.tobytes(), len(taps), history.max_missing
    return history.predictor_matrix.factor_cache.get_or_compute(
        key, lambda: _compute_factors(history, rows, weights, taps, end)
    )


def _compute_factors(
    history: History, rows: Indices, weights: Array, taps: Array, end: int
) -> _Factors:
    values, periods_per_year = history.predictor_matrix.values, history.periods_per_year
    training_values = values[rows]
    scaling = compute_scaling(training_values, WINSORIZE_IQRS if history.clips_outliers else None)
    is_complete = np.isnan(training_values).mean(axis=0) <= history.max_missing
    is_current = ~np.isnan(values[max(end + 1 - periods_per_year, 0) : end + 1]).all(axis=0)
    columns = np.flatnonzero(scaling.is_varying & is_complete & is_current)
    first_row = rows[0] - len(taps) + 1
    standardized = scaling.transform(values[max(first_row, 0) : rows[-1] + 1]).take(columns, axis=1)
    standardized = np.vstack([np.zeros((max(-first_row, 0), len(columns))), standardized])
    X = sum(tap * standardized[rows - first_row - age] for age, tap in enumerate(taps))
    offsets, scales = np.average(X, axis=0, weights=weights), np.maximum(np.std(X, axis=0), 0.1)
    X = _apply_row_weights((X - offsets) / scales, weights)
    is_wide = X.shape[1] > len(X)
    eigenvalues, eigenvectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    is_positive = eigenvalues > _EPSILON * eigenvalues.max(initial=0.0)
    eigenvalues, eigenvectors = eigenvalues[is_positive], eigenvectors[:, is_positive]
    directions = (
        X.T @ (eigenvectors / eigenvalues) if is_wide else eigenvectors / np.sqrt(eigenvalues)
    )
    # The prior favours the leading components more than a plain ridge does.
    signal_variances = eigenvalues**2 / len(X) * len(eigenvalues) / (eigenvalues.sum() or 1.0)
    ratios = signal_variances / _PENALTIES[:, None]
    return _Factors(
        columns=columns,
        scaling=scaling,
        taps=taps,
        offsets=offsets,
        scores=eigenvectors if is_wide else X @ directions,
        directions=directions / scales[:, None],
        shrinkage_factors=ratios / (1 + ratios),
        complexity=np.log1p(ratios).sum(axis=1),
    )


def _apply_row_weights(matrix: Array, weights: Array) -> Array:
    return matrix * np.sqrt(weights / weights.mean())[:, None]


def _compute_prior_precision(
    gram: Array, row_count: int, is_shrunk: np.ndarray, horizon: int
) -> Array:
    """Return the prior precision matrix, in units of the error variance.

    It is multiplied by `horizon`, because overlapping outcomes carry 1/horizon of the information.
    """
    unit_prior = np.diag(is_shrunk.astype(float))
    explained_ss = gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1] + unit_prior, gram[:-1, -1])
    return unit_prior * horizon * max((gram[-1, -1] - explained_ss) / row_count, _EPSILON)


def _fit_averaged_ridge(
    Xy: Array, factors: _Factors, is_shrunk: np.ndarray, horizon: int
) -> tuple[Array, Array, float]:
    """Fit ridge regressions of the last column of `Xy`, averaged over the panel's penalty.

    Returns the posterior mean coefficients of the target's features, those of the panel, and the
    fraction of the error variance that the panel leaves unexplained, computed from the deviances.
    """
    gram, row_count = Xy.T @ Xy, len(Xy)
    projections = factors.scores.T @ Xy
    # With the panel's coefficients integrated out, each penalty leaves a small regression.
    grams = gram - projections.T @ (factors.shrinkage_factors[:, :, None] * projections)
    precisions = grams[:, :-1, :-1] + _compute_prior_precision(gram, row_count, is_shrunk, horizon)
    coefs = np.linalg.solve(precisions, grams[:, :-1, -1:])[..., 0]
    rss = grams[:, -1, -1] - (coefs * grams[:, :-1, -1]).sum(axis=1)
    deviances = (row_count - 1) * np.log(np.maximum(rss, _EPSILON))
    deviances += factors.complexity + np.linalg.slogdet(precisions)[1]
    posterior_weights = np.exp((deviances.min() - deviances) / (2 * horizon))
    posterior_weights /= posterior_weights.sum()
    components = factors.shrinkage_factors * (projections[:, -1] - coefs @ projections[:, :-1].T)
    unexplained_share = float(np.exp((deviances.min() - deviances[-1]) / (row_count * horizon)))
    return (
        posterior_weights @ coefs,
        factors.directions @ (posterior_weights @ components),
        unexplained_share,
    )


def _build_terms(
    history: History,
    constant: float,
    lag_weights: Array,
    center: float,
    panel_fits: list[tuple[_Factors, Array]],
) -> LinearTerms:
    infinite_bounds = np.full(len(lag_weights), np.inf)
    lag_centers = np.full_like(lag_weights, center)
    term_arrays = [np.array([lag_weights, lag_centers, -infinite_bounds, infinite_bounds])]
    columns, shifts = [], []
    for factors, slopes in panel_fits:
        used_columns, scaling = factors.columns, factors.scaling
        centers_and_bounds = [
            values[used_columns]
            for values in (scaling.mean, scaling.lower_bounds, scaling.upper_bounds)
        ]
        for age, tap in enumerate(factors.taps):
            weights = tap * slopes / scaling.scale[used_columns]
            term_arrays.append(np.array([weights, *centers_and_bounds]))
            columns.append(used_columns)
            shifts.append(np.full(len(used_columns), age))
    weights, centers, low, high = np.hstack(term_arrays)
    return LinearTerms(
        history=history,
        constant=constant,
        weights=weights,
        centers=centers,
        lower_bounds=low,
        upper_bounds=high,
        lag_count=len(lag_weights),
        columns=np.concatenate(columns),
        shifts=np.concatenate(shifts),
        is_winsorized=True,
    )
