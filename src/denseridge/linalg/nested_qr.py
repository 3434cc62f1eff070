"""One QR decomposition that gives the least-squares fit on any number of leading columns."""

import numpy as np
import scipy

from denseridge.errors import InputError
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.orthogonal import DEPENDENCE_TOLERANCE

_PANEL_WIDTH = 32
_COPY_BLOCK_VALUES = 2**14  # values copied per block


class CollinearityError(InputError):
    """A column lies in the span of earlier columns. The argument is the index of that column."""

    @property
    def column_index(self) -> int:
        return int(self.args[0])


class NestedQR:
    """The QR decomposition of the lags followed by X[:, columns], centred if `intercept` is true.

    The column means are `origin` + `offset`. The origin is a row of the data, so subtracting it is
    exact, whereas the rounding error of a large mean could exceed the spread of its column.
    """

    def __init__(self, X: Array, columns: Indices, lags: Array, intercept: bool) -> None:
        self.columns, self.intercept = columns, intercept
        self.n, self.q = lags.shape
        self.size = self.q + len(columns)
        matrix = np.empty((self.n, self.size), order="F")
        matrix[:, : self.q] = lags
        block_rows = max(8, _COPY_BLOCK_VALUES // self.size)
        for first_row in range(0, self.n, block_rows):
            rows = slice(first_row, first_row + block_rows)
            matrix[rows, self.q :] = X[rows, columns]
        self.origin, self.offset = self._centre_in_place(matrix)
        column_norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        self._packed, self._panels, _ = scipy.linalg.lapack.dgeqrt(
            min(_PANEL_WIDTH, self.size), matrix, overwrite_a=1
        )
        self._require_full_rank(column_norms)

    def _centre_in_place(self, matrix: Array) -> tuple[Array, Array]:
        if not self.intercept:
            return np.zeros(matrix.shape[1]), np.zeros(matrix.shape[1])
        origin = matrix[0].copy()
        matrix -= origin
        offset = matrix.mean(axis=0)
        matrix -= offset
        return origin, offset

    def _require_full_rank(self, column_norms: Array) -> None:
        """Raise CollinearityError if a column of Q could consist only of rounding errors."""
        rounding_error = (
            2 * np.finfo(float).eps * np.sqrt(self.n) * np.abs(self.origin + self.offset)
        )
        tolerances = DEPENDENCE_TOLERANCE * column_norms + rounding_error
        is_dependent = np.abs(self._packed.diagonal()) <= tolerances
        # R's diagonal omits the errors that propagate from large columns to a small one. R⁻¹
        # includes them.
        for start in range(0, 0 if is_dependent.any() else self.size, _PANEL_WIDTH):
            stop = min(start + _PANEL_WIDTH, self.size)
            propagated_errors = (
                self.compute_coefficients(np.eye(stop, stop - start, -start))
                * tolerances[:stop, None]
            )
            is_dependent[start:stop] = (
                np.einsum("ij,ij->j", propagated_errors, propagated_errors) >= 1
            )
        if is_dependent.any():
            raise CollinearityError(is_dependent.argmax())

    def project_response(self, y: Array) -> tuple[Array, Array, float]:
        """Return Q'y, the residual sums of squares on 0, 1, ... columns, and y's mean.

        The mean is 0 if there is no intercept.
        """
        target = y[:, None].copy()
        mean = float(np.sum(self._centre_in_place(target)))
        rotated_target = scipy.linalg.lapack.dgemqrt(
            self._packed, self._panels, target, trans="T", overwrite_c=1
        )[0]
        coordinates = rotated_target[: self.size, 0].copy()
        residual_coordinates = rotated_target[self.size :, 0]
        # Summing from the end avoids the cancellation that subtraction causes in a small residual.
        rss = np.append(
            residual_coordinates @ residual_coordinates, coordinates[::-1] ** 2
        ).cumsum()[::-1]
        return coordinates, rss, mean

    def compute_coefficients(self, coordinates: Array) -> Array:
        """Return the coefficients of the leading columns, from their `coordinates` in Q.

        `coordinates` is a vector, or a matrix with one column per right-hand side.
        """
        return scipy.linalg.lapack.dtrtrs(
            self._packed[:, : len(coordinates)], coordinates, lda=self.n
        )[0]
