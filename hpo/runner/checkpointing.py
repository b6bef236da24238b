"""Which of a run's checkpoints are worth keeping."""

from hpo.records.ledger import Trial
from hpo.results.repeats import Repeats
from hpo.runner.referee import Referee
from hpo.store.checkpoints import Checkpoints

ROOM = 2 * 2**30
"""Bytes of paused trials' checkpoints that a run keeps, best trials first."""
ROOM_WHEN_OVER = 32 * 2**20
"""The same once the run is over, when only a raised budget can use them."""
CHECKPOINT_RATE = 2e6
"""Bytes of mid-trial checkpoint allowed per second of training, which holds their cost near 1%."""


def prune(checkpoints: Checkpoints, referee: Referee) -> None:
    """Keep those of the best step so far and of the trials under way, and paused ones as far as there is room."""
    best = Repeats(referee.ledger).winner()
    needed = [(best.number, best.best_step)] if best else []
    for segment in referee.queue.running.values():
        needed.append((segment.trial, segment.reached))
        if losses := segment.feasible_losses(referee.ledger.goals):
            needed.append((segment.trial, segment.first + 1 + losses.index(min(losses))))
    checkpoints.retain(needed, _paused(checkpoints, referee), ROOM)


def prune_when_over(checkpoints: Checkpoints, referee: Referee) -> None:
    checkpoints.retain([], _paused(checkpoints, referee), ROOM_WHEN_OVER)


def _paused(checkpoints: Checkpoints, referee: Referee) -> list[tuple[int, int]]:
    trials: list[Trial] = []
    for number, step in checkpoints.sizes:
        if (trial := referee.ledger.trials.get(number)) and not trial.finished and trial.steps == step:
            trials.append(trial)
    return [(trial.number, trial.steps) for trial in sorted(trials, key=lambda trial: trial.feasible_loss)]
