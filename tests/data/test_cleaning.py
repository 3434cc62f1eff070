import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from denseridge import data
from denseridge.errors import InputError

EXPECTED_BY_CODE = {
    1: 12,
    2: 12 - 5,
    3: 12 - 2 * 5 + 2,
    4: np.log(12),
    5: np.log(12 / 5),
    6: np.log(12 / 5) - np.log(5 / 2),
    7: 12 / 5 - 5 / 2,
}


@pytest.mark.parametrize("code", EXPECTED_BY_CODE)
def test_transform_series_matches_formula(code):
    result = data.transform_series(pd.Series([2, 5, 12, np.nan, 20]), code)
    assert result[2] == pytest.approx(EXPECTED_BY_CODE[code])
    assert np.isnan(result[4]) == (code not in (1, 4))


@pytest.mark.parametrize("code", [4, 5, 6, 7])
def test_zero_under_log_or_ratio_code_raises_input_error(code):
    with pytest.raises(InputError, match="'x' is 0"):
        data.transform_series(pd.Series([1.0, 0.0, 2.0], name="x"), code)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(arrays(float, (9, 3), elements=st.integers(-20, 20).map(float) | st.just(np.nan)))
def test_bounds_equal_numpy_hazen_quantiles(values):
    for column, *bounds in zip(values.T, *data.outlier_bounds(values), strict=True):
        observed = column[~np.isnan(column)]
        lower, median, upper = np.quantile(
            observed if len(observed) else [0], [0.25, 0.5, 0.75], method="hazen"
        )
        half_width = 10 * (upper - lower) or np.inf
        assert bounds == pytest.approx([median - half_width, median + half_width])


def test_em_recovers_known_factor_structure():
    rng = np.random.default_rng(0)
    # Equal signal in each column: very uneven noise shares make IC_p2 overcount at this size.
    common_component = 5 + rng.normal(size=(150, 3)) @ rng.choice([-1, 1], size=(3, 60))
    values = pd.DataFrame(common_component + 0.3 * rng.normal(size=common_component.shape))
    is_missing = rng.random(common_component.shape) < 0.05
    imputed, factor_count = data.fill_by_em(values.mask(is_missing))
    assert factor_count == 3
    assert imputed.mask(is_missing).equals(values.mask(is_missing))
    assert np.std((imputed.to_numpy() - common_component)[is_missing]) < 0.15


def test_paper_vintage_has_expected_outlier_and_factor_counts(paper_panel):
    codes = paper_panel.codes
    values = data.drop_lost_periods(data.transform(paper_panel.values, codes), codes)
    outliers = data.find_outliers(values)
    assert paper_panel.sha256 == data.PAPER_SHA256
    assert (len(values), outliers.to_numpy().sum()) == (750, 154)
    assert data.fill_by_em(values.mask(outliers))[1] == 7
