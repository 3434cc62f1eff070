"""LASSO paths for matrices with many more columns than rows.

A segment of the path is solved on a working set of the columns most likely to enter, and is
accepted as far as it is optimal among all columns. New candidates then replace the columns that
stayed inactive.
"""

import numpy as np
from numpy.typing import NDArray

from denseridge.linalg import homotopy
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.homotopy import SIGN, TARGET_SIGN
from denseridge.linalg.jit import kernel
from denseridge.linalg.products import add_product, add_sparse_product, pad_to_lanes
from denseridge.linalg.simd import (
    LANE_COUNT,
    fill_lanes,
    load_lanes,
    select_if_greater,
    store_lanes,
    sum_lanes,
)
from denseridge.linalg.subsample import Matrix

BoolArray = NDArray[np.bool_]
_LOOKAHEAD_PENALTIES = 8  # the number of penalties whose correlations select the next working set
# Exchanging nearly dependent columns loses precision. Once an active column's correlation differs
# from λ by this fraction, the state is rebuilt for each segment.
_DRIFT_TOLERANCE = 2e-10


def compute_screened_path(
    matrix: Matrix,
    basis: Array,
    products: Array,
    scaled_penalties: Array,
    train: Indices,
    test: Indices,
) -> tuple[Array, Array]:
    """Return the last solution, and the residuals of every solution on the `test` rows.

    `basis` contains the basis of the controls followed by y's residual. `products` contains their
    inner products with the columns on the `train` rows.
    """
    X_transposed, m, p = matrix.values.T, len(train), products.shape[1]
    rows, correlations = np.concatenate([train, test]), products[-1]
    basis, max_rank = basis.take(rows, axis=1), m + 1 - len(basis)
    # The optimality check reads all p columns, so a larger p favours longer segments.
    candidate_count = min(max(3 * m // 10, 48, min(p // 60, 2 * m)), p - 1)
    step_limit = 6 * min(candidate_count, m) // 10
    X_float32, max_column_norm = matrix.single_precision
    # The check uses single precision, so a column within its rounding error of entering is added to
    # the working set.
    rounding_bound = (m + 2) * float(np.finfo(np.float32).eps) / 2 * max_column_norm
    priorities, solution, test_residuals = np.abs(correlations), np.zeros(p), []
    start_penalty, columns = max(priorities.max(), scaled_penalties[0]), np.empty(0, dtype=np.intp)
    is_required, capacity, has_drifted = np.empty(0, dtype=bool), 0, False
    while True:
        priorities[columns[is_required]] = -1.0
        slot_indices, columns = _update_working_set(
            columns, is_required, priorities.argpartition(-candidate_count)[-candidate_count:], p
        )
        column_count = len(columns)
        if column_count > capacity:
            capacity = min(p, max(column_count, m + 2 * candidate_count, 2 * capacity))
            state, working_matrix = homotopy.create_state(capacity), np.empty((capacity, len(rows)))
            slot_indices, vectors = np.arange(column_count), state[2]
        partialled_columns = working_matrix[:column_count]
        if len(slot_indices):
            new_columns = columns[slot_indices]
            block = _load_working_columns(
                partialled_columns, slot_indices, X_transposed, new_columns, rows, products, basis
            )
            cross_products = block[:, :m] @ partialled_columns[:, :m].T
            homotopy.replace_columns(state, slot_indices, cross_products, correlations[new_columns])
        if has_drifted:
            homotopy.reset_state(*state, column_count)
        vectors[TARGET_SIGN, :column_count] = np.sign(solution[columns])
        path = homotopy.follow_path(
            *state, column_count, max_rank, scaled_penalties, start_penalty, step_limit
        )
        residuals, drift = _compute_residuals(path, partialled_columns, basis, m, scaled_penalties)
        if drift > _DRIFT_TOLERANCE and not has_drifted:
            has_drifted, is_required = True, np.ones(column_count, dtype=bool)
            continue
        valid_count = _count_optimal_solutions(
            residuals, scaled_penalties, X_float32.T, train, rounding_bound, columns, priorities
        )
        is_required = _find_required_columns(path, valid_count, vectors, column_count)
        if valid_count:
            test_residuals.append(residuals[:valid_count, m:])
            start_penalty = scaled_penalties[valid_count - 1]
            scaled_penalties = scaled_penalties[valid_count:]
            solution[columns] = path[valid_count - 1, :column_count]
            if len(scaled_penalties) == 0:
                return solution, np.concatenate(test_residuals)


@kernel
def _update_working_set(
    columns: Indices, is_required: BoolArray, candidate_columns: Indices, p: int
) -> tuple[Indices, Indices]:
    """Add `candidate_columns` to the working set, reusing the slots that are not required first.

    Return the slot indices of the added columns, and the updated working set.
    """
    is_new = np.zeros(p, np.bool_)
    slot_indices = np.empty(len(candidate_columns), np.intp)
    updated_columns = np.empty(len(columns) + len(candidate_columns), np.intp)
    for j in candidate_columns:
        is_new[j] = True
    free_slots, free_count, column_count = np.empty(len(columns), np.intp), 0, len(columns)
    for slot_index, j in enumerate(columns):
        updated_columns[slot_index], free_slots[free_count] = j, slot_index
        free_count += not (is_required[slot_index] or is_new[j])
        is_new[j] = False
    added_count = 0
    for j in range(p):
        if is_new[j]:
            slot_indices[added_count] = (
                free_slots[added_count] if added_count < free_count else column_count
            )
            updated_columns[slot_indices[added_count]] = j
            column_count, added_count = column_count + (added_count >= free_count), added_count + 1
    return slot_indices[:added_count], updated_columns[:column_count]


@kernel
def _load_working_columns(
    working_matrix: Array,
    slot_indices: Indices,
    X_transposed: Array,
    new_columns: Indices,
    rows: Indices,
    products: Array,
    basis: Array,
) -> Array:
    """Return `new_columns` with the controls partialled out, one per row.

    They are also stored in `working_matrix` at `slot_indices`.
    """
    control_count = len(basis) - 1
    block = np.empty((len(new_columns), len(rows)))
    weights = np.empty((len(new_columns), control_count))
    for k, j in enumerate(new_columns):
        for i in range(len(rows)):
            block[k, i] = X_transposed[np.uint64(j), np.uint64(rows[i])]
        for control in range(control_count):
            weights[k, control] = -products[control, j]
    add_product(block, weights, basis, np.arange(control_count), len(rows))
    for k, slot_index in enumerate(slot_indices):
        for i in range(0, len(rows), LANE_COUNT):
            store_lanes(working_matrix, slot_index, i, load_lanes(block, k, i))
    return block


@kernel
def _compute_residuals(
    path: Array, working_matrix: Array, basis: Array, m: int, scaled_penalties: Array
) -> tuple[Array, float]:
    """Return the residuals of each solution, and the drift of the last solution.

    The drift is the largest relative deviation of an active column's correlation from ±λ.
    """
    residuals, last_index = np.zeros((len(path), working_matrix.shape[1])), len(path) - 1
    add_sparse_product(residuals, path, working_matrix)
    for k in range(len(path)):
        for i in range(0, working_matrix.shape[1], LANE_COUNT):
            store_lanes(
                residuals, k, i, load_lanes(basis, len(basis) - 1, i) - load_lanes(residuals, k, i)
            )
    train_dual, drift = np.zeros((1, pad_to_lanes(m))), 0.0
    for i in range(m):
        train_dual[0, i] = residuals[last_index, i] / scaled_penalties[last_index]
    for j in range(len(working_matrix)):
        if path[last_index, j] != 0.0:
            sums = fill_lanes(0.0)
            for i in range(0, m, LANE_COUNT):
                sums += load_lanes(working_matrix, j, i) * load_lanes(train_dual, 0, i)
            drift = max(drift, abs(sum_lanes(sums) - np.sign(path[last_index, j])))
    return residuals, drift


@kernel
def _count_optimal_solutions(
    residuals: Array,
    scaled_penalties: Array,
    X_transposed: NDArray[np.float32],
    train: Indices,
    rounding_bound: float,
    working_columns: Indices,
    priorities: Array,
) -> int:
    """Return the number of leading solutions that are also optimal outside the working set.

    `priorities` is overwritten with each column's largest correlation over the next penalties,
    which indicates how soon the column may enter.
    """
    solution_count, (p, n), width = len(residuals), X_transposed.shape, 2 * LANE_COUNT
    thresholds, max_correlations = np.empty(width, np.float32), np.zeros((1, width), np.float32)
    is_excluded = np.ones(p, np.float32)
    for j in working_columns:
        is_excluded[j] = 0.0
    for j in range(p):
        priorities[j] = 0.0
    valid_count = solution_count
    for block_start in range(0, solution_count, width):
        # Skip the blocks of penalties that lie well beyond the first invalid solution.
        if block_start > valid_count + _LOOKAHEAD_PENALTIES // 2:
            break
        block_size = min(width, solution_count - block_start)
        duals, correlations = np.zeros((n, width), np.float32), np.zeros((p, width), np.float32)
        for k in range(block_size):
            squared_norm, inverse_penalty = 0.0, 1.0 / scaled_penalties[block_start + k]
            for i in range(len(train)):
                duals[np.uint64(train[i]), k] = dual = (
                    residuals[block_start + k, i] * inverse_penalty
                )
                squared_norm += dual * dual
            # Working columns count as correlation 0, so the threshold must not be negative.
            thresholds[k] = max(1.0 - rounding_bound * np.sqrt(squared_norm), 0.0)
        add_product(correlations, X_transposed, duals, train, block_size)
        lane_maxima = load_lanes(max_correlations, 0, 0) * 0.0
        for j in range(p):
            entries = abs(load_lanes(correlations, j, 0)) * is_excluded[j]
            lane_maxima = select_if_greater(entries, lane_maxima, entries, lane_maxima)
        store_lanes(max_correlations, 0, 0, lane_maxima)
        for k in range(min(block_size, valid_count - block_start) - 1, -1, -1):
            valid_count = block_start + k if max_correlations[0, k] > thresholds[k] else valid_count
        lookahead_range = (
            max(min(valid_count, solution_count - 1) - block_start, 0),
            min(valid_count + _LOOKAHEAD_PENALTIES - block_start, block_size),
        )
        for j in range(p if lookahead_range[0] < lookahead_range[1] else 0):
            max_correlation = priorities[j]
            for k in range(np.uint64(lookahead_range[0]), np.uint64(lookahead_range[1])):
                max_correlation = max(max_correlation, abs(correlations[j, k]))
            priorities[j] = max_correlation
    return valid_count


@kernel
def _find_required_columns(
    path: Array, valid_count: int, vectors: Array, column_count: int
) -> BoolArray:
    """Return a mask of the working columns that must stay in the working set.

    If `valid_count` is 0, all columns stay, so the set grows until a solution is valid.
    """
    is_required = np.empty(column_count, np.bool_)
    for j in range(column_count):
        is_required[j] = valid_count == 0 or vectors[SIGN, j] != 0.0
    for k in range(max(valid_count - 1, 0), len(path)):
        for j in range(column_count):
            is_required[j] |= path[k, j] != 0.0
    return is_required
