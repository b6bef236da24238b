"""Time to a good model: cnn1d on NSL-KDD rows, with the same trainer for every strategy.

    python benchmarks/search/real_training.py [--seconds 50] [--seeds 5] [--first-seed 0] [--only NAME ...]

Each run has one core, and its time is this process's CPU time, the strategy's own thinking included. The papers'
strategies and Optuna get `seconds`; `auto` gets a tenth and a half of that. Results are kept under runs/real/.
"""

import argparse
import json
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from peers import PEERS
from threadpoolctl import threadpool_limits

import hpo

ROWS = {
    **dict.fromkeys(["ga-paper", "pso-paper", "Optuna TPE, median pruner", "Optuna TPE, Hyperband"], (1,)),
    "auto": (0.1, 0.5),
}


class TimeIsUp(BaseException):
    pass


class Clocked:
    """Notes when each epoch ends, and stops the run at the first epoch past the limit, which does not count."""

    def __init__(self, objective, seconds):
        self.objective, self.seconds, self.began, self.curve = objective, seconds, time.process_time(), []
        self.space, self.direction, self.max_steps = objective.space, objective.direction, objective.max_steps
        self.cost = objective.cost

    def start(self, config, seed):
        return Timed(self, self.objective.start(config, seed))


class Timed:
    def __init__(self, clock, trainer):
        self.clock, self.trainer = clock, trainer

    def __getstate__(self):
        return vars(self) | {"trainer": (type(self.trainer), vars(self.trainer) | {"objective": None})}

    def __setstate__(self, state):
        kind, fields = state["trainer"]
        self.clock, self.trainer = state["clock"], kind.__new__(kind)
        vars(self.trainer).update(fields, objective=self.clock.objective.source)

    def step(self):
        score = self.trainer.step()
        if (now := time.process_time() - self.clock.began) > self.clock.seconds:
            raise TimeIsUp
        self.clock.curve.append((now, score))
        return score


def curve(objective, row, seed, seconds):
    from searchspaces.objective import as_objective

    clocked = Clocked(objective, seconds)
    with suppress(TimeIsUp), threadpool_limits(1):
        if row in PEERS:
            for _ in PEERS[row](as_objective(clocked), seed):
                pass
        else:  # as under `time`, the strategy is told no budget; the papers' strategies go on past 10 generations
            hpo.optimize(clocked, strategy=row, seed=seed, **({"time": 1e6} if row == "auto" else {"trials": 10**6}))
    return clocked.curve


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=50)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=list(ROWS))
    arguments = parser.parse_args()
    objective = hpo.load_objective(
        "cnn1d",
        data="nsl-kdd",
        split="random",
        rows=1500,
        validation_rows=2000,
        max_epochs=20,
        selection="paper",
        averaging=False,
    )
    hpo.optimize(objective, steps=12)  # loads the kernels and the strategy's libraries
    shares = [0.1, 0.25, 0.5, 1]
    print(
        "| Median best validation accuracy after | " + " | ".join(f"{s * arguments.seconds:g} s" for s in shares) + " |"
    )
    print("|---|" + "---|" * len(shares))
    for row in arguments.only:
        curves, limit = [], max(ROWS[row]) * arguments.seconds
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            path = Path(f"runs/real/{row} {seed} {limit:g}.json")
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(curve(objective, row, seed, limit)))
            curves.append(json.loads(path.read_text()))
        cells = []
        for share in shares:
            bests = [max((s for t, s in c if t <= share * arguments.seconds and s == s), default=0) for c in curves]
            cells.append(f"{median(bests):.2%} ({min(bests):.1%} to {max(bests):.1%})" * (share <= max(ROWS[row])))
        print(f"| {row} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
