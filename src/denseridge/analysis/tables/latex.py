"""Render a table as a LaTeX float."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from denseridge.analysis import escape

# A wide table is scaled down if graphicx is loaded. Otherwise it extends into both margins.
_FIT_TO_PAGE = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    "\n"
    r"\makebox[\linewidth]{\usebox0}"
)


class TabularCells(NamedTuple):
    """The cells of a `tabular` environment, already escaped for LaTeX."""

    label_column_count: int  # the number of leading columns with row labels
    column_spans: Sequence[tuple[str, int]]
    header: Sequence[str]
    row_groups: Sequence[tuple[str, Sequence[Sequence[str]]]]


def format_text(plain_text: str, tex: Mapping[str, str]) -> str:
    """Escape `plain_text`, and replace the names in `tex` by their TeX."""
    return escape.escape_except_names(plain_text, tex, escape.escape_latex)


def format_number(text: str) -> str:
    """Escape `text`, and replace the hyphen of a negative number by a minus sign."""
    escaped_text = escape.escape_latex(re.sub(r"(?<![\w.])-(?=\d)", "−", text))
    # Brackets need no braces after the start of a cell.
    return re.sub(r" \{\[\}(\d+)\{\]\}$", r" [\1]", escaped_text)


def format_comments(messages: Sequence[str]) -> list[str]:
    return [f"% {escape.escape_latex(message)}" for message in messages]


def render_table(caption: str, label: str, tabular: TabularCells, notes: str) -> str:
    """Return a `table` environment, which requires only the booktabs package."""
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\belowcaptionskip}{4pt}",
        rf"\caption{{{caption}}}" + (rf"\label{{{label}}}" if label else ""),
    ]
    if tabular.header:
        lines += [r"\sbox0{%", *_render_tabular(tabular), _FIT_TO_PAGE]
    if notes:
        lines.append(r"\par\smallskip\raggedright " + notes)
    return "\n".join([*lines, r"\end{table}"])


def _render_tabular(tabular: TabularCells) -> list[str]:
    def format_row(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    column_count = len(tabular.header)
    label_count = tabular.label_column_count
    alignments = "l" * label_count + "r" * (column_count - label_count)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    if tabular.column_spans:
        cells, rules, last_column = [""] * label_count, "", label_count
        for name, count in tabular.column_spans:
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{name}}}")
            rules += rf"\cmidrule(lr){{{last_column + 1}-{last_column + count}}}" if name else ""
            last_column += count
        lines += [format_row(cells), rules]
    lines.append(format_row(tabular.header))
    for group, rows in tabular.row_groups:
        lines.append(r"\midrule")
        if group:
            lines.append(format_row([rf"\multicolumn{{{column_count}}}{{l}}{{{group}}}"]))
        lines += map(format_row, rows)
    return [*lines, r"\bottomrule", r"\end{tabular}}"]
