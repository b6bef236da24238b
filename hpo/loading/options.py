"""Options of objectives and strategies: keyword arguments that may arrive as text."""

import ast
import contextlib
import dataclasses
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

from searchspaces.errors import UsageError, unknown

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "none"}


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Convert `["rows=3000"]` to `{"rows": "3000"}`."""
    options: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or not name:
            raise UsageError(f"Write an option as KEY=VALUE, not {assignment!r}.")
        if options.setdefault(name, value) != value:
            raise UsageError(f"The option {name!r} is given twice, as {options[name]!r} and {value!r}.")
    return options


def parameters_of(factory: Callable[..., Any], skip: int = 0) -> dict[str, inspect.Parameter]:
    """The options that `factory` takes, after its first `skip` parameters."""
    listed = list(inspect.signature(factory).parameters.values())[skip:]
    return {p.name: p for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def bind_options(factory: Callable[..., Any], options: Mapping[str, Any], owner: str, skip: int = 0) -> dict[str, Any]:
    """Check `options` against the signature of `factory`, and convert text to the annotated types."""
    parameters = parameters_of(factory, skip)
    open_ended = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(factory).parameters.values())
    hints = _hints(factory)
    bound = {}
    for name, value in options.items():
        if name not in parameters and not open_ended:
            raise unknown(f"{owner} option", name, parameters)
        kinds = _alternatives(hints.get(name, Any))
        if kinds == [Any] and name in parameters and isinstance(parameters[name].default, str):
            kinds = [str]
        for kind in kinds:
            with contextlib.suppress(ValueError, KeyError):
                bound[name] = _convert(value, kind)
                break
        else:
            wanted = " or ".join(_describe(kind) for kind in reversed(kinds))
            raise UsageError(f"The option {name!r} of {owner} must be {wanted}, not {value!r}.")
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in bound:
            raise UsageError(f"{owner} needs the option {name!r}.")
    return bound


def read_options(factory: Callable[..., Any], assignments: Iterable[str], owner: str) -> dict[str, Any]:
    """Turn `KEY=VALUE` texts into keyword arguments of `factory`. Error messages call it `owner`."""
    return bind_options(factory, parse_assignments(assignments), owner)


def _hints(factory: Any) -> dict[str, Any]:
    annotated = factory.__init__ if inspect.isclass(factory) and not dataclasses.is_dataclass(factory) else factory
    try:
        return typing.get_type_hints(annotated)
    except NameError:  # names imported only for the type checker
        return {}


def _alternatives(hint: Any) -> list[Any]:
    """The members of a union, in the order to try them: None first, plain text last."""
    kinds = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else [hint]
    return sorted(kinds, key=lambda kind: (kind is not type(None), kind is str))


def _describe(kind: Any) -> str:
    if typing.get_origin(kind) is Literal:
        return "one of " + ", ".join(map(str, typing.get_args(kind)))
    return _TYPE_NAMES.get(kind, "a list")


def _convert(value: Any, kind: Any) -> Any:
    """Convert `value` to the type `kind`. Raise ValueError or KeyError if that is not possible."""
    text = value.strip().lower() if isinstance(value, str) else None
    origin = typing.get_origin(kind)
    if origin is Literal:
        return {str(choice).lower(): choice for choice in typing.get_args(kind)}[str(value).lower()]
    if origin in (list, tuple, Sequence) and text is not None:
        return [_convert(item.strip(), typing.get_args(kind)[0]) for item in value.split(",") if item.strip()]
    if kind is bool:
        return _BOOLEANS[str(value).lower()]
    if kind is type(None) and (value is None or text == "none"):
        return None
    if kind in (int, float) and isinstance(value, str | Real) and not isinstance(value, bool):
        number = value if isinstance(value, Integral) else float(value)
        if kind is float or number % 1 == 0:
            return kind(number)
    if kind is str and isinstance(value, str | Integral):
        return str(value)
    if kind in _TYPE_NAMES:
        raise ValueError(value)
    if kind is Any and text is not None:
        with contextlib.suppress(ValueError, SyntaxError):
            return ast.literal_eval(value.capitalize() if text in ("true", "false", "none") else value)
    return value
