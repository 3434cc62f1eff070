import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import build_overrides, run_cli, run_small_study, snapshot_directory

import denseridge as dr

pytestmark = pytest.mark.usefixtures("working_directory")

FAULTY_SOURCE = """
import warnings
import numpy as np
import denseridge as dr

class Flaky:
    def solve(self, design, y, lags):
        outcome = design.seed % 4
        if outcome == 1:
            warnings.warn("not converged")
        if outcome == 2:
            raise RuntimeError("simulated failure")
        return dr.Fit(coef=np.zeros(design.p), intercept=np.nan if outcome == 3 else y.mean())

class Broken:
    def solve(self, design, y, lags):
        return 1 / 0

class Mutating:
    def solve(self, design, y, lags):
        y -= y.mean()
"""


@pytest.fixture(autouse=True)
def faulty_module(working_directory):
    Path("faulty.py").write_text(FAULTY_SOURCE)


def test_failures_and_warnings_are_recorded_without_affecting_other_estimators(capsys):
    assert run_cli("run", *build_overrides("a", "extra=faulty.Flaky", "replications=20")) == 1
    assert "fits failed" in capsys.readouterr().err
    cube = dr.load("a")
    outcomes = np.array([dr.Streams(0, index).integer("folds") % 4 for index in range(20)])
    flaky = cube.sel(estimator="Flaky", n=30, tau2=1)
    assert np.array_equal(flaky.status, np.minimum(outcomes, 2))
    assert np.array_equal(flaky.test_loss.isnull(), outcomes >= 2)
    messages = np.array([*json.loads(cube.attrs["messages"]), ""])[flaky.message]
    assert set(messages[outcomes == 1]) == {"UserWarning: not converged"}
    assert set(messages[outcomes == 2]) == {"RuntimeError: simulated failure"}
    assert (cube.status.sel(estimator="DRR") == 0).all()
    row = pd.read_csv("a/summary.csv").query("estimator == 'Flaky' and measure == 'test_loss'")
    assert list(row.failed) == [np.sum(outcomes >= 2)] * 2
    assert list(row.warned) == [np.sum(outcomes == 1)] * 2

    assert run_cli("status", "a") == 0
    assert f"Flaky: {2 * np.sum(outcomes >= 2)} failed" in capsys.readouterr().out
    assert run_cli("replay", "a", "--replication", np.flatnonzero(outcomes == 2)[0]) == 1
    assert 'raise RuntimeError("simulated failure")' in capsys.readouterr().err


def test_run_stops_and_rolls_back_if_first_fits_all_fail(capsys):
    run_small_study("a")
    initial_snapshot = snapshot_directory(Path("a"))
    assert (
        run_cli("run", *build_overrides("a", "estimators=faulty.Broken", "replications=1000000"))
        == 2
    )
    assert "return 1 / 0" in capsys.readouterr().err
    assert snapshot_directory(Path("a")) == initial_snapshot
    assert run_cli("run", *build_overrides("a", "extra=faulty.Broken", "stop_early=false")) == 1


def test_estimator_cannot_mutate_shared_input():
    assert run_cli("run", *build_overrides("a", "estimators=[faulty.Mutating,drr]")) == 1
    assert np.array_equal(
        dr.load("a").test_loss.sel(estimator="DRR"),
        run_small_study("b").test_loss.sel(estimator="DRR"),
    )


def test_replay_returns_stored_values_with_data_and_fits():
    stored = run_small_study("a").sel(n=30, tau2=1, estimator="DRR", replication=4)
    replay = dr.replay("a", 4)
    cell = replay.sel(tau2=1)
    assert replay.changes == []
    assert cell.values["DRR"]["test_loss"] == stored.test_loss
    fitted = cell.fits["DRR"].predict(cell.data.design.X, cell.data.lags)
    assert np.mean((cell.data.mean - fitted) ** 2) == pytest.approx(float(stored.train_loss))
    assert cell.data.design is replay.sel(tau2=0).data.design
    with pytest.raises(dr.InputError, match="no replication 6"):
        dr.replay("a", 6)
