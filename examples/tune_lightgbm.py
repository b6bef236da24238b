"""Tune LightGBM, and stop poor trials after a few rounds."""

import lightgbm
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import hpo

MAX_STEPS = 100
x, x_valid, y, y_valid = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
space = hpo.Space(
    learning_rate=hpo.Float(0.01, 0.5, log=True),
    num_leaves=hpo.Int(4, 64, log=True),
    feature_fraction=hpo.Float(0.2, 1, step=0.1),
)


def train(config, trial):
    parameters = {"objective": "binary", "verbose": -1, "seed": trial.seed, **config}
    data = lightgbm.Dataset(x, y)
    valid = data.create_valid(x_valid, y_valid)
    lightgbm.train(parameters, data, MAX_STEPS, valid_sets=[valid], callbacks=[hpo.lightgbm_callback(trial)])


if __name__ == "__main__":
    print(hpo.optimize(train, space, max_steps=MAX_STEPS, steps=1000).best)
