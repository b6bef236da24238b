"""Optuna's Gaussian-process sampler."""

import warnings

from optuna.samplers import GPSampler

from hpo.contracts import Problem, Proposal
from hpo.strategies.adapters.optuna import OptunaStrategy, seed, startup_trials


class GP(OptunaStrategy):
    """Bayesian optimization with a Gaussian process (Optuna), with Optuna's defaults.

    It begins with `startup` random trials: 10, or a third of a smaller budget.
    """

    def __init__(self, problem: Problem, startup: int | None = None) -> None:
        super().__init__(problem, GPSampler(n_startup_trials=startup_trials(problem, startup), seed=seed(problem)))

    def ask(self) -> Proposal | None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Clip non-finite values")  # failures, which it rightly ranks worst
            return super().ask()
