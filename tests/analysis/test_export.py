import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from cubes import make_backtest_cube, make_simulation_cube, set_fit_status

from denseridge.analysis.export import write_outputs
from denseridge.analysis.tables.layout import format_value_and_se

SPECIAL_LABELS = ["<b>&x</b>", "_a%b$c$", "=1+1", "[*]\\x^~#{|", "τ²≥é中φ̂"]


def test_summary_has_a_row_per_cell_estimator_and_measure(tmp_path):
    cube = set_fit_status(make_simulation_cube(), 3, estimator="DRR", replication=[198, 199])
    cube = set_fit_status(cube, 4, n=120, estimator="PCR")
    cube["status"].loc[{"estimator": "SRR", "replication": 0}] = 1
    text = write_outputs(cube, tmp_path)
    assert "INCOMPLETE: 12 of 3,000" in text
    assert "6 warned (SRR 6)" in text
    for name in ("table.md", "table.tex"):
        assert "INCOMPLETE" in (tmp_path / name).read_text(encoding="utf-8")
    frame = pd.read_csv(tmp_path / "summary.csv")
    assert " ".join(frame) == (
        "n tau2 estimator measure statistic method value se lower upper "
        "used failed dropped warned missing"
    )
    assert len(frame) == 15 * 7
    row = frame.set_index(["n", "tau2", "estimator", "measure"]).loc[60, 1.0, "DRR", "train_loss"]
    expected = np.nanmedian(cube["train_loss"].sel(n=60, tau2=1, estimator="DRR"))
    assert (row["value"], row["used"], row["missing"]) == (pytest.approx(expected), 198, 2)
    assert set(frame.query("method == 'exact'")["measure"]) == {"test_loss"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("modify_cube", "expected_text"),
    [
        (lambda cube: cube.isel(n=0, tau2=0, drop=True), "DRR"),
        (lambda cube: cube.isel({cube["status"].dims[-1]: [0]}), "per number: 1."),
        (lambda cube: cube.isel(estimator=[2]), "DRR"),
        (lambda cube: set_fit_status(cube, 2), "n/a"),
        (lambda cube: set_fit_status(cube, 3)[["status", "message"]], "INCOMPLETE"),
        (lambda cube: cube.assign(test_loss=cube.test_loss * np.inf), "DRR"),
        (lambda cube: cube.expand_dims(method=["a", "b"]), "grid_method = b"),
        (lambda cube: cube[["test_loss", "status"]].rename(test_loss="mine"), "mine"),
    ],
)
@pytest.mark.parametrize(
    ("make_cube", "published"), [(make_simulation_cube, "table1"), (make_backtest_cube, "table2")]
)
def test_write_outputs_handles_degenerate_cubes(
    tmp_path, make_cube, published, modify_cube, expected_text
):
    cube = make_cube({"n": [60], "tau2": [0.0]}, published=published)
    assert expected_text in write_outputs(modify_cube(cube), tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "summary.csv",
        "table.md",
        "table.tex",
    }


@pytest.mark.slow
def test_matplotlib_is_not_imported_without_plots(tmp_path):
    make_simulation_cube(published="table1").to_netcdf(tmp_path / "cube.nc")
    code = (
        "import sys, xarray; from denseridge.analysis.export import write_outputs;"
        "write_outputs(xarray.load_dataset('cube.nc'), '.');"
        "assert not {'matplotlib', 'arch', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_table_orders_columns_marks_best_and_flags_raw_values():
    cube = make_simulation_cube(grid={}, estimators=["far", "near", "best"], replications=400)
    noise = np.random.default_rng(0).normal(size=400)
    cube["train_loss"][1] = cube["train_loss"].values[2] + 0.1 * (noise - noise.mean()) + 0.001
    table = cube.dr.table("train_loss", statistic="mean", estimators=["best", "far", "near"])
    assert table.columns == ["best", "far", "near"]
    assert [entry.mark for entry in table.rows[0].entries] == ["best", "", "tied"]
    cube["test_variance"][0] = np.nan
    assert ["†" in text for text in cube.dr.table().to_frame().iloc[0]] == [True, False, False]


def test_table_has_one_column_per_measure():
    cube = make_simulation_cube()
    measures = ["penalty", {"name": "penalty", "statistic": "sd"}, "train_loss"]
    frame = cube.dr.table(measures, columns="measure", digits=2).to_frame()
    expected = cube["penalty"].sel(n=60, tau2=1, estimator="SRR").std(ddof=1).item()
    assert frame.loc[("n = 60, tau2 = 1", "SRR"), "sd penalty"].startswith(f"{expected:.2f} ± ")


@pytest.mark.parametrize(
    ("value", "se", "expected_text"),
    [
        (0.24671, 0.0042, ("0.247", "0.004")),
        (0.24671, 0.0013, ("0.2467", "0.0013")),
        (231.56, 4.2, ("232", "4")),
        (-0.0001, 0.05, ("0.00", "0.05")),
        (3.2168e-9, 4e-11, ("3.22e-09", "4.0e-11")),
        (1.0, 0.0, ("1", "0")),
        (np.inf, np.nan, ("inf", "n/a")),
    ],
)
def test_digits_match_standard_error(value, se, expected_text):
    assert format_value_and_se(value, se) == expected_text


def test_invalid_views_are_skipped_and_others_written(tmp_path):
    tables = [{"estimators": ["MLR", "DRR"]}, {"measures": "absent"}]
    plots = [{"name": "gone", "panels": [{"select": {"n": 7}}]}, {"name": "kept"}]
    text = write_outputs(make_simulation_cube({"n": [1, 2]}, tables=tables, plots=plots), tmp_path)
    assert "DRR" in text
    assert "Skipped table 2. Unknown measure 'absent'" in text
    assert "Skipped the plot gone" in text
    assert "default table replaces" not in text
    assert (tmp_path / "kept.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "kept.pdf").read_bytes().startswith(b"%PDF")


@pytest.fixture
def special_label_cube():
    cube = make_simulation_cube(
        {"@a_b": SPECIAL_LABELS}, estimators=SPECIAL_LABELS, replications=20
    )
    cube.attrs |= {
        "notes": json.dumps(SPECIAL_LABELS),
        "experiment": SPECIAL_LABELS[0],
        "command": SPECIAL_LABELS[0],
    }
    return set_fit_status(cube, 2, replication=0)


def test_labels_are_escaped_in_csv_and_markdown(special_label_cube, tmp_path):
    write_outputs(special_label_cube, tmp_path)
    frame = pd.read_csv(tmp_path / "summary.csv")
    assert frame.columns[0] == "'@a_b"
    assert set(frame["estimator"]) == set(SPECIAL_LABELS) - {"=1+1"} | {"'=1+1"}
    assert r"| \<b\>\&x\</b\> | \_a%b\$c\$ |" in (tmp_path / "table.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(special_label_cube, tmp_path):
    table_settings = {
        "columns": ["n", "estimator"],
        "measures": "train_loss",
        "tex": {"tau2": r"$\tau^2$"},
    }
    cubes = {
        "a": special_label_cube,
        "b": make_simulation_cube(published="table1", tables=[{}, table_settings]),
        "c": make_backtest_cube(published="table2"),
    }
    for name, cube in cubes.items():
        write_outputs(cube, tmp_path / name)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\input{a/table}\input{b/table}\input{c/table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout


@pytest.mark.filterwarnings("ignore:Glyph")
def test_report_is_self_contained_and_escapes_labels(special_label_cube):
    tags, texts, sources = set(), set(), []

    class PageParser(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)
            sources.extend(value for name, value in attrs if name in ("src", "href"))

        def handle_data(self, data):
            texts.add(data)

    PageParser().feed(special_label_cube.dr.report())
    assert not tags & {"b", "matrix", "script", "link"}
    assert {*SPECIAL_LABELS, "singular <matrix>"} <= texts
    assert len(sources) >= 3
    assert all(source.startswith("data:image/png") for source in sources)


def test_report_lists_failures_when_all_fits_failed():
    page = set_fit_status(make_simulation_cube({}, replications=2), 2).dr.report()
    assert "singular &lt;matrix&gt;" in page
    assert "Some failed: PCR in 2 of 2 fits" in page


def test_unknown_measure_is_reported_and_default_table_shown(tmp_path):
    text = write_outputs(make_simulation_cube({}, tables=[{"measures": "test_los"}]), tmp_path)
    assert "Unknown measure 'test_los'. Did you mean 'test_loss'?" in text
    assert "Median test loss" in text
    assert "default table replaces" in text
