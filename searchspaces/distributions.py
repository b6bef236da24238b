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
    storable = all(choice is None or isinstance(choice, int | float | str) for choice in parameter.choices)
    distinct = storable and len(set(parameter.choices)) == parameter.size
    return not distinct or (ordered and isinstance(parameter, Ordinal))


def distributions(space: Space, ordered: bool = True) -> dict[str, BaseDistribution]:
    found: dict[str, BaseDistribution] = {}
    for name, parameter in space.items():
        if isinstance(parameter, Float):
            found[name] = FloatDistribution(parameter.low, parameter.high, log=parameter.log, step=parameter.step)
        elif isinstance(parameter, Int):
            found[name] = IntDistribution(parameter.low, parameter.high, log=parameter.log, step=parameter.step)
        elif isinstance(parameter, Simplex):
            found |= {f"{name}:{axis}": FloatDistribution(0, 1) for axis in range(parameter.dimensions)}
        elif not _by_index(parameter, ordered):
            found[name] = CategoricalDistribution(parameter.choices)
        elif isinstance(parameter, Ordinal):
            found[f"{name}:index"] = IntDistribution(0, parameter.size - 1)
        else:
            found[f"{name}:index"] = CategoricalDistribution(range(parameter.size))
    return found


def to_config(space: Space, params: Mapping[str, Any]) -> Config:
    """Convert an Optuna trial's parameters to a configuration."""
    config: Config = {}
    for name, parameter in space.items():
        if isinstance(parameter, Simplex):
            config[name] = parameter.decode([params[f"{name}:{axis}"] for axis in range(parameter.dimensions)])
        elif isinstance(parameter, Float):
            config[name] = parameter.pack(min(max(params[name], parameter.low), parameter.high))
        elif name in params:
            config[name] = params[name]
        else:
            config[name] = parameter.unpack(params[f"{name}:index"])
    return space.repair(config)


def to_params(space: Space, config: Config, ordered: bool = True) -> dict[str, Any]:
    """Convert a configuration's active parameters to Optuna's."""
    params: dict[str, Any] = {}
    for name in config:
        parameter = space[name]
        if isinstance(parameter, Simplex):
            params |= {f"{name}:{axis}": u for axis, u in enumerate(parameter.encode(config[name]))}
        elif _by_index(parameter, ordered):
            params[f"{name}:index"] = parameter.pack(config[name])
        else:
            params[name] = config[name]
    return params
