"""The objectives `tree`, `forest`, `boosting` and `svm`: scikit-learn's classifiers, fitted in one step."""

import math
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from objectives.data.encode import Recipe
from objectives.table import Model, ModelTrainer, TableObjective
from searchspaces.errors import UsageError, unknown
from searchspaces.parameters import Categorical, Float, Int
from searchspaces.space import Config, Space


class Trainer(ModelTrainer):
    """Holds a scikit-learn `model`, which keeps none of the training rows."""

    def __init__(self, objective: TableObjective, model: Any) -> None:
        self.objective, self.model = objective, model
        self.metrics: dict[str, float] = {}
        self._fitted: Model | None = None

    def step(self) -> float:
        from sklearn.dummy import DummyClassifier
        from sklearn.exceptions import ConvergenceWarning

        train = self.objective.splits.train
        if np.ptp(train.y) == 0:  # the other classes have only validation rows
            self.model = DummyClassifier()
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                self.model.fit(train.x, train.y)
            except ValueError as error:  # the data is clean, so it is about a parameter
                raise UsageError(str(error)) from error
        self._fitted = None
        model, objective = self.fitted(), self.objective
        self.metrics = objective.measure(model.predict(objective.splits.validation.x), model.size)
        return self.metrics[objective.metric]

    def fitted(self) -> Model:
        from objectives.saved.estimators import convert  # loads Numba

        self._fitted = self._fitted or convert(self.model, len(self.objective.splits.classes))
        return self._fitted

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted": None}


@dataclass(kw_only=True, eq=False)
class Baseline(TableObjective, ABC):
    """A configuration is keyword arguments of the estimator, so another space may tune any of them."""

    slow_imports = ("sklearn.ensemble", "sklearn.svm", "objectives.saved.estimators")
    recipe: ClassVar[Recipe] = "codes"
    max_steps: ClassVar[int] = 1
    space: ClassVar[Space]

    @abstractmethod
    def estimator(self) -> Any:
        """A new, unfitted scikit-learn classifier."""

    def start(self, config: Config, seed: int = 0) -> Trainer:
        model = self.estimator()
        for name in config.keys() - model.get_params():
            raise unknown(f"{type(model).__name__} parameter", name, model.get_params())
        return Trainer(self, model.set_params(**{"random_state": seed, **config}))

    def _tree_seconds(self, config: Config, depth: int, features: float) -> float:
        """One tree's cost grows with its levels, which end early once the leaves are pure or small."""
        rows, width = self.splits.train.x.shape
        share = _number(config, "max_features", features)
        tried = max(1, share * width) if share <= 1 else share
        levels = math.log2(2 + rows / _number(config, "min_samples_leaf", 1))
        return 1.5e-8 * rows * (tried + 1) * min(_number(config, "max_depth", depth), levels)


def _number(config: Config, name: str, default: float) -> float:
    """For costs: another space may leave a parameter out, or give it a value such as None."""
    value = config.get(name)
    return value if isinstance(value, int | float) and value > 0 else default


class Tree(Baseline):
    """One decision tree (scikit-learn)."""

    space = Space(
        criterion=Categorical(["gini", "entropy"]),
        max_depth=Int(3, 40, log=True),
        min_samples_leaf=Int(1, 32, log=True),
        max_features=Float(0.3, 1.0),
        class_weight=Categorical([None, "balanced"]),
    )

    def estimator(self) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier()

    def cost(self, config: Config) -> float:
        return 0.01 + self._tree_seconds(config, 40, 1.0)


class Forest(Baseline):
    """A random forest (scikit-learn)."""

    space = Space(
        n_estimators=Int(10, 200, log=True),
        max_depth=Int(4, 40, log=True),
        min_samples_leaf=Int(1, 16, log=True),
        max_features=Float(0.05, 0.6, log=True),
        class_weight=Categorical([None, "balanced"]),
    )

    def estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier()

    def cost(self, config: Config) -> float:
        # A bootstrap sample holds about 63% of the rows.
        return 0.01 + _number(config, "n_estimators", 100) * (1e-3 + 0.63 * self._tree_seconds(config, 40, 0.15))


class Boosting(Baseline):
    """Gradient-boosted trees on histograms (scikit-learn)."""

    space = Space(
        max_iter=Int(20, 300, log=True),
        learning_rate=Float(0.02, 0.4, log=True),
        max_leaf_nodes=Int(4, 128, log=True),
        min_samples_leaf=Int(2, 64, log=True),
        l2_regularization=Float(0.01, 10, log=True),
        max_features=Float(0.2, 1.0),
    )

    def estimator(self) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        # Its early stopping would hold out rows of its own, and refuses a class with one row.
        return HistGradientBoostingClassifier(early_stopping=False)

    def cost(self, config: Config) -> float:
        (rows, width), classes = self.splits.train.x.shape, len(self.splits.classes)
        trees = _number(config, "max_iter", 100) * (1 if classes == 2 else classes)
        leaves = min(_number(config, "max_leaf_nodes", 31), 1 + rows / _number(config, "min_samples_leaf", 20) / 4)
        return 0.01 + trees * (width + 20) * (1e-6 * leaves + 1.2e-9 * rows * math.log2(1 + leaves))


class Svm(Baseline):
    """A linear support vector machine (scikit-learn), one class against the rest."""

    recipe = "one-hot"
    space = Space(C=Float(1e-4, 100, log=True), class_weight=Categorical([None, "balanced"]))

    def estimator(self) -> Any:
        from sklearn.svm import LinearSVC

        return LinearSVC()

    def cost(self, config: Config) -> float:
        classes = len(self.splits.classes)
        passes = (1 if classes == 2 else classes) * min(_number(config, "C", 1), 10) ** 0.15
        return 0.01 + 4e-7 * self.splits.train.x.size * passes
