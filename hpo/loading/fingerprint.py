"""Hashes of the user's own code that an objective or a strategy uses. Comments and layout do not affect them.

Code in a file is read as syntax: a definition, the statements that give values to the names that it uses, and the
user's modules that those import. So a script may change its budget or what it prints. A notebook has no file, so
there the live functions and plain values are followed instead.
"""

import ast
import inspect
import sys
import sysconfig
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dis import get_instructions
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from hpo.integrations.command import Command
from hpo.loading.syntax import (
    CHANGING_METHODS,
    DEFINITIONS,
    bindings_in,
    free_names,
    names_set_by,
    nodes_in_scope,
    syntax_of,
    without_docstrings_and_space,
)

NOTEBOOK = "the notebook"
_SCRIPT_SUFFIXES = {".sh", ".bash", ".r", ".jl", ".js", ".rb", ".pl", ".lua", ".m", ".ps1", ".bat"}
_NOT_OWN = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_NOT_OWN += [Path(__file__).resolve().parents[2] / package for package in ("hpo", "searchspaces", "objectives")]
_MAX_DEPTH = 3
"""How far to look for code inside objects that hold other objects."""


def is_own_file(path: Path) -> bool:
    """Whether no package manager installed this file."""
    return not {"site-packages", "dist-packages"} & set(path.parts) and not any(map(path.is_relative_to, _NOT_OWN))


def fingerprint(code: Any, latest: bool = False) -> dict[str, str]:
    """A hash for each definition or variable, under a name such as `loss in tune.py`.

    With `latest`, a notebook's definition stands for the one that now has its name.
    """
    collector = _CodeCollector(latest)
    collector.follow_value(code)
    return {name: sha256("\n".join(sorted(texts)).encode()).hexdigest()[:16] for name, texts in collector.texts.items()}


def changed_parts(stored: dict[str, str], current: dict[str, str]) -> list[str]:
    """Name the parts whose hashes differ. A part that is new or gone shows as a change in the one that uses it."""
    if stored and current and not stored.keys() & current.keys():
        return [f"{next(iter(stored))}, in place of which there is {next(iter(current))}"]
    return [name for name in stored if current.get(name, stored[name]) != stored[name]]


def latest_version(code: Any) -> Any:
    """The function or class of the running script or notebook that has the name of `code`, or else `code`."""
    found: Any = sys.modules["__main__"] if getattr(code, "__module__", None) == "__main__" else None
    for name in getattr(code, "__qualname__", "?").split("."):
        found = getattr(found, name, None)
    return found if type(found) is type(code) else code


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has yet to be set
            values[name] = cell.cell_contents
    return values


def bytecode_text(code: CodeType) -> str:
    constants: list[Any] = []
    for part in code.co_consts:
        if isinstance(part, CodeType):
            constants.append(bytecode_text(part))
        elif type(part) is frozenset:
            constants.append(sorted(map(repr, part)))
        else:
            constants.append(part)
    return repr((code.co_code, code.co_names, constants))


class _CodeCollector:
    def __init__(self, latest: bool) -> None:
        self.texts: dict[str, set[str]] = defaultdict(set)
        self._latest = latest
        self._seen: dict[object, object] = {}  # it holds what it has seen, so that no id is used twice

    def _is_new(self, thing: object) -> bool:
        key = thing if isinstance(thing, Path) else id(thing)
        new = key not in self._seen
        self._seen[key] = thing
        return new

    def follow_value(self, value: Any, depth: int = 0) -> None:
        if not self._is_new(value) or depth > _MAX_DEPTH:
            return
        held: Sequence[Any] = []
        if isinstance(value, FunctionType):
            self._follow_function(value)
            held = list(closure_of(value).values())
        elif isinstance(value, type):
            for base in value.__mro__:
                self._follow_class(base)
        elif isinstance(value, ModuleType):
            self._follow_file(_own_path(getattr(value, "__file__", None)))
        elif isinstance(value, Command):
            self._follow_command(value.arguments)
        elif isinstance(value, partial):
            held = [value.func, *value.args, *value.keywords.values()]
        elif inspect.ismethod(value):
            held = [value.__func__, value.__self__]
        elif callable(value) or type(value).__module__ == "__main__" or _file_of(type(value)):
            held = [type(value), *getattr(value, "__dict__", {}).values()]
        for part in held:
            self.follow_value(part, depth if isinstance(part, type | FunctionType) else depth + 1)

    def _follow_command(self, arguments: list[str]) -> None:
        for before, argument in zip(["", *arguments], arguments, strict=False):
            with suppress(OSError, ValueError):  # most arguments are not files
                path = Path(argument)
                if before == "-m":
                    self._follow_file(_module_file(argument, [Path.cwd()]), as_script=True)
                elif path.suffix == ".py":
                    self._follow_file(_own_path(argument), as_script=True)
                elif path.suffix.lower() in _SCRIPT_SUFFIXES:
                    lines = [line.split() for line in path.read_text(errors="replace").splitlines()]
                    self.texts[path.name].add(repr([words for words in lines if words and words[0][0] != "#"]))

    def _follow_class(self, kind: type) -> None:
        if path := _file_of(kind):
            self._follow_definition(path, kind.__qualname__)
        elif kind.__module__ == "__main__":
            for name, member in vars(latest_version(kind) if self._latest else kind).items():
                unwrapped = getattr(member, "__func__", getattr(member, "fget", member))  # of a method or a property
                self._follow_live(f"{kind.__name__}.{name}", unwrapped)

    def _follow_function(self, function: FunctionType) -> None:
        code = function.__code__
        if path := _own_path(code.co_filename):
            self._follow_definition(path, code.co_qualname)
        elif function.__module__ == "__main__" and "__file__" not in function.__globals__:
            function = latest_version(function) if self._latest else function
            name = f"{function.__qualname__} in {NOTEBOOK}"
            try:
                self.texts[name].add(
                    ast.unparse(without_docstrings_and_space(ast.parse(textwrap.dedent(inspect.getsource(function)))))
                )
            except (OSError, SyntaxError):
                self.texts[name].add(bytecode_text(function.__code__))
            for used in _global_names(function.__code__) & function.__globals__.keys():
                self._follow_live(used, function.__globals__[used])

    def _follow_live(self, name: str, value: Any) -> None:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            self.texts[f"{name} in {NOTEBOOK}"].add(f"{value.shape} {xxh3_64_hexdigest(value.tobytes())}")
        elif not _is_constant(value):
            self.follow_value(value)
        elif not name.endswith("__"):
            self.texts[f"{name} in {NOTEBOOK}"].add(repr(value))

    def _follow_definition(self, path: Path, qualified_name: str) -> None:
        candidates: list[list[ast.AST]] = [[tree]] if (tree := syntax_of(path)) else []
        for name in qualified_name.replace(".<locals>", "").split("."):
            candidates = [
                [*scopes, node]
                for scopes in candidates
                for node in nodes_in_scope(scopes[-1])
                if isinstance(node, DEFINITIONS) and getattr(node, "name", "<lambda>") == name
            ]
        for *scopes, node in candidates:
            self._follow_node(path, qualified_name.rpartition(".")[2], node, scopes)

    def _follow_node(self, path: Path, name: str, node: ast.AST, scopes: list[ast.AST]) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self._follow_import(path, node, name)
        elif self._is_new(node):
            name = getattr(node, "name", name)
            self.texts[f"{name} in {path.name}"].add(ast.unparse(node))
            for inner in ast.walk(node):
                if isinstance(inner, ast.Import | ast.ImportFrom):
                    self._follow_import(path, inner, None)
            for used in sorted(free_names(node) - {"space"}):
                self._follow_name(path, used, scopes)

    def _follow_name(self, path: Path, name: str, scopes: list[ast.AST]) -> None:
        for depth in range(len(scopes), 0, -1):
            bindings = bindings_in(scopes[depth - 1])
            if statements := bindings.get(name) or bindings.get("*"):
                for statement in statements:
                    self._follow_node(path, name, statement, scopes[:depth])
                return

    def _follow_import(self, path: Path, node: ast.Import | ast.ImportFrom, wanted: str | None) -> None:
        level = getattr(node, "level", 0)
        folders = [path.parents[level - 1]] if level else [path.parent, *map(Path, sys.path)]
        for alias in node.names:
            if wanted not in (None, alias.asname or alias.name.partition(".")[0]) and alias.name != "*":
                continue
            package = getattr(node, "module", None) or ""
            if module := _module_file(f"{package}.{alias.name}".lstrip("."), folders, relative=bool(level)):
                self._follow_file(module)
            elif isinstance(node, ast.ImportFrom):
                parent = _module_file(package, folders, relative=bool(level))
                name = str(wanted) if alias.name == "*" else alias.name
                if parent and self._is_new(parent / name) and (tree := syntax_of(parent)):
                    self._follow_name(parent, name, [tree])

    def _follow_file(self, path: Path | None, as_script: bool = False) -> None:
        if path and self._is_new(path) and (tree := syntax_of(path)):
            for statement in tree.body:
                if isinstance(statement, ast.Import | ast.ImportFrom):
                    self._follow_import(path, statement, None)
                elif as_script or not (isinstance(statement, ast.If) and "__name__" in free_names(statement.test)):
                    names = set() if hasattr(statement, "body") else names_set_by(statement)
                    self._follow_node(path, min(names, default="the top-level code"), statement, [tree])


def _own_path(name: str | None) -> Path | None:
    with suppress(OSError):
        if name and name.endswith(".py") and (path := Path(name).resolve()).is_file() and is_own_file(path):
            return path
    return None


def _file_of(kind: type) -> Path | None:
    """A class that was unpickled has left its script's `__main__`, but its methods know their file."""
    files = [member.__code__.co_filename for member in vars(kind).values() if isinstance(member, FunctionType)]
    files.append(getattr(sys.modules.get(kind.__module__), "__file__", ""))
    return next(filter(None, map(_own_path, files)), None)


def _module_file(name: str, folders: list[Path], relative: bool = False) -> Path | None:
    if not relative and name in sys.modules:
        return _own_path(getattr(sys.modules[name], "__file__", None))
    places = [folder.joinpath(*name.split(".")) for folder in folders]
    files = [file for place in places for file in (f"{place}.py", f"{place}/__init__.py")]
    return next(filter(None, map(_own_path, files)), None)


def _global_names(code: CodeType) -> set[str]:
    """The globals that `code` reads and does not change, since one that it changes is state rather than a setting."""
    read, changed = set(), set()
    for instruction, following in pairwise(get_instructions(code)):
        if instruction.opname == "LOAD_GLOBAL":
            read.add(instruction.argval)
        if instruction.opname == "STORE_GLOBAL" or following.argval in CHANGING_METHODS:
            changed.add(str(instruction.argval))
    nested = [_global_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return read.union(*nested) - changed


def _is_constant(value: Any) -> bool:
    if type(value) is dict:
        value = list(value.items())
    if type(value) in (tuple, list):
        return bool(value) and all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)
