"""Studies, workers, timeouts, programs, kills and resume, on whatever system runs this. See windows.sh."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

import hpo

SPACE = hpo.Space(x=hpo.Float(0, 1))
KEYWORDS = {"max_steps": 9, "steps": 60, "parallel": 3}


def train(config, trial):
    for epoch in range(1, 10):
        print("epoch", epoch)
        time.sleep(float(os.environ.get("DELAY", 0)))
        trial.report(abs(config["x"] - 0.3) + 1 / epoch)


def record(run):
    return [(trial.config, trial.scores) for trial in run.trials]


def workers():
    run = hpo.optimize(train, SPACE, workers=2, out="workers", **KEYWORDS)
    assert record(run) == record(hpo.optimize(train, SPACE, workers=3, out="three", **KEYWORDS))
    assert "epoch 9" in (run.best.folder / "log.txt").read_text() and Path("workers/report.html").exists()


def timeouts_and_crashes():
    def misbehave(config):
        return {"hang": lambda: time.sleep(600), "exit": lambda: os._exit(3), "fine": lambda: 1.0}[config["kind"]]()

    kinds = hpo.Space(kind=hpo.Categorical(["hang", "exit", "fine"]))
    run = hpo.optimize(misbehave, kinds, strategy="random", trial_timeout=3)
    assert {t.config["kind"]: t.status for t in run.trials} == {"hang": "timed_out", "exit": "failed", "fine": "ok"}


def programs():
    code = "import sys\nfor epoch in range(1, 10): print('loss=%r' % (float(sys.argv[1]) + 1 / epoch))"
    command = hpo.Command([sys.executable, "-c", code, "{x}"])
    run = hpo.optimize(command, SPACE, strategy="halving", metric="loss", max_steps=9, steps=20)
    assert (run.steps, run.failed) == (20, 0) and not all(trial.finished for trial in run.trials)


def kill_and_resume():
    process = psutil.Popen([sys.executable, __file__, "victim"], env=os.environ | {"DELAY": "0.3"})
    while not Path("killed/study.db").exists() or sum(len(run.trials) for run in hpo.load_study("killed").runs) < 3:
        time.sleep(0.2)
    try:
        hpo.resume("killed")
    except hpo.UsageError as error:
        assert "Another process" in str(error)
    else:
        raise AssertionError("a second writer was let in")
    shutil.copytree("killed", "backup")
    children = process.children(recursive=True)
    process.kill()
    assert children and not psutil.wait_procs(children, timeout=60)[1]
    expected = record(hpo.load_study("workers").runs[0])
    assert record(hpo.resume("killed", workers=2).runs[0]) == expected
    assert record(hpo.resume("backup", workers=2).runs[0]) == expected


def command_line():
    for words in ("compare branin -s random -s auto --seeds 2 --trials 5 --out board", "resume board --trials 7"):
        subprocess.run([sys.executable, "-m", "hpo", *words.split(), "--quiet"], check=True, capture_output=True)
    assert [len(run.trials) for run in hpo.load_study("board").runs] == [7] * 4


if __name__ == "__main__" and sys.argv[1:] == ["victim"]:
    hpo.optimize(train, SPACE, workers=2, out="killed", **KEYWORDS)
elif __name__ == "__main__":
    for check in (workers, timeouts_and_crashes, programs, kill_and_resume, command_line):
        check()
        print(f"{sys.platform}: {check.__name__} passed", flush=True)
