"""A linear support vector machine that is quick on long, dense tables."""

from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_class_weight

MOST_FEATURES = 1000
"""A Newton step's cost grows with the square of the features, so liblinear takes wider tables."""
_SOLVED_HERE = {"penalty": "l2", "loss": "squared_hinge", "multi_class": "ovr", "dual": "auto", "fit_intercept": True}
_BLOCK_ROWS = 4096


class NewtonLinearSVC(LinearSVC):
    """Minimizes the same function as `LinearSVC`, by Newton's method with the exact Hessian.

    liblinear copies the table into a sparse form and passes over it hundreds of times. This takes a few dozen dense
    products instead. Any other penalty, loss or solver, and a table with more features than rows, is left to liblinear.
    """

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self._validate_params()
        has_usual_options = all(getattr(self, name) == value for name, value in _SOLVED_HERE.items())
        has_two_weightings = self.class_weight is not None and sample_weight is not None
        if not has_usual_options or has_two_weightings or X.shape[1] > min(len(X), MOST_FEATURES):
            return super().fit(X, y, sample_weight)

        self.classes_, codes = np.unique(y, return_inverse=True)
        self.n_features_in_ = X.shape[1]
        # As in liblinear, the intercept is the weight of a constant feature, and so is penalized too.
        x = np.empty((len(X), X.shape[1] + 1))
        x[:, :-1] = X
        x[:, -1] = self.intercept_scaling
        class_weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)[codes]
        costs = np.full(len(x), self.C) if sample_weight is None else self.C * sample_weight
        if len(self.classes_) == 2:
            solutions = [self._solve(x, codes == 1, costs * class_weights)]
        else:  # one class against the rest, where liblinear weighs only the rows of that class
            members = [codes == code for code in range(len(self.classes_))]
            solutions = [self._solve(x, own, np.where(own, costs * class_weights, costs)) for own in members]
        weights: Any = np.array([solution for solution, _ in solutions])
        self.coef_ = weights[:, :-1]
        self.intercept_ = weights[:, -1] * self.intercept_scaling
        self.n_iter_ = max(steps for _, steps in solutions)
        return self

    def _solve(self, x: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, int]:
        """Minimize `w @ w / 2 + costs @ max(0, 1 - signs * (x @ w)) ** 2`. Return `w` and the number of steps."""
        signs = np.where(positive, 1.0, -1.0)
        w = np.zeros(x.shape[1])
        slack = np.ones(len(x))
        hessian = np.eye(len(w))
        was_active = np.zeros(len(x), bool)
        for steps in range(1, self.max_iter + 1):
            active = slack > 0
            hessian += 2 * (_gram(x, costs, active & ~was_active) - _gram(x, costs, was_active & ~active))
            was_active = active
            gradient = w - 2 * (costs * signs * slack * active) @ x
            direction = -np.linalg.solve(hessian, gradient)
            slack_change = -signs * (x @ direction)
            # The function is quadratic while the active rows stay the same, so such a step reaches its minimum.
            if np.array_equal(slack + slack_change > 0, active):
                return w + direction, steps
            size = _step_size(w, direction, slack, slack_change, costs)
            if size * np.linalg.norm(direction) <= 1e-10 * np.linalg.norm(w):  # only rounding errors are left
                break
            w += size * direction
            slack += size * slack_change
        return w, steps


def _gram(x: np.ndarray, costs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`x.T @ diag(costs) @ x` over the chosen rows."""
    rows = np.flatnonzero(chosen)
    total = np.zeros((x.shape[1], x.shape[1]))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        scaled = x[block] * np.sqrt(costs[block, None])
        total += scaled.T @ scaled
    return total


def _step_size(
    w: np.ndarray, direction: np.ndarray, slack: np.ndarray, slack_change: np.ndarray, costs: np.ndarray
) -> float:
    """The step along `direction` at which the function is least. Its slope rises with the step, so this is a root."""

    def slope(size: float) -> float:
        losses_slope = 2 * (costs * slack_change) @ np.maximum(slack + size * slack_change, 0)
        return (w + size * direction) @ direction + losses_slope

    if slope(0) >= 0:
        return 0.0
    beyond = 1.0
    while slope(beyond) < 0:
        beyond *= 2
    return brentq(slope, 0, beyond, rtol=1e-3)
