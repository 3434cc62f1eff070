"""Load a new run's `analysis` section."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from denseridge.analysis.spec import AnalysisSpec
from denseridge.analysis.view_specs import parse_spec
from denseridge.core.study_types import StudyType, load_analysis_schema
from denseridge.errors import make_unknown_name_error


def load_analysis_settings(
    study_type: StudyType,
    settings: Mapping[str, Any],
    axes: Sequence[str],
    resolve_path: Callable[[Path], Path],
) -> dict[str, Any]:
    """Validate an `analysis` section, and replace the path in `published` by the file's content."""
    schema: type[AnalysisSpec] = load_analysis_schema(study_type.name)
    settings = dict(settings)
    name = settings.get("published")
    if isinstance(name, str) and name not in (builtin_tables := schema.load_published_tables()):
        from denseridge.analysis.published import read_published_table

        path = resolve_path(Path(name).expanduser())
        if not path.suffix and not path.is_file():
            raise make_unknown_name_error("published table", name, [*builtin_tables, "a CSV file"])
        settings["published"] = read_published_table(path, list(axes))
    parse_spec(schema, settings, "analysis").check_view_kinds()
    return settings
