"""The default strategy: Bayesian optimization that also decides how long each trial trains."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.auto.forecasts import Forecasts
from hpo.strategies.auto.front import Front, ranks
from hpo.strategies.auto.gaussian_process import Inputs
from hpo.strategies.auto.geometry import Geometry
from hpo.strategies.auto.initial_design import InitialDesign
from hpo.strategies.auto.spending import Spending
from hpo.strategies.auto.surrogate import Prediction, Surrogate
from hpo.strategies.auto.trial_state import TrialState
from hpo.strategies.novelty import Novelty
from hpo.strategies.rungs import can_train_all, most_steps, rungs
from hpo.strategies.thinning import MAX_ROWS, representative
from searchspaces.space import Config

BEST_POINTS = 5
"""The search for the next configuration begins near this many of the best trials, times the number of goals squared."""
FIRST_RUNG_SHARE = 1 / 3
"""The largest share of the cost that goes to starting trials while others are paused. A first rung says little about
the last step, so without this limit many trials would start at nearly the same point."""
WAITING_BONUS = 2.0
"""The most that is added to the log acquisition of a trial that cannot be paused. Without it, such a trial is stopped
whenever a new one looks a little better, and none is trained to its end."""
FULL_BONUS_AFTER = 8
FULL_BONUS_SINCE_FINISH = 3
"""The bonus grows until the run has cost the first number of trainings, or the second since a trial last finished."""
INITIAL_SHARE = 0.3
AMPLE_TRAININGS = 10
"""With a budget of this many trainings, initial trials that cannot be paused train for at least `INITIAL_SHARE` of
their steps. That shows the model whether slow starters catch up, as with a low learning rate in boosting."""


class _PausedTrials(NamedTuple):
    """The trials that may be continued, and what is predicted at their last affordable step."""

    trials: list[TrialState]
    prices: np.ndarray
    affordable_steps: np.ndarray
    prediction: Prediction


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
        self._initial_share = INITIAL_SHARE if problem.expected_trials() >= AMPLE_TRAININGS else 0
        self._geometry = Geometry(problem.space, problem.rng)
        self._spending = Spending(problem, self._geometry)
        self._rungs = rungs(most_steps(problem))
        forecasts = Forecasts(problem, self._geometry)
        self._initial_design = InitialDesign(self._geometry, self._spending, forecasts.portfolio())
        if self._space.dimensions:
            self._surrogate = Surrogate(problem, self._geometry, forecasts)
        self._trials: list[TrialState] = []
        self._waiting: list[TrialState] = []
        self._proposed_points: set[bytes] = set()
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
        if self._can_start and (self._initial_design.continues(len(self._trials)) or not informed):
            return self._start(self._initial_design.next_point(), least_share=self._initial_share)
        return self._choose(seen) if seen else None

    @property
    def _can_start(self) -> bool:
        """Whether both the budget and the space allow a new trial."""
        return not self._spending.last_start_made and len(self._trials) < self._space.size

    def _choose(self, seen: list[TrialState]) -> Proposal | None:
        """Continue a paused trial or start a new one, whichever has the higher acquisition."""
        goals = self._problem.goals
        outcomes = np.array([trial.outcomes[-1] for trial in seen])
        ranking = ranks(outcomes, goals)
        modelled = self._fit(seen, ranking)
        front = Front(outcomes, goals, self._problem.rng)
        if pending := [trial for trial in self._trials if trial.target][-MAX_ROWS:]:
            # Pending trials are taken to end as predicted, so that similar ones are not proposed.
            ends = self._inputs(pending, np.array([trial.max_steps for trial in pending]))
            front = front.including(self._surrogate.predict(ends).outcomes())
            self._surrogate.condition_on_predictions(ends)

        best_paused = None
        paused_acquisition = -math.inf
        if paused := self._predict_paused(modelled):
            if likely_winner := self._likely_winner_to_finish(paused, front):
                return self._continue(likely_winner)
            may_improve = any(front.is_improved_by(paused.prediction.outcomes(optimism=1)))
            front = front.including(paused.prediction.outcomes())
            values = self._acquisition_of_paused(front, paused)
            best_paused = paused.trials[int(values.argmax())]
            paused_acquisition = values.max()
            if self._can_start:
                must_continue = best_paused.checkpointed and self._first_rungs_are_over_share
            else:
                must_continue = may_improve or not self._spending.last_start_made
            if must_continue:
                return self._continue(best_paused)
        if not self._can_start and (pending or not self._spending.last_start_made):
            return None

        best_points = np.array([seen[index].point for index in np.argsort(ranking)[: BEST_POINTS * goals**2]])
        point, new_acquisition = self._geometry.maximize(partial(self._acquisition_of_new, front), best_points)
        if best_paused and self._can_start and paused_acquisition >= new_acquisition:
            return self._continue(best_paused)
        return self._start(point)  # if no trial can start, the runner holds this one back until the budget is raised

    @property
    def _first_rungs_are_over_share(self) -> bool:
        return self._first_rungs_cost > FIRST_RUNG_SHARE * self._spending.cost

    def _predict_paused(self, modelled: list[TrialState]) -> _PausedTrials | None:
        trials = [trial for trial in modelled if self._may_continue(trial)]
        if not trials:
            return None
        done, max_steps = np.array([(trial.steps, trial.max_steps) for trial in trials]).T
        prices = self._spending.prices(np.array([trial.point for trial in trials]))
        affordable = self._spending.affordable(prices)
        prediction = self._surrogate.predict(self._inputs(trials, np.minimum(max_steps, done + affordable)))
        return _PausedTrials(trials, prices, affordable, prediction)

    def _likely_winner_to_finish(self, paused: _PausedTrials, front: Front) -> TrialState | None:
        """The trial that is expected to win, if it would otherwise be stopped or run out of budget."""
        expected = paused.prediction.outcomes()
        index = int(ranks(expected, self._problem.goals).argmin())
        trial = paused.trials[index]
        is_last_chance = trial.waiting or paused.affordable_steps[index] <= trial.max_steps
        return trial if is_last_chance and front.is_improved_by(expected)[index] else None

    def _acquisition_of_paused(self, front: Front, paused: _PausedTrials) -> np.ndarray:
        """The log of each trial's expected improvement, relative to the share of its training that is left."""
        values = front.log_expected_improvement(paused.prediction) - self._spending.penalties(paused.prices)
        values -= np.log([1 - trial.steps / trial.max_steps for trial in paused.trials])
        return values + self._waiting_bonus() * np.array([trial.waiting for trial in paused.trials])

    def _may_continue(self, trial: TrialState) -> bool:
        return trial.paused and (trial.checkpointed or trial.waiting or len(self._trials) >= self._space.size)

    def _waiting_bonus(self) -> float:
        cost = self._spending.cost
        training = self._spending.training_cost
        progress = max(cost / FULL_BONUS_AFTER, (cost - self._cost_at_finish) / FULL_BONUS_SINCE_FINISH) / training
        return WAITING_BONUS * min(1, progress) ** 2

    def _acquisition_of_new(self, front: Front, points: np.ndarray) -> np.ndarray:
        prices = self._spending.prices(points)
        steps = np.minimum(self._max_steps_at(points), self._spending.affordable(prices))
        prediction = self._surrogate.predict(self._surrogate.inputs(points, steps))
        values = front.log_expected_improvement(prediction) - self._spending.penalties(prices)
        return np.where([point.tobytes() in self._proposed_points for point in points], -np.inf, values)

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

    def _max_steps_at(self, points: np.ndarray) -> np.ndarray:
        name = self._problem.max_steps
        if isinstance(name, int):
            return np.array(name)
        return np.array([self._space[name].decode(u) for u in points[:, self._space.slices[name]].tolist()])

    def _start(self, point: np.ndarray, least_share: float = 0) -> Proposal:
        self._proposed_points.add(point.tobytes())
        _, config = self._novelty.near(point)
        trial = self._add_trial(config)
        trial.least_steps = least_share * trial.max_steps
        steps = self._aim_at_next_rung(trial)
        self._first_rungs_cost += steps * trial.step_cost
        return Proposal(config, steps, tag=trial)

    def _add_trial(self, config: Config) -> TrialState:
        trial = TrialState(
            label=len(self._trials),
            point=self._space.encode(config),
            max_steps=self._problem.steps(config),
            step_cost=self._problem.cost(config),
        )
        self._trials.append(trial)
        self._proposed_points.add(trial.point.tobytes())
        self._initial_design.skip(trial.point)
        self._spending.trials += 1
        return trial

    def _continue(self, trial: TrialState) -> Proposal:
        return Proposal(trial=trial.number, steps=self._aim_at_next_rung(trial), tag=trial)

    def _aim_at_next_rung(self, trial: TrialState) -> int:
        trial.target = min(trial.max_steps, next(rung for rung in self._rungs if rung > trial.steps))
        trial.paused = False
        self._spending.charge(trial.target - trial.steps, trial.step_cost)
        return trial.target

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        trial = self._add_trial(result.config)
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
