"""The exact solution path of min ½‖y - Xb‖² + λ‖b‖₁, computed from X'X and X'y.

The state is X'X after the sweep operator has been applied to the active columns A. With H the
inverse of A'A, it contains -H among the active columns, -H·A'x between them and an inactive column
x, and the products of the residuals on A among the inactive columns. A column enters or leaves by
one rank-one update. Updates are buffered and then applied together, at the speed of a matrix
product. Only lower triangles are stored.

Similarly, the `_VALUE` row of `vectors` contains an inactive column's correlation with the
residual, and an active column's negated coefficient. As λ decreases by t, that row decreases by t
times the `_SLOPE` row.
"""

from typing import Any

import numpy as np

from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.jit import kernel
from denseridge.linalg.products import add_to_triangle, pad_to_lanes
from denseridge.linalg.simd import (
    LANE_COUNT,
    broadcast_entry,
    fill_lanes,
    load_lanes,
    select_if_greater,
    store_lanes,
)

PathState = tuple[Array, Array, Array]

# A column cannot enter if less than this fraction of its squared norm is outside the active span.
_DEPENDENCE_TOLERANCE = 1e-13
# If a leaving column has a larger pivot growth, the state has lost precision and is rebuilt.
_MAX_PIVOT_GROWTH = 1e5
# A column whose correlation has the slope of λ, within this tolerance, duplicates an active column.
_PARALLEL_TOLERANCE = 1e-10
# A column that enters within this relative distance of a penalty is not selected at that penalty.
# In particular, no column is selected at the largest penalty.
_PENALTY_TOLERANCE = 4e-15
_MAX_PENDING_UPDATES = 24  # the number of buffered updates that are applied together

# The row indices of `vectors`. TARGET_SIGN has the signs at the start of a path, and CORRELATION is
# X'y.
SIGN, TARGET_SIGN, CORRELATION, _VALUE, _SLOPE, _ELIGIBLE, _PENALTY, _FACTOR, _WEIGHT = range(9)
NO_STEP_LIMIT = 2**62  # more steps than any path takes


@kernel
def create_state(column_count: int) -> PathState:
    """Allocate X'X, its swept form and `vectors` for `column_count` columns, all inactive."""
    # An odd number of cache lines per row spreads each column over the cache sets.
    width = pad_to_lanes(column_count) | LANE_COUNT
    vectors = np.zeros((9, max(width, _MAX_PENDING_UPDATES)))
    return np.empty((column_count, width)), np.empty((column_count, width)), vectors


@kernel
def follow_path(
    gram: Array,
    swept_gram: Array,
    vectors: Array,
    p: int,
    max_rank: int,
    penalties: Array,
    penalty: float,
    step_limit: int,
) -> Array:
    """Return the coefficients of the first `p` columns, with one row per descending penalty.

    The path starts at λ = `penalty`, where the solution has the signs in the `TARGET_SIGN` row. The
    state may come from any other point of the path. After `step_limit` steps, the path ends at the
    next of the `penalties`. The final state is valid for `replace_columns` unless `step_limit` is
    `NO_STEP_LIMIT`.
    """
    path = np.empty((len(penalties), pad_to_lanes(p)))
    updates = np.empty((_MAX_PENDING_UPDATES, (pad_to_lanes(p) + LANE_COUNT) | LANE_COUNT))
    scaled_updates, update_indices = np.empty(updates.shape), np.arange(len(updates))
    pending_count: Any = np.intp(0)  # with a literal 0, numba would compile each helper twice
    rank, solved_count, step_count, is_on_path = 0, 0, 0, False
    penalty_decrease = vectors[_PENALTY, 0] - penalty
    for i in range(p):
        rank += vectors[SIGN, i] != 0.0
        vectors[_VALUE, i] -= penalty_decrease * vectors[_SLOPE, i]
        vectors[_ELIGIBLE, i] = 1.0
    while step_count < 100 * (min(max_rank, p) + 10):
        j: Any = np.intp(-1)
        step = 0.0
        if not is_on_path:
            # First make the active set match TARGET_SIGN, removing columns before adding any.
            for i in range(p):
                if vectors[SIGN, i] != vectors[TARGET_SIGN, i] and (
                    j < 0 or vectors[SIGN, i] != 0.0
                ):
                    j = i
            is_on_path = j < 0
        if is_on_path:
            j, step = _find_next_event(vectors, p, penalty)
            while penalty - penalties[solved_count] <= step + _PENALTY_TOLERANCE * penalty:
                penalty_decrease = penalty - penalties[solved_count]
                for i in range(0, p, LANE_COUNT):
                    slope = load_lanes(vectors, _SLOPE, i)
                    coef = penalty_decrease * slope - load_lanes(vectors, _VALUE, i)
                    coef = select_if_greater(coef * load_lanes(vectors, SIGN, i), 0.0, coef, 0.0)
                    store_lanes(path, solved_count, i, coef)
                solved_count += 1
                if solved_count == len(penalties) or step_count >= step_limit:
                    if step_limit != NO_STEP_LIMIT:
                        _flush_updates(
                            swept_gram,
                            updates,
                            scaled_updates,
                            vectors,
                            update_indices[:pending_count],
                            p,
                        )
                        vectors[_PENALTY, 0] = penalty
                    return path[:solved_count]
            step_count += 1
            entry_sign = 1.0 if vectors[_VALUE, j] > step * vectors[_SLOPE, j] else -1.0
            vectors[TARGET_SIGN, j] = entry_sign if vectors[SIGN, j] == 0.0 else 0.0
        is_entering, pivot = vectors[SIGN, j] == 0.0, swept_gram[j, j]
        for k in range(pending_count):
            vectors[_WEIGHT, k] = weight = updates[k, j] * vectors[_FACTOR, k]
            pivot += weight * updates[k, j]
        if is_entering and (
            pivot <= _DEPENDENCE_TOLERANCE * gram[j, j] or pivot <= 0.0 or rank == max_rank
        ):
            vectors[_ELIGIBLE, j] = vectors[TARGET_SIGN, j] = 0.0
            continue
        penalty -= step
        if not is_entering:
            for i in range(p):
                vectors[_ELIGIBLE, i] = 1.0
            if not 0.0 < -pivot * gram[j, j] < _MAX_PIVOT_GROWTH:
                reset_state(gram, swept_gram, vectors, p)
                rank, pending_count, is_on_path = 0, 0, False
                continue
        _sweep_column(swept_gram, updates, vectors, pending_count, p, j, pivot, penalty, step)
        rank, pending_count = rank + (1 if is_entering else -1), pending_count + 1
        if pending_count == len(updates):
            _flush_updates(swept_gram, updates, scaled_updates, vectors, update_indices, p)
            pending_count = 0
    raise ArithmeticError("The LASSO path is cycling among tied columns.")


@kernel
def reset_state(gram: Array, swept_gram: Array, vectors: Array, p: int) -> None:
    """Make every column inactive."""
    for i in range(p):
        vectors[SIGN, i], vectors[_SLOPE, i], vectors[_VALUE, i] = 0.0, 0.0, vectors[CORRELATION, i]
        for j in range(0, i + 1, LANE_COUNT):
            store_lanes(swept_gram, i, j, load_lanes(gram, i, j))


@kernel
def _find_next_event(vectors: Array, p: int, penalty: float) -> tuple[int, float]:
    """Return the next column to enter or leave, and the decrease of λ at which it does."""
    min_steps, block_starts = fill_lanes(np.inf), fill_lanes(0.0)
    for i in range(0, p, LANE_COUNT):
        sign = load_lanes(vectors, SIGN, i)
        value, slope = load_lanes(vectors, _VALUE, i), load_lanes(vectors, _SLOPE, i)
        is_inactive = 1.0 - sign * sign
        boundary_sign = sign + is_inactive * select_if_greater(value, penalty * slope, 1.0, -1.0)
        slack = is_inactive * penalty - boundary_sign * value
        rate = (is_inactive - boundary_sign * slope) * load_lanes(vectors, _ELIGIBLE, i)
        event_steps = select_if_greater(
            rate,
            is_inactive * _PARALLEL_TOLERANCE,
            select_if_greater(slack, 0.0, slack, 0.0) / rate,
            np.inf,
        )
        block_starts = select_if_greater(min_steps, event_steps, i, block_starts)
        min_steps = select_if_greater(min_steps, event_steps, event_steps, min_steps)
    store_lanes(vectors, _WEIGHT, 0, min_steps)
    store_lanes(vectors, _WEIGHT, LANE_COUNT, block_starts)
    j, step = 0, np.inf
    for lane in range(LANE_COUNT):
        column, lane_step = int(vectors[_WEIGHT, LANE_COUNT + lane]) + lane, vectors[_WEIGHT, lane]
        is_earlier = (lane_step < step) | ((lane_step == step) & (column < j))
        j, step = column if is_earlier else j, lane_step if is_earlier else step
    return j, step


@kernel
def _sweep_column(
    swept_gram: Array,
    updates: Array,
    vectors: Array,
    pending_count: int,
    p: int,
    j: int,
    pivot: float,
    penalty: float,
    step: float,
) -> None:
    """Decrease λ by `step` to `penalty`, and add column `j` to the active set or remove it.

    Row `j` of the swept matrix is buffered as the rank-one update.
    """
    old_sign = vectors[SIGN, j]
    new_sign = vectors[TARGET_SIGN, j] if old_sign == 0.0 else 0.0
    value_change = (vectors[_VALUE, j] - step * vectors[_SLOPE, j] - new_sign * penalty) / pivot
    slope_change = (new_sign - vectors[_SLOPE, j]) / pivot
    vectors[SIGN, j], vectors[_VALUE, j], vectors[_SLOPE, j] = (
        new_sign,
        old_sign * (penalty + step),
        old_sign,
    )
    for i in range(0, j, LANE_COUNT):
        store_lanes(updates, pending_count, i, load_lanes(swept_gram, j, i))
        store_lanes(swept_gram, j, i, fill_lanes(0.0))
    # Unsigned indices skip the check for a negative index.
    column, row = np.uint64(j), np.uint64(pending_count)
    for i_below in range(column, np.uint64(p)):
        updates[row, i_below], swept_gram[i_below, column] = swept_gram[i_below, column], 0.0
    for i in range(p, updates.shape[1]):
        updates[row, i] = 0.0
    for k in range(pending_count):
        updates[k, column] = 0.0
    updates[row, column], vectors[_FACTOR, row] = 1.0 if old_sign == 0.0 else -1.0, -1.0 / pivot
    for i in range(0, p, 2 * LANE_COUNT):  # two independent sums hide the latency of addition
        low_sum = load_lanes(updates, pending_count, i)
        high_sum = load_lanes(updates, pending_count, i + LANE_COUNT)
        for k in range(pending_count):
            weight = broadcast_entry(vectors, _WEIGHT, k)
            low_sum += weight * load_lanes(updates, k, i)
            high_sum += weight * load_lanes(updates, k, i + LANE_COUNT)
        store_lanes(updates, pending_count, i, low_sum)
        store_lanes(updates, pending_count, i + LANE_COUNT, high_sum)
    for i in range(0, p, LANE_COUNT):
        update, slope = load_lanes(updates, pending_count, i), load_lanes(vectors, _SLOPE, i)
        store_lanes(
            vectors,
            _VALUE,
            i,
            load_lanes(vectors, _VALUE, i) - step * slope - value_change * update,
        )
        store_lanes(vectors, _SLOPE, i, slope + slope_change * update)


@kernel
def _flush_updates(
    swept_gram: Array,
    updates: Array,
    scaled_updates: Array,
    vectors: Array,
    pending_indices: Indices,
    p: int,
) -> None:
    """Apply the buffered rank-one updates at `pending_indices` to `swept_gram`."""
    for k in pending_indices:
        for i in range(0, p, LANE_COUNT):
            store_lanes(
                scaled_updates,
                k,
                i,
                broadcast_entry(vectors, _FACTOR, k) * load_lanes(updates, k, i),
            )
    add_to_triangle(swept_gram[:p], scaled_updates, updates, pending_indices)


def replace_columns(
    state: PathState, slot_indices: Indices, products: Array, y_products: Array
) -> None:
    """Store new columns in the inactive or unused slots at `slot_indices`.

    `products` contains their inner products with all columns, and `y_products` those with y.
    """
    gram, swept_gram, vectors = state
    swept_gram[slot_indices, : products.shape[1]] = 0.0  # unused slots are uninitialised
    active_indices = vectors[SIGN].nonzero()[0]
    active_products = products.take(active_indices, axis=1)
    swept_rows = active_products.dot(
        _gather_symmetric_rows(swept_gram, active_indices, products.shape[1])
    )
    corrections = swept_rows.take(active_indices, axis=1).dot(active_products.T)
    _insert_columns(
        gram, swept_gram, vectors, slot_indices, products, y_products, swept_rows, corrections
    )


@kernel
def _gather_symmetric_rows(triangle: Array, active_indices: Indices, p: int) -> Array:
    """Return the rows at `active_indices` of a symmetric matrix stored as a lower triangle."""
    rows = np.empty((len(active_indices), p))
    for k, j in enumerate(active_indices):
        for i in range(0, j, LANE_COUNT):
            store_lanes(rows, k, i, load_lanes(triangle, j, i))
    for start in range(0, p, LANE_COUNT):  # blocking keeps both arrays in the CPU cache
        stop = min(start + LANE_COUNT, p)
        for k, j in enumerate(active_indices):
            for i in range(np.uint64(max(start, j)), np.uint64(stop)):
                rows[k, i] = triangle[i, np.uint64(j)]
    return rows


@kernel
def _insert_columns(
    gram: Array,
    swept_gram: Array,
    vectors: Array,
    slot_indices: Indices,
    products: Array,
    y_products: Array,
    swept_rows: Array,
    corrections: Array,
) -> None:
    """Write the new columns of `replace_columns` into the state."""
    p = products.shape[1]
    for k, j in enumerate(slot_indices):
        value, slope = y_products[k], 0.0
        for i in range(p):
            is_active = vectors[SIGN, i] != 0.0
            swept_rows[k, i] += 0.0 if is_active else products[k, i]
            value += products[k, i] * vectors[_VALUE, i] if is_active else 0.0
            slope += products[k, i] * vectors[_SLOPE, i] if is_active else 0.0
        vectors[CORRELATION, j], vectors[_VALUE, j], vectors[_SLOPE, j] = (
            y_products[k],
            value,
            slope,
        )
        for other_k, i in enumerate(slot_indices):
            swept_rows[k, i] = products[k, i] + corrections[k, other_k]
        for i in range(0, j + 1, LANE_COUNT):
            store_lanes(gram, j, i, load_lanes(products, k, i))
            store_lanes(swept_gram, j, i, load_lanes(swept_rows, k, i))
    for start in range(0, p, LANE_COUNT):
        stop = min(start + LANE_COUNT, p)
        for k, j in enumerate(slot_indices):
            for i in range(np.uint64(max(start, j)), np.uint64(stop)):
                gram[i, np.uint64(j)], swept_gram[i, np.uint64(j)] = (
                    products[k, i],
                    swept_rows[k, i],
                )
