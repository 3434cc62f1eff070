"""The formatting of tables for publication."""

import re

import numpy as np
import pytest
import xarray as xr
from cubes import make_simulation_cube, set_fit_status
from hypothesis import given, settings
from hypothesis import strategies as st

import denseridge as dr
from denseridge.analysis.export import write_outputs
from denseridge.analysis.tables.layout import format_by_column


def strip_latex_comments(latex):
    return re.sub(r"(?m)^%.*", "", latex)


def test_latex_has_errors_in_parentheses_a_caption_a_label_and_no_run_notes():
    table = set_fit_status(make_simulation_cube(), 2, replication=0).dr.table(
        "train_loss", label="tab:a"
    )
    latex = strip_latex_comments(table.to_latex(caption="5% & more"))
    entry = table.rows[0].entries[0]
    assert f" & {entry.text} ({entry.error}) [1] & " in latex
    assert r"\caption{5\% \& more}\label{tab:a}" in latex
    assert "Failed fits are left out. In parentheses is one Monte Carlo standard error." in latex
    for count in ("asked for", "per number"):
        assert count in table.to_text()
        assert count not in latex


def test_latex_hides_counts_and_shows_incomplete_alert(tmp_path):
    cube = set_fit_status(make_simulation_cube(), 3, replication=0)
    write_outputs(cube, tmp_path)
    for latex in ((tmp_path / "table.tex").read_text(encoding="utf-8"), cube.dr.table().to_latex()):
        assert "INCOMPLETE" in strip_latex_comments(latex)
        assert "asked for" not in strip_latex_comments(latex)


def test_latex_shows_alert_for_unfinished_stopping_rule(tmp_path, monkeypatch):
    dr.simulate(
        lambda rng: rng.normal(size=3),
        [np.mean],
        truth=0,
        replications=5,
        workers=1,
        output=tmp_path / "study",
    )
    monkeypatch.setattr("denseridge.storage.cube.list_unfinished_requests", lambda arrays: [None])
    (tmp_path / "study" / "results.nc").unlink()
    assert "INCOMPLETE" in strip_latex_comments(dr.load(tmp_path / "study").dr.table().to_latex())


@pytest.mark.parametrize(
    ("errors", "pattern"),
    [("parentheses", r"\S+ \(\S+\)"), ("plus_minus", r"\S+ ± \S+"), ("none", r"\S+")],
)
def test_errors_setting_applies_to_two_measures(errors, pattern):
    assert re.fullmatch(
        pattern, make_simulation_cube().dr.table(errors=errors).to_frame().iloc[0, 0]
    )


def test_two_column_dimensions_give_two_level_header():
    cube = make_simulation_cube()
    table = cube.dr.table(["train_loss", "penalty"], columns=["measure", "estimator"], digits=2)
    expected = cube["penalty"].sel(n=120, tau2=1, estimator="SRR").median().item()
    entry = table.to_frame().loc[("n = 120", "1"), ("median penalty", "SRR")]
    assert entry.startswith(f"{expected:.2f} ± ")
    assert r"\multicolumn{3}{c}{median penalty}" in table.to_latex()
    assert r"\cmidrule(lr){2-4}\cmidrule(lr){5-7}" in table.to_latex()
    assert "| median penalty: SRR |" in table.to_markdown()
    upper, lower = table.to_text().splitlines()[1:3]
    assert lower.index("DRR") < upper.index("median penalty") < lower.rindex("DRR")


def test_tex_replaces_whole_names_and_only_in_latex():
    cube = make_simulation_cube(estimators=["PCR", "PCR-CV", "$x$"], tex={"tau2": r"$\tau^2$"})
    table = cube.dr.table("train_loss", tex={"PCR": r"\textsc{pcr}"})
    assert r"$\tau^2$ & \textsc{pcr} & PCR-CV & \$x\$ \\" in table.to_latex()
    assert "\\" not in table.to_text()


def test_table_notes_include_measure_description():
    cube = make_simulation_cube()
    cube["test_loss"].attrs["description"] = "The test loss is the Brier score."
    assert "Brier" in strip_latex_comments(cube.dr.table().to_latex())
    assert "Brier" not in cube.dr.table("train_loss").to_text()


def test_marks_depend_on_output_declaration_not_name():
    cube = make_simulation_cube({}).rename(train_loss="score")
    cube["other_loss"] = cube["score"].drop_attrs()
    marks = [cube.dr.table(name).rows[0].entries[-1].mark for name in ("score", "other_loss")]
    assert marks == ["best", ""]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(0.002, 0.9)), min_size=1, max_size=8))
def test_column_has_uniform_decimals_that_show_every_se(pairs):
    values, errors = (xr.DataArray(np.c_[x, x], dims=["n", "estimator"]) for x in np.array(pairs).T)
    value_texts, se_texts = format_by_column(values, errors * [1, 100], ["estimator"], None)
    assert len({len(text.partition(".")[2]) for text in value_texts.values[:, 0]}) == 1
    assert (se_texts.astype(float) > 0).all()
    assert (abs(value_texts.astype(float) - values) <= errors * [1, 100]).all()
