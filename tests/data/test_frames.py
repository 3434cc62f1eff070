"""DataFrames, and the files that are read as DataFrames."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import denseridge as dr
from denseridge.data import read_panel
from denseridge.errors import InputError

FRAME_VARIANTS = {
    "periods": lambda frame: frame,
    "timestamps": lambda frame: frame.to_timestamp().rename_axis(None).tz_localize("Asia/Tokyo"),
    "date column": lambda frame: frame.reset_index(),
    "text": lambda frame: frame.set_axis(list(frame.index.astype(str)))[::-1],
    "numbers": lambda frame: frame.set_axis(list(frame.index.year * 100 + frame.index.month)),
    "nullable": lambda frame: frame.convert_dtypes(),
    "float32": lambda frame: frame.astype("float32"),
    "objects": lambda frame: frame.astype(object),
    "transposed": lambda frame: frame.T,
    "stacked": lambda frame: frame.stack().dropna().rename("level"),
    "concatenated": lambda frame: pd.concat(
        frame[name].reset_index(name="value").assign(series=name) for name in frame
    ),
}


@pytest.mark.parametrize("variant", FRAME_VARIANTS)
def test_frame_is_read_exactly(sample_frame, variant):
    assert_frame_equal(
        read_panel(FRAME_VARIANTS[variant](sample_frame)).values, sample_frame, check_exact=True
    )


def test_frame_keeps_full_precision_and_hash_depends_on_values(sample_frame):
    assert_frame_equal(read_panel(sample_frame / 7).values, sample_frame / 7, check_exact=True)
    assert (
        read_panel(sample_frame.copy()).sha256
        == read_panel(sample_frame).sha256
        != read_panel(-sample_frame).sha256
    )


@pytest.mark.parametrize(("frequency", "date"), [("Q-MAR", "2014-04-01"), ("Q-JAN", "2014-02-01")])
def test_fiscal_quarters_keep_their_dates(sample_frame, frequency, date):
    index = pd.period_range(end="2014Q4", periods=30, freq=frequency, name="date")
    frame = sample_frame[["spread"]].fillna(0).set_axis(index)
    for frame_variant in (frame, frame.reset_index(), frame.T):
        assert read_panel(frame_variant).values.index.equals(index)
    assert dr.forecast(read_panel(frame), "spread", estimator="ar").forecasts[0].date == date


def test_invalid_frame_raises_input_error(sample_frame):
    for frame, message in [
        (sample_frame[:0], "DataFrame: there is no data"),
        (sample_frame.reset_index(drop=True), "DataFrame: .*date"),
        (sample_frame.assign(jobs=[float("inf"), 1] * 15), "'jobs'.* is infinite"),
        (sample_frame.to_numpy(), "got ndarray"),
    ]:
        with pytest.raises(InputError, match=message):
            read_panel(frame)


def write_xls(frame, path):
    import xlwt

    workbook = xlwt.Workbook()
    sheet, date_style = workbook.add_sheet("Data"), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for column, name in enumerate(frame):
        sheet.write(0, column, name)
        for row, value in frame[name].dropna().items():
            style = date_style if name == "date" else xlwt.Style.default_style
            sheet.write(row + 1, column, value, style)
    workbook.save(path)


WRITERS = {
    "dta": lambda frame, path: frame.to_stata(path, convert_dates={"date": "tm"}),
    "parquet": pd.DataFrame.to_parquet,
    "xls": write_xls,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_binary_format_round_trips_and_rejects_truncated_file(sample_frame, tmp_path, suffix):
    path = tmp_path / f"panel.{suffix}"
    WRITERS[suffix](sample_frame.to_timestamp().reset_index(), path)
    assert_frame_equal(read_panel(path).values, sample_frame, check_exact=True)
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(InputError, match="cannot be read as"):
        read_panel(path)
