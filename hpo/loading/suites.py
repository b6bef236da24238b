"""From the name of a suite to the names of its objectives."""

from collections.abc import Mapping
from typing import Any

from hpo.loading import plugins
from hpo.loading.options import bind_options, parameters_of
from hpo.loading.registry import resolve


def expand_suite(name: str, options: Mapping[str, Any] | None = None) -> list[str]:
    """Return the names of a suite's objectives, or `name` alone if it is not a suite.

    A suite is a function in the entry-point group `hpo.suites`. It is given the options after the commas in `name`,
    and those of `options` that it takes.
    """
    if name.partition(",")[0].strip() not in plugins.registered("suites"):
        return [name]
    suite, _, title, inline = resolve("suites", name)
    taken = {key: _text(value) for key, value in (options or {}).items() if key in parameters_of(suite)}
    return list(suite(**bind_options(suite, taken | inline, title)))


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else str(value)
