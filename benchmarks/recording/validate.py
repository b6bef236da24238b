"""Compare the surrogate with real trainings that it was not fitted to, and its noise with that of real seeds.

python benchmarks/recording/validate.py [--choose]

A fifth of the trainings is held out. `--choose` cross-validates the penalty of fit.py on the others alone.
"""

import argparse

import numpy as np
from fit import errors_of, fit, points_of
from record import read_curves, settings_of
from scipy import stats

from hpo.results.tables import Table
from objectives.cnn1d.surrogate import ROWS, CurveModel

FOLDS, HELD_OUT_FOLD, BLOCK = 5, 4, 10
SEEDS = 48
PENALTIES = (2.0, 4.0, 10.0)


def originals_of(rows):
    """For each training, the number of the first training of its configuration."""
    first = {}
    return np.array([first.setdefault(tuple(settings_of(row).values()), number) for number, row in enumerate(rows)])


def folds_of(rows):
    """Blocks of trainings take turns, so each fold has every kind of draw. A repeat is in its original's fold."""
    return originals_of(rows) // BLOCK % FOLDS


def real_rates(rows):
    """Error rates in percent: (trainings, epochs, 2)."""
    return 100 * errors_of(rows) / ROWS


def sampled_rates(surrogate, rows):
    """The surrogate's error rates in percent: (seeds, trainings, epochs, 2). No two of them share a seed."""
    points = points_of(rows)
    seeds = np.arange(SEEDS * len(points)).reshape(SEEDS, -1)
    errors = [[surrogate.sample(point, seed) for point, seed in zip(points, line, strict=True)] for line in seeds]
    return 100 * np.array(errors) / ROWS


def scores(rates):
    """What a search is told for each value of `epochs`, from 10 to 100: the best validation result so far."""
    return np.minimum.accumulate(rates[..., 0], axis=-1)[..., 9:]


def last_score(rates):
    return scores(rates)[..., -1:]


def each_epoch(rates):
    return rates[..., 0]


def test_scores(rates):
    return rates[..., 9:, 1]


def rank_correlation(a, b):
    return stats.spearmanr(a.ravel(), b.ravel()).statistic


def with_interval(a, b):
    """The rank correlation, and its 95% interval from resampling whole trainings."""
    draws = np.random.default_rng(0).integers(len(a), size=(400, len(a)))
    low, high = np.percentile([rank_correlation(a[drawn], b[drawn]) for drawn in draws], [2.5, 97.5])
    return f"{rank_correlation(a, b):.2f} ({low:.2f} to {high:.2f})"


def choose(rows):
    folds = folds_of(rows)
    rows, folds = rows[folds != HELD_OUT_FOLD], folds[folds != HELD_OUT_FOLD]
    table = Table()
    real = scores(real_rates(rows))
    for penalty in PENALTIES:
        sampled = np.empty((SEEDS, *real.shape))
        for fold in set(folds):
            surrogate = fit(rows[folds != fold], networks=3, penalty=penalty)
            sampled[:, folds == fold] = scores(sampled_rates(surrogate, rows[folds == fold]))
        correlation = rank_correlation(stats.gmean(sampled), real)
        noise = np.median(sampled[..., -1].std(axis=0))
        table.append({"Penalty": penalty, "Rank correlation": correlation, "Median deviation between seeds": noise})
    return table


def rank_correlations(rows):
    real, originals = real_rates(rows), originals_of(rows)
    held_out = folds_of(rows) == HELD_OUT_FOLD
    repeats = originals != np.arange(len(rows))
    sampled = sampled_rates(fit(rows[~held_out]), rows[held_out])

    everything = np.ones(len(rows), bool)
    uniform = np.array([row["draw"] == "uniform" for row in rows[originals]])
    best_fifth = last_score(real)[:, 0] <= np.quantile(last_score(real), 0.2, method="lower")
    comparisons = [
        ("Score at 10 to 100 epochs", "All", scores, everything),
        ("Score at 10 to 100 epochs", "Uniform draws", scores, uniform),
        ("Score at 100 epochs", "All", last_score, everything),
        ("Score at 100 epochs", "Best fifth", last_score, best_fifth),
        ("Validation accuracy of each epoch", "All", each_epoch, everything),
        ("Test accuracy at 10 to 100 epochs", "All", test_scores, everything),
    ]
    table = Table()
    for quantity, trainings, measure, among in comparisons:
        predicted, truth = measure(sampled[:, among[held_out]]), measure(real[among & held_out])
        first, second = measure(real[originals[among & repeats]]), measure(real[among & repeats])
        table.append(
            {
                "Quantity": quantity,
                "Trainings": trainings,
                "Held out": len(truth),
                "Surrogate's mean": with_interval(stats.gmean(predicted), truth),
                "One seed of it": f"{np.mean([rank_correlation(one, truth) for one in predicted]):.2f}",
                "Repeats": len(first),
                "Two real seeds": with_interval(first, second),
            }
        )
    return table


def seed_noise(rows):
    """How far apart two seeds of a repeated configuration are, really and in the packaged surrogate."""
    real, originals = real_rates(rows), originals_of(rows)
    repeats = originals != np.arange(len(rows))
    first, second = real[originals[repeats]], real[repeats]
    sampled = sampled_rates(CurveModel.load(), rows[repeats])
    measures = {
        "Validation accuracy of epoch 1": lambda rates: each_epoch(rates)[..., :1],
        "Score at 10 epochs": lambda rates: scores(rates)[..., :1],
        "Score at 100 epochs": last_score,
        "Test accuracy at 100 epochs": lambda rates: test_scores(rates)[..., -1:],
        "Change from one epoch to the next, after epoch 50": lambda rates: np.diff(each_epoch(rates)[..., 49:]),
    }
    table = Table()
    for quantity, measure in measures.items():
        apart = np.abs(measure(first) - measure(second)).mean(axis=1)
        sampled_apart = np.abs(measure(sampled[::2]) - measure(sampled[1::2])).mean()
        real_apart = f"{apart.mean():.2f} ± {1.96 * stats.sem(apart):.2f}"
        table.append({"Quantity": quantity, "Real": real_apart, "Surrogate": f"{sampled_apart:.2f}"})
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--choose", action="store_true")
    rows = np.array(read_curves())
    if parser.parse_args().choose:
        print(choose(rows).to_markdown())
        return
    seconds, costs = (np.array([float(row[name]) for row in rows]) for name in ("seconds", "cost"))
    print(f"{len(rows)} trainings of {len(set(originals_of(rows)))} configurations took {seconds.sum() / 3600:.2f} h.")
    print(f"Rank correlation of declared cost with measured seconds: {rank_correlation(costs, seconds):.3f}")
    print(rank_correlations(rows).to_markdown(), seed_noise(rows).to_markdown(), sep="\n\n")


if __name__ == "__main__":
    main()
