"""One toy training in each form that the soak runs. Each logs the steps that it trains, as its seed and step."""

import math
import os
import random
import sys
import time
from pathlib import Path


def epoch_score(x, seed, epoch):
    with Path(os.environ["SOAK_LOG"]).open("a") as log:
        print(seed, epoch, file=log)
    time.sleep(float(os.environ["SOAK_DELAY"]) * random.SystemRandom().random())
    if seed % 17 == 0 and epoch == 2:
        return math.nan if seed % 2 else 1 / 0
    return abs(x - 0.3) + random.Random(seed + epoch).random() / epoch


max_steps = 4

if __name__ == "__main__":  # the program, which needs none of what follows
    for epoch in range(1, max_steps + 1):
        print(f"loss={abs(float(sys.argv[1]) - 0.3) + 1 / epoch!r}")
        with Path(os.environ["SOAK_LOG"]).open("a") as log:
            print("program", epoch, file=log)
        time.sleep(float(os.environ["SOAK_DELAY"]) / 2)
    sys.exit()

import hpo  # noqa: E402

space = hpo.Space(x=hpo.Float(0, 1), n=hpo.Int(1, 4), act=hpo.Categorical(["a", "b"]), mix=hpo.Simplex(3))


class Picklable:
    space, max_steps = space, max_steps

    def cost(self, config):
        return config["n"]

    def start(self, config, seed):
        return Trainer(config, seed)

    def test(self, trainer):
        return trainer.epoch


class Trainer:
    picklable = True

    def __init__(self, config, seed):
        self.x, self.seed, self.epoch = config["x"], seed, 0

    def step(self):
        self.epoch += 1
        return epoch_score(self.x, self.seed, self.epoch) + random.random() / 10


def generator(config, trial):
    for epoch in range(1, max_steps + 1):
        yield epoch_score(config["x"], trial.seed, epoch) + random.random() / 10


def checkpointing_loop(config, trial):
    checkpoint = trial.folder / "epoch"
    for epoch in range(int(checkpoint.read_text()) + 1 if checkpoint.exists() else 1, max_steps + 1):
        trial.report(epoch_score(config["x"], trial.seed, epoch), step=epoch)
        checkpoint.with_suffix(".part").write_text(str(epoch))
        checkpoint.with_suffix(".part").replace(checkpoint)


def _define_by_run(trial):
    import optuna

    x = trial.suggest_float("x", 0, 1)
    for layer in range(trial.suggest_int("layers", 1, 3)):
        x += trial.suggest_int(f"units_{layer}", 8, 64, step=8) / 1000
    seed = random.getrandbits(31)
    trial.set_user_attr("seed", seed)
    for epoch in range(1, max_steps + 1):
        trial.report(score := epoch_score(x, seed, epoch), epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return score


def __getattr__(name):
    if name != "define_by_run":  # only this form pays for importing Optuna
        raise AttributeError(name)
    return hpo.from_optuna(_define_by_run)
