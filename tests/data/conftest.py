import numpy as np
import pandas as pd
import pytest

from denseridge.data import read_panel


@pytest.fixture(scope="session")
def paper_panel(fred_directory):
    return read_panel(fred_directory / "2021-09.csv")


@pytest.fixture(scope="session")
def sample_frame():
    """Thirty months around 1969, where strptime changes the century of two-digit years."""
    rng = np.random.default_rng(0)
    values = pd.DataFrame(
        {
            "output": (1200 + rng.normal(5, 9, 30).cumsum()).round(2),
            "spread": rng.normal(size=30).round(3),
            "jobs": rng.integers(900, 15000, 30).astype(float),
        },
        index=pd.period_range("1967-11", periods=30, freq="M", name="date"),
    )
    values.iloc[[4, -1], 1] = np.nan
    return values


@pytest.fixture
def read_content(tmp_path):
    """A function that writes text or bytes to a file and reads the file as a panel."""

    def write_and_read(content, name="panel.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_panel(path, **settings)

    return write_and_read
