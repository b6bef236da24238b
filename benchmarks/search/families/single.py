"""Regret after 60 trials on seven families of tasks without epochs, for `auto` and five peers.

    python benchmarks/search/families/single.py --part report [--seeds 5]
    python benchmarks/search/families/single.py --part report --record "Optuna TPE"    # see tuners.py to install peers

A run's regret is the true one of the configuration that the tuner would return, which is the best that it observed.
With `noisy=True` it is the winner that `hpo.optimize` picks.
"""

from functools import partial
from math import inf

from curves import Benchmark, mean_score, print_tables, scores_at, suggestion_ms
from run import Run
from tasks import FAMILIES

import hpo

TRIALS = 60


class SingleRun(Run):
    least = inf

    def measure(self, config):
        self.spent += 1
        loss = self.task.observe(config, self.rng)
        if loss < self.least:
            self.least = loss
            self.note(self.task.regret(config))
        return {"loss": loss}


def optimize(run, **settings):
    settings |= {"trials": run.budget, "seed": run.seed, "metric": "loss", "progress": False}
    result = hpo.optimize(run.evaluate, run.space, **settings)
    run.note(run.task.regret(result.best.config))


def main():
    benchmark = Benchmark("single", __doc__, FAMILIES, SingleRun)
    if benchmark.peer_to_record:
        return benchmark.record(TRIALS)
    name, peers = benchmark.strategy, benchmark.peers()
    tuner = partial(optimize, strategy=name)
    ours = benchmark.ours(name, tuner, TRIALS)
    rows = {name: scores_at(ours, TRIALS)}
    rows[f"{name}, {TRIALS // 2} trials"] = scores_at(benchmark.ours(name, tuner, TRIALS // 2), TRIALS // 2)
    told_of_noise = benchmark.ours(f"{name}, noisy=True", partial(tuner, noisy=True), TRIALS, only=["Networks, noisy"])
    rows[f"{name}, noisy=True"] = scores_at(told_of_noise, TRIALS)
    rows |= {peer: scores_at(runs, TRIALS) for peer, runs in peers.items()}
    print_tables(f"Regret after {TRIALS} trials", benchmark.families, rows, baseline=name)
    print_matches(name, ours, peers)


def print_matches(name, ours, peers):
    """Compare each peer with our side on the tasks that the peer has."""
    print(f"\n| Peer | Tasks | Runs | Its regret | Ours | Trials in which {name} matches it | CPU per suggestion |")
    print("|---|---|---|---|---|---|---|")
    for peer, runs in peers.items():
        tasks = {(run["family"], run["task"]) for run in runs}
        same = [run for run in ours if (run["family"], run["task"]) in tasks]
        theirs = mean_score(scores_at(runs, TRIALS))
        curve = {trials: mean_score(scores_at(same, trials)) for trials in range(1, TRIALS + 1)}
        needed = next((trials for trials, regret in curve.items() if regret <= theirs), f"more than {TRIALS}")
        regrets = f"{theirs:.3f} | {curve[TRIALS]:.3f}"
        print(f"| {peer} | {len(tasks)} | {len(runs)} | {regrets} | {needed} | {suggestion_ms(runs):.1f} ms |")
    print(f"\n{name} takes {suggestion_ms(ours):.1f} ms per suggestion. Each time is the median over runs.")


if __name__ == "__main__":
    main()
