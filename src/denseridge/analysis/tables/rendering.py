"""The `Table` class and its output formats: terminal text, Markdown, LaTeX and DataFrame."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from denseridge.analysis import escape
from denseridge.analysis.tables import latex
from denseridge.analysis.view_specs import LATEX_LABEL_PATTERN
from denseridge.errors import InputError

_MARK_TEMPLATES = {
    "text": {"best": "{}*", "tied": "{}~", "": "{} "},
    "markdown": {"best": "**{}**", "tied": "*{}*", "": "{}"},
    "latex": {"best": r"\textbf{{{}}}", "tied": r"\textit{{{}}}", "": "{}"},
}


class Entry(NamedTuple):
    text: str
    mark: str = ""  # "best" or "tied"
    error: str = ""  # the standard error
    omitted: str = ""  # the number of trials that are left out, if any


class Row(NamedTuple):
    group: str  # a heading that consecutive rows share, such as "n = 60"
    labels: list[str]
    entries: list[Entry]


@dataclass(frozen=True, repr=False)
class Table:
    """A table that displays itself in a terminal or notebook. `cube.dr.table` returns one.

    Attributes
    ----------
    title : str
    index, columns : list of str
        The headings of the label columns, and of the entry columns.
    rows : list of Row
    notes : list of str
        Notes shown below the table.
    terminal : bool
        Whether a run prints it.
    column_groups : list of str
        An upper heading for each column, or empty.
    asides : list of str
        Notes on the run, such as counts. In LaTeX they are comments.
    error_name : str
        The name of the entries' standard errors, for the notes.
    parentheses : bool or None
        Whether standard errors are in parentheses or after ±. None uses parentheses only in LaTeX.
    caption, label : str
        The LaTeX caption and label. The caption defaults to the title.
    tex : mapping
        The TeX that replaces each name in LaTeX output.

    Examples
    --------
    >>> table = Table("Bias", ["n"], ["t"], [Row("", ["10"], [Entry("0.02", error="0.01")])])
    >>> table.to_frame().loc["10", "t"]
    '0.02 ± 0.01'
    """

    title: str
    index: list[str]
    columns: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    terminal: bool = True
    column_groups: list[str] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)
    error_name: str = ""
    parentheses: bool | None = None
    caption: str = ""
    label: str = ""
    tex: Mapping[str, str] = field(default_factory=dict)

    def _format_cells(self, row: Row, output_format: str) -> list[str]:
        escape_label = escape_entry = (
            escape.escape_markdown if output_format == "markdown" else escape.sanitize_text
        )
        if output_format == "latex":
            escape_label, escape_entry = (
                partial(latex.format_text, tex=self.tex),
                latex.format_number,
            )
        entries = [
            _MARK_TEMPLATES[output_format][e.mark].format(
                escape_entry(format_entry(self, e, output_format))
            )
            for e in row.entries
        ]
        return [*map(escape_label, row.labels), *entries]

    def to_text(self) -> str:
        """Return the table as plain text for a terminal."""
        header = self._format_cells(Row("", self.index, list(map(Entry, self.columns))), "text")
        body = [self._format_cells(row, "text") for row in self.rows]
        widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
        label_count = len(self.index)
        upper_header, start = " " * sum(width + 1 for width in widths[:label_count]), label_count
        for name, count in get_column_spans(self):
            span_width = sum(width + 2 for width in widths[start : start + count]) - 3
            widths[start] += max(len(name) + 2 - span_width, 0)
            heading = (
                f" {escape.sanitize_text(name)} ".center(span_width, "-")
                if name
                else " " * span_width
            )
            upper_header, start = f"{upper_header} {heading}  ", start + count

        def format_line(cells: list[str]) -> str:
            return " ".join(
                cell.ljust(width) if i < label_count else cell.rjust(width + 1)
                for i, (cell, width) in enumerate(zip(cells, widths, strict=True))
            ).rstrip()

        lines = [
            escape.sanitize_text(self.title),
            *([upper_header.rstrip()] if self.column_groups else []),
        ]
        lines += [format_line(header), "-" * len(format_line(header))] if header else []
        for group, rows in get_row_groups(self):
            lines += [escape.sanitize_text(group)] if group else []
            lines += [format_line(self._format_cells(row, "text")) for row in rows]
        return "\n".join([*lines, *map(escape.sanitize_text, build_footnotes(self, "text"))])

    def to_markdown(self) -> str:
        """Return the table as Markdown. An upper heading prefixes each of its column headings."""
        upper_headings = self.column_groups or [""] * len(self.columns)
        names = [
            ": ".join(filter(None, pair)) for pair in zip(upper_headings, self.columns, strict=True)
        ]
        lines = [
            list(map(escape.escape_markdown, [*self.index, *names])),
            [":--"] * len(self.index) + ["--:"] * len(self.columns),
        ]
        for group, rows in get_row_groups(self):
            if group:
                lines.append([f"**{escape.escape_markdown(group)}**", *[""] * (len(lines[0]) - 1)])
            lines += [self._format_cells(row, "markdown") for row in rows]
        table_blocks = (
            ["\n".join(f"| {' | '.join(cells)} |" for cells in lines)] if lines[0] else []
        )
        notes = map(escape.escape_markdown, build_footnotes(self, "markdown"))
        return "\n\n".join([f"### {escape.escape_markdown(self.title)}", *table_blocks, *notes])

    def to_latex(self, caption: str | None = None, label: str | None = None) -> str:
        """Return the table as a LaTeX float, which requires only the booktabs package.

        Parameters
        ----------
        caption : str, optional
            Plain text. By default the table's caption, or else its title.
        label : str, optional
            The key for cross-references, such as "tab:coverage". By default the table's label.
        """
        if label and not re.fullmatch(LATEX_LABEL_PATTERN, label):
            raise InputError(f"label must contain only letters, digits and : . _ -, got {label!r}.")
        format_tex = partial(latex.format_text, tex=self.tex)
        tabular = latex.TabularCells(
            len(self.index),
            [(format_tex(name), count) for name, count in get_column_spans(self)],
            list(map(format_tex, [*self.index, *self.columns])),
            [
                (format_tex(name), [self._format_cells(r, "latex") for r in rows])
                for name, rows in get_row_groups(self)
            ],
        )
        notes = format_tex(" ".join(build_footnotes(self, "latex")))
        caption = format_tex(caption or self.caption or self.title)
        table = latex.render_table(caption, label or self.label, tabular, notes)
        return "\n".join([table, *latex.format_comments(self.asides)])

    def to_frame(self) -> pd.DataFrame:
        """Return the entries as formatted strings. `cube.dr.summary` returns the numbers."""
        entries = [[cell.strip() for cell in self._format_cells(row, "text")] for row in self.rows]
        columns = [self.column_groups, self.columns] if self.column_groups else self.columns
        frame = pd.DataFrame([cells[len(self.index) :] for cells in entries], columns=columns)
        levels = [
            pd.Index([row.labels[i] for row in self.rows], name=name)
            for i, name in enumerate(self.index)
        ]
        if any(row.group for row in self.rows):
            levels.insert(0, pd.Index([row.group for row in self.rows]))
        return frame.set_index(levels) if levels else frame

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


def get_column_spans(table: Table) -> list[tuple[str, int]]:
    """Return each upper heading with its number of columns."""
    return [(name, len(list(columns))) for name, columns in groupby(table.column_groups)]


def get_row_groups(table: Table) -> list[tuple[str, list[Row]]]:
    """Return each row heading with its rows."""
    return [(name, list(rows)) for name, rows in groupby(table.rows, lambda row: row.group)]


def _should_use_parentheses(table: Table, output_format: str) -> bool:
    return output_format == "latex" if table.parentheses is None else table.parentheses


def format_entry(table: Table, entry: Entry, output_format: str) -> str:
    """Format `entry` with its standard error, and its count of omitted trials."""
    parts = [entry.text]
    if entry.error:
        use_parentheses = _should_use_parentheses(table, output_format)
        parts.append(f"({entry.error})" if use_parentheses else f"± {entry.error}")
    if entry.omitted:
        parts.append(f"[{entry.omitted}]")
    return " ".join(parts)


def build_footnotes(table: Table, output_format: str) -> list[str]:
    """Return the notes that `output_format` shows below `table`."""
    entries = [entry for row in table.rows for entry in row.entries]
    notes = []
    if any(entry.mark for entry in entries):
        best_prefix, tied_prefix = (
            ("* marks", "~ marks") if output_format == "text" else ("Bold marks", "italics mark")
        )
        notes.append(
            f"{best_prefix} the best estimator; {tied_prefix} others that may be the best, at 95% "
            "confidence and allowing for the number of estimators."
        )
    notes += table.notes
    if table.error_name and any(entry.error for entry in entries):
        se_prefix = "In parentheses is" if _should_use_parentheses(table, output_format) else "±"
        notes.append(f"{se_prefix} one {table.error_name}.")
    return notes if output_format == "latex" else [*notes, *table.asides]
