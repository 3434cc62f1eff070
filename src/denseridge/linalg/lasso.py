"""LASSO paths with unpenalised controls, fitted on some rows and evaluated on others."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from denseridge.linalg import homotopy
from denseridge.linalg.arrays import Array, Indices, as_read_only
from denseridge.linalg.jit import kernel
from denseridge.linalg.orthogonal import DEPENDENCE_TOLERANCE, remove_span, run_gram_schmidt
from denseridge.linalg.products import (
    add_product,
    add_sparse_product,
    add_to_triangle,
    pad_to_lanes,
)
from denseridge.linalg.screening import compute_screened_path
from denseridge.linalg.simd import LANE_COUNT, fill_lanes, load_lanes, store_lanes, sum_lanes
from denseridge.linalg.subsample import Fold, Matrix

_TEST_BLOCK_ROWS = 120  # validation rows per block, so that a block stays in the CPU cache
_EMPTY_MATRIX = as_read_only(np.empty((0, 0)))
_MAX_KERNEL_VALUES = 2**17  # for a larger X, BLAS is faster than `add_product`


def is_wide(n: int, p: int) -> bool:
    """Return whether paths are computed on a working set of columns, without a p×p matrix.

    If so, the matrix should be in Fortran order.
    """
    return p > 1.4 * n + 200


class Lasso:
    """The problem min (1/2m)‖y - C'a - Xb‖² + λ‖b‖₁, on rows that represent m observations.

    The rows of C are the `controls` and, if `intercept` is true, a constant. X is `matrix` with its
    columns scaled by `multipliers`, which a wide matrix does not support. Penalties must be in
    descending order.
    """

    def __init__(
        self,
        matrix: Matrix,
        y: Array,
        controls: Array,
        *,
        intercept: bool = True,
        multipliers: Array | None = None,
    ) -> None:
        n, p = matrix.values.shape
        self._matrix, self._is_wide = matrix, is_wide(n, p)
        self._rows, self._size = as_read_only(np.arange(n)), matrix.count_observations(slice(None))
        self._scale = as_read_only(np.ones(p)) if multipliers is None else multipliers
        self._vectors = np.empty((intercept + len(controls) + 1, n))
        self._vectors[0] = 1.0 if matrix.roots is None else matrix.roots
        self._vectors[intercept:-1], self._vectors[-1] = controls, y

    @property
    def max_penalty(self) -> float:
        """The smallest λ at which every coefficient is zero in the full sample."""
        return float(np.abs(self._full_sample_projection[1][-1]).max()) / self._size

    def compute_coefficients(self, penalties: Array) -> Array:
        """Return the full-sample solution at the last of the `penalties`."""
        matrix, rows, scaled_penalties = self._matrix, self._rows, self._size * penalties
        if self._is_wide:
            return compute_screened_path(
                matrix, *self._full_sample_projection, scaled_penalties, rows, rows[:0]
            )[0]
        gram = matrix.get_column_gram(slice(None))
        return _compute_full_path(
            gram, self._scale, self._full_sample_projection[1], len(rows), scaled_penalties[-1:]
        )[0, : len(gram)]

    def sum_squared_errors(self, folds: Iterable[Fold], penalties: Array) -> Array:
        """Return, for each penalty, the sum of squared errors on the validation rows of `folds`."""
        matrix, scale, errors = self._matrix, self._scale, np.zeros(len(penalties))
        for fold in folds:
            train, test, scaled_penalties = fold.train, fold.test, fold.size * penalties
            basis, products = self._project_controls(train)
            if self._is_wide:
                residuals = compute_screened_path(
                    matrix, basis, products, scaled_penalties, train, test
                )[1]
                errors += np.vecdot(residuals, residuals)
            else:
                path = _compute_full_path(
                    matrix.get_column_gram(train), scale, products, len(train), scaled_penalties
                )
                _add_squared_errors(errors, path, products, matrix.values, scale, basis, test)
        return errors

    @cached_property
    def _full_sample_projection(self) -> tuple[Array, Array]:
        return self._project_controls(self._rows)

    def _project_controls(self, rows: Indices) -> tuple[Array, Array]:
        """Return a basis and its inner products with the columns of X on `rows`.

        The basis contains the controls, orthonormalised on `rows`, followed by y's residual.
        """
        X = self._matrix.values
        if not self._is_wide and X.size <= _MAX_KERNEL_VALUES:
            return _partial_out_controls(self._vectors, rows, X, self._scale)
        basis = _partial_out_controls(self._vectors, rows, _EMPTY_MATRIX, self._scale)[0]
        masked_basis = np.zeros(basis.shape)
        masked_basis[:, rows] = basis[:, rows]
        return basis, _rescale_products(masked_basis.dot(X), self._scale, basis[-1], rows)


@kernel
def _partial_out_controls(
    vectors: Array, rows: Indices, X: Array, scale: Array
) -> tuple[Array, Array]:
    """Compute `Lasso._project_controls` from `vectors`, which contains the controls and then y.

    The linear combinations are determined on `rows` and applied to all rows.
    """
    control_count, p = len(vectors) - 1, X.shape[1]
    basis = vectors.copy()
    subsample_vectors = np.zeros((control_count + 1, pad_to_lanes(len(rows))))
    for k in range(control_count + 1):
        for i in range(len(rows)):
            subsample_vectors[k, i] = vectors[k, np.uint64(rows[i])]
    rank = run_gram_schmidt(
        subsample_vectors[:control_count],
        DEPENDENCE_TOLERANCE,
        basis,
        np.empty(control_count, np.intp),
    )
    remove_span(subsample_vectors, basis, rank, control_count, 1.0)
    products = np.zeros((rank + 1, p))
    add_product(products, basis, X, rows, p)
    return basis[: rank + 1], _rescale_products(products, scale, basis[rank], rows)


@kernel
def _rescale_products(products: Array, scale: Array, residual: Array, rows: Indices) -> Array:
    """Multiply the columns of `products` by `scale` in place, and return `products`.

    The correlation of a column in the span of the controls is rounding error, and is set to zero.
    """
    (vector_count, p), residual_sum_squares = products.shape, 0.0
    for i in range(len(rows)):
        residual_sum_squares += residual[rows[i]] * residual[rows[i]]
    control_magnitudes = np.zeros(p)
    for k in range(vector_count):
        for j in range(p):
            products[k, j] *= scale[j]
            control_magnitudes[j] += abs(products[k, j]) if k < vector_count - 1 else 0.0
    tolerance = DEPENDENCE_TOLERANCE * np.sqrt(residual_sum_squares)
    for j in range(p):
        if abs(products[vector_count - 1, j]) < tolerance * control_magnitudes[j]:
            products[vector_count - 1, j] = 0.0
    return products


@kernel
def _compute_full_path(
    gram: Array, scale: Array, products: Array, row_count: int, scaled_penalties: Array
) -> Array:
    """Return the path on all columns, from their Gram matrix before scaling and partialling out."""
    p, control_count, scale_row = len(gram), len(products) - 1, scale.reshape(1, -1)
    partialled_gram, swept_gram, vectors = homotopy.create_state(p)
    start_penalty, negated_products = scaled_penalties[0], np.empty((control_count, p))
    for i in range(p):
        vectors[homotopy.CORRELATION, i] = products[control_count, i]
        start_penalty = max(start_penalty, abs(products[control_count, i]))
        for k in range(control_count):
            negated_products[k, i] = -products[k, i]
        for j in range(0, i + 1, LANE_COUNT):
            store_lanes(
                partialled_gram,
                i,
                j,
                load_lanes(gram, i, j) * load_lanes(scale_row, 0, j) * scale[i],
            )
    add_to_triangle(partialled_gram, negated_products, products, np.arange(control_count))
    homotopy.reset_state(partialled_gram, swept_gram, vectors, p)
    step_limit = np.intp(homotopy.NO_STEP_LIMIT)
    return homotopy.follow_path(
        partialled_gram,
        swept_gram,
        vectors,
        p,
        row_count - control_count,
        scaled_penalties,
        start_penalty,
        step_limit,
    )


@kernel
def _add_squared_errors(
    errors: Array, path: Array, products: Array, X: Array, scale: Array, basis: Array, rows: Indices
) -> None:
    """Add the sum of squared errors of each solution in `path` on `rows` of X to `errors`.

    `basis` and `products` come from `Lasso._project_controls`.
    """
    control_count, p = len(products) - 1, X.shape[1]
    for start in range(0, len(rows), _TEST_BLOCK_ROWS):
        block_rows = rows[start : start + _TEST_BLOCK_ROWS]
        width = pad_to_lanes(len(block_rows))
        columns, negated_basis = np.zeros((p, width)), np.zeros((control_count + 1, width))
        for i, row in enumerate(block_rows):
            for j in range(p):
                columns[j, i] = X[np.uint64(row), j] * scale[j]
            for k in range(control_count + 1):
                negated_basis[k, i] = -basis[k, row]
        add_product(columns, products.T, negated_basis, np.arange(control_count), width)
        predictions = np.zeros((len(path), width))
        add_sparse_product(predictions, path, columns)
        for k in range(len(path)):
            sum_squares = fill_lanes(0.0)
            for i in range(0, width, LANE_COUNT):
                error = load_lanes(predictions, k, i) + load_lanes(negated_basis, control_count, i)
                sum_squares += error * error
            errors[k] += sum_lanes(sum_squares)
