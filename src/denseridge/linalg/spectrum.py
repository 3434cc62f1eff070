"""Reduced forms of a matrix X, in which ridge costs O(size) per penalty.

In every form, T is tridiagonal and has the same positive eigenvalues as X'X, and

    (X'X + shift·I)⁻¹ X'y = compute_coefficients((T + shift·I)⁻¹ project_targets(y)).

Tridiagonalising the smaller Gram matrix costs a fifth of an eigendecomposition, but squares the
condition number. The SVD form is used where that would lose accuracy. Vectors are rows.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import scipy

from denseridge.linalg import eigenpairs, tridiagonal
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.reflections import Reflections
from denseridge.linalg.svd import compute_truncated_svd
from denseridge.linalg.tridiagonalization import tridiagonalise_matrix

Rows = Indices | slice
# A component below this fraction of a target's norm is rounding error, which a tiny penalty would
# amplify.
_ROUNDING_TOLERANCE = 5e-15


class Spectrum(ABC):
    _X: Array
    diagonal: Array
    off_diagonal: Array
    basis: Reflections
    is_dual = True  # whether T represents XX' rather than X'X

    def project_targets(self, targets: Array) -> Array:
        """Return the reduced coordinates of `targets`, which cover all rows of the design."""
        return self.basis.apply_in_place(self.compute_unreflected_coordinates(targets), True)

    @abstractmethod
    def compute_unreflected_coordinates(self, targets: Array) -> Array:
        """Return a new array that the transpose of `basis` maps to the reduced coordinates."""

    @abstractmethod
    def compute_coefficients(self, reduced_solutions: Array) -> Array:
        """Map `reduced_solutions` to coefficients on the columns of X."""

    @abstractmethod
    def embed_rows(self, rows: Indices) -> Array:
        """Return the matrix that maps reduced solutions to predictions for `rows` of the design."""

    def predict_rows(self, reduced_solutions: Array, rows: Rows) -> Array:
        """Return the predictions of a few `reduced_solutions` for `rows` of the design."""
        return self.compute_coefficients(reduced_solutions).dot(self._X[rows].T)

    def compute_scores(self, vectors: Array, directions: Array) -> Array:
        """Return unit-norm scores on all rows, for eigenvectors of T and their `directions`."""
        return directions @ self._X.T

    @abstractmethod
    def compute_complement(self, targets: Array, projected: Array) -> Array:
        """Return the rows O for which W(I - H)W' is OO' plus a multiple of S(T + shift·I)⁻¹S'.

        W is `targets`, S is `projected`, and H is the hat matrix of ridge.
        """

    def compute_residual_products(
        self, targets: Array, projected: Array, quadratic: Array, shifts: Array
    ) -> Array:
        """Return W(I - H)W' for each shift, where `quadratic` is S(T + shift·I)⁻¹S'.

        The notation is that of `compute_complement`.
        """
        complement = self.compute_complement(targets, projected)
        return (
            complement @ complement.T
            + (shifts[:, None, None] if self.is_dual else -1.0) * quadratic
        )

    def compute_inverse_pivots(self, shifts: Array) -> Array:
        return tridiagonal.compute_inverse_pivots(self.diagonal, self.off_diagonal, shifts)

    def get_leading_eigenpairs(self, count: int) -> tuple[Array, Array]:
        """Return up to `count` of T's largest eigenvalues, descending, and their eigenvectors."""
        values, vectors = (
            self._leading_eigenpairs
            if count <= eigenpairs.MAX_LEADING_COUNT
            else self._all_eigenpairs
        )
        return values[:count], vectors[:count]

    @cached_property
    def _leading_eigenpairs(self) -> tuple[Array, Array]:
        if len(self.diagonal) > 2 * eigenpairs.MAX_LEADING_COUNT:
            return eigenpairs.compute_from_tridiagonal(self.diagonal, self.off_diagonal)
        off_diagonal = self.off_diagonal if len(self.off_diagonal) else np.zeros(1)
        # At this size, SciPy's checks would take most of the time.
        values, vectors, _ = scipy.linalg.lapack.dstev(self.diagonal, off_diagonal)
        return values[::-1].copy(), vectors.T[::-1].copy()

    @cached_property
    def _all_eigenpairs(self) -> tuple[Array, Array]:
        values, vectors = scipy.linalg.eigh_tridiagonal(
            self.diagonal, self.off_diagonal, check_finite=False
        )
        return values[::-1].copy(), vectors.T[::-1].copy()


class GramSpectrum(Spectrum):
    """The reduction of a Gram matrix to Q T Q'."""

    def __init__(self, X: Array, rows: Rows, gram: Array) -> None:
        self._X, self._rows = X, rows
        self.diagonal, self.off_diagonal, self.basis = tridiagonalise_matrix(gram)
        self._norm_bound = tridiagonal.compute_norm_bound(self.diagonal, self.off_diagonal)

    def is_well_conditioned(self, shift: float, max_condition: float) -> bool:
        """Return whether the condition number of T + shift·I is provably below `max_condition`."""
        margin = shift - self._norm_bound / max_condition
        if margin > 0:
            return True
        inverse_pivots = self.compute_inverse_pivots(np.array([margin]))
        return bool(np.all((inverse_pivots > 0) & np.isfinite(inverse_pivots)))


class TallSpectrum(GramSpectrum):
    """The reduction of X'X on the selected `rows`."""

    is_dual = False

    def __init__(self, X: Array, rows: Rows, gram: Array) -> None:
        super().__init__(X, rows, gram)
        self._mask = np.zeros(len(X))
        self._mask[rows] = 1.0

    def compute_unreflected_coordinates(self, targets: Array) -> Array:
        return (targets * self._mask).dot(self._X)

    def compute_coefficients(self, reduced_solutions: Array) -> Array:
        return self.basis.apply_to_rows(reduced_solutions)

    def embed_rows(self, rows: Indices) -> Array:
        return self.basis.apply_in_place(self._X.take(rows, axis=0), True)

    def compute_complement(self, targets: Array, projected: Array) -> Array:
        return targets


class WideSpectrum(GramSpectrum):
    """The reduction of XX'. `products` has the inner products of all rows with `rows`."""

    def __init__(self, X: Array, rows: Rows, products: Array) -> None:
        super().__init__(X, rows, products[rows])
        self._products = products

    def compute_unreflected_coordinates(self, targets: Array) -> Array:
        return targets.copy() if isinstance(self._rows, slice) else targets.take(self._rows, axis=1)

    def compute_coefficients(self, reduced_solutions: Array) -> Array:
        return self.basis.apply_to_rows(reduced_solutions).dot(self._X[self._rows])

    def embed_rows(self, rows: Indices) -> Array:
        return self.basis.apply_in_place(self._products.take(rows, axis=0), True)

    def predict_rows(self, reduced_solutions: Array, rows: Rows) -> Array:
        return self.basis.apply_to_rows(reduced_solutions).dot(self._products[rows].T)

    def compute_complement(self, targets: Array, projected: Array) -> Array:
        return targets[:, :0]


class SingularSpectrum(Spectrum):
    """The SVD of the selected `rows`, truncated to the numerical rank. T is diagonal."""

    def __init__(self, X: Array, rows: Rows) -> None:
        self._X, self._rows = X, rows
        self._left_vectors, singular_values, right_vectors = compute_truncated_svd(X[rows])
        self.diagonal = singular_values**2
        self.off_diagonal = np.zeros(max(len(singular_values) - 1, 0))
        self._scaled_right_vectors = singular_values[:, None] * right_vectors
        self.basis = Reflections.create_identity()

    def compute_unreflected_coordinates(self, targets: Array) -> Array:
        return _drop_rounding_error(targets[:, self._rows] @ self._left_vectors, targets)

    def compute_coefficients(self, reduced_solutions: Array) -> Array:
        return reduced_solutions @ self._scaled_right_vectors

    def embed_rows(self, rows: Indices) -> Array:
        return self._X[rows] @ self._scaled_right_vectors.T

    def compute_complement(self, targets: Array, projected: Array) -> Array:
        return _drop_rounding_error(targets - projected @ self._left_vectors.T, targets)

    def compute_scores(self, vectors: Array, directions: Array) -> Array:
        # Computing the scores as a product with X would lose the small components to cancellation.
        return vectors @ self._left_vectors.T

    def get_leading_eigenpairs(self, count: int) -> tuple[Array, Array]:
        values = self.diagonal[:count]
        return values, np.eye(len(values), len(self.diagonal))


def _drop_rounding_error(components: Array, targets: Array) -> Array:
    norm_bounds = np.abs(targets).max(axis=1, keepdims=True) * np.sqrt(targets.shape[1])
    return components * (np.abs(components) > _ROUNDING_TOLERANCE * norm_bounds)
