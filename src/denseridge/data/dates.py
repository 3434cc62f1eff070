"""Parse a column of dates into consecutive months or quarters.

The order of day, month and year is never inferred from a single date. The parser selects the order
under which the entire column is a regular calendar.
"""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd

from denseridge.data.settings import format_setting
from denseridge.errors import InputError

YEAR_PATTERN = re.compile(r"[12]\d{3}([.,]0+)?")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
QUARTERS = ("q1", "q2", "q3", "q4")
_MONTH_NAME_PATTERN = re.compile(
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)\.?"
)
# The formats apply to the output of `_normalize_date_text`, whose fields are space-separated.
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%Y %m", "%m %Y", "%Y", "%Y %b", "%b %Y")
_UNAMBIGUOUS_DAY_FORMATS = ("%d %b %Y", "%b %d %Y", "%Y %b %d")
_FORMATS_BY_FIELD_ORDER = (
    ("%m %d %Y", "%m %d %y", "%b %d %y", "%b %y", "%m %y"),
    ("%d %m %Y", "%d %m %y", "%d %b %y"),
    ("%y %m %d", "%y %b %d", "%y %b", "%y %m"),
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_MAX_UNIQUE_DATES = 100_000  # more than any monthly calendar contains
_DATE_FORMAT_HINT = format_setting("date_format", "%d/%m/%Y")


def parse_subperiod(cell: str) -> str:
    """Return 'jan' for January or M01, 'q1' for Q1 or Qtr 1, and so on; otherwise ''."""
    text = cell.lower()
    if match := re.fullmatch(r"m(0?[1-9]|1[0-2])", text):
        return MONTHS[int(match[1]) - 1]
    if match := re.fullmatch(r"(?:q|qtr|quarter) ?0?([1-4])", text):
        return f"q{match[1]}"
    return text[:3] if _MONTH_NAME_PATTERN.fullmatch(text) else ""


def detect_dates(cells: pd.Series, date_format: str | None) -> pd.Series:
    """Return a mask of the cells that parse as a date in at least one field order."""
    codes, unique_cells = pd.factorize(cells.to_numpy(dtype=object))
    if len(unique_cells) > _MAX_UNIQUE_DATES:
        raise InputError(
            f"the table has {len(unique_cells):,} distinct dates, but only monthly and quarterly "
            "data are supported."
        )
    is_date = ~np.isnan(_parse_all_field_orders(unique_cells.tolist(), date_format)).all(axis=0)
    return pd.Series(is_date[codes], cells.index)


def is_regular_calendar(cells: pd.Series, date_format: str | None) -> bool:
    """Return whether `cells` are at least three consecutive months or quarters."""
    return len(cells) > 2 and any(
        _find_calendar_error(months, cells) is None
        for months in _rank_candidate_parses(cells, date_format)
    )


def parse_periods(
    cells: pd.Series, date_format: str | None, quarterly_frequency: str
) -> pd.PeriodIndex:
    """Return the period of each cell, in the order of `cells`.

    The index of `cells` contains the line or column numbers for error messages.
    """
    candidate_parses = _rank_candidate_parses(cells, date_format)
    errors = [_find_calendar_error(months, cells) for months in candidate_parses]
    valid_parses = [
        months for months, error in zip(candidate_parses, errors, strict=True) if error is None
    ]
    if not valid_parses:
        raise next(error for error in errors if error is not None)
    for other_parse in valid_parses[1:]:
        if (is_different := other_parse != valid_parses[0]).any():
            index = is_different.argmax()
            raise InputError(
                f"{cells.index.name or 'line'} {cells.index[index]}: the order of day, month and "
                f"year in '{cells.iloc[index]}' is ambiguous. Set the format, as in "
                f"{_DATE_FORMAT_HINT}."
            )
    months = valid_parses[0].astype(int)
    periods = pd.PeriodIndex.from_ordinals(months, freq="M")
    return periods.asfreq(quarterly_frequency) if np.ptp(months) >= len(months) else periods


def _rank_candidate_parses(cells: pd.Series, date_format: str | None) -> list[np.ndarray]:
    """Return the candidate parses of `cells` as months since 1970, the most plausible first."""
    texts = cells.tolist()

    def is_uniform_format(pattern: str) -> bool:
        return date_format is None and all(map(re.compile(pattern).fullmatch, texts))

    if len(texts) > 4 and is_uniform_format(r"\d{4}[:.]0?[1-4]"):
        texts = [f"{text[:4]}Q{text[-1]}" for text in texts]  # 1959:4 is followed by 1960:1
    elif is_uniform_format(r"\d{4}[.,](0[1-9]|1[0-2]?)"):
        texts = [text.ljust(7, "0") for text in texts]  # 2015.10 may be stored as 2015.1
    candidate_parses = list(_parse_all_field_orders(texts, date_format))
    # 20051 is either 2005Q1 or a spreadsheet serial date.
    if is_uniform_format(r"(1[6-9]|20)\d\d[1-4](\.0+)?"):
        candidate_parses.insert(
            0, _parse_all_field_orders([f"{text[:4]}Q{text[4]}" for text in texts], None)[0]
        )
    # If all parses are invalid, the one with the fewest unparsed cells gives the best error.
    return sorted(
        candidate_parses, key=lambda months: (np.isnan(months).sum(), -len(np.unique(months)))
    )


def _find_calendar_error(months: np.ndarray, cells: pd.Series) -> InputError | None:
    """Return an error if `months` are not consecutive months or quarters; otherwise None."""
    axis_name, positions, texts = cells.index.name or "line", cells.index, cells.to_numpy()
    row_noun = "column" if axis_name == "column" else "row"
    if np.isnan(months).any():
        index = np.isnan(months).argmax()
        return InputError(
            f"{axis_name} {positions[index]}: {texts[index][:40]!r} is not a date in the format "
            f"of the other dates. Correct or remove the {row_noun}, or set the format, as in "
            f"{_DATE_FORMAT_HINT}."
        )
    if len(months) < 2:
        return InputError("the table is too short: it has 1 period, and at least 2 are required.")
    sort_order = np.argsort(months, kind="stable")
    steps = np.diff(months[sort_order]).astype(int)
    modal_step = int(np.bincount(steps).argmax())
    is_invalid = steps != modal_step if modal_step in (1, 3) else steps == modal_step
    if not is_invalid.any():
        return None
    index = is_invalid.argmax()
    first_index, second_index = sort_order[index : index + 2]
    location = (
        f"{axis_name}s {positions[first_index]} and {positions[second_index]} "
        f"('{texts[first_index]}' and '{texts[second_index]}')"
    )
    if modal_step == 0 and texts[first_index] == texts[second_index] and row_noun == "row":
        return InputError(
            f"{location} have the same date, and most dates are repeated. If there is one row per "
            "observation, set the column that identifies the series with "
            f"{format_setting('series_column', 'NAME')}."
        )
    if modal_step == 0:
        return InputError(
            f"{location} are in the same month, and most months are repeated. Daily, weekly or "
            f"stacked data must first be reduced to one {row_noun} per month or quarter. If day "
            f"and month are swapped, set the format, as in {_DATE_FORMAT_HINT}."
        )
    if modal_step not in (1, 3):
        frequency_text = "annual" if modal_step == 12 else f"{modal_step} months apart"
        return InputError(
            f"{location}: the dates are {frequency_text}, but only monthly and quarterly data "
            "are supported."
        )
    if steps[index] == 0:
        return InputError(f"{location} are duplicates of one period. Keep one.")
    if steps[index] % modal_step:
        return InputError(f"{location} are not a quarter apart, but the other dates are quarterly.")
    missing_period = pd.Period(ordinal=int(months[first_index]) + modal_step, freq="M")
    return InputError(
        f"{location} skip {missing_period.asfreq('Q') if modal_step == 3 else missing_period}. "
        f"Add a {row_noun} for every period; its values may be empty."
    )


def _parse_all_field_orders(texts: list[str], date_format: str | None) -> np.ndarray:
    """Return months since 1970, with one row per field order and NaN where parsing fails."""
    texts = [text if re.search(r"\d", text) else "" for text in texts]  # pandas accepts 'today'
    if date_format is not None:
        try:
            date_only_format = re.sub(r"[T ]%[HI].*", "", date_format)
            return _parse_months(list(map(_strip_time, texts)), date_only_format)[None, :]
        except (ValueError, TypeError, re.error) as error:
            raise InputError(
                f"date_format must be a strptime format, got '{date_format}' ({error})."
            ) from error
    normalized_texts = np.array(list(map(_normalize_date_text, texts)), dtype=object)
    signatures = np.array([_classify_tokens(text) for text in normalized_texts], dtype=object)

    def fill_unparsed(months: np.ndarray, formats: tuple[str, ...]) -> np.ndarray:
        months = months.copy()
        for candidate_format in formats:
            signature = _classify_tokens(f"{date(2000, 1, 1):{candidate_format}}")
            if (is_pending := np.isnan(months) & (signatures == signature)).any():
                months[is_pending] = _parse_months(
                    normalized_texts[is_pending].tolist(), candidate_format
                )
        return months

    unambiguous_months = fill_unparsed(
        np.full(len(normalized_texts), np.nan), _UNAMBIGUOUS_FORMATS + _UNAMBIGUOUS_DAY_FORMATS
    )
    return np.array(
        [fill_unparsed(unambiguous_months, formats) for formats in _FORMATS_BY_FIELD_ORDER]
    )


def _classify_tokens(normalized_text: str) -> str:
    """Return one letter per token: y for a four-digit year, n for another number, w for a word."""
    return "".join(
        ("y" if len(token) == 4 else "n") if token.isdigit() else "w"
        for token in normalized_text.split()
    )


def _parse_months(texts: list[str], date_format: str) -> np.ndarray:
    timestamps = pd.to_datetime(np.array(texts, dtype=object), format=date_format, errors="coerce")
    years, months = timestamps.year.to_numpy(dtype=float), timestamps.month.to_numpy(dtype=float)
    if "%y" in date_format:
        # strptime parses 59 as 2059, but observations are at most one year in the future.
        years = np.where(years > date.today().year + 1, years - 100, years)
    return (years - 1970) * 12 + months - 1


def _strip_time(cell: str) -> str:
    return re.sub(r"[T ]\d\d?:\d\d.*", "", cell)


def _normalize_date_text(cell: str) -> str:
    """Return the fields of a date, separated by spaces.

    '1959M01' becomes '1959 01', 'January 1, 1959' becomes 'jan 1 1959', and 'Q3-59' becomes 'sep
    59'.
    """
    text = _strip_time(cell[:60]).lower().split(" [")[0]  # as in 2015M01 [2015M01]
    if integer_match := re.fullmatch(r"(\d{5,8})(?:\.0+)?", text):
        digits = integer_match[1]
        if len(digits) == 5:
            return f"{_SPREADSHEET_EPOCH + timedelta(int(digits)):%Y %m %d}"
        return f"{digits[:4]} {digits[4:6]} {digits[6:]}".strip()
    if "q" in text:
        text = re.sub(r"^([1-4])q", r"q\1 ", text)
        text = re.sub(r"q0?([1-4])(?!\d)", lambda match: f" {MONTHS[3 * int(match[1]) - 1]} ", text)
    text = re.sub(r"(?<=\d)\W?m(?=\d)", " ", text)
    tokens = re.findall(r"\d+|[^\W\d]+", text)
    return " ".join(token if token.isdigit() else token[:3] for token in tokens)
