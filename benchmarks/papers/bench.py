"""What the papers' scripts share: the tables at hand, studies that can be stopped and resumed, and Markdown."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import hpo

DATA = Path(os.environ["HPO_DATA_DIR"])
UNSW = DATA / "unsw-nb15/UNSW_NB15_testing-set.csv"
CIC = DATA / "cic-ids2017/sample/all-classes.csv"
X_IIOTID = DATA / "x-iiotid/sample/X-IIoTID dataset.csv"


def study(name, line):
    """Runs `hpo LINE` into runs/papers/NAME, unless a study is there already, which is then finished."""
    folder = Path("runs/papers", name)
    arguments = ["resume", folder] if (folder / "study.db").exists() else [*shlex.split(line), "--out", folder]
    subprocess.run([sys.executable, "-m", "hpo", *arguments, "--quiet"], check=True, stdout=sys.stderr)
    return hpo.load_study(folder)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def run_parts(*parts):
    """Calls the functions that the command line names, or all of them."""
    named = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or named:
        named[name]()
