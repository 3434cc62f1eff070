"""Each fix that an error message suggests produces the correct values."""

import argparse
import io
import re
import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from pandas.testing import assert_frame_equal

from denseridge.cli.reader_options import add_reader_arguments, get_reader_settings
from denseridge.data import read_panel
from denseridge.errors import InputError

INDEX = pd.period_range("2020-01", periods=4, freq="M", name="date")
AMBIGUOUS_FRAME = pd.DataFrame(
    {"a": [1.125, 2.0, 3.0, 4.0], "b": [-990.0, -999.0, -1010.0, -980.0]}, INDEX
)
FRAME = AMBIGUOUS_FRAME[["a"]].assign(b=[5.0, -6.0, 7.0, 8.0])
FRAME_WITH_NAN = FRAME.replace(-6.0, np.nan)
FRED_FRAME = FRAME.set_axis(["INDPRO", "HOUST"], axis=1)


def format_csv(frame=FRAME, **options):
    return frame.to_csv(lineterminator="\n", float_format="%g", **options)


def format_dated_csv(date_format, **options):
    return format_csv(FRAME.set_axis(INDEX.strftime(date_format)), **options)


def create_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_workbook():
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as writer:
        for name, frame in {"Old": 2 * FRAME, "New": FRAME}.items():
            frame.set_axis(["a1", "b1"], axis=1).to_timestamp().to_excel(writer, sheet_name=name)
    return buffer.getvalue()


def format_long_csv(units=()):
    table = FRAME.set_axis(["1", "2"], axis=1).melt(var_name="firm", ignore_index=False)
    return format_csv(pd.concat(table.assign(unit=unit) for unit in units) if units else table)


def parse_suggested_settings(message):
    """Yield each setting that `message` suggests, parsed from its flag and from its override."""
    parser = argparse.ArgumentParser()
    add_reader_arguments(parser)
    for flag, override in re.findall(r"(--[a-z-]+[ =](?:'[^']*'|\S+)) \(for run: (.*?)\)", message):
        parsed_override = OverridesParser.create().parse_overrides(shlex.split(override))[0]
        yield (
            get_reader_settings(parser.parse_args(["FILE", *shlex.split(flag)])),
            {parsed_override.key_or_group.removeprefix("data."): parsed_override.value()},
        )


def make_case(content, *expected_frames, substitutions=None, **settings):
    """Return a test case with one expected frame per suggested setting; None skips a suggestion.

    `substitutions` maps the message's placeholders, such as NAME, to the values to use.
    """
    return content, expected_frames, substitutions or {}, settings


SETTING_CASES = {
    "encoding": make_case((format_csv() + "© Office\n").encode("cp1252"), FRAME),
    "code or value": make_case(
        format_csv(AMBIGUOUS_FRAME), AMBIGUOUS_FRAME.replace(-999.0, np.nan), AMBIGUOUS_FRAME
    ),
    "code in one series only": make_case(
        format_csv(AMBIGUOUS_FRAME.assign(**{"c d": [1, -999, -99.99, 2]})),
        AMBIGUOUS_FRAME.replace(-999.0, np.nan).assign(**{"c d": [1, np.nan, np.nan, 2]}),
        AMBIGUOUS_FRAME.assign(**{"c d": [1, np.nan, np.nan, 2]}),
    ),
    "word": make_case(format_csv(FRAME_WITH_NAN, na_rep="***"), FRAME_WITH_NAN),
    "second word": make_case(
        format_csv(FRAME_WITH_NAN, na_rep="x") + "2020-05,w,w\n", FRAME_WITH_NAN, missing="w"
    ),
    "decimal": make_case(format_csv(sep=";"), FRAME),
    "header": make_case(format_csv(index_label="").replace("\n", "\n,A_ID,B_ID\n", 1), FRAME),
    "order": make_case(format_dated_csv("20/%m/01"), FRAME, substitutions={"%d/%m/%Y": "%y/%m/%d"}),
    "day first": make_case(
        format_dated_csv("01%m%Y"), None, FRAME, substitutions={"%d/%m/%Y": "%d%m%Y"}
    ),
    "inconsistent date": make_case(
        format_dated_csv("%Y-01-%m").replace("01-04", "30-04"),
        FRAME,
        substitutions={"%d/%m/%Y": "%Y-%d-%m"},
    ),
    "one month": make_case(
        format_dated_csv("2020-01-%m"), FRAME, substitutions={"%d/%m/%Y": "%Y-%d-%m"}
    ),
    "date column": make_case(
        format_csv(FRAME.assign(t=INDEX.strftime("%Y%m")), index=False),
        FRAME,
        None,
        substitutions={"NAME": "t"},
    ),
    "numbered series": make_case(
        format_long_csv(), FRAME.set_axis(["1", "2"], axis=1), substitutions={"NAME": "firm"}
    ),
    "two keys": make_case(
        format_long_csv(units="xy"),
        pd.concat([FRAME] * 2, axis=1).set_axis(["1_x", "2_x", "1_y", "2_y"], axis=1),
        substitutions={"NAME": "firm,unit"},
    ),
    "sheet": make_case(
        create_workbook(), FRAME.set_axis(["a1", "b1"], axis=1), substitutions={"NAME": "New"}
    ),
    "vintage": make_case(
        create_zip({"2021-01.csv": "", "2021-02.csv": format_csv()}), FRAME, name="all.zip"
    ),
    "raw or transformed": make_case(
        format_csv(abs(FRED_FRAME), index_label="sasdate"), abs(FRED_FRAME), abs(FRED_FRAME)
    ),
    "logs": make_case(format_csv(FRED_FRAME), FRED_FRAME, FRED_FRAME, transforms="fred"),
    "no FRED name": make_case(
        format_csv(), FRAME, substitutions={"NAME:5": "a:5"}, transforms="fred"
    ),
}


@pytest.mark.parametrize("case_name", SETTING_CASES)
def test_suggested_setting_reads_expected_values(read_content, case_name):
    content, expected_frames, substitutions, settings = SETTING_CASES[case_name]
    with pytest.raises(InputError) as exc_info:
        read_content(content, **settings)
    for setting_forms, expected in zip(
        parse_suggested_settings(str(exc_info.value)), expected_frames, strict=True
    ):
        if expected is None:
            continue
        for suggested in setting_forms:
            suggested = {name: substitutions.get(value, value) for name, value in suggested.items()}
            assert_frame_equal(read_content(content, **settings | suggested).values, expected)


def test_suggested_transforms_keep_existing_entries(read_content):
    with pytest.raises(InputError) as exc_info:
        read_content(format_csv(FRED_FRAME), transforms="fred")
    flag_settings, _ = next(parse_suggested_settings(str(exc_info.value)))
    assert read_content(format_csv(FRED_FRAME), **flag_settings).codes == {"INDPRO": 5, "HOUST": 2}


CSV_WITH_CODES = format_csv().replace("\n", "\nTransform,5,2\n", 1)
LONG_CSV = format_csv(FRAME.melt(ignore_index=False))
# The expected message, the file's content, and the old and new text of the suggested edit.
EDIT_CASES = [
    ("Resolve the conflict", "<<<<<<< HEAD\n" + format_csv(), "<<<<<<< HEAD\n", ""),
    ("unclosed quote", format_csv().replace("2020-02,", '2020-02,"'), '"', ""),
    ("Correct it", format_csv().replace(",7", ",7 bn"), " bn", ""),
    ("remove the row", format_csv() + "Total,1,1\n", "Total,1,1\n", ""),
    ("duplicates of one period. Keep one", format_csv() + "2020-04,1,1\n", "2020-04,1,1\n", ""),
    ("both contain codes. Keep one", CSV_WITH_CODES + "Tcode,1,1\n", "Tcode,1,1\n", ""),
    ("Add a row", format_csv() + "2020-06,,\n", "2020-06", "2020-05,,\n2020-06"),
    ("a separator for each", format_csv() + "2020-05,\n", "2020-05,", "2020-05,,"),
    ("label it Transform", CSV_WITH_CODES.replace("Transform", "How"), "How", "Transform"),
    ("Use one spelling", LONG_CSV.replace("02,a", "02,A"), ",A", ",a"),
    ("for the same period. Keep one", LONG_CSV + "2020-01,a,9\n", "2020-01,a,9\n", ""),
    ("Correct the value", CSV_WITH_CODES.replace(",3,", ",-3,"), "-3", "3"),
]


@pytest.mark.parametrize(
    ("message", "content", "old", "new"), EDIT_CASES, ids=[case[0] for case in EDIT_CASES]
)
def test_suggested_edit_reads_expected_values(read_content, message, content, old, new):
    with pytest.raises(InputError, match=message):
        read_content(content)
    assert_frame_equal(read_content(content.replace(old, new)).values, FRAME)


def test_suggested_unpacking_and_resampling_read_expected_values(read_content, tmp_path):
    with pytest.raises(InputError, match="Unpack it"):
        read_content(create_zip({"one.csv": format_csv(), "two.csv": ""}), name="both.zip")
    with zipfile.ZipFile(tmp_path / "both.zip") as archive:
        assert_frame_equal(read_panel(archive.extract("one.csv", tmp_path)).values, FRAME)
    daily = FRAME.resample("D").ffill().to_timestamp()
    with pytest.raises(InputError, match="reduced to one row per month"):
        read_panel(daily)
    assert_frame_equal(read_panel(daily.resample("MS").mean()).values, FRAME)
