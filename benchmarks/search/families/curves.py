"""Record, keep and tabulate the curves of runs.

The peers' curves are recorded once, in recorded/NAME.csv. Ours are kept under runs/families/ until `hpo` changes.
A row is a run. Its `curve` lists `spent:score` wherever the score changed, and `suggestion_ms` is the tuner's own CPU
time for each suggestion. To record a peer anew, delete its rows.
"""

import argparse
import csv
from collections import defaultdict
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np
from scipy.stats import sem
from tasks import RECORDED
from threadpoolctl import threadpool_limits
from tuners import PEERS

import hpo

KEPT = Path("runs/families")
CODE = sha256(b"".join(map(Path.read_bytes, sorted(Path(hpo.__file__).parent.rglob("*.py"))))).hexdigest()[:8]
COLUMNS = ["family", "task", "tuner", "budget", "seed", "versions", "suggestion_ms", "curve"]


class Benchmark:
    """Reads the command line. `families` maps names to functions that give the tasks of a part."""

    def __init__(self, name, description, families, make_run):
        parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
        parser.add_argument("--part", choices=["develop", "report"], required=True)
        parser.add_argument("--families", nargs="+", choices=families, default=families, metavar="FAMILY")
        parser.add_argument("--tasks", type=int, help="use only this many tasks of each family")
        parser.add_argument("--seeds", type=int, default=5, help="of our side, or of the peer to record")
        parser.add_argument("--strategy", default="auto", help="our side")
        parser.add_argument("--record", choices=PEERS, metavar="PEER", help="run what is missing of a peer, and stop")
        arguments = parser.parse_args()
        self.families = {name: list(families[name](arguments.part))[: arguments.tasks] for name in arguments.families}
        self.strategy = arguments.strategy
        self.peer_to_record = arguments.record
        self._seeds = range(arguments.seeds)
        self._make_run = make_run
        self._recorded = RECORDED / f"{name}.csv"
        self._kept = KEPT / f"{name} {CODE}.csv"

    def record(self, budget):
        tuner, libraries = PEERS[self.peer_to_record]
        self._complete(self._recorded, self.peer_to_record, tuner, libraries, budget, self.families)

    def peers(self):
        """The recorded runs of each peer that has any on these tasks."""
        runs = {peer: _read(self._recorded, peer, self.families) for peer in PEERS}
        return {peer: found for peer, found in runs.items() if found}

    def ours(self, name, tuner, budget, only=None):
        """Our runs with this budget, on all families or `only` some."""
        families = {family: tasks for family, tasks in self.families.items() if only is None or family in only}
        self._complete(self._kept, name, tuner, ["hpo-arena"], budget, families)
        runs = _read(self._kept, name, families)
        return [run for run in runs if float(run["budget"]) == budget and int(run["seed"]) in self._seeds]

    def _complete(self, path, name, tuner, libraries, budget, families):
        runs = [run for run in _read(path, name, families) if float(run["budget"]) == budget]
        done = {(run["family"], run["task"], int(run["seed"])) for run in runs}
        versions = "; ".join(f"{library} {version(library)}" for library in libraries)
        for seed in self._seeds:
            for family, tasks in families.items():
                for task in tasks:
                    if (family, task.name, seed) not in done:
                        with threadpool_limits(1):
                            outcome = _search(tuner, self._make_run(task, seed, budget))
                        _append(path, [family, task.name, name, budget, seed, versions, *outcome])


def _search(tuner, run):
    """The tuner's own milliseconds of CPU time for each suggestion, and the curve."""
    began = process_time()
    tuner(run)
    milliseconds = 1000 * (process_time() - began - run.measuring_seconds) / run.suggestions
    return f"{milliseconds:.1f}", " ".join(f"{spent:.4g}:{score:.4g}" for spent, score in run.curve.items())


def _append(path, row):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([row] if file.tell() else [COLUMNS, row])


def _read(path, tuner, families):
    wanted = {(family, task.name) for family, tasks in families.items() for task in tasks}
    runs = csv.DictReader(path.read_text().splitlines() if path.exists() else [])
    return [run for run in runs if run["tuner"] == tuner and (run["family"], run["task"]) in wanted]


def scores_at(runs, spent):
    """The runs' scores, as {family: {task: {seed: score}}}."""
    scores = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        points = [tuple(map(float, point.split(":"))) for point in run["curve"].split()]
        scores[run["family"]][run["task"]][run["seed"]] = [score for at, score in points if at <= spent][-1]
    return dict(scores)


def mean_score(scores):
    """The mean over seeds, then over tasks, then over families."""
    return np.mean([mean_score(part) for part in scores.values()]) if isinstance(scores, dict) else scores


def suggestion_ms(runs):
    return np.median([float(run["suggestion_ms"]) for run in runs])


def print_tables(title, families, rows, baseline, digits=3):
    """Print the scores in `rows`, and then their differences from those of the row `baseline` on the same tasks.

    Standard errors are over a family's tasks, or over seeds if it has one task. The first table leaves out a family
    of which a row lacks some tasks. The second says how many it has.
    """
    families = {family: tasks for family, tasks in families.items() if family in rows[baseline]}
    if not families:
        return

    def score(row, family):
        tasks = rows[row].get(family, {})
        if len(tasks) < len(families[family]):
            return None
        parts = tasks if len(tasks) > 1 else next(iter(tasks.values()))
        return _estimate([mean_score(part) for part in parts.values()])

    def difference(row, family):
        theirs, ours = rows[row].get(family), rows[baseline][family]
        if theirs is None:
            return None
        if len(ours) == 1:
            one, other = score(row, family), score(baseline, family)
            return Estimate(one.mean - other.mean, np.hypot(one.error, other.error))
        paired = _estimate([mean_score(theirs[task]) - mean_score(ours[task]) for task in theirs])
        return paired._replace(remark=f" ({len(theirs)} of {len(ours)} tasks)" if len(theirs) < len(ours) else "")

    for heading, estimate in ((title, score), (f"Minus {baseline}", difference)):
        print(f"\n| {heading} | {' | '.join(families)} | Mean |\n|---|{'---|' * len(families)}---|")
        for row in rows:
            found = [estimate(row, family) for family in families]
            if any(found) and (estimate is score or row != baseline):
                cells = [one.text(digits) if one else "" for one in [*found, _average(found)]]
                print(f"| {row} | {' | '.join(cells)} |")


class Estimate(NamedTuple):
    mean: float
    error: float
    """The standard error, or NaN if there is only one value."""
    remark: str = ""

    def text(self, digits):
        error = "" if np.isnan(self.error) else f" ± {self.error:.{digits}f}"
        return f"{self.mean:.{digits}f}{error}{self.remark}"


def _estimate(values):
    return Estimate(np.mean(values), sem(values) if len(values) > 1 else np.nan)


def _average(estimates):
    if not all(estimates):
        return None
    means, errors, _ = zip(*estimates, strict=True)
    return Estimate(np.mean(means), np.linalg.norm(errors) / len(errors))
