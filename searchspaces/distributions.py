"""A space as Optuna distributions.

An `Ordinal` becomes an integer index, `name:index`, so that a sampler sees its order; with `ordered=False`
it is a choice among its own values. A `Simplex` becomes its coordinates in the unit cube, `name:0` and on.
"""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from searchspaces.parameters import Choice, Float, Int, Ordinal, Parameter, Simplex
from searchspaces.space import Config, Space


def _by_index(parameter: Parameter, ordered: bool) -> bool:
    if not isinstance(parameter, Choice):
        return False
    # Optuna holds only plain values, and takes 1, 1.0 and True for the same one.
    plain = all(choice is None or isinstance(choice, int | float | str) for choice in parameter.choices)
    distinct = plain and len(set(parameter.choices)) == parameter.size
    return not distinct or (ordered and isinstance(parameter, Ordinal))


def distributions(space: Space, ordered: bool = True) -> dict[str, BaseDistribution]:
    found: dict[str, BaseDistribution] = {}
    for name, p in space.items():
        if isinstance(p, Float):
            found[name] = FloatDistribution(p.low, p.high, log=p.log, step=p.step)
        elif isinstance(p, Int):
            found[name] = IntDistribution(p.low, p.high, log=p.log, step=p.step)
        elif isinstance(p, Simplex):
            found |= {f"{name}:{axis}": FloatDistribution(0, 1) for axis in range(p.dimensions)}
        elif not _by_index(p, ordered):
            found[name] = CategoricalDistribution(p.choices)
        elif isinstance(p, Ordinal):
            found[f"{name}:index"] = IntDistribution(0, p.size - 1)
        else:
            found[f"{name}:index"] = CategoricalDistribution(range(p.size))
    return found


def to_config(space: Space, params: Mapping[str, Any]) -> Config:
    """The configuration that an Optuna trial's parameters stand for."""
    config: Config = {}
    for name, p in space.items():
        if isinstance(p, Simplex):
            config[name] = p.decode([params[f"{name}:{axis}"] for axis in range(p.dimensions)])
        elif name in params:
            config[name] = p.pack(min(max(params[name], p.low), p.high)) if isinstance(p, Float) else params[name]
        else:
            config[name] = p.unpack(params[f"{name}:index"])
    return space.settle(config)


def to_params(space: Space, config: Config, ordered: bool = True) -> dict[str, Any]:
    """The Optuna parameters that stand for a configuration's active parameters."""
    params: dict[str, Any] = {}
    for name in config:
        p = space[name]
        if isinstance(p, Simplex):
            params |= {f"{name}:{axis}": u for axis, u in enumerate(p.encode(config[name]))}
        elif _by_index(p, ordered):
            params[f"{name}:index"] = p.pack(config[name])
        else:
            params[name] = config[name]
    return params
