"""The report of a study or backtest."""

import json
from contextlib import suppress

import xarray as xr

from denseridge.analysis import dimensions, export, findings, notes
from denseridge.analysis.plots import draw_plot
from denseridge.analysis.report.page import (
    Alert,
    BulletList,
    Code,
    Image,
    PageElement,
    Section,
    render_page,
)
from denseridge.analysis.results import Results, create_results
from denseridge.analysis.tables import builders
from denseridge.analysis.tables.rendering import Row, Table
from denseridge.analysis.view_specs import MeasureSpec, PlotSpec, TableSpec
from denseridge.core.status import Status
from denseridge.errors import InputError, format_truncated_list

_MAX_PROBLEMS = 100


def render_report(cube: xr.Dataset) -> str:
    results = create_results(cube)
    tables, skip_notes = export.build_experiment_tables(results)
    images = _render_images(results, skip_notes)
    measure_tables: list[PageElement] = []
    for name in filter(results.is_shown_by_default, results.measures):
        with export.skip_on_input_error(f"the table of {name}", skip_notes):
            measure_tables += builders.build_tables(
                results, TableSpec(measures=[MeasureSpec(name=name)])
            )
    all_notes = notes.collect_notes(results, skip_notes)
    finding_messages = results.describe_findings() if results.measures else []
    measures_section = Section(
        "Every measure, with its standard error", measure_tables, collapsed=True
    )
    return render_page(
        results.format_report_title(),
        [
            *(Alert(note.text) for note in all_notes if note.is_alert),
            _describe_run(results) + _describe_failures(results),
            *([BulletList(finding_messages)] if finding_messages else []),
            *images[:1],
            Section("Notes", [BulletList([note.text for note in all_notes if not note.is_alert])]),
            Section("Tables", [*tables, measures_section]),
            Section("More plots", images[1:]),
            Section("Failures and warnings", _build_problem_elements(results)),
            Section("Reproducing this study", _build_provenance_elements(results.cube)),
        ],
    )


def _describe_run(results: Results) -> str:
    cube = results.cube
    labels = list(map(str, cube["estimator"].values))
    completed_counts = (
        (cube["status"] <= int(Status.FAILED)).sum(results.trial_dim).max("estimator").values
    )
    min_count, max_count = builders.get_count_range(completed_counts)
    count_text = f"{min_count:,} to {max_count:,}" if max_count > min_count else f"{max_count:,}"
    varying_axes = [axis for axis in results.axes if cube.sizes[axis] > 1]
    message = (
        f"{findings.format_word_list(labels)} {'were' if labels[1:] else 'was'} run on "
        f"{count_text} {results.trial_dim}{'' if max_count == 1 else 's'}"
    )
    if not varying_axes:
        return f"{message}."
    axis_descriptions = [
        f"{axis} = {format_truncated_list(list(map(dimensions.format_label, cube[axis].values)))}"
        for axis in varying_axes
    ]
    cell_count = max((completed_counts > 0).sum(), 1)
    return f"{message} in each of {cell_count} cells: {'; '.join(axis_descriptions)}."


def _describe_failures(results: Results) -> str:
    outcome_counts = notes.count_fit_outcomes(results)
    failed_estimators = outcome_counts[outcome_counts["failed"] > 0]
    descriptions = [
        f"{name} in {row.failed:,} of {row.requested:,} fits"
        for name, row in failed_estimators.iterrows()
    ]
    return f" Some failed: {findings.format_word_list(descriptions)}." if descriptions else ""


def _render_images(results: Results, skip_notes: list[str]) -> list[Image]:
    """Render the experiment's plots, then the standard plots that do not duplicate them."""
    images, drawn_kinds = [], set[str]()
    for plot in results.spec.plots:
        with export.skip_on_input_error(f"the plot {plot.name}", skip_notes):
            untitled_plot = export.restrict_plot(results, plot).model_copy(update={"title": None})
            images.append(
                Image.from_figure(
                    draw_plot(results, untitled_plot),
                    plot.title or dimensions.capitalise_first_letter(plot.name.replace("_", " ")),
                )
            )
            drawn_kinds |= {panel.kind for panel in plot.panels}
    for caption, panel in results.build_standard_plots().items() if results.measures else ():
        if panel.kind not in drawn_kinds - {"lines"}:
            with suppress(InputError):  # Skip a plot whose variables the study lacks.
                images.append(
                    Image.from_figure(draw_plot(results, PlotSpec(panels=[panel])), caption)
                )
    return images


def _build_problem_elements(results: Results) -> list[PageElement]:
    problem_frame = notes.summarise_fit_problems(results).sort_values(
        "count", ascending=False, kind="stable"
    )
    if problem_frame.empty:
        return [
            "No fit failed or warned." if results.has_status else "The cube has no status variable."
        ]
    rows = [
        Row("", list(map(str, row)), []) for row in problem_frame.head(_MAX_PROBLEMS).to_numpy()
    ]
    omitted_count = len(problem_frame) - len(rows)
    table_notes = (
        [f"{omitted_count} rarer ones are left out. cube.dr.failures() lists all."]
        if omitted_count
        else []
    )
    return [Table("", list(problem_frame.columns), [], rows, table_notes)]


def _build_provenance_elements(cube: xr.Dataset) -> list[PageElement]:
    elements: list[PageElement] = []
    if command := cube.attrs.get("command"):
        elements += [f"It was run so, with seed {cube.attrs.get('seed')}:", Code(command)]
    if accepted_changes := dimensions.read_json_attribute(cube, "accepted", []):
        elements += [
            "These changes were declared harmless while the study grew:",
            BulletList(accepted_changes),
        ]
    if versions := dimensions.read_json_attribute(cube, "versions", {}):
        elements.append(", ".join(f"{name} {version}" for name, version in versions.items()) + ".")
    for name in ("config", "definitions") if "definitions" in cube.attrs or elements else ():
        text = json.dumps(
            dimensions.read_json_attribute(cube, name, {}), indent=2, ensure_ascii=False
        )
        elements.append(Section(f"The {name}", [Code(text)], collapsed=True))
    return elements
