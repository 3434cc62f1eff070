"""Block James–Stein fits on the leading columns of one QR decomposition, and their estimated risks.

docs/block-stein.md derives the formulas. A candidate is a row of block sizes. An empty block has no
effect, so rows are padded with zeros.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from denseridge.contracts import Fit
from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel
from denseridge.linalg.nested_qr import NestedQR

BlockSizes = NDArray[np.int32]


@dataclass
class NestedFits:
    """The least-squares fits of `y` on each number of leading columns of `qr`.

    `tuning_constants` are the blocks' c_k. The lags precede every block and are never shrunk.
    """

    qr: NestedQR
    y: Array
    tuning_constants: Array

    def __post_init__(self) -> None:
        qr = self.qr
        self.coordinates, rss, self.y_mean = qr.project_response(self.y)
        # The next four attributes are indexed by the number of columns after the lags.
        self.rss = rss[qr.q :]
        self.residual_df = qr.n - qr.intercept - np.arange(qr.q, qr.size + 1)
        self._residual_variance = self.rss / self.residual_df
        inflation_numerator = (1 + 1 / qr.n) * (qr.n - 2) if qr.intercept else qr.n - 1
        self._variance_inflation = inflation_numerator / (self.residual_df - 1)

    def compute_shrinkage_factors(self, sizes: BlockSizes) -> Array:
        """Return a_k, the share removed from each block's least-squares fit, per candidate."""
        return _compute_shrinkage_factors(
            sizes, self.tuning_constants, self.rss, self._residual_variance
        )

    def estimate_risks(self, sizes: BlockSizes) -> Array:
        """Return each candidate's estimated risk ρ̂²."""
        return _estimate_risks(
            sizes,
            self.tuning_constants,
            self.rss,
            self._residual_variance,
            self._variance_inflation,
        )

    def estimate_signal_to_noise(self, model_size: int) -> float:
        """Return Leeb and Senitschnig's (Y'Y/n)/σ̂² - 1 for the first `model_size` columns.

        The intercept and the lags are partialled out.
        """
        total_variance, noise_variance = self._residual_variance[[0, model_size]]
        if noise_variance:
            return float(total_variance / noise_variance - 1)
        return np.inf if total_variance else 0.0

    def build_fit(self, sizes: BlockSizes, p: int) -> Fit:
        """Return the fit of one candidate, with coefficients for all p predictors."""
        qr, q = self.qr, self.qr.q
        shrinkage_factors = self.compute_shrinkage_factors(sizes[None])[0]
        retained_shares = np.concatenate([np.ones(q), np.repeat(1 - shrinkage_factors, sizes)])
        column_count = len(retained_shares)
        weights = qr.compute_coefficients(retained_shares * self.coordinates[:column_count])
        coef, center = np.zeros((2, p))
        columns = qr.columns[: column_count - q]
        coef[columns], center[columns] = weights[q:], qr.origin[q:column_count]
        return Fit(
            coef=coef,
            lag_coef=weights[:q],
            intercept=float(self.y_mean - qr.offset[:column_count] @ weights),
            center=center,
            lag_center=qr.origin[:q],
            diagnostics={"model_size": column_count - q},
            details={"shrinkage_factors": shrinkage_factors[sizes > 0]},
        )


@kernel
def _compute_shrinkage_factor(penalty: float, rss_reduction: float) -> float:
    if penalty == 0:
        return 0.0
    return penalty / rss_reduction if rss_reduction > penalty else 1.0


@kernel
def _sum_block_sizes(sizes: BlockSizes, row: int) -> int:
    total = 0
    for k in range(sizes.shape[1]):
        total += sizes[row, k]
    return total


@kernel
def _compute_shrinkage_factors(
    sizes: BlockSizes, constants: Array, rss: Array, variance: Array
) -> Array:
    factors = np.empty(sizes.shape)
    for row in range(len(sizes)):
        noise_variance, start = variance[_sum_block_sizes(sizes, row)], 0
        for k in range(sizes.shape[1]):
            size = sizes[row, k]
            factors[row, k] = _compute_shrinkage_factor(
                constants[k] * size * noise_variance, rss[start] - rss[start + size]
            )
            start += size
    return factors


@kernel
def _estimate_risks(
    sizes: BlockSizes, constants: Array, rss: Array, variance: Array, inflation: Array
) -> Array:
    """Return Σ_jk w_j w_k s²_max(j,k) v_min(j,k) per candidate. `partial_sum` is Σ_j<k w_j v_j."""
    candidate_count, block_count = sizes.shape
    risks = np.empty(candidate_count)
    for row in range(candidate_count):
        noise_variance, start = variance[_sum_block_sizes(sizes, row)], 0
        risk = partial_sum = previous_factor = 0.0
        for k in range(block_count + 1):
            size, factor = 0, 1.0
            if k < block_count and sizes[row, k] > 0:
                size = sizes[row, k]
                factor = _compute_shrinkage_factor(
                    constants[k] * size * noise_variance, rss[start] - rss[start + size]
                )
            weight = factor - previous_factor
            risk += weight * variance[start] * (weight * inflation[start] + 2 * partial_sum)
            partial_sum += weight * inflation[start]
            previous_factor, start = factor, start + size
        risks[row] = risk
    return risks
