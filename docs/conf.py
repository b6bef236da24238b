"""Sphinx builds the manual, and makes the API reference from the docstrings."""

import re

project = "hpo-arena"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False

myst_heading_anchors = 3
default_role = "code"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
napoleon_numpy_docstring = False
napoleon_use_ivar = True
python_maximum_signature_line_length = 90


def keep_colons(app, what, name, thing, options, lines):
    """Napoleon reads the words before the first colon of an attribute or a return value as its type. Give it none."""
    starts = [number + 1 for number, line in enumerate(lines) if line in ("Returns:", "Yields:")]
    if what in ("attribute", "property") and lines:
        starts.append(0)
    for number in starts:
        lines[number] = re.sub(r"^ *", r"\g<0>: ", lines[number])


def setup(app):
    app.connect("autodoc-process-docstring", keep_colons, priority=0)
