"""Tests of equal forecast accuracy, on the dates common to the compared methods."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from scipy.special import stdtr

from denseridge.analysis.statistics import estimates
from denseridge.analysis.statistics.estimates import ArrayBlock, StatisticValue
from denseridge.analysis.statistics.summary import map_cells
from denseridge.analysis.view_specs import Reference
from denseridge.errors import make_unknown_name_error
from denseridge.forecasting.evaluation.confidence_set import subtract_with_tolerance
from denseridge.forecasting.evaluation.scores import Scores
from denseridge.forecasting.evaluation.variance import compute_autocovariance_test

_TESTS: dict[str, Callable[[StatisticValue, ArrayBlock], tuple[np.ndarray, np.ndarray]]] = {
    "cosine": Scores.se_method.run_two_sided_test,
    "acf": partial(compute_autocovariance_test, taper=False),
    "bartlett": partial(compute_autocovariance_test, taper=True),
}


def compute_diebold_mariano(
    results: Scores,
    against: Reference | None = None,
    measure: str = "test_loss",
    variance: str = "cosine",
) -> xr.Dataset:
    """Run the two-sided Diebold–Mariano test of each estimator against `against`.

    The default reference is the benchmark. A negative statistic favours the estimator.
    """
    if variance not in _TESTS:
        raise make_unknown_name_error("variance", variance, _TESTS)

    def test_block(block: ArrayBlock, reference_block: ArrayBlock) -> ArrayBlock:
        difference = estimates.compute_mean(
            subtract_with_tolerance(block["draw"], reference_block["draw"])
        )
        statistic, p_value = _TESTS[variance](difference, block)
        return {"statistic": statistic, "p_value": p_value, "used": difference.used_count}

    draws = results.get_losses(measure)
    return map_cells(
        test_block, draws, results.select_reference(draws, against or results.benchmark, {})
    )


def compute_clark_west(results: Scores, against: Reference = "AR") -> xr.Dataset:
    """Run the one-sided test of Clark and West (2007) against the nested model `against`.

    A positive statistic favours the larger model.
    """
    draws = results.get_losses().assign(
        forecast=results.get_draws("forecast", common_dates=True)["draw"]
    )
    return map_cells(_compute_clark_west_block, draws, results.select_reference(draws, against, {}))


def _compute_clark_west_block(block: ArrayBlock, reference_block: ArrayBlock) -> ArrayBlock:
    adjustment = subtract_with_tolerance(block["forecast"], reference_block["forecast"]) ** 2
    gain = estimates.compute_mean(
        subtract_with_tolerance(reference_block["draw"], block["draw"]) + adjustment
    )
    statistic = gain.value / Scores.se_method.compute_standard_error(gain, block)
    p_value = stdtr(Scores.se_method.compute_degrees_of_freedom(gain, block), -statistic)
    return {"statistic": statistic, "p_value": p_value, "used": gain.used_count}
