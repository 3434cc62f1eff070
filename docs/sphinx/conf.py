"""Sphinx configuration for `make docs`, which builds a site from the plain Markdown pages."""

import re
import sys
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

import denseridge

sys.path.insert(0, str(Path(__file__).parent))
import generated

project = html_title = "denseridge"
release = denseridge.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["sphinx"]
default_role = "py:obj"
highlight_language = "text"

myst_enable_extensions = ["deflist", "dollarmath"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only: an apostrophe may be a transpose

autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = napoleon_use_rtype = False
strip_signature_backslash = True  # otherwise coef_ would lose its underscore
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"


def build_navigation(contents: str) -> str:
    """Return a hidden toctree for each section of the contents page, for the sidebar."""
    toctrees = []
    for section in contents.split("\n## ")[1:]:
        pages = "\n".join(dict.fromkeys(re.findall(r"\]\(([\w/-]+)\.md\)", section)))
        toctrees.append(
            f"```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{pages}\n```"
        )
    return "\n".join(toctrees)


def preprocess_page(app, name, source):
    """Convert the Markdown in `source[0]` to MyST, and append the page's generated content."""
    text = re.sub(
        r'^```(\w+) title="(.+)"$', r"```{code-block} \1\n:caption: `\2`\n", source[0], flags=re.M
    )
    text = re.sub(r"^```output$", "```{code-block} text\n:class: output\n", text, flags=re.M)

    def rewrite_link(link):
        """Replace a link to a directory or page outside docs/ by text: neither is downloadable."""
        target = (app.srcdir / name).parent.joinpath(link[2]).resolve()
        is_page = target.is_dir() or target.suffix == ".md"
        if target.is_relative_to(app.srcdir) or not is_page:
            return link[0]
        path = target.relative_to(app.srcdir.parent).as_posix()
        return f"`{path}`" if link[1].strip("`/") == path else f"{link[1]} (`{path}`)"

    text = re.sub(r"\[([^\[\]]+)\]\((\.\./[^)#]*)[^)]*\)", rewrite_link, text)
    appendix = (
        build_navigation(text) if name == "index" else generated.build_reference_content(name)
    )
    source[0] = f"{text}\n{appendix}\n" if appendix else text


def write_math(writer, node):
    """Write `node` as MathML, which browsers render without a script or a download."""
    is_block = isinstance(node, nodes.math_block)
    formula = convert(node.astext(), display="block" if is_block else "inline")
    writer.body.append(f'<div class="math">{formula}</div>' if is_block else formula)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_math, None), (write_math, None))
    app.connect("builder-inited", lambda app: generated.write_pages(Path(app.srcdir)))
    app.connect("source-read", preprocess_page)
