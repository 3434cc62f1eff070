"""Marks, counts of omitted replications, and the findings that are derived from tests."""

import re

import numpy as np
import pytest
from cubes import make_inference_cube
from scipy import stats

from denseridge.analysis.results import create_results
from denseridge.core.status import Status


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_cube(errors, nan_status=Status.FAILED, **roles):
    """Return a cube of `errors` shaped (cell, estimator, replication), with estimators A, B, ..."""
    outputs = {"m": errors, "m_truth": 0} | {f"m_{role}": x for role, x in roles.items()}
    labels = [chr(ord("A") + index) for index in range(errors.shape[1])]
    cube = make_inference_cube(outputs, {"n": list(range(len(errors)))}, labels)
    cube["status"].values[np.isnan(errors)] = nan_status
    return cube


def get_marks(cube, measure):
    results = create_results(cube)
    return results.get_summary(measure, best=results.get_best_criterion(measure))["mark"].values


def get_findings(cube):
    return " ".join(create_results(cube).describe_findings())


def test_marks_match_pairwise_t_tests(rng):
    losses = rng.normal(size=(40, 5, 60)) + np.linspace(0, 0.6, 5)[:, None]
    results = create_results(make_inference_cube({"loss": losses}, {"n": [*range(40)]}, "ABCDE"))
    marks = results.get_summary("loss", best="lowest")["mark"].values
    differences = losses[:, :, None] - losses[:, None]
    with np.errstate(invalid="ignore"):
        t = differences.mean(-1) / differences.std(-1, ddof=1) * np.sqrt(60)
    np.testing.assert_array_equal(marks == "", (stats.t.sf(t, 59) < 0.05 / 4).any(-1))
    np.testing.assert_array_equal((marks == "best").argmax(-1), losses.mean(-1).argmin(-1))


@pytest.mark.parametrize("measure", ["rmse", "bias", "coverage"])
def test_best_of_many_equal_estimators_keeps_its_mark(rng, measure):
    marks = get_marks(build_cube(rng.normal(size=(40, 20, 200)), se=1), measure)
    assert (marks == "").mean() < 0.05


def test_unbiased_estimator_keeps_its_mark_beside_shifted_copies(rng):
    marks = get_marks(build_cube(rng.normal(size=(100, 1, 200)) + np.c_[[0, 0.001, 1]]), "bias")
    assert (marks[:, 0] == "").mean() < 0.07
    assert (marks[:, 2] == "").all()


@pytest.mark.parametrize("nan_status", [Status.FAILED, Status.WARNED])
@pytest.mark.parametrize("limit", [1.5, 2.6])
def test_estimator_cannot_win_by_failing_on_its_largest_errors(rng, limit, nan_status):
    errors = rng.normal(size=(20, 1, 1000)) + 0.02 * rng.normal(size=(20, 2, 1000))
    errors[:, 1][abs(errors[:, 1]) > limit] = np.nan
    assert (get_marks(build_cube(errors, nan_status), "rmse")[:, 0] == "best").all()


@pytest.mark.parametrize(
    ("count", "nan_status", "expected"),
    [
        (2, Status.FAILED, ["", "best"]),
        (30, Status.FAILED, ["tied", "tied"]),
        (500, Status.MISSING, ["", "best"]),
    ],
)
def test_much_better_estimator_wins_unless_it_fails_often(rng, count, nan_status, expected):
    errors = rng.normal(size=(1, 2, 1000)) * [[1], [0.1]]
    errors[0, 1, :count] = np.nan
    assert get_marks(build_cube(errors, nan_status), "rmse")[0].tolist() == expected


@pytest.mark.parametrize(
    ("nan_status", "note"), [(Status.FAILED, "Failed fits"), (Status.WARNED, "Undefined values")]
)
def test_omitted_count_is_visible_in_every_format(rng, nan_status, note):
    errors = rng.normal(size=(1, 2, 200))
    errors[0, 1, :37] = np.nan
    cube = build_cube(errors, nan_status)
    for table in (cube.dr.table(), cube.dr.table(["bias", "rmse"], columns="estimator")):
        latex = re.sub(r"(?m)^%.*", "", table.to_latex())
        for text in (table.to_text(), table.to_markdown(), latex):
            assert re.search(r"\[\W*37\W*\]", text)
            assert note in text
        assert "[37]" in table.to_frame().to_string()
    assert "Some fits of B have no value" in get_findings(cube)


@pytest.mark.parametrize("measure", ["bias", "rmse", "mse", "empirical_se"])
def test_dominated_moment_has_flag_and_no_mark(rng, measure):
    errors = rng.normal(size=(1, 2, 500)) * [[0.1], [1]] + [[0], [1]]
    errors[0, 0, 0] = 5
    cube = build_cube(errors)
    assert get_marks(cube, measure)[0].tolist() == ["", "tied"]
    text = cube.dr.table(measure).to_text()
    assert text.count("‡") == 2
    assert "median_absolute_error" in text
    assert "The bias of A is not tested" in get_findings(cube)


@pytest.mark.parametrize("replication_count", [10, 30, 100])
def test_few_normal_errors_are_not_dominated(rng, replication_count):
    results = create_results(build_cube(rng.normal(size=(200, 1, replication_count))))
    assert results.get_summary("rmse", best="lowest")["dominated"].mean() < 0.02


def test_findings_allow_for_skewness_and_discreteness(rng):
    skewed_errors = rng.chisquare(2, (2000, 1, 100)) - 2
    assert "differs" not in get_findings(build_cube(skewed_errors))
    assert "bias of A differs" in get_findings(build_cube(skewed_errors[:5] + 1))
    assert "bias of A differs" in get_findings(build_cube(skewed_errors[:1] - 2))
    # 13 misses of 100 are 3.7 normal standard errors from 5, but have an exact p-value of 0.003.
    for miss_count, differs in ((13, False), (20, True)):
        errors = np.tile([0.1, -0.1], (20, 1, 50))
        errors[0, 0, :miss_count] *= 30
        assert ("coverage of A differs" in get_findings(build_cube(errors, se=1))) == differs


def test_findings_name_only_tested_estimators_and_count_all_cells(rng):
    errors = rng.normal(size=(3, 1, 200)) * [[1], [1], [np.nan]]
    errors[0, 1] *= 2
    assert "rules out B as the best." in get_findings(build_cube(errors[:1]))
    assert "in 1 of 3 cells. No estimator is marked best in the other 2." in get_findings(
        build_cube(errors)
    )
