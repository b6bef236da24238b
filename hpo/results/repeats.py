"""What the repeats of a noisy run say: how its configurations rank, and an estimate of the winner's true score.

The true score is the mean, over seeds, of the score at one fixed step. It is estimated from the confirming repeats
alone. They are run after the winner and its step are chosen, so the luck that chose them is not in the estimate.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean

from hpo.records.ledger import FAILURES, Ledger, Segment, Trial
from hpo.results import estimates

ENOUGH_SCORES = 20
"""With fewer scores than this, a winner borrows the spread of its rivals'. Its own few may miss a long tail."""

Step = tuple[float, dict[str, float]]
"""A score and its metrics."""


@dataclass(frozen=True)
class Confirmation:
    """The repeats that measure the winner at `step`. `trials` are those of them that have a score."""

    original: int
    step: int
    trials: list[Trial]


class Repeats:
    """A ledger's trials by configuration. A configuration is known by its original, the number of its first trial."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.segments = sorted(ledger.repeats, key=lambda segment: segment.trial)
        self._by_original: dict[int, list[Segment]] = {}
        for segment in self.segments:
            assert segment.repeat_of is not None
            self._by_original.setdefault(segment.repeat_of, []).append(segment)

    def trials(self, original: int) -> list[Trial]:
        """The trials of a configuration that have scores."""
        repeats = filter(_has_score, self._by_original.get(original, ()))
        return [self._ledger.trials[number] for number in (original, *(segment.trial for segment in repeats))]

    def failures(self, original: int) -> int:
        return sum(not _has_score(segment) for segment in self._by_original.get(original, ()))

    def _curve(self, trial: Trial) -> list[Step]:
        if self._ledger.scored_by_return and trial.value is not None:
            return [(trial.value, trial.metrics)]
        return list(zip(trial.scores, trial.step_metrics, strict=True))

    def _at(self, step: int, trials: Iterable[Trial]) -> list[Step]:
        """The results of the trials that reached this step. A training that ended sooner keeps its last result."""
        curves = [(self._curve(trial), trial.ended or trial.finished) for trial in trials]
        return [curve[min(step, len(curve)) - 1] for curve, over in curves if over or step <= len(curve)]

    def mean_curve(self, original: int) -> list[tuple[float, float]]:
        """At each step, the mean result's feasible loss, and its penalised loss to rank those outside the limits."""
        goals = self._ledger.goals
        trials = self.trials(original)
        steps = max(len(self._curve(trial)) for trial in trials)
        means = [_mean(self._at(step, trials), goals.required_metrics) for step in range(1, steps + 1)]
        return [(goals.feasible_loss(*mean), goals.penalised(*mean)[0]) for mean in means]

    def ranked(self, originals: Iterable[int]) -> list[int]:
        """Best first by mean score. Those with a failed repeat, or whose means are outside the limits, go last."""

        def standing(original: int) -> tuple[bool, bool, float]:
            feasible_loss, loss = min(self.mean_curve(original))
            return feasible_loss == math.inf, self.failures(original) > 0, loss

        return sorted(originals, key=standing)

    def confirmation(self) -> Confirmation | None:
        """The latest one that has a score. A run whose budget was raised may have several."""
        found = None
        for (confirms, original, step), group in groupby(self.segments, lambda s: (s.confirms, s.repeat_of, s.last)):
            trials = [self._ledger.trials[segment.trial] for segment in group if _has_score(segment)]
            if confirms and trials and original is not None:
                found = Confirmation(original, step, trials)
        return found

    def _samples_of_noise(self, confirmation: Confirmation) -> list[list[float]]:
        """The winner's scores at its step, then those of each rival that is needed, the most repeated first."""
        rivals = sorted(self._by_original, key=lambda original: -len(self._by_original[original]))
        samples: list[list[float]] = []
        for original in dict.fromkeys([confirmation.original, *rivals]):
            if sum(map(len, samples)) < ENOUGH_SCORES:
                samples.append([score for score, _ in self._at(confirmation.step, self.trials(original))])
        return samples

    def winner(self, bounds: Sequence[float | None] = (None, None)) -> Trial | None:
        """A copy of the winner's first confirming trial, whose value and metrics are means over all of them.

        Without a confirmation it is the best single trial. `bounds` are the lowest and the highest possible score.
        """
        if not (confirmation := self.confirmation()):
            return self._ledger.best
        goals = self._ledger.goals
        step = confirmation.step
        results = self._at(step, confirmation.trials)
        scores = [score for score, _ in results]
        value, low, high = estimates.mean(scores, bounds, self._samples_of_noise(confirmation))
        assert value is not None
        within_limits = [goals.feasible_loss(*result) < math.inf for result in results]
        trial = confirmation.trials[within_limits.index(True) if any(within_limits) else 0]
        shared_names = [name for name in results[0][1] if all(name in metrics for _, metrics in results)]
        return replace(
            trial,
            value=value,
            interval=None if low is None or high is None else (low, high),
            feasible_loss=goals.sign * value,
            best_step=len(trial.scores),
            step_metrics=[*trial.step_metrics[:-1], _mean(results, shared_names)[1]],
        )


def _has_score(segment: Segment) -> bool:
    return segment.end not in (*FAILURES, "gave_up") and bool(segment.scores)


def _mean(results: Sequence[Step], names: Iterable[str]) -> Step:
    metrics = {name: fmean(metrics[name] for _, metrics in results) for name in names}
    return fmean(score for score, _ in results), metrics
