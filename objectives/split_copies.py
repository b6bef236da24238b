"""An objective on several splits: one for each fold, or for each run."""

import copy
from dataclasses import dataclass, field
from typing import Any

from objectives.cross_validation import CrossValidation
from objectives.data.prepare import Splits
from searchspaces.space import Config

KEPT_RUNS = 32
"""With a split for each run, the copies of this many runs are kept at a time."""
WHOLE = -1
"""In place of a fold's number: the splits that the tested model is trained on."""


@dataclass(frozen=True)
class _Run:
    splits: Splits
    copies: dict[int, Any] = field(default_factory=dict)


class SplitCopies:
    """Takes over a `TableObjective`'s `prepare`, `start` and `cost`, and passes them on to copies of it.

    Each copy has one plain split, and runs `__post_init__` on it again. So a subclass needs no code for folds,
    and nothing that it derives from one split's rows reaches another.
    """

    def __init__(self, objective: Any) -> None:
        self._objective = objective
        self._run_seed = 0
        self._runs: dict[int, _Run] = {}
        objective.prepare = self.prepare
        objective.start = self.start
        if hasattr(type(objective), "cost"):
            objective.cost = self.cost

    def prepare(self, run_seed: int) -> None:
        self._run_seed = run_seed
        splits = self._run(run_seed).splits
        if splits.seed != self._objective.splits.seed:
            self._objective.splits = splits
            self._objective.notes = list(splits.notes)
        for trained in self._trained():
            trained.prepare(run_seed)

    def start(self, config: Config, seed: int = 0) -> Any:
        whole = self.get(self._run_seed, WHOLE)
        if not self._objective.splits.folds:
            return whole.start(config, seed)
        return CrossValidation(self._trained(), whole, self._run_seed, config, seed)

    def cost(self, config: Config) -> float:
        """It is the same in every run, since the runner asks for it without naming one."""
        return sum(self.get(0, fold).cost(config) for fold in self._folds())

    def get(self, run_seed: int, fold: int) -> Any:
        """The objective's copy for one fold of a run, or for `WHOLE`."""
        run = self._run(run_seed)
        if fold not in run.copies:
            made = copy.copy(self._objective)
            for name in ("prepare", "start", "cost", "_copies"):
                vars(made).pop(name, None)
            made.splits = (run.splits.whole or run.splits) if fold == WHOLE else run.splits.folds[fold]
            made.notes = list(run.splits.notes)
            made._origin = self._objective, run_seed, fold
            made.__post_init__()
            run.copies[fold] = made
        return run.copies[fold]

    def _folds(self) -> list[int]:
        return list(range(len(self._objective.splits.folds))) or [WHOLE]

    def _trained(self) -> list[Any]:
        return [self.get(self._run_seed, fold) for fold in self._folds()]

    def _run(self, run_seed: int) -> _Run:
        splits = self._objective.splits
        key = run_seed if splits.redraw else splits.seed
        if key not in self._runs:
            if len(self._runs) == KEPT_RUNS:
                del self._runs[next(iter(self._runs))]
            self._runs[key] = _Run(splits.for_run(run_seed))
        return self._runs[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runs": {}}


def find_copy(objective: Any, run_seed: int, fold: int) -> Any:
    """What a pickled copy is loaded by, so that a trainer's checkpoint holds no rows."""
    return objective._copies.get(run_seed, fold)
