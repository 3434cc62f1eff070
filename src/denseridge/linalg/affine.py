"""Predictions of an affine fit in one kernel.

The dozen equivalent NumPy calls would cost as much as a small fit.
"""

from denseridge.linalg.arrays import Array
from denseridge.linalg.jit import kernel, ordered_kernel


@kernel
def evaluate_centred_fit(
    means: Array,
    centred: Array,
    lags: Array,
    test_x: Array,
    test_lags: Array,
    center: Array,
    coef: Array,
    lag_coef: Array,
    lag_center: Array,
    intercept: float,
) -> tuple[float, float]:
    """Return the mean squared error of the fitted values for `means`, and the test prediction."""
    sum_squares = 0.0
    for i in range(len(means)):
        fitted_value = 0.0
        for j in range(len(coef)):
            fitted_value += centred[i, j] * coef[j]
        error = (means[i] - intercept) - (
            fitted_value + _compute_centred_dot(lags[i], lag_center, lag_coef)
        )
        sum_squares += error * error
    prediction = _compute_centred_dot(test_x, center, coef) + _compute_centred_dot(
        test_lags, lag_center, lag_coef
    )
    return sum_squares / len(means), intercept + prediction


@ordered_kernel
def _compute_centred_dot(x: Array, center: Array, coef: Array) -> float:
    """Return (x - center) @ coef. Centring first avoids cancellation when the means are large."""
    dot_product = 0.0
    for j in range(len(coef)):
        dot_product += (x[j] - center[j]) * coef[j]
    return dot_product
