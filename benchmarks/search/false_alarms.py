"""How often each verdict calls identical strategies different, and how often each interval holds the truth.

    python benchmarks/search/false_alarms.py [verdicts] [intervals] [studies]

`verdicts` and `intervals` draw the runs' losses directly. `studies` runs copies of random search through `hpo.compare`.
"""

import math
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from types import SimpleNamespace

import numpy as np
from scipy import stats

import hpo
from hpo.results import estimates, statistics
from hpo.results.suite import Suite

STUDIES = 2000
VERDICTS = ["One objective", "Friedman", "Pairs across objectives", "One against each", "P(improvement) excludes 0.5"]


@dataclass(frozen=True)
class Setting:
    objectives: int
    strategies: int
    seeds: int
    scores: str = "normal"
    failures: float = 0.0
    shared_draws: bool = False

    def __str__(self):
        remarks = [self.scores]
        if self.failures:
            remarks.append(f"{self.failures:.0%} of runs with no result")
        if self.shared_draws:
            remarks.append("shared draws")
        return f"{self.objectives} | {self.strategies} | {self.seeds} | {', '.join(remarks)}"


SETTINGS = [
    Setting(2, 3, 10),
    Setting(3, 5, 10, "tied"),
    Setting(4, 3, 7, "heavy-tailed", failures=0.3),
    Setting(6, 2, 6),
    Setting(8, 2, 1, "tied"),
    Setting(10, 2, 20, "tied", failures=0.1),
    Setting(12, 4, 10, "skewed"),
    Setting(12, 4, 10, "tied", failures=0.3),
    Setting(12, 4, 10, "skewed", shared_draws=True),
    Setting(12, 2, 15, "tied", failures=0.1, shared_draws=True),
    Setting(24, 10, 15, "skewed"),
]


class DrawnTask:
    """As much of a `Task` as the tests read."""

    def __init__(self, losses, stream):
        self.losses = {str(name): dict(enumerate(runs)) for name, runs in enumerate(losses.tolist())}
        self.settings = SimpleNamespace(stream=stream)
        self.crashes = {}


def draw(setting, rng):
    """Losses (objectives, strategies, seeds). With shared draws, a run has much the same luck on every objective."""
    shape = setting.objectives, setting.strategies, setting.seeds
    luck = rng.standard_normal(shape)
    if setting.shared_draws:
        luck = 0.9 * rng.standard_normal(shape[1:]) + math.sqrt(1 - 0.9**2) * luck
    forms = {
        "normal": lambda: luck,
        "skewed": lambda: np.exp(2 * luck),
        "heavy-tailed": lambda: luck / rng.standard_normal(shape),
        "tied": lambda: -(345 + luck.round()) / 360,  # accuracies on 360 rows
    }
    return np.where(rng.random(shape) < setting.failures, math.inf, forms[setting.scores]())


def differ(tests):
    return any(test.verdict in ("better", "worse") for test in tests.values())


def alarms(tasks):
    """For each of `VERDICTS`, whether it finds any difference."""
    names = list(tasks[0].losses)
    suite = Suite(tasks, names)
    chance = suite.probability_of_improvement(*names[:2])
    return [
        differ(statistics.pairwise(tasks[0].losses)),
        suite.friedman() <= statistics.LEVEL,
        differ(suite.tests(combinations(names, 2))),
        differ(suite.tests((names[0], rival) for rival in names[1:])),
        not chance.low <= 0.5 <= chance.high,
    ]


def alarm_rates(setting, studies=STUDIES):
    rng, found = np.random.default_rng(0), []
    for _ in range(studies):
        tasks = enumerate(draw(setting, rng))
        found.append(alarms([DrawnTask(losses, "" if setting.shared_draws else str(n)) for n, losses in tasks]))
    return np.mean(found, axis=0)


def header(*names):
    print("\n|", " | ".join(names), "|\n" + "|---" * len(names) + "|")


def show(label, rates):
    print(f"| {label} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)


def verdicts():
    header("Objectives", "Strategies", "Seeds", "Scores", *VERDICTS)
    for setting in SETTINGS:
        show(setting, alarm_rates(setting))


def intervals():
    header("Objectives", "Seeds", "Draws", "Mean regret", "IQM regret", "P(improvement)", "IQM, stratified bootstrap")
    rng = np.random.default_rng(0)
    for objectives, seeds, shared in [(2, 3, False), (4, 5, False), (12, 10, False), (12, 10, True), (24, 15, False)]:
        difficulty, lead = rng.normal(-1.5, 0.7, (objectives, 1)), rng.normal(0.5, 0.5, (objectives, 1))
        population = stats.norm.cdf(difficulty + 0.6 * stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000))
        iqm = stats.trim_mean(population, 0.25, axis=None)
        truths = [population.mean(), iqm, stats.norm.cdf(lead / math.sqrt(2)).mean(), iqm]
        held = []
        for _ in range(STUDIES):
            luck = draw(Setting(objectives, 2, seeds, shared_draws=shared), rng)
            luck[:, 1] += lead
            regrets = stats.norm.cdf(difficulty + 0.6 * luck[:, 0])
            by_seed = [dict(enumerate(task)) for task in regrets.tolist()]
            suite = Suite([DrawnTask(losses, "" if shared else str(n)) for n, losses in enumerate(luck)], ["0", "1"])
            resampled = np.take_along_axis(regrets[None], rng.integers(seeds, size=(500, *regrets.shape)), axis=2)
            ends = [
                estimates.mean_regret(by_seed)[1:],
                estimates.interquartile_mean(by_seed)[1:],
                suite.probability_of_improvement("0", "1")[1:],
                np.quantile(stats.trim_mean(resampled.reshape(500, -1), 0.25, axis=1), [0.025, 0.975]),
            ]
            held.append([low <= truth <= high for truth, (low, high) in zip(truths, ends, strict=True)])
        show(f"{objectives} | {seeds} | {'shared' if shared else 'independent'}", np.mean(held, axis=0))


class RandomCopy:
    def __init__(self, problem, copy: int = 0):
        self.space, self.rng = problem.space, problem.rng.spawn(copy + 1)[copy]

    def ask(self):
        return hpo.Proposal(self.space.sample(self.rng))

    def tell(self, result):
        pass


def rounded_distance(config, optimum):
    """Similar objectives, with tied scores and a region that fails."""
    return math.nan if config["x"] > 0.8 else round(abs(config["x"] - optimum), 1)


def studies():
    objectives = {f"at {optimum}": partial(rounded_distance, optimum=optimum) for optimum in np.arange(7) / 50}
    copies = {f"copy {copy}": partial(RandomCopy, copy=copy) for copy in range(2)}
    found = Counter()
    for first in range(0, 7 * STUDIES, 7):
        study = hpo.compare(
            objectives, hpo.Space(x=hpo.Float(0, 1)), strategies=copies, seeds=range(first, first + 7), trials=2
        )
        (rival,) = study.versus("copy 0")
        found["One objective"] += study.leaderboard[1]["vs_leader"] in ("better", "worse")
        found["Friedman"] += study.ranks[0]["friedman_p"] <= statistics.LEVEL
        found["Pairs across objectives"] += study.ranks[1]["vs_leader"] in ("better", "worse")
        found["One against each"] += rival["verdict"] in ("better", "worse")
        found["P(improvement) excludes 0.5"] += not rival["ci_low"] <= 0.5 <= rival["ci_high"]
    show("7 | 2 | 7 | whole studies, with ties and failed trials", [found[name] / STUDIES for name in VERDICTS])


if __name__ == "__main__":
    for part in sys.argv[1:] or ["verdicts", "studies", "intervals"]:
        {"verdicts": verdicts, "intervals": intervals, "studies": studies}[part]()
