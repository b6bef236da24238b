"""Hyperparameter optimization with pluggable strategies, fair comparisons and exact repeatability."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from hpo.api import compare, optimize, resume
    from hpo.contracts import Budget, Problem, Proposal, Result, Strategy
    from hpo.environments import make_env
    from hpo.integrations.callbacks import lightgbm_callback, lightning_callback, xgboost_callback
    from hpo.integrations.command import Command
    from hpo.integrations.optuna import from_optuna
    from hpo.loading.models import load_model
    from hpo.loading.registry import load_objective
    from hpo.merging import merge
    from hpo.records.ledger import Trial
    from hpo.results.run import Run
    from hpo.results.study import Study, load_study
    from hpo.runner.scheduler import ObjectiveError
    from hpo.search import Search
    from hpo.search_cv import SearchCV
    from hpo.strategies.adapters.loop import loop_strategy
    from hpo.strategies.adapters.policy import policy_strategy
    from searchspaces.errors import UsageError
    from searchspaces.loops import RunningTrial, Stopped
    from searchspaces.optuna_view import optuna_objective
    from searchspaces.parameters import Categorical, Float, Int, Ordinal, Simplex
    from searchspaces.space import Space

__version__ = "0.1.0"

# Names load on first use, so that `import hpo` and the command line start at once.
_HOMES = {
    "hpo.api": ["compare", "optimize", "resume"],
    "hpo.contracts": ["Budget", "Problem", "Proposal", "Result", "Strategy"],
    "hpo.integrations.callbacks": ["lightgbm_callback", "lightning_callback", "xgboost_callback"],
    "hpo.integrations.command": ["Command"],
    "hpo.integrations.optuna": ["from_optuna"],
    "hpo.merging": ["merge"],
    "searchspaces.loops": ["RunningTrial", "Stopped"],
    "hpo.loading.models": ["load_model"],
    "hpo.loading.registry": ["load_objective"],
    "hpo.records.ledger": ["Trial"],
    "hpo.results.run": ["Run"],
    "hpo.results.study": ["Study", "load_study"],
    "hpo.runner.scheduler": ["ObjectiveError"],
    "hpo.search": ["Search"],
    "hpo.search_cv": ["SearchCV"],
    "hpo.environments": ["make_env"],
    "hpo.strategies.adapters.loop": ["loop_strategy"],
    "hpo.strategies.adapters.policy": ["policy_strategy"],
    "searchspaces.errors": ["UsageError"],
    "searchspaces.optuna_view": ["optuna_objective"],
    "searchspaces.parameters": ["Categorical", "Float", "Int", "Ordinal", "Simplex"],
    "searchspaces.space": ["Space"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(module), name)
            return globals()[name]
    raise AttributeError(f"module 'hpo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


@wrapt.when_imported("gymnasium")
def _register_environments(gymnasium: Any) -> None:
    plugins = import_module("hpo.loading.plugins")
    for name in plugins.registered("objectives") | plugins.registered("suites"):
        gymnasium.register(f"hpo/{name}-v0", "hpo.environments:make_env", kwargs={"objective": name})
