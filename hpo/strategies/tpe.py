"""Optuna's tree-structured Parzen estimator."""

from optuna.samplers import TPESampler

from hpo.contracts import Problem
from hpo.strategies.adapters.optuna import OptunaStrategy, seed, startup_trials
from hpo.strategies.options import count


class TPE(OptunaStrategy):
    """Tree-structured Parzen estimator (Optuna), with Optuna's defaults.

    After `startup` random trials (10, or a third of a smaller budget), each proposal is the most promising
    of `candidates` draws.
    """

    def __init__(self, problem: Problem, startup: int | None = None, candidates: int = 24) -> None:
        sampler = TPESampler(
            n_startup_trials=startup_trials(problem, startup),
            n_ei_candidates=count("candidates", candidates),
            seed=seed(problem),
        )
        super().__init__(problem, sampler)
