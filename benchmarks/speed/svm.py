"""The processor time of one fit of `svm` on UNSW-NB15's test file, against scikit-learn's `LinearSVC`.

    HPO_DATA_DIR=... python benchmarks/speed/svm.py

Both minimize the same function, so the lower value is the better solution. `C` is the middle of the objective's space.
"""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import hpo

C = 0.1


def minimized_value(model, x, y):
    weights = np.append(model.coef_, model.intercept_)
    slack = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(x.astype(float)))
    return weights @ weights / 2 + C * slack @ slack


if __name__ == "__main__":
    objective = hpo.load_objective("svm", data=Path(os.environ["HPO_DATA_DIR"], "unsw-nb15/UNSW_NB15_testing-set.csv"))
    x, y = np.asarray(objective.splits.train.x), np.asarray(objective.splits.train.y)
    validation = objective.splits.validation
    print(f"{len(x):,} training rows of {x.shape[1]} features.")
    print("| Solver | Processor seconds | Minimized value | Validation accuracy |\n|---|---|---|---|")
    for name, model in (("`svm`", objective.estimator()), ("`LinearSVC`", LinearSVC())):
        with threadpool_limits(1):
            began = time.process_time()
            model.set_params(C=C).fit(x, y)
            seconds = time.process_time() - began
        accuracy = model.score(validation.x, validation.y)
        print(f"| {name} | {seconds:.2f} | {minimized_value(model, x, y):.3f} | {accuracy:.4f} |")
