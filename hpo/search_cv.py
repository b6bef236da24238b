"""A scikit-learn search on any strategy."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import RandomizedSearchCV, check_cv
from sklearn.utils import Tags, check_random_state, get_tags

from hpo.search import Assignment, Search
from searchspaces.parameters import Categorical, Conditional, Float, Int, Ordinal, Parameter
from searchspaces.space import Config, Space

_GRID = "<grid>"
_TAIL = 1e-9


class SearchCV(RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`, with any strategy choosing the candidates.

    It has the same methods and fitted attributes, such as `best_params_` and `cv_results_`.

    Args:
        estimator: The scikit-learn estimator to tune.
        param_distributions: A `Space`, or a dict of lists, SciPy distributions and parameters such as `hpo.Float`,
            or a list of such dicts.
        strategy: The strategy's name or class.
        parallel: How many candidates are evaluated at once. Results depend on this, and not on `n_jobs`.
        noisy: Whether the last candidates repeat the best ones on the same folds, with each `random_state` of the
            estimator set anew. Then `best_score_` is the winner's estimated mean, and `best_interval_` is its
            95% interval.
        n_iter: How many candidates to evaluate.
        scoring: As in scikit-learn. With several metrics, the search follows the one that `refit` names, or else the
            first.
        n_jobs: How many processes share the folds of the candidates.
        refit: Whether to fit the best candidate on all rows, or the name of the metric that chooses it.
        cv: The number of folds, or a splitter. Every candidate gets the same folds.
        verbose: How much scikit-learn prints.
        pre_dispatch: How many fits are queued at once.
        random_state: The seed of the search.
        error_score: The score of a fit that fails, or "raise".
        return_train_score: Whether `cv_results_` also holds the scores on the training folds.

    Example:
        >>> import hpo
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> search = hpo.SearchCV(DecisionTreeClassifier(), {"max_depth": hpo.Int(1, 2)}, n_iter=2)
        >>> search.fit(*load_iris(return_X_y=True)).best_params_
        {'max_depth': 2}
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = RandomizedSearchCV._parameter_constraints | {
        "param_distributions": [Mapping, list],
        "strategy": "no_validation",
        "parallel": [Integral],
        "noisy": ["boolean"],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        strategy: Any = "auto",
        parallel: int = 1,
        noisy: bool = False,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.strategy = strategy
        self.parallel = parallel
        self.noisy = noisy
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def fit(self, X: Any, y: Any = None, **params: Any) -> "SearchCV":
        """Run the search, as `RandomizedSearchCV.fit` does."""
        super().fit(X, y, **params)
        if self._estimate and hasattr(self, "best_score_"):
            self.best_score_ = self._estimate.value
            self.best_interval_ = self._estimate.interval
        return self

    def _select_best_index(self, refit: Any, refit_metric: str, results: Mapping[str, Any]) -> int:
        if self._estimate and not callable(refit):
            return self._estimate.original
        return super()._select_best_index(refit, refit_metric, results)

    def _new_seeds(self, params: Config, trial: Assignment) -> Config:
        """For a repeat, a value for each `random_state` of the estimator that has these `params`."""
        if trial.repeat_of is None:
            return {}
        names = clone(self.estimator).set_params(**clone(params, safe=False)).get_params()
        return {name: trial.seed for name in names if name.rpartition("__")[2] == "random_state" and name not in params}

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        space, to_params = _translate(self.param_distributions)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        listed = isinstance(self.cv, Iterable) and not hasattr(self.cv, "split")
        folds = None if listed else _SameFolds(self.cv, is_classifier(self.estimator))
        # scikit-learn drops a batch in which every fit fails, so such a batch is run again with the next one.
        unrecorded: list[Config] = []
        worked: list[Config] = []  # one candidate that can be fitted, to go with a last batch of failures
        settings: dict[str, Any] = {"trials": self.n_iter, "parallel": self.parallel, "noisy": bool(self.noisy)}
        with Search(space, strategy=self.strategy, seed=seed, direction="maximize", **settings) as search:
            while batch := list(iter(search.ask, None)):
                candidates = [(params := to_params(trial.config)) | self._new_seeds(params, trial) for trial in batch]
                try:
                    scores = self._scores(evaluate_candidates(unrecorded + candidates, folds))[-len(batch) :]
                    unrecorded = []
                    worked = [candidates[int(np.argmax(np.nan_to_num(scores, nan=-math.inf)))]]
                except ValueError as error:
                    if "fits failed" not in str(error):
                        raise
                    scores = np.full(len(batch), math.nan)
                    unrecorded += candidates
                for trial, score in zip(batch, scores, strict=True):
                    search.tell(trial, score)
        self._estimate = search.run.best if self.noisy else None
        if unrecorded:
            evaluate_candidates(unrecorded + worked, folds)

    def _scores(self, results: Mapping[str, Any]) -> np.ndarray:
        names = [name for name in results if name.startswith("mean_test_")]
        return results[f"mean_test_{self.refit}" if f"mean_test_{self.refit}" in names else names[0]]


class _SameFolds:
    """Splits once, so that a shuffling splitter gives every candidate the same folds."""

    def __init__(self, cv: Any, classifier: bool) -> None:
        self._cv = cv
        self._classifier = classifier
        self._folds: list[Any] = []

    def split(self, x: Any, y: Any, **metadata: Any) -> list[Any]:
        self._folds = self._folds or list(check_cv(self._cv, y, classifier=self._classifier).split(x, y, **metadata))
        return self._folds


def _translate(distributions: Any) -> tuple[Space, Callable[[Config], Config]]:
    """A space, and how its configurations become an estimator's parameters. Of several grids, one is chosen."""
    if isinstance(distributions, Space):
        return distributions, dict
    grids = [distributions] if isinstance(distributions, Mapping) else distributions
    parameters: dict[str, Any] = {_GRID: Categorical(range(len(grids)))}
    readers = {}
    for index, grid in enumerate(grids):
        for name in sorted(grid, key=lambda name: isinstance(grid[name], Conditional)):
            parameter, read = _parameter(grid[name])
            condition = {_GRID: index} if len(grids) > 1 else {}
            if isinstance(parameter, Conditional):
                condition |= {f"{index}:{other}": values for other, values in parameter.values.items()}
                parameter = parameter.parameter
            parameters[f"{index}:{name}"] = parameter.when(**condition) if condition else parameter
            readers[f"{index}:{name}"] = name, read

    def to_params(config: Config) -> Config:
        return {name: read(config[key]) for key, (name, read) in readers.items() if key in config}

    return Space(parameters), to_params


def _parameter(distribution: Any) -> tuple[Any, Callable[[Any], Any]]:
    if isinstance(distribution, Parameter | Conditional):
        return distribution, _unchanged
    if hasattr(distribution, "pmf"):
        if getattr(getattr(distribution, "dist", None), "name", "") == "randint" and distribution.support()[0] % 1 == 0:
            return Int(*distribution.support()), int
        return Float(_TAIL, 1 - _TAIL), lambda quantile: _whole_if_exact(distribution.ppf(quantile))
    if hasattr(distribution, "ppf"):
        return Float(_TAIL, 1 - _TAIL), lambda quantile: float(distribution.ppf(quantile))
    if hasattr(distribution, "rvs"):
        return Int(0, 2**31), lambda seed: distribution.rvs(random_state=seed)
    if isinstance(distribution, str) or not hasattr(distribution, "__len__"):
        raise TypeError(f"{distribution!r} is neither a list, a distribution nor one of hpo's parameters.")
    # scikit-learn allows a value to be listed twice.
    values = list({repr(value) if _is_plain(value) else id(value): value for value in list(distribution)}.values())
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        return Ordinal(sorted(values)), _unchanged
    return Categorical(values), _unchanged


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | Real | None) or (isinstance(value, tuple | list) and all(map(_is_plain, value)))


def _unchanged(value: Any) -> Any:
    return value


def _whole_if_exact(value: float) -> float:
    """A discrete distribution may hold fractions, such as 0.1 and 0.5."""
    return int(value) if value % 1 == 0 else float(value)
