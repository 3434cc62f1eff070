"""Split the `interval` of an `Estimate` into its lower and upper limits."""

import math
from typing import Any

import numpy as np

from denseridge.core.labels import get_labels
from denseridge.core.outputs import NOT_APPLICABLE
from denseridge.errors import InputError

SCALAR_TYPES = float, int, np.generic


class AmbiguousIntervalError(InputError):
    """Stops the run, because failing only the ambiguous fits would select replications."""


def split_interval(name: str, interval: Any, value: Any) -> tuple[Any, Any]:
    """Return the lower and upper limits in `interval`, for the estimate `value` named `name`.

    `interval` is a pair, or a table with a row or a column for each parameter.
    """
    if isinstance(interval, tuple | list) and len(interval) == 2:
        lower, upper = interval
        if isinstance(lower, float):
            return lower, upper
        if not all(map(_is_unlabelled_pair, interval)):
            return _squeeze_limits(lower, upper, value)
        default = False if isinstance(interval, tuple) else None
        if not _has_row_pairs(name, interval, value, default):
            return lower, upper
        return [lower[0], upper[0]], [lower[1], upper[1]]
    if hasattr(interval, "columns"):
        return _split_frame(name, interval, value)
    limits = np.asanyarray(interval)
    if limits.ndim not in (1, 2) or 2 not in limits.shape:
        raise ValueError(
            f"The interval of {name} must be a pair (lower, upper), or have one for each "
            f"parameter, got {interval!r:.60}."
        )
    if len(limits) != 2 or (limits.shape == (2, 2) and _has_row_pairs(name, limits, value, None)):
        limits = limits.T
    return _squeeze_limits(limits[0], limits[1], value)


def _is_unlabelled_pair(limits: Any) -> bool:
    return not hasattr(limits, "items") and np.shape(limits) == (2,)


def _squeeze_limits(lower: Any, upper: Any, value: Any) -> tuple[Any, Any]:
    """Return limits of length 1 as scalars if the estimate `value` is a scalar."""
    if isinstance(value, SCALAR_TYPES) and np.shape(lower) == np.shape(upper) == (1,):
        return next(iter(lower)), next(iter(upper))
    return lower, upper


def _split_frame(name: str, frame: Any, value: Any) -> tuple[Any, Any]:
    labels = set(get_labels(value) or ())
    has_parameter_columns = (
        labels <= set(map(str, frame.columns))
        if labels
        else frame.index.dtype.kind == "f" or list(frame.index) == ["lower", "upper"]
    )
    if frame.shape[1] != 2 or (has_parameter_columns and len(frame) == 2):
        frame = frame.T
    if frame.shape[1] != 2:
        raise ValueError(
            f"The interval of {name} must have the two columns lower and upper, "
            f"got the shape {frame.T.shape}."
        )
    lower, upper = frame.iloc[:, 0], frame.iloc[:, 1]
    is_ambiguous = len(frame) == 2 and get_labels(lower) is None
    if is_ambiguous and not _has_row_pairs(name, frame.to_numpy(), value, default=True):
        lower, upper = frame.to_numpy()
    return _squeeze_limits(lower, upper, value)


def _to_list(values: Any) -> Any:
    """Return an array, a sequence or a mapping as nested lists, with NaN for masked entries."""
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, SCALAR_TYPES):
        return values
    if values is None or values is NOT_APPLICABLE:
        return math.nan
    return list(map(_to_list, values.values() if isinstance(values, dict) else values))


def _is_centred(pairs: Any, estimates: Any) -> bool:
    """Return whether each of `estimates` is the arithmetic or geometric mean of its pair."""
    return all(
        abs((lower + upper) / 2 - estimate) <= 1e-6 * (upper - lower) < math.inf
        or (0 < lower < upper and math.isclose(math.sqrt(lower * upper), estimate))
        for (lower, upper), estimate in zip(pairs, estimates, strict=True)
    )


def _has_row_pairs(name: str, limits: Any, value: Any, default: bool | None) -> bool:
    """Return whether each row of the 2 × 2 `limits` is one parameter's (lower, upper).

    Both orientations contain the estimates if the two intervals are disjoint, so symmetry about
    the estimates decides first. Then `default` does, if the type of the limits implies one.
    """
    rows, estimates = _to_list(limits), _to_list(value)
    columns = list(zip(*rows, strict=True))
    if not isinstance(estimates, list) or len(estimates) != 2:
        estimates = [math.nan, math.nan]
    if _is_centred(columns, estimates) or rows[0][1] == rows[1][0]:
        return False
    if _is_centred(rows, estimates):
        return True
    if default is not None:
        return default
    column_rank, row_rank = (_rank_orientation(pairs, estimates) for pairs in (columns, rows))
    if column_rank == row_rank > 0 and not math.isnan(rows[0][1]):
        raise AmbiguousIntervalError(
            f"The interval of {name} is a 2 × 2 array or list, and either its rows or its columns "
            f"could be the parameters: {rows}. Pass a tuple (lower, upper), or a DataFrame with a "
            "row for each parameter."
        )
    return row_rank > column_rank


def _rank_orientation(pairs: Any, estimates: Any) -> int:
    """Return 0 if a pair is reversed or half NaN, 1 if one excludes its estimate, and else 2."""
    if any(lower > upper or math.isnan(lower) != math.isnan(upper) for lower, upper in pairs):
        return 0
    triples = zip(pairs, estimates, strict=True)
    return 1 if any(lower > value or value > upper for (lower, upper), value in triples) else 2
