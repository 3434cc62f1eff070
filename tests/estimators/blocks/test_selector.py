from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import lapack

import denseridge as dr


def draw_sample(n, p):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, p))
    return X, X @ (2 / np.arange(1, p + 1)) + rng.standard_normal(n)


def fit_candidate(X, y, blocks):
    columns = [column for block in blocks for column in block]
    return dr.BlockJamesStein(list(map(len, blocks))).fit(X[:, columns], y), columns


def test_nested_risks_equal_those_of_separate_fits():
    X, y = draw_sample(30, 12)
    selector = dr.BlockJamesSteinSelector(n_blocks=(1, 2, 3)).fit(X, y)
    fits = [dr.BlockJamesStein(s[s > 0]).fit(X[:, : s.sum()], y) for s in selector.block_sizes_]
    assert_allclose(selector.risks_, [fit.risk_ for fit in fits], rtol=1e-12)
    assert selector.risk_ == selector.risks_.min() == selector.risks_[selector.best_index_]
    expected = fits[selector.best_index_].predict_interval(X[:, : selector.model_size_])
    assert_allclose(selector.predict_interval(X), expected)


@settings(max_examples=40)
@given(st.integers(6, 14), st.integers(1, 3), st.integers(1, 2), st.integers(1, 2))
def test_nested_family_contains_each_partition_once(p, block_count, min_block_size, step):
    selector = dr.BlockJamesSteinSelector(
        n_blocks=block_count, min_block_size=min_block_size, step=step
    )
    cut_points = sorted({*range(step, p, step), p})
    splits = [np.diff([0, *ends]).tolist() for ends in combinations(cut_points, block_count)]
    expected = [sizes for sizes in splits if min(sizes) >= min_block_size]
    assert selector.fit(*draw_sample(30, p)).block_sizes_.tolist() == expected


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.lists(st.sampled_from([0, 1, 2, 50, 99]), min_size=1, unique=True), st.booleans()
        ),
        min_size=1,
        max_size=8,
    )
)
def test_listed_candidates_match_separate_fits_on_wide_design(candidate_specs):
    X, y = draw_sample(20, 100)
    candidates = [[c[:1], c[1:]] if split and c[1:] else [c] for c, split in candidate_specs]
    selector = dr.BlockJamesSteinSelector(candidates).fit(X, y)
    assert_allclose(
        selector.risks_, [fit_candidate(X, y, c)[0].risk_ for c in candidates], rtol=1e-12
    )
    assert selector.best_index_ == selector.risks_.argmin()
    assert [block.tolist() for block in selector.blocks_] == candidates[selector.best_index_]
    best_model, columns = fit_candidate(X, y, selector.blocks_)
    assert_allclose(selector.predict(X), best_model.predict(X[:, columns]), atol=1e-12)


@pytest.mark.parametrize(
    "candidates", [None, [[3, 4], [9], [5, 5]], [[range(3), range(3, 7)], [9], [range(5)]]]
)
def test_nested_candidates_share_one_decomposition(candidates, monkeypatch):
    calls, original_dgeqrt = [], lapack.dgeqrt
    monkeypatch.setattr(
        lapack, "dgeqrt", lambda *a, **k: calls.append(1) or original_dgeqrt(*a, **k)
    )
    dr.BlockJamesSteinSelector(candidates).fit(*draw_sample(40, 100))
    assert len(calls) == 1


def test_default_max_size_is_three_quarters_of_row_count():
    selector = dr.BlockJamesSteinSelector().fit(*draw_sample(40, 100))
    assert selector.block_sizes_.sum(axis=1).max() == 30
    assert len(selector.risks_) > 40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_size": 38}, "too large"),
        ({"candidates": [[3, 3], [20, 18]]}, "too large"),
        ({"candidates": [[60, 60]]}, "add up to 120"),
        ({"candidates": [3, 3]}, "positive sizes"),
        ({"candidates": [[0, 1, 2]]}, "lists of columns"),
        ({"candidates": []}, "empty"),
        ({"candidates": iter([[3, 3]])}, "a list"),
        ({"n_blocks": 2, "max_size": 5}, "No candidate"),
        ({"n_blocks": 0}, "n_blocks"),
        ({"n_blocks": []}, "n_blocks"),
        ({"step": 1.5}, "step"),
    ],
)
def test_invalid_setting_raises_input_error(arguments, message):
    with pytest.raises(dr.InputError, match=message):
        dr.BlockJamesSteinSelector(**arguments).fit(*draw_sample(40, 100))


def test_too_many_candidates_raise_input_error_before_enumeration():
    with pytest.raises(dr.InputError, match="over 30,000,000 candidates"):
        dr.BlockJamesSteinSelector(n_blocks=40).check(1000, 500, 0)


def test_least_squares_selector_minimises_each_criterion():
    X, y = draw_sample(60, 40)
    k = np.arange(2, 42)
    rss = np.array([np.linalg.lstsq(np.c_[np.ones(60), X[:, : m - 1]], y)[1][0] for m in k])
    scores = {
        "sp": rss / ((60 - k) * (59 - k)),
        "gcv": rss / (1 - k / 60) ** 2,
        "aic": 60 * np.log(rss) + 2 * k,
        "bic": 60 * np.log(rss) + np.log(60) * k,
    }
    model_sizes = {name: dr.LeastSquaresSelector(name).fit(X, y).model_size_ for name in scores}
    assert model_sizes == {name: score.argmin() + 1 for name, score in scores.items()}
    assert model_sizes["bic"] < model_sizes["aic"]
    with pytest.raises(dr.InputError, match="Unknown criterion"):
        dr.LeastSquaresSelector("cp").fit(X, y)
