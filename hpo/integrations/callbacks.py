"""Callbacks that report each round or epoch of a library's own training loop."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from searchspaces.errors import UsageError, unknown
from searchspaces.loops import RunningTrial


def lightgbm_callback(trial: RunningTrial, metric: str | None = None) -> Callable[[Any], None]:
    """Report each boosting round, for `lightgbm.train`, `lightgbm.cv` or an estimator's `fit`.

    Args:
        trial: The objective's second argument.
        metric: The score, among the metrics of the last validation set. By default it is the study's, or the first.

    Example:
        lightgbm.train(params, train, 300, valid_sets=[valid], callbacks=[hpo.lightgbm_callback(trial)])
    """

    def report(environment: Any) -> None:
        results = environment.evaluation_result_list or []
        of_last_set = {result[1]: result for result in results if result[0] == results[-1][0]}
        name = _score_name(trial, metric, list(of_last_set), default=0)
        wanted = "maximize" if of_last_set[name][3] else "minimize"
        if wanted != trial.objective.direction:
            raise UsageError(f"LightGBM's {name} is a metric to {wanted}. Give direction={wanted!r}.")
        _report(trial, name, {key: result[2] for key, result in of_last_set.items()})

    return report


def xgboost_callback(trial: RunningTrial, metric: str | None = None) -> Any:
    """Report each boosting round, for `xgboost.train`, `xgboost.cv` or an estimator's `callbacks`.

    Args:
        trial: The objective's second argument.
        metric: The score, among the metrics of the last validation set. By default it is the study's, or the last,
            as in XGBoost's own early stopping.

    Example:
        xgboost.train(params, train, 300, evals=[(valid, "valid")], callbacks=[hpo.xgboost_callback(trial)])
    """
    from xgboost.callback import TrainingCallback

    class Report(TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            latest = {name: history[-1] for name, history in next(reversed(evals_log.values()), {}).items()}
            means = {name: value[0] if isinstance(value, tuple) else value for name, value in latest.items()}
            _report(trial, _score_name(trial, metric, list(means), default=-1), means)
            return False

    return Report()


def lightning_callback(trial: RunningTrial, metric: str | None = None) -> Any:
    """Report each validation of a Lightning trainer that runs in one process.

    Args:
        trial: The objective's second argument.
        metric: The name under which the module logs the score. By default it is the study's `metric`.

    Example:
        lightning.Trainer(max_epochs=30, callbacks=[hpo.lightning_callback(trial, "val_loss")]).fit(model, data)
    """
    # The two packages hold the same code, and each accepts only its own callbacks.
    package = "lightning.pytorch" if "lightning.pytorch" in sys.modules else "pytorch_lightning"

    class Report(import_module(package).Callback):  # type: ignore[misc]
        def on_validation_end(self, trainer: Any, module: Any) -> None:
            if trainer.state.fn == "fit" and not trainer.sanity_checking:
                logged = dict(trainer.callback_metrics)
                _report(trial, _score_name(trial, metric, list(logged), default=None), logged)

    return Report()


def _score_name(trial: RunningTrial, given: str | None, names: list[str], default: int | None) -> str:
    if not names:
        raise UsageError("There is no validation score to report. Give the library a validation set and a metric.")
    name = given or trial.objective.metric
    if not name and default is None and len(names) > 1:
        raise UsageError(f"Tell the callback which of these metrics is the score: {', '.join(names)}.")
    if name and name not in names:
        raise unknown("metric", name, names)
    return name or names[default or 0]


def _report(trial: RunningTrial, name: str, metrics: dict[str, Any]) -> None:
    own = trial.objective.metric
    trial.report(metrics | {own: metrics[name]} if own else metrics[name])
