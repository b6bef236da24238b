"""Kills a study at random moments, resumes it on other worker counts, and compares it with the unbroken study.

    python benchmarks/speed/soak.py [--kills 200]

Every registered strategy takes part. The objective logs each step that it trains, which shows whether a trial
that the store held as finished was ever trained again.
"""

import argparse
import csv
import math
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import hpo
from hpo.loading import plugins


class Model:
    space = hpo.Space(x=hpo.Float(0, 1), n=hpo.Int(1, 4), act=hpo.Categorical(["a", "b"]), mix=hpo.Simplex(3))
    max_steps = 4

    def __init__(self, delay: float = 0.0):
        self.delay = delay

    def cost(self, config):
        return config["n"]

    def start(self, config, seed):
        return Trainer(config, seed, self.delay)

    def test(self, trainer):
        return trainer.epoch


class Trainer:
    def __init__(self, config, seed, delay):
        self.config, self.seed, self.delay, self.epoch = config, seed, delay, 0

    def step(self):
        self.epoch += 1
        with Path(os.environ["SOAK_LOG"]).open("a") as log:
            print(self.seed, self.epoch, file=log)
        time.sleep(self.delay * random.SystemRandom().random())
        if self.seed % 17 == 0 and self.epoch == 2:
            return math.nan if self.seed % 2 else 1 / 0
        return abs(self.config["x"] - 0.3) + self.config["mix"][0] + random.random() / self.epoch


def table(path):
    with path.open() as file:
        return [{k: v for k, v in row.items() if "seconds" not in k} for row in csv.DictReader(file)]


def finished_steps(folder):
    """The (seed, step) of each step in a finished segment that the store holds."""
    from searchspaces.training import trial_seed

    with suppress(hpo.UsageError):
        return {
            f"{trial_seed(run.seed, segment.key)} {step}"
            for run in hpo.load_study(folder).runs
            for segment in run.segments
            for step in range(segment.first + 1, segment.reached + 1)
            if segment.end
        }
    return set()


def soak(strategy, kills, folder, rng):
    """Returns the kills made, the steps trained again, the processes left behind, and whether the tables match."""
    log = folder / "log"

    def launch(*words):
        log.write_text("")
        command = [sys.executable, "-m", "hpo", *map(str, words), "--quiet", "--workers", str(rng.randint(1, 4))]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"SOAK_LOG": str(log)})

    study = ["run", f"{__file__}:Model", "-s", strategy, "--parallel", 3, "--steps", 16 * kills]
    assert launch(*study, "--out", folder / "whole").wait() == 0
    killed, count = folder / "killed", Counter()
    while True:
        stored = finished_steps(killed)
        begun = (killed / "study.db").exists()
        process = launch("resume", killed) if begun else launch(*study, "--set", "delay=0.1", "--out", killed)
        if count["kills"] < kills:
            early = rng.random() < 0.2  # in start-up or replay; otherwise among the trials
            while not early and process.poll() is None and not log.stat().st_size:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 1 if early else 0.3))
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.kill()
            process.wait()
            deadline = time.monotonic() + 5
            while (left := sum(map(alive, children))) and time.monotonic() < deadline:
                time.sleep(0.01)
            count["left behind"] += left
        status = process.wait()
        count["trained again"] += len(stored & set(log.read_text().splitlines()))
        if status == 0:
            break
        assert status == -9
        count["kills"] += 1
    count["differ"] = sum(table(killed / name) != table(folder / "whole" / name) for name in ("trials.csv", "runs.csv"))
    return count


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    strategies, rng, total = list(plugins.registered("strategies")), random.Random(0), Counter()
    kills = parser.parse_args().kills
    # Strategies on torch take seconds to start, so they get fewer of the kills.
    slow = [name for name in strategies if name in ("a2c", "a2c-paper", "a3c", "dqn", "ddqn", "gp")]
    for index, strategy in enumerate(order := slow + [name for name in strategies if name not in slow]):
        share = math.ceil((kills - total["kills"]) / (len(order) - index) / (3 if strategy in slow else 1))
        with TemporaryDirectory() as folder:
            count = soak(strategy, max(share, 1), Path(folder), rng)
        total.update(count)
        print(f"{strategy:10} {dict(count)}", flush=True)
    print(f"{'all':10} {dict(total)}")
    sys.exit(bool(total["differ"] or total["trained again"] or total["left behind"]))


if __name__ == "__main__":
    main()
