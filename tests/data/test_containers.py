"""Reading Excel workbooks and zip files."""

import hashlib
import zipfile

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from denseridge.data import read_panel
from denseridge.errors import InputError


def test_workbook_reader_skips_notes_sheet_and_parses_date_cells(sample_frame, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(["Survey of 1970"]).to_excel(writer, sheet_name="About")
        sample_frame.to_timestamp().to_excel(writer, sheet_name="Data", startrow=2, startcol=1)
    assert_frame_equal(read_panel(path).values, sample_frame)
    # The decimal setting does not apply to cells that are stored as numbers.
    assert_frame_equal(read_panel(path, decimal="comma").values, sample_frame)


def test_two_data_sheets_require_sheet_setting(sample_frame, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        sample_frame.to_timestamp().to_excel(writer, sheet_name="Old")
        (2 * sample_frame).to_timestamp().to_excel(writer, sheet_name="New")
    with pytest.raises(InputError, match=r"Old, New.*--sheet NAME.*data\.sheet=NAME"):
        read_panel(path)
    assert_frame_equal(read_panel(path, sheet="New").values, 2 * sample_frame)
    with pytest.raises(InputError, match="Did you mean 'New'"):
        read_panel(path, sheet="new")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="workbook"):
        read_panel(path)


def test_vintage_setting_selects_zip_member(sample_frame, tmp_path):
    path = tmp_path / "vintages.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("all/2021-09.csv", sample_frame.to_csv())
        archive.writestr("__MACOSX/all/._2021-09.csv", "")
        archive.writestr("all/FRED-MD_2024m03.csv", (2 * sample_frame).to_csv())
    panel = read_panel(path, vintage="2021-09")
    assert panel.name == "2021-09.csv"
    assert panel.sha256 == hashlib.sha256(sample_frame.to_csv().encode()).hexdigest()
    assert_frame_equal(read_panel(path, vintage="2024-03").values, 2 * sample_frame)
    with pytest.raises(InputError, match=r"2021-09 to 2024-03\. .*data\.vintage="):
        read_panel(path)
    with pytest.raises(InputError, match="not 2020-01"):
        read_panel(path, vintage="2020-01")
    path.write_text("<html>")
    with pytest.raises(InputError, match="zip cannot be opened"):
        read_panel(path)
