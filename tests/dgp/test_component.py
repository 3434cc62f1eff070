import pytest

from denseridge.dgp.autoregression import Autoregression
from denseridge.dgp.factors import CalibratedFactors


@pytest.mark.parametrize(
    ("component", "expected"),
    [
        (Autoregression(coefficients=(0.5,)), ["coefficients", "_matrices", "_root"]),
        (CalibratedFactors(count=7), ["count", "calibration", "fitted"]),
    ],
)
def test_fingerprinted_attribute_names_are_stable(component, expected):
    """Properties that validation caches enter the fingerprints of users' objects."""
    assert list(vars(component)) == expected
