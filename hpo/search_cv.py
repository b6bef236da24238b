"""A scikit-learn search on any strategy."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import RandomizedSearchCV
from sklearn.utils import Tags, check_random_state, get_tags

from hpo.search import Search
from searchspaces.parameters import Categorical, Conditional, Float, Int, Ordinal, Parameter
from searchspaces.space import Config, Space

_GRID = "<grid>"


class SearchCV(RandomizedSearchCV):
    """`RandomizedSearchCV`, with `strategy` choosing the candidates.

    `param_distributions` may be an `hpo.Space`, or hold our parameters beside lists and SciPy distributions.
    `parallel` candidates are evaluated at once, and `n_jobs` spreads their folds; only `parallel` affects results.
    With several metrics, the search follows the one that `refit` names, or else the first.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = RandomizedSearchCV._parameter_constraints | {
        "param_distributions": [Mapping, list],
        "strategy": "no_validation",
        "parallel": [Integral],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        strategy: Any = "auto",
        parallel: int = 1,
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
        self.strategy, self.parallel = strategy, parallel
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

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        space, to_params = _translate(self.param_distributions)
        seed, folds = check_random_state(self.random_state).randint(2**31 - 1), _SameFolds(self._checked_cv_orig)
        # scikit-learn drops a batch in which every fit fails, so such a batch is run again with the next one.
        unrecorded: list[Config] = []
        worked: Config | None = None
        with Search(
            space, strategy=self.strategy, seed=seed, direction="maximize", trials=self.n_iter, parallel=self.parallel
        ) as search:
            while batch := list(iter(search.ask, None)):
                candidates = [to_params(trial.config) for trial in batch]
                try:
                    scores = self._scores(evaluate_candidates(unrecorded + candidates, folds))[-len(batch) :]
                    unrecorded, worked = [], candidates[int(np.argmax(np.nan_to_num(scores, nan=-math.inf)))]
                except ValueError as error:
                    if "fits failed" not in str(error):
                        raise
                    scores, unrecorded = np.full(len(batch), math.nan), unrecorded + candidates
                for trial, score in zip(batch, scores, strict=True):
                    search.tell(trial, score)
        if unrecorded:
            evaluate_candidates(unrecorded + [worked] * (worked is not None), folds)

    def _scores(self, results: Mapping[str, Any]) -> np.ndarray:
        names = [name for name in results if name.startswith("mean_test_")]
        return results[f"mean_test_{self.refit}" if f"mean_test_{self.refit}" in names else names[0]]


class _SameFolds:
    """Splits once, so that a shuffling splitter gives every candidate the same folds."""

    def __init__(self, splitter: Any) -> None:
        self._splitter, self._folds = splitter, list[Any]()

    def split(self, *data: Any, **metadata: Any) -> list[Any]:
        self._folds = self._folds or list(self._splitter.split(*data, **metadata))
        return self._folds


def _translate(distributions: Any) -> tuple[Space, Callable[[Config], Config]]:
    """A space, and how its configurations become an estimator's parameters. Of several grids, one is chosen."""
    if isinstance(distributions, Space):
        return distributions, dict
    grids = [distributions] if isinstance(distributions, Mapping) else distributions
    parameters: dict[str, Any] = {_GRID: Categorical(range(len(grids)))}
    readers = {}
    for index, grid in enumerate(grids):
        for name, distribution in grid.items():
            parameter, read = _parameter(distribution)
            key = name if len(grids) == 1 else f"{index}:{name}"
            parameters[key] = parameter if len(grids) == 1 else parameter.when(**{_GRID: index})
            readers[key] = name, read
    return Space(parameters), lambda config: {
        name: read(config[k]) for k, (name, read) in readers.items() if k in config
    }


def _parameter(distribution: Any) -> tuple[Any, Callable[[Any], Any]]:
    if isinstance(distribution, Parameter | Conditional):
        return distribution, lambda value: value
    if hasattr(distribution, "ppf"):
        if getattr(getattr(distribution, "dist", None), "name", "") == "randint":
            return Int(*distribution.support()), int
        kind = int if hasattr(distribution, "pmf") else float
        return Float(1e-9, 1 - 1e-9), lambda quantile: kind(distribution.ppf(quantile))
    if hasattr(distribution, "rvs"):
        return Int(0, 2**31), lambda seed: distribution.rvs(random_state=seed)
    if isinstance(distribution, str) or not hasattr(distribution, "__len__"):
        raise TypeError(f"{distribution!r} is neither a list, a distribution nor one of hpo's parameters.")
    values = list(distribution)
    if all(isinstance(value, int | float | np.number) and not isinstance(value, bool) for value in values):
        values.sort()
        return Ordinal(range(len(values))), values.__getitem__
    return Categorical(range(len(values))), values.__getitem__
