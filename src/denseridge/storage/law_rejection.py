"""Test the declared law of the test errors against the realised losses."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import bdtr, bdtrc, chdtr, chdtrc, ndtr, ndtri

from denseridge.core.outputs import LAW_VARIABLES

# The probability that a correct law is rejected, for a whole cube of any size.
_FALSE_ALARM_RATE = 1e-6
_TAIL_PROBABILITIES = (1e-12, 1e-6, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
_MAX_RISK_Z_SCORE = 8.0
_BLOCK_SIZE = 2**16


def is_law_rejected(cube: xr.Dataset, false_alarm_rate: float = _FALSE_ALARM_RATE) -> bool:
    """Return whether any row of `test_loss` rejects the law. `status` must end with the trials."""
    variables = [
        cube.variables.get(name, xr.Variable((), np.nan)) for name in ("test_loss", *LAW_VARIABLES)
    ]
    sizes = {d: n for v in variables for d, n in v.sizes.items() if d not in cube["status"].dims}
    sizes |= cube["status"].sizes
    shape = (1, *sizes.values())[-2:]
    arrays = [variable.set_dims(sizes).values.reshape(-1, *shape) for variable in variables]
    cell_count, step = len(arrays[0]), max(1, _BLOCK_SIZE // arrays[0][0].size)
    level = false_alarm_rate / (cell_count * shape[0])
    with np.errstate(all="ignore"):
        for start in range(0, cell_count, step):
            loss, bias, variance, risk = (array[start : start + step] for array in arrays)
            is_rejected = compute_law_p_value(loss, bias, variance) < level
            # A fit that is not affine has only a risk, which is the mean of its loss.
            is_rejected |= _is_risk_rejected(loss, np.where(np.isnan(variance), risk, np.nan))
            if is_rejected.any():
                return True
    return False


def _is_risk_rejected(loss: np.ndarray, risk: np.ndarray) -> np.ndarray:
    excess = np.where(risk > 0, loss / risk - 1, np.nan)
    # The variance is at least that of a squared normal error, as a skewed sample understates it.
    sum_of_squares = np.maximum(np.nansum(excess**2, -1), 2 * (~np.isnan(excess)).sum(-1))
    return np.asarray(np.nansum(excess, -1) ** 2 > _MAX_RISK_Z_SCORE**2 * sum_of_squares)


def compute_tail_probability(loss: np.ndarray, bias: ArrayLike, variance: ArrayLike) -> np.ndarray:
    """Return the probability that the square of a draw from N(bias, variance) exceeds `loss`."""
    abs_error, error_sd = np.sqrt(loss), np.sqrt(np.maximum(variance, 0))
    return np.asarray(ndtr((-abs_error + bias) / error_sd) + ndtr((-abs_error - bias) / error_sd))


def compute_law_p_value(loss: np.ndarray, bias: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Test that each loss along the last axis is the square of a draw from N(bias, variance).

    The probability of exceeding the realised loss is then uniform. A chi-squared test of its normal
    scores detects a wrong scale, and binomial tests of its tails a wrong shape. Each is exact in a
    sample of any size, and Bonferroni's inequality combines them.
    """
    abs_error, abs_bias, error_sd = np.sqrt(loss), np.abs(bias), np.sqrt(np.maximum(variance, 0))
    # A law without variance is not tested where it agrees with the loss up to rounding error.
    rounding_error = 1e-8 * abs_bias + 1e-12 * np.fmax.reduce(abs_error, (-2, -1), keepdims=True)
    is_tested = np.maximum(error_sd, np.abs(abs_error - abs_bias)) > rounding_error
    tail = compute_tail_probability(loss, bias, variance)
    is_tested &= ~np.isnan(tail)
    count = is_tested.sum(-1)
    chi_squared = np.where(is_tested, ndtri(tail / 2) ** 2, 0).sum(-1)
    p_value = 4 * np.minimum(chdtr(count, chi_squared), chdtrc(count, chi_squared))
    for probability in _TAIL_PROBABILITIES:
        tail_count = (is_tested & (tail < probability)).sum(-1)
        one_sided = np.minimum(
            bdtr(tail_count, count, probability), bdtrc(tail_count - 1, count, probability)
        )
        p_value = np.minimum(p_value, 4 * len(_TAIL_PROBABILITIES) * one_sided)
    return np.where(count > 0, np.minimum(p_value, 1), 1.0)
