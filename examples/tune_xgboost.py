"""Tune XGBoost, and stop poor trials after a few rounds."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

import hpo

MAX_STEPS = 100
x, x_valid, y, y_valid = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
space = hpo.Space(
    learning_rate=hpo.Float(0.01, 0.5, log=True),
    max_depth=hpo.Int(1, 8),
    subsample=hpo.Float(0.4, 1),
)


def train(config, trial):
    model = XGBClassifier(n_estimators=MAX_STEPS, callbacks=[hpo.xgboost_callback(trial)], **config)
    model.fit(x, y, eval_set=[(x_valid, y_valid)], verbose=False)


if __name__ == "__main__":
    print(hpo.optimize(train, space, max_steps=MAX_STEPS, steps=1000).best)
