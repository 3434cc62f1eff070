import pandas as pd
import pytest

from denseridge.errors import InputError

MONTHS = pd.period_range("1967-11", periods=30, freq="M")
QUARTERS = pd.period_range("1967Q3", periods=14, freq="Q")


def format_table(labels):
    return "date;x\n" + "".join(f"{label};{row}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize("day", ["start", "end"])
@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d",
        "%m/%d/%Y",
        "%d/%m/%Y",
        "%d.%m.%y",
        "%m/%d/%y",
        "%y-%m-%d",
        "%d-%b-%y",
        "%B %d, %Y",
        "%b-%y",
        "%b %Y",
        "%m/%Y",
        "%YM%m",
        "%Y:%m",
        "%Y%m",
        "%Y%m%d",
        "%d%b%Y",
        "%Y-%m-%dT00:00:00Z",
    ],
)
def test_monthly_date_format_is_detected(read_content, date_format, day):
    panel = read_content(format_table(MONTHS.to_timestamp(how=day).strftime(date_format)))
    assert panel.values.index.equals(MONTHS)
    assert panel.periods_per_year == 12


@pytest.mark.parametrize(
    "date_format", ["%YQ%q", "%Y Q%q", "%Y-q%q", "Q%q %Y", "%qQ%y", "%Y:%q", "%m/1/%Y", "1/%m/%Y"]
)
def test_quarterly_date_format_is_detected(read_content, date_format):
    panel = read_content(format_table(QUARTERS.strftime(date_format)))
    assert panel.values.index.equals(QUARTERS)
    assert panel.periods_per_year == 4


def test_spreadsheet_serial_dates_are_parsed(read_content):
    index = read_content(format_table([43101, 43132, 43160])).values.index
    assert index.equals(pd.period_range("2018-01", "2018-03", freq="M"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.date_range("2020-01-01", periods=90).strftime("%m/%d/%Y"), "Daily, weekly"),
        (pd.date_range("2020-01-01", periods=90, freq="W").date, "Daily, weekly"),
        (range(1990, 2020), "annual"),
        (pd.date_range("1990", periods=20, freq="YS").date, "annual"),
        (QUARTERS.delete(3), "skip 1968Q2"),
        (["2020-01", "2020-04", "2020-07", "2020-08"], "not a quarter apart"),
        (["2020-01"], "too short"),
    ],
)
def test_unsupported_calendar_raises_input_error(read_content, labels, message):
    with pytest.raises(InputError, match=message):
        read_content(format_table(labels))


def test_ambiguous_field_order_requires_date_format(read_content):
    text = format_table(["05/01/07", "05/02/07", "05/03/07"])
    with pytest.raises(InputError, match=r"line 2.*ambiguous.*--date-format.*data\.date_format="):
        read_content(text)
    assert str(read_content(text, date_format="%y/%m/%d").values.index[0]) == "2005-01"
    with pytest.raises(InputError, match="date_format must be a strptime format"):
        read_content(text, date_format="%Q")
