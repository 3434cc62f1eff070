"""Detect repeated trials, which would shrink standard errors without adding information.

Studies with different seeds have the same replication labels, and discrete outputs agree by chance.
So replications are duplicates only if they agree more often than chance explains.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import bdtrc

from denseridge.core.study_types import StudyType
from denseridge.errors import InputError
from denseridge.storage.annotations import is_annotation

_FALSE_ALARM_RATE = 1e-6


def require_distinct_trials(
    cube: xr.Dataset, study_type: StudyType, may_be_relabelled: bool
) -> None:
    """Raise InputError if a date or the draws of a replication occur twice in `cube`."""
    trial_dim = study_type.trial_dim
    if cube.sizes.get(trial_dim, 0) < 2:
        return
    labels = cube[trial_dim].values
    pairs = _pair_equal_values(labels)
    if not pairs.size and (study_type.has_dependent_trials or not may_be_relabelled):
        return
    if study_type.has_dependent_trials or _has_copied_draws(cube, trial_dim, pairs):
        raise InputError(
            f"Each {trial_dim} must occur once in the cube, but some are repeated. Remove them, "
            f"as with cube.drop_duplicates('{trial_dim}')"
            + ("." if study_type.has_dependent_trials else ", or run each study with its own seed.")
        )


def _pair_equal_values(values: np.ndarray) -> np.ndarray:
    """Return the indices of each two consecutive occurrences of a value, with shape (2, pair)."""
    order = np.argsort(values, kind="stable")
    pairs = np.array([order[:-1], order[1:]])[:, values[order[:-1]] == values[order[1:]]]
    return pairs[:, np.argsort(pairs[0])]


def _has_copied_draws(cube: xr.Dataset, trial_dim: str, label_pairs: np.ndarray) -> bool:
    rows = [
        row
        for name, array in cube.data_vars.items()
        if name not in ("status", "message")
        and not is_annotation(name)
        and array.dtype.kind in "biuf"
        and trial_dim in array.dims
        for row in array.transpose(..., trial_dim).values.reshape(-1, cube.sizes[trial_dim])
    ]
    first, second = label_pairs
    if first.size and all(np.array_equal(row[first], row[second], equal_nan=True) for row in rows):
        return True
    threshold = _FALSE_ALARM_RATE / max(len(rows), 1)
    return any(_compute_copy_p_value(row, label_pairs) < threshold for row in rows)


def _compute_copy_p_value(values: np.ndarray, label_pairs: np.ndarray) -> float:
    """Test whether the trials of each pair agree only as often as independent draws do."""
    codes = pd.factorize(values)[0]  # NaN has the code -1.
    counts = np.bincount(codes[codes >= 0])
    if counts.max(initial=0) < 2:
        return 1.0
    candidates = [(label_pairs, 1)]
    # A relabelled copy lies at one offset from its original, which is found by a search.
    offsets = np.diff(_pair_equal_values(values), axis=0)
    offset = np.bincount(offsets.ravel()).argmax()
    first_indices = np.arange(len(values) - offset)
    candidates.append((np.array([first_indices, first_indices + offset]), len(values)))
    p_value = 1.0
    for pairs, search_count in candidates:
        first, second = codes[pairs[:, (codes[pairs] >= 0).all(0)]]
        if match_count := int((first == second).sum()):
            # A variable that is constant within a study also matches the neighbouring trial.
            shifted_share = (first == np.roll(second, -1)).mean()
            # The chance of a match, estimated with each value paired with itself, is conservative.
            chance = max(((counts / counts.sum()) ** 2).sum(), shifted_share)
            p_value = min(p_value, search_count * bdtrc(match_count - 1, len(first), chance))
    return p_value
