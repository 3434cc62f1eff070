"""Run the interval designs of experiments/error_rates.py with few studies."""

import importlib
from pathlib import Path

import numpy as np
import pytest

STUDY_COUNT = 200


@pytest.mark.parametrize(
    "name", ["quantiles", "ratios", "losses", "backtests", "performance", "adjusted_power"]
)
def test_intervals_cover_within_three_standard_errors_of_95_percent(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    designs = importlib.import_module("error_rate_designs.intervals")
    for rate in designs.ROWS[name](np.random.default_rng(0), STUDY_COUNT):
        assert rate.events.mean() >= 0.95 - 3 * np.sqrt(0.0475 / rate.events.size), rate[:2]
