"""Row subsets of a centred matrix, each with cached factorisations."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from denseridge.errors import InputError
from denseridge.linalg.arrays import Array, Indices, as_read_only
from denseridge.linalg.folds import Split
from denseridge.linalg.spectrum import (
    GramSpectrum,
    Rows,
    SingularSpectrum,
    Spectrum,
    TallSpectrum,
    WideSpectrum,
)

# The largest condition numbers at which a Gram matrix is used instead of the SVD. A fit keeps nine
# significant digits. An error curve, which only ranks penalties, keeps six at its smallest penalty.
MAX_FIT_CONDITION = 1e7
MAX_SEARCH_CONDITION = 1e10
MAX_COMPONENT_CONDITION = 1e6
# A fold's Gram matrix is cached for later responses only up to this number of columns.
_MAX_CACHED_GRAM_COLUMNS = 256
# For a matrix with fewer values, computing a fold's Gram matrix directly is faster than downdating
# the full one.
_MIN_DOWNDATE_VALUES = 2**12
# For a matrix with at least this many values, summing its Gram matrix over the folds is faster.
_MIN_FOLD_SUM_VALUES = 2**16


class Matrix:
    """A matrix with cached Gram matrices. `roots` are the square roots of optional row weights."""

    def __init__(self, values: Array, roots: Array | None = None) -> None:
        self.values, self.roots = as_read_only(values), roots
        self._partial_grams: dict[bytes, Array] = {}

    def count_observations(self, rows: Rows) -> float:
        """Return the number of observations that `rows` represent."""
        if self.roots is None:
            return len(self.values if isinstance(rows, slice) else rows)
        return float(self.roots[rows] @ self.roots[rows])

    @cached_property
    def column_gram(self) -> Array:
        return self.values.T @ self.values

    @cached_property
    def row_gram(self) -> Array:
        return self.values @ self.values.T

    @cached_property
    def single_precision(self) -> tuple[NDArray[np.float32], float]:
        """A float32 copy for screening, and the largest column norm."""
        squared_norms = np.einsum("ij,ij->j", self.values, self.values)
        return self.values.astype(np.float32), float(np.sqrt(squared_norms.max()))

    def get_row_products(self, rows: Rows) -> Array:
        """Return the inner products of all rows with `rows`."""
        return self.row_gram if isinstance(rows, slice) else self.row_gram.take(rows, axis=1)

    def get_column_gram(self, rows: Rows) -> Array:
        if isinstance(rows, slice):
            return self.column_gram
        if (gram := self._partial_grams.get(key := rows.tobytes())) is None:
            gram = self._compute_partial_gram(rows)
            if len(gram) <= _MAX_CACHED_GRAM_COLUMNS:
                self._partial_grams[key] = gram
        return gram

    def sum_gram_over_folds(self, folds: Sequence["Fold"]) -> None:
        """Compute the full Gram matrix and those of all `folds` in one pass over the rows.

        This does nothing unless the validation sets partition the rows.
        """
        n, p = self.values.shape
        if n < len(folds) * p or n * p < _MIN_FOLD_SUM_VALUES or "column_gram" in vars(self):
            return
        splits = [(fold.train, fold.test) for fold in folds]
        row_groups = [[test for _, test in splits], *splits]
        if all(
            np.all(np.bincount(np.concatenate(row_group), minlength=n) == 1)
            for row_group in row_groups
        ):
            test_grams = [self._compute_gram(test) for _, test in splits]
            self.column_gram = full_gram = sum(test_grams[1:], test_grams[0])
            for (train, _), test_gram in zip(splits, test_grams, strict=True):
                self._partial_grams[train.tobytes()] = np.subtract(
                    full_gram, test_gram, out=test_gram
                )

    def _compute_partial_gram(self, rows: Indices) -> Array:
        if 2 * len(rows) < len(self.values) or self.values.size < _MIN_DOWNDATE_VALUES:
            return self._compute_gram(rows)
        is_excluded = np.ones(len(self.values), dtype=bool)
        is_excluded[rows] = False
        gram = self._compute_gram(is_excluded.nonzero()[0])
        return np.subtract(self.column_gram, gram, out=gram)

    def _compute_gram(self, rows: Indices) -> Array:
        submatrix = self.values.take(rows, axis=0)
        return submatrix.T.dot(submatrix)


class Subsample:
    """A subset of the rows of a centred matrix, not re-centred, and its factorisations."""

    def __init__(self, matrix: Matrix, rows: Rows) -> None:
        self._matrix, self._rows = matrix, rows
        self.size = matrix.count_observations(rows)

    def select_spectrum(self, shift: float, max_condition: float = MAX_FIT_CONDITION) -> Spectrum:
        """Return the cheapest spectrum that is accurate for X'X + shift·I."""
        return (
            self._gram_spectrum
            if self._gram_spectrum.is_well_conditioned(shift, max_condition)
            else self._singular_spectrum
        )

    def compute_eigenpairs(self, count: int) -> tuple[Spectrum, Array, Array]:
        """Return a spectrum and the `count` leading eigenpairs of X'X in its coordinates.

        Fewer eigenpairs are returned if the rank is lower.
        """
        values, vectors = self._gram_spectrum.get_leading_eigenpairs(count)
        if count == 0 or values[-1] * MAX_COMPONENT_CONDITION > values[0]:
            return self._gram_spectrum, values, vectors
        return self._singular_spectrum, *self._singular_spectrum.get_leading_eigenpairs(count)

    @property
    def is_tall(self) -> bool:
        """Whether X'X is factorised rather than XX'."""
        n, p = self._matrix.values.shape
        return (n if isinstance(self._rows, slice) else len(self._rows)) > p or n > 2 * p

    @cached_property
    def _gram_spectrum(self) -> GramSpectrum:
        matrix, rows = self._matrix, self._rows
        X = matrix.values
        if self.is_tall:
            return TallSpectrum(X, rows, matrix.get_column_gram(rows))
        return WideSpectrum(X, rows, matrix.get_row_products(rows))

    @cached_property
    def _singular_spectrum(self) -> SingularSpectrum:
        return SingularSpectrum(self._matrix.values, self._rows)


class Fold(Subsample):
    """A training set and its validation rows."""

    def __init__(self, matrix: Matrix, train: Indices, test: Indices) -> None:
        if len(train) == 0 or len(test) == 0:
            raise InputError("Too few rows: a fold has no training rows or no validation rows.")
        train.setflags(write=False)
        test.setflags(write=False)
        self._split: Split = train, test
        super().__init__(matrix, train)
        self.test_size = matrix.count_observations(test)
        self._embeddings: dict[Spectrum, Array] = {}

    @property
    def train(self) -> Indices:
        return self._split[0]

    @property
    def test(self) -> Indices:
        return self._split[1]

    def centre_targets(self, targets: Array) -> Array:
        """Return the rows of `targets`, centred as the fold's spectra require."""
        return targets

    def get_embedding(self, spectrum: Spectrum) -> Array:
        """Return the matrix that maps reduced solutions to predictions for the validation rows."""
        if spectrum not in self._embeddings:
            self._embeddings[spectrum] = spectrum.embed_rows(self.test)
        return self._embeddings[spectrum]
