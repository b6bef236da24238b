"""The time and peak memory of `hpo predict`, on NSL-KDD's test file and on many copies of it.

    HPO_DATA_DIR=... python benchmarks/speed/predict.py [--copies 90] [MODEL ...]

Each figure is a whole process, start-up included. A model is the middle of its space, after one step on 5,000 rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRAIN = """
import sys, numpy, hpo
objective = hpo.load_objective(sys.argv[1], data="nsl-kdd", rows=5000)
trainer = objective.start(objective.space.decode(numpy.full(objective.space.dimensions, 0.5)))
trainer.step()
objective.save(trainer, sys.argv[2])
"""


def measure(*arguments):
    """Wall seconds, CPU seconds and peak megabytes. This process stays small, as a child's peak starts at its size."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "hpo", "predict", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("hpo predict failed.")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["tree", "hadt"])
    parser.add_argument("--copies", type=int, default=90)
    arguments = parser.parse_args()
    text = Path(os.environ["HPO_DATA_DIR"], "nsl-kdd", "KDDTest+.txt").read_bytes()
    print("| Model | Rows | File, MB | Seconds | CPU seconds | Peak memory, MB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        files = {copies: Path(scratch, f"{copies}.csv") for copies in (1, arguments.copies // 6, arguments.copies)}
        for copies, file in files.items():
            with file.open("wb") as sink:
                sink.writelines([text] * copies)
        for name in arguments.models:
            subprocess.run([sys.executable, "-c", TRAIN, name, model := Path(scratch, name)], check=True)
            for options in ([], ["--explain"]) if name == "tree" else ([],):
                for copies, file in files.items():
                    wall, cpu, peak = measure(model, file, "--out", Path(scratch, "out.csv"), *options)
                    size = f"{copies * len(text.splitlines()):,} | {copies * len(text) / 2**20:.0f}"
                    print(
                        f"| `{' '.join([name, *options])}` | {size} | {wall:.1f} | {cpu:.1f} | {peak:.0f} |", flush=True
                    )


if __name__ == "__main__":
    main()
