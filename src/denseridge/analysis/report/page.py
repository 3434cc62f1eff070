"""Render a self-contained HTML page, in which all text is escaped."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from jinja2 import Environment, StrictUndefined

from denseridge.analysis.tables import rendering

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Image(NamedTuple):
    caption: str
    data: str  # a base64-encoded PNG
    width: int

    @classmethod
    def from_figure(cls, figure: "Figure", caption: str) -> "Image":
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=130)
        data = base64.b64encode(buffer.getvalue()).decode()
        return cls(caption, data, round(figure.get_figwidth() * 96))


class BulletList(NamedTuple):
    """An unordered list."""

    texts: Sequence[str]


class Alert(NamedTuple):
    """A highlighted paragraph."""

    text: str


class Code(NamedTuple):
    text: str


class Section(NamedTuple):
    """Elements under a heading. An empty section is omitted. A collapsed one opens on a click."""

    heading: str
    parts: Sequence["PageElement"]
    collapsed: bool = False


# A string is a paragraph.
PageElement = str | rendering.Table | Image | BulletList | Alert | Code | Section


def render_page(title: str, parts: Sequence[PageElement]) -> str:
    """Return the HTML of a page that contains `parts` in order."""
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["type_name"] = lambda part: type(part).__name__
    return environment.from_string(template).render(title=title, parts=parts, rendering=rendering)
