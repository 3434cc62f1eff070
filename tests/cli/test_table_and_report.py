"""`denseridge table` and `denseridge report` on a real study."""

import shutil

import numpy as np
import pytest

import denseridge as dr
from denseridge.cli import main


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    grid = ["grid.n=[60]", "grid.tau2=[0,1]", "estimators=[pcr,ks2011,drr]"]
    dr.run("table1", overrides=[*grid, "replications=5", "workers=1", f"output={directory}"])
    return directory


@pytest.mark.parametrize(
    ("output_format", "name"),
    [("markdown", "table.md"), ("latex", "table.tex"), ("csv", "summary.csv")],
)
def test_table_output_equals_generated_file(study_directory, capsys, output_format, name):
    assert main(["table", str(study_directory), "--format", output_format]) == 0
    assert capsys.readouterr().out == (study_directory / name).read_text(encoding="utf-8")


def test_table_applies_options(study_directory, capsys):
    options = (
        "--estimators DRR,PCR --measures train_loss --statistic 0.25 --select tau2=1 --digits 4"
    )
    assert main(["table", str(study_directory), *options.split()]) == 0
    lines = capsys.readouterr().out.splitlines()
    expected = (
        dr.load(study_directory)["train_loss"].sel(tau2=1, estimator="DRR").quantile(0.25).item()
    )
    assert lines[1].split() == ["tau2", "DRR", "PCR"]
    assert lines[4].split()[:2] == ["1", f"{expected:.4f}"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--estimators DRRR", "Did you mean 'DRR'"),
        ("--select n", "AXIS=VALUES"),
        ("--statistic average", "statistic"),
    ],
)
def test_table_reports_invalid_option(study_directory, capsys, options, message):
    assert main(["table", str(study_directory), *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_penalty_plot_excludes_lasso(study_directory):
    legend = dr.load(study_directory).dr.plot("penalty").legends[0]
    assert [text.get_text() for text in legend.texts] == ["DRR", "chosen = optimal"]


class CustomRidge:
    def solve(self, design, y, lags):
        zeros = {"coef": np.zeros(len(design.mean)), "lag_coef": np.zeros(lags.shape[1])}
        return dr.Fit(**zeros, intercept=y.mean(), diagnostics={"penalty": 1.0})


@pytest.mark.slow
def test_penalty_plot_excludes_plugin_without_ridge_tag(tmp_path):
    overrides = ["grid.n=[60]", "grid.tau2=[1]", "estimators=[drr]", "replications=2", "workers=1"]
    cube = dr.run("table1", [*overrides, f"output={tmp_path}"], extra={"OwnRidge": CustomRidge()})
    assert (cube["penalty"].sel(estimator="OwnRidge") == 1).all()
    legend = cube.dr.plot("penalty").legends[0]
    assert [text.get_text() for text in legend.texts] == ["DRR", "chosen = optimal"]


@pytest.mark.slow
def test_table_and_report_read_standalone_cube_file(study_directory, tmp_path, capsys):
    shutil.copy(study_directory / "results.nc", tmp_path)
    for path in (tmp_path, tmp_path / "results.nc"):
        assert main(["table", str(path), "--format", "markdown"]) == 0
        assert capsys.readouterr().out == (study_directory / "table.md").read_text(encoding="utf-8")
    (tmp_path / "report.html").write_text("mine")
    assert main(["report", str(tmp_path / "results.nc")]) == 0
    assert (tmp_path / "report.html").read_text() == "mine"
    page = (tmp_path / "report.new.html").read_text(encoding="utf-8")
    for text in ("denseridge run experiment=table1", "Comparison with Table 1", "numpy", "<img"):
        assert text in page
