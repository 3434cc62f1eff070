"""A stored result is reused only if its code, its files and a recomputed sample are unchanged."""

import os
import random
import sys
import types
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from studies import build_overrides, count_stored_fits, run_cli

import denseridge as dr
from denseridge.plugins import file_access
from denseridge.runner import verification
from denseridge.storage.merge import merge_studies

HEADER = """
import functools, importlib, os, sqlite3, subprocess, time, typing
from pathlib import Path
DIRECTORY = "data"
def generate(rng): return rng.normal()
"""
READ = "float(Path(f'{DIRECTORY}/k.txt').read_text())"


@pytest.fixture(autouse=True)
def project(working_directory, monkeypatch):
    """Fork workers and export no tables, for speed. Forget the modules that a test imports."""
    monkeypatch.setattr("denseridge.workers.executor.can_fork", lambda: hasattr(os, "fork"))
    monkeypatch.setattr("denseridge.api._export_cube", lambda directory: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(working_directory)
    Path("data").mkdir()
    Path("data/k.txt").write_text("1")
    yield
    for name in ("settings", "kit", "kit.helper"):
        sys.modules.pop(name, None)


def define_functions(source):
    """Execute `source` as a new notebook session would."""
    for name in ("settings", "kit", "kit.helper"):
        sys.modules.pop(name, None)
    notebook = types.ModuleType("__main__")
    exec(HEADER + source, vars(notebook))
    return notebook


def run_study(source, labels=("method",), **options):
    notebook = define_functions(source) if isinstance(source, str) else source
    methods = dict.fromkeys(labels, notebook.method)
    options = {"replications": 4, "workers": 1, "progress": False} | options
    return dr.simulate(notebook.generate, methods, **options).estimate.values


def count_all_fits():
    return sum(count_stored_fits(parts.parent) for parts in Path().rglob("parts"))


def write_file(name):
    def write_value(value):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"K = {value}" if name.endswith(".py") else str(value))

    return write_value


# Each method returns the value that the function beside it sets.
INPUTS = {
    "computed path": (f"def method(x): return {READ}", write_file("data/k.txt")),
    "cache": (
        f"load = functools.cache(lambda: {READ})\nload()\ndef method(x): return load()",
        write_file("data/k.txt"),
    ),
    "rewritten": (
        f"def method(x):\n    k = {READ}\n    Path(DIRECTORY, 'k.txt').write_text(str(int(k)))\n"
        "    return k",
        write_file("data/k.txt"),
    ),
    "listing": (
        "def method(x): return len(os.listdir(DIRECTORY)) - 1",
        lambda value: Path(f"data/{value}").touch(),
    ),
    "subprocess": (
        "def method(x): return float(subprocess.check_output('cat data/' + 'k'.upper(), shell=1))",
        write_file("data/K"),
    ),
    "namespace package": (
        "import kit.helper\ndef method(x): return kit.helper.K",
        write_file("kit/helper.py"),
    ),
    "deferred import": (
        "def method(x):\n    from kit import helper\n    return helper.K",
        write_file("kit/helper.py"),
    ),
    "dynamic import": (
        "def method(x): return importlib.import_module('settings').K",
        write_file("settings.py"),
    ),
}


@pytest.mark.parametrize(("source", "set_value"), INPUTS.values(), ids=INPUTS)
def test_changed_input_is_detected_without_the_sample(source, set_value, monkeypatch):
    monkeypatch.setattr(verification, "_MAX_SAMPLE_SIZE", 1)
    monkeypatch.setattr(verification, "_describe_differences", lambda *_: [])
    for value in (1, 2):
        set_value(value)
        assert (run_study(source) == value).all()


def test_sample_detects_a_change_in_rare_draws(monkeypatch):
    monkeypatch.setattr(verification, "_SAMPLE_SECONDS", 60)
    source = "def method(x): return float(os.environ['LEVEL']) if x > 2.3 else 0.0"
    for value in (1, 2):
        monkeypatch.setenv("LEVEL", str(value))
        assert run_study(source, replications=600).max() == value


HARMLESS_SOURCES = {
    "log": "def method(x):\n    print(time.time(), file=open('fits.log', 'a'))\n"
    "    return x + len(open('fits.log').read(0))",
    "child's output": "def method(x):\n    os.system(f'echo {x} {time.time()} > out.txt')\n"
    "    return float(open('out.txt').read().split()[0])",
    "timing": "def method(x): return {'estimate': x, 'now': time.perf_counter_ns() % 10**6}",
    "assigned global": "def read(): return draw\ndef method(x):\n    global draw\n    draw = x\n"
    "    return read()\nmethod(time.time())",
}


@pytest.mark.parametrize("source", HARMLESS_SOURCES.values(), ids=HARMLESS_SOURCES)
def test_side_effects_and_comments_cost_no_recomputation(source):
    Path("fits.log").touch()
    run_study(source, output="study")
    run_study(f"# a comment\nUNUSED = 1\n{source}", output="study", replications=5)
    assert count_all_fits() == 5


def test_conflict_names_the_file_and_accept_and_refresh_resolve_it():
    source = f"def method(x, n): return {READ}"
    options = {"output": "study", "grid": {"n": [1, 2]}}
    run_study(source, **options)
    Path("data/k.txt").write_text("1.0")
    with pytest.raises(dr.InputError, match=r"data/k\.txt has changed.*refresh=\[method\]"):
        run_study(source, **options)
    run_study(source, accept=["method"], **options)
    run_study(source, **options)
    assert count_all_fits() == 8
    Path("data/k.txt").write_text("2")
    with pytest.raises(dr.InputError, match="not harmless"):
        run_study(source, accept=["method"], **options)
    run_study(source, refresh=["method"], output="study", grid={"n": [1]})
    assert np.nanmin(dr.load("study").estimate) == 2  # The other cell's stale fits are gone.


def test_restored_definition_is_checked_and_refreshed():
    first, second = (f"def method(x): return {READ} + {shift}" for shift in (0, 10))
    run_study(first)
    run_study(second)
    Path("data/k.txt").write_text("2")
    assert (run_study(first) == 2).all()
    run_study(second)
    run_study(first, refresh=["method"])
    assert count_all_fits() == 20


def test_changed_data_cannot_mix_with_omitted_estimators_or_other_directories():
    source = f"def generate(rng): return {READ}\ndef method(x): return x"
    run_study(source, ["a"], output="first")
    Path("data/k.txt").write_text("2")
    with pytest.raises(dr.InputError, match="Include a in this command"):
        run_study(source, ["b"], output="first")
    run_study(source, ["a"], output="second")
    with pytest.raises(dr.InputError, match=r"data/k\.txt"):
        merge_studies([Path("first"), Path("second")], Path("merged"))


def test_changed_scenario_is_recomputed():
    for value in (1, 2):
        grid = {"design": {"only": {"weights": np.array([value])}}}
        assert (run_study("def method(x, weights): return weights[0]", grid=grid) == value).all()


def test_difference_on_another_platform_is_recorded_and_does_not_block(monkeypatch, caplog):
    source = "def method(x): return float(os.environ['LEVEL'])"
    for value in (1, 2):
        monkeypatch.setenv("LEVEL", str(value))
        monkeypatch.setattr(file_access, "_describe_processor", lambda v=value: {"processor": v})
        run_study(source, output="study", replications=value)
    assert "another processor" in caplog.text
    assert "another processor" in dr.load("study").attrs["notes"]


def test_command_checks_the_inputs_of_a_plugin(monkeypatch, capsys):
    Path("mine.py").write_text(
        "import os, denseridge as dr\n"
        "class Mine:\n"
        "    def __init__(self): self.k = float(open('data/' + 'K.TXT'.lower()).read())\n"
        "    def solve(self, design, y, lags):\n"
        "        return dr.Fit(0 * design.mean, intercept=self.k * float(os.environ['LEVEL']))\n"
    )
    command = ["run", *build_overrides("study", "estimators=[mine.Mine]", "replications=2")]
    monkeypatch.setenv("LEVEL", "1")
    assert run_cli(*command) == 0
    monkeypatch.setenv("LEVEL", "2")
    assert run_cli(*command) == 2
    assert "recomputed sample" in capsys.readouterr().err
    Path("data/k.txt").write_text("0.5")
    assert run_cli(*command) == 2
    assert "data/k.txt has changed" in capsys.readouterr().err


@pytest.mark.parametrize("output", [None, "study"])
def test_rerun_after_random_edits_equals_a_plain_loop_or_names_the_change(output, monkeypatch):
    template = """
SCALE = {SCALE}
def shift(): return {shift}
def method(x):
    import settings  # {comment}
    return [SCALE, shift(), settings.K, %s, float(os.environ["LEVEL"])]
"""
    names = {"data/k.txt": "data/k.txt", "settings.py": "settings.K", "LEVEL": "sample"}
    values = dict.fromkeys(["SCALE", "shift", "settings.py", "data/k.txt", "LEVEL", "comment"], 1)
    rng, earlier_codes = random.Random(0), []
    # Each value changes at least once, and some return to an earlier value.
    for key in ["comment", *rng.sample(list(values), len(values)), *rng.choices(list(values), k=2)]:
        values[key] = rng.choice([value for value in (1, 2, 3) if value != values[key]])
        for name in ("settings.py", "data/k.txt"):
            write_file(name)(values[name])
        monkeypatch.setenv("LEVEL", str(values["LEVEL"]))
        source, fit_count = template.format(**values) % READ, count_all_fits()
        code = values["SCALE"], values["shift"], values["settings.py"]
        is_restored = code in earlier_codes[:-1] and code != earlier_codes[-1]
        earlier_codes.append(code)
        try:
            actual = run_study(source, output=output)
        except dr.InputError as error:
            assert output and key != "comment"
            # An edit that restores earlier code reveals the inputs that changed in the meantime.
            expected_names = [names.get(key, key), *(["k.txt", "sample"] if is_restored else [])]
            assert any(name in str(error) for name in expected_names)
            actual = run_study(source, output=output, refresh=["method"])
        assert (actual == list(values.values())[:5]).all()
        assert key != "comment" or count_all_fits() in (fit_count, 4)


@pytest.mark.parametrize("is_forked", [True, False])
def test_worker_computes_what_the_caller_computes(is_forked, monkeypatch):
    if not is_forked:
        monkeypatch.setattr("denseridge.workers.executor.can_fork", lambda: False)
    Path("settings.py").write_text("import functools\nK = 0\nget_k = functools.cache(lambda: K)")
    notebook = define_functions("""
import settings
settings.K, POWER = 2, 3
class Pair(typing.NamedTuple):
    first: float
    second: float = 5.0
def generate(rng): return Pair(4.0)
@functools.cache
def factorial(n): return n * factorial(n - 1) if n else 1
def method(pair):
    import settings
    power = eval("y ~ POWER".split()[-1])
    return [settings.K, settings.get_k(), power, pair.first, pair.second, factorial(3)]
""")
    assert (run_study(notebook) == [2, 2, 3, 4, 5, 6]).all()


@pytest.mark.parametrize("output", [None, "study"])
def test_stored_failures_are_recomputed_when_their_cause_is_removed(output):
    source = "def method(x): return float(Path(f'{DIRECTORY}/new').read_text()) if x > 0 else 0.0"
    options = {"replications": 12, "output": output}
    is_failed = np.isnan(run_study(source, **options))
    assert is_failed.any()
    run_study(source, **options)
    assert count_all_fits() == 12  # Failures that recur are not stored again.
    Path("data/new").write_text("2")
    np.testing.assert_array_equal(run_study(source, **options), 2.0 * is_failed)
    assert count_all_fits() == 12 + is_failed.sum()
    Path("data/new").write_text("3")
    with pytest.raises(dr.InputError, match="data/new has changed") if output else nullcontext():
        np.testing.assert_array_equal(run_study(source, **options), 3.0 * is_failed)


def test_dataset_in_a_hidden_directory_is_an_input_file():
    source = "def method(x): return x + 0 * len(Path('.' + DIRECTORY, 'k.csv').read_text())"
    write_file(".data/k.csv")(1)
    run_study(source, output="study")
    write_file(".data/k.csv")(2)
    with pytest.raises(dr.InputError, match=r"k\.csv has changed"):
        run_study(source, output="study")


def test_named_log_that_changes_between_runs_raises_no_conflict():
    source = "def method(x): return x if x < 9 else open('run.log', 'a').write('outlier')"
    for run_index in range(2):
        Path("run.log").write_text(f"run {run_index}")
        run_study(source, output="study")
    assert count_all_fits() == 4
