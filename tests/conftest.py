import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Test workers run in parallel, so each is limited to one thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fred_directory():
    directory = Path(__file__).parents[2] / "shared" / "data" / "fred-md"
    if not directory.is_dir():
        pytest.skip("FRED-MD may not be redistributed, and ../shared/data/fred-md is absent")
    return directory


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory. `sys.path` is restored after the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture
def uninterrupted_cube(working_directory):
    """The cube of an uninterrupted run of the throttled study. Later runs are throttled."""
    from studies import THROTTLED_MODULE_SOURCE, THROTTLED_STUDY_OVERRIDES, run_small_study

    (working_directory / "throttled.py").write_text(THROTTLED_MODULE_SOURCE)
    cube = run_small_study("uninterrupted", *THROTTLED_STUDY_OVERRIDES)
    (working_directory / "slow").touch()
    return cube


@pytest.fixture(scope="session")
def synthetic_fred_file(tmp_path_factory):
    """A synthetic panel in FRED-MD's layout, with the three series that the docs forecast."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    dates = pd.date_range("1990-01", "2024-12", freq="MS").strftime("%m/%d/%Y")
    codes = {"INDPRO": 5, "CPIAUCSL": 6, "UNRATE": 2} | {f"SERIES{k}": 5 for k in range(12)}
    growth = 0.002 + 0.004 * (rng.normal(size=(len(dates), 1)) + rng.normal(size=(len(dates), 15)))
    levels = pd.DataFrame(5 * np.exp(growth.cumsum(axis=0)), dates, list(codes))
    path = tmp_path_factory.mktemp("fred") / "panel.csv"
    pd.concat([pd.DataFrame(codes, ["Transform:"]), levels]).to_csv(path, index_label="sasdate")
    return path


@pytest.fixture
def single_worker_default(monkeypatch):
    """Make the default worker count 1. Examples use the default, and workers start slowly."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
