import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from denseridge.data import ReaderSettings, read_panel
from denseridge.errors import InputError


def make_frame(mean, std, code, rows):
    values = np.random.default_rng(0).normal(mean, std, 60).round(1)
    values[rows] = code
    return pd.DataFrame({"x": values}, pd.period_range("2000", periods=60, freq="M", name="date"))


@pytest.mark.parametrize(
    ("mean", "std", "code", "rows"),
    [
        (1, 8, -99.99, range(30)),
        (5, 1, -999, [-1]),
        (5, 1, -9999, [3, 40]),
        (9000, 2000, -999, [7]),
        (5, 1, -99, [3, 4]),
        (5, 1, 9999, [3, 4]),
    ],
)
def test_outlying_code_is_read_as_missing(mean, std, code, rows):
    panel = read_panel(make_frame(mean, std, code, rows))
    assert_frame_equal(panel.values, read_panel(make_frame(mean, std, np.nan, rows)).values)
    assert f"{code} as missing in {len(rows)} cell" in panel.notes[0]
    assert panel.definition == {"sha256": panel.sha256, "missing_codes": [code]}


@pytest.mark.parametrize(
    ("mean", "std", "code", "rows"),
    [(-900, 300, -999, [5]), (-1100, 5, -999, [5]), (0, 5, -99.9, [5]), (0, 30, -99, range(9))],
)
def test_ambiguous_code_raises_input_error(mean, std, code, rows):
    with pytest.raises(InputError, match=f"'x' is {code} in 2000-0.*--missing={code}"):
        read_panel(make_frame(mean, std, code, rows))


@pytest.mark.parametrize(("mean", "std", "value"), [(1000, 200, 999), (0, 100, -99)])
def test_in_range_code_is_kept_and_omitted_from_definition(mean, std, value):
    frame = make_frame(mean, std, value, [5, 20])
    panel = read_panel(frame)
    assert_frame_equal(panel.values, frame)
    assert panel.definition == {"sha256": panel.sha256} and not panel.notes


@pytest.mark.parametrize(
    ("missing", "missing_counts"),
    [(0, [1, 2]), ("x:0", [1, 1]), ([0, "none"], [1, 1]), ("none", [0, 0])],
)
def test_missing_setting_masks_listed_codes(missing, missing_counts):
    frame = make_frame(5, 1, 0, [3]).assign(y=make_frame(5, 1, [0, -999], [4, 9]).x)
    assert read_panel(frame, missing=missing).values.isna().sum().tolist() == missing_counts


def test_unknown_series_or_setting_raises_input_error():
    with pytest.raises(InputError, match="series in missing 'z'"):
        read_panel(make_frame(5, 1, 0, [3]), missing="z:0")
    with pytest.raises(InputError, match="Did you mean 'missing'"):
        read_panel(make_frame(5, 1, 0, [3]), mising=0)


def test_drop_unset_settings_keeps_only_always_stored_keys():
    stored = dict.fromkeys(["transforms", "sheet", "date_column", "date_format", "decimal"])
    assert ReaderSettings.drop_unset_settings(ReaderSettings().model_dump()) == stored
    assert ReaderSettings.drop_unset_settings({"missing": 0}) == {"missing": 0}
