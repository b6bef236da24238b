"""The end of a run: saving and testing its winner."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from hpo.executors.jobs import Outcome
from hpo.records.ledger import Ledger, Segment, Trial, begun_in_order
from hpo.records.settings import Summary
from hpo.results.repeats import Repeats
from hpo.store.files import write_files
from searchspaces.objective import Objective


@dataclass(frozen=True)
class Winner:
    trial: Trial
    segment: Segment
    step: int
    """The step at which it is saved and tested."""

    @classmethod
    def untested(cls, objective: Objective, segments: list[Segment], summary: Summary) -> "Winner | None":
        """The winner of these segments, those that were cut short included, unless `summary` has its test."""
        begun = begun_in_order(segments)
        ledger = Ledger(objective.space, objective.goals, objective.max_steps, begun)
        best = Repeats(ledger).winner()
        if not best or (summary.tested == [best.number, best.best_step] and not summary.test_error):
            return None
        segment = next(segment for segment in begun if segment.trial == best.number)
        whole = segment.end in ("given", "undivided")
        return cls(best, segment, objective.steps(best.config) if whole else best.best_step)

    def record(self, outcome: Outcome, summary: Summary, model_folder: Path | None) -> None:
        summary.tested = [self.trial.number, self.trial.best_step]
        summary.test = outcome.test or {}
        summary.test_error = outcome.reason
        summary.baselines |= outcome.baselines or {}
        summary.retrained_value = None
        score = outcome.retrained_score
        if score is not None and not math.isclose(score, self.trial.scores[self.trial.best_step - 1]):
            summary.retrained_value = score
        if model_folder and outcome.model_files:
            shutil.rmtree(model_folder, ignore_errors=True)
            write_files(model_folder, outcome.model_files)
