"""The manual's examples run in page order at a reduced size, and its links resolve."""

import gc
import inspect
import re
import shutil

import pytest
from manual import (
    FENCED_BLOCK,
    PAGES,
    ROOT,
    TUTORIALS,
    get_examples,
    get_fenced_blocks,
    run_examples,
)
from matplotlib.figure import Figure

import denseridge as dr

REPLICATION_COUNT = 3


def shrink_overrides(overrides):
    if "--cfg" in overrides:
        return overrides
    if "experiment=table1" in overrides:  # prepended, so that the page's overrides win
        overrides = ["grid.n=[60,120]", "grid.tau2=[0,1]", *overrides]
    if "experiment=backtest" not in overrides:
        return [*overrides, f"replications={REPLICATION_COUNT}"]
    has_start_date = any(override.startswith("data.start=") for override in overrides)
    return overrides if has_start_date else [*overrides, "data.start=2024-01"]


@pytest.fixture
def reduced_sizes(monkeypatch, single_worker_default):
    run, simulate, savefig = dr.run, dr.simulate, Figure.savefig

    def run_small_study(experiment, overrides=(), **keywords):
        return run(experiment, shrink_experiment_overrides(experiment, overrides), **keywords)

    def simulate_small_study(*arguments, **keywords):
        bound_arguments = inspect.signature(simulate).bind(*arguments, **keywords).arguments
        return simulate(**bound_arguments | {"replications": 4 * REPLICATION_COUNT})

    def save_thumbnail(figure, *arguments, **keywords):
        figure.set_layout_engine("none")
        savefig(figure, *arguments, **keywords | {"dpi": 20, "bbox_inches": None})

    monkeypatch.setattr(Figure, "savefig", save_thumbnail)
    monkeypatch.setattr(dr, "run", run_small_study)
    monkeypatch.setattr(dr, "simulate", simulate_small_study)
    monkeypatch.setattr("denseridge.dgp.panel.strength._NULL_DRAWS", 99)
    monkeypatch.setattr("denseridge.dgp.panel.strength._DRAWS", 20)
    monkeypatch.setattr("denseridge.forecasting.diagnosis.sparsity_test._DRAW_COUNT", 9)
    monkeypatch.setattr(
        "denseridge.forecasting.backtest.intervals.get_lookback_periods",
        lambda horizon: horizon + 12,
    )
    gc.disable()  # scanning the libraries' objects would dominate each page's run time
    yield
    gc.enable()


def make_anchor(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def shrink_experiment_overrides(experiment, overrides):
    selector = f"experiment={experiment}"
    overrides = shrink_overrides([selector, *overrides])
    return [override for override in overrides if override != selector]


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(get_examples, PAGES)], ids=lambda page: page.stem)
def test_examples_run(page, working_directory, monkeypatch, synthetic_fred_file, reduced_sizes):
    shutil.copy(synthetic_fred_file, "2025-09.csv")
    monkeypatch.setattr(dr.data, "fetch", lambda vintage: synthetic_fred_file)
    run_examples(page, shrink_overrides)


@pytest.mark.notebooks
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_tutorial_output_matches_full_size_run(page, working_directory, capsys):
    run_examples(page)
    actual_output = " ".join("\n".join(capsys.readouterr()).split())
    expected_output = "".join(
        text for language, _, text in get_fenced_blocks(page) if language == "output"
    )
    assert expected_output
    for line in expected_output.splitlines():
        assert " ".join(line.removesuffix("...").split()) in actual_output


def test_contents_list_every_page():
    for contents in ROOT / "README.md", ROOT / "docs" / "index.md":
        links = re.findall(r"\]\(([^)#]+)", contents.read_text(encoding="utf-8"))
        unlisted_pages = set(PAGES) - {contents.parent / link for link in links}
        assert unlisted_pages <= {contents, ROOT / "README.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    prose = FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in set(map(make_anchor, headings))
