"""The contribution of each replication to the performance measures of an estimator.

The measures are those of Morris, White and Crowther (2019), "Using simulation studies to evaluate
statistical methods", Statistics in Medicine 38, 2074–2102.

`arrays` maps each role of an `Estimate` to an array whose last axis is the replication. The row of
a method that does not return a role is all NaN, while other methods' rows may have values. The
entry "status" contains the status of each fit.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from denseridge.analysis.statistics import estimates
from denseridge.core.status import Status

RoleArrays = Mapping[str, np.ndarray]
# A parameter has at least one of these roles.
PRIMARY_ROLES = ("estimate", "lower", "p_value")
_CONVENTIONAL_LEVEL = 0.95


def _find_missing_rows(array: np.ndarray) -> np.ndarray:
    return np.asarray(np.isnan(array).all(-1, keepdims=True))


def _fill_missing_rows(primary: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Return `primary`, with `fallback` in the rows that are entirely NaN."""
    return np.where(_find_missing_rows(primary), fallback, primary)


def _make_indicator(condition: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
    indicators = condition.astype(float)
    for array in inputs:
        indicators[np.isnan(array)] = np.nan
    return indicators


def _compute_half_width(arrays: RoleArrays, level: np.ndarray | float) -> np.ndarray:
    df = arrays["df"]
    # The t quantile is slow, and most methods have constant degrees of freedom.
    if ((df == df[..., :1]) | _find_missing_rows(df)).all():
        df = df[..., :1]
    pairs = df + 1j * (1 + level) / 2
    is_known = ~np.isnan(pairs)
    unique_pairs, inverse_indices = np.unique(pairs[is_known], return_inverse=True)
    t_quantile = np.full(pairs.shape, np.nan)
    t_quantile[is_known] = stdtrit(unique_pairs.real, unique_pairs.imag)[inverse_indices]
    return np.where(_find_missing_rows(df), ndtri((1 + level) / 2), t_quantile) * arrays["se"]


def compute_levels(arrays: RoleArrays, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nominal level, and whether it differs from `level` only by convention.

    A library's 95% limits that are the estimate ± its standard errors hold at any `level`.
    """
    own_level = np.fmax.reduce(arrays["level"], -1, keepdims=True)
    if (arrays["level"] < own_level).any():
        own_level = np.nansum(arrays["level"], -1, keepdims=True) / (arrays["level"] > 0).sum(
            -1, keepdims=True
        )
    is_conventional = (own_level == _CONVENTIONAL_LEVEL) & (level != _CONVENTIONAL_LEVEL)
    if is_conventional.any():
        half_width = _compute_half_width(arrays, _CONVENTIONAL_LEVEL)
        for limit, sign in ((arrays["lower"], -1), (arrays["upper"], 1)):
            is_equal = np.isclose(sign * (limit - arrays["estimate"]), half_width, 1e-9, 0, True)
            is_conventional &= is_equal.all(-1, keepdims=True) & ~_find_missing_rows(half_width)
    return np.where(np.isnan(own_level) | is_conventional, level, own_level), is_conventional


def _fill_infinite_fits(arrays: RoleArrays, values: np.ndarray, fill_value: float) -> np.ndarray:
    """Replace the NaN that an infinite estimate causes, as in inf − inf, by `fill_value`."""
    is_infinite = np.isinf(arrays["estimate"])
    if not is_infinite.any():
        return values
    has_uncertainty = ~(_find_missing_rows(values) & _find_missing_rows(arrays["se"]))
    return np.where(is_infinite & np.isnan(values) & has_uncertainty, fill_value, values)


def compute_interval(arrays: RoleArrays, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the method's interval or, if it has none, the one from its standard error.

    A limit that is undefined because the estimate is infinite is unbounded.
    """
    levels, is_conventional = compute_levels(arrays, level)
    half_width = _compute_half_width(arrays, levels)
    lower, upper = (
        _fill_infinite_fits(
            arrays,
            np.where(
                is_conventional | _find_missing_rows(arrays[role]),
                arrays["estimate"] + sign * half_width,
                arrays[role],
            ),
            sign * np.inf,
        )
        for role, sign in (("lower", -1), ("upper", 1))
    )
    return lower, upper


def _get_null_value(arrays: RoleArrays) -> np.ndarray | float:
    return 0.0 if np.isnan(arrays["null"]).all() else np.nan_to_num(arrays["null"])


def compute_p_value(arrays: RoleArrays) -> np.ndarray:
    """Return the method's p-value or, if it has none, the two-sided one for its null value.

    A method that tests by an asymmetric interval has none, since that test is another one.
    """
    negative_abs_t = -np.abs((arrays["estimate"] - _get_null_value(arrays)) / arrays["se"])
    margins = arrays["estimate"] - arrays["lower"], arrays["upper"] - arrays["estimate"]
    is_asymmetric = (~np.isclose(*margins, rtol=1e-6, atol=0, equal_nan=True)).any(
        -1, keepdims=True
    )
    negative_abs_t = np.where(is_asymmetric, np.nan, negative_abs_t)
    p = _fill_missing_rows(
        arrays["p_value"],
        2 * _fill_missing_rows(stdtr(arrays["df"], negative_abs_t), ndtr(negative_abs_t)),
    )
    return np.where(_find_missing_rows(p), np.nan, _fill_infinite_fits(arrays, p, 1.0))


def _compute_error(arrays: RoleArrays, level: float) -> np.ndarray:
    return arrays["estimate"] - arrays["truth"]


def _compute_relative_error(arrays: RoleArrays, level: float) -> np.ndarray:
    has_zero_truth = (arrays["truth"] == 0).any(-1, keepdims=True)
    return np.where(has_zero_truth, np.nan, _compute_error(arrays, level) / arrays["truth"])


def _compute_deviation(arrays: RoleArrays, level: float) -> np.ndarray:
    # Prefer the error to the estimate, to exclude the variance of a data-dependent truth.
    return _fill_missing_rows(_compute_error(arrays, level), arrays["estimate"])


def _compute_deviation_with_se(arrays: RoleArrays, level: float) -> np.ndarray:
    return np.where(np.isnan(arrays["se"]), np.nan, _compute_deviation(arrays, level))


def _compute_containment(arrays: RoleArrays, level: float, point: np.ndarray) -> np.ndarray:
    lower, upper = compute_interval(arrays, level)
    return _make_indicator((lower <= point) & (point <= upper), lower, upper, point)


def _compute_coverage(arrays: RoleArrays, level: float) -> np.ndarray:
    return _compute_containment(arrays, level, arrays["truth"])


def _compute_bias_eliminated_coverage(arrays: RoleArrays, level: float) -> np.ndarray:
    mean = estimates.compute_mean(_compute_deviation(arrays, level)).value[..., None]
    offset = np.where(_find_missing_rows(arrays["truth"]), 0, arrays["truth"])
    return _compute_containment(arrays, level, offset + np.where(np.isinf(mean), np.nan, mean))


def _compute_rejection(arrays: RoleArrays, level: float) -> np.ndarray:
    (lower, upper), null = compute_interval(arrays, level), _get_null_value(arrays)
    p = arrays["p_value"]
    p = np.where(_find_missing_rows(p), np.nan, _fill_infinite_fits(arrays, p, 1.0))
    return _fill_missing_rows(
        _make_indicator(p <= np.round(1 - compute_levels(arrays, level)[0], 12), p),
        _make_indicator((lower > null) | (upper < null), lower, upper),
    )


def _compute_failure(arrays: RoleArrays, level: float) -> np.ndarray:
    """Indicate failures among the fits that ran, except those that were not applicable."""
    status = arrays["status"]
    is_failed = status == int(Status.FAILED)
    has_value = ~np.logical_and.reduce([np.isnan(arrays[role]) for role in PRIMARY_ROLES])
    # A method that succeeds and never returns this parameter has no failure rate for it.
    is_applicable = has_value.any(-1, keepdims=True) | (status >= int(Status.FAILED)).all(
        -1, keepdims=True
    )
    is_counted = is_failed | has_value | (status == int(Status.WARNED))
    return np.where(is_counted & is_applicable, is_failed, np.nan)


def _compute_width(arrays: RoleArrays, level: float) -> np.ndarray:
    lower, upper = compute_interval(arrays, level)
    return upper - lower


def compute_test_size(level: float) -> float:
    """Return 1 − `level`, rounded so that a p-value of 0.1 rejects at a level of 0.9."""
    return round(1 - level, 12)


class PerformanceMeasure(NamedTuple):
    compute_draws: Callable[[RoleArrays, float], np.ndarray]
    statistic: str
    required_roles: tuple[set[str], ...]  # Any one of these sets suffices.
    is_default: bool = True  # whether default tables show it

    def is_computable_from(self, roles: Collection[str]) -> bool:
        return any(role_set <= set(roles) for role_set in self.required_roles)


_ERROR_ROLES = ({"estimate", "truth"},)
_INTERVAL_ROLES = ({"estimate", "se"}, {"lower"})
PERFORMANCE_MEASURES = {
    "bias": PerformanceMeasure(_compute_error, "mean", _ERROR_ROLES),
    "empirical_se": PerformanceMeasure(_compute_deviation, "sd", ({"estimate"},)),
    "model_se": PerformanceMeasure(lambda arrays, level: arrays["se"], "rmse", ({"se"},)),
    "rmse": PerformanceMeasure(_compute_error, "rmse", _ERROR_ROLES),
    "coverage": PerformanceMeasure(
        _compute_coverage, "share", tuple(roles | {"truth"} for roles in _INTERVAL_ROLES)
    ),
    "rejection": PerformanceMeasure(_compute_rejection, "share", (*_INTERVAL_ROLES, {"p_value"})),
    "width": PerformanceMeasure(_compute_width, "mean", _INTERVAL_ROLES),
    "mse": PerformanceMeasure(
        lambda arrays, level: _compute_error(arrays, level) ** 2, "mean", _ERROR_ROLES, False
    ),
    "relative_bias": PerformanceMeasure(_compute_relative_error, "mean", _ERROR_ROLES, False),
    "median_bias": PerformanceMeasure(_compute_error, "median", _ERROR_ROLES, False),
    "median_absolute_error": PerformanceMeasure(
        lambda arrays, level: np.abs(_compute_error(arrays, level)), "median", _ERROR_ROLES, False
    ),
    "model_se_error": PerformanceMeasure(
        _compute_deviation_with_se, estimates.RELATIVE_SE_ERROR, ({"estimate", "se"},), False
    ),
    "bias_eliminated_coverage": PerformanceMeasure(
        _compute_bias_eliminated_coverage,
        "share",
        tuple(roles | {"estimate"} for roles in _INTERVAL_ROLES),
        False,
    ),
    "failure_rate": PerformanceMeasure(_compute_failure, "share", (set(),), False),
}


def compute_adjusted_rejections(p: np.ndarray, null_p: np.ndarray, level: float) -> np.ndarray:
    """Return draws whose mean is the power of the test with size 1 − `level` under `null_p`.

    The test is randomised at its critical value, so that it has that size even if p-values are
    discrete. Each draw is a rejection probability minus the replication's influence on the
    estimated test. That correction sums to zero, and makes the standard error of the mean correct.
    """
    is_missing = np.isnan(p) | np.isnan(null_p)
    p, null_p = np.where(is_missing, np.nan, p), np.where(is_missing, np.nan, null_p)
    used_count = (~is_missing).sum(-1, keepdims=True)
    sorted_null_p = np.sort(null_p, axis=-1)

    def sum_trials(values: np.ndarray) -> np.ndarray:
        return np.asarray(values.sum(-1, keepdims=True))

    def find_critical_p(size: np.ndarray | float) -> np.ndarray:
        index = np.clip(np.floor(size * used_count + 1e-9), 0, np.maximum(used_count - 1, 0))
        return np.take_along_axis(sorted_null_p, index.astype(int), -1)

    def compute_rejections(size: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        critical_p = find_critical_p(size)
        remainder = np.maximum(size * used_count - sum_trials(null_p < critical_p), 0)
        probability = remainder / sum_trials(null_p == critical_p)
        rejections, null_rejections = (
            np.where(values == critical_p, probability, values < critical_p)
            for values in (p, null_p)
        )
        return rejections, null_rejections

    size = compute_test_size(level)
    half_width = estimates.Z95 * np.sqrt(size * level / np.maximum(used_count, 1))
    rejections, null_rejections = compute_rejections(size)
    low, high = np.maximum(size - half_width, 0), np.minimum(size + half_width, 1)
    power_low, power, power_high = (
        sum_trials(values) / used_count
        for values in (compute_rejections(low)[0], rejections, compute_rejections(high)[0])
    )
    # Tied p-values put kinks in the power curve, so take its steeper side.
    slope = np.where(
        sum_trials(null_p == find_critical_p(size)) > 1,
        np.maximum((power - power_low) / (size - low), (power_high - power) / (high - size)),
        (power_high - power_low) / (high - low),
    )
    return np.where(
        is_missing | (size * used_count < 1), np.nan, rejections - slope * (null_rejections - size)
    )
