"""How the runner scales. Run it on an idle machine with two cores or more.

python benchmarks/speed/scale.py [workers] [sleepers] [uneven] [long] [memory] [overhead] [interrupt] [start]
"""

import signal
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import hpo
from searchspaces.papers import cnn1d_space

HPO = [str(Path(sys.executable).with_name("hpo"))]


def timed(work, *arguments, **settings):
    began = time.perf_counter()
    work(*arguments, **settings)
    return time.perf_counter() - began


def quietly(command):
    subprocess.run(command, check=True, capture_output=True)


def cheap(config):
    return config["dropout"] * config["filters"]


def workers(folder):
    cnn = "cnn1d --data nsl-kdd --set rows=3000 --set max_epochs=5 --set split=random"
    quietly([*HPO, *f"run {cnn} -s random --trials 2 --out {folder}/warm".split()])
    studies = {"comparison": f"compare {cnn} -s random -s ga --seeds 3 --trials 6", "run": f"run {cnn} --cost 30"}
    for name, line in studies.items():
        line += " --parallel 4" * (name == "run")
        one, two = (timed(quietly, [*HPO, *f"{line} --workers {n} --out {folder}/{name}{n}".split()]) for n in (1, 2))
        print(f"A cnn1d {name}: {one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f}x")


def sleepers(folder):
    def nap(config):
        began = time.time()
        time.sleep(1)
        return {"value": config["dropout"], "began": began, "ended": time.time()}

    began = time.time()
    run = hpo.optimize(nap, cnn1d_space(), metric="value", strategy="random", workers=32, trials=32 * 60, out=folder)
    wall, busy = time.time() - began, sum(t.metrics["ended"] - t.metrics["began"] for t in run.trials)
    print(f"32 workers on 1,920 trials of 1 s: {busy / 32 / wall:.1%} busy over {wall:.1f} s, start-up included")


def uneven(folder):
    """Trials sleep for 0.1 to 3 s, and declare no cost. Start-up and the tail, after the last start, are left out."""
    import optuna

    def nap(x, seconds):
        began = time.time()
        time.sleep(seconds)
        return {"value": (x - 0.3) ** 2, "began": began, "ended": time.time()}

    def report(name, naps):
        began, ended = np.array([(one["began"], one["ended"]) for one in naps]).T
        first, last = np.sort(began)[4], began.max()
        busy = (ended.clip(first, last) - began.clip(first, last)).sum() / 4 / (last - first)
        print(f"Four workers, {name}: {busy:.1%} busy")

    def suggest(trial):
        naps.append(result := nap(trial.suggest_float("x", 0, 1), trial.suggest_float("seconds", 0.1, 3, log=True)))
        return result["value"]

    space = hpo.Space(x=hpo.Float(0, 1), seconds=hpo.Float(0.1, 3, log=True))
    for settings in ({"strategy": "random"}, {"strategy": "auto"}, {"strategy": "auto", "order": "arrival"}):
        run = hpo.optimize(lambda config: nap(**config), space, metric="value", trials=96, workers=4, **settings)
        report(", ".join(settings.values()), [trial.metrics for trial in run.trials])
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    naps = []
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)).optimize(suggest, n_trials=96, n_jobs=4)
    report("Optuna's TPE", naps)


def long(folder):
    clock = []
    settings = {
        "strategy": "random",
        "trials": 100_000,
        "callback": lambda run, trial: clock.append(time.perf_counter()),
    }
    whole = timed(hpo.optimize, cheap, cnn1d_space(), out=folder, **settings)
    first, last = ((clock[end] - clock[end - 10_000]) / 10_000 * 1e6 for end in (10_000, 99_999))
    print(f"100,000 stored trials in {whole:.1f} s: {first:.0f} us each in the first tenth, {last:.0f} us in the last")
    began, clock = time.perf_counter(), []
    whole = timed(hpo.resume, folder, trials=100_001, callback=lambda run, trial: clock.append(time.perf_counter()))
    print(f"Resumed: the next trial ends after {clock[0] - began:.1f} s; with tables and report, {whole:.1f} s")
    print(f"hpo report: {timed(quietly, [*HPO, 'report', folder]):.1f} s")


def cheap_for_optuna(space):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def objective(trial):
        config = {}
        for name, p in space.items():
            if isinstance(p, hpo.Ordinal):
                config[name] = trial.suggest_categorical(name, p.choices)
            else:
                draw = trial.suggest_int if isinstance(p, hpo.Int) else trial.suggest_float
                config[name] = draw(name, p.low, p.high, log=p.log)
        return cheap(config)

    return objective


def compare_overhead(place, trials, repeats, clock, folder=None):
    """Each figure is the median of alternating runs."""
    import optuna

    space = cnn1d_space()
    objective = cheap_for_optuna(space)
    ours, theirs = [], []
    for repeat in range(repeats):
        path = folder and f"{folder}/{repeat}"
        began = clock()
        hpo.optimize(cheap, space, strategy="random", trials=trials, out=path)
        ours.append(clock() - began)
        study = optuna.create_study(storage=path and f"sqlite:///{path}.db", sampler=optuna.samplers.RandomSampler())
        began = clock()
        study.optimize(objective, n_trials=trials)
        theirs.append(clock() - began)
    ours, theirs = (median(times) / trials * 1e3 for times in (ours, theirs))
    print(f"Per trial in {place}: ours {ours:.3f} ms, Optuna {theirs:.3f} ms: 1/{theirs / ours:.1f}")


def memory(folder):
    """In processor time. With torch loaded, its generators are seeded for each trial too."""
    compare_overhead("memory", 1000, 7, time.process_time)
    import torch  # noqa: F401

    compare_overhead("memory, with torch loaded", 1000, 7, time.process_time)


def overhead(folder):
    compare_overhead("SQLite", 300, 3, time.perf_counter, folder)


def interrupt(folder):
    line = f"compare cnn1d --data digits -s random -s tpe --out {folder}/s"
    process = subprocess.Popen([*HPO, *line.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(10)
    process.send_signal(signal.SIGINT)
    print(f"Ctrl-C stops in {timed(process.wait):.2f} s, with {len(list(Path(folder).glob('s/*.csv')))} CSVs written")


def start(folder):
    for command in ([sys.executable, "-c", "import numpy"], [*HPO, "--help"], [*HPO, "list"]):
        print(f"{command[-1]}: {median(timed(quietly, command) for _ in range(9)) * 1e3:.0f} ms")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["workers", "sleepers", "uneven", "long", "memory", "overhead", "interrupt", "start"]:
        with TemporaryDirectory() as scratch:
            globals()[part](scratch)
        sys.stdout.flush()
