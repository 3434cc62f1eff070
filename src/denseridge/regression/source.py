"""The source of trial inputs for a simulated regression study."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from denseridge.contracts import Predictors, Process, Sample, Streams, Truth
from denseridge.linalg.arrays import Array, as_read_only
from denseridge.linalg.design import Design
from denseridge.regression import design_sharing
from denseridge.regression.isolation import make_read_only, seed_global_generators


@dataclass(frozen=True)
class SimulationSource:
    """Draws each cell's `Truth` from the cell's process.

    `design_groups[cell]` is the index of the first cell with the same predictor settings. Unless
    `is_builtin` is true, the processes run in isolation, and their `response_fields` are verified
    before cells share a design.
    """

    processes: Sequence[Process]
    design_groups: Sequence[int]
    seed: int
    is_builtin: bool = False
    _verified_groups: dict[int, int] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_settings(
        cls,
        processes: Sequence[Process],
        settings: Sequence[Mapping[str, Any]],
        seed: int,
        is_builtin: bool,
    ) -> Self:
        """Create a source from each cell's process and the settings that it was built with."""
        return cls(
            processes, design_sharing.assign_design_groups(processes, settings), seed, is_builtin
        )

    @property
    def shapes(self) -> list[tuple[int, int, int] | None]:
        """Each cell's (n, p, q), or None if its process has no `shape`."""
        return [getattr(process, "shape", None) for process in self.processes]

    def get_group_index(self, cell: int) -> int:
        return self.design_groups[cell]

    def create_input_factory(self, trial_index: int) -> Callable[[int], Truth]:
        return _ReplicationSampler(self, trial_index).get_truth

    def resolve_design_group(self, cell: int) -> int:
        """Return the index of the first cell that is verified to have the same design as `cell`."""
        first_cell = self.design_groups[cell]
        process = self.processes[cell]
        if self.is_builtin or process is self.processes[first_cell]:
            return first_cell
        if cell not in self._verified_groups:
            # Always verify on replication 0, so that all workers reach the same result.
            is_identical = design_sharing.has_identical_draws(
                self.processes[first_cell],
                process,
                lambda cell_process: _draw_isolated_predictors(cell_process, self.seed, 0)[0],
            )
            process_cell = next(
                index
                for index, cell_process in enumerate(self.processes)
                if cell_process is process
            )
            self._verified_groups[cell] = first_cell if is_identical else process_cell
        return self._verified_groups[cell]


@dataclass(frozen=True)
class _SingleUseStreams(Streams):
    """The streams for one stage of a user-defined process. Each slot can be requested once."""

    used_slots: set[str] = field(default_factory=set, compare=False)

    def __call__(self, slot: str) -> np.random.Generator:
        if slot in self.used_slots:
            raise ValueError(
                f"streams({slot!r}) was called twice, and would give the same draws again. Keep "
                f"its generator, as in rng = streams({slot!r}), or use another name."
            )
        self.used_slots.add(slot)
        return super().__call__(slot)


def _draw_isolated_predictors(
    process: Process, seed: int, trial_index: int
) -> tuple[Predictors, set[str]]:
    """Run the first stage of a user-defined process. Return its result and the slots it used."""
    streams = _SingleUseStreams(seed, trial_index)
    seed_global_generators(streams.integer("global predictors"))
    predictors = _check_return_type("predictors", process.predictors(streams), Predictors)
    return predictors, streams.used_slots


class _ReplicationSampler:
    """Draws one replication's inputs, and caches the most recent design with its samples."""

    def __init__(self, source: SimulationSource, trial_index: int) -> None:
        self._source, self._streams = source, Streams(source.seed, trial_index)
        self._group = -1
        self._predictor_slots: set[str] = set()
        self._truths: dict[int, tuple[Truth, set[str]]] = {}

    def get_truth(self, cell: int) -> Truth:
        process, group = self._source.processes[cell], self._source.resolve_design_group(cell)
        if group != self._group:
            self._group = -1  # If the draw fails, no group's design is cached.
            self._truths.clear()
            self._draw_design(process)
            self._group = group
        if id(process) not in self._truths:
            self._truths[id(process)] = self._draw_sample(process)
        truth, reused_slots = self._truths[id(process)]
        # Only warn, because `response` may reproduce the first stage's draws deliberately.
        if reused_slots:
            warnings.warn(
                f"streams({min(reused_slots)!r}) gave the same draws to `predictors` and to "
                "`response`. Use another name in one, or store the draws on the Predictors.",
                stacklevel=1,
            )
        return truth

    def _draw_design(self, process: Process) -> None:
        streams = self._streams
        if self._source.is_builtin:
            self._predictors = process.predictors(streams)
        else:
            self._predictors, self._predictor_slots = _draw_isolated_predictors(
                process, streams.seed, streams.unit
            )
        self._design = Design(self._predictors.x, seed=streams.integer("folds"))

    def _draw_sample(self, process: Process) -> tuple[Truth, set[str]]:
        """Run the second stage. Return the `Truth` and the stream slots that both stages used."""
        if self._source.is_builtin:
            sample = process.response(self._predictors, self._streams)
            return _build_truth(self._design, self._predictors, sample), self._predictor_slots
        streams = _SingleUseStreams(self._streams.seed, self._streams.unit)
        seed_global_generators(streams.integer("global response"))
        predictors = make_read_only(self._predictors)
        sample = _check_return_type("response", process.response(predictors, streams), Sample)
        reused_slots = self._predictor_slots & streams.used_slots
        return _build_truth(self._design, predictors, sample), reused_slots


def _check_return_type(stage: str, value: Any, expected_type: type) -> Any:
    if not hasattr(value, "test_x" if expected_type is Predictors else "test_mean"):
        raise TypeError(
            f"{stage} must return a denseridge.{expected_type.__name__}, "
            f"got {type(value).__name__}."
        )
    return value


def _build_truth(design: Design, predictors: Predictors, sample: Sample) -> Truth:
    n = design.n
    lags = np.empty((n, 0)) if sample.lags is None else sample.lags
    q = np.shape(lags)[-1]
    test_shape = np.shape(predictors.test_x)[:-1][:1]  # This is () for a single test point.
    if test_shape == (0,):
        raise ValueError("The process's test_x must have at least one row, got 0.")
    test_lags = np.empty((*test_shape, 0)) if sample.test_lags is None else sample.test_lags
    test_mean: float | Array
    if not test_shape and np.size(sample.test_mean) == 1:
        test_mean = np.asarray(sample.test_mean, dtype=np.float64).item()
    else:
        test_mean = _to_read_only_array("test_mean", sample.test_mean, *test_shape)
    return Truth(
        design=design,
        y=_to_read_only_array("y", sample.y, n),
        lags=_to_read_only_array("lags", lags, n, q),
        mean=_to_read_only_array("mean", sample.mean, n),
        test_x=_to_read_only_array("test_x", predictors.test_x, *test_shape, design.p),
        test_lags=_to_read_only_array("test_lags", test_lags, *test_shape, q),
        test_mean=test_mean,
        law=sample.law,
        facts=sample.facts,
        extras=sample.extras,
    )


def _to_read_only_array(name: str, values: Any, *shape: int) -> Array:
    """Validate the shape of `values`. Return a read-only array, since estimators share it."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"The process's {name} must have shape {shape}, got {array.shape}.")
    return as_read_only(array)
