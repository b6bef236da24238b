"""The papers' strategies with equal budgets, on the recorded 1D-CNN and on CNN-DT. Writes the CSVs in docs/.

python benchmarks/papers/leaderboards.py [--boards NAME ...] [--only STRATEGY ...]

Each strategy's runs are a study in runs/papers/BOARD, which is used again if it is there. `--only` runs just these
strategies and makes no table, so that several processes can share the work. `cnn-dt` needs HPO_DATA_DIR.
"""

import argparse
import shutil
from dataclasses import dataclass
from pathlib import Path

import hpo
from hpo.results.statistics import pairwise
from hpo.results.tables import Table

DOCS = Path(__file__).parents[2] / "docs"
PLAIN = ("random", "ga", "pso", "a2c", "a3c", "tpe")
PAPER = ("ga-paper", "pso-paper", "a2c-paper")


@dataclass(frozen=True)
class Board:
    objective: str
    strategies: tuple[str, ...]
    trainings: int
    seeds: int


BOARDS = {
    "cnn1d-120": Board("cnn1d-recorded", (*PLAIN, *PAPER, "auto"), trainings=120, seeds=30),
    "cnn1d-200": Board("cnn1d-recorded", (*PLAIN, *PAPER), trainings=200, seeds=30),
    "cnn-dt": Board("cnn-dt,data=kddcup99,rows=10000,validation_rows=10000", (*PLAIN, "auto"), trainings=24, seeds=5),
}


def run(board, strategy, folder):
    hpo.compare(
        board.objective, strategies=[strategy], seeds=board.seeds, trials=board.trainings, out=folder, resume=True
    )


def shown(line):
    return {
        "Rank": line["rank"],
        "Strategy": line["strategy"],
        "Validation": f"{line['best_mean']:.2%}",
        "95% interval": f"{line['ci_low']:.2%} to {line['ci_high']:.2%}",
        "Against the leader": line["vs_leader"],
        "Against random": line["vs_random"],
        "Test": f"{line['test_mean']:.2%}",
        "Steps": round(line["steps"]),
        "Cost, s": round(line["cost"]),
    }


def print_wins(study, split, score):
    """Every difference that the leaderboard's paired test finds in this score."""
    losses = {line["strategy"]: {} for line in study.leaderboard}
    for run in study.runs:
        losses[run.strategy][run.seed] = -score(run)
    tests = pairwise(losses)
    for name in losses:
        if beaten := [rival for rival in losses if rival != name and tests[name, rival].verdict == "better"]:
            print(f"On {split} rows, {name} is better than {', '.join(beaten)}.")


def publish(name, folders):
    merged = Path("runs/papers", name, "all")
    shutil.rmtree(merged, ignore_errors=True)
    study = hpo.merge(folders, out=merged)
    study.leaderboard.to_csv(DOCS / f"leaderboard-{name}.csv")
    print(name, Table(map(shown, study.leaderboard), study.leaderboard.remarks()).to_markdown(), sep="\n\n")
    print_wins(study, "validation", lambda run: run.best.value)
    print_wins(study, "test", lambda run: run.test_value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", nargs="+", choices=BOARDS, default=list(BOARDS))
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    for name in arguments.boards:
        board = BOARDS[name]
        folders = {strategy: Path("runs/papers", name, strategy) for strategy in arguments.only or board.strategies}
        for strategy, folder in folders.items():
            run(board, strategy, folder)
        if not arguments.only:
            publish(name, list(folders.values()))


if __name__ == "__main__":
    main()
