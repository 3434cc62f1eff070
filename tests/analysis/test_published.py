from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cubes import make_simulation_cube

import denseridge as dr
from denseridge import InputError
from denseridge.analysis import published
from denseridge.analysis.export import write_outputs


def compute_verdict(label, tau2, factor, replications=5000, spread=0.01):
    """Return the verdict for a training loss that is `factor` times the published one."""
    cube = make_simulation_cube(
        {"n": [60], "tau2": [tau2]}, [label], replications, published="table1"
    )
    cube = cube[["train_loss", "status"]]
    published = cube.dr.published()["published"].item()
    cube["train_loss"][...] = published * (factor + spread * np.linspace(-1, 1, replications))
    row = cube.dr.published().iloc[0]
    assert row["ratio"] == pytest.approx(factor)
    return row["verdict"]


@pytest.mark.parametrize(
    ("label", "tau2", "limit"), [("DRR", 1, 0.15), ("SRR", 1, 0.2), ("PCR", 0, 0.3)]
)
def test_table1_tolerance_determines_verdict(label, tau2, limit):
    assert compute_verdict(label, tau2, 1 - limit + 0.01) == "agrees"
    assert compute_verdict(label, tau2, 1 + limit + 0.01) == "differs"


def test_monte_carlo_error_widens_tolerance_only_for_small_study():
    assert (
        compute_verdict("DRR", 1, 1.16, replications=100, spread=1)
        == "agrees within Monte Carlo error"
    )
    assert compute_verdict("DRR", 1, 1.60, replications=100, spread=1) == "differs"
    assert compute_verdict("DRR", 1, 1.16, replications=5000, spread=1) == "differs"
    assert compute_verdict("DRR", 1, 1.00, replications=5) == "too few replications"


def test_only_published_cells_and_columns_are_compared():
    labels = ["PCR-CV", "KS2011-inferred", "MLR", "DRRX"]
    frame = make_simulation_cube(
        {"n": [60, 61], "tau2": [0.1 + 0.1]}, labels, published="table1"
    ).dr.published()
    rows = frame.query("measure == 'test_loss'")
    assert list(rows["column"]) == ["PCR-CV", "KS2011"]
    assert list(rows["published"]) == [1.00, 3.53]
    assert make_simulation_cube().dr.published().empty


def read_user_table(tmp_path, text, axes=("n", "tau2")):
    path = tmp_path / "mine.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return published.read_published_table(path, axes)


def test_user_table_tolerance_combines_standard_errors_and_rounding(tmp_path):
    computed = make_simulation_cube().dr.summary("train_loss").sel(n=60, tau2=0.5)
    value, se = computed["value"].values, computed["se"].values
    limit = 3 * np.hypot(se, 0.2) + 0.0005
    lines = [
        f"60.0,0.50,{label},{number:.3f},0.2"
        for label, number in zip(
            ["PCR", "SRR", "DRR"], value + limit * [0.99, 1.01, -1.01], strict=True
        )
    ]
    table = read_user_table(tmp_path, "\n".join(["n,tau2,estimator,train_loss,se", *lines]))
    (tmp_path / "mine.csv").unlink()  # The study stores the numbers.
    frame = make_simulation_cube(published=table).dr.published()
    assert frame["ours"].values == pytest.approx(value)
    assert frame["tolerance"].values == pytest.approx(limit)
    assert list(frame["verdict"]) == ["agrees", "differs", "differs"]


@pytest.mark.parametrize(
    "text",
    [
        "estimator,n,risk,risk_se\nNA,60,-1.50,0.1\nb,60,,\n",
        '\ufeff"","estimator","n","risk","se"\r\n"1","NA",60,-1.50,0.1\r\n"2","b",60,NA,NA\r\n',
        "Risk\nN;Estimator;risk;SE;Remarks\n60;NA;-1,50;(0,1);see p. 3\nSource: He",
        "n\testimator\trisk\tRisk SE\n60,0\tNA\t-150%\t10%\n",
        "\nestimator, n, risk_se, risk\nNA , 60, 1e-1, −1.50\n,,,\n",
    ],
)
def test_reader_accepts_common_csv_dialects(tmp_path, text):
    number = {"published": -1.5, "published_se": 0.1, "rounding": pytest.approx(0.005)}
    expected = {"estimator": "NA", "n": "60", "measure": "risk"} | number
    assert read_user_table(tmp_path, text)["numbers"] == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n,method,risk\n60,a,1", "needs a column 'estimator'"),
        ("n\testimator\trisk\n60\ta\t1,234", "decimal comma or a thousands"),
        ("n,estimator,risk\n60,a,1\n,b,2", "line 3 has no n"),
        ("n,estimator,risk\n60,a,1,5", "line 2 has 4 entries for 3"),
        ("n,estimator\n60,a", "no column for a measure"),
        ("n,estimator,risk\n", "no numbers"),
        ("n,estimator,risk,risk\n60,a,1,2", "same name"),
        ("n,estimator,risk\n60,a", "line 2 has 2 entries for 3"),
        ("n,estimator,risk\n60,a,0.9x", "line 2, column 'risk': '0.9x' is not a number"),
        ("n,estimator,risk\n60,a,inf", "not a number"),
        ("size,estimator,risk\n60,a,1\n120,a,2", "lines 2 and 3 have the same estimator.*n, tau2"),
        ("n,estimator,risk\n60,é,1".encode("cp1252"), "UTF-8"),
    ],
)
def test_invalid_table_raises_input_error(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_user_table(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        ("estimator,train_los\nPCR,1", ["no measure train_los"]),
        (
            "design,estimator,train_loss\nsmall,PCR,1.0\nsmall,PRC,1.0\nhuge,PCR,1.0",
            ["Comparison with mine.csv", "2 published numbers have no", "no estimator PRC"],
        ),
    ],
)
def test_unmatched_published_values_are_reported(tmp_path, text, messages):
    cube = make_simulation_cube(
        {"design": ["small", "large"]}, published=read_user_table(tmp_path, text, ["design"])
    )
    output = write_outputs(cube, tmp_path)
    for message in messages:
        assert message in output


def test_published_accepts_file_or_frame_in_any_letter_case(tmp_path):
    cube = make_simulation_cube({"design": ["small", "large"], "tau2": [0.5]})
    (tmp_path / "t.csv").write_text("Design;TAU2;Estimator;Train loss\nLarge;0,5;drr;1,25\n")
    article = pd.read_csv(tmp_path / "t.csv", sep=";", decimal=",")
    expected = cube.dr.summary("train_loss")["value"].sel(design="large", estimator="DRR").item()
    for source in (tmp_path / "t.csv", article, article.set_index("Estimator")):
        assert cube.dr.published(source)[["ours", "published"]].values.tolist() == [
            [expected, 1.25]
        ]
    with pytest.raises(InputError, match="no estimator OLS"):
        cube.dr.published(article.assign(Estimator="OLS"))
    with pytest.warns(UserWarning, match="1 published numbers have no counterpart"):
        cube.dr.published(pd.concat([article, article.assign(TAU2=2)], ignore_index=True))


def test_inference_study_stores_and_compares_published_table(working_directory):
    Path("mine.py").write_text(
        "import denseridge as dr\n"
        "def generate(rng, n): return rng.normal(size=n)\n"
        "def z(data): return dr.Estimate(data.mean(), se=len(data) ** -0.5)\n"
    )
    Path("table.csv").write_text("n,estimator,coverage\n5,z,0.95\n20,z,0.80\n")
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults: [override /dgp: null]\ngenerate: mine.generate\n"
        "estimators: [mine.z]\ntruth: 0.0\ngrid: {n: [5, 20]}\nanalysis: {published: table.csv}"
    )
    settings = ["replications=300", "workers=1", "progress=false", "output=study"]
    dr.run("mine", settings, config_dir="conf")
    Path("table.csv").unlink()
    assert list(dr.load("study").dr.published()["verdict"]) == ["agrees", "differs"]
