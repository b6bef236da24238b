"""One trial under cross-validation: a trainer for each fold, stepped together."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from searchspaces.randomness import preserved_globals, seed_globals
from searchspaces.space import Config


class CrossValidation:
    """A step is scored on the folds' validation rows, pooled.

    What is tested and saved is `refitted()`, and any attribute that this class lacks is that trainer's.
    """

    def __init__(self, folds: Sequence[Any], whole: Any, run_seed: int, config: Config, seed: int) -> None:
        """`folds` has a `TableObjective` for each fold, and `whole` is the one that trains on all their rows."""
        self.folds = folds
        self.whole = whole
        self.run_seed = run_seed
        self.config = config
        self.seed = seed
        self.trainers = [fold.start(dict(config), seed) for fold in folds]
        self.picklable = getattr(self.trainers[0], "picklable", False)
        self.steps = 0
        self.metrics: dict[str, float] = {}
        self.observation: Any = None
        self.done = False
        self._reported: list[Mapping[str, Any]] = [{} for _ in self.trainers]
        self._refitted: Any = None

    def step(self) -> float:
        for number, trainer in enumerate(self.trainers):
            if not _is_done(trainer):
                returned = trainer.step()
                own = getattr(trainer, "metrics", None)
                reports = [report for report in (own, returned) if isinstance(report, Mapping)]
                self._reported[number] = {name: value for report in reports for name, value in report.items()}
        self.steps += 1
        self._refitted = None
        self.done = all(map(_is_done, self.trainers))
        self.observation = getattr(self.trainers[-1], "observation", None)
        means = {
            name: float(np.mean([report[name] for report in self._reported]))
            for name in self._reported[0]
            if all(isinstance(report.get(name), int | float | np.number) for report in self._reported)
        }
        self.metrics = means | self.whole.validation_metrics(*self.out_of_fold())
        return self.metrics[self.whole.metric]

    def out_of_fold(self) -> tuple[np.ndarray, np.ndarray]:
        """Every fold's probabilities for its validation rows, and those rows' classes."""
        validations = [fold.splits.validation for fold in self.folds]
        found = [trainer.predict(rows.x) for trainer, rows in zip(self.trainers, validations, strict=True)]
        return np.concatenate(found), np.concatenate([rows.y for rows in validations])

    def refitted(self) -> Any:
        """A trainer that has taken as many steps on the rows of all the folds."""
        if self._refitted is None:
            with preserved_globals():
                seed_globals(self.run_seed)
                self.whole.prepare(self.run_seed)
                seed_globals(self.seed)
                trainer = self.whole.start(dict(self.config), self.seed)
                for _ in range(self.steps):
                    if not _is_done(trainer):
                        trainer.step()
            self._refitted = trainer
        return self._refitted

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.trainers[0], name):
            raise AttributeError(name)
        return getattr(self.refitted(), name)


def _is_done(trainer: Any) -> bool:
    done = getattr(trainer, "done", False)
    return not callable(done) and bool(done)
