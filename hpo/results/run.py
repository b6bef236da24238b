"""One run's results: an objective, a strategy and a seed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hpo.records.ledger import Ledger, Segment, Trial, begun_in_order
from hpo.records.settings import ObjectiveSettings, RunId, Summary
from hpo.results.repeats import Repeats
from hpo.results.tables import Row, Table
from searchspaces.goals import Goals
from searchspaces.space import Space

if TYPE_CHECKING:
    from hpo.report.plots import Plot, Plots


class Trials(list[Trial]):
    """A list of trials that also reads as a table."""

    def to_table(self) -> Table:
        return Table(map(trial_row, self))

    def to_pandas(self) -> Any:
        return self.to_table().to_pandas()

    def _repr_html_(self) -> str:
        return self.to_table()._repr_html_()


def parameter_cells(trial: Trial) -> Row:
    """An inactive parameter has no cell, so the value None is spelled out."""
    return {f"param_{name}": "None" if value is None else value for name, value in trial.config.items()}


def trial_row(trial: Trial, head: Row | None = None) -> Row:
    row = dict(
        head or (),
        trial=trial.number,
        status=trial.status,
        value=trial.value,
        finished=trial.finished,
        steps=trial.steps,
        seconds=round(trial.seconds, 6),
        cost=trial.cost,
        reason=trial.reason.strip().rpartition("\n")[2] or ("" if trial.eligible else "Outside the limits."),
    )
    if trial.repeat_of is not None:
        row["repeat_of"] = trial.repeat_of
    row.update(parameter_cells(trial))
    for name, value in trial.metrics.items():
        row[f"metric_{name}"] = value
    for name, note in trial.notes.items():
        row[f"note_{name}"] = note
    return row


@dataclass(eq=False)
class Run:
    """The results of one strategy on one objective with one seed, as `optimize` returns them.

    Attributes:
        objective: The objective's name.
        strategy: The strategy's name.
        seed: The run's seed.
        trials: The trials, in the order of their numbers. The list also has `to_table()` and `to_pandas()`.
        best: The best trial, or None if none may win. In a noisy run it is a copy of one of the winner's trials, whose
            `value` is the mean score of the repeats that measured it, and it has an `interval`.
        pending: The trials that are under way, in a study that is still running.
        reason: Why the run ended. It is empty while the run is under way.
        steps: The steps that were trained.
        cost: The declared cost of those steps.
        failed: How many trials failed.
        repeats: How many proposals were answered from the record, at no cost.
        seconds: The run's wall time.
        training_seconds: The time that its trials took.
        optimizer_seconds: The time that its strategy took.

    Example:
        >>> import hpo
        >>> run = hpo.optimize(lambda config: config["n"], hpo.Space(n=hpo.Int(1, 3)), strategy="grid")
        >>> run.best.value, len(run.trials), run.reason
        (1.0, 3, 'every configuration has been tried')
    """

    id: RunId
    settings: ObjectiveSettings = field(repr=False)
    space: Space = field(repr=False)
    segments: list[Segment] = field(repr=False)
    summary: Summary = field(repr=False)
    noisy: bool = field(default=False, repr=False)
    best: Trial | None = field(init=False)

    def __post_init__(self) -> None:
        self.objective, self.strategy, self.seed = self.id
        self.direction = self.settings.direction
        self.sign = self.settings.sign
        under_way = {segment.trial: segment for segment in self.segments if not segment.end and not self.summary.reason}
        self.segments = begun_in_order(self.segments)
        self.goals = Goals(self.direction, self.settings.other_goals, self.settings.limits)
        ledger = Ledger(self.space, self.goals, self.settings.max_steps, self.segments)
        self.trials = Trials(ledger.trials[number] for number in sorted(ledger.trials))
        self.pending = Trials(
            ledger.trials.get(number) or Trial(number, ledger.config_of(segment), finished=False)
            for number, segment in sorted(under_way.items())
        )
        self._repeats = Repeats(ledger)
        self.best = self._repeats.winner(self.settings.score_range)
        self.best_as_run = self.best and ledger.trials[self.best.number]
        """`best` as it stands in `trials`, with its own score."""
        self.confirmation = self._repeats.confirmation()
        self.scored_by_return = ledger.scored_by_return
        self.steps = sum(trial.steps for trial in self.trials)
        self.cost = sum(trial.cost for trial in self.trials)
        self.failed = sum(trial.status != "ok" for trial in self.trials)
        self.training_seconds = sum(trial.seconds for trial in self.trials)
        self.optimizer_seconds = self.summary.optimizer_seconds
        self.seconds = max([self.summary.seconds, *(segment.clock for segment in self.segments)])
        self.repeats = self.summary.repeats
        self.reason = self.summary.reason

    @property
    def notes(self) -> list[str]:
        """Sentences on anything unusual in how this run went."""
        notes = [
            f"A fresh strategy took over after {adoption.trials} trials, because {adoption.why}."
            for adoption in self.summary.adoptions
            if adoption.why
        ]
        if steps := self.summary.retrained_steps:
            notes.append(f"Steps trained again, uncharged, because their trials were no longer in memory: {steps}.")
        if self.noisy:
            notes += self._notes_on_noise()
        if self.best and (value := self.summary.retrained_value) is not None:
            first = self.best.scores[-1] if self.confirmation else self.best.value
            notes.append(
                f"The winner was trained again to be saved and tested, and then scored {value:.6g}, not "
                f"{first:.6g}. To keep the very model that won, give its trainer picklable = True."
            )
        if isinstance(note := self.test.get("note"), str):
            notes.insert(0, note)
        return notes

    def _notes_on_noise(self) -> list[str]:
        if not self.best:
            return []
        if not self.confirmation:
            return ["No repeat has measured the winner, so its value is the best single score, which is partly luck."]
        notes = []
        if failures := self._repeats.failures(self.confirmation.original):
            notes.append(f"Repeats of the winner that failed, and are left out of its estimate: {failures}.")
        if not all(limit.holds(self.best.metrics) for limit in self.goals.limits):
            notes.append("On average, the repeats that measured the winner were outside the limits.")
        return notes

    @property
    def test(self) -> dict[str, Any]:
        """What the objective's `test` said of the winner. Empty until the run is over."""
        tested = self.best and self.summary.tested == [self.best.number, self.best.best_step]
        return self.summary.test if tested else {}

    @property
    def test_value(self) -> float | None:
        """The test metric that matches the score: the one named `metric`, or else the first number."""
        numbers = {name: value for name, value in self.test.items() if isinstance(value, int | float)}
        return numbers.get(self.settings.metric or "value", next(iter(numbers.values()), None))

    @cached_property
    def front(self) -> Trials:
        """The trials within the limits that no other beats on every goal, best first on the first goal."""
        import moocore

        trials = sorted((trial for trial in self.trials if trial.eligible), key=lambda trial: trial.feasible_loss)
        kept = moocore.is_nondominated(self.losses(trials), keep_weakly=True) if trials else []
        return Trials(trial for trial, keep in zip(trials, kept, strict=True) if keep)

    def plot(self, name: str | None = None) -> "Plot":
        """Draw one of the run's figures. It shows in a notebook, and has `save(path)`.

        Args:
            name: Such as "learning-curves" or "parameter-lr"; see `plots`. By default it is the first.

        Returns:
            The figure.

        Example:
            >>> import hpo
            >>> figure = hpo.optimize("branin", strategy="random", trials=10).plot("history")
        """
        from hpo.report.plots import plot_of

        return plot_of(self, name)

    def plots(self) -> "Plots":
        """Draw all of the run's figures.

        Returns:
            A dict of figures by name, which shows in a notebook.
        """
        from hpo.report.plots import plots_of

        return plots_of(self)

    def losses(self, trials: Sequence[Trial]) -> np.ndarray:
        """Rows (trials, goals) at each trial's best step; lower is better."""
        rows = [self.goals.losses(trial.value or 0.0, trial.metrics) for trial in trials]
        return np.array(rows).reshape(len(rows), self.goals.count)

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The cost spent at each improvement, and the best value from then on."""
        excluded = {trial.number for trial in self.trials if not trial.eligible}
        by_number = {trial.number: trial for trial in self.trials} if self.scored_by_return else {}
        costs = []
        losses = []
        spent = 0.0
        least = math.inf
        for segment in self.segments:
            feasible_losses = list(enumerate(segment.feasible_losses(self.goals), 1))
            if self.scored_by_return:
                final = len(feasible_losses), by_number[segment.trial].feasible_loss
                feasible_losses = [] if segment.returned is None else [final]
            for step, feasible_loss in feasible_losses:
                if feasible_loss < least and segment.trial not in excluded:
                    least = feasible_loss
                    costs.append(spent + step * segment.step_cost)
                    losses.append(feasible_loss)
            spent += segment.charged * segment.step_cost
        amounts, best_losses = self.ending_at_estimate(np.array(costs), np.array(losses))
        return amounts, self.sign * best_losses

    def ending_at_estimate(self, amounts: np.ndarray, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A curve of the best single losses, cut off at the winner's estimate, if the run has one."""
        if not (self.confirmation and self.best):
            return amounts, losses
        worse = min(int((losses > self.best.feasible_loss).sum()), len(losses) - 1)
        return amounts[: worse + 1], np.append(losses[:worse], self.best.feasible_loss)


def winner(runs: Iterable[Run]) -> Run | None:
    """The run with the best validation result."""
    scored = [run for run in runs if len(run.curve[1])]
    return min(scored, key=lambda run: run.sign * run.curve[1][-1], default=None)
