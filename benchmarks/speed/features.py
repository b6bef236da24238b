"""The wall time of every feature, on a small and a large input, from the command line and from Python.

    HPO_DATA_DIR=... taskset -c 1 python benchmarks/speed/features.py [PART ...]

The parts are `tables`, `models`, `strategies`, `own_code`, `python_only` and `studies`. A command is a whole process,
with its workers, its folder and its report. A Python call runs in this process, with its imports done and no folder.
Kernels are compiled before anything is timed.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import feature_objectives as own

import hpo
from hpo.loading.plugins import registered

DATA = Path(os.environ["HPO_DATA_DIR"])
TABLES = DATA / "x-iiotid/sample/X-IIoTID dataset.csv", DATA / "unsw-nb15/UNSW_NB15_testing-set.csv"
NETWORKS = "cnn1d", "dt-cnn", "hadt", "a3c-ffnn", "a3c-cnn"
HPO = [sys.executable, "-m", "hpo"]
SPACE_FILE = """
x = { type = "float", low = 0, high = 1 }
layers = { type = "int", low = 1, high = 8 }
"""


def timed(work, *arguments, **settings):
    began = time.perf_counter()
    work(*arguments, **settings)
    return time.perf_counter() - began


def command(line):
    return timed(subprocess.run, [*HPO, *shlex.split(line)], check=True, capture_output=True)


def show(feature, commands=(None, None), calls=(None, None)):
    cells = ["" if seconds is None else f"{seconds:.2f}" for seconds in (*commands, *calls)]
    print(f"| {feature} |", " | ".join(cells), "|", flush=True)


def flags(options):
    return " ".join(f"--set {name}={value}" for name, value in options.items())


def train_once(name, table, **options):
    hpo.optimize(hpo.load_objective(name, data=table, **options), strategy="random", start={}, trials=1)


def tables():
    """Loading from an empty cache, and one trial of `tree` with each option for the split or the score."""

    def fresh(work, *arguments, **settings):
        shutil.rmtree(Path(os.environ["HPO_CACHE_DIR"], "prepared"), ignore_errors=True)
        return work(*arguments, **settings)

    train_once("tree", TABLES[0])
    commands = [fresh(command, f"data inspect '{table}'") for table in TABLES]
    show("Loading", commands, [fresh(timed, hpo.load_objective, "tree", data=table) for table in TABLES])
    cases = {
        "default": [{}, {}],
        "folds": [{"folds": 5}, {"folds": 5}],
        "group": [{"group": "Scr_port"}, {"group": "sbytes"}],
        "time": [{"time": "Timestamp"}, {"time": "stcpb"}],
        "max_false_positive_rate": [{"max_false_positive_rate": 0.05}, {"max_false_positive_rate": 0.01}],
    }
    line = "run tree -s random --start {} --trials 1"
    for name, options in cases.items():
        sizes = list(zip(TABLES, options, strict=True))
        commands = [fresh(command, f"{line} --data '{table}' {flags(given)}") for table, given in sizes]
        show(f"`tree`, {name}", commands, [fresh(timed, train_once, "tree", table, **given) for table, given in sizes])


def models():
    """One trial at the middle of the space, of two epochs where it has epochs; then its winner labels the table."""
    for name in (*NETWORKS, "cnn-dt", "tree", "forest", "boosting", "svm"):
        options = {"max_epochs": 2} if name in NETWORKS else {}
        line = f"run {name} -s random --start {{}} --trials 1 {flags(options)}"
        for table in TABLES:  # fills the cache with the arrays and the untuned models' scores
            train_once(name, table, **options)
        cases = [(table, mkdtemp(dir=".")) for table in TABLES]
        commands = [command(f"{line} --data '{table}' --out {folder}") for table, folder in cases]
        show(f"`{name}`", commands, [timed(train_once, name, table, **options) for table in TABLES])
        commands = [command(f"predict {folder} '{table}' --out {folder}.csv") for table, folder in cases]
        show(f"`{name}`, predict", commands, [timed(hpo.load_model(folder).predict, table) for table, folder in cases])


def strategies():
    """Rosenbrock's function in 12 dimensions, for 30 and 500 trials; `gp` gets 30 and 60."""
    named = {name: (name, name) for name in registered("strategies")}
    named["loop_strategy"] = f"{own.__file__}:evolution", own.evolution
    for name, (text, strategy) in named.items():
        search = partial(hpo.optimize, "rosenbrock,dimensions=12", strategy=strategy)
        search(trials=12)
        sizes = 30, 60 if name == "gp" else 500
        commands = [command(f"run rosenbrock,dimensions=12 -s {text} --trials {n} --parallel 1") for n in sizes]
        show(f"`{name}`", commands, [timed(search, trials=n) for n in sizes])


def own_code():
    """`auto` on loops of 30 steps, for 150 and 3,000 steps."""
    sizes = 150, 3000
    search = partial(hpo.optimize, space=own.space, max_steps=own.max_steps)
    earlier = [f"earlier{seed}" for seed in range(5)]
    for seed, folder in enumerate(earlier):
        search(own.generator, steps=600, seed=seed, out=folder)
    Path("space.toml").write_text(SPACE_FILE)

    def run_program(**settings):
        search(hpo.Command(own.PROGRAM), metric="loss", out=mkdtemp(dir="."), **settings)  # its output goes to logs

    goals = {"loss": "minimize", "size": "minimize"}
    cases = {
        "A function that reports": (f"{own.__file__}:function", partial(search, own.function)),
        "A generator": (f"{own.__file__}:generator", partial(search, own.generator)),
        "An Optuna objective": (f"{own.__file__}:optuna_objective", partial(search, own.optuna_objective, space=None)),
        "A program": (
            f"--space space.toml --metric loss --max-steps 30 -- {shlex.join(own.PROGRAM)}",
            partial(run_program, space=hpo.Space(x=own.space["x"], layers=own.space["layers"])),
        ),
        "`noisy`": (f"{own.__file__}:noisy --noisy", partial(search, own.noisy, noisy=True)),
        "Two goals": (
            f"{own.__file__}:two_goals --goal loss=minimize --goal size=minimize",
            partial(search, own.two_goals, goals=goals),
        ),
        "Five earlier studies": (
            f"{own.__file__}:generator " + " ".join(f"--earlier {folder}" for folder in earlier),
            partial(search, own.generator, earlier=earlier),
        ),
    }
    for name, (line, call) in cases.items():
        call(steps=sizes[0])
        commands = [command(f"run --steps {n} --parallel 1 {line}") for n in sizes]
        show(name, commands, [timed(call, steps=n) for n in sizes])


def python_only():
    """30 and 500 trials."""
    from sklearn.datasets import load_iris
    from sklearn.naive_bayes import GaussianNB
    from stable_baselines3 import A2C

    def ask_and_tell(trials):
        with hpo.Search(own.space, trials=trials) as search:
            while trial := search.ask():
                search.tell(trial, own.curve(trial.config)[-1])

    def cross_validate(trials):
        space = {"var_smoothing": hpo.Float(1e-12, 1, log=True)}
        hpo.SearchCV(GaussianNB(), space, n_iter=trials, cv=2, random_state=0).fit(*load_iris(return_X_y=True))

    def learn(trials):
        return A2C("MlpPolicy", hpo.make_env("hartmann6", trials=20), seed=0).learn(trials)

    policy = hpo.policy_strategy(learn(30))
    cases = {
        "`Search`": ask_and_tell,
        "`SearchCV`": cross_validate,
        "A2C learning in `make_env`": learn,
        "`policy_strategy`": lambda trials: hpo.optimize("hartmann6", strategy=policy, trials=trials),
    }
    for name, call in cases.items():
        call(12)
        show(name, calls=[timed(call, trials) for trials in (30, 500)])


def serve(folder):
    """Until the dashboard has made its first page, and listens."""
    with subprocess.Popen([*HPO, "dashboard", folder], stdout=subprocess.PIPE) as server:
        if b"127.0.0.1" not in server.stdout.readline():
            sys.exit("hpo dashboard failed.")
        server.kill()


def studies():
    """Three strategies and five seeds, for 150 and 30,000 trials in all."""
    sizes = 10, 2000
    compare = partial(hpo.compare, "hartmann6", strategies=["random", "ga", "cmaes"])
    line = "compare hartmann6 -s random -s ga -s cmaes"
    compare(trials=5, seeds=5, out="warm").plot("history").save("warm.pdf")
    show("Dry run", [command(f"{line} --seeds 5 --trials {n} --dry-run") for n in sizes])
    commands = [command(f"{line} --seeds 5 --trials {n} --out c{n}") for n in sizes]
    show("Compare", commands, [timed(compare, seeds=5, trials=n, out=f"p{n}") for n in sizes])
    for n in sizes:
        compare(seeds=range(5, 10), trials=n, out=f"other{n}")
    commands = [command(f"merge c{n} other{n} --out cm{n}") for n in sizes]
    show("Merge", commands, [timed(hpo.merge, [f"p{n}", f"other{n}"], out=f"pm{n}") for n in sizes])
    commands = [command(f"resume c{n} --trials {n + 1}") for n in sizes]
    show("Resume", commands, [timed(hpo.resume, f"p{n}", trials=n + 1) for n in sizes])
    wider = hpo.Space({name: hpo.Float(0, 2) for name in hpo.load_objective("hartmann6").space})
    Path("wider.toml").write_text("".join(f'{name} = {{ type = "float", low = 0, high = 2 }}\n' for name in wider))
    commands = [command(f"resume c{n} --space wider.toml --trials {n + 2}") for n in sizes]
    show("Resume with a wider space", commands, [timed(hpo.resume, f"p{n}", space=wider, trials=n + 2) for n in sizes])
    commands = [command(f"report c{n}") for n in sizes]
    show("Report", commands, [timed(lambda n=n: hpo.load_study(f"p{n}").leaderboard) for n in sizes])
    commands = [command(f"figures c{n}") for n in sizes]
    show("Figures", commands, [timed(lambda n=n: hpo.load_study(f"p{n}").plot("history").save("a.pdf")) for n in sizes])
    show("Dashboard", [timed(serve, f"c{n}") for n in sizes])
    show("Export", [command(f"export c{n}") for n in sizes])


if __name__ == "__main__":
    print("| Seconds | Command, small | Command, large | Python, small | Python, large |\n|---|---|---|---|---|")
    warnings.filterwarnings("ignore", "Too few seeds")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["HPO_CACHE_DIR"] = str(Path(scratch, "cache"))
        for part in sys.argv[1:] or ["tables", "models", "strategies", "own_code", "python_only", "studies"]:
            globals()[part]()
