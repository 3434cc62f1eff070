"""A test of sparsity that compares the LASSO with ridge, on the observed and on planted signals."""

from typing import NamedTuple

import numpy as np

from denseridge.contracts import Streams
from denseridge.dgp.panel import planting
from denseridge.dgp.panel.model import PanelModel
from denseridge.dgp.panel.strength import SignalEvidence, compute_p_value
from denseridge.linalg import ridge
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design, Matrix
from denseridge.linalg.folds import partition_rows
from denseridge.linalg.lasso import Lasso, is_wide

# A second partition removes much of the noise from the random assignment to folds.
_FOLD_COUNT, _PARTITION_COUNT = 5, 2
_DRAW_COUNT = 199  # planted signals of each shape
_TAIL_PROBABILITY = 0.025  # the level of the one-sided test of each shape
_MIN_SEPARATION = 0.8
_RELATIVE_PENALTIES = np.geomspace(1, 0.01, 30)
_MAX_PATH_LENGTH = len(_RELATIVE_PENALTIES)
_PATH_MARGIN = 5  # penalties after the optimal one, which span a factor of 2.2


class RidgeLassoComparison:
    """Cross-validation of ridge and the LASSO on the same folds and idiosyncratic parts."""

    def __init__(self, model: PanelModel, streams: Streams) -> None:
        design = Design(model.design.centred / np.sqrt(model.design.variances))
        rng = streams("folds")
        permutations = [rng.permutation(design.n) for _ in range(_PARTITION_COUNT)]
        self._folds = design.folds(
            [
                split
                for permutation in permutations
                for split in partition_rows(permutation, _FOLD_COUNT)
            ]
        )
        self._ridge_validation = ridge.CrossValidation(
            self._folds, ridge.build_penalty_grid(design)
        )
        is_wide_design = is_wide(design.n, design.p)
        self._matrix = Matrix(np.array(design.centred, order="F" if is_wide_design else "C"))
        self._path_length = 2 * _PATH_MARGIN

    def compute_cv_errors(self, response: Array, *, planted: bool = False) -> tuple[float, float]:
        """Return the minimum cross-validated errors of ridge and the LASSO, over the variance.

        Small penalties take most of the time. If `planted` is true, the LASSO path therefore ends
        `_PATH_MARGIN` penalties after the smallest optimal penalty of any planted response so far.
        """
        y = response - response.mean()
        lasso_errors = self._compute_lasso_errors(
            y, self._path_length if planted else _MAX_PATH_LENGTH
        )
        while len(lasso_errors) < (
            required_length := min(int(lasso_errors.argmin()) + 1 + _PATH_MARGIN, _MAX_PATH_LENGTH)
        ):
            self._path_length = required_length
            lasso_errors = self._compute_lasso_errors(y, self._path_length)
        ridge_error = self._ridge_validation.compute_errors(y).min() / y.var()
        lasso_error = lasso_errors.min() / _PARTITION_COUNT / (y @ y)
        # Either method may choose the null model, whose relative error is 1.
        return min(float(ridge_error), 1.0), min(float(lasso_error), 1.0)

    def _compute_lasso_errors(self, y: Array, path_length: int) -> Array:
        lasso = Lasso(self._matrix, y, np.empty((0, len(y))))
        penalties = _RELATIVE_PENALTIES[:path_length] * lasso.max_penalty
        return lasso.sum_squared_errors(self._folds, penalties)

    def compute_log_ratio(self, response: Array, *, planted: bool = False) -> float:
        """Return the logarithm of the LASSO's error divided by ridge's."""
        ridge_error, lasso_error = self.compute_cv_errors(response, planted=planted)
        return float(np.log(lasso_error / ridge_error))


class Comparison(NamedTuple):
    """Log ratios of the LASSO's error to ridge's, for the observed and the planted signals."""

    observed: float
    dense: Array
    sparse: Array

    @property
    def p_dense(self) -> float:
        return compute_p_value(-self.dense, -self.observed)

    @property
    def p_sparse(self) -> float:
        return compute_p_value(self.sparse, self.observed)

    @property
    def separation(self) -> float:
        """The probability that a dense signal has a larger ratio than a sparse one (the AUC)."""
        return float(np.mean(self.dense[:, None] > self.sparse))

    @property
    def verdict(self) -> str:
        rejects_dense = self.p_dense <= _TAIL_PROBABILITY
        rejects_sparse = self.p_sparse <= _TAIL_PROBABILITY
        if self.separation < _MIN_SEPARATION or not (rejects_dense or rejects_sparse):
            return "undecided"
        if rejects_dense and rejects_sparse:
            return "intermediate"
        return "sparse" if rejects_dense else "dense"


def compare_with_planted_signals(
    model: PanelModel,
    cross_validation: RidgeLassoComparison,
    evidence: SignalEvidence,
    streams: Streams,
) -> Comparison:
    """Return the log error ratios of the observed signal and of planted dense and sparse signals.

    The planted strengths are drawn across the confidence interval, because the point estimate may
    be too high.
    """
    rng = streams("shape")
    estimate = np.sqrt(evidence.signal_to_noise)
    standard_error = (estimate - np.sqrt(evidence.lower)) / 2
    signal_scales = np.maximum(estimate + standard_error * rng.standard_normal((_DRAW_COUNT, 1)), 0)
    noise = planting.draw_errors(model, rng, model.error_magnitudes, _DRAW_COUNT)
    dense_ratios, sparse_ratios = (
        np.array(
            [
                cross_validation.compute_log_ratio(y, planted=True)
                for y in signal_scales * draw_signals(model, rng, _DRAW_COUNT) + noise
            ]
        )
        for draw_signals in (planting.draw_dense_signals, planting.draw_sparse_signals)
    )
    return Comparison(
        cross_validation.compute_log_ratio(model.response), dense_ratios, sparse_ratios
    )
