"""`auto` tunes cnn1d on all of NSL-KDD, under each split.

HPO_DATA_DIR=... python benchmarks/papers/nsl_kdd.py [pooled] [random] [official]
"""

import sys

from bench import head, row, study

SPLIT_SEED = 2027  # the model's defaults were chosen with split_seed=0
MINUTES_AND_CORES = {"pooled": (30, 2), "random": (10, 1), "official": (10, 1)}

if __name__ == "__main__":
    head("Split", "Search", "Trials", "Epochs", "Found after", "Validation", "Test", "Errors", "Plain tree", "Winner")
    for split in sys.argv[1:] or MINUTES_AND_CORES:
        minutes, cores = MINUTES_AND_CORES[split]
        data = f"--data nsl-kdd --set split={split} --set split_seed={SPLIT_SEED}"
        (run,) = study(split, f"run cnn1d {data} --time {minutes}m --workers {cores}").runs
        best = run.best
        (normal, alarms), (misses, attacks) = run.test["confusion_matrix"]
        found = min(s.clock for s in run.segments if s.trial == best.number and s.reached >= best.best_step)
        row(
            split,
            f"{minutes} min, {cores} {'core' if cores == 1 else 'cores'}",
            len(run.trials),
            run.steps,
            f"{found / 60:.0f} min",
            f"{best.value:.2%}",
            f"{run.test_value:.2%}",
            f"{alarms + misses:,} of {normal + alarms + misses + attacks:,}",
            f"{run.summary.baselines['plain tree']['accuracy']:.2%}",
            ", ".join(f"{value:.3g}" for value in (best.config | {"epochs": best.best_step}).values()),
        )
