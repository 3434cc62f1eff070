"""The reader on a million observations, and on a table that exceeds its cell limit."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import QUICK, BenchmarkResult, measure_best_times

from denseridge.data import read_panel
from denseridge.data.text_grid import MAX_CELLS
from denseridge.errors import InputError

MONTH_COUNT = 1000


def assert_read_fails(path: Path) -> None:
    with suppress(InputError):
        read_panel(path)
        raise AssertionError(f"{path.name} was read without an InputError.")


def run_benchmarks() -> Iterator[BenchmarkResult]:
    months = pd.period_range("1940-01", periods=MONTH_COUNT, freq="M", name="date")
    values = np.random.default_rng(0).normal(size=(MONTH_COUNT, 100 if QUICK else 1000))
    wide_frame = pd.DataFrame(values, months).add_prefix("s")
    long_frame = wide_frame.melt(var_name="series", ignore_index=False)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "panel.csv")
        for row_type, table in {"observation": long_frame, "period": wide_frame}.items():
            table.to_csv(path)
            assert read_panel(path).values.equals(wide_frame)
            (seconds,) = measure_best_times(partial(read_panel, path))
            yield BenchmarkResult(
                f"{wide_frame.size:,} values, a row per {row_type}", seconds, max_cost=5
            )
        path.write_text("2020-01,a,1\n" * (MAX_CELLS // 3 + 1))
        (seconds,) = measure_best_times(partial(assert_read_fails, path))
        yield BenchmarkResult("Rejecting a table over the cell limit", seconds, max_cost=1)
