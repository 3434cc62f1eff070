"""Plug-ins run in studies, and results of their earlier versions are never reused."""

import sys
import types
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from studies import assert_cubes_equal, build_overrides, count_stored_fits, run_cli, run_small_study

import denseridge as dr

pytestmark = pytest.mark.usefixtures("working_directory")

METHOD_SOURCE = """
import numpy as np
import denseridge as dr
{helper}

class Mine:
    def __init__(self, shift=0.0):
        self.shift = shift

    def solve(self, design, y, lags):
        return dr.Fit(coef=np.zeros(design.p), diagnostics={{"level": level() + self.shift}})
"""


def get_levels(cube):
    return sorted(set(cube.level.values.ravel()[np.isfinite(cube.level.values.ravel())]))


def run_notebook_cell(source, monkeypatch):
    """Run a cell in a fresh interactive session."""
    notebook_module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook_module)
    exec(source, vars(notebook_module))
    return notebook_module


def run_from_python(*overrides, **objects):
    return dr.run("table1", build_overrides("a", *overrides)[1:], **objects)


@pytest.mark.parametrize("workers", [1, 2])
def test_edited_dependency_is_detected_and_refreshed(workers, capsys):
    Path("tools").mkdir()
    Path("tools/outer.py").write_text("from .inner import level\n")
    Path("tools/inner.py").write_text("def level(): return 1\n")
    Path("mine.py").write_text(METHOD_SOURCE.format(helper="from tools.outer import level"))
    overrides = ["extra=mine.Mine", f"workers={workers}"]
    assert get_levels(run_small_study("a", *overrides)) == [1]
    Path("tools/inner.py").write_text("def level(): return 2\n")  # the same size
    assert run_cli("run", *build_overrides("a", *overrides)) == 2
    message = capsys.readouterr().err
    assert "tools.inner.level" in message
    assert "refresh=[Mine]" in message
    assert get_levels(run_small_study("a", *overrides, "refresh=[Mine]")) == [2]
    assert count_stored_fits(Path("a")) == 36 + 12


def test_variants_become_labelled_estimators():
    Path("conf/estimator").mkdir(parents=True)
    Path("conf/mine.py").write_text(METHOD_SOURCE.format(helper="level = int"))
    Path("conf/estimator/mine.yaml").write_text("_target_: mine.Mine\nvariants: {shift: [1, 2]}")
    cube = run_small_study("a", "--config-dir=conf", "extra=[mine,{use:drr,cv:3}]")
    labels = ["PCR", "DRR", "mine(shift=1)", "mine(shift=2)", "DRR(cv=3)"]
    assert list(cube.estimator) == labels
    assert get_levels(cube.sel(estimator="mine(shift=2)")) == [2]
    run_small_study("a", "--config-dir=conf", "extra=mine", "refresh=['mine(shift=2)']")
    assert count_stored_fits(Path("a")) == 60 + 12


@pytest.mark.slow
def test_notebook_class_runs_in_workers_and_edits_are_detected(monkeypatch):
    def define_method(value):
        return run_notebook_cell(
            METHOD_SOURCE.format(helper=f"K = {value}\ndef level(): return K"), monkeypatch
        )

    assert get_levels(run_from_python("workers=2", extra={"Mine": define_method(1).Mine()})) == [1]
    run_from_python(extra={"Mine": define_method(1).Mine()})
    assert count_stored_fits(Path("a")) == 36
    for edited in (define_method(2).Mine(), define_method(1).Mine(shift=1.0)):
        with pytest.raises(dr.InputError, match="refresh"):
            run_from_python(extra={"Mine": edited})
    assert get_levels(run_from_python("refresh=Mine", extra={"Mine": define_method(2).Mine()})) == [
        2
    ]
    replay = dr.replay("a", 0, extra={"Mine": define_method(2).Mine()})
    assert replay.sel(tau2=0).values["Mine"]["level"] == 2


def test_edit_of_a_notebook_class_named_by_import_path_is_detected(monkeypatch):
    run_notebook_cell(METHOD_SOURCE.format(helper="def level(): return 3"), monkeypatch)
    assert get_levels(run_from_python("extra=__main__.Mine")) == [3]
    run_notebook_cell(METHOD_SOURCE.format(helper="def level(): return 4"), monkeypatch)
    with pytest.raises(dr.InputError, match="refresh"):
        run_from_python("extra=__main__.Mine")


def test_imported_object_runs_its_in_memory_code(monkeypatch):
    Path("imported.py").write_text(METHOD_SOURCE.format(helper="def level(): return 1"))
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "imported", raising=False)
    import imported

    Path("imported.py").write_text(METHOD_SOURCE.format(helper="def level(): return 22"))
    assert get_levels(run_from_python("workers=2", extra={"Mine": imported.Mine()})) == [1]
    monkeypatch.delitem(sys.modules, "imported")
    import imported

    with pytest.raises(dr.InputError, match="refresh"):
        run_from_python(extra={"Mine": imported.Mine()})


def test_notebook_process_receives_its_axes(monkeypatch):
    notebook_module = run_notebook_cell(
        """
import dataclasses, denseridge as dr

@dataclasses.dataclass
class Noise:
    n: int
    tau2: float

    def predictors(self, streams):
        x = streams("x").normal(size=(self.n + 1, 12))
        return dr.Predictors(x[:-1], x[-1])

    def response(self, predictors, streams):
        y = streams("errors").normal(size=self.n)
        return dr.Sample(y, 0 * y, 0.0, facts={"tau2": self.tau2, "sigma2": 1})
""",
        monkeypatch,
    )
    cube = run_from_python(process=notebook_module.Noise)
    assert (cube.optimal_penalty.sel(tau2=1) == 12 / 30).all()
    assert "test_bias" not in cube
    assert_cubes_equal(run_from_python(process=notebook_module.Noise), cube)


def test_random_regressor_is_seeded_by_the_study():
    forest_entry = "{_target_:sklearn.ensemble.RandomForestRegressor,n_estimators:2,label:Forest}"
    cube = run_small_study("b", f"extra=[{forest_entry}]")
    assert cube.test_bias.sel(estimator="Forest").isnull().all()
    in_memory_cube = run_from_python(extra={"Forest": RandomForestRegressor(n_estimators=2)})
    assert_cubes_equal(in_memory_cube, cube)


def test_edit_of_a_shared_dependency_updates_both_plugins():
    for name in ("first", "second"):
        Path(f"{name}.py").write_text(METHOD_SOURCE.format(helper="from common import level"))
    extra_override = "extra=[{_target_:first.Mine,label:A},{_target_:second.Mine,label:B}]"
    for value in (1, 2, 1):
        Path("common.py").write_text(f"def level(): return {value}\n")
        assert get_levels(run_small_study("a", extra_override, "refresh=[A,B]")) == [value]


@pytest.mark.slow
def test_dependency_on_a_path_added_by_the_plugin_is_hashed(capsys):
    Path("lib").mkdir()
    Path("lib/dependency.py").write_text("def level(): return 1\n")
    helper = "import sys\nsys.path.append('lib')\nfrom dependency import level"
    Path("plugin.py").write_text(METHOD_SOURCE.format(helper=helper))
    for _ in range(2):
        assert get_levels(run_small_study("a", "extra=plugin.Mine")) == [1]
    Path("lib/dependency.py").write_text("def level(): return 2\n")
    assert run_cli("run", *build_overrides("a", "extra=plugin.Mine")) == 2
    assert "dependency.level" in capsys.readouterr().err
    assert get_levels(run_small_study("a", "extra=plugin.Mine", "refresh=Mine")) == [2]


@pytest.mark.parametrize("statement", ["import kit.late as late", "from kit import late"])
def test_deferred_import_in_a_notebook_is_hashed(statement, monkeypatch):
    Path("kit").mkdir()
    monkeypatch.syspath_prepend(Path.cwd())
    for name in ("kit", "kit.late"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    helper = f"def level():\n    {statement}\n    return late.LEVEL"
    extra = {"Mine": run_notebook_cell(METHOD_SOURCE.format(helper=helper), monkeypatch).Mine()}
    Path("kit/late.py").write_text("LEVEL = 1\n")
    assert get_levels(run_from_python(extra=extra)) == [1]
    Path("kit/late.py").write_text("LEVEL = 2\n")
    with pytest.raises(dr.InputError, match="refresh"):
        run_from_python(extra=extra)
    assert get_levels(run_from_python("refresh=Mine", extra=extra)) == [2]


@pytest.mark.slow
def test_persistent_dask_cluster_runs_the_edited_code():
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        dask_overrides = ["backend=dask", f"scheduler={cluster.scheduler_address}"]
        for value in (1, 2):
            Path("persistent.py").write_text(
                METHOD_SOURCE.format(helper=f"def level(): return {value}")
            )
            cube = run_small_study("a", *dask_overrides, "extra=persistent.Mine", "refresh=Mine")
            assert get_levels(cube) == [value]


def test_process_with_an_external_generator_raises_input_error():
    generator = np.random.default_rng(0)

    class UnseededProcess:
        def __init__(self, n, tau2):
            self.n = n

        def predictors(self, streams):
            x = streams("x").normal(size=(self.n + 1, 12))
            return dr.Predictors(x[:-1], x[-1])

        def response(self, predictors, streams):
            return dr.Sample(generator.normal(size=self.n), np.zeros(self.n), 0.0)

    with pytest.raises(dr.InputError, match="streams"):
        run_from_python(process=UnseededProcess)
    assert not any(Path("a").glob("*/*"))


def test_plugin_cannot_mutate_shared_components():
    class MutatingEstimator:
        def solve(self, design, y, lags):
            design.components(7).scores[:] *= 2
            return dr.Fit(coef=0 * design.mean)

    cube = run_from_python(extra={"Scaling": MutatingEstimator()})
    assert_cubes_equal(cube.test_loss.sel(estimator=["PCR", "DRR"]), run_small_study("b").test_loss)
    assert "read-only" in cube.attrs["messages"]


def test_arbitrary_setting_and_diagnostic_names_are_accepted():
    Path("odd.py").write_text(
        "import denseridge as dr\n"
        "class Odd:\n"
        "    def __init__(self, code): pass\n"
        "    def solve(self, design, y, lags):\n"
        "        return dr.Fit(0 * design.mean, diagnostics={'p/n': 1, 'p_n': 2, (3, 4): 3})\n"
    )
    cube = run_small_study("a", "extra=[{_target_:odd.Odd,code:x}]").sel(estimator="Odd")
    assert [cube[name].max() for name in ("fitted_p_n", "p_n", "_3, 4)")] == [1, 2, 3]
    assert run_cli("collect", "a", "--output", "b") == 0


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("extra=invalid.Checked", "Checked at n = 30"),
        ("extra=invalid.Chekced", "Did you mean 'Checked'"),
        ("extra=invalid.py", "Available: Checked"),
        ("measures=[loses]", "Did you mean 'losses'"),
        ("measures=[{_target_:3}]", "A measure must be a name"),
        ("extra=[{_target_:sklearn.linear_model.Ridge,adapter:3}]", "adapter must be a mapping"),
        ("extra=[{use:mlr,variants:{penalties:[]}}]", "variants of MLR"),
        ("extra=[{use:srr,variants:{cv.a:[2]}}]", "has no setting 'a'"),
        ("dgp=null", "must be a string"),
    ],
)
def test_invalid_plugin_setting_prints_an_error(override, message, capsys):
    Path("invalid.py").write_text("class Checked:\n    def solve(self): ...\n    check = solve\n")
    assert run_cli("run", *build_overrides("a", override)) == 2
    assert message in capsys.readouterr().err


def test_empty_output_is_rejected(capsys):
    assert run_cli("run", *build_overrides("")) == 2
    assert "output" in capsys.readouterr().err
