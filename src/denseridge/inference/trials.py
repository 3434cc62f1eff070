"""Adapt users' functions to the `Source` and `Method` protocols of the trial loop."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from denseridge.core.generators import copy_object
from denseridge.core.outputs import Output, get_declared_outputs
from denseridge.core.records import Record
from denseridge.core.streams import ResettableGenerator, Streams, create_hashed_generator
from denseridge.inference.global_rng import GlobalRngWrapper, synchronize_global_rngs
from denseridge.inference.return_values import add_result
from denseridge.inference.signatures import has_parameter, is_first_parameter_unbound


@dataclass(slots=True)
class GeneratedInput:
    """The data and the true parameter values of one cell in one replication."""

    data: Any
    truth: Any  # None, a number or vector, or a mapping of them by parameter
    streams: Streams
    draw_data: Callable[[Streams], Any]
    rng: ResettableGenerator  # the source of the generator that drew `data`
    _rng_snapshot: Any = None  # its bit generator, and the state after drawing them
    _persistent_generators: list[Any] | None = None

    def copy_data(self) -> Any:
        """Return a copy of `data`, so that one method cannot modify the input of the next."""
        data = self.data
        if type(data) is np.ndarray and not data.dtype.hasobject:
            return data.copy("K")
        if type(data) is tuple and all(
            type(x) is np.ndarray and not x.dtype.hasobject for x in data
        ):
            return tuple(array.copy("K") for array in data)
        if type(data) in (float, int, np.float64):
            return data
        # A function in the data is not copied, and may draw from the generator of `generate`.
        if self._rng_snapshot is None:
            self._rng_snapshot = self.rng.bit_generator, self.rng.bit_generator.state
        else:
            bit_generator, state = self._rng_snapshot
            bit_generator.state = state
        try:
            data_copy, generators = copy_object(data)
        except (TypeError, copy.Error):  # regenerate data that cannot be copied, like an iterator
            return self.draw_data(self.streams)
        if generators and (replacements := self._seed_persistent_generators(generators)):
            return copy_object(data, replacements)[0]
        return data_copy

    def _seed_persistent_generators(self, generators: list[Any]) -> dict[int, Any]:
        """Return a newly seeded generator, by id, for each that exists outside this replication.

        The copies of such a generator would start from the same state in every replication. It is
        recognised by also being in the data when they are drawn again.
        """
        if self._persistent_generators is None:
            generators = [g for g in generators if g is not self.rng.bit_generator]
            redrawn = copy_object(self.draw_data(self.streams))[1] if generators else []
            redrawn_ids = set(map(id, redrawn))
            self._persistent_generators = [g for g in generators if id(g) in redrawn_ids]
        return {
            id(generator): type(generator)(self.streams.integer(f"generator {index} in data"))
            for index, generator in enumerate(self._persistent_generators)
        }


class Scenario:
    """The functions `generate` and `truth`, bound to the axis values of one cell."""

    def __init__(self, generate: partial[Any], truth: Any, rng: ResettableGenerator) -> None:
        self._generate, self._truth, self._rng = generate, truth, rng
        has_rng = has_parameter(generate, "rng")
        self._passes_rng_by_name = has_rng and not is_first_parameter_unbound(generate, {"rng"})
        self._passes_rng_by_position = not self._passes_rng_by_name and is_first_parameter_unbound(
            generate, generate.keywords
        )
        self._truth_reads_data = callable(truth) and has_parameter(truth, "data")
        self._draw_data = GlobalRngWrapper(self._call_generate, "data")
        self._compute_truth = GlobalRngWrapper(self._call_truth, "truth")

    def generate_input(self, streams: Streams) -> GeneratedInput:
        trial_input = GeneratedInput(
            self._draw_data(streams), self._truth, streams, self._draw_data, self._rng
        )
        if self._truth_reads_data:
            trial_input.truth = self._compute_truth(streams, trial_input)
        elif callable(self._truth):
            # Compute it only once, since it may be expensive, like a numerical integral.
            trial_input.truth = self._truth = self._compute_truth(Streams(streams.seed, 0), None)
        return trial_input

    def _call_generate(self, streams: Streams, _: None) -> Any:
        rng = self._rng(streams)
        if self._passes_rng_by_name:
            return self._generate(rng=rng)
        return self._generate(rng) if self._passes_rng_by_position else self._generate()

    def _call_truth(self, streams: Streams, trial_input: GeneratedInput | None) -> Any:
        return self._truth() if trial_input is None else self._truth(data=trial_input.copy_data())


@dataclass(frozen=True)
class GeneratorSource:
    """The `Source` of a study with a `generate` function.

    Cells with the same `Scenario` object share its data. Within a replication, every cell starts
    from the same generator state.
    """

    scenarios: Sequence[Scenario]
    groups: Sequence[int]
    seed: int

    def get_group_index(self, cell: int) -> int:
        return self.groups[cell]

    def create_input_factory(self, trial_index: int) -> Callable[[int], GeneratedInput]:
        streams = Streams(self.seed, trial_index)
        synchronize_global_rngs()
        cached_entry: tuple[Any, Any] = None, None

        def get_input(cell: int) -> GeneratedInput:
            nonlocal cached_entry
            scenario = self.scenarios[cell]
            if scenario is not cached_entry[0]:
                cached_entry = scenario, scenario.generate_input(streams)
            return cached_entry[1]

        return get_input


class FunctionMethod:
    """A method function, bound to the axis values of one cell.

    Its random streams are keyed by `label`.
    """

    stage_prefixes, tags = ("",), ()

    def __init__(self, function: partial[Any], label: str) -> None:
        self.function = function
        self._slot = f"method {label}".encode() if has_parameter(function, "rng") else None
        self._call_seeded = GlobalRngWrapper(self._call_function, f"method {label}")

    @property
    def outputs(self) -> dict[str, Output]:
        return get_declared_outputs(self.function)

    def _call_function(self, streams: Streams, trial_input: GeneratedInput) -> Any:
        if self._slot is None:
            return self.function(trial_input.copy_data())
        rng = create_hashed_generator(streams.seed, streams.unit, self._slot)
        return self.function(trial_input.copy_data(), rng=rng)

    def __call__(self, trial_input: GeneratedInput, record: Record) -> None:
        record.result = result = self._call_seeded(trial_input.streams, trial_input)
        add_result(record, result, trial_input.truth)
