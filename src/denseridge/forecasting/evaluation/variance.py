"""Standard errors and tests that allow for serial correlation between dates."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from denseridge.analysis.statistics.estimates import (
    ArrayBlock,
    IndependentStandardErrors,
    StatisticValue,
    convert_variance_to_se,
)

# Added to the horizon. Shorter dependence needs no reduction in the number of cosines.
_PERSISTENCE_LAGS = np.arange(2, 12)


def count_cosines(date_count: np.ndarray, horizon: np.ndarray) -> np.ndarray:
    """Return the number of cosines B = min(0.4·T^⅔, 0.6·T/h), for T dates at horizon h.

    The errors of overlapping forecasts have a flat spectrum only up to the second limit.
    """
    return np.floor(
        np.minimum(0.4 * date_count ** (2 / 3), 0.6 * date_count / horizon) + 1e-9
    ).astype(int)


def count_test_cosines(series: np.ndarray, horizon: int) -> np.ndarray:
    """Return the number of cosines for a test on each (series, date) matrix in `series`.

    A persistent component narrows the flat part of the spectrum, even if noise keeps each
    autocorrelation small. The count therefore falls from `count_cosines` to max(3, T/80), unless an
    upper confidence bound for the mean rank autocorrelation beyond the overlap is below 0.06.
    """
    series_count, date_count = series.shape[-2:]
    max_count = count_cosines(np.array(date_count), np.array(horizon))
    ranks = pd.DataFrame(series.reshape(-1, date_count)).rank(axis=1).to_numpy()
    ranks = ranks.reshape(series.shape) - (date_count + 1) / 2
    products = sum(
        (ranks[..., lag:] * ranks[..., :-lag]).sum((-2, -1)) for lag in horizon + _PERSISTENCE_LAGS
    )
    sum_squares = np.maximum((ranks**2).sum((-2, -1)), 1)
    # Centering biases the autocorrelations by about −h/T, and the overlap adds to their noise.
    autocorrelation = products / (len(_PERSISTENCE_LAGS) * sum_squares) + horizon / date_count
    autocorrelation /= horizon**0.75
    # The series of several methods are dependent, so they count as fewer independent ones.
    se = (len(_PERSISTENCE_LAGS) * date_count * max(series_count - 1, 1) ** 0.5) ** -0.5
    excess = np.maximum(autocorrelation + 3 * se - 0.06, 0)
    min_count = np.minimum(max(3, date_count // 80), max_count)
    return np.maximum(np.ceil(max_count / (1 + 150 * excess)), min_count).astype(int)


def project_on_cosines(terms: np.ndarray, n_cosines: int) -> np.ndarray:
    """Project the last axis of `terms` on the `n_cosines` cosines of lowest frequency.

    Each projection has approximately the variance of the sum of `terms`.
    """
    length = terms.shape[-1]
    angles = np.outer(np.arange(length) + 0.5, np.arange(1, n_cosines + 1)) * np.pi / length
    return terms @ (np.sqrt(2) * np.cos(angles))


class EWCVariance(IndependentStandardErrors):
    """The equal-weighted cosine variance of Lazarus, Lewis, Stock and Watson (2018), with t(B).

    The dates that an estimate uses are treated as consecutive.
    """

    name = "standard error, allowing for serial correlation"

    def compute_degrees_of_freedom(self, estimate: StatisticValue, block: ArrayBlock) -> np.ndarray:
        return count_cosines(estimate.used_count, block["steps_ahead"][..., 0])

    def compute_standard_error(self, estimate: StatisticValue, block: ArrayBlock) -> np.ndarray:
        return self._compute_scale(estimate, block, is_for_test=False)[0]

    def compute_test_scale(
        self, estimate: StatisticValue, block: ArrayBlock
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a standard error and degrees of freedom that also allow for persistence."""
        return self._compute_scale(estimate, block, is_for_test=True)

    def _compute_scale(
        self, estimate: StatisticValue, block: ArrayBlock, is_for_test: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        cosine_counts = self.compute_degrees_of_freedom(estimate, block)
        horizons = np.broadcast_to(block["steps_ahead"][..., 0], cosine_counts.shape)
        variance = np.zeros(cosine_counts.shape)
        is_nonzero = estimate.influence_terms != 0
        rows_by_pattern: dict[tuple[int, int, bytes], list[tuple[int, ...]]] = {}
        for row in np.ndindex(cosine_counts.shape):
            if cosine_counts[row] and is_nonzero[row].any():
                pattern = int(cosine_counts[row]), int(horizons[row]), is_nonzero[row].tobytes()
                rows_by_pattern.setdefault(pattern, []).append(row)
        for (n_cosines, horizon, _), rows in rows_by_pattern.items():
            index = tuple(np.transpose(rows))
            terms = estimate.influence_terms[index][:, is_nonzero[rows[0]]]
            if is_for_test:
                cosine_counts[index] = count_test_cosines(terms[:, None], horizon).clip(
                    1, n_cosines
                )
            is_used = np.arange(n_cosines) < cosine_counts[index][:, None]
            variance[index] = np.mean(project_on_cosines(terms, n_cosines) ** 2, -1, where=is_used)
        return convert_variance_to_se(variance, estimate, cosine_counts > 0), cosine_counts

    def run_two_sided_test(
        self, contrast: StatisticValue, block: ArrayBlock
    ) -> tuple[np.ndarray, np.ndarray]:
        se, cosine_counts = self.compute_test_scale(contrast, block)
        statistic = contrast.value / se
        return statistic, 2 * stdtr(cosine_counts, -abs(statistic))


def compute_autocovariance_test(
    difference: StatisticValue, block: ArrayBlock, taper: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the statistic and p-value of the test of Harvey, Leybourne and Newbold (1997).

    Like R's `dm.test`, it uses h − 1 lags at horizon h, and falls back to h = 1 if the variance is
    not positive. If `taper` is true, the lags have Bartlett weights.
    """
    horizon, date_count = block["steps_ahead"][..., 0], difference.used_count
    terms = np.take_along_axis(
        difference.influence_terms,
        np.argsort(difference.influence_terms == 0, kind="stable"),
        axis=-1,
    )
    variance = lag_zero_variance = np.einsum("...i,...i->...", terms, terms)
    for lag in range(1, min(horizon.max(), terms.shape[-1])):
        weight = (lag < horizon) * (1 - taper * lag / horizon)
        products = np.einsum("...i,...i->...", terms[..., lag:], terms[..., :-lag])
        variance = variance + 2 * weight * products
    has_enough_dates = date_count > horizon
    variance, horizon = (
        np.where(variance > 0, variance, lag_zero_variance),
        np.where(variance > 0, horizon, 1),
    )
    statistic = difference.value / convert_variance_to_se(variance, difference, has_enough_dates)
    statistic *= np.sqrt(
        (date_count + 1 - 2 * horizon + horizon * (horizon - 1) / date_count) / date_count
    )
    return statistic, 2 * stdtr(date_count - 1, -abs(statistic))
