"""The objectives `tree`, `forest`, `boosting`, `svm` and `sklearn`: scikit-learn's classifiers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from objectives.data.encode import Recipe
from objectives.table import WeightedObjective
from objectives.untuned import boosting_round_seconds
from searchspaces.checks import whole_number
from searchspaces.errors import UsageError, unknown
from searchspaces.parameters import Categorical, Float, Int, Ordinal
from searchspaces.space import Config, Space

if TYPE_CHECKING:
    from objectives.estimators.trainers import BoostingTrainer, EstimatorTrainer

SEARCHED_WEIGHTS = (None, "balanced")


@dataclass(kw_only=True, eq=False)
class Baseline(WeightedObjective, ABC):
    """The base class of an objective that tunes a scikit-learn classifier. It takes the options of `TableObjective`.

    A subclass gives `estimator` and a `space`. A configuration holds keyword arguments of the estimator, so another
    space may tune any of them.

    Args:
        class_weight: "balanced" or "sqrt", to weigh rare classes more in training.

    Example:
        >>> import hpo
        >>> from objectives.baselines import Baseline
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> class Neighbors(Baseline):
        ...     space = hpo.Space(n_neighbors=hpo.Int(1, 9))
        ...     def estimator(self):
        ...         return KNeighborsClassifier()
        >>> hpo.optimize(Neighbors(data="digits", rows=300), trials=1).best.config
        {'n_neighbors': 5}
    """

    slow_imports: ClassVar[tuple[str, ...]] = (
        "objectives.estimators.trainers",
        "objectives.neural.network",
        "objectives.trees.descent",
    )
    recipe: ClassVar[Recipe] = "codes"
    max_steps: ClassVar[int] = 1

    @abstractmethod
    def estimator(self) -> Any:
        """A new, unfitted scikit-learn classifier."""

    @cached_property
    def defaults(self) -> Config | list[Config]:
        """What a run tries first: the estimator's own values."""
        return {"class_weight": None} | self.estimator().get_params() | self._fixed()

    def start(self, config: Config, seed: int = 0) -> "EstimatorTrainer":
        from objectives.estimators.trainers import EstimatorTrainer  # loads scikit-learn

        return EstimatorTrainer(self, *self._configured(config, seed))

    def _fixed(self) -> Config:
        return {"class_weight": self.class_weight} if self.class_weight else {}

    def _configured(self, config: Config, seed: int) -> tuple[Any, str | None]:
        """The estimator, and the `class_weight` that it must be given as weights of rows."""
        model = self.estimator()
        config = self._fixed() | dict(config)
        known = model.get_params()
        by_rows = "class_weight" not in known or config.get("class_weight") == "sqrt"
        class_weight = config.pop("class_weight", None) if by_rows else None
        if class_weight and not _takes_row_weights(model):
            raise UsageError(f"A {type(model).__name__} takes no weights. Leave class_weight out.")
        for name in config.keys() - known:
            raise unknown(f"{type(model).__name__} parameter", name, known)
        seeds = {name: seed for name in known if name.rpartition("__")[2] == "random_state"}
        return model.set_params(**seeds | config), class_weight

    def _set_space(self, **parameters: tuple[Any, Any]) -> None:
        """Set `space` and `defaults` from each parameter's range and default, and add the class weights."""
        weights = [self.class_weight] if self.class_weight else SEARCHED_WEIGHTS
        ranges = {name: searched for name, (searched, _) in parameters.items()}
        defaults = {name: default for name, (_, default) in parameters.items()}
        self.space = getattr(type(self), "space", Space(**ranges, class_weight=Categorical(weights)))
        self.defaults = [defaults | {"class_weight": weight} for weight in weights]

    def _tree_seconds(self, config: Config, depth: int, features: float) -> float:
        """One tree's cost grows with its levels, which end early once the leaves are pure or small."""
        rows, width = self.splits.train.x.shape
        share = _number(config, "max_features", features)
        tried = max(1, share * width) if share <= 1 else share
        levels = math.log2(2 + rows / _number(config, "min_samples_leaf", 1))
        return 1.5e-8 * rows * (tried + 1) * min(_number(config, "max_depth", depth), levels)


def _takes_row_weights(estimator: Any) -> bool:
    from sklearn.utils.validation import has_fit_parameter

    return has_fit_parameter(estimator, "sample_weight")


def _number(config: Config, name: str, default: float) -> float:
    """For costs: another space may leave a parameter out, or give it a value such as None."""
    value = config.get(name)
    return value if isinstance(value, int | float) and value > 0 else default


class Tree(Baseline):
    """One decision tree (scikit-learn)."""

    slow_imports = ("objectives.estimators.trainers",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_space(
            criterion=(Categorical(["gini", "entropy"]), "gini"),
            max_depth=(Ordinal([*range(3, 41), None]), None),
            min_samples_leaf=(Int(1, 32, log=True), 1),
            max_features=(Float(0.3, 1.0), 1.0),
        )

    def estimator(self) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier()

    def cost(self, config: Config) -> float:
        return 0.01 + self._tree_seconds(config, 40, 1.0)


class Forest(Baseline):
    """A random forest (scikit-learn)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        width = len(self.splits.features)
        square_root = min((math.isqrt(width) + 0.5) / width, 0.6)  # the share that rounds down to "sqrt"
        self._set_space(
            n_estimators=(Int(10, 200, log=True), 100),
            max_depth=(Ordinal([*range(4, 41), None]), None),
            min_samples_leaf=(Int(1, 16, log=True), 1),
            max_features=(Float(min(0.05, square_root), 0.6, log=True), square_root),
        )

    def estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier()

    def cost(self, config: Config) -> float:
        # A bootstrap sample holds about 63% of the rows.
        return 0.01 + _number(config, "n_estimators", 100) * (1e-3 + 0.63 * self._tree_seconds(config, 40, 0.15))


class Boosting(Baseline):
    """Gradient-boosted trees on histograms (scikit-learn). One step is a tenth of the rounds."""

    max_steps: ClassVar[int] = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        self.binnings: dict[str | None, Any] = {}
        self._set_space(
            max_iter=(Int(20, 300, log=True), 100),
            learning_rate=(Float(0.02, 0.4, log=True), 0.1),
            max_leaf_nodes=(Int(4, 128, log=True), 31),
            min_samples_leaf=(Int(2, 64, log=True), 20),
            l2_regularization=(Float(0, 10), 0.0),
            max_features=(Float(0.2, 1.0), 1.0),
        )

    def estimator(self) -> Any:
        from objectives.estimators.warm_boosting import WarmBoosting

        # Its own early stopping would hold out more rows, and refuses a class with one row.
        return WarmBoosting(early_stopping=False)

    def start(self, config: Config, seed: int = 0) -> "BoostingTrainer":
        from objectives.estimators.trainers import BoostingTrainer  # loads scikit-learn

        model, class_weight = self._configured(config, seed)
        whole_number("max_iter", model.max_iter)
        return BoostingTrainer(self, model, class_weight, self.max_steps)

    def cost(self, config: Config) -> float:
        rows, width = self.splits.train.x.shape
        leaves = _number(config, "max_leaf_nodes", 31), _number(config, "min_samples_leaf", 20)
        rounds = _number(config, "max_iter", 100) / self.max_steps
        return 0.01 + rounds * boosting_round_seconds(rows, width, len(self.splits.classes), *leaves)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"binnings": {}}


class Svm(Baseline):
    """A linear support vector machine (scikit-learn), one class against the rest."""

    recipe = "one-hot"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_space(C=(Float(1e-4, 100, log=True), 1.0))

    def estimator(self) -> Any:
        from objectives.estimators.newton_svm import NewtonLinearSVC

        return NewtonLinearSVC()

    def cost(self, config: Config) -> float:
        classes = len(self.splits.classes)
        passes = (1 if classes == 2 else classes) * min(_number(config, "C", 1), 10) ** 0.15
        rows, width = self.splits.train.x.shape
        return 0.01 + passes * rows * width * min(2e-8 + 3.5e-10 * width, 4e-7)


@dataclass(kw_only=True, eq=False)
class Sklearn(Baseline):
    """Any scikit-learn classifier, over a space of its parameters or else over the class weights alone.

    Args:
        classifier: The name of one of scikit-learn's classifiers, or any unfitted classifier or pipeline.

    Example:
        >>> import hpo
        >>> objective = hpo.load_objective("sklearn", classifier="LogisticRegression", data="digits", rows=300)
        >>> hpo.optimize(objective, hpo.Space(C=hpo.Float(0.01, 100, log=True)), trials=1).best.config
        {'C': 1.0}
    """

    recipe: ClassVar[Recipe] = "one-hot"

    classifier: object = "LogisticRegression"

    def __post_init__(self) -> None:
        from sklearn.base import BaseEstimator, is_classifier
        from sklearn.utils import all_estimators

        if isinstance(self.classifier, str):
            named = dict(all_estimators("classifier"))
            if self.classifier not in named:
                raise unknown("scikit-learn classifier", self.classifier, named)
            self.classifier = named[self.classifier]
        if isinstance(self.classifier, type):
            try:
                self.classifier = self.classifier()
            except TypeError as error:
                raise UsageError(f"{error}. Make the classifier in Python, and give it as classifier=.") from error
        if not isinstance(self.classifier, BaseEstimator) or not is_classifier(self.classifier):
            raise UsageError(f"{repr(self.classifier)[:80]} is not a scikit-learn classifier.")
        super().__post_init__()
        takes_weights = "class_weight" in self.classifier.get_params() or _takes_row_weights(self.classifier)
        own = (self.classifier.get_params() | self._fixed()).get("class_weight")
        self.space = Space(class_weight=Categorical(SEARCHED_WEIGHTS if takes_weights and not own else [own]))

    def estimator(self) -> Any:
        from sklearn.base import clone

        return clone(self.classifier)
