"""Kills studies at random moments, and resumes them on other worker counts.

    python benchmarks/speed/soak.py [kills] [faults] [--count 200]

`kills` compares each study with the unbroken one. Every registered strategy takes part, and every form of objective.
`faults` adds one more fault to each kill: the study goes on from a copy that was made while it ran, on other processor
features, or with an edited strategy. Readers open the study all the while.

A stored result is lost if the final study lacks it. It is trained again if its trial was over; in `kills`, also if its
trial had a checkpoint. A program does not know its seed here, so only its tables are compared.
"""

import argparse
import csv
import math
import os
import random
import shutil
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

OBJECTIVES = Path(__file__).with_name("soak_objectives.py")
PICKLABLE, LOOPS = "Picklable", ("generator", "checkpointing_loop", "define_by_run", "program")
SLOW = ("a2c", "a2c-paper", "a3c", "dqn", "ddqn", "gp")
"""Strategies on torch take seconds to start, so they get fewer of the kills."""
PROCESSORS = [{"OPENBLAS_CORETYPE": "Haswell"}, {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3"}]
PLUGIN = """
import hpo
class Walk:
    def __init__(self, problem):
        self.problem, self.best, self.loss = problem, [0.5] * problem.space.dimensions, float("inf")
    def ask(self):
        return hpo.Proposal(self.problem.space.decode(self.problem.rng.normal(self.best, {step})))
    def tell(self, result):
        if result.loss < self.loss:
            self.best, self.loss = self.problem.space.encode(result.config), result.loss
    adopt = tell
"""


def table(path):
    with path.open() as file:
        return [{k: v for k, v in row.items() if "seconds" not in k} for row in csv.DictReader(file)]


def stored_trials(folder):
    """By number, each trial's seed and the scores of its segments that have ended."""
    trials = {}
    if (folder / "study.db").exists():
        for run in hpo.load_study(folder).runs:
            for segment in filter(lambda segment: segment.end, run.segments):
                seed = (segment.notes or {}).get("seed", segment.trial_seed(run.seed))
                trials.setdefault(segment.trial, (seed, []))[1].extend(segment.scores)
    return trials


class Soak:
    def __init__(self, strategy, form, kills, folder, rng):
        self.form, self.kills, self.folder, self.rng = form, kills, folder, rng
        self.log = folder / "log"
        self.environment = {}
        self.count = Counter()
        (folder / "walk.py").write_text(PLUGIN.format(step=0.2))
        (folder / "space.toml").write_text("x = {low = 0.0, high = 1.0}")
        self.study = ["run", "-s", *strategy.split(), "--parallel", 3, "--steps", 16 * kills, "--max-steps", 4]
        self.study += ["--space", "space.toml", "--metric", "loss"] if form == "program" else [f"{OBJECTIVES}:{form}"]

    def launch(self, words, delay):
        self.log.write_text("")
        workers = ["--quiet", "--workers", self.rng.randint(1, 4)]
        program = (
            ["--", sys.executable, "-S", OBJECTIVES, "{x}"] if self.form == "program" and words[0] == "run" else []
        )
        environment = os.environ | self.environment | {"SOAK_LOG": str(self.log), "SOAK_DELAY": str(delay)}
        command = map(str, [sys.executable, "-m", "hpo", *words, *workers, *program])
        return psutil.Popen(list(command), stdout=subprocess.DEVNULL, cwd=self.folder, env=environment)

    def run(self, with_faults):
        study, attempts = self.folder / "killed", []
        if "--earlier" in self.study:
            assert self.launch(["run", f"{OBJECTIVES}:generator", "--steps", 40, "--out", "earlier"], 0).wait() == 0
        while True:
            before = stored_trials(study)
            begun = (study / "study.db").exists()
            words = ["resume", study, "--accept-changes"] if begun else [*self.study, "--out", study]
            process = self.launch(words, 0.1 if self.count["kills"] < self.kills else 0)
            fault = self.rng.choice(["copy", "processor", "strategy"]) if with_faults else None
            copy = self.folder / f"copy-{len(attempts)}"
            if self.count["kills"] < self.kills:
                self.kill_at_random(process, study, copy if fault == "copy" else None)
            status = process.wait()
            attempts.append((before, set(self.log.read_text().splitlines())))
            if status == 0:
                break
            assert status == -9
            self.count["kills"] += 1
            study = self.add_fault(fault, study, copy)
        self.check(attempts, study, with_faults)
        if not with_faults:
            assert self.launch([*self.study, "--out", "whole"], 0).wait() == 0
            names = ("trials.csv", "runs.csv")
            self.count["differ"] = sum(table(study / name) != table(self.folder / "whole" / name) for name in names)
        return self.count

    def kill_at_random(self, process, study, copy):
        early = not copy and self.rng.random() < 0.2  # in start-up or replay; otherwise among the trials
        while not early and process.poll() is None and not self.log.stat().st_size:
            time.sleep(0.005)
        for _ in range(3):
            time.sleep(self.rng.uniform(0, 0.33 if early else 0.1))
            stored_trials(study)
        if copy:
            with suppress(shutil.Error):  # a checkpoint may be deleted meanwhile
                shutil.copytree(study, copy)
            stored_trials(study)
        children = []
        with suppress(psutil.NoSuchProcess):
            children = process.children(recursive=True)
            process.kill()
        process.wait()
        deadline = time.monotonic() + 10
        while (left := sum(map(alive, children))) and time.monotonic() < deadline:
            time.sleep(0.01)
        self.count["left behind"] += left

    def add_fault(self, fault, study, copy):
        """Returns the folder to go on with."""
        if fault == "processor":
            self.environment = next(other for other in PROCESSORS if other != self.environment)
        elif fault == "strategy":
            (self.folder / "walk.py").write_text(PLUGIN.format(step=self.rng.uniform(0.1, 0.3)))
        elif fault == "copy":
            self.count["lost"] += len(stored_trials(copy).keys() - stored_trials(study).keys())
        return copy if fault == "copy" else study

    def check(self, attempts, study, with_faults):
        final = stored_trials(study)
        run = hpo.load_study(study).runs[0]
        self.count["taken over"] = len(run.summary.adoptions)
        last_begun_at = {segment.trial: segment.first for segment in run.segments}
        for before, trained in attempts:
            for number, (seed, scores) in before.items():
                self.count["lost"] += number not in final or final[number][1][: len(scores)] != scores
                if last_begun_at[number] < len(scores) or (self.form == PICKLABLE and not with_faults):
                    self.count["trained again"] += any(f"{seed} {step + 1}" in trained for step in range(len(scores)))


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["kills", "faults"])
    parser.add_argument("--count", type=int, default=200)
    arguments, rng, failed = parser.parse_args(), random.Random(0), False
    studies = {
        "kills": [
            *(
                (name, PICKLABLE)
                for name in sorted(plugins.registered("strategies"), key=lambda name: name not in SLOW)
            ),
            *((name, form) for form in LOOPS for name in ("auto", "halving")),
            ("auto --noisy", PICKLABLE),
            ("auto --noisy", "generator"),
            ("auto --earlier earlier", "generator"),
        ],
        "faults": [
            *((name, PICKLABLE) for name in ("gp", "tpe", "cmaes", "auto", "walk.py:Walk")),
            *((name, form) for form in LOOPS[:3] for name in ("auto", "walk.py:Walk")),
        ],
    }
    for part in arguments.parts:
        total = Counter()
        for index, (strategy, form) in enumerate(studies[part]):
            share = (arguments.count - total["kills"]) / (len(studies[part]) - index) / (3 if strategy in SLOW else 1)
            with TemporaryDirectory() as folder:
                count = Soak(strategy, form, max(math.ceil(share), 1), Path(folder), rng).run(part == "faults")
            total.update(count)
            print(f"{strategy:22} {form:18} {dict(count)}", flush=True)
        print(f"All {part}: {dict(total)}", flush=True)
        failed |= any(total[name] for name in ("differ", "lost", "trained again", "left behind"))
    sys.exit(failed)


if __name__ == "__main__":
    main()
