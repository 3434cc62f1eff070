import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import denseridge as dr


def draw_sample(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    return X, X @ (1 / np.arange(1, p + 1)) + rng.standard_normal(n)


def compute_two_block_coef(X1, X2, Y, c1, c2):
    """Return the coefficients of the paper's two-block estimator, computed step by step."""
    inv, n, X = np.linalg.inv, len(Y), np.hstack([X1, X2])
    M1 = np.eye(n) - X1 @ inv(X1.T @ X1) @ X1.T
    first_coef = inv(X1.T @ X1) @ X1.T @ Y
    second_coef = inv(X2.T @ M1 @ X2) @ X2.T @ M1 @ Y
    sigma2 = Y @ (np.eye(n) - X @ inv(X.T @ X) @ X.T) @ Y / (n - X.shape[1])
    first_coef = (
        max(1 - c1 * sigma2 * X1.shape[1] / (first_coef @ X1.T @ X1 @ first_coef), 0) * first_coef
    )
    second_coef = (
        max(1 - c2 * sigma2 * X2.shape[1] / (second_coef @ X2.T @ M1 @ X2 @ second_coef), 0)
        * second_coef
    )
    return np.concatenate([first_coef - inv(X1.T @ X1) @ X1.T @ X2 @ second_coef, second_coef])


def compute_nested_average(X, y, sizes, constants, intercept):
    """Return the fitted values and ρ̂², from one least-squares fit per block and the double sum."""
    n, ends = len(y), np.cumsum([0, *sizes])
    designs = [np.hstack([np.ones((n, int(intercept))), X[:, :end]]) for end in ends]
    fitted = np.array([D @ np.linalg.lstsq(D, y)[0] for D in designs])
    rss = ((y - fitted) ** 2).sum(axis=1)
    s2 = rss / (n - ends - intercept)
    v = (1 + 1 / n) * (n - 2) / (n - ends - 2) if intercept else (n - 1) / (n - ends - 1)
    w = np.diff([0, *np.minimum(1, np.multiply(constants, sizes) * s2[-1] / -np.diff(rss)), 1])
    risk = sum(w[j] * w[k] * s2[max(j, k)] * v[min(j, k)] for j, k in np.ndindex(len(w), len(w)))
    return w @ fitted, risk


@pytest.mark.parametrize("constants", [(1, 1), (0.5, 2), (0, 1), (1, 50), (500, 0.3)])
def test_coefficients_match_published_two_block_formula(constants):
    X, y = draw_sample(120, 50)
    model = dr.BlockJamesStein([20, 30], shrinkage=constants, fit_intercept=False).fit(X, y)
    expected = compute_two_block_coef(X[:, :20], X[:, 20:], y, *constants)
    assert_allclose(model.coef_, expected, rtol=0, atol=1e-10)
    assert model.intercept_ == 0


def test_risk_equals_sp_without_shrinkage():
    X, y = draw_sample(60, 25)
    model = dr.BlockJamesStein([10, 15], shrinkage=0, fit_intercept=False).fit(X, y)
    coef, rss = np.linalg.lstsq(X, y)[:2]
    assert_allclose(model.coef_, coef, atol=1e-12)
    assert_allclose(model.risk_, rss[0] * 59 / (35 * 34), rtol=1e-12)


def test_single_block_equals_classical_james_stein():
    X, y = draw_sample(60, 25)
    coef, rss = np.linalg.lstsq(X, y)[:2]
    retained_share = 1 - 25 * rss[0] / 35 / np.sum((X @ coef) ** 2)
    assert_allclose(dr.BlockJamesStein(fit_intercept=False).fit(X, y).coef_, retained_share * coef)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(1, 6), st.floats(0, 4)), min_size=1, max_size=5),
    st.booleans(),
    st.integers(0, 20),
)
def test_fit_is_weighted_average_of_nested_fits(blocks, intercept, extra_rows):
    sizes, constants = zip(*blocks, strict=True)
    X, y = draw_sample(sum(sizes) + 2 + intercept + extra_rows, sum(sizes), extra_rows)
    model = dr.BlockJamesStein(sizes, shrinkage=constants, fit_intercept=intercept).fit(X, y)
    fitted, risk = compute_nested_average(X, y, sizes, constants, intercept)
    assert_allclose(model.predict(X), fitted, atol=1e-9)
    assert_allclose(X @ model.coef_ + model.intercept_, fitted, atol=1e-9)
    assert_allclose(model.risk_, risk, rtol=1e-8)
    assert model.risk_ > 0


def test_named_and_unpenalized_columns_match_reordered_fit():
    X, y = draw_sample(60, 7)
    frame = pd.DataFrame(X, columns=list("abcdefg"))
    model = dr.BlockJamesStein([["g", "a", 1], ["d", "e", -2]], unpenalized="c").fit(frame, y)
    column_order = [2, 6, 0, 1, 3, 4, 5]
    reference_model = dr.BlockJamesStein([1, 3, 3], shrinkage=[0, 1, 1]).fit(X[:, column_order], y)
    assert_allclose(model.coef_[column_order], reference_model.coef_)
    assert_allclose(
        [model.intercept_, model.risk_], [reference_model.intercept_, reference_model.risk_]
    )
    assert [block.tolist() for block in model.blocks_] == [[6, 0, 1], [3, 4, 5]]


def test_predict_interval_uses_normal_quantile_and_validates_level():
    X, y = draw_sample(80, 10)
    model = dr.BlockJamesStein([4, 6]).fit(X, y)
    half_width = 1.959963984540054 * np.sqrt(model.risk_)
    assert_allclose(
        model.predict_interval(X), model.predict(X)[:, None] + [-half_width, half_width]
    )
    for level in (0, 1, 95, np.nan, "0.9"):
        with pytest.raises(dr.InputError, match="level"):
            model.predict_interval(X, level)


@pytest.mark.parametrize("model", [dr.BlockJamesStein([8, 12]), dr.BlockJamesSteinSelector()])
@pytest.mark.parametrize("mean", [0, 1e6])
def test_predictions_are_invariant_to_column_scales_and_means(model, mean):
    X, y = draw_sample(100, 20)
    scales = np.random.default_rng(1).permutation(np.geomspace(1e-6, 1e6, 20))
    X_scaled = X * scales + mean
    X_rounded = (X_scaled - mean) / scales  # X with the rounding errors of X_scaled.
    expected = model.fit(X_rounded[:80], y[:80]).predict(X_rounded)
    assert_allclose(
        model.fit(X_scaled[:80], y[:80]).predict(X_scaled), expected, rtol=1e-10, atol=1e-10
    )


@pytest.mark.parametrize("constant", [0.0, 3.0])
def test_constant_response_is_predicted_exactly(constant):
    X, _ = draw_sample(30, 8)
    for model in (dr.BlockJamesStein([4, 4]), dr.BlockJamesSteinSelector()):
        assert_array_equal(model.fit(X, np.full(30, constant)).predict_interval(X), constant)


@pytest.mark.parametrize("shape", [(20_000, 20), (600, 400)])
@pytest.mark.parametrize("cls", [dr.BlockJamesStein, dr.BlockJamesSteinSelector])
def test_memory_stays_within_four_times_the_input(cls, shape):
    X, y = draw_sample(*shape)
    frame = pd.DataFrame(X).astype({1: np.float32})  # Mixed dtypes and lags each cost a copy.
    cls().fit(X[:50, :6], y[:50])  # Compile the kernels before measuring.
    tracemalloc.start()
    try:
        cls(unpenalized=[0]).fit(frame, y).predict_interval(frame)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4 * X.nbytes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"blocks": [3, 4]}, "add up to 7 columns, but X has 8"),
        ({"blocks": [5, 4]}, "add up to 9 columns, but X has 8"),
        ({"blocks": [8, 0]}, "got size 0"),
        ({"blocks": [4.0, 4.0]}, "positive sizes"),
        ({"blocks": 8}, "positive sizes"),
        ({"blocks": []}, "empty"),
        ({"blocks": [range(5), range(4, 8)]}, "Column 4 appears twice"),
        ({"blocks": [range(9)]}, "out of range"),
        ({"blocks": [[[0]]]}, "integer index or a name"),
        ({"blocks": [["a"]]}, "no column names"),
        ({"blocks": [range(8)], "unpenalized": [2]}, "Column 2 is unpenalized"),
        ({"blocks": [4, 4], "shrinkage": [1, 1, 1]}, "each of the 2"),
        ({"shrinkage": -1}, "finite non-negative number"),
        ({"shrinkage": np.nan}, "finite non-negative number"),
        ({"fit_intercept": "no"}, "True or False"),
    ],
)
def test_invalid_setting_raises_input_error(arguments, message):
    with pytest.raises(dr.InputError, match=message):
        dr.BlockJamesStein(**arguments).fit(*draw_sample(30, 8))


@pytest.mark.parametrize(("intercept", "min_rows"), [(True, 11), (False, 10)])
def test_too_large_model_raises_input_error(intercept, min_rows):
    model = dr.BlockJamesStein(fit_intercept=intercept)
    assert np.isfinite(model.fit(*draw_sample(min_rows, 8)).risk_)
    with pytest.raises(dr.InputError, match=f"too large.* at least {min_rows} rows"):
        model.fit(*draw_sample(min_rows - 1, 8))


@pytest.mark.parametrize("collinearity", ["copy", "constant", "sum", "large mean", "small part"])
def test_collinearity_error_names_the_column(collinearity):
    X, y = draw_sample(40, 6)
    if collinearity == "large mean":
        X[:, 0] = 1e9 + X[:, 1] + X[:, 4]
    elif collinearity == "small part":
        X[:, [1, 4]] *= [1e6, 1e-3]
        X[:, 0] = X[:, 1] + X[:, 4] + 1e3 * X[:, 2]
    else:
        X[:, 4] = {"copy": X[:, 1], "constant": 0.1, "sum": X[:, 0] - 3 * X[:, 2] + 1}[collinearity]
    for model in (dr.BlockJamesStein([3, 3]), dr.BlockJamesSteinSelector(unpenalized=["b"])):
        with pytest.raises(dr.InputError, match="Collinear columns: column 'e'"):
            model.fit(pd.DataFrame(X, columns=list("abcdef")), y)


@pytest.mark.parametrize("model", [dr.BlockJamesStein([4, 6]), dr.BlockJamesSteinSelector()])
def test_model_supports_pipeline_grid_search_and_pickle(model):
    X, y = draw_sample(80, 10)
    frame = pd.DataFrame(X).add_prefix("x")
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    grid = {f"{pipeline.steps[-1][0]}__shrinkage": [1000, [0.5, 1]]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(frame, y)
    assert search.best_index_ == 1
    restored = pickle.loads(pickle.dumps(search))
    assert_array_equal(restored.predict(frame), search.predict(frame))


@pytest.mark.parametrize(
    "cls",
    [
        dr.BlockJamesStein,
        dr.BlockJamesSteinSelector,
        dr.LeastSquaresSelector,
        dr.ComponentJamesStein,
    ],
)
def test_model_passes_scikit_learn_checks(cls):
    results = check_estimator(cls(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_signal_to_noise_matches_published_formula():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6))
    y = X.sum(axis=1) + rng.normal(size=50)
    noise_variance = np.linalg.lstsq(X, y)[1][0] / 44
    model = dr.BlockJamesStein([3, 3], fit_intercept=False).fit(X, y)
    assert model.signal_to_noise_ == pytest.approx(y @ y / 50 / noise_variance - 1)
