"""The CPU time of a suggestion: `auto` against Optuna's GPSampler, and `auto` in a long run.

python benchmarks/search/suggestions.py
"""

import time
from itertools import islice

from peers import PEERS
from threadpoolctl import threadpool_limits

import hpo

TRIALS, LONG = 100, 2000


def ours(objective, trials):
    """The clock after each trial."""
    clock = [time.process_time()]
    hpo.optimize(objective, strategy="auto", trials=trials, callback=lambda *_: clock.append(time.process_time()))
    return clock


def theirs(objective, trials):
    with threadpool_limits(1):
        scores = islice(PEERS["Optuna GPSampler"](objective, 0), trials)
        return [time.process_time(), *(time.process_time() for _ in scores)]


def milliseconds(clock, first, last):
    return 1000 * (clock[last] - clock[first]) / (last - first)


if __name__ == "__main__":
    mixed = hpo.load_objective("mixed")
    for name, search in (("auto", ours), ("GPSampler", theirs)):  # the first 20 trials hold imports and random starts
        print(f"{name}, trials 20 to {TRIALS}: {milliseconds(search(mixed, TRIALS), 20, TRIALS):.1f} ms each")
    clock = ours(mixed, LONG)
    late = milliseconds(clock, LONG - 500, LONG)
    print(f"auto, {LONG} trials: {clock[-1] - clock[0]:.0f} s, the last 500 at {late:.1f} ms each")
