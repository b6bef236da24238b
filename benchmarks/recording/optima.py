"""Does the surrogate invent optima? Train its best configuration for each number of filters for real.

HPO_DATA_DIR=... python benchmarks/recording/optima.py

The real trainings of each configuration are a study in runs/optima, which is used again if it is there.
"""

import numpy as np
from record import EPOCHS, read_curves, train
from validate import last_score, real_rates, sampled_rates

import hpo
from hpo.results.tables import Table
from objectives.cnn1d.surrogate import ROWS, SETTINGS, CurveModel

DRAWS, FINALISTS = 100_000, 40
SEEDS = [2000, 2001]  # the recording used none of these
SCREENED_EPOCHS = np.array([25, 50, 100])


def best_configurations(surrogate):
    """Screen random configurations without noise, and compare the finalists by their mean over seeds."""
    # Points beyond the unit cube land on its faces, where a surrogate is most likely to be wrong.
    cube = np.random.default_rng(0).uniform(-0.1, 1.1, (DRAWS, SETTINGS.dimensions)).clip(0, 1)
    configs = np.array([SETTINGS.decode(point) for point in cube])
    batches = np.array_split([SETTINGS.encode(config) for config in configs], 100)
    quality = np.concatenate([surrogate.typical(batch, SCREENED_EPOCHS)[..., 0].max(axis=1) for batch in batches])
    ranked = configs[np.argsort(-quality)]
    for filters in SETTINGS["filters"].choices:
        finalists = [config for config in ranked if config["filters"] == filters][:FINALISTS]
        yield finalists[last_score(sampled_rates(surrogate, finalists)).mean(axis=0).argmin()]


def trained_rates(config):
    """The real validation and test error rates in percent: (seeds, 2)."""
    space = hpo.Space({name: hpo.Ordinal([value]) for name, value in config.items()}, seed=hpo.Ordinal(SEEDS))
    folder = "runs/optima/" + "-".join(map(str, config.values()))
    run = hpo.optimize(train, space, metric="errors", strategy="grid", out=folder, resume=True)
    return 100 * np.array([[trial.value, trial.metrics[f"test {EPOCHS}"]] for trial in run.trials]) / ROWS


def main():
    surrogate = CurveModel.load()
    labels, rates = [], []
    for config in best_configurations(surrogate):
        sampled = sampled_rates(surrogate, [config])
        validation, test = trained_rates(config).mean(axis=0)
        labels.append(", ".join(f"{value:.3g}" for value in config.values()))
        rates.append([last_score(sampled).mean(), validation, sampled[..., -1, 1].mean(), test])
    columns = ["Validation: surrogate", "Validation: real", "Test: surrogate", "Test: real"]
    table = Table()
    for label, line in zip([*labels, "Mean"], [*rates, np.mean(rates, axis=0)], strict=True):
        cells = {column: f"{100 - rate:.2f}%" for column, rate in zip(columns, line, strict=True)}
        table.append({"Configuration": label, **cells})
    print(table.to_markdown())
    median, ninetieth, best = 100 - np.percentile(last_score(real_rates(read_curves())), [50, 10, 0])
    print(f"\nRecorded trainings: median {median:.1f}%, 90th percentile {ninetieth:.1f}%, best {best:.1f}%.")


if __name__ == "__main__":
    main()
