"""Any Optuna sampler as a strategy."""

import inspect
from typing import Any

import optuna
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.distributions import distributions, to_config, to_params


class OptunaStrategy:
    """Drives `sampler` through ask and tell on a study in memory. Seed the sampler with `seed(problem)`.

    A failure is told as an infinite loss: samplers ignore failed trials, and so keep returning to them.
    """

    def __init__(self, problem: Problem, sampler: BaseSampler) -> None:
        self._space, self._distributions = problem.space, distributions(problem.space)
        self._novelty, self.several_goals = Novelty(problem), not isinstance(sampler, optuna.samplers.CmaEsSampler)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            self.study = optuna.create_study(sampler=sampler, study_name="run", directions=["minimize"] * problem.goals)
        finally:
            optuna.logging.set_verbosity(verbosity)
        # A sampler that has run out calls this, which Optuna allows only inside its own loop.
        self.study.stop = self._stop  # type: ignore[method-assign]
        self._stopped = False

    def ask(self) -> Proposal | None:
        if self._stopped:
            return None
        trial = self.study.ask(self._distributions)
        config = to_config(self._space, trial.params)
        if not self._novelty.claim(config):
            _, config = self._novelty.near(self._space.encode(config))
            self.study.tell(trial, state=TrialState.FAIL)
            self.study.enqueue_trial(to_params(self._space, config))
            trial = self.study.ask(self._distributions)
        return Proposal(config, tag=trial.number)

    def tell(self, result: Result) -> None:
        self.study.tell(result.tag, list(result.goal_losses) or result.loss)

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        params = to_params(self._space, result.config)
        known = {name: self._distributions[name] for name in params}
        self.study.add_trial(optuna.trial.create_trial(params=params, distributions=known, values=result.goal_losses))

    def _stop(self) -> None:
        self._stopped = True


def seed(problem: Problem) -> int:
    """A seed for a sampler, from the run's generator."""
    return int(problem.rng.integers(2**31))


def startup_trials(problem: Problem, startup: int | None) -> int:
    """The random trials that a sampler begins with: by default 10, or a third of a smaller budget."""
    return min(max(problem.expected_trials() // 3, 2), 10) if startup is None else count("startup", startup)


def from_sampler(sampler: type[BaseSampler], options: dict[str, Any], problem: Problem) -> OptunaStrategy:
    """The strategy that a sampler's class stands for: each run builds its own, seeded from the run."""
    seeded = {"seed": seed(problem)} if "seed" in inspect.signature(sampler).parameters else {}
    return OptunaStrategy(problem, sampler(**options | seeded))
