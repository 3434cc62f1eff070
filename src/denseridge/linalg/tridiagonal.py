"""Symmetric tridiagonal systems T + shift·I, for many shifts at once."""

import numpy as np

from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.jit import kernel
from denseridge.linalg.products import add_product
from denseridge.linalg.reflections import apply_reflections
from denseridge.linalg.simd import LANE_COUNT, fill_lanes, load_lanes, store_lanes


@kernel
def compute_inverse_pivots(diagonal: Array, off_diagonal: Array, shifts: Array) -> Array:
    """Return 1/D of T + shift·I = LDL', with one column per shift.

    A column is positive if T + shift·I is positive definite.
    """
    inverse = np.empty((len(diagonal), len(shifts)))
    for i in range(len(diagonal)):
        if i == 0:
            for s in range(len(shifts)):
                inverse[0, s] = 1.0 / (diagonal[0] + shifts[s])
        else:
            entry, coupling = diagonal[i], off_diagonal[i - 1] * off_diagonal[i - 1]
            previous_row, row = inverse[i - 1], inverse[i]
            for s in range(len(shifts)):
                row[s] = 1.0 / (entry + shifts[s] - coupling * previous_row[s])
    return inverse


def solve_shifted(off_diagonal: Array, inverse: Array, rhs: Array) -> Array:
    """Return the solutions for each row of `rhs`, with shape (rows, size, shifts)."""
    solutions = np.empty((len(rhs), *inverse.shape))
    for row, x in zip(np.ascontiguousarray(rhs), solutions, strict=True):
        _solve_by_substitution(off_diagonal, inverse, row, x, 0)
    return solutions


@kernel
def _solve_by_substitution(
    off_diagonal: Array, inverse: Array, rhs: Array, x: Array, first_shift: int
) -> None:
    """Write the solutions into the columns of `x`, one per shift from index `first_shift`."""
    size = len(inverse)
    for s in range(0, x.shape[1], 2 * LANE_COUNT):  # two independent recurrences hide latency
        t, x_low, x_high, coupling = s + LANE_COUNT, fill_lanes(0.0), fill_lanes(0.0), 0.0
        for i in range(size):
            low_pivots = load_lanes(inverse, i, first_shift + s)
            high_pivots = load_lanes(inverse, i, first_shift + t)
            x_low = (rhs[i] - coupling * x_low) * low_pivots
            x_high = (rhs[i] - coupling * x_high) * high_pivots
            store_lanes(x, i, s, x_low)
            store_lanes(x, i, t, x_high)
            coupling = off_diagonal[i] if i < size - 1 else 0.0
        for i in range(size - 2, -1, -1):
            coupling = off_diagonal[np.uint64(i)]
            x_low = load_lanes(x, i, s) - coupling * load_lanes(inverse, i, first_shift + s) * x_low
            x_high = (
                load_lanes(x, i, t) - coupling * load_lanes(inverse, i, first_shift + t) * x_high
            )
            store_lanes(x, i, s, x_low)
            store_lanes(x, i, t, x_high)


@kernel
def add_squared_errors(
    error_sums: Array,
    rhs: Array,
    y: Array,
    test: Indices,
    embedding: Array,
    vectors: Array,
    blocks: Array,
    off_diagonal: Array,
    inverse: Array,
) -> None:
    """Add ‖y[test] - embedding @ solution‖² to `error_sums`, for each shift and row of `rhs`.

    The reflections are first applied to `rhs` in place.
    """
    apply_reflections(vectors, blocks, rhs, np.bool_(True))
    size, shift_count = inverse.shape
    width = 2 * LANE_COUNT  # shifts per block, so that their solutions stay in the L1 cache
    x = np.empty((size, width))
    errors = np.empty((len(test), width))
    inner_indices = np.arange(size)
    for row in range(len(rhs)):
        for first_shift in range(0, shift_count, width):
            _solve_by_substitution(off_diagonal, inverse, rhs[row], x, first_shift)
            for i in range(len(test)):
                for s in range(0, width, LANE_COUNT):
                    store_lanes(errors, i, s, fill_lanes(-y[row, test[i]]))
            add_product(errors, embedding, x, inner_indices, min(width, shift_count - first_shift))
            for s in range(0, min(width, shift_count - first_shift), LANE_COUNT):
                sum_squares = load_lanes(error_sums, row, first_shift + s)
                for i in range(len(test)):
                    error = load_lanes(errors, i, s)
                    sum_squares += error * error
                store_lanes(error_sums, row, first_shift + s, sum_squares)


@kernel
def solve_with_controls(
    diagonal: Array,
    off_diagonal: Array,
    shifts: Array,
    projected: Array,
    complement_products: Array,
    is_dual: bool,
) -> tuple[Array, Array]:
    """Return ridge's reduced solutions and the controls' weights, with one shift per response.

    `projected` contains the rows of the controls followed by those of the responses.
    `complement_products` contains the inner products of their `Spectrum.compute_complement` rows
    with those of the controls. The weights solve C(I - H)C'w = C(I - H)y.
    """
    size, control_count = len(diagonal), complement_products.shape[1]
    reduced_solutions = np.empty((len(shifts), size))
    weights = np.empty((len(shifts), control_count))
    inverse, ratio = np.empty(size), np.empty(size)
    forward = np.empty((control_count + 1, size))
    system = np.empty((control_count, control_count + 1))
    for row in range(len(shifts)):
        shift, x, w = shifts[row], reduced_solutions[row], weights[row]
        for i in range(size):  # T + shift·I = LDL', and forward = L⁻¹ projected
            ratio[i] = off_diagonal[i - 1] * inverse[i - 1] if i else 0.0
            inverse[i] = 1.0 / (
                diagonal[i] + shift - (ratio[i] * off_diagonal[i - 1] if i else 0.0)
            )
            for a in range(control_count + 1):
                entry = projected[a if a < control_count else control_count + row, i]
                forward[a, i] = entry - ratio[i] * forward[a, i - 1] if i else entry
        for a in range(control_count):
            for b in range(a, control_count + 1):
                quadratic = 0.0
                for i in range(size):
                    quadratic += forward[a, i] * inverse[i] * forward[b, i]
                target_index = b if b < control_count else control_count + row
                system[a, b] = complement_products[target_index, a]
                system[a, b] += shift * quadratic if is_dual else -quadratic
        for a in range(control_count):  # the system is positive definite, so it needs no pivoting
            for b in range(a + 1, control_count):
                multiplier = system[a, b] / system[a, a]
                for c in range(b, control_count + 1):
                    system[b, c] -= multiplier * system[a, c]
        for a in range(control_count - 1, -1, -1):
            for b in range(a + 1, control_count):
                system[a, control_count] -= system[a, b] * w[b]
            w[a] = system[a, control_count] / system[a, a]
            for i in range(size):
                forward[control_count, i] -= w[a] * forward[a, i]
        back_substitution_term = 0.0
        for i in range(size - 1, -1, -1):
            x[i] = forward[control_count, i] * inverse[i] - back_substitution_term
            back_substitution_term = ratio[i] * x[i]
    return reduced_solutions, weights


@kernel
def compute_norm_bound(diagonal: Array, off_diagonal: Array) -> float:
    """Return Gershgorin's bound on the largest eigenvalue of a positive semidefinite T."""
    bound = 0.0
    for i in range(len(diagonal)):
        previous_off_diagonal = abs(off_diagonal[i - 1]) if i > 0 else 0.0
        bound = max(
            bound,
            diagonal[i]
            + previous_off_diagonal
            + (abs(off_diagonal[i]) if i < len(off_diagonal) else 0.0),
        )
    return bound
