"""Time and peak memory from a file to training arrays, against pandas and scikit-learn.

    HPO_DATA_DIR=... taskset -c 1 python benchmarks/speed/loading.py [--rows N] [--repeats N] [--against PYTHON]

Every measurement is a fresh process. Its clocks start after the imports; its peak memory includes them.
With --against, the peer is the hpo-arena that another interpreter has, such as an earlier release.
The large file is the CIC-IDS2017 sample repeated, with a different flow duration in every row.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

CIC_ROWS = 2_830_743


def ours(files):
    import objectives.data.clean  # noqa: F401 - Polars, which would otherwise load on the clock
    from objectives.table import TableObjective

    def run():
        splits = TableObjective(data=files[0], test_data=files[1] if files[1:] else None, selection="paper").splits
        return splits.train.x, splits.validation.x, splits.test.x

    return run


def pandas_recipe(files, tuned=False):
    """The same steps as ours. `tuned` reads float32 and takes the correlations from BLAS."""
    import numpy as np
    import pandas as pd
    from sklearn.feature_selection import SelectKBest, chi2
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import MinMaxScaler, StandardScaler

    def read(path):
        header = None if files[1:] else 0
        types = None
        if tuned:
            head = pd.read_csv(path, header=header, nrows=100)
            types = {name: "float32" if head[name].dtype.kind in "if" else "category" for name in head}
        frame = pd.read_csv(path, header=header, dtype=types).rename(columns=lambda name: str(name).strip())
        frame = frame.drop(columns=["Destination Port", "Fwd Header Length.1"], errors="ignore")
        frame["y"] = ~frame.pop(frame.columns[-1]).isin(["normal.", "BENIGN"])
        return frame.replace([np.inf, -np.inf], np.nan)

    def run():
        train = read(files[0]).drop_duplicates()
        if files[1:]:
            test = read(files[1])
        else:
            train, test = train_test_split(train, test_size=0.2, stratify=train["y"], random_state=0)
        train, validation = train_test_split(train, test_size=0.125, stratify=train["y"], random_state=0)
        y, *_ = [frame.pop("y") for frame in (train, validation, test)]
        medians = train.median(numeric_only=True)
        skewed = medians.index[train.skew(numeric_only=True).abs() > 2]

        def encode(frame):
            frame = frame.fillna(medians)
            frame[skewed] = np.sign(frame[skewed]) * np.log1p(frame[skewed].abs())
            return pd.get_dummies(frame)

        train = encode(train)
        train = train.loc[:, train.max() > train.min()]
        if tuned:
            correlation = np.corrcoef(train.to_numpy(np.float32), rowvar=False, dtype=np.float32)
        else:
            correlation = train.corr().to_numpy()
        train = train.loc[:, ~np.triu(np.abs(correlation) > 0.95, 1).any(axis=0)]
        if train.shape[1] > 100:
            train = train.loc[:, SelectKBest(chi2, k=100).fit(MinMaxScaler().fit_transform(train), y).get_support()]
        scaler = StandardScaler().fit(train)
        held_out = (encode(frame).reindex(columns=train.columns, fill_value=False) for frame in (validation, test))
        return [scaler.transform(frame).astype(np.float32, copy=False) for frame in (train, *held_out)]

    return run


WAYS = {
    "pandas": pandas_recipe,
    "pandas, tuned": lambda files: pandas_recipe(files, tuned=True),
    "ours": ours,
    "ours, cached": ours,
}


def measure_here(way, files):
    run = (ours if way == "other" else WAYS[way])(files)
    start, processor_start = time.perf_counter(), time.process_time()
    arrays = run()
    seconds, processor = time.perf_counter() - start, time.process_time() - processor_start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([seconds, processor, megabytes, [array.shape for array in arrays]]))


def compare(title, files, ways, repeats, cache, other=None):
    results = {way: [] for way in ways}
    for _ in range(repeats):
        shutil.rmtree(cache, ignore_errors=True)
        for way in ways:
            command = [other if way == "other" else sys.executable, __file__, "--measure", way, *map(str, files)]
            output = subprocess.check_output(command, env=os.environ | {"HPO_CACHE_DIR": str(cache)})
            results[way].append(json.loads(output))
    for way, runs in results.items():
        seconds, processor, megabytes = (statistics.median(run[i] for run in runs) for i in range(3))
        figures = f"{seconds:7.2f} s {processor:7.2f} s of processor time {megabytes:7.0f} MB"
        print(f"{title:28} {way:14} {figures}   {runs[0][3]}", flush=True)


def write_cic(sample, path, rows, recognised=True):
    header, *lines = sample.read_bytes().splitlines(keepends=True)
    header = header if recognised else header.replace(b"Flow Duration", b"Span")
    cells = [line.split(b",", 2) for line in lines]
    with path.open("wb") as file:
        file.write(header)
        for row, (port, _, rest) in zip(range(rows), cycle(cells), strict=False):
            file.write(b"%s,%d,%s" % (port, row * 48_271_001 % 120_000_000, rest))


def compare_releases(arguments, kdd, sample, large, cache):
    ways = ["other", "ours"]
    compare("KDD Cup 1999", kdd, ways, arguments.repeats, cache, arguments.against)
    for title, recognised in (("CIC layout", True), ("Own table", False)):
        write_cic(sample, large, arguments.rows, recognised)
        compare(f"{title}, {arguments.rows:,} rows", [large], ways, arguments.repeats, cache, arguments.against)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=CIC_ROWS, help="rows of the large file")
    parser.add_argument("--repeats", type=int, default=5, help="runs on KDD Cup 1999; the median is shown")
    parser.add_argument("--against", metavar="PYTHON", help="an interpreter with another release of hpo-arena")
    parser.add_argument("--measure", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure_here(arguments.measure[0], arguments.measure[1:])
    data = Path(os.environ["HPO_DATA_DIR"])
    with tempfile.TemporaryDirectory() as scratch:
        cache, large = Path(scratch, "cache"), Path(scratch, "flows.csv")
        kdd = [data / "kddcup99" / name for name in ("kddcup.data_10_percent.gz", "corrected.gz")]
        sample = data / "cic-ids2017" / "sample" / "all-classes.csv"
        if arguments.against:
            return compare_releases(arguments, kdd, sample, large, cache)
        compare("KDD Cup 1999", kdd, WAYS, arguments.repeats, cache)
        for share, ways in ((4, ["ours"]), (2, ["ours"]), (1, WAYS)):
            rows = arguments.rows // share
            write_cic(sample, large, rows)
            compare(f"CIC layout, {rows:,} rows", [large], ways, 1, cache)


if __name__ == "__main__":
    main()
