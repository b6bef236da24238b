"""The time of commands that do little but import their libraries, with their workers included.

    python benchmarks/speed/startup.py [--repeats 5]

Each figure is the median of several runs, after one that fills the caches. The package is compiled to bytecode first,
as an installation is. The imports are those that `python -X importtime` lists, in the command and in its worker.
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

TABLE = "size,port,label\n" + "".join(f"{i % 97},{i % 13},{'dos' if i % 97 > 40 else 'normal'}\n" for i in range(1000))


def seconds(arguments):
    """The processor time and the wall time of Python with these arguments."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - began


def imports(arguments, study):
    """A worker's lines go to standard error, or to the log of the trial that it runs."""
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    logs = [log.read_text() for log in Path(study).rglob("log.txt")]
    return sum(text.count("import time:") for text in [done.stderr, *logs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    for package in ("hpo", "objectives", "searchspaces"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    commands = {
        "hpo run tree": "-m hpo run tree --data table.csv --trials 1 --workers 1 --quiet --out {}",
        "hpo predict": "-m hpo predict first table.csv --out labels.csv",
        "import sklearn.tree": "-c __import__('sklearn.tree')",
    }
    print("| Command | Processor seconds | Seconds | Imports |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("table.csv").write_text(TABLE)
        seconds(commands["hpo run tree"].format("first").split())
        for name, line in commands.items():
            study = name.replace(" ", "-")
            count = imports(line.format(study).split(), study)
            runs = [seconds(line.format(f"study{repeat}").split()) for repeat in range(repeats)]
            processor, wall = map(median, zip(*runs, strict=True))
            print(f"| `{name}` | {processor:.2f} | {wall:.2f} | {count:,} |", flush=True)


if __name__ == "__main__":
    main()
