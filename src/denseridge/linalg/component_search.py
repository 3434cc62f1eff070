"""Cross-validation of the number of principal components, which are re-estimated in each fold."""

from collections.abc import Sequence

import numpy as np

from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.centred_folds import CentredFold
from denseridge.linalg.jit import kernel
from denseridge.linalg.subsample import Fold


class ComponentSearch:
    """Stores each fold's `max_components` leading scores on all n rows, for reuse by responses."""

    def __init__(self, folds: Sequence[Fold], n: int, max_components: int) -> None:
        self._test_size = sum(fold.test_size for fold in folds)
        self._test_rows = np.concatenate([fold.test for fold in folds])
        self._test_row_counts = np.array([len(fold.test) for fold in folds])
        # Index k is component k, and index 0 is a centred fold's intercept. The rest stay zero.
        regressions = np.zeros((len(folds), max_components + 1, n))
        test_scores = []
        for fold, regression in zip(folds, regressions, strict=True):
            spectrum, values, vectors = fold.compute_eigenpairs(max_components)
            scores, component_slice = np.zeros((max_components + 1, n)), slice(1, len(values) + 1)
            scores[component_slice] = spectrum.predict_rows(vectors, slice(None))
            train_scores = scores[component_slice].take(fold.train, axis=1)
            squared_norms = np.einsum("ij,ij->i", train_scores, train_scores)
            regression[component_slice, fold.train] = train_scores / squared_norms[:, None]
            if isinstance(fold, CentredFold):
                scores[0], regression[0] = fold.roots, fold.mean_weights
            test_scores.append(scores.T[fold.test])
        self._scores, self._regressions = np.concatenate(test_scores), regressions.reshape(-1, n)

    def compute_errors(self, y: Array) -> Array:
        """Return the mean squared validation error of a centred `y` on 0, 1, ... components."""
        slopes = self._regressions.dot(y)
        return (
            _sum_squared_errors(self._scores, slopes, self._test_row_counts, y[self._test_rows])
            / self._test_size
        )


@kernel
def _sum_squared_errors(
    scores: Array, slopes: Array, test_row_counts: Indices, test_y: Array
) -> Array:
    """Return the sum of squared validation errors for each number of components.

    `scores`, `slopes` and `test_y` are concatenated over the folds.
    """
    model_count, row = scores.shape[1], 0
    error_sums = np.zeros(model_count)
    for fold in range(len(test_row_counts)):
        for _ in range(test_row_counts[fold]):
            error = test_y[row]
            for k in range(model_count):
                error -= scores[row, k] * slopes[fold * model_count + k]
                error_sums[k] += error * error
            row += 1
    return error_sums
