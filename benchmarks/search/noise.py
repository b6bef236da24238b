"""What `noisy=True` changes: the winner's true regret, the bias of its reported value, and the interval's coverage.

    python benchmarks/search/noise.py --part report

A score is a configuration's true regret plus noise, so the noise's standard deviation is in units of regret too.
Runs with and without `noisy` have the same budget, repeats included, and the same seeds.
"""

import argparse

import numpy as np
from families.tasks import tasks

import hpo

FAMILIES = ("Networks, noisy", "BBOB, 5 parameters")
NOISES = {
    "normal, 0.03": lambda rng: rng.normal(0, 0.03),
    "normal, 0.1": lambda rng: rng.normal(0, 0.1),
    "normal, 0.3": lambda rng: rng.normal(0, 0.3),
    "exponential, 0.3": lambda rng: rng.exponential(0.3) - 0.3,
}


def measure(task, noise, **settings):
    """The winner's true regret, its reported value, and the ends of its interval."""

    def score(config, trial):
        return task.regret(config) + noise(np.random.default_rng(trial.seed))

    best = hpo.optimize({task.name: score}, task.space, progress=False, **settings).best
    return task.regret(best.config), best.value, *(best.interval or (np.nan, np.nan))


def row(problems, noise, seeds, **settings):
    def runs(noisy):
        found = [measure(task, noise, seed=seed, noisy=noisy, **settings) for task in problems for seed in range(seeds)]
        return np.array(found).T

    plain_truth, plain_value, _, _ = runs(noisy=False)
    truth, value, low, high = runs(noisy=True)
    change = truth - plain_truth
    return [
        f"{len(truth)}",
        f"{plain_truth.mean():.3f}",
        f"{truth.mean():.3f}",
        f"{change.mean():+.3f} ± {change.std(ddof=1) / np.sqrt(len(change)):.3f}",
        f"{(plain_value - plain_truth).mean():+.3f}",
        f"{(value - truth).mean():+.3f}",
        f"{((low <= truth) & (truth <= high)).mean():.0%}",
        f"{np.median(high - low) / 2:.3f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=("develop", "report"), default="develop")
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("strategies", nargs="*", default=["auto:2", "random:8"], metavar="STRATEGY:SEEDS")
    arguments = parser.parse_args()
    problems = [task for family in FAMILIES for task in tasks(family, arguments.part)]
    columns = ["Strategy", "Noise", "Runs", "Regret", "With `noisy`", "Change ± standard error"]
    columns += ["Bias", "With `noisy`", "Coverage", "Half width"]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for entry in arguments.strategies:
        strategy, _, seeds = entry.rpartition(":")
        for name, noise in NOISES.items():
            cells = row(problems, noise, int(seeds), strategy=strategy, trials=arguments.trials)
            print(f"| `{strategy}` | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
