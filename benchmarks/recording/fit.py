"""Fit the surrogate of `cnn1d-recorded` to all the recorded curves, and write it into the package.

python benchmarks/recording/fit.py
"""

import warnings
from itertools import pairwise

import numpy as np
from record import read_curves, settings_of
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from objectives.cnn1d.surrogate import EPOCHS, SETTINGS, CurveModel, network_inputs, to_quality

NETWORKS, WIDTH, PENALTY, ITERATIONS = 10, 32, 4.0, 250
# The networks learn the mean of each run of epochs. Curves change slowly in later epochs, so those runs are longer.
WINDOWS = [slice(*ends) for ends in pairwise([0, 1, 2, 4, 6, 10, 15, 22, 32, 45, 62, 80, 100])]


def points_of(rows):
    return np.array([SETTINGS.encode(settings_of(row)) for row in rows], np.float32)


def errors_of(rows):
    """The counts of wrong rows: (trainings, epochs, 2)."""
    curves = [[row["validation_errors"].split(), row["test_errors"].split()] for row in rows]
    return np.array(curves, int).transpose(0, 2, 1)


def fit(rows, networks=NETWORKS, penalty=PENALTY):
    points, errors = points_of(rows), errors_of(rows)
    inputs = network_inputs(points, np.array([EPOCHS[window].mean() for window in WINDOWS]))
    targets = np.stack([to_quality(errors[:, window]).mean(axis=1) for window in WINDOWS], axis=1)
    layers = []
    for seed in range(networks):
        network = MLPRegressor(
            hidden_layer_sizes=(WIDTH, WIDTH),
            activation="tanh",
            solver="lbfgs",
            alpha=penalty,
            max_iter=ITERATIONS,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(inputs, targets.reshape(-1, 2).astype(np.float32))
        layers.append([np.vstack(layer) for layer in zip(network.coefs_, network.intercepts_, strict=True)])
    first, second, output = (np.array(layer, np.float32) for layer in zip(*layers, strict=True))
    return CurveModel(points, errors.astype(np.uint16), first_layers=first, second_layers=second, output_layers=output)


if __name__ == "__main__":
    fit(read_curves()).save()
