import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from cubes import make_backtest_cube, make_inference_cube, make_simulation_cube
from figures import find_layout_faults
from matplotlib.figure import Figure

import denseridge as dr
from denseridge.errors import InputError


def test_lines_show_the_summary_with_a_facet_per_remaining_cell():
    cube = make_simulation_cube({"n": [60, 120], "tau2": [1.0, 0.0, 0.5]})
    figure = cube.dr.plot()
    assert [ax.get_title() for ax in figure.axes] == ["n = 60", "n = 120"]
    expected = cube.dr.summary()["value"].sel(n=120, estimator="DRR").sortby("tau2")
    np.testing.assert_allclose(figure.axes[1].lines[2].get_xydata().T, [[0, 0.5, 1], expected])


def test_change_plots_difference_from_first_value():
    cube = make_simulation_cube({"tau2": [0.0, 0.5, 1.0]}, ["DRR"])
    medians = cube["train_loss"].median("replication").values[:, 0]
    line = cube.dr.plot(measures="train_loss", change="difference").axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), medians - medians[0])


def test_plot_accepts_measure_as_x_and_marks_minimum():
    cube = make_simulation_cube({"gamma": [0.1, 1.0, 10.0]}, ["DRR"], statistic="mean")
    cube["train_loss"][1] /= 10
    figure = cube.dr.plot(measures=["train_loss", "test_risk"], x="penalty", mark_minimum=True)
    means = cube.mean("replication").squeeze()
    line, minimum = figure.axes[0].lines[:2]
    np.testing.assert_allclose(line.get_xydata().T, [means["penalty"], means["train_loss"]])
    np.testing.assert_allclose(minimum.get_xydata()[0], line.get_xydata()[1])
    legend = {text.get_text() for text in figure.legends[0].texts}
    assert legend == {"DRR", "mean train loss", "mean test risk"}


def test_nested_loop_and_penalty_show_every_usable_cell():
    cube = make_simulation_cube()
    steps = cube.dr.plot("nested_loop").axes[0].lines[0].get_ydata()[:-1]
    np.testing.assert_allclose(steps, cube.dr.summary()["value"][..., 0].values.ravel())
    dots = cube.dr.plot("penalty").axes[0].lines[0].get_xdata()
    np.testing.assert_allclose(dots, cube["optimal_penalty"][..., 0, 0].values.ravel()[1:])


def test_time_plots_draw_on_the_users_axes():
    cube = make_backtest_cube({})
    figure = Figure()
    top, bottom = figure.subplots(2)
    assert cube.dr.plot("forecast", ax=top) is cube.dr.plot("cumulative", ax=bottom) is figure
    np.testing.assert_allclose(top.lines[-1].get_ydata(), cube["forecast"][-1])
    np.testing.assert_allclose(bottom.lines[-1].get_ydata(), cube.dr.cumulative_difference()[-1])


def test_estimator_color_is_independent_of_selection():
    cube = make_simulation_cube({"n": [1, 2]}, ["mine", "PCR", "yours", "DRR"])
    colors = [line.get_color() for line in cube.dr.plot().axes[0].lines]
    selected_lines = cube.dr.plot(estimators=["DRR", "yours"]).axes[0].lines
    assert len(set(colors)) == 4
    assert [line.get_color() for line in selected_lines] == [colors[3], colors[2]]


@pytest.mark.parametrize("kind", ["lines", "nested_loop", "heatmap"])
def test_plot_labels_are_escaped(kind):
    cube = make_simulation_cube({"$a$": [r"$\bad$", "b"]}, ["_x", r"$\worse$"], replications=20)
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        cube.dr.plot(kind).savefig(svg, format="svg")
    for text in (r"$\bad$<", r">$\worse$<", ">_x<"):
        assert text in svg.getvalue()


def test_too_many_panels_raise_input_error():
    with pytest.raises(InputError, match="61 panels"):
        make_simulation_cube({"n": list(range(61))}, replications=2).dr.plot("distribution")


@pytest.mark.parametrize("low", [0.006, 0.7, 0.95, 1.05, 2.1, 5.5])
def test_log_axis_has_at_least_two_labels(low):
    figure = make_simulation_cube({"tau2": [0.0, 1.0]}, ["DRR"]).dr.plot(log_y=True)
    ax = figure.axes[0]
    for factor in (1.02, 1.3, 1.9, 2.7, 5, 9, 15, 40, 90, 150, 1e6):
        ax.set_ylim(low, low * factor)
        labels = ax.get_yticklabels(which="both")
        visible_labels = {
            t.get_text() for t in labels if low <= t.get_position()[1] <= low * factor
        }
        assert 2 <= len(visible_labels - {""}) <= 11, factor


def test_report_does_not_duplicate_experiment_plots():
    plots = [{"name": "gains", "panels": [{"kind": "cumulative"}]}]
    page = make_backtest_cube({}, dates=30, plots=plots).dr.report()
    assert 'alt="Gains"' in page
    assert "Gain over the benchmark" not in page


def test_penalty_plot_includes_only_estimators_tagged_ridge():
    cube = make_simulation_cube(estimators=["MyRidge", "DRR", "Lasso"])
    cube.attrs["tags"] = '{"MyRidge": [], "DRR": [], "Lasso": ["ridge"]}'
    legend = cube.dr.plot("penalty").legends[0]
    assert [text.get_text() for text in legend.texts] == ["Lasso", "chosen = optimal"]


def test_panels_share_limits_and_line_styles_differ():
    cube = make_simulation_cube()
    left, right = cube.dr.plot().axes
    assert left.get_ylim() == right.get_ylim()
    assert len({line.get_linestyle() for line in left.lines}) == 3
    left, right = cube.dr.plot(share_axes=False).axes
    assert left.get_ylim() != right.get_ylim()


def test_ratio_band_is_positive():
    cube = make_simulation_cube({"n": [1, 2]}, ["A", "B"], replications=10, statistic="mean")
    cube["train_loss"][:, 1, 0] = 1000
    ratio = cube.dr.ratio("A", "train_loss")
    assert (ratio["value"] - 1.96 * ratio["se"]).min() < 0
    bands = cube.dr.plot(measures="train_loss", ratio_to="A").axes[0].collections
    assert min(band.get_paths()[0].vertices[:, 1].min() for band in bands) > 0


def test_tex_setting_replaces_axis_label():
    cube = make_simulation_cube({"tau2": [0, 1]}, ["DRR"])
    assert cube.dr.plot(tex={"tau2": r"$\tau^2$"}).axes[0].get_xlabel() == r"$\tau^2$"
    with pytest.raises(InputError, match="cannot draw the TeX"):
        cube.dr.plot(tex={"tau2": r"$\bad$"})


def test_zip_plot_sorts_noncovering_intervals_last():
    x = np.random.default_rng(0).normal(5, 1.5, (1, 100))
    (lines,) = (
        make_inference_cube({"m": x, "m_se": 1, "m_truth": 5}).dr.plot("zip").axes[0].collections
    )
    ends = np.array(lines.get_segments())
    ranked = (x[0] - 5)[np.argsort(abs(x[0] - 5))]
    np.testing.assert_allclose(ends[:, :, 0], ranked[:, None] + [-1.959964, 1.959964], atol=1e-6)
    np.testing.assert_allclose(ends[:, 0, 1], np.arange(1, 101))
    misses = (lines.get_colors() != lines.get_colors()[0]).any(1)
    assert list(misses) == list(abs(ranked) > 1.959964)


def get_row_headers(figure):
    return [text.get_text() for ax in figure.axes for text in ax.texts]


def test_sweep_has_one_header_per_row_and_column():
    cube = make_simulation_cube({"a": [1, 2, 3], "b": [4, 5], "n": [6, 7]}, ["DRR"], 10)
    figure = cube.dr.plot()
    assert [ax.get_title() for ax in figure.axes] == ["a = 1", "a = 2", "a = 3", "", "", ""]
    assert get_row_headers(figure) == ["b = 4", "b = 5"]
    figure = cube.dr.plot(row="n", col="b", x="a")
    assert get_row_headers(figure) == ["n = 6", "n = 7"]
    expected = cube.dr.summary().sel(n=7, b=4, estimator="DRR")
    np.testing.assert_allclose(figure.axes[2].lines[0].get_ydata(), expected["value"])
    band = figure.axes[2].collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*expected["lower"].values, *expected["upper"].values}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"row": "m"}, "row or col.*'m'"),
        ({"row": "n", "x": "n"}, "'n' twice"),
        ({"y": "n"}, "y applies to"),
        ({"kind": "heatmap", "y": "m"}, "axis for y.*'m'"),
    ],
)
def test_invalid_dimension_raises_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        make_simulation_cube(replications=5).dr.plot(**settings)


def test_heatmap_cells_match_their_tick_labels():
    cube = make_simulation_cube({"n": [120, 60], "tau2": [0.0, 0.5, 1.0]}, ["A", "B"], 20)
    first, second, _ = cube.dr.plot("heatmap", x="n", y="tau2").axes
    assert [label.get_text() for label in second.get_xticklabels()] == ["60", "120"]
    expected = cube.dr.summary()["value"].sel(estimator="B", n=[60, 120]).T
    np.testing.assert_allclose(second.collections[0].get_array(), expected)
    assert first.collections[0].norm is second.collections[0].norm


def test_lollipop_stems_start_at_the_nominal_value():
    estimates = np.random.default_rng(0).normal(0, 1.5, (1, 50))
    cube = make_inference_cube({"m": estimates, "m_se": 1, "m_truth": 0})
    stems, intervals = cube.dr.plot("lollipop", measures="coverage").axes[0].collections
    expected = cube.dr.summary("coverage").squeeze()
    np.testing.assert_allclose(stems.get_segments()[0][:, 0], [0.95, expected["value"]])
    limits = intervals.get_segments()[0][:, 0]
    np.testing.assert_allclose(limits, [expected["lower"], expected["upper"]])


def test_scenario_settings_are_plot_dimensions():
    grid = pd.DataFrame({"N": [9, 5, 5, 7], "T": [1, 1, 2, 2]})
    cube = dr.simulate(
        lambda rng, N, T: 10 * N + T + 1e-9 * rng.normal(), {"f": float}, grid, 0.0, replications=2
    )
    left, right = cube.dr.plot(x="N").axes
    assert (left.get_title(), right.get_title()) == ("T = 1", "T = 2")
    np.testing.assert_allclose(left.lines[0].get_xydata(), [[5, 51], [9, 91]])
    cells = cube.dr.plot("heatmap").axes[0].collections[0].get_array()
    np.testing.assert_allclose(cells.filled(0), [[51, 52], [0, 72], [91, 0]])
    figure = cube.dr.plot("distribution", row="T", col="N")
    assert [ax.get_title() for ax in figure.axes[:3]] == ["N = 5", "N = 7", "N = 9"]
    medians = [ax.collections[1].get_segments()[0][0, 0] if ax.axison else 0 for ax in figure.axes]
    np.testing.assert_allclose(medians, [51, 0, 91, 52, 72, 0])


@pytest.mark.parametrize("kind", ["lines", "lollipop"])
def test_long_labels_neither_overlap_nor_are_clipped(kind):
    labels = ["heavy-tailed errors with three degrees of freedom", "W" * 40]
    grid = {"distribution_of_the_errors": labels, "assignment": labels}
    figure = make_simulation_cube(grid, labels, 5).dr.plot(kind, title=" ".join(labels * 2))
    assert find_layout_faults(figure) == []
    figure.set_layout_engine("none")
    figure.set_size_inches(3, 2)
    assert find_layout_faults(figure)
