"""Each figure, defined once as a Vega-Lite specification for the page, for files and for notebooks."""
