import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from studies import CLI_COMMAND, build_overrides, run_cli, run_small_study

from denseridge.config.compose import parse_overrides
from denseridge.core.commands import format_command_line, format_override
from denseridge.runner.job_factory import prepare_job

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize(
    ("override", "expected_message"),
    [
        ("replicatons=5", "Did you mean 'replications'"),
        ("+replicatons=5", "Did you mean 'replications'"),
        ("dgp.errors.alpha=0.2", "dgp.errors.alpha"),
        ("+dgp.errors.varianc=2", "Did you mean 'dgp.errors.variance'"),
        ("+settings.drr.folds=3", "'folds'"),
        ("+settings.srr.cv=3", "srr is not in this study"),
        ("accept=mine.Process", "name to accept"),
        ("+settings.dr.cv=3", "Did you mean 'drr'"),
        ("+analysis.statistik=mean", "statistik"),
        ("experiment=tabel1", "Did you mean 'table1'"),
        ("dgp/errors=t6", "Unknown dgp/errors 't6'"),
        ("estimators=[pcr,ddr]", "Unknown estimator 'ddr'"),
        ("estimators=[]", "no estimators"),
        ("estimators=[drr,drr]", "Two estimators"),
        ("extra=nowhere.Thing", "No module named 'nowhere'"),
        ("extra=collections.OrderedDict", "needs a method `solve`"),
        ("refresh=[mlr]", "to refresh 'mlr'"),
        ("grid.tau2=[-1]", "tau2 = -1"),
        ("grid.tau2=[6]", "slab's maximum"),
        ("grid.tau2=[1,1.0]", "repeats"),
        ("grid.tau2=[nan]", "finite"),
        ("grid.tau2=[]", "no values"),
        ("grid.n=[9]", "Too few rows"),
        ("grid.n=[30.5]", "dgp.n = 30.5"),
        ("grid.n=30,40", "Add -m"),
        ("~grid.n", "+grid.n="),
        ("+grid.p=[10]", "Nothing uses the axis grid.p"),
        ("dgp.p=3", "exceeds the predictors"),
        ("dgp.p=${calc:1/0}", "division by zero"),
        ("dgp.autoregression.coefficients=[0.7,0.4]", "unstable"),
        ("dgp.errors.b=0.9", "GARCH is unstable"),
        ("dgp.factors.count=3", "calibration has 7"),
        ("dgp.factors.calibration=absent.json", "absent.json"),
        ("folds=1", "at least 2 folds"),
        ("folds=31", "Too few rows for 31 folds"),
        ("replications=0", "replications = 0"),
        ("replications=4000000000", "GB of memory"),
        ("grid.n=[3000000000]", "GB of memory"),
        ("seed=-1", "seed = -1"),
        ("workers=0", "workers = 0"),
        ("shard.index=1", "shard.index must be less than shard.count = 1, got 1"),
        ("scheduler=tcp://127.0.0.1:1", "backend=dask"),
        ("seed 3", "Cannot read"),
        ("--config-dir=absent", "does not exist"),
    ],
)
def test_invalid_setting_prints_one_error_and_writes_nothing(override, expected_message, capsys):
    assert run_cli("run", *build_overrides("out", override)) == 2
    message = capsys.readouterr().err
    assert expected_message in message
    assert message.count("\n") == 1
    assert not any(Path().iterdir())


def test_config_that_shadows_a_builtin_is_rejected(capsys):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/table1.yaml").write_text("seed: 3")
    assert run_cli("run", *build_overrides("out", "--config-dir=conf")) == 2
    assert "Rename it" in capsys.readouterr().err


def test_user_defined_axes_support_arithmetic():
    cube = run_small_study(
        "out",
        "+grid.c=[0.5,1.1]",
        "dgp.p='${calc:${grid.c}*${grid.n}}'",
        "+grid.penalty=${geomspace:0.1,10,3}",
        "extra=[{_target_:denseridge.FixedRidge,penalty:${grid.penalty}}]",
    )
    assert list(cube.optimal_penalty.sel(tau2=1, estimator="PCR")[0, :, 0, 0]) == [0.5, 1.1]
    fitted_penalty = cube.fitted_penalty.sel(estimator="FixedRidge")
    assert list(cube.penalty) == [0.1, 1, 10]
    assert (fitted_penalty == cube.penalty).all()


@pytest.mark.parametrize(
    ("override", "is_compared"),
    [("seed=4", True), ("extra=mlr", True), ("dgp/errors=t5", False), ("folds=3", False)],
)
def test_published_values_apply_only_to_the_published_design(override, is_compared):
    request = prepare_job(["experiment=table1", override]).request
    assert bool(request.config["analysis"]["published"]) == is_compared


def test_command_line_is_quoted_for_windows():
    arguments = "denseridge", "run", "estimators=[a,b]", r"output=C:\my study", "seed=1"
    expected = r'denseridge run "estimators=[a,b]" "output=C:\my study" seed=1'
    assert format_command_line(*arguments, windows=True) == expected


@pytest.mark.slow
def test_redirected_output_preserves_greek_letters():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    arguments = [
        *CLI_COMMAND,
        "run",
        *build_overrides("ü", "dgp.p=120", "grid.n=60", "replications=2"),
    ]
    assert "τ²" in subprocess.run(arguments, env=environment, capture_output=True).stdout.decode()


@given(st.text(alphabet="ab/ \\'\"$,=é(){}[]:.", min_size=1))
def test_override_quoting_round_trips_any_path(text):
    value = parse_overrides([format_override("output", text)])[0].value()
    assert OmegaConf.create({"output": value}).output == text
