import contextlib
import itertools
import re

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from denseridge.data import numbers, read_panel
from denseridge.errors import InputError


def insert_line(text, index, line):
    lines = text.splitlines()
    lines.insert(index, line)
    return "\n".join(lines) + "\n"


def format_cells_as_csv(values, format_value, **options):
    return values.map(format_value, na_action="ignore").to_csv(**options)


CSV_VARIANTS = {
    "clean": lambda frame: frame.to_csv(),
    "bom and crlf": lambda frame: "\ufeff" + frame.to_csv(lineterminator="\r\n"),
    "cr": lambda frame: frame.to_csv(lineterminator="\r"),
    "tabs": lambda frame: frame.to_csv(sep="\t"),
    "decimal commas": lambda frame: "sep=;\n" + frame.to_csv(sep=";", decimal=","),
    "quoted decimal commas": lambda frame: frame.to_csv(decimal=","),
    "thousands commas": lambda frame: format_cells_as_csv(frame, "{:,}".format),
    "thousands points": lambda frame: format_cells_as_csv(
        frame, lambda x: f"{x:,}".translate(str.maketrans(",.", ".,")), sep=";"
    ),
    "thousands spaces": lambda frame: format_cells_as_csv(
        frame, lambda x: f"{x:,}".replace(",", "\u00a0")
    ),
    "brackets": lambda frame: format_cells_as_csv(frame, lambda x: f"({-x})" if x < 0 else x),
    "minus sign": lambda frame: format_cells_as_csv(frame, lambda x: str(x).replace("-", "−")),
    "percent": lambda frame: format_cells_as_csv(frame, "{}%".format),
    "newest first": lambda frame: frame[::-1].to_csv(),
    "title": lambda frame: "Outlook; draft\nExported,2024-03-01\nRows,30\n\n" + frame.to_csv(),
    "group names": lambda frame: ",Real,Money,Real\n" + frame.to_csv(),
    "units": lambda frame: insert_line(frame.to_csv(), 1, ",bn,%,thousands"),
    "footnote": lambda frame: frame.to_csv() + ",,,\nSource: own survey\n",
    "empty rows": lambda frame: insert_line(frame.to_csv(), 5, ",,,\n  "),
    "future rows": lambda frame: frame.to_csv() + "1970-05,,,\n",
    "index column": lambda frame: frame.reset_index().to_csv(),
    "dates last": lambda frame: frame.assign(when=frame.index).to_csv(index=False),
    "unnamed dates": lambda frame: frame.to_csv(index_label=""),
    "comments": lambda frame: frame.assign(comment="revised in 1971").to_csv(),
    "trailing separator": lambda frame: frame.to_csv(lineterminator="\n").replace("\n", ",\n"),
    "year and month": lambda frame: frame.set_axis([frame.index.year, frame.index.month]).to_csv(
        index_label=["Year", "Month"]
    ),
    **{
        token: lambda frame, token=token: frame.to_csv(na_rep=token)
        for token in ["NA", "#N/A", ".", "NaN", "-"]
    },
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_is_read_exactly(sample_frame, read_content, variant):
    assert_frame_equal(
        read_content(CSV_VARIANTS[variant](sample_frame)).values, sample_frame, check_exact=True
    )


CORRUPTIONS_BY_MESSAGE = {
    "line 4, column 'spread': 'about 3'": lambda text: re.sub(
        r"(1968-01,[^,]*),[^,]*", r"\1,about 3", text
    ),
    "line 32, column 'output': 'inf'": lambda text: text + "1970-05,inf,1,1\n",
    "line 32, column 'output': '1e999' is infinite": lambda text: text + "1970-05,1e999,1,1\n",
    "line 32, column 'output': '1,5'": lambda text: text + '1970-05,"1,5",1,1\n',
    "line 32, column 'output': '5%'": lambda text: text + "1970-05,5%,1,1\n",
    "line 2, column 'output': '$": lambda text: re.sub(r"(-\d\d),", r"\1,$", text),
    "lines 31 and 32 ('1970-04' and '1970-04') are duplicates": lambda text: (
        text + "1970-04,1,1,1\n"
    ),
    "skip 1970-05": lambda text: text + "1970-06,1,1,1\n",
    "line 32: 'Total' is not a date": lambda text: text + "Total,1,1,1\n",
    "line 2: '1967-13' is not a date": lambda text: text.replace("1967-11", "1967-13"),
    "line 32 has 2 fields": lambda text: text + "1970-05,12",
    "line 32 has 5 fields": lambda text: text + "1970-05,1,234.5,1,\n",
    "line 4 is not valid CSV": lambda text: text.replace("1968-01,", '1968-01,"'),
    "columns 2 and 4 are both named 'output'": lambda text: text.replace("jobs", "output"),
    "column 4 has no name": lambda text: text.replace("jobs", ""),
    "no row of names": lambda text: text.split("\n", 1)[1],
    "line 1 or line 2 may be the header": lambda text: text.replace("date", ",a,b,c\n"),
    "no row has both a date and a number": lambda text: text.split("\n")[0],
    "no data": lambda text: "",
    "line 1 is not UTF-8": lambda text: text.replace("jobs", "salarié").encode("cp1252"),
    "line 1 is a merge conflict": lambda text: "<<<<<<< HEAD\n" + text,
}


@pytest.mark.parametrize("message", CORRUPTIONS_BY_MESSAGE)
def test_malformed_csv_error_names_cause(sample_frame, read_content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_content(CORRUPTIONS_BY_MESSAGE[message](sample_frame.to_csv()))


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1,234", "\t"), ('"1,234"', ",")])
def test_ambiguous_separator_requires_decimal_setting(read_content, cell, separator):
    text = "date|x\n2020-01|CELL\n2020-02|7\n".replace("|", separator).replace("CELL", cell)
    with pytest.raises(InputError, match=r"line 2.*--decimal point.*data\.decimal=point"):
        read_content(text)
    actual = [read_content(text, decimal=mark).values.x.iloc[0] for mark in ("point", "comma")]
    assert actual == ([1.234, 1234] if "." in cell else [1234, 1.234])


def test_skipped_and_empty_content_is_listed_in_notes(sample_frame, read_content):
    panel = read_content(
        sample_frame.assign(blank=None, comment="checked").to_csv() + "Source: survey\n"
    )
    assert [word in " ".join(panel.notes) for word in ("Line 32", "comment", "blank")] == [True] * 3
    with pytest.raises(InputError, match="'blank' has no values"):
        panel.series("blank")
    with pytest.raises(InputError, match="Did you mean 'output'"):
        panel.series("Outptu")


def test_boolean_and_named_counter_columns_are_series(sample_frame, read_content):
    values = read_content(
        sample_frame.assign(slump=sample_frame.spread < 0, trend=range(30)).to_csv()
    ).values
    assert list(values.slump) == list((sample_frame.spread < 0) * 1.0)
    assert list(values.trend) == list(range(30))


def test_date_column_setting_selects_column(sample_frame, read_content):
    text = sample_frame.assign(released=sample_frame.index + 1).to_csv()
    assert read_content(text).values.index[0] == pd.Period("1967-11")
    assert read_content(text, date_column="released").values.index[0] == pd.Period("1967-12")
    with pytest.raises(InputError, match="Did you mean 'released'"):
        read_content(text, date_column="release")


def test_missing_or_oversized_file_raises_input_error(tmp_path):
    path = tmp_path / "big.csv"
    with pytest.raises(InputError, match="no such file"):
        read_panel(path)
    with path.open("wb") as file:
        file.truncate(65 * 2**20)
    with pytest.raises(InputError, match="limit of 64 MB"):
        read_panel(path)


FRAGMENTS = [
    "",
    ",",
    ";",
    "\t",
    "\n",
    '"',
    "0",
    "7",
    "-",
    ".",
    "Q",
    "date",
    "year,month",
    "Transform:",
]


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(st.integers(0, 130), st.integers(0, 40), st.sampled_from(FRAGMENTS))))
def test_corrupted_csv_gives_regular_index_or_input_error(sample_frame, read_content, edits):
    text = sample_frame.head(5).to_csv()
    for start, length, fragment in edits:
        text = text[:start] + fragment + text[start + length :]
    with contextlib.suppress(InputError):
        index = read_content(text).values.index
        assert index.equals(pd.period_range(index[0], index[-1]))


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("decimal_mark", [None, ".", ","])
def test_fast_number_parser_matches_general_parser(decimal_mark, separator):
    samples = ["7", "-1.5", "1.234", "1,234", "+,5", "2e-3", "1.", "0.123", "1-2", "e", "1.2.3"]
    fast_path_count = 0
    for texts in map(list, itertools.product(samples, repeat=2)):
        if (
            fast_result := numbers._try_parse_plain_numbers(texts, decimal_mark, separator)
        ) is not None:
            assert fast_result == numbers._parse_formatted_numbers(
                texts, decimal_mark, separator, None, None
            )
            fast_path_count += 1
    assert fast_path_count >= 16
