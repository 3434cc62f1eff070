"""Upgrade requests, part files and cubes from format version 1.

Format 1 stored no tags or output attributes, so they are inferred from names.
"""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from denseridge.core.hashing import compute_digest
from denseridge.core.outputs import Output
from denseridge.core.study_types import BACKTEST, SIMULATION
from denseridge.core.targets import TARGET_KEY

if TYPE_CHECKING:
    import xarray as xr

_TAG_PATTERNS = {
    "ridge": ("Ridge",),
    "pcr": ("PCR",),
    "lasso": ("Lasso",),
    "naive": (".backtest.benchmarks.",),
}


def _derive_generation(timestamp_ns: int) -> int:
    """Return a negative generation that keeps format 1's ordering by timestamp."""
    return timestamp_ns - 2**63


def upgrade_request(stored_fields: dict[str, Any]) -> dict[str, Any]:
    study_type = BACKTEST if stored_fields.pop("unit") == BACKTEST.trial_dim else SIMULATION
    return stored_fields | {
        "kind_name": study_type.name,
        "tags": _infer_tags(stored_fields["estimators"]),
        "redefines": stored_fields["refresh"],
        "voids": stored_fields["refresh"],
        "generation": _derive_generation(stored_fields["stamp"]),
    }


def upgrade_part(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Convert arrays of shape (cells, estimators, trials) to record columns, in place."""
    cell, estimator, trial_offset = np.indices(arrays["status"].shape).reshape(3, -1)
    arrays |= {
        "cell": cell,
        "estimator": estimator,
        "unit": arrays["units"][trial_offset],
        "status": arrays["status"].ravel(),
        "message": arrays["message"].ravel(),
        "values": arrays["values"].reshape(len(header["variables"]), len(cell)),
    }
    header |= {
        "generation": _derive_generation(header["stamp"]),
        "vectors": [],
        "outputs": _infer_outputs(header["variables"]),
    }


def upgrade_cube(cube: "xr.Dataset") -> "xr.Dataset":
    """Return `cube` with the attributes of format 2, or unchanged if it already has them."""
    if "kind" in cube.attrs:
        return cube
    stored_definitions = json.loads(cube.attrs.get("definitions", "{}"))
    studies = (
        [stored_definitions] if "source" in stored_definitions else stored_definitions.values()
    )
    definitions = {k: v for study in studies for k, v in study.get("estimators", {}).items()}
    study_type = (
        BACKTEST
        if BACKTEST.trial_dim in cube.coords or BACKTEST.trial_dim in cube.dims
        else SIMULATION
    )
    cube = cube.copy()
    for name, attrs in _infer_outputs(map(str, cube.data_vars)).items():
        cube[name].attrs = attrs | cube[name].attrs
    return cube.assign_attrs(kind=study_type.to_json(), tags=json.dumps(_infer_tags(definitions)))


def can_derive_cube(derived_from: str, files_by_study: list[list[str]]) -> bool:
    """Return whether `derived_from` is the digest of `files_by_study` up to some timestamp."""
    for timestamp in sorted(
        {name[:19] for files in files_by_study for name in files}, reverse=True
    ):
        earlier_files = (
            [name for name in files if name[:19] <= timestamp] for files in files_by_study
        )
        digests = [compute_digest(["0.1.0", files]) for files in earlier_files if files]
        if derived_from in (digests[0], compute_digest(digests)):
            return True
    return False


def _infer_outputs(variables: Iterable[str]) -> dict[str, dict[str, Any]]:
    loss_attrs = Output(better="lower").attrs
    return {name: loss_attrs for name in variables if name.endswith(("loss", "risk"))}


def _infer_tags(definitions: Mapping[str, Any]) -> dict[str, list[str]]:
    def match_tags(target: str) -> list[str]:
        is_builtin = target.startswith("denseridge.")
        return [
            tag
            for tag, patterns in _TAG_PATTERNS.items()
            if is_builtin and any(pattern in target for pattern in patterns)
        ]

    return {
        label: match_tags(definition["settings"]["estimator"][TARGET_KEY])
        for label, definition in definitions.items()
    }
