"""Sphinx builds the manual, and makes the API reference from the docstrings."""

project = "hpo-arena"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False

myst_heading_anchors = 3
default_role = "code"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
napoleon_use_ivar = True
python_maximum_signature_line_length = 90
