"""The same panel in the layouts that statistical offices and researchers publish."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from denseridge.data import read_panel, text_grid
from denseridge.errors import InputError


def make_frame(start, frequency, periods):
    index = pd.period_range(start, periods=periods, freq=frequency, name="date")
    values = np.random.default_rng(1).normal(size=(periods, 2)).round(2)
    return pd.DataFrame(values, index, ["north", "south"])


MONTHLY, QUARTERLY = make_frame("2015-01", "M", 36), make_frame("2005Q1", "Q", 12)


def format_csv(frame, **options):
    return frame.to_csv(lineterminator="\n", **options)


def format_body(frame=MONTHLY, date_format="%Y-%m", **options):
    return format_csv(frame.set_axis(frame.index.strftime(date_format)), header=False, **options)


def to_long_frame(frame):
    return frame.melt(var_name="GEO", value_name="Value", ignore_index=False).reset_index()


def pivot_series_by_year(series, date_format):
    subperiods = series.index.strftime(date_format)
    table = series.set_axis([series.index.year, subperiods]).unstack()[subperiods.unique()]
    return table.rename_axis(index="Year", columns=None)


def pivot_frame_by_year(frame, date_format):
    return pd.concat(
        {name: pivot_series_by_year(frame[name], date_format) for name in frame}, names=["Region"]
    )


def format_eurostat_tsv(frame):
    rows = [f"M,PC,{name}\t" + "\t".join(f"{x} p" for x in frame[name]) for name in frame]
    return "\n".join(["freq,unit,geo\\TIME_PERIOD\t" + " \t".join(map(str, frame.index)), *rows])


def format_sdmx_csv(frame):
    table = to_long_frame(frame).rename(columns={"date": "TIME_PERIOD", "Value": "OBS_VALUE"})
    table.insert(0, "LAST UPDATE", "14/03/24 11:00:00")
    table.insert(3, "Reference area", table.GEO.str.title() + "ern region")
    return format_csv(table.assign(OBS_STATUS=["A", "P"] * len(frame), DECIMALS=2), index=False)


ANNUAL_TABLE = "\n Annual returns \n,north,south\n  2015,1.5,2\n  2016,3,4\n"
LAYOUTS = {
    "last row of NA": (
        MONTHLY,
        format_csv(MONTHLY.reset_index().rename(lambda row: row + 1)) + "37,NA,NA,NA\n",
    ),
    "yyyyq": (QUARTERLY, "yyyyq,north,south\n" + format_body(QUARTERLY, "%Y%q")),
    "decimal months": (
        MONTHLY,
        "Date,north,south\n" + re.sub(r"(?m)^(\d{4}\.1)0", r"\1", format_body(date_format="%Y.%m")),
    ),
    "second table": (
        MONTHLY,
        "Returns.\n\n,north,south\n" + format_body(date_format="%Y%m") + ANNUAL_TABLE,
    ),
    "second table on the same dates": (
        MONTHLY,
        ",north,south\n"
        + format_body()
        + "\nEqual weights\n,north,south\n"
        + format_body(2 * MONTHLY),
    ),
    "header repeated on a new page": (
        MONTHLY,
        format_csv(MONTHLY[:20]) + "\n" + format_csv(MONTHLY[20:]),
    ),
    "names over units": (MONTHLY, "Prices,,\n,north,south\n,($/t),($/kg)\n" + format_body()),
    "rows of labels and flags": (
        MONTHLY,
        "Name,north,south\nLabel,Up,Down\nTcode,1,1\ninclude,1,0\nGroup,2,3\n" + format_body(),
    ),
    "unnamed year and month": (
        MONTHLY,
        "Title;;;\n;;north;south\n;;index;in (%)\n"
        + format_body(date_format="%Y|%B", sep=";").replace("|", ";"),
    ),
    "each year printed once": (
        MONTHLY,
        ",,north,south\n"
        + re.sub(r"\d{4}\|(?!Jan)", "|", format_body(date_format="%Y|%B")).replace("|", ","),
    ),
    "row per series": (MONTHLY, format_csv(MONTHLY.T, sep="\t", index_label="region")),
    "row per series, newest first": (
        QUARTERLY,
        "Title\n" + format_csv(QUARTERLY[::-1].T) + "Source\n",
    ),
    "row per series, yyyymm": (
        MONTHLY,
        format_csv(MONTHLY.set_axis(MONTHLY.index.strftime("%Y%m")).T),
    ),
    "row per series, dates twice": (
        MONTHLY,
        format_csv(MONTHLY.set_axis(MONTHLY.index.strftime("%YM%m [%YM%m]")).T),
    ),
    "row per series, with flags": (MONTHLY, format_eurostat_tsv(MONTHLY)),
    "row per year": (MONTHLY, format_csv(pivot_frame_by_year(MONTHLY, "%b").assign(Annual=1.5))),
    "row per year, quarters": (QUARTERLY, format_csv(pivot_frame_by_year(QUARTERLY, "Qtr%q"))),
    "row per observation": (QUARTERLY, format_csv(to_long_frame(QUARTERLY), index=False)),
    "row per observation, key last": (
        MONTHLY,
        format_csv(to_long_frame(MONTHLY)[["date", "Value", "GEO"]]),
    ),
    "row per observation, SDMX": (MONTHLY, format_sdmx_csv(MONTHLY)),
    "row per observation, year and period": (
        MONTHLY,
        "series_id,year,period,value\n"
        + "".join(format_body(MONTHLY[name], f"{name}|%Y|M%m") for name in MONTHLY).replace(
            "|", ","
        ),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_is_read_exactly(read_content, layout):
    expected, content = LAYOUTS[layout]
    assert_frame_equal(read_content(content).values, expected, check_exact=True)


def test_skipped_content_produces_one_note(read_content):
    assert read_content(LAYOUTS["second table"][1]).notes == (
        "A second table starts at line 41. Only the first was read.",
    )
    assert read_content(format_csv(MONTHLY) + "A footnote,,\n" * 20).notes == (
        "Lines 38 to 57 contain no data and were skipped.",
    )
    assert "'Annual'" in read_content(LAYOUTS["row per year"][1]).notes[-1]


def test_second_table_with_numeric_names_is_skipped(read_content):
    content = LAYOUTS["second table"][1].replace("south", "2")
    assert_frame_equal(read_content(content).values, MONTHLY.rename(columns={"south": "2"}))


def test_codes_and_groups_are_read_from_rows_or_columns(read_content):
    dates_in_rows = "Name,north,south\nTcode,1,2\nGroup,2,Prices\n" + format_body()
    dates_in_columns = format_csv(MONTHLY.T.assign(Tcode=[1, 2], Group=[2, "Prices"]))
    for panel in map(read_content, (dates_in_rows, dates_in_columns)):
        assert_frame_equal(panel.values, MONTHLY)
        assert panel.codes == {"north": 1, "south": 2}
        assert panel.groups == {"north": "2", "south": "Prices"}


def test_unnamed_series_by_year_and_month_is_named_value(read_content):
    series = MONTHLY.north[:-5]
    assert (
        read_content(format_csv(pivot_series_by_year(series, "%B"))).series("value").equals(series)
    )


def test_month_and_date_column_names_are_read_as_series(read_content):
    dummies = pd.get_dummies(MONTHLY.index.strftime("%b"), dtype=float).set_axis(MONTHLY.index)
    vintages = MONTHLY.assign(late=1.0).set_axis(["2018-01", "2018-02", "2018-03"], axis=1)
    for frame in (dummies.assign(year=2015.0), vintages):
        assert_frame_equal(read_content(format_csv(frame, index_label="")).values, frame)


def test_data_row_with_several_dates_is_not_header(read_content):
    frame = MONTHLY[["north"]].assign(due=MONTHLY.index + 1, out=MONTHLY.index + 2)
    assert_frame_equal(read_content(format_csv(frame)).values, MONTHLY[["north"]])


def test_non_overlapping_series_are_not_merged(read_content):
    table = to_long_frame(MONTHLY).assign(
        base=lambda rows: np.where(rows.date < "2016-01", "old", "new")
    )
    values = read_content(format_csv(table, index=False)).values
    assert values.count().to_dict() == {
        "north_old": 12,
        "north_new": 24,
        "south_old": 12,
        "south_new": 24,
    }


@settings(
    max_examples=8,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_observations_in_any_order_equal_a_pivot(read_content, seed, column_count):
    rng = np.random.default_rng(seed)
    keys = pd.MultiIndex.from_product([QUARTERLY.index, ["x1", "x2"], ["NA", "DE"]])
    table = pd.DataFrame(
        rng.normal(size=(len(keys), column_count)), keys, list("abc"[:column_count])
    )
    table = table.rename_axis(["date", "variable", "country"]).sample(
        len(keys) - 3, random_state=rng
    )
    expected = table.unstack(["variable", "country"]).sort_index()
    expected.columns = [
        f"{variable}_{country}_{column}" if column_count > 1 else f"{variable}_{country}"
        for column, variable, country in expected
    ]
    assert_frame_equal(
        read_content(format_csv(table)).values, expected, check_like=True, check_exact=True
    )


RAGGED_FRAME = QUARTERLY.assign(late=[np.nan] * 4 + [1.5] * 7 + [np.nan])


def test_omitted_trailing_fields_are_read_as_missing(read_content):
    panel = read_content(format_csv(RAGGED_FRAME).replace(",\n", "\n"))
    assert_frame_equal(panel.values, RAGGED_FRAME)
    assert "5 lines" in panel.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_csv(RAGGED_FRAME).replace(",\n", "\n")[:-2], "line 13 has 3 fields"),
        (
            format_csv(RAGGED_FRAME).replace(",\n", "\n").replace(",1.5\n2007Q1", "\n2007Q1"),
            "line 9 has 3",
        ),
        (format_csv(RAGGED_FRAME).replace(",\n", "\n", 2), "line 2 has 3 fields"),
        (format_csv(MONTHLY).replace("north", "north, total"), "line 2 has 3 fields"),
        (
            format_csv(MONTHLY.drop(MONTHLY.index[3]).T),
            "columns 4 and 5 ('2015-03' and '2015-05') skip",
        ),
        (format_csv(MONTHLY.T.replace(MONTHLY.south.iloc[1], "3 bn")), "line 3, column '2015-02'"),
        (format_csv(MONTHLY.set_axis(range(1980, 2016)).T), "annual"),
        (
            format_csv(pivot_series_by_year(MONTHLY.north, "%b")).replace("2016,", "Mean,"),
            "'Mean' is not a year",
        ),
        (
            format_csv(to_long_frame(MONTHLY).iloc[[*range(72), 0]], index=False),
            "lines 2 and 74 both contain",
        ),
        (format_csv(MONTHLY).replace("2015-01", "tbc"), "line 2: 'tbc' is not a date"),
    ],
    ids=range(10),
)
def test_malformed_layout_raises_input_error(read_content, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_content(content)


def test_cell_limit_applies_before_and_after_parsing(read_content, tmp_path, monkeypatch):
    monkeypatch.setattr(text_grid, "MAX_CELLS", 250)
    sparse_table = to_long_frame(MONTHLY).assign(GEO=[f"s{row // 2}" for row in range(72)])
    pd.concat([MONTHLY] * 3).to_parquet(tmp_path / "big.parquet")
    for read_oversized in (
        lambda: read_content('"' + format_csv(MONTHLY) * 3),  # rejected before the quote is parsed
        lambda: read_content(format_csv(sparse_table, index=False)),
        lambda: read_panel(tmp_path / "big.parquet"),
    ):
        with pytest.raises(InputError, match="limit of 250 cells"):
            read_oversized()
