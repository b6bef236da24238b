"""Optuna's tree-structured Parzen estimator."""

from optuna.samplers import TPESampler

from hpo.contracts import Problem
from hpo.strategies.options import count
from hpo.strategies.optuna_adapter import OptunaStrategy, seed


class TPE(OptunaStrategy):
    """Tree-structured Parzen estimator (Optuna), with Optuna's defaults.

    After `startup` random trials (10, or a third of a smaller budget), each proposal is the most promising
    of `candidates` draws.
    """

    def __init__(self, problem: Problem, startup: int | None = None, candidates: int = 24) -> None:
        if startup is None:
            startup = min(max(problem.expected_trials() // 3, 2), 10)
        sampler = TPESampler(
            n_startup_trials=count("startup", startup),
            n_ei_candidates=count("candidates", candidates),
            seed=seed(problem),
        )
        super().__init__(problem, sampler)
