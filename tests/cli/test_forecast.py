import json
import pickle
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsRegressor

import denseridge as dr
from denseridge.cli import main

MARKUP_NAME = "=<b>$\\x$ a,b</b>"


@pytest.fixture
def frame(frame):
    return frame.iloc[-60:].copy()


def run_command(capsys, path, *arguments):
    assert main(["forecast", str(path), *map(str, arguments)]) == 0
    return capsys.readouterr().out


@pytest.mark.slow
def test_multi_target_result_equals_single_target_outlooks(frame, write_panel, capsys):
    path = write_panel(frame)
    output = run_command(capsys, path, "--target", "RATE,LATE", "--horizons", "1-2,4", "--json")
    single_outlooks = [dr.forecast(path, target, [1, 2, 4]) for target in ("RATE", "LATE")]
    assert json.loads(output)["targets"] == [outlook.to_dict() for outlook in single_outlooks]
    outlooks = dr.forecast(path, ["RATE", "LATE"], [1, 2, 4])
    assert list(outlooks.values()) == single_outlooks
    sums = outlooks.contributions().groupby("target", sort=False).sum().stack()
    np.testing.assert_allclose(sums, outlooks.to_frame()["forecast"])
    assert (
        pickle.loads(pickle.dumps(single_outlooks[0]))
        .contributions()
        .equals(single_outlooks[0].contributions())
    )


@pytest.mark.slow
def test_past_accuracy_and_floor_match_backtest(frame, write_panel, tmp_path):
    frame["RATE"] = (frame["RATE"] - frame["RATE"].iloc[-1]).abs() + 0.01
    settings = [f"data.path='{write_panel(frame)}'", "data.target=RATE", "estimators=[ar,blend]"]
    quiet_overrides = [
        "+analysis.tables=[]",
        "analysis.plots=[]",
        f"output='{tmp_path / 'out'}'",
        "workers=1",
    ]
    cube = dr.run("backtest", [*settings, *quiet_overrides])
    (prediction,) = dr.forecast(write_panel(frame), "RATE").forecasts
    assert prediction.lower == 0
    assert cube.dr.intervals()["lower"].min() == 0
    assert prediction.past_errors == cube.sizes["date"]
    for name, measure in {"relative_msfe": "relative_msfe", "past_rmse": "rmse"}.items():
        expected = cube.dr.summary(measure)["value"].sel(estimator="Blend").item()
        assert getattr(prediction, name) == pytest.approx(expected)


def test_text_fits_one_screen_and_csv_contains_revision(frame, write_panel, capsys, tmp_path):
    path, previous_path, csv_path = (
        write_panel(frame),
        write_panel(frame.iloc[:-1], "old.csv"),
        tmp_path / "out.csv",
    )
    targets = "--target", "PRICES,RATE,GAP", "--horizons", "1-6"
    text = run_command(capsys, path, *targets, "--previous", previous_path, "--csv", csv_path)
    assert len(text.splitlines()) < 34
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("Drivers for 1973-06: baseline") == text.count("Change for 1973-06") == 3
    table = pd.read_csv(csv_path).set_index(["target", "horizon"])
    parts = table[["previous", "new_data", "revised_data", "reestimation"]]
    np.testing.assert_allclose(parts.sum(axis=1), table["forecast"], rtol=0, atol=1e-9)
    document = json.loads(
        run_command(capsys, path, "--target", "RATE", "--previous", previous_path, "--json")
    )
    assert document["revision"][0]["new_data"] == pytest.approx(table.loc[("RATE", 1), "new_data"])


class PageParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        assert all(value.startswith("data:") for name, value in attrs if name in ("src", "href"))

    def handle_data(self, data):
        self.text += data


def test_report_is_self_contained_and_escapes_names(frame, write_panel, capsys, tmp_path):
    frame = frame[["GAP", "A", "LATE"]].rename(columns={"GAP": MARKUP_NAME, "A": "_<i>$"})
    path, previous_path = (
        write_panel(frame, has_codes=False),
        write_panel(frame.iloc[:-1], "old.csv", has_codes=False),
    )
    groups, report, csv_path = (tmp_path / name for name in ("groups.csv", "page.html", "out.csv"))
    groups.write_text("Series,Group\n_<i>$,<script>$^$</script>\nOLD,x\n")
    file_arguments = (
        "--previous",
        previous_path,
        "--groups",
        groups,
        "--report",
        report,
        "--csv",
        csv_path,
    )
    text = run_command(capsys, path, "--target", MARKUP_NAME, "--horizons", "1,3", *file_arguments)
    assert "that the panel lacks: OLD" in text
    page = PageParser(report.read_text(encoding="utf-8"))
    assert not {"b", "i", "script"} & set(page.tags)
    assert page.tags.count("img") == 3
    headings = [f"{MARKUP_NAME} is forecast at", "track record", "Revision", "By group", "Caveats"]
    offsets = [page.text.index(heading) for heading in headings]
    assert offsets == sorted(offsets)
    assert "<script>$^$</script>" in page.text
    assert set(pd.read_csv(csv_path)["target"]) == {f"'{MARKUP_NAME}"}


def test_nonlinear_method_has_report(frame, write_panel):
    outlook = dr.forecast(write_panel(frame.iloc[-32:]), "GAP", estimator=KNeighborsRegressor())
    text = PageParser(outlook.report(write_panel(frame.iloc[-32:-1]))).text
    assert "is not linear, so it has no contributions" in text
    assert "Change for 1973-01" in text


def test_figures_plot_outlook_values(frame, write_panel):
    outlook = dr.forecast(write_panel(frame), "RATE", [3, 1])
    table = outlook.to_frame().sort_index()
    fan_ax, bar_ax = Figure().subplots(2)
    assert outlook.plot(ax=fan_ax) is fan_ax.figure
    actual, forecast = (line.get_ydata() for line in fan_ax.lines)
    np.testing.assert_allclose(actual, frame["RATE"].iloc[-len(actual) :])
    np.testing.assert_array_equal(forecast, table["forecast"])
    band = fan_ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*table["lower"], *table["upper"]}
    outlook.plot_contributions(horizon=3, ax=bar_ax)
    bar_widths = {
        y.get_text(): bar.get_width()
        for y, bar in zip(bar_ax.get_yticklabels(), bar_ax.patches, strict=True)
    }
    expected = outlook.contributions()[3].drop(["(constant)", "(latest level)"])
    assert bar_widths == pytest.approx(expected[expected != 0].to_dict())


def test_outlier_does_not_set_fan_chart_limits(frame, write_panel):
    frame.loc["1971-04", "GAP"] = -200
    (ax,) = dr.forecast(write_panel(frame), "GAP").plot().axes
    assert ax.get_ylim()[0] > -20
    assert ax.texts[0].get_text() == "Off the scale: 1971"


def test_default_command_imports_no_plotting_config_or_cube_library(frame, write_panel):
    code = (
        "import sys; from denseridge.cli import main; assert main(sys.argv[1:]) == 0; "
        "assert not {'matplotlib', 'xarray', 'jinja2', 'sklearn', 'hydra'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, "forecast", write_panel(frame), "--target", "RATE"]
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize("horizons", ["3-1", "1-", "1-99999999999", "241", "a"])
def test_invalid_horizons_exit_with_error_message(capsys, horizons):
    with pytest.raises(SystemExit):
        main(["forecast", "any.csv", "--target", "A", "--horizons", horizons])
    assert "Write 3, 1,3,12 or 1-12" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "groups", "message"),
    [
        ("--csv panel.csv", "", "would overwrite"),
        ("--csv out --report out", "", "would overwrite"),
        ("--report .", "", "is a directory"),
        (
            "--groups groups.csv",
            "A,Real\nB,Real",
            "must have the comma-separated columns series and group",
        ),
        ("--groups groups.csv", "series,group\nA,x\nA,y", "two groups"),
        ("--groups groups.csv", "series,group\nA,Money, credit", "Quote names"),
    ],
)
def test_invalid_file_argument_exits_with_error_message(
    frame, write_panel, capsys, monkeypatch, arguments, groups, message
):
    monkeypatch.chdir(write_panel(frame).parent)
    write_panel(frame).with_name("groups.csv").write_text(groups)
    assert main(["forecast", "panel.csv", "--target", "GAP", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_caveats_of_several_targets_are_merged(frame, write_panel, capsys):
    frame.loc["1972-10", ["PRICES", "RATE"]] = np.nan
    path, previous_path = write_panel(frame), write_panel(frame.iloc[:-1], "old.csv")
    output = run_command(capsys, path, "--target", "PRICES,RATE", "--previous", previous_path)
    assert "Each of PRICES, RATE has no value in 1972-10." in output
    assert "The lags of each of PRICES, RATE bridge" in output
    assert "\nPRICES: Previous forecasts cover a longer span" in output
    assert output.count("on revised data") == output.count("RATE is forecast as") == 1
