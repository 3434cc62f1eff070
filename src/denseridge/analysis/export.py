"""The files that are generated from a cube, and the text that a run prints."""

import io
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import xarray as xr

from denseridge.analysis import dimensions, escape, generated_files, published
from denseridge.analysis.notes import Note, collect_notes
from denseridge.analysis.results import Results, create_results
from denseridge.analysis.tables import builders, latex
from denseridge.analysis.tables.rendering import Table
from denseridge.analysis.view_specs import PlotSpec, TableSpec, ViewSpec
from denseridge.errors import InputError

FORMATS = ("text", "markdown", "latex")
_PLOT_FORMATS = ("png", "pdf")
ViewT = TypeVar("ViewT", bound=ViewSpec)


def write_outputs(cube: xr.Dataset, output_directory: Path | str) -> str:
    """Write summary.csv, table.md, table.tex and the plots, and return the terminal output."""
    output_directory, source_id = Path(output_directory), get_source_id(cube)
    # Remove stale files first, so that an interruption cannot leave them next to new results.
    generated_files.remove_stale_files(output_directory, current_source_id=source_id)
    results = create_results(cube)
    tables, skip_notes = build_experiment_tables(results)
    notes = collect_notes(results, skip_notes)
    file_contents = {
        "summary.csv": render_summary_csv(results),
        "table.md": render_tables(tables, notes, "markdown") + "\n",
        "table.tex": render_tables(tables, notes, "latex") + "\n",
    }
    plot_names = [
        f"{plot.name}.{suffix}" for plot in results.spec.plots for suffix in _PLOT_FORMATS
    ]
    generated_files.back_up_unrecorded_files(
        output_directory, [*file_contents, *plot_names, "report.html"]
    )
    terminal_messages: list[str] = []

    def write_file(path: Path, content: str | bytes) -> None:
        written_path = generated_files.write_generated_file(path, content, source_id)
        terminal_messages.extend(generated_files.describe_name_conflict(path, written_path))

    for name, content in file_contents.items():
        write_file(output_directory / name, content)
    for plot in results.spec.plots:
        paths = [output_directory / f"{plot.name}.{suffix}" for suffix in _PLOT_FORMATS]
        if not all(generated_files.is_current(path, source_id) for path in paths):
            with skip_on_input_error(f"the plot {plot.name}", terminal_messages):
                for path, image in zip(paths, _render_plot_images(results, plot), strict=True):
                    write_file(path, image)
    return render_tables(tables, [*notes, *map(Note, terminal_messages)], "text")


def get_source_id(cube: xr.Dataset) -> str:
    """Return an identifier of the results in `cube`, for detecting stale generated files."""
    # A cube that was not loaded from a directory gets a random ID, so no file is current.
    return f"{cube.attrs.get('derived_from') or uuid.uuid4()} {sorted(cube.sizes.items())}"


def render_terminal_output(cube: xr.Dataset) -> str:
    """Return the text that a run prints, without writing any file."""
    results = create_results(cube)
    tables, skip_notes = build_experiment_tables(results)
    return render_tables(tables, collect_notes(results, skip_notes), "text")


def render_summary_csv(results: Results) -> str:
    return escape.escape_formulas(results.to_tidy_frame()).to_csv(index=False, lineterminator="\n")


def _render_plot_images(results: Results, plot: PlotSpec) -> list[bytes]:
    """Return the plot as PNG and as PDF."""
    from denseridge.analysis.plots import draw_plot

    figure = draw_plot(results, restrict_plot(results, plot))
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return [png.getvalue(), pdf.getvalue()]


@contextmanager
def skip_on_input_error(description: str, notes: list[str]) -> Iterator[None]:
    """Append an InputError to `notes`, so that one invalid view does not abort the others."""
    try:
        yield
    except InputError as error:
        notes.append(f"Skipped {description}. {error}")


def restrict_view(results: Results, view: ViewT) -> ViewT:
    """Return `view` without the estimators and axis values that the cube lacks."""
    selection = dimensions.restrict_selection(results.cube, view.selection)
    return view.model_copy(update={"select": selection, "estimators": []})


def restrict_plot(results: Results, plot: PlotSpec) -> PlotSpec:
    return plot.model_copy(update={"panels": [restrict_view(results, p) for p in plot.panels]})


def build_experiment_tables(results: Results) -> tuple[list[Table], list[str]]:
    """Return the experiment's tables and comparison tables, and a message per skipped table."""
    tables: list[Table] = []
    skip_notes: list[str] = []
    specs = results.get_default_tables() if results.spec.tables is None else results.spec.tables
    for table_number, spec in enumerate(specs, start=1):
        with skip_on_input_error(f"table {table_number}", skip_notes):
            tables += builders.build_tables(results, restrict_view(results, spec))
    if not tables and results.spec.tables and results.measures:
        # Show the default table, so that a misspelled measure does not leave a run without output.
        with skip_on_input_error("the default table", skip_notes):
            tables += builders.build_tables(results, TableSpec())
            skip_notes.append("The default table replaces those of analysis.tables.")
    experiment_slug = re.sub(
        "[^A-Za-z0-9]+", "-", str(results.cube.attrs.get("experiment", "study"))
    )
    return [
        replace(
            table,
            label=table.label or f"tab:{experiment_slug}-{n}",
            tex={**results.spec.tex, **table.tex},
        )
        for n, table in enumerate(published.add_comparison_tables(results, tables), start=1)
    ], skip_notes


def render_tables(tables: Sequence[Table], notes: Sequence[Note], output_format: str) -> str:
    texts = [note.text for note in notes]
    if output_format == "latex":
        parts = [
            r"% Needs booktabs. With graphicx, wide tables shrink to fit.",
            *(table.to_latex() for table in tables),
        ]
        alerts = [escape.escape_latex(note.text) for note in notes if note.is_alert]
        return "\n\n".join([*parts, *alerts, "\n".join(latex.format_comments(texts))])
    if output_format == "markdown":
        return "\n\n".join(
            [*map(escape.escape_markdown, texts), *(t.to_markdown() for t in tables)]
        )
    # Notes come last, so that they stay visible in a terminal.
    parts = [table.to_text() for table in tables if table.terminal]
    return "\n\n".join([*parts, "\n".join(map(escape.sanitize_text, texts))])
