"""Detect a source that seeds its own generators, so that all replications have the same data."""

import random
import sys
import time
import warnings
from collections import defaultdict
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np

from denseridge.core.generators import get_global_generators, pickle_with_global_generators
from denseridge.core.grid import list_grid_cells
from denseridge.core.record_batch import RecordBatch
from denseridge.core.reproducibility import ensure_reproducibility
from denseridge.core.status import Status
from denseridge.core.trials import Source
from denseridge.runner.run_checks import NondeterminismError
from denseridge.storage.request import RunRequest

_COMPARED_TRIAL_COUNT = 20
_MAX_PROBE_SECONDS = 2.0
_FRAMEWORK_PACKAGES = {"denseridge", "numpy", *sys.stdlib_module_names}
_GENERATOR_TYPES = np.random.Generator, np.random.RandomState, np.random.SeedSequence, random.Random


class ReseedingCheck:
    """Stops a run if a method's results are constant because the source reseeds itself.

    Constant results alone prove nothing: a test may always reject, or the data may be fixed on
    purpose. They only start a probe of the generators that the source uses.
    """

    def __init__(self, request: RunRequest, source: Source) -> None:
        self._request, self._source = request, source
        self._cells = list_grid_cells(request.grid)
        pair_count = len(self._cells) * len(request.estimators)
        self._trial_count = min(_COMPARED_TRIAL_COUNT, len(request.trial_indices))
        is_enabled = bool(request.source.plugin_names) and self._trial_count > 1
        # These arrays are indexed by the pair of a cell and an estimator.
        self._remaining_counts = np.full(pair_count, self._trial_count if is_enabled else 0)
        self._minima: dict[str, Any] = defaultdict(lambda: np.full(pair_count, np.nan))
        self._maxima: dict[str, Any] = defaultdict(lambda: np.full(pair_count, np.nan))
        self._estimate_names: set[str] = set()
        self._probed_groups: set[int] = set()
        self._probe_seconds = 0.0

    def check_batch(self, batch: RecordBatch) -> None:
        """Raise NondeterminismError if `batch` completes the evidence of reseeding."""
        estimator_count = len(self._request.estimators)
        pairs = batch.cell.astype(np.intp) * estimator_count + batch.estimator
        rows = np.flatnonzero((self._remaining_counts[pairs] > 0) & (batch.status <= Status.WARNED))
        if not len(rows):
            return
        pairs = pairs[rows]
        np.subtract.at(self._remaining_counts, pairs, 1)
        output_attrs = batch.outputs | self._request.display.output_attrs
        for name, values in batch.values.items():
            attrs = output_attrs.get(name, {})
            if attrs.get("role") == "estimate" or "better" in attrs:
                self._estimate_names.add(name)
            scalars = values[rows] if values.ndim == 1 else np.fmax.reduce(values[rows], axis=1)
            np.fmin.at(self._minima[name], pairs, scalars)
            np.fmax.at(self._maxima[name], pairs, scalars)
        completed_pairs = np.unique(pairs[self._remaining_counts[pairs] <= 0])
        for pair in completed_pairs[self._is_constant(completed_pairs)].tolist():
            self._probe_cell(pair // estimator_count)

    def _is_constant(self, pairs: Any) -> Any:
        """Return whether each pair's estimates are constant or, if it has none, any output is."""
        has_estimate, has_varying_estimate, has_constant = np.zeros((3, len(pairs)), dtype=bool)
        for name in self._minima:
            minima, maxima = self._minima[name][pairs], self._maxima[name][pairs]
            has_constant |= minima == maxima
            if name in self._estimate_names:
                has_estimate |= minima <= maxima
                has_varying_estimate |= minima < maxima
        return np.where(has_estimate, ~has_varying_estimate, has_constant)

    def _probe_cell(self, cell: int) -> None:
        group = self._source.get_group_index(cell)
        if group in self._probed_groups or self._probe_seconds > _MAX_PROBE_SECONDS:
            return
        self._probed_groups.add(group)
        start_time = time.perf_counter()
        cause = find_reseeded_generator(self._source, cell, self._request.trial_indices[:2])
        self._probe_seconds += time.perf_counter() - start_time
        if cause:
            point = ", ".join(f"{axis} = {value}" for axis, value in self._cells[cell].items())
            raise NondeterminismError(
                f"All replications are identical{point and f' at {point}'}, because the code that "
                f"generates the data reseeds {cause} with a fixed seed. The run stopped and "
                "stored nothing. Draw from the `rng` or `streams` that it receives, and create "
                "anything that is deliberately fixed once, outside it."
            )


def find_reseeded_generator(source: Source, cell: int, trial_indices: range) -> str | None:
    """Describe a generator of `source`, if two trials give equal data and generator states."""
    with (
        ensure_reproducibility(),
        warnings.catch_warnings(action="ignore"),
        suppress(Exception, SystemExit),
    ):
        # The first call fills caches and imports modules, which may create generators.
        source.create_input_factory(trial_indices[1])(cell)
        first, second = (_observe_trial(source, cell, index) for index in trial_indices)
        if first == second and (final_states := first[0]):
            return final_states[0][0]
    return None


def _observe_trial(
    source: Source, cell: int, trial_index: int
) -> tuple[list[tuple[str, str]], bytes]:
    """Return the final states of the generators, and the pickled result of `generate`, if any."""
    observer, previous_profiler = _GeneratorObserver(), sys.getprofile()
    get_input = source.create_input_factory(trial_index)
    sys.setprofile(observer.handle_event)
    try:
        trial_input = get_input(cell)
    finally:
        sys.setprofile(previous_profiler)
    pickled_data = b""
    with suppress(Exception):
        pickled_data = pickle_with_global_generators(getattr(trial_input, "data", None))
    return observer.final_states, pickled_data


class _GeneratorObserver:
    """A profiler that records the final state of each generator that users' code seeds or uses."""

    def __init__(self) -> None:
        self.final_states: list[tuple[str, str]] = []  # a description and a state
        self._entry_frame: FrameType | None = None
        # Each generator with its initial state, or with None if users' code created it.
        self._generators: dict[int, tuple[Any, str | None]] = {}

    def handle_event(self, frame: FrameType, event: str, value: Any) -> None:
        if self._entry_frame is None:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if event == "call" and package not in _FRAMEWORK_PACKAGES:
                self._entry_frame = frame
                generators = [*get_global_generators(), *_list_generators(frame, None)]
                self._generators = {id(g): (g, _format_state(g)) for g in generators}
        elif event == "return":
            for generator in _list_generators(frame, value):
                self._generators.setdefault(id(generator), (generator, None))
            if frame is self._entry_frame:
                self._entry_frame = None
                self.final_states += [
                    (_describe_generator(generator), state)
                    for generator, initial_state in self._generators.values()
                    if (state := _format_state(generator)) != initial_state
                ]


def _list_generators(frame: FrameType, return_value: Any) -> list[Any]:
    """Return the generators among a frame's variables, its `*args` and its return value.

    A temporary generator, as in `default_rng(0).normal()`, is in no variable of users' code. Its
    `SeedSequence` is in the `*args` of a NumPy frame.
    """
    values = [return_value, *frame.f_locals.values()]
    values += [item for value in values if type(value) is tuple for item in value[:4]]
    return [value for value in values if type(value) in _GENERATOR_TYPES]


def _format_state(generator: Any) -> str:
    if isinstance(generator, np.random.Generator):
        spawn_count = getattr(generator.bit_generator.seed_seq, "_spawn_count", 0)
        return repr((generator.bit_generator.state, spawn_count))
    if isinstance(generator, np.random.RandomState):
        state = generator.get_state(legacy=False)
        return repr([np.asarray(value).tolist() for value in state["state"].values()])
    if isinstance(generator, np.random.SeedSequence):
        # RandomState(seed) first creates a SeedSequence from fresh entropy, and then discards it.
        is_fresh = isinstance(generator.entropy, int) and generator.entropy >= 2**96
        return "fresh" if is_fresh else repr(generator.pool.tolist())
    return repr(generator.getstate())


def _describe_generator(generator: Any) -> str:
    numpy_generator, python_generator = get_global_generators()
    if generator is numpy_generator:
        return "NumPy's global generator (np.random.seed)"
    if generator is python_generator:
        return "Python's global generator (random.seed)"
    return "a generator of its own (such as default_rng(0) or random_state=0)"
