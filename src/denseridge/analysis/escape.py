"""Escape user-defined labels for each output format."""

import re
import unicodedata
from collections.abc import Callable, Mapping

import pandas as pd

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a row's line break, [ and * would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "—": "---",
    "’": "'",
    **{character: character for character in "ßøØæÆœŒłŁ€£°“”‘…"},
    **{
        character: rf"\ensuremath{{{command}}}"
        for character, command in {
            "±": r"\pm",
            "−": "-",
            "×": r"\times",
            "÷": r"\div",
            "·": r"\cdot",
            "≤": r"\leq",
            "≥": r"\geq",
            "≈": r"\approx",
            "∞": r"\infty",
            "‖": r"\|",
            "†": r"^\dagger",
            "‡": r"^\ddagger",
            "²": "^2",
            "³": "^3",
        }.items()
    },
}
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΥΦΨΩ"
_GREEK_LETTERS = _GREEK_CAPITALS + "αβγδεζηθικλμνξπρστυφχψω"
_CIRCUMFLEX = "\u0302"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"


def sanitize_text(text: str) -> str:
    """Replace line breaks and other unprintable characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", sanitize_text(text))


def escape_latex(text: str) -> str:
    return "".join(
        map(_escape_latex_character, re.findall(f".{_CIRCUMFLEX}?", sanitize_text(text)))
    )


def _escape_latex_character(character: str) -> str:
    if len(character) == 2:
        return rf"\ensuremath{{\hat{{\mbox{{{_escape_latex_character(character[0])}}}}}}}"
    if character in _LATEX_ESCAPES:
        return _LATEX_ESCAPES[character]
    if character in _GREEK_LETTERS:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return rf"\ensuremath{{\{name.capitalize() if character in _GREEK_CAPITALS else name}}}"
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and character < "\u0180" and set(accents) <= set(_ACCENTS):
        return character
    # pdfLaTeX fails on a character for which it has no glyph.
    return f"(U+{ord(character):04X})"


def escape_except_names(
    text: str, tex: Mapping[str, str], escape_function: Callable[[str], str]
) -> str:
    """Escape `text`, but replace each complete name that is a key of `tex` by its TeX."""
    name_pattern = "|".join(map(re.escape, sorted(filter(None, tex), key=len, reverse=True)))
    parts = re.split(rf"(?<![\w-])({name_pattern})(?![\w-])", text) if name_pattern else [text]
    return "".join(tex[part] if i % 2 else escape_function(part) for i, part in enumerate(parts))


def escape_matplotlib(text: str) -> str:
    return sanitize_text(text).replace("$", r"\$")


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Prefix an apostrophe to any text that a spreadsheet would evaluate as a formula."""

    def quote_formula(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    text_columns = frame.select_dtypes(exclude=["number", "bool"])
    return frame.assign(
        **{name: text_columns[name].map(quote_formula) for name in text_columns}
    ).rename(columns=quote_formula)
