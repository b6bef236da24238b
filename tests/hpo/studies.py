"""Driving the command line in real processes."""

import csv
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

import hpo

TOYS = Path(__file__).with_name("toys.py")


def launch(*words, **options):
    command = [sys.executable, "-P", "-m", "hpo", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def finish(process, status=0):
    printed = process.communicate(timeout=240)[0]
    assert process.returncode == status, printed
    return printed


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stored_trials(folder):
    with suppress(hpo.UsageError):
        return sum(len(run.trials) for run in hpo.load_study(folder).runs)
    return 0


def gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def rows(path):
    """A table without its timings."""
    with Path(path).open() as file:
        return [{name: cell for name, cell in row.items() if "seconds" not in name} for row in csv.DictReader(file)]
