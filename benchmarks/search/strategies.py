"""Each strategy against random search, and each agent against itself with learning rate 0.

    python benchmarks/search/strategies.py [--seeds 20] [--trials 200] [TABLE ...]

Prints the Markdown tables of docs/measurements/search.md: `regret`, `controls` and `crashes`.
"""

import argparse
import math
from functools import cache

import numpy as np
from scipy.stats import mannwhitneyu

import hpo
from objectives.functions import Branin, Hartmann6, Mixed, Rosenbrock, SimplexBowl

AGENTS = ["a2c", "a2c-paper", "a3c", "dqn", "ddqn"]
STRATEGIES = ["random", "ga", "ga-paper", "pso", "pso-paper", "tpe", *AGENTS]


class Crashing(Mixed):
    """`mixed`, failing on the 30% of dropout's range that begins at `low`. The optimum is at 0.2."""

    def __init__(self, low):
        self.low = low

    def __call__(self, config):
        return math.nan if self.low <= config["dropout"] <= self.low + 0.24 else super().__call__(config)


FUNCTIONS = {
    "mixed": Mixed(),
    "simplex": SimplexBowl(),
    "branin": Branin(),
    "hartmann6": Hartmann6(),
    "rosenbrock": Rosenbrock(),
}
CRASHES = {"At one end": Crashing(0.56), "In the middle": Crashing(0.28), "Over the optimum": Crashing(0.0)}


@cache
def runs(function, strategy):
    return hpo.compare(function, strategies=[strategy], seeds=settings.seeds, trials=settings.trials).runs


def regrets(function, strategy):
    return np.array([run.best.value - function.optimum for run in runs(function, strategy)])


def versus(function, strategy, rival):
    """The seeds won, marked if a one-sided rank test cannot tell `strategy` better at the 5% level."""
    ours, theirs = regrets(function, strategy), regrets(function, rival)
    return f"{(ours < theirs).sum()}{'' if mannwhitneyu(ours, theirs, alternative='less').pvalue < 0.05 else '†'}"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def head(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")


def regret():
    head("Strategy", *(f"`{name}`" for name in FUNCTIONS), "ms a trial")
    for strategy in STRATEGIES:
        cells = [
            f"{np.median(regrets(function, strategy)):.2g}"
            + ("" if strategy == "random" else f" ({versus(function, strategy, 'random')})")
            for function in FUNCTIONS.values()
        ]
        seconds = np.median([run.optimizer_seconds for run in runs(FUNCTIONS["mixed"], strategy)])
        row(f"`{strategy}`", *cells, f"{1000 * seconds / settings.trials:.2g}")


def controls():
    head("Agent", "Regret", "With `learning_rate=0`", "Seeds won")
    mixed = FUNCTIONS["mixed"]
    for agent in AGENTS:
        control = f"{agent},learning_rate=0"
        medians = [f"{np.median(regrets(mixed, name)):.2g}" for name in (agent, control)]
        row(f"`{agent}`", *medians, versus(mixed, agent, control))


def crashes():
    head("Crashing band", *(f"`{strategy}`" for strategy in STRATEGIES))
    for name, function in CRASHES.items():
        failed = [np.mean([run.failed for run in runs(function, strategy)]) for strategy in STRATEGIES]
        row(name, *(f"{count / settings.trials:.0%}" for count in failed))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (regret, controls, crashes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--trials", type=int, default=200)
    settings = parser.parse_args()
    for name in settings.tables:
        tables[name]()
        print()
