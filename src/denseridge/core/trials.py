"""The trial loop: a source creates each cell's input, and each method computes outputs from it."""

import errno
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from denseridge.core.interval_limits import AmbiguousIntervalError
from denseridge.core.observation import Observer
from denseridge.core.outputs import Output
from denseridge.core.records import Record

_MAX_MESSAGE_LENGTH = 500
_SOURCE_ERROR_PREFIX = "While the process prepared the data: "

# The fit that this process is running. A supervised worker replaces the list with shared memory,
# so that its parent can attribute a crash or a timeout to that fit.
worker_state: Any = [0] * 5
# Indices into `worker_state`. STEP_COUNT increases before each call of the source or a method.
STEP_COUNT, TRIAL_INDEX, CELL, ESTIMATOR, STAGE = range(5)
# Values of `worker_state[STAGE]`. A method with several stages increments it from METHOD.
IDLE, SOURCE, METHOD = 0, -1, 1


class Source(Protocol):
    """Creates the inputs of the methods. A `cell` is an index into the cells of the grid."""

    def create_input_factory(self, trial_index: int) -> Callable[[int], Any]:
        """Return a function that maps a cell to its input in this trial, or None if it has none."""

    def get_group_index(self, cell: int) -> int:
        """Return the group of `cell`. Cells in a group share work, so they run consecutively."""


class Method(Protocol):
    """Computes the outputs of one estimator from a trial input."""

    @property
    def stage_prefixes(self) -> Sequence[str]:
        """The error prefix of each stage from METHOD on: empty, or like "In the measure norm: "."""

    @property
    def outputs(self) -> Mapping[str, Output]:
        """The output metadata that is declared before any fit runs."""

    @property
    def tags(self) -> Sequence[str]:
        """The families that the method belongs to, such as "ridge"."""

    def __call__(self, trial_input: Any, record: Record, /) -> None:
        """Add the outputs to `record`, or raise an exception."""


@dataclass(frozen=True)
class Trials:
    """The source and the methods of a study."""

    source: Source
    methods: Sequence[Sequence[Method]]  # indexed by cell, then by estimator
    outputs: dict[str, Output] = field(default_factory=dict)  # filled in by the records
    observer: Observer | None = None  # only a study of user code has one

    def evaluate_trial(
        self, cells: Sequence[int], estimators: Sequence[int], trial_index: int
    ) -> Iterator[Record]:
        """Yield one record for each of `cells` and `estimators` in the trial `trial_index`.

        Exceptions and warnings from the source or a method are stored in the record. Only an
        AmbiguousIntervalError, or an OSError for a full disk or an exceeded quota, propagates.
        """
        state, outputs = worker_state, self.outputs
        state[TRIAL_INDEX] = trial_index
        get_input = self.source.create_input_factory(trial_index)
        previous_input = None
        record_cache: dict[int, Record] = {}
        with warnings.catch_warnings(record=True, action="always") as caught_warnings:
            assert caught_warnings is not None
            for cell in sorted(cells, key=self.source.get_group_index):
                state[STEP_COUNT] += 1
                state[CELL], state[STAGE] = cell, SOURCE
                caught_warnings.clear()
                trial_input = message = source_error = None
                try:
                    trial_input = get_input(cell)
                except (Exception, SystemExit) as error:
                    source_error, message = error, self._format_failure(0, error)
                state[STAGE] = IDLE
                if trial_input is None:
                    for index in estimators:
                        yield Record(cell, index, None, outputs, {}, None, message, source_error)
                    continue
                if trial_input is not previous_input:
                    previous_input, record_cache = trial_input, {}
                if caught_warnings:
                    warning = caught_warnings[0].message
                    message = _SOURCE_ERROR_PREFIX + format_exception_message(warning)
                methods = self.methods[cell]
                for index in estimators:
                    method = methods[index]
                    # Cells that share both the input and the method object share one fit.
                    if id(method) in record_cache:
                        yield replace(record_cache[id(method)], cell=cell, estimator=index)
                        continue
                    record = Record(cell, index, trial_input, outputs, {})
                    record_cache[id(method)] = record
                    state[STEP_COUNT] += 1
                    state[ESTIMATOR], state[STAGE] = index, METHOD
                    caught_warnings.clear()
                    try:
                        method(trial_input, record)
                    except (Exception, SystemExit) as error:
                        record.values, record.error = {}, error
                        record.message = self._format_failure(index, error)
                    else:
                        warning_message = (
                            format_exception_message(caught_warnings[0].message)
                            if caught_warnings
                            else message
                        )
                        record.message = record.message or warning_message
                    state[STAGE] = IDLE
                    yield record

    def get_error_prefixes(self) -> "ErrorPrefixes":
        """Return the prefixes as strings, so that a supervisor need not import users' code."""
        return ErrorPrefixes([list(method.stage_prefixes) for method in self.methods[0]])

    def _format_failure(self, estimator: int, error: BaseException) -> str:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise error  # a full disk must not be recorded as a failure of the method
        if isinstance(error, AmbiguousIntervalError):
            raise error
        prefix = self.get_error_prefixes().get_prefix(estimator, worker_state[STAGE])
        return prefix + format_exception_message(error)


@dataclass(frozen=True)
class ErrorPrefixes:
    stage_prefixes: list[list[str]]  # indexed by estimator, then by stage - METHOD

    def get_prefix(self, estimator: int, stage: int) -> str:
        """Return the prefix of the message for a failure of `estimator` in `stage`."""
        return (
            _SOURCE_ERROR_PREFIX
            if stage == SOURCE
            else self.stage_prefixes[estimator][stage - METHOD]
        )


def format_exception_message(exception: object) -> str:
    """Return "TYPE: TEXT" for an exception or a warning, truncated to the maximum length."""
    text = f"sys.exit({exception}) was called." if isinstance(exception, SystemExit) else exception
    return f"{type(exception).__name__}: {text}"[:_MAX_MESSAGE_LENGTH]
