"""Which names the statements of a Python file define, change and use."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

CHANGING_METHODS = ("update", "append", "extend", "pop")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)


def syntax_of(path: Path) -> ast.Module | None:
    with suppress(OSError, SyntaxError, ValueError):
        return _parse(path.read_bytes())
    return None


@lru_cache(256)
def _parse(text: bytes) -> ast.Module:
    return without_docstrings_and_space(ast.parse(text))


def without_docstrings_and_space(tree: ast.Module) -> ast.Module:
    """Strip docstrings, and assignments to `space`, since a changed space is checked apart."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
                and not (isinstance(statement, ast.Assign) and names_set_by(statement) == {"space"})
            ]
    return tree


def nodes_in_scope(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope, without the insides of its definitions."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, DEFINITIONS):
            yield from nodes_in_scope(node)


@lru_cache(256)
def bindings_in(scope: ast.AST) -> dict[str, list[ast.AST]]:
    """For each name, the statements of this scope that define or change it, and the conditions around them."""
    bindings: dict[str, list[ast.AST]] = defaultdict(list)
    for node in nodes_in_scope(scope):
        if isinstance(node, ast.stmt) and (isinstance(node, DEFINITIONS) or not hasattr(node, "body")):
            for name in names_set_by(node):
                bindings[name].append(node)
        elif isinstance(node, ast.If | ast.While | ast.For | ast.With):
            header = getattr(node, "items", None) or [getattr(node, "test", None) or node.iter]  # type: ignore[union-attr]
            for name in names_set_by(node).union(
                *(names_set_by(s) for s in nodes_in_scope(node) if isinstance(s, ast.Expr))
            ):
                bindings[name] += header
    return dict(bindings)


def names_set_by(statement: ast.stmt) -> set[str]:
    """`a = 1`, `a["x"] = 1` and `a.update(x=1)` all set `a`, and so does a function with `global a`."""
    if isinstance(statement, DEFINITIONS):
        declared = (node.names for node in ast.walk(statement) if isinstance(node, ast.Global))
        return {getattr(statement, "name", "")}.union(*declared)
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    targets: list[Any] = [
        node for node in nodes_in_scope(statement) if isinstance(getattr(node, "ctx", None), ast.Store)
    ]
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and getattr(call.func, "attr", "") in CHANGING_METHODS:
        targets.append(call.func)
    names = set()
    for target in targets:
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            names.add(target.id)
    return names


def free_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    used = set().union(*map(free_names, ast.iter_child_nodes(node)))
    if isinstance(node, _FUNCTIONS):
        inner = list(nodes_in_scope(node))
        local = {part.arg for part in inner if isinstance(part, ast.arg)}
        local |= {part.id for part in inner if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
        local -= {name for part in inner if isinstance(part, ast.Global | ast.Nonlocal) for name in part.names}
        used = used - local | free_names(node.args)
    return used
