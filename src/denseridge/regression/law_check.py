"""Check whether the test losses of a cube follow the law that its process declared."""

from enum import Enum

import numpy as np
import xarray as xr

from denseridge.analysis.results import Results
from denseridge.analysis.statistics.estimates import ArrayBlock
from denseridge.analysis.statistics.summary import map_cells
from denseridge.core.outputs import LAW_VARIABLES, get_declared_outputs
from denseridge.core.status import Status
from denseridge.storage.annotations import LOSS_CHECKSUM, find_unedited_losses
from denseridge.storage.law_rejection import compute_tail_probability, is_law_rejected

# The probability that a random subset of replications is mistaken for one without its outliers.
_TRUNCATION_LEVEL = 1e-4


class LawVerdict(Enum):
    """The outcome of `check_law`. Its value is the note that accompanies the tables."""

    ACCEPTED = ""
    UNVERIFIED = (
        "The test losses were edited, masked, trimmed or averaged, or lack test_checksum, so their "
        "statistics use the values in the cube and not the exact testing distribution."
    )
    REJECTED = (
        "The realised test losses reject the law that the process declares, so their statistics "
        "use the realised values. test_risk and the other measures from that law are omitted."
    )


def check_law(results: Results) -> LawVerdict:
    """Test the declared law against the realised losses.

    The verdict applies to the whole cube, because a law that is wrong in one cell is likely to be
    wrong in the others, if less visibly. A selection inherits the rejection of its study.
    """
    cube = results.cube
    arrays = {name: cube[name] for name in LAW_VARIABLES if name in cube}
    if not arrays:
        return LawVerdict.ACCEPTED
    if _has_stored_rejection(cube):
        return LawVerdict.REJECTED
    if "test_loss" not in cube:
        return LawVerdict.ACCEPTED
    if _is_masked(cube, results.trial_dim) or _is_edited(cube):
        return LawVerdict.UNVERIFIED
    if _has_irregular_labels(cube[results.trial_dim].values):
        draws = results.arrange_draws(draw=cube["test_loss"], **arrays)
        p_values = map_cells(_compute_truncation_p_values, draws)["p_value"]
        if (p_values < _TRUNCATION_LEVEL / p_values.size).any():
            return LawVerdict.UNVERIFIED
    # Pooled studies may reject a law that none rejects alone.
    return LawVerdict.REJECTED if is_law_rejected(cube) else LawVerdict.ACCEPTED


def list_law_variables(cube: xr.Dataset) -> list[str]:
    """Return the variables of `cube` that the built-in measures compute from the law."""
    from denseridge.regression.measures.prediction_error import prediction_error

    names = [*LAW_VARIABLES]
    if "true_risk" in cube:
        names += get_declared_outputs(prediction_error).keys() - {"interval_length"}
    return [name for name in names if name in cube]


def _has_stored_rejection(cube: xr.Dataset) -> bool:
    if LOSS_CHECKSUM not in cube or not (is_negative := cube.variables[LOSS_CHECKSUM] < 0).any():
        return False
    if "test_loss" in cube and (is_negative & find_unedited_losses(cube)).any():
        return True
    # Edited checksums of both signs come from arithmetic, such as the difference of two cubes.
    return not (cube[LOSS_CHECKSUM] > 0).any()


def _is_edited(cube: xr.Dataset) -> bool:
    if LOSS_CHECKSUM not in cube:
        return "derived_from" in cube.attrs  # Only a cube built by hand never had a checksum.
    return not find_unedited_losses(cube).all()


def _is_masked(cube: xr.Dataset, trial_dim: str) -> bool:
    """Return whether single replications were masked, possibly by their losses."""
    has_loss = cube["test_loss"].notnull()
    if "message" not in cube:
        is_masked = ~has_loss & ~cube["status"].isin([Status.FAILED, Status.MISSING])
    # `where` converts `message` to floats, and leaves NaN or, with drop=True, gaps in the labels.
    elif cube["message"].dtype.kind == "f":
        labels = cube[trial_dim].values
        has_gaps = labels.dtype.kind in "iu" and (np.diff(np.unique(labels)) > 1).any()
        is_masked = cube["message"].isnull() | has_gaps
    else:
        return False
    return bool((is_masked & has_loss.any(trial_dim)).any())


def _has_irregular_labels(labels: np.ndarray) -> bool:
    """Return whether `labels` are replications that no slice selects."""
    return labels.dtype.kind in "iu" and len(set(np.diff(np.unique(labels)))) > 1


def _compute_truncation_p_values(block: ArrayBlock) -> ArrayBlock:
    """Return the probability that no loss of a row exceeds its realised maximum."""
    max_loss = np.fmax.reduce(block["draw"], -1, keepdims=True)
    bias, variance = block.get("test_bias", np.nan), block.get("test_variance", np.nan)
    # The margin keeps a loss without variance, which equals bias² up to rounding, below it.
    tail = compute_tail_probability(max_loss * (1 + 1e-7), bias, variance)
    return {"p_value": np.nanprod(1 - tail, -1)}
