"""The default strategy: Bayesian optimization that also decides how long each trial trains."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.auto.forecasts import Forecasts
from hpo.strategies.auto.front import Front, ranks
from hpo.strategies.auto.gaussian_process import Inputs
from hpo.strategies.auto.geometry import Geometry
from hpo.strategies.auto.opening import Opening
from hpo.strategies.auto.spending import Spending
from hpo.strategies.auto.surrogate import Surrogate
from hpo.strategies.auto.trial_state import TrialState
from hpo.strategies.novelty import Novelty
from hpo.strategies.rungs import can_train_all, most_steps, rungs
from hpo.strategies.thinning import MAX_ROWS, representative
from searchspaces.space import Config

LEADERS = 5
"""The search for the next configuration begins near this many of the best trials, times the number of goals squared."""
FIRST_RUNG_SHARE = 1 / 3
"""The most of its cost that goes to starting trials while others wait. A first rung says little about the last step,
so the hope of improvement there would otherwise draw start after start to one spot."""
WAITING_BONUS = 2.0
"""A trial that cannot be paused is lost if a new one looks a little better, and then none is ever trained to its end.
So its log merit gains up to this bonus. Early in a run, looking at more configurations matters more."""
FULL_BONUS_AFTER, FULL_BONUS_SINCE_FINISH = 8, 3
"""The bonus is whole after the cost of this many trainings in all, or of this many since a trial last finished."""
OPENING_SHARE, AMPLE_TRAININGS = 0.3, 10
"""With a budget of this many trainings, opening trials that cannot be paused train for at least this share of their
steps. That shows the model whether slow starters catch up, as with a low learning rate in boosting."""


class Auto:
    """The default: Gaussian processes choose what to try and which paused trial to continue, minding cost.

    They model each goal and limit over configuration and training length. Each proposal takes the trial, new or
    paused, with the highest expected improvement at its last affordable step, and trains it to its next rung only.
    """

    stops_early = True
    several_goals = True
    learns_from_earlier = True
    uses_global_generators = False

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._space = problem.space
        self._novelty = Novelty(problem)
        self._trains_all = can_train_all(problem)
        self._opening_share = OPENING_SHARE if problem.expected_trials() >= AMPLE_TRAININGS else 0
        self._geometry = Geometry(problem.space, problem.rng)
        self._spending = Spending(problem, self._geometry)
        self._rungs = rungs(most_steps(problem))
        forecasts = Forecasts(problem, self._geometry)
        self._opening = Opening(self._geometry, self._spending, forecasts.portfolio())
        if self._space.dimensions:
            self._surrogate = Surrogate(problem, self._geometry, forecasts)
        self._trials: list[TrialState] = []
        self._waiting: list[TrialState] = []
        self._taken: set[bytes] = set()
        self._results = 0
        self._tune_at = 0
        self._first_rungs_cost = 0.0
        self._cost_at_finish = 0.0

    def ask(self) -> Proposal | None:
        for trial in self._waiting:
            trial.waiting = self._trains_all or not trial.has_levelled_off
            if trial.waiting and (self._trains_all or trial.steps < trial.least_steps):
                self._waiting.remove(trial)
                return self._continue(trial)
        proposal = self._propose()
        for trial in self._waiting:
            trial.waiting = False
        self._waiting.clear()
        return proposal

    def _propose(self) -> Proposal | None:
        if not self._space.dimensions:
            if not self._trials:
                return replace(self._start(np.empty(0)), steps=None)
            return replace(self._continue(self._trials[0]), steps=None) if self._trials[0].paused else None
        seen = [trial for trial in self._trials if trial.outcomes]
        informed = len(seen) > 1 and any(trial.outcomes[-1][0] < math.inf for trial in seen)
        if not self._closing and (self._opening.goes_on(len(self._trials)) or not informed):
            return self._start(self._opening.next_point(), least_share=self._opening_share)
        return self._choose(seen) if seen else None

    @property
    def _closing(self) -> bool:
        """Whether no new trial can start, so that only paused ones are left to improve."""
        return self._spending.last_start_made or len(self._trials) >= self._space.size

    def _choose(self, seen: list[TrialState]) -> Proposal | None:
        goals = self._problem.goals
        outcomes = np.array([trial.outcomes[-1] for trial in seen])
        ranking = ranks(outcomes, goals)
        modelled = self._fit(seen, ranking)
        front = Front(outcomes, goals, self._problem.rng)
        leaders = np.array([seen[index].point for index in np.argsort(ranking)[: LEADERS * goals**2]])
        if pending := [trial for trial in self._trials if trial.target][-MAX_ROWS:]:
            # Taking pending trials to end as predicted leaves nothing to gain by proposing their like again.
            ends = self._inputs(pending, np.array([trial.whole for trial in pending]))
            front = front.including(self._surrogate.predict(ends).outcomes())
            self._surrogate.believe(ends)

        closing = self._closing
        rival, rival_merit = None, -math.inf
        if paused := [trial for trial in modelled if self._may_continue(trial)]:
            done, whole = np.array([(trial.steps, trial.whole) for trial in paused]).T
            prices = self._spending.prices(np.array([trial.point for trial in paused]))
            left = self._spending.affordable(prices)
            prediction = self._surrogate.predict(self._inputs(paused, np.minimum(whole, done + left)))
            expected = prediction.outcomes()
            # Continue a likely winner now if there will be no later chance: it would be stopped, or the budget ends.
            favourite = int(ranks(expected, goals).argmin())
            last_chance = paused[favourite].waiting or left[favourite] <= whole[favourite]
            if last_chance and front.is_improved_by(expected)[favourite]:
                return self._continue(paused[favourite])
            may_improve = front.is_improved_by(prediction.outcomes(optimism=1)).any()
            front = front.including(expected)
            merits = front.log_expected_improvement(prediction) - self._spending.penalties(prices)
            merits -= np.log(1 - done / whole)  # per step still to pay
            merits += self._waiting_bonus() * np.array([trial.waiting for trial in paused])
            rival, rival_merit = paused[int(merits.argmax())], merits.max()
            if closing and (may_improve or not self._spending.last_start_made):
                return self._continue(rival)
            if not closing and rival.checkpointed and self._first_rungs_cost > FIRST_RUNG_SHARE * self._spending.cost:
                return self._continue(rival)
        if closing and (pending or not self._spending.last_start_made):
            return None
        # When closing, the runner holds this start back until the budget is raised.
        point, merit = self._geometry.maximize(partial(self._merit_of_new, front), leaders)
        return self._continue(rival) if rival and rival_merit >= merit and not closing else self._start(point)

    def _may_continue(self, trial: TrialState) -> bool:
        return trial.paused and (trial.checkpointed or trial.waiting or len(self._trials) >= self._space.size)

    def _waiting_bonus(self) -> float:
        cost, training = self._spending.cost, self._spending.training_cost
        progress = max(cost / FULL_BONUS_AFTER, (cost - self._cost_at_finish) / FULL_BONUS_SINCE_FINISH) / training
        return WAITING_BONUS * min(1, progress) ** 2

    def _merit_of_new(self, front: Front, points: np.ndarray) -> np.ndarray:
        prices = self._spending.prices(points)
        steps = np.minimum(self._wholes(points), self._spending.affordable(prices))
        prediction = self._surrogate.predict(self._surrogate.inputs(points, steps))
        merits = front.log_expected_improvement(prediction) - self._spending.penalties(prices)
        return np.where([point.tobytes() in self._taken for point in points], -np.inf, merits)

    def _fit(self, seen: list[TrialState], ranking: np.ndarray) -> list[TrialState]:
        """Fit the surrogate to the trials seen, or in a long run to some of them. Returns those."""
        modelled = [seen[index] for index in representative(ranking, rows=sum(len(trial.rungs) for trial in seen))]
        if tune := self._results >= self._tune_at:
            self._tune_at = min(math.ceil(self._results * 1.1), self._results + 25)
        steps = np.array([step for trial in modelled for step in trial.rungs])
        x = self._inputs([trial for trial in modelled for _ in trial.rungs], steps)
        self._surrogate.fit(x, np.array([outcome for trial in modelled for outcome in trial.outcomes]), tune)
        return modelled

    def favourites(self) -> list[int]:
        """The numbers of the trials with a score, best first by what the model expects of a repeat."""
        scored = [trial for trial in self._trials if trial.outcomes and trial.outcomes[-1][0] < math.inf]
        if len(scored) < 2 or not self._space.dimensions:
            return [trial.number for trial in scored]
        goals = self._problem.goals
        modelled = self._fit(scored, ranks(np.array([trial.outcomes[-1] for trial in scored]), goals))
        points = np.array([trial.point for trial in modelled])
        repeats = self._surrogate.inputs(points, np.array([trial.rungs[-1] for trial in modelled]))
        best_first = np.argsort(ranks(self._surrogate.predict(repeats).outcomes(), goals))
        return [modelled[index].number for index in best_first]

    def _inputs(self, trials: list[TrialState], steps: np.ndarray) -> Inputs:
        points = np.array([trial.point for trial in trials])
        return self._surrogate.inputs(points, steps, np.array([trial.label for trial in trials]))

    def _wholes(self, points: np.ndarray) -> np.ndarray:
        name = self._problem.max_steps
        if isinstance(name, int):
            return np.array(name)
        return np.array([self._space[name].decode(u) for u in points[:, self._space.slices[name]].tolist()])

    def _start(self, point: np.ndarray, least_share: float = 0) -> Proposal:
        self._taken.add(point.tobytes())
        _, config = self._novelty.near(point)
        trial = self._enter(config)
        trial.least_steps = least_share * trial.whole
        steps = self._grant(trial)
        self._first_rungs_cost += steps * trial.step_cost
        return Proposal(config, steps, tag=trial)

    def _enter(self, config: Config) -> TrialState:
        trial = TrialState(
            label=len(self._trials),
            point=self._space.encode(config),
            whole=self._problem.steps(config),
            step_cost=self._problem.cost(config),
        )
        self._trials.append(trial)
        self._taken.add(trial.point.tobytes())
        self._opening.skip(trial.point)
        self._spending.trials += 1
        return trial

    def _continue(self, trial: TrialState) -> Proposal:
        return Proposal(trial=trial.number, steps=self._grant(trial), tag=trial)

    def _grant(self, trial: TrialState) -> int:
        trial.target = min(trial.whole, next(rung for rung in self._rungs if rung > trial.steps))
        trial.paused = False
        self._spending.charge(trial.target - trial.steps, trial.step_cost)
        return trial.target

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        trial = self._enter(result.config)
        if not result.cost:  # a known result is free
            self._spending.trials -= 1
        self.tell(replace(result, tag=trial))

    def tell(self, result: Result) -> None:
        trial: TrialState = result.tag
        granted = trial.target - trial.steps
        self._spending.charge(round(result.cost / trial.step_cost) - granted, trial.step_cost)
        self._spending.measure(trial.point, result)
        self._results += 1
        if result.finished:
            self._cost_at_finish = self._spending.cost
        trial.update(result, self._rungs, self._problem.goals, self._problem.limits)
        if trial.paused and trial.waiting:
            self._waiting.append(trial)
