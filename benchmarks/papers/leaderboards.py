"""Seven strategies on cnn1d and on cnn-dt, with equal budgets and five seeds. Writes the CSVs in docs/.

HPO_DATA_DIR=... python benchmarks/papers/leaderboards.py [cnn1d] [cnn_dt]
"""

from pathlib import Path

from bench import head, row, run_parts, study

STRATEGIES = "-s random -s ga -s pso -s a2c -s a3c -s tpe -s auto --seeds 5"
DOCS = Path(__file__).parents[2] / "docs"


def board(objective, settings):
    leaderboard = study(f"leaderboard-{objective}", f"compare {objective} {settings} {STRATEGIES}").leaderboard
    leaderboard.to_csv(DOCS / f"leaderboard-{objective}.csv")
    head("Rank", "Strategy", "Validation", "95% interval", "Test", "Trials", "Seconds")
    for line in leaderboard:
        best, low, high, test = (f"{line[name]:.2%}" for name in ("best_mean", "ci_low", "ci_high", "test_mean"))
        work = (f"{line[name]:.0f}" for name in ("trials", "seconds"))
        row(line["rank"], f"`{line['strategy']}`", best, f"{low} to {high}", test, *work)
    print(*leaderboard.remarks(), sep="\n")


def cnn1d():
    rows = "--set rows=1000 --set validation_rows=2000"
    board("cnn1d", f"--data nsl-kdd --set split=random {rows} --set max_epochs=6 --cost 30")


def cnn_dt():
    board("cnn-dt", "--data kddcup99 --set rows=10000 --set validation_rows=10000 --trials 24")


if __name__ == "__main__":
    run_parts(cnn1d, cnn_dt)
