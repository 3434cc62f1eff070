"""The stored format of a request, and the worked example of the request log."""

import json
from pathlib import Path

import pytest

import denseridge as dr
from denseridge.storage.part_file import list_part_paths, read_part
from denseridge.storage.request import read_request
from denseridge.storage.request_log import DefinitionConflictError, RequestLog

FORMATS = Path(__file__).parents[1] / "formats"


def test_stored_request_is_rewritten_with_the_same_name_and_bytes(tmp_path):
    paths = list((FORMATS / "format_2" / "outputs").rglob("requests/*.json"))
    assert paths
    for path in paths:
        request = read_request(path)
        request.write_file(tmp_path)
        assert request.get_path(tmp_path).name == path.name
        # Format 3 added this key.
        text = request.get_path(tmp_path).read_text("utf-8").replace(' "environment": {},\n', "")
        assert text == path.read_text("utf-8")


@pytest.mark.parametrize("edit", [{"unknown": 1}, {"source": []}, {"estimators": []}, {"span": 3}])
def test_malformed_request_raises_input_error(edit, tmp_path):
    content = json.loads(next((FORMATS / "format_2").rglob("requests/*.json")).read_bytes())
    (tmp_path / "request.json").write_text(json.dumps(content | edit))
    with pytest.raises(dr.InputError, match="is corrupt"):
        read_request(tmp_path / "request.json")


def test_request_log_follows_its_worked_example(tmp_path):
    def count_stored_fits():
        return sum(len(read_part(path).batch) for path in list_part_paths(tmp_path))

    def run_step(method, refresh=()):
        """Return the generation after the run, and the number of fits that it computed."""
        initial_count = count_stored_fits()
        options = {"replications": 100, "workers": 1, "progress": False, "refresh": refresh}
        dr.simulate(lambda rng: rng.normal(), {"mean": method}, output=tmp_path, **options)
        generation = RequestLog.from_directory(tmp_path).latest_request.generation
        return generation, count_stored_fits() - initial_count

    code_a, code_b = (lambda x: x), (lambda x: 2 * x)
    assert run_step(code_a) == (0, 100)
    assert run_step(code_a) == (0, 0)
    with pytest.raises(DefinitionConflictError):
        run_step(code_b)
    assert run_step(code_b, ["mean"]) == (1, 100)
    assert run_step(code_a) == (2, 0)
    assert run_step(code_a, ["mean"]) == (3, 100)
