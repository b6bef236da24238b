"""`auto` tunes cnn1d on all of NSL-KDD, on one core, under each split.

HPO_DATA_DIR=... python benchmarks/papers/nsl_kdd.py [random] [pooled] [official]
"""

import sys

from bench import head, row, study

LIMITS = {"random": "30m", "pooled": "30m", "official": "10m"}

if __name__ == "__main__":
    head("Split", "Trials", "Epochs", "Found after", "Validation", "Test", "Errors", "Plain tree", "Winner")
    for split in sys.argv[1:] or LIMITS:
        (run,) = study(split, f"run cnn1d --data nsl-kdd --set split={split} --time {LIMITS[split]} --workers 1").runs
        best, ((normal, alarms), (misses, attacks)) = run.best, run.test["confusion_matrix"]
        found = min(s.clock for s in run.segments if s.trial == best.number and s.reached >= best.best_step)
        row(
            *(split, len(run.trials), run.steps, f"{found / 60:.0f} min", f"{best.value:.2%}", f"{run.test_value:.2%}"),
            f"{alarms + misses:,} of {normal + alarms + misses + attacks:,}",
            f"{run.summary.baselines['plain tree']['accuracy']:.2%}",
            ", ".join(f"{value:.3g}" for value in (best.config | {"epochs": best.best_step}).values()),
        )
