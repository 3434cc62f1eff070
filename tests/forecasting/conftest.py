import numpy as np
import pandas as pd
import pytest

from denseridge.core.grid import list_grid_cells
from denseridge.runner.job_factory import prepare_job
from denseridge.runner.replay import parse_month_index

CODES = {"PRICES": 6, "RATE": 2, "GAP": 1, "A": 1, "B": 5, "C": 2, "LATE": 1}


@pytest.fixture
def frame():
    """Ten years around 1970, where trial indices change sign. LATE has a publication lag of 2."""
    rng = np.random.default_rng(0)
    shocks = rng.standard_normal((121, 7)) + rng.standard_normal((121, 1))
    shocks = shocks[1:] + 0.5 * shocks[:-1, ::-1]
    values = pd.DataFrame(
        shocks, pd.period_range("1963-01", periods=120, freq="M", name="date"), list(CODES)
    )
    values[["PRICES", "B"]] = 100 * np.exp((0.003 + 0.002 * values[["PRICES", "B"]]).cumsum())
    values[["RATE", "C"]] = 6 + 0.1 * values[["RATE", "C"]].cumsum()
    values.iloc[-2:, -1] = np.nan
    return values.round(6)


@pytest.fixture
def write_panel(tmp_path):
    """Return a function that writes a frame as CSV, by default with transformation codes."""

    def write_csv(values, name="panel.csv", has_codes=True):
        header, *rows = values.to_csv().splitlines()
        if has_codes:
            rows.insert(0, "Transform:," + ",".join(str(CODES.get(series, 1)) for series in values))
        (tmp_path / name).write_text("\n".join([header, *rows]) + "\n")
        return tmp_path / name

    return write_csv


@pytest.fixture
def evaluate_backtest():
    """Return a function that computes records by (date, q, horizon, label), without storage."""

    def evaluate_dates(path, target, dates, *overrides):
        job = prepare_job(
            ["experiment=backtest", f"data.path='{path}'", f"data.target={target}", *overrides]
        )
        cells, labels = list_grid_cells(job.request.grid), list(job.request.estimators)
        records = {}
        for date in dates:
            for record in job.trials.evaluate_trial(
                range(len(cells)), range(len(labels)), parse_month_index(str(date))
            ):
                assert record.error is None, record.message
                if record.values:
                    cell = cells[record.cell]
                    records[str(date), cell["q"], cell["horizon"], labels[record.estimator]] = (
                        record
                    )
        return records

    return evaluate_dates
