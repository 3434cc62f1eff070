import re

import pytest

import denseridge as dr
from denseridge.analysis.export import write_outputs
from denseridge.regression.papers.tables import PUBLISHED_TABLES

COLUMNS = list(PUBLISHED_TABLES["table1"].columns.values())


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    overrides = ["grid.n=[60,120]", "grid.tau2=[0,1]", "replications=60"]
    output_directory = tmp_path_factory.mktemp("table1")
    return dr.run(
        "table1", [*overrides, f"output={output_directory}", "workers=1", "progress=false"]
    )


@pytest.mark.parametrize("label", COLUMNS)
def test_small_run_agrees_with_published_values(cube, label):
    rows = cube.dr.published().query("estimator == @label")
    assert len(rows) == 8
    assert rows["verdict"].str.startswith("agrees").all(), rows
    assert (rows["se"] / rows["published"]).median() < 0.12  # Otherwise any value would agree.


def test_terminal_output_has_table_then_verdicts_then_findings(cube, tmp_path):
    output = write_outputs(cube, tmp_path)
    assert output.splitlines()[1].split()[1:] == COLUMNS
    test, train = (cube.dr.summary(name)["value"] for name in ("test_loss", "train_loss"))
    cell = {"n": 120, "tau2": 1, "estimator": "KS2011-inferred"}
    assert f"{test.sel(cell):.2f} ({train.sel(cell):.2f})" in output
    ratio = test.sel(tau2=1, estimator="KS2011") / test.sel(tau2=1, estimator="PCR")
    finding = f"KS2011 has {ratio.min():.2f} to {ratio.max():.2f} times the loss of PCR"
    assert re.search(f"author's code.*verdict.*{finding} .published: 3.47 to 4.57", output, re.S)
    assert output.count("n = 60") == 1
    assert (tmp_path / "table.md").read_text(encoding="utf-8").count("n = 60") > 4


def test_terminal_output_includes_unpublished_estimator(cube, tmp_path):
    labels = ["Custom" if label == "FaDRR" else label for label in cube.estimator.values]
    assert "Custom" in write_outputs(cube.assign_coords(estimator=labels), tmp_path)
