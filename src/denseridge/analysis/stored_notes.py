"""Select the stored notes that apply to a selection from a cube.

A study stores its notes as text, so the cells that a note is about are read from its wording.
"""

import re

import numpy as np
import xarray as xr

from denseridge.analysis.dimensions import find_label_index, read_json_attribute
from denseridge.storage.annotations import CONTENTS_ATTRIBUTE
from denseridge.storage.sweep_directory import to_dimension_name

# The study of a sweep to which a note belongs, and the cells that stopped at the cap of `until`.
_SWEEP_PATTERN = re.compile(r"At (?P<point>[^\s=]+=.*?): (?P<note>.*)", re.DOTALL)
_CAP_PATTERN = re.compile(r"(?P<subject>Still short of .*? replications: )(?P<cells>.*)\.")
_TRUNCATION_PATTERN = re.compile(r" and \d+ more\b")


def select_stored_notes(cube: xr.Dataset) -> list[str]:
    """Return the stored notes, except those about cells or targets that `cube` lacks."""
    labels = read_json_attribute(cube, CONTENTS_ATTRIBUTE, {}).get("labels", {})
    notes = read_json_attribute(cube, "notes", [])
    return list(filter(None, (_restrict_note(note, cube, labels) for note in notes)))


def _restrict_note(note: str, cube: xr.Dataset, stored_labels: dict[str, list[str]]) -> str:
    """Return what `note` says about `cube`, which may be nothing."""
    if match := _SWEEP_PATTERN.fullmatch(note):
        rest = _restrict_note(match["note"], cube, stored_labels)
        is_selected = _has_point(cube, match["point"], prefixes=("swept_", "grid_", ""))
        return f"At {match['point']}: {rest}" if rest and is_selected else ""
    if _TRUNCATION_PATTERN.search(note):
        return note
    if match := _CAP_PATTERN.fullmatch(note):
        cells = [cell for cell in match["cells"].split(", ") if _has_point(cube, cell)]
        return f"{match['subject']}{', '.join(cells)}." if cells else ""
    if "target" in stored_labels and "target" in cube.coords:
        names = sorted(stored_labels["target"], key=len, reverse=True)
        name = f"(?:{'|'.join(map(re.escape, names))})"
        if match := re.match(f"(?:Each of |The lags of )?({name}(?:, {name})*) (?=[a-z])", note):
            return note if set(re.findall(name, match[1])) & set(cube["target"].values) else ""
    return note


def _has_point(cube: xr.Dataset, point: str, prefixes: tuple[str, ...] = ("grid_", "")) -> bool:
    """Return whether `cube` has each label in a text such as "n=60 errors=t5"."""
    for key, label in re.findall(r"([^\s=]+)=(.*?)(?=,? [^\s=]+=|$)", point):
        names = (prefix + to_dimension_name(key) for prefix in prefixes)
        dim = next((name for name in names if name in cube.coords), "")
        if dim and find_label_index(np.ravel(cube[dim].values), label) is None:
            return False
    return True
