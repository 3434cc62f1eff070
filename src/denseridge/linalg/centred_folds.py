"""Folds that are centred at the means of their own training rows.

After centring on all rows, the validation rows sum to minus the sum of the training rows. With
p ≥ n a fit exploits that, and the validation error is too low. Re-centring a fold is a low-rank
update of its Gram matrix, so the matrix is not copied.

In a weighted design the intercept's column is `roots`, and otherwise it is a column of ones.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy

from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.spectrum import (
    GramSpectrum,
    Rows,
    SingularSpectrum,
    TallSpectrum,
    WideSpectrum,
)
from denseridge.linalg.subsample import Fold

# A column is constant on the training rows if centring leaves less than this fraction of its norm.
_CONSTANT_TOLERANCE = 1e-14


def centre_folds(folds: Sequence[Fold]) -> tuple["CentredFold", ...]:
    """Return a `CentredFold` for each of `folds`, which belong to one design."""
    matrix = folds[0]._matrix
    roots = np.ones(len(matrix.values)) if matrix.roots is None else matrix.roots
    mean_weights = np.zeros((len(folds), len(roots)))
    for fold, weights in zip(folds, mean_weights, strict=True):
        weights[fold.train] = roots[fold.train] / fold.size
    # One product gives all column means. Only a tall fold needs them.
    has_tall_fold = any(fold.is_tall for fold in folds)
    means = mean_weights.dot(matrix.values) if has_tall_fold else mean_weights[:, :0]
    return tuple(
        CentredFold(fold, roots, mean_weights[index], means[index])
        for index, fold in enumerate(folds)
    )


class CentredFold(Fold):
    """A fold whose spectra describe X minus the column `means` of the training rows.

    The product of `mean_weights` with a vector over all rows is its mean on the training rows.
    """

    def __init__(self, fold: Fold, roots: Array, mean_weights: Array, means: Array) -> None:
        super().__init__(fold._matrix, fold.train, fold.test)
        self.roots, self.mean_weights, self._means = roots, mean_weights, means

    def centre_targets(self, targets: Array) -> Array:
        return _subtract_outer(targets, targets.dot(self.mean_weights), self.roots)

    @cached_property
    def _gram_spectrum(self) -> GramSpectrum:
        X, train = self._matrix.values, self.train
        spectrum: GramSpectrum
        if self.is_tall:
            means = self._means
            gram = _subtract_outer(self._matrix.get_column_gram(train), self.size * means, means)
            spectrum = _CentredTallSpectrum(X, train, gram, self.roots, means)
            squared_mean_norm = means.dot(means)
        else:
            products = self._matrix.get_row_products(train)
            mean_products = self.mean_weights.dot(products)
            train_weights = self.mean_weights[train]
            products = _subtract_outer(products, self.roots, mean_products, overwrite=True)
            products = _subtract_outer(
                products, products.dot(train_weights), self.roots[train], overwrite=True
            )
            spectrum = WideSpectrum(X, train, products)
            squared_mean_norm = mean_products.dot(train_weights)
        if self.size * squared_mean_norm <= spectrum.diagonal.sum():
            return spectrum
        # The means exceed the spread of the training rows, so the update lost digits.
        X = self._copy_centred_values()
        train_values = X[train]
        if self.is_tall:
            return TallSpectrum(X, train, train_values.T.dot(train_values))
        return WideSpectrum(X, train, X.dot(train_values.T))

    @cached_property
    def _singular_spectrum(self) -> SingularSpectrum:
        return SingularSpectrum(self._copy_centred_values(), self.train)

    def _copy_centred_values(self) -> Array:
        values = original_values = self._matrix.values
        for _ in range(2):  # The second pass removes the rounding error of the means.
            values = _subtract_outer(values, self.roots, self.mean_weights.dot(values))
        norms, original_norms = (
            np.linalg.norm(matrix[self.train], axis=0) for matrix in (values, original_values)
        )
        values[:, norms <= _CONSTANT_TOLERANCE * original_norms] = 0.0
        return values


class _CentredTallSpectrum(TallSpectrum):
    """The reduction of `gram`, the Gram matrix of X - outer(`roots`, `means`) on `rows`.

    Targets must be centred on `rows`. Their products with X then need no correction.
    """

    def __init__(self, X: Array, rows: Rows, gram: Array, roots: Array, means: Array) -> None:
        super().__init__(X, rows, gram)
        self._roots, self._means = roots, means

    def embed_rows(self, rows: Indices) -> Array:
        centred_rows = _subtract_outer(
            self._X.take(rows, axis=0), self._roots[rows], self._means, overwrite=True
        )
        return self.basis.apply_in_place(centred_rows, True)

    def predict_rows(self, reduced_solutions: Array, rows: Rows) -> Array:
        coef = self.compute_coefficients(reduced_solutions)
        return coef.dot(self._X[rows].T) - np.outer(coef.dot(self._means), self._roots[rows])


def _subtract_outer(matrix: Array, left: Array, right: Array, *, overwrite: bool = False) -> Array:
    """Return `matrix` - outer(`left`, `right`) in C order, without a temporary array."""
    result = matrix if overwrite else matrix.copy()
    return scipy.linalg.blas.dger(-1.0, right, left, a=result.T, overwrite_a=1).T
