"""Escape, measure and wrap the text of a figure. Lengths are in inches."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Formatter

from denseridge.analysis import escape
from denseridge.errors import InputError

# Font sizes in points.
TITLE_SIZE, HEADER_SIZE, LABEL_SIZE, TICK_SIZE = 12, 10, 9, 8
_MATH_PATTERN = r"(?<!\\)\$.+?(?<!\\)\$"
# A token is never split: a formula, an escaped dollar sign or one character.
_TOKEN_PATTERN = re.compile(rf"{_MATH_PATTERN}|\\\$|.")
_CLAUSE_PATTERN = re.compile(rf"(?:{_MATH_PATTERN}|.)+?(?:[,:] |$)")
_WORD_PATTERN = re.compile(rf"(?:{_MATH_PATTERN}|\S)+(?: =(?= ))? *")
_SUBWORD_PATTERN = re.compile(rf"(?:{_MATH_PATTERN}|[^_/-])+[_/-]*|[_/-]+")
# Glyph hinting makes rendered text up to this much wider than its outline.
_HINTING_FACTOR = 1.06


@lru_cache(maxsize=4096)
def _measure_token(token: str) -> float:
    """Return the advance width of `token` at a font size of one point."""

    def measure_outline(text: str, is_math: bool = False) -> float:
        font = FontProperties(size=1)
        return text_to_path.get_text_width_height_descent(text, font, is_math)[0] / 72

    if re.fullmatch(_MATH_PATTERN, token):
        try:
            return measure_outline(token, is_math=True)
        except ValueError:
            raise InputError(f"matplotlib cannot draw the TeX in '{token}'.") from None
    return measure_outline(f"|{token[-1]}|") - measure_outline("||")


def measure_width(text: str, font_size: float) -> float:
    """Return the width of the longest line of the escaped `text`."""
    line_widths = (
        sum(map(_measure_token, _TOKEN_PATTERN.findall(line))) for line in text.split("\n")
    )
    return _HINTING_FACTOR * font_size * max(line_widths)


def measure_height(text: str, font_size: float) -> float:
    return 1.25 * font_size / 72 * len(text.splitlines())


def wrap_label(
    text: str, width: float, font_size: float, tex: Mapping[str, str] | None = None
) -> str:
    """Escape `text`, replace the names in `tex`, and break it into lines of at most `width`."""

    def split_to_fit(part: str, patterns: Sequence[re.Pattern[str]]) -> Iterator[str]:
        if not patterns or measure_width(part.rstrip(), font_size) <= width:
            yield part
            return
        for subpart in patterns[0].findall(part):
            yield from split_to_fit(subpart, patterns[1:])

    escaped_text = escape.escape_except_names(text, tex or {}, escape.escape_matplotlib)
    lines = [""]
    for part in split_to_fit(
        escaped_text, [_CLAUSE_PATTERN, _WORD_PATTERN, _SUBWORD_PATTERN, _TOKEN_PATTERN]
    ):
        if lines[-1] and measure_width((lines[-1] + part).rstrip(), font_size) > width:
            lines.append("")
        lines[-1] += part
    return "\n".join(line.rstrip() for line in lines)


class DecimalLogFormatter(Formatter):
    """Labels enough minor ticks for a short log axis, in decimal notation (0.2, not 2e-01)."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        # Labels need more space side by side than above each other.
        is_horizontal = getattr(self.axis, "axis_name", "") == "x"
        digits_by_max_ratio = (
            {2: "123456789", 5: "12357", 30: "25", 200: "3"}
            if is_horizontal
            else {5: "123456789", 100: "25"}
        )
        labelled_digits = next(
            (digits for ratio, digits in digits_by_max_ratio.items() if high < ratio * low), ""
        )
        return f"{x:g}" if f"{x:e}"[0] in labelled_digits else ""
