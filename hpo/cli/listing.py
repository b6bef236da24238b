"""`hpo list`. Describing a plugin means importing it, so descriptions are cached until its files change.

Those of the built-ins come with the package. After changing one, run `python -m hpo.cli.listing`.
"""

import contextlib
import inspect
import json
import shutil
import textwrap
from argparse import Namespace
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from hpo.loading import plugins
from hpo.store.cache import cache_folder
from hpo.store.files import replacing
from searchspaces.errors import UsageError

BUILT_IN = Path(__file__).with_name("built_in.json")
_TITLES: dict[plugins.Kind, str] = {
    "strategies": "Strategies (-s NAME,KEY=VALUE)",
    "objectives": "Objectives (--set KEY=VALUE)",
}


def show(arguments: Namespace) -> None:
    path = cache_folder() / "listing.json"
    cached = {}
    with contextlib.suppress(OSError, ValueError):
        cached = json.loads(path.read_bytes())
    built_in = json.loads(BUILT_IN.read_bytes())
    current = {}
    for kind, title in _TITLES.items():
        print(title)
        for name in plugins.registered(kind):
            try:
                entry = plugins.find(kind, name)
                if entry.value in built_in:
                    _print(name, *built_in[entry.value])
                    continue
                key = f"{entry.value} in {entry.dist and entry.dist.locate_file('')}"
                current[key] = cached[key] if key in cached and _is_fresh(cached[key]) else _describe(kind, entry)
                _print(name, current[key]["summary"], current[key]["options"])
            except UsageError as error:
                _print(name, f"Broken: {error}", "")
        print()
    print("Suites (one name for many objectives)")
    print("  " + ", ".join(plugins.registered("suites")) + "\n")
    print("Data sets (--data NAME, or the path of any table)")
    print("  " + ", ".join(plugins.registered("datasets")))
    if current != cached:
        with contextlib.suppress(UsageError), replacing(path) as draft:
            draft.write_text(json.dumps(current))


def _is_fresh(description: dict[str, Any]) -> bool:
    return all(Path(f).exists() and Path(f).stat().st_mtime_ns == then for f, then in description["files"].items())


def _describe(kind: plugins.Kind, entry: EntryPoint) -> dict[str, Any]:
    found = plugins.load(entry)
    options = plugins.options_of(kind, found)
    modules = [inspect.getmodule(part) for part in (found, *getattr(found, "__mro__", ()))]
    files = [file for module in modules if (file := getattr(module, "__file__", None))]
    return {
        "summary": inspect.cleandoc(found.__doc__ or "").partition("\n")[0],
        "options": " ".join(
            name if p.default in (p.empty, None, (), "") else f"{name}={_default_text(p.default)}"
            for name, p in options.items()
        ),
        "files": {file: Path(file).stat().st_mtime_ns for file in files if Path(file).exists()},
    }


def _default_text(default: Any) -> str:
    return default.__name__.lower() if isinstance(default, type) else str(default)


def _print(name: str, summary: str, options: str) -> None:
    width = min(shutil.get_terminal_size((120, 24)).columns, 120)
    indent = " " * 15
    print(textwrap.fill(summary or ".", width, initial_indent=f"  {name:12} ", subsequent_indent=indent))
    if options:
        print(textwrap.fill(f"[{options}]", width, initial_indent=indent, subsequent_indent=indent + " "))


def describe_built_ins() -> dict[str, list[str]]:
    entries = [(kind, claims[0]) for kind in _TITLES for claims in plugins.registered(kind).values()]
    own = {e.value: _describe(kind, e) for kind, e in entries if e.dist and e.dist.name == "hpo-arena"}
    return {target: [found["summary"], found["options"]] for target, found in own.items()}


if __name__ == "__main__":
    BUILT_IN.write_text(json.dumps(describe_built_ins(), indent=1) + "\n")
