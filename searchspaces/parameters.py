"""Parameter types, and how each maps to and from the unit cube.

Uniform coordinates decode to a uniform draw (log-uniform with `log=True`). A constant takes no coordinate.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from searchspaces.errors import UsageError

MAX_INT = 2**53  # beyond this a float coordinate cannot tell neighbours apart
_GRID_TOLERANCE = 1e-6  # of a step
_MUTABLE = frozenset({list, set, dict})


@dataclass(frozen=True)
class Conditional:
    """A parameter together with its condition, as `when` returns it."""

    parameter: Any
    values: Mapping[str, Any]


@dataclass(frozen=True)
class _BaseParameter:
    """What all parameter types have in common.

    Each has `dimensions`, its number of coordinates in the unit cube, and `size`, its number of values. `decode` and
    `encode` convert between coordinates and a value. `pack` and `unpack` convert between a value and its part of a
    configuration's key. `pack` raises `ValueError` or `TypeError` for a value that the parameter does not have.
    """

    default: Any = field(default=..., kw_only=True, repr=False)

    @property
    def has_default(self) -> bool:
        return self.default is not ...

    def when(self, /, **values: Any) -> Conditional:
        """Make this parameter conditional. Where the condition fails, it is absent from the configuration.

        Args:
            **values: For each earlier parameter of the space, the value that it must have, or a list of values.

        Returns:
            The conditional parameter, to give to `Space`.

        Example:
            >>> import hpo
            >>> space = hpo.Space(model=hpo.Categorical(["tree", "svm"]), depth=hpo.Int(1, 9).when(model="tree"))
            >>> space.decode([0.0, 1.0]), space.decode([1.0, 1.0])
            ({'model': 'tree', 'depth': 9}, {'model': 'svm'})
        """
        return Conditional(self, values)


def _from_unit(u: float, low: float, high: float, log: bool) -> float:
    if log:
        return math.exp((1.0 - u) * math.log(low) + u * math.log(high))
    return (1.0 - u) * low + u * high


def _to_unit(value: float, low: float, high: float, log: bool) -> float:
    if log:
        value = math.log(value)
        low = math.log(low)
        high = math.log(high)
    return (value - low) / (high - low)


def _check_range(parameter: "Float | Int") -> None:
    if parameter.low > parameter.high:
        raise UsageError(f"{parameter}: low is above high. Swap them.")
    if parameter.log and parameter.low <= 0:
        raise UsageError(f"{parameter}: a log range cannot reach 0. Make low positive, or drop log=True.")


def _check_step(parameter: "Float | Int") -> None:
    if not isinstance(parameter.step, Real) or not 0 < parameter.step < math.inf:
        raise UsageError(f"{parameter}: step must be a number above 0.")
    if parameter.log:
        raise UsageError(f"{parameter}: a range has either log=True or a step. For uneven steps, use Ordinal.")


@dataclass(frozen=True)
class Float(_BaseParameter):
    """A real number in a range.

    Args:
        low: The lowest value.
        high: The highest value.
        log: Whether to search on a logarithmic scale. Then `low` must be above 0.
        step: If given, the values are `low`, `low + step` and so on, up to `high`. It cannot be used with `log`.
        default: A value that is known to be good. It is tried first, and `auto` expects good values near it.

    Raises:
        UsageError: If the range is empty or not finite.

    Example:
        >>> import hpo
        >>> space = hpo.Space(rate=hpo.Float(1e-5, 1e-1, log=True), dropout=hpo.Float(0, 0.5, step=0.1))
        >>> space.decode([1.0, 0.6])
        {'rate': 0.1, 'dropout': 0.3}
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(end, Real) and math.isfinite(end) for end in (self.low, self.high)):
            raise UsageError(f"{self}: low and high must be finite numbers.")
        _check_range(self)
        object.__setattr__(self, "low", float(self.low))
        object.__setattr__(self, "high", float(self.high))
        if self.step is not None:
            _check_step(self)
            object.__setattr__(self, "step", float(self.step))
            if (steps := (self.high - self.low) / self.step) > MAX_INT:
                raise UsageError(f"{self}: the step is too small for this range. Drop it.")
            object.__setattr__(self, "high", self.value_at(math.floor(steps + _GRID_TOLERANCE)))

    @property
    def dimensions(self) -> int:
        return int(self.low < self.high)

    @property
    def size(self) -> float:
        if self.step:
            return round((self.high - self.low) / self.step) + 1
        return math.inf if self.dimensions else 1

    def value_at(self, index: int) -> float:
        """Return the value after `index` steps. The arithmetic is decimal, so three steps of 0.1 give 0.3."""
        return float(Decimal(repr(self.low)) + index * Decimal(repr(self.step or 0)))

    def decode(self, u: Sequence[float]) -> float:
        if not u or u[0] <= 0.0:
            return self.low
        if u[0] >= 1.0:
            return self.high
        if self.step:
            return self.value_at(int(u[0] * self.size))
        return min(max(_from_unit(u[0], self.low, self.high, self.log), self.low), self.high)

    def encode(self, value: float) -> list[float]:
        margin = (self.step or 0) / 2
        return [_to_unit(value, self.low - margin, self.high + margin, self.log)] if self.dimensions else []

    def pack(self, value: Any) -> float:
        if self.step and math.isfinite(steps := (value - self.low) / self.step):
            if abs(steps - round(steps)) > _GRID_TOLERANCE:
                raise ValueError
            value = self.value_at(round(steps))
        if not self.low <= value <= self.high:
            raise ValueError
        return float(value) + 0.0  # -0.0 and 0.0 are one configuration

    def unpack(self, packed: float) -> float:
        return packed


@dataclass(frozen=True)
class Int(_BaseParameter):
    """A whole number in a range that includes both ends.

    Args:
        low: The lowest value.
        high: The highest value.
        log: Whether to search on a logarithmic scale. Then `low` must be above 0.
        step: The values are `low`, `low + step` and so on, up to `high`. With `log`, it must be 1.
        default: A value that is known to be good. It is tried first, and `auto` expects good values near it.

    Raises:
        UsageError: If the range is empty, or an argument is not a whole number.

    Example:
        >>> import hpo
        >>> hpo.Space(layers=hpo.Int(1, 5), units=hpo.Int(32, 256, step=32)).decode([0.5, 1.0])
        {'layers': 3, 'units': 256}
    """

    low: int
    high: int
    log: bool = False
    step: int = 1

    def __post_init__(self) -> None:
        for name in ("low", "high", "step"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and abs(value) <= MAX_INT and value % 1 == 0):  # type: ignore[operator]
                raise UsageError(f"{self}: low, high and step must be whole numbers within +-2**53.")
            object.__setattr__(self, name, int(value))  # type: ignore[call-overload]
        _check_range(self)
        if self.step != 1:
            _check_step(self)
            object.__setattr__(self, "high", self.high - (self.high - self.low) % self.step)

    @property
    def dimensions(self) -> int:
        return int(self.low < self.high)

    @property
    def size(self) -> int:
        return (self.high - self.low) // self.step + 1

    def value_at(self, index: int) -> int:
        return self.low + index * self.step

    def decode(self, u: Sequence[float]) -> int:
        if not u:
            return self.low
        if self.step > 1:
            value = self.value_at(int(u[0] * self.size))
        else:  # half a unit on each side gives the end values their full share
            value = math.floor(_from_unit(u[0], self.low - 0.5, self.high + 0.5, self.log) + 0.5)
        if value < self.low:
            return self.low
        return self.high if value > self.high else value

    def encode(self, value: int) -> list[float]:
        margin = self.step / 2
        return [_to_unit(value, self.low - margin, self.high + margin, self.log)] if self.dimensions else []

    def pack(self, value: Any) -> int:
        if not self.low <= value <= self.high or (value - self.low) % self.step:
            raise ValueError
        return int(value)

    def unpack(self, packed: int) -> int:
        return packed


def _copy_containers(value: Any) -> Any:
    """Copy the lists, dicts and sets in `value`, so that a trial that changes them affects no other."""
    if type(value) is dict:
        return {key: _copy_containers(item) for key, item in value.items()}
    return type(value)(map(_copy_containers, value)) if type(value) in _MUTABLE else value


def _same(a: Any, b: Any) -> bool:
    """Equality that keeps True apart from 1, and 1 from 1.0: they often mean different things to a model."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, dict):
        return _same(set(a), set(b)) and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, set | frozenset):
        return a == b and all(any(_same(item, other) for other in b) for item in a)
    return (a == b) is True


def _is_numpy_scalar(value: Any) -> bool:
    return type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()


def _holds_parameter(value: Any) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(_holds_parameter, value))
    return isinstance(value, _BaseParameter | Conditional)


@dataclass(frozen=True)
class Choice(_BaseParameter):
    """One of a list of values. Use `Ordinal` or `Categorical`."""

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.choices, str | set | frozenset) or not hasattr(self.choices, "__iter__"):
            raise UsageError(f"{self}: give the choices as a list.")
        choices = tuple(choice.item() if _is_numpy_scalar(choice) else choice for choice in self.choices)
        if not choices:
            raise UsageError(f"{self}: give at least one choice.")
        if _holds_parameter(choices):
            raise UsageError(
                f"{self}: a choice cannot hold a parameter. Give it a name of its own in the space, with a "
                "condition, such as depth=Int(1, 9).when(model='tree')."
            )
        object.__setattr__(self, "choices", choices)
        seen: dict[str, list[Any]] = {}
        for choice in choices:
            alike = seen.setdefault(repr(choice), [])
            if any(_same(choice, other) for other in alike):
                raise UsageError(f"{self}: {choice!r} is listed twice.")
            alike.append(choice)

    @property
    def dimensions(self) -> int:
        return int(self.size > 1)

    @property
    def size(self) -> int:
        return len(self.choices)

    def value_at(self, index: int) -> Any:
        return self.unpack(index)

    @cached_property
    def _index_by_id(self) -> dict[int, int]:
        """Each choice's index by its `id`, to avoid a search. After unpickling, `pack` falls back on one."""
        return {id(choice): index for index, choice in enumerate(self.choices)}

    def decode(self, u: Sequence[float]) -> Any:
        size = len(self.choices)
        index = int(u[0] * size) if u else 0
        return self.unpack(index if index < size else size - 1)

    def encode(self, value: Any) -> list[float]:
        return [(self.pack(value) + 0.5) / self.size] if self.dimensions else []

    def pack(self, value: Any) -> int:
        if (index := self._index_by_id.get(id(value))) is not None and self.choices[index] is value:
            return index
        for index, choice in enumerate(self.choices):
            if _same(value, choice):
                return index
        return self.choices.index(value)

    def unpack(self, packed: int) -> Any:
        choice = self.choices[packed]
        return _copy_containers(choice) if type(choice) in _MUTABLE else choice


class Ordinal(Choice):
    """One of a list of ordered values. Strategies assume that neighbouring values score alike.

    Args:
        choices: The values, in their order.
        default: A value that is known to be good. It is tried first, and `auto` expects good values near it.

    Raises:
        UsageError: If the list is empty, repeats a value or holds a parameter.

    Example:
        >>> import hpo
        >>> hpo.Space(batch_size=hpo.Ordinal([16, 64, 256])).decode([0.5])
        {'batch_size': 64}
    """


class Categorical(Choice):
    """One of a list of values that have no order.

    Args:
        choices: The values. They may be any objects, and each trial gets its own copy.
        default: A value that is known to be good. It is tried first, and `auto` expects good values near it.

    Raises:
        UsageError: If the list is empty, repeats a value or holds a parameter.

    Example:
        >>> import hpo
        >>> hpo.Space(optimizer=hpo.Categorical(["adam", "sgd"])).decode([0.0])
        {'optimizer': 'adam'}
    """


@dataclass(frozen=True)
class Simplex(_BaseParameter):
    """A tuple of non-negative numbers that sum to 1, such as the weights of a mixture.

    It is encoded by stick-breaking, so uniform coordinates give a uniform point of the simplex.

    Args:
        weights: How many numbers the tuple has.
        default: A value that is known to be good. It is tried first, and `auto` expects good values near it.

    Example:
        >>> import hpo
        >>> hpo.Space(mix=hpo.Simplex(3)).decode([0.75, 0.5])
        {'mix': (0.5, 0.25, 0.25)}
    """

    weights: int

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Integral) or self.weights < 1:
            raise UsageError(f"{self}: the number of weights must be a whole number, 1 or more.")
        object.__setattr__(self, "weights", int(self.weights))

    @property
    def dimensions(self) -> int:
        return self.weights - 1

    @property
    def size(self) -> float:
        return math.inf if self.dimensions else 1

    def decode(self, u: Sequence[float]) -> tuple[float, ...]:
        # With k weights still to follow, a uniform simplex gives this one a Beta(1, k) share of the rest.
        rest = 1.0
        weights = []
        for index, coordinate in enumerate(u):
            weights.append(rest * (1 - (1 - coordinate) ** (1 / (self.dimensions - index))))
            rest -= weights[-1]
        return (*weights, rest)

    def encode(self, value: Sequence[float]) -> list[float]:
        u = []
        for index in range(self.dimensions):
            rest = sum(value[index:])
            u.append(1 - (1 - value[index] / rest) ** (self.dimensions - index) if rest else 0.5)
        return u

    def pack(self, value: Any) -> tuple[float, ...]:
        if len(value) != self.weights or min(value) < 0 or not abs(sum(value) - 1) < 1e-6:
            raise ValueError
        return tuple(float(weight) + 0.0 for weight in value)

    def unpack(self, packed: Sequence[float]) -> tuple[float, ...]:
        return tuple(packed)


Parameter = Float | Int | Choice | Simplex


def values_of(parameter: Parameter) -> list[Any]:
    """Return every value of a parameter whose `size` is finite, in order."""
    if isinstance(parameter, Simplex):
        return [parameter.decode([])]
    return [parameter.value_at(index) for index in range(int(parameter.size))]
