"""Vega and Vega-Lite as one script, which the page carries so that it opens offline."""

from contextlib import suppress
from functools import cache
from importlib.metadata import version

from hpo.store.cache import cache_folder
from hpo.store.files import replacing
from searchspaces.errors import Interruption


@cache
def vega_script() -> str:
    """vl-convert takes a second or two to bundle it, so the result is kept in the cache folder."""
    path = cache_folder() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return path.read_text("utf-8")
    import vl_convert

    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    with suppress(Interruption), replacing(path) as draft:
        draft.write_text(script, encoding="utf-8")
    return script
