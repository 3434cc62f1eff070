import subprocess
import sys

import pytest
from cubes import make_simulation_cube

from denseridge.analysis import export, generated_files
from denseridge.analysis.export import write_outputs
from denseridge.errors import InputError

PLOTS = [{"name": "loss"}]
NAMES = ["summary.csv", "table.md", "table.tex", "loss.png", "loss.pdf"]


@pytest.fixture(autouse=True)
def plotted_sizes(monkeypatch):
    """Replace plot rendering, which is slow, by a stub that records each cube's size."""
    sizes = []

    def render_stub_images(results, plot):
        sizes.append(results.cube.sizes["replication"])
        return [b"Matplotlib %d" % sizes[-1]] * 2

    monkeypatch.setattr(export, "_render_plot_images", render_stub_images)
    return sizes


def make_study_cube(replications, plots=PLOTS):
    cube = make_simulation_cube({}, replications=replications, plots=plots)[
        ["train_loss", "status"]
    ]
    return cube.assign_attrs(derived_from=f"{replications} {plots}")


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_user_file_is_not_overwritten_or_removed(tmp_path, name, is_edited):
    user_content = b"mine"
    if is_edited:
        write_outputs(make_study_cube(10), tmp_path)
        user_content = (tmp_path / name).read_bytes() + user_content
    (tmp_path / name).write_bytes(user_content)
    alternate_name = name.replace(".", ".new.")
    for count in (20, 30):
        assert f"The new one is {alternate_name}" in write_outputs(make_study_cube(count), tmp_path)
    write_outputs(make_study_cube(30), tmp_path / ".clean")
    clean = read_files(tmp_path / ".clean")
    assert read_files(tmp_path) == clean | {name: user_content, alternate_name: clean[name]}
    generated_files.remove_stale_files(tmp_path)
    assert read_files(tmp_path) == {name: user_content}


def test_files_generated_without_manifest_are_backed_up(tmp_path):
    write_outputs(make_study_cube(10), tmp_path)
    (tmp_path / generated_files.MANIFEST_NAME).unlink()
    before = read_files(tmp_path)
    assert "kept" not in write_outputs(make_study_cube(20), tmp_path)
    after = read_files(tmp_path)
    for name in NAMES:
        assert after[name.replace(".", ".earlier.")] == before[name] != after[name]


def test_stale_files_are_removed(tmp_path):
    write_outputs(make_study_cube(20), tmp_path)
    generated_files.write_generated_file(
        tmp_path / "report.html", "of 20", export.get_source_id(make_study_cube(20))
    )
    generated_files.write_generated_file(tmp_path / "named.html", "of 20")
    write_outputs(make_study_cube(20), tmp_path)
    assert "report.html" in read_files(tmp_path)
    write_outputs(make_study_cube(10, plots=[]), tmp_path)
    assert set(read_files(tmp_path)) == {*NAMES[:3], "named.html"}


def test_current_plots_are_not_rendered_again(tmp_path, plotted_sizes):
    for count in (10, 10, 20):
        write_outputs(make_study_cube(count), tmp_path)
    (tmp_path / "loss.pdf").unlink()
    write_outputs(make_study_cube(20), tmp_path)
    assert plotted_sizes == [10, 20, 20]


def test_symlink_is_preserved_and_truncated_manifest_line_is_ignored(tmp_path):
    generated_files.write_generated_file(tmp_path / "a.md", "one", "s")
    with (tmp_path / generated_files.MANIFEST_NAME).open("a") as manifest_file:
        manifest_file.write('\n["a.md", "12')
    (tmp_path / "b.md").symlink_to("a.md")
    assert generated_files.write_generated_file(tmp_path / "a.md", "two", "s").name == "a.md"
    assert generated_files.write_generated_file(tmp_path / "a.md", "three", "s").name == "a.md"
    assert generated_files.write_generated_file(tmp_path / "b.md", "four", "s").name == "b.new.md"


def test_generated_files_imports_neither_xarray_nor_numpy():
    code = (
        "import sys, denseridge.analysis.generated_files;"
        "assert not {'xarray', 'numpy'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_directory_as_output_path_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="must be a file, got the directory"):
        generated_files.write_generated_file(tmp_path, "page")
