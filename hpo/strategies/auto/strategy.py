"""The default strategy: Bayesian optimization that also decides how long each trial trains."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.auto.gaussian_process import GaussianProcess, log_expected_improvement
from hpo.strategies.auto.geometry import Geometry
from hpo.strategies.auto.spending import Spending
from hpo.strategies.novelty import Novelty
from hpo.strategies.rungs import can_train_all, most_steps, rungs
from searchspaces.space import Config

MAX_ROWS = 150
"""The model sees at most about this many observations, which bounds the time of a suggestion."""
WARP = 0.5
"""Losses nearer to the best than this share of the median one are told apart linearly, not by their ratio."""
CHEAPEST_OF = 4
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
PLATEAU_STEPS = 5
"""A trial that cannot be paused is stopped if it gained nothing since its last rung, at least this many steps ago."""


@dataclass
class _Trial:
    point: np.ndarray
    whole: int
    price: float
    steps: int = 0
    goal: int = 0
    """The step that a pending proposal will take it to, or 0."""
    number: int = -1
    paused: bool = False
    """Whether it has steps left."""
    checkpointed: bool = True
    """Whether it can go on at any time. If not, it can while it is waiting, and after that only from its start."""
    waiting: bool = False
    least_steps: float = 0
    """While it is waiting and still improving, it goes on to here without competing."""
    curve: tuple[tuple[int, float], ...] = ()
    """The best loss so far at its last few rungs."""

    @property
    def has_levelled_off(self) -> bool:
        if len(self.curve) < 2:
            return False
        (then, loss_then), (now, loss) = self.curve[-2:]
        return now - then >= PLATEAU_STEPS and loss >= loss_then


class Auto:
    """The default: one Gaussian process chooses what to try and which paused trial to continue, minding cost.

    It models the loss over configuration and training length. Each proposal takes the trial, new or paused, with
    the highest expected improvement at its last affordable step, and trains it to its next rung only.
    """

    stops_early = True
    uses_global_generators = False

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._space = problem.space
        self._novelty = Novelty(problem)
        self._trains_all = can_train_all(problem)
        self._opening_share = OPENING_SHARE if problem.expected_trials() >= AMPLE_TRAININGS else 0
        self._waiting: list[_Trial] = []
        self._geometry = Geometry(problem.space, problem.rng)
        self._spending = Spending(problem, self._geometry)
        self._rungs = rungs(most_steps(problem))
        self._trials: list[_Trial] = []
        self._taken: set[bytes] = set()
        self._told = self._tune_at = 0
        self._first_rungs = 0.0
        self._cost_at_finish = 0.0
        self._opening = self._opening_points()
        self._opening_size = len(self._opening)
        if self._space.dimensions:
            self._model = GaussianProcess(self._geometry.groups)

    def _opening_points(self) -> list[np.ndarray]:
        """The centre, then a Latin hypercube, or the cheaper points of a larger one."""
        count = min(self._space.dimensions, 10) + (self._space.dimensions < 3)
        points = self._geometry.latin(count * (CHEAPEST_OF if self._spending.uneven else 1))
        cheapest = np.argsort(self._spending.prices(points), kind="stable")[:count]
        return [*self._geometry.snap(np.full((1, self._space.dimensions), 0.5)), *points[cheapest]]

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
                return replace(self._start(self._opening[0]), steps=None)
            return replace(self._continue(self._trials[0]), steps=None) if self._trials[0].paused else None
        seen = [trial for trial in self._trials if trial.curve]
        informed = len(seen) > 1 and any(trial.curve[-1][1] < math.inf for trial in seen)
        opening = self._opening and (len(self._trials) < 3 or self._spending.spent < 1 / 3)
        if not self._closing and (opening or not informed):
            point = self._opening.pop(0) if self._opening else self._geometry.uniform(1)[0]
            return self._start(point, least_share=self._opening_share)
        return self._choose(seen) if seen else None

    @property
    def _closing(self) -> bool:
        """Whether no new trial can start, so that only paused ones are left to improve."""
        return self._spending.last_start_made or len(self._trials) >= self._space.size

    def _choose(self, seen: list[_Trial]) -> Proposal | None:
        seen, pending = self._sample(seen), [trial for trial in self._trials if trial.goal]
        reached, leaders = self._fit(seen, pending)
        best, closing = reached, self._closing
        rival, rival_merit = None, -math.inf
        exhausted = len(self._trials) >= self._space.size
        if paused := [trial for trial in seen if trial.paused and (trial.checkpointed or trial.waiting or exhausted)]:
            done, whole, prices = np.array([(trial.steps, trial.whole, trial.price) for trial in paused]).T
            left = self._spending.affordable(prices)
            mean, deviation = self._model.predict(*self._rows(paused, np.minimum(whole, done + left)))
            best, favourite = min(best, mean.min()), int(mean.argmin())
            # Continue a likely winner now if there will be no later chance: it would be stopped, or the budget ends.
            last_chance = paused[favourite].waiting or left[favourite] <= whole[favourite]
            if last_chance and mean[favourite] < reached:
                return self._continue(paused[favourite])
            merits = self._merit(mean, deviation, best, prices) - np.log(1 - done / whole)  # per step still to pay
            merits += self._waiting_bonus() * np.array([trial.waiting for trial in paused])
            rival, rival_merit = paused[int(merits.argmax())], merits.max()
            if closing and ((mean - deviation).min() < reached or not self._spending.last_start_made):
                return self._continue(rival)
            if not closing and rival.checkpointed and self._first_rungs > FIRST_RUNG_SHARE * self._spending.cost:
                return self._continue(rival)
        if closing and (pending or not self._spending.last_start_made):
            return None
        # When closing, the runner holds this start back until the budget is raised.
        points, merits = self._geometry.climb(partial(self._merit_of_new, best), leaders)
        return self._continue(rival) if rival and rival_merit >= merits[0] and not closing else self._start(points[0])

    def _waiting_bonus(self) -> float:
        cost, training = self._spending.cost, self._spending.training_cost
        progress = max(cost / FULL_BONUS_AFTER, (cost - self._cost_at_finish) / FULL_BONUS_SINCE_FINISH) / training
        return WAITING_BONUS * min(1, progress) ** 2

    def _merit(self, mean: np.ndarray, deviation: np.ndarray, best: float, prices: np.ndarray) -> np.ndarray:
        """Log expected improvement per unit of cost, with a weight on cost that fades as the budget is spent."""
        cost_weight = (1 - self._spending.spent) * self._spending.timed
        return log_expected_improvement(mean, deviation, best) - cost_weight * np.log(prices)

    def _merit_of_new(self, best: float, points: np.ndarray) -> np.ndarray:
        prices = self._spending.prices(points)
        steps = np.minimum(self._wholes(points), self._spending.affordable(prices))
        merits = self._merit(*self._model.predict(self._inputs(points, steps)), best, prices)
        return np.where([point.tobytes() in self._taken for point in points], -np.inf, merits)

    def _sample(self, seen: list[_Trial]) -> list[_Trial]:
        """All the trials, or in a long run the best, the latest and an even spread of the rest."""
        if sum(len(trial.curve) for trial in seen) <= MAX_ROWS:
            return seen
        room = MAX_ROWS // (2 if len(self._rungs) > 1 else 1)
        best = np.argsort([trial.curve[-1][1] for trial in seen], kind="stable")[: room // 2]
        spread = np.linspace(0, len(seen) - 1, room // 4).astype(int)
        latest = np.arange(len(seen))[-(room // 4) :]
        return [seen[index] for index in np.unique(np.concatenate([best, spread, latest]))]

    def _fit(self, seen: list[_Trial], pending: list[_Trial]) -> tuple[float, np.ndarray]:
        """Fit the model. Returns the best warped loss so far, and the leading points."""
        trials = [trial for trial in seen for _ in trial.curve]
        steps, losses = np.array([point for trial in seen for point in trial.curve]).T
        (x, owners), y = self._rows(trials, steps), _warp(losses)
        if tune := self._told >= self._tune_at:
            self._tune_at = min(math.ceil(self._told * 1.1), self._told + 25)
        self._model.fit(x, owners, y, tune)
        reached, leaders = y.min(), np.array([trials[row].point for row in np.argsort(y, kind="stable")[:5]])
        if pending := pending[-MAX_ROWS:]:
            # Taking pending trials to end as predicted leaves nothing to gain by proposing their like again.
            ahead, theirs = self._rows(pending, np.array([trial.whole for trial in pending]))
            believed = self._model.predict(ahead, theirs)[0]
            self._model.fit(np.vstack([x, ahead]), np.append(owners, theirs), np.append(y, believed), tune=False)
            reached = min(reached, believed.min())
        return reached, leaders

    def _rows(self, trials: list[_Trial], steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's inputs for trials at these steps, and labels that tell the trials apart."""
        return self._inputs(np.array([trial.point for trial in trials]), steps), np.array(list(map(id, trials)))

    def _inputs(self, points: np.ndarray, steps: np.ndarray) -> np.ndarray:
        length = np.log(steps) / math.log(self._rungs[-1]) if self._rungs[-1] > 1 else np.full(len(points), 0.5)
        return np.column_stack([self._geometry.features(points), length])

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
        self._first_rungs += steps * trial.price
        return Proposal(config, steps, tag=trial)

    def _enter(self, config: Config) -> _Trial:
        self._trials.append(_Trial(self._space.encode(config), self._problem.steps(config), self._problem.cost(config)))
        self._spending.trials += 1
        return self._trials[-1]

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        trial = self._enter(result.config)
        self._taken.add(trial.point.tobytes())
        self._spending.trials -= not result.cost  # a known result is free
        if len(self._trials) > self._opening_size:
            self._opening.clear()
        self.tell(replace(result, tag=trial))

    def _continue(self, trial: _Trial) -> Proposal:
        return Proposal(trial=trial.number, steps=self._grant(trial), tag=trial)

    def _grant(self, trial: _Trial) -> int:
        trial.goal, trial.paused = min(trial.whole, next(rung for rung in self._rungs if rung > trial.steps)), False
        self._spending.steps += trial.goal - trial.steps
        self._spending.cost += (trial.goal - trial.steps) * trial.price
        return trial.goal

    def tell(self, result: Result) -> None:
        trial: _Trial = result.tag
        unused = trial.goal - trial.steps - round(result.cost / trial.price)
        self._spending.steps -= unused
        self._spending.cost -= unused * trial.price
        self._told += 1
        if result.finished:
            self._cost_at_finish = self._spending.cost
        trial.number, trial.steps, trial.goal = result.trial, result.steps, 0
        trial.paused = not result.finished and not result.repeat
        trial.checkpointed, trial.waiting = not (result.waiting or result.stopped), result.waiting
        if trial.paused and trial.waiting:
            self._waiting.append(trial)
        if result.loss == math.inf:
            trial.curve = ((trial.whole, math.inf),)
        else:
            steps = [
                *(rung for rung in self._rungs if rung < result.steps),
                trial.whole if result.finished else trial.steps,
            ]
            earlier = [(step, min(result.losses[:step])) for step in steps[-3:-1]]
            trial.curve = (*earlier, (steps[-1], result.loss))


def _warp(losses: np.ndarray) -> np.ndarray:
    """Standardised logarithms of the distance from the best: fine among good losses, blunt among bad ones."""
    finite = losses < math.inf
    if not finite.any():
        return np.zeros(len(losses))
    gaps = losses[finite].clip(-1e150, 1e150)
    gaps -= gaps.min()
    logs = np.log(gaps + WARP * (np.median(gaps) or gaps.max() or 1))
    y = np.full(len(losses), logs.max() + 0.5)
    y[finite] = logs
    return (y - y.mean()) / (y.std() if y.max() > y.min() else 1)
