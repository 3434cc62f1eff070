"""The interface between the framework and a study type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from denseridge.config.spec import StudySpec
from denseridge.core.definition import Definition
from denseridge.core.grid import Cells
from denseridge.core.study_types import StudyType, load_driver_class
from denseridge.core.trials import Method, Source, Trials
from denseridge.plugins.builder import ComponentBuilder

# The (n, p, q) of each cell's input, or None for a cell in which it is unknown.
InputShapes = Sequence[tuple[int, int, int] | None]


@dataclass(frozen=True)
class SourceInfo:
    """A source of trial inputs, and what a request records about it."""

    source: Source
    definition: Definition  # without the seed and the axes, which the framework adds
    trial_range: range
    shapes: InputShapes = ()  # only the driver reads these
    notes: list[str] = field(default_factory=list)
    uses_published_data: bool = True  # false if the published numbers are for other data


class StudyDriver(Protocol):
    """Turns a `StudySpec` into a source and methods. `core.study_types` registers each driver.

    A driver inherits from this class for its default methods. Errors in the user's settings raise
    InputError.
    """

    study_type: StudyType

    def prepare_grid(self, spec: StudySpec, builder: ComponentBuilder) -> StudySpec:
        """Return `spec` with any axes that depend on its data. A stored spec already has them."""
        return spec

    def create_source(self, spec: StudySpec, builder: ComponentBuilder) -> SourceInfo:
        """Build the source of the inputs of `spec.cells`."""

    def define_methods(self, spec: StudySpec, builder: ComponentBuilder) -> dict[str, Any]:
        """Return the `Definition.settings` of each estimator, by label."""

    def create_methods(
        self,
        label: str,
        settings: Any,
        cells: Cells,
        source_info: SourceInfo,
        builder: ComponentBuilder,
    ) -> Sequence[Method]:
        """Build the method of each cell from one estimator's `Definition.settings`."""

    def check_study(self, spec: StudySpec, source_info: SourceInfo) -> None:
        """Raise InputError if a new run of `spec` is unsupported or would not fit in memory."""

    def format_unused_axis_advice(self, name: str, is_scenario_key: bool) -> str:
        """Return the end of the error message about the unused axis or scenario key `name`."""

    def warm_up(self) -> None:
        """Do one-time initialization before workers start, so that they do not repeat it."""

    def get_data_path(self, spec: StudySpec) -> str | None:
        """Return the path of a data file that the source reads and an archive must include."""
        return None

    def get_download_name(self, spec: StudySpec) -> str | None:
        """Return the name of data that the source downloads and an archive omits."""
        return None


def load_driver(spec: StudySpec) -> StudyDriver:
    """Import and instantiate the driver of `spec`."""
    return load_driver_class(spec.to_config())()


def create_trials(
    driver: StudyDriver,
    source_info: SourceInfo,
    cells: Cells,
    settings_by_label: Mapping[str, Any],
    builder: ComponentBuilder,
) -> Trials:
    """Combine the source with the methods of each estimator's `Definition.settings`."""
    methods_by_estimator = [
        driver.create_methods(label, settings, cells, source_info, builder)
        for label, settings in settings_by_label.items()
    ]
    return Trials(source_info.source, list(zip(*methods_by_estimator, strict=True)))
