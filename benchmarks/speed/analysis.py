"""The CPU time to analyse and write a large comparison: 10 strategies, 24 BBOB functions, 15 seeds and 200 trials.

    python benchmarks/speed/analysis.py FOLDER

The study is run into FOLDER first, unless it is there. The strategies are quick ones, as only their results matter.
"""

import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ioh

import hpo
from hpo.report.page import write_report
from hpo.report.publish import write_tables
from hpo.results.garbage import collection_paused
from hpo.store.database import Store

DIMENSIONS = 5


class HillClimber:
    def __init__(self, problem, step: float = 0.1):
        self.space, self.rng, self.step = problem.space, problem.rng, step
        self.point, self.loss = self.rng.random(DIMENSIONS), float("inf")

    def ask(self):
        point = (self.point + self.rng.normal(0, self.step, DIMENSIONS)) % 1
        return hpo.Proposal(self.space.decode(point), tag=point)

    def tell(self, result):
        if result.loss < self.loss:
            self.point, self.loss = result.tag, result.loss


def bbob(function):
    problem = ioh.get_problem(function, instance=1, dimension=DIMENSIONS)
    return lambda config: problem(list(config.values())) - problem.optimum.y


def run(folder):
    space = hpo.Space({f"x{axis}": hpo.Float(-5, 5) for axis in range(DIMENSIONS)})
    steps = 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3
    strategies = {"random": "random"} | {f"step {step}": partial(HillClimber, step=step) for step in steps}
    functions = {f"f{function}": bbob(function) for function in range(1, 25)}
    hpo.compare(functions, space, strategies=strategies, seeds=15, trials=200, out=folder)


@contextmanager
def timed(part):
    began = time.process_time()
    yield
    print(f"| {part} | {time.process_time() - began:.1f} |", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if not folder.exists():
        run(folder)
    print("| Part | CPU seconds |\n|---|---|")
    with timed("Parsing the store, which a study that has just run need not do"), collection_paused():
        store = Store.open(folder, write=False)
    # The steps of `publish`, which also pauses the collector.
    with store, TemporaryDirectory() as out, timed("In all, once the trials have run"), collection_paused():
        with timed("Building the runs"):
            study = hpo.Study.read(store)
        with timed("Leaderboards, tests and views across objectives"):
            tables = study.leaderboard, study.ranks, study.scores, study.progress
        with timed("Writing the tables, with trials.csv"):
            write_tables(study, Path(out))
        with timed("Writing the report"):
            write_report(study, Path(out, "report.html"))
