"""The example notebooks run from top to bottom."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.notebooks

NOTEBOOKS = sorted((Path(__file__).parents[1] / "experiments").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_displays_plots_and_tables(
    path, working_directory, monkeypatch, synthetic_fred_file
):
    import nbclient
    import nbformat

    monkeypatch.setenv("FRED_MD", str(synthetic_fred_file))
    notebook = nbclient.execute(
        nbformat.read(path, as_version=4), cwd=working_directory, timeout=600
    )
    mime_types = {
        mime_type
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        for mime_type in output.get("data", {})
    }
    assert "image/png" in mime_types
    assert mime_types & {"text/html", "text/markdown"}
