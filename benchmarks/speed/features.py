"""The wall time of every feature, on a small and a large input, from the command line and from Python.

    HPO_DATA_DIR=... taskset -c 1 python benchmarks/speed/features.py [loading] [objectives] [strategies] [studies]

A command is a whole process, with its workers, its folder and its report. A Python call runs in this process, with
its imports done and no folder. Kernels are compiled before anything is timed.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import hpo
from hpo.loading.plugins import registered

DATA = Path(os.environ["HPO_DATA_DIR"])
TABLES = DATA / "x-iiotid/sample/X-IIoTID dataset.csv", DATA / "unsw-nb15/UNSW_NB15_testing-set.csv"
NETWORKS = "cnn1d", "dt-cnn", "hadt", "a3c-ffnn", "a3c-cnn"


def timed(work, *arguments, **settings):
    began = time.perf_counter()
    work(*arguments, **settings)
    return time.perf_counter() - began


def command(line):
    return timed(subprocess.run, [sys.executable, "-m", "hpo", *shlex.split(line)], check=True, capture_output=True)


def show(feature, *seconds):
    print(f"| {feature} |", " | ".join(f"{each:.2f}" for each in seconds), "|", flush=True)


def loading():
    def fresh(work, *arguments, **settings):
        shutil.rmtree(Path(os.environ["HPO_CACHE_DIR"], "prepared"), ignore_errors=True)
        return work(*arguments, **settings)

    hpo.load_objective("tree", data=TABLES[0])
    inspected = [fresh(command, f"data inspect '{table}'") for table in TABLES]
    show("Loading", *inspected, *(fresh(timed, hpo.load_objective, "tree", data=table) for table in TABLES))


def objectives():
    """One trial at the middle of the space, of two epochs where it has epochs; then its winner labels the table."""

    def train(name, table, **options):
        hpo.optimize(hpo.load_objective(name, data=table, **options), strategy="random", start={}, trials=1)

    for name in (*NETWORKS, "cnn-dt", "tree", "forest", "boosting", "svm"):
        options = {"max_epochs": 2} if name in NETWORKS else {}
        line = f"run {name} -s random --start {{}} --trials 1" + " --set max_epochs=2" * bool(options)
        train(name, TABLES[0], **options)
        cases = [(table, mkdtemp(dir=".")) for table in TABLES]
        commands = [command(f"{line} --data '{table}' --out {folder}") for table, folder in cases]
        show(f"`{name}`", *commands, *(timed(train, name, table, **options) for table in TABLES))
        commands = [command(f"predict {folder} '{table}' --out {folder}.csv") for table, folder in cases]
        show(f"`{name}`, predict", *commands, *(timed(hpo.load_model(f).predict, table) for table, f in cases))


def strategies():
    """Rosenbrock's function in 12 dimensions, for 30 and 500 trials; `gp` gets 30 and 60."""
    for name in registered("strategies"):
        search = partial(hpo.optimize, "rosenbrock,dimensions=12", strategy=name)
        search(trials=12)
        sizes = 30, 60 if name == "gp" else 500
        commands = [command(f"run rosenbrock,dimensions=12 -s {name} --trials {n} --parallel 1") for n in sizes]
        show(f"`{name}`", *commands, *(timed(search, trials=n) for n in sizes))


def studies():
    """Three strategies and five seeds, for 150 and 30,000 trials in all."""
    sizes, settings = (10, 2000), {"strategies": ["random", "ga", "cmaes"], "seeds": 5}
    line = "compare hartmann6 -s random -s ga -s cmaes --seeds 5"
    hpo.compare("hartmann6", trials=5, out="warm", **settings)
    commands = [command(f"{line} --trials {n} --out c{n}") for n in sizes]
    show("Compare", *commands, *(timed(hpo.compare, "hartmann6", trials=n, out=f"p{n}", **settings) for n in sizes))
    commands = [command(f"resume c{n} --trials {n + 1}") for n in sizes]
    show("Resume", *commands, *(timed(hpo.resume, f"p{n}", trials=n + 1) for n in sizes))
    commands = [command(f"report c{n}") for n in sizes]
    show("Report", *commands, *(timed(lambda n=n: hpo.load_study(f"p{n}").leaderboard) for n in sizes))


if __name__ == "__main__":
    print("| Seconds | Command, small | Command, large | Python, small | Python, large |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["HPO_CACHE_DIR"] = str(Path(scratch, "cache"))
        for part in sys.argv[1:] or ["loading", "objectives", "strategies", "studies"]:
            globals()[part]()
