import numpy as np
import pytest

from denseridge.data import read_panel, transform
from denseridge.data.fred_codes import get_standard_codes
from denseridge.errors import InputError


@pytest.fixture
def csv_with_codes(sample_frame):
    return sample_frame.to_csv().replace("\n", "\nTransform:,5,2,\n", 1)


@pytest.mark.parametrize(
    ("transforms", "codes", "coded_series"),
    [
        (None, [5, 2, 1], {"output", "spread"}),
        ("none", [1, 1, 1], {"output", "spread", "jobs"}),
        ({"output": 6}, [6, 2, 1], {"output", "spread"}),
        ("jobs:4, spread=1", [5, 1, 4], {"output", "spread", "jobs"}),
    ],
)
def test_transforms_setting_overrides_code_row(
    read_content, csv_with_codes, transforms, codes, coded_series
):
    panel = read_content(csv_with_codes, transforms=transforms)
    assert (list(panel.codes.values()), panel.coded) == (codes, coded_series)


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ("spread:5", r"'spread' is -1\.01 in 1967-11.*takes logs"),
        ("jobs:8", "'8' is not a transformation code"),
        ("job:5", "Did you mean 'jobs'"),
        ("log", "none, fred or pairs"),
    ],
)
def test_invalid_transforms_raises_input_error(read_content, csv_with_codes, transforms, message):
    with pytest.raises(InputError, match=message):
        read_content(csv_with_codes, transforms=transforms)


def test_fred_header_without_codes_requires_transforms(sample_frame, read_content):
    values = sample_frame.set_axis(["INDPRO", "UNRATE", "HOUST"], axis=1)
    assert not read_content(values.to_csv()).coded
    text = values.to_csv(index_label="sasdate")
    with pytest.raises(InputError, match=r"--transforms fred.*data\.transforms=none"):
        read_content(text)
    assert read_content(text, transforms="fred").codes == {"INDPRO": 5, "UNRATE": 2, "HOUST": 4}
    with pytest.raises(InputError, match="no series has a FRED"):
        read_content(sample_frame.to_csv(), transforms="fred")


@pytest.mark.parametrize(
    ("name", "first_period", "last_period"),
    [
        ("2015-01", "1959-01", "2014-12"),
        ("2025-09", "1959-01", "2025-08"),
        ("fred-qd-2025q2", "1959Q1", "2025Q2"),
        ("as-saved/zero-padded-dates", "1959-01", "2022-12"),
        ("as-saved/trailing-empty-row", "1959-01", "2020-12"),
    ],
)
def test_fred_file_codes_match_standard_codes(fred_directory, name, first_period, last_period):
    panel = read_panel(fred_directory / f"{name}.csv")
    assert [str(period) for period in panel.values.index[[0, -1]]] == [first_period, last_period]
    assert panel.codes == get_standard_codes(panel.values)


def test_extra_columns_extend_index_beyond_fred_series(fred_directory):
    panel = read_panel(fred_directory / "as-saved/iso-dates-extra-columns.csv")
    assert str(panel.values.index[-1]) == "2023-04"
    assert str(panel.series("INDPRO").last_valid_index()) == "2023-03"
    assert "y_nber" in panel.notes[0]


def test_transformed_quarterly_file_with_quoted_names_is_read(fred_directory):
    panel = read_panel(fred_directory / "as-saved/quarterly-bom.csv")
    assert panel.series("GDPC1")["1959Q3"] == 0.000705355
    assert set(panel.codes.values()) == {1}


def test_files_without_codes_are_transformed_once(fred_directory):
    growth = []
    for name, transforms in [("no-transform-row", "fred"), ("already-transformed", "none")]:
        path = fred_directory / f"as-saved/{name}.csv"
        with pytest.raises(InputError, match="ambiguous"):
            read_panel(path)
        panel = read_panel(path, transforms=transforms)
        growth.append(transform(panel.values, panel.codes).INDPRO["1960":"1970"])
    np.testing.assert_allclose(*growth, atol=1e-4)  # two vintages, in unrevised years
    with pytest.raises(InputError, match="already transformed"):
        read_panel(path, transforms="fred")


def test_merge_conflict_marker_raises_input_error(fred_directory):
    with pytest.raises(InputError, match="line 1 is a merge conflict"):
        read_panel(fred_directory / "as-saved/merge-conflict.csv")


@pytest.mark.parametrize(
    ("name", "group_count", "group"),
    [("2015-01", 8, "Labour market"), ("fred-qd-2025q2", 14, "Employment and unemployment")],
)
def test_every_fred_series_has_a_group(fred_directory, name, group_count, group):
    panel = read_panel(fred_directory / f"{name}.csv")
    assert list(panel.groups) == list(panel.codes)
    assert (len(set(panel.groups.values())), panel.groups["UNRATE"]) == (group_count, group)


def test_single_fred_name_assigns_no_group(sample_frame):
    assert not read_panel(sample_frame.rename(columns={"jobs": "invest"})).groups
