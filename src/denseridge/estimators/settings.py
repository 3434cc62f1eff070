"""Validation and resolution of the parameters that several estimators share."""

from numbers import Integral
from typing import Any

import numpy as np

from denseridge.errors import InputError, make_unknown_name_error
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.linalg.factor_count import select_bai_ng_factor_count
from denseridge.linalg.folds import DEFAULT_FOLD_COUNT, check_fold_count
from denseridge.validation import check_count

MAX_FACTORS = 10
_PRELIMINARY_PENALTY_RULES = ("eigenvalue", "geometric")


def check_row_count(n: int, q: int, n_factors: int = 0, location: str = "") -> None:
    """Raise InputError unless n exceeds the number of unpenalized terms, intercept included."""
    if n < q + n_factors + 2:
        raise InputError(
            f"Too few rows{location}: n_samples={n}, but an intercept, {q} unpenalized column(s) "
            f"and {n_factors} factor(s) need at least {q + n_factors + 2}."
        )


def check_factor_count(n_factors: int | None, max_factors: int, n: int, p: int, q: int) -> None:
    """Raise InputError unless `n_factors` and `max_factors` are valid for a sample of this size."""
    check_count("max_factors", max_factors)
    if n_factors is not None:
        check_count("n_factors", n_factors)
        if n_factors > p:
            raise InputError(f"n_factors={n_factors} exceeds the predictors: n_features={p}.")
    check_row_count(n, q, n_factors or 0)


def check_folds(cv: Any, n: int) -> int:
    """Validate `cv`, and return the minimum number of training rows in a fold, or n if unknown."""
    cv = DEFAULT_FOLD_COUNT if cv is None else cv
    if isinstance(cv, Integral):
        check_fold_count(n, int(cv))
        return n - -(-n // int(cv))
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise InputError(
            f"cv must be a number of folds, a splitter or a list of splits, got {cv!r}."
        )
    return n


def parse_penalty_grid(penalties: Any, name: str = "penalties") -> Array:
    """Validate `penalties`, the argument `name`, and return its sorted unique values."""
    try:
        values = np.unique(np.asarray(penalties, dtype=np.float64))
    except (TypeError, ValueError):
        values = np.empty(0)
    if len(values) == 0 or not np.all((values > 0) & np.isfinite(values)):
        raise InputError(f"{name} must be positive and finite, got {penalties!r}.")
    return values


def get_preliminary_weights(preliminary_penalty: Any, max_factors: int) -> Array | None:
    """Return the eigenvalue weights of He's Theorem 6, or None if the penalty is a constant."""
    weight_count = max_factors + 1
    if isinstance(preliminary_penalty, str):
        if preliminary_penalty not in _PRELIMINARY_PENALTY_RULES:
            raise make_unknown_name_error(
                "preliminary_penalty", preliminary_penalty, _PRELIMINARY_PENALTY_RULES
            )
        if preliminary_penalty == "geometric":
            return np.array([1 / weight_count] * weight_count)
        return np.array([0.0] * max_factors + [1.0])
    try:
        values = np.asarray(preliminary_penalty, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.ndim == 0 and 0 < values < np.inf:
        return None
    if (
        values.shape == (weight_count,)
        and values.min() >= 0 < values[-1]
        and np.isclose(values.sum(), 1)
    ):
        return values
    raise InputError(
        "preliminary_penalty must be 'eigenvalue', 'geometric', a positive number, or "
        f"max_factors + 1 = {weight_count} weights that sum to 1, with none negative and the last "
        f"positive, got {preliminary_penalty!r}."
    )


def select_factor_count(design: Design, n_factors: int | None, max_factors: int, q: int) -> int:
    """Return `n_factors`, or the number selected by Bai and Ng's criterion if it is None."""
    if n_factors is not None:
        return int(n_factors)
    # Near full rank the residual vanishes, so the criterion would always select the maximum.
    max_count = min(max_factors, min(round(design.size) - 1 - q, design.p) // 2)
    return design.get_or_compute(
        ("bai_ng", max_count),
        lambda: select_bai_ng_factor_count(
            design.eigenvalues(max_count), design.variances.sum(), round(design.size), design.p
        ),
    )
