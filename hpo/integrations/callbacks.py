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

    Returns:
        A LightGBM callback. It ends training when the trial is stopped.

    Example:
        >>> import hpo, lightgbm, numpy
        >>> x = numpy.random.default_rng(0).random((200, 3))
        >>> def train(config, trial):
        ...     rows, valid = lightgbm.Dataset(x[:150], x[:150, 0]), lightgbm.Dataset(x[150:], x[150:, 0])
        ...     callback = hpo.lightgbm_callback(trial)
        ...     lightgbm.train(config | {"verbose": -1}, rows, 5, valid_sets=[valid], callbacks=[callback])
        >>> space = hpo.Space(learning_rate=hpo.Ordinal([0.01, 0.3]))
        >>> hpo.optimize(train, space, max_steps=5, strategy="grid").best.config
        {'learning_rate': 0.3}
    """

    def report(environment: Any) -> None:
        results = environment.evaluation_result_list or []
        values = {}
        higher_is_better = {}
        for data_set, name, value, maximized, *_ in results:
            if data_set == results[-1][0]:
                values[name] = value
                higher_is_better[name] = maximized
        name = _score_name(trial, metric, list(values), default=0)
        wanted = "maximize" if higher_is_better[name] else "minimize"
        if wanted != trial.objective.direction:
            raise UsageError(f"LightGBM's {name} is a metric to {wanted}. Give direction={wanted!r}.")
        _report(trial, name, values)

    return report


def xgboost_callback(trial: RunningTrial, metric: str | None = None) -> Any:
    """Report each boosting round, for `xgboost.train`, `xgboost.cv` or an estimator's `callbacks`.

    Args:
        trial: The objective's second argument.
        metric: The score, among the metrics of the last validation set. By default it is the study's, or the last,
            as in XGBoost's own early stopping.

    Returns:
        An XGBoost `TrainingCallback`. It ends training when the trial is stopped.

    Example:
        >>> import hpo, numpy, xgboost
        >>> x = numpy.random.default_rng(0).random((200, 3))
        >>> def train(config, trial):
        ...     rows, valid = xgboost.DMatrix(x[:150], x[:150, 0]), xgboost.DMatrix(x[150:], x[150:, 0])
        ...     callback = hpo.xgboost_callback(trial)
        ...     xgboost.train(config, rows, 5, evals=[(valid, "valid")], verbose_eval=False, callbacks=[callback])
        >>> space = hpo.Space(eta=hpo.Ordinal([0.01, 0.3]))
        >>> hpo.optimize(train, space, max_steps=5, strategy="grid").best.config
        {'eta': 0.3}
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

    Returns:
        A Lightning `Callback`. It ends training when the trial is stopped.

    Example:
        >>> import hpo, lightning, torch
        >>> class Model(lightning.LightningModule):
        ...     def __init__(self, lr):
        ...         super().__init__()
        ...         self.lr, self.weight = lr, torch.nn.Parameter(torch.ones(()))
        ...     def training_step(self, batch):
        ...         return (self.weight * batch).square().mean()
        ...     def validation_step(self, batch):
        ...         self.log("val_loss", self.training_step(batch))
        ...     def configure_optimizers(self):
        ...         return torch.optim.SGD(self.parameters(), self.lr)
        >>> def train(config, trial):
        ...     trainer = lightning.Trainer(
        ...         max_epochs=2, devices=1, callbacks=[hpo.lightning_callback(trial, "val_loss")],
        ...         default_root_dir=trial.folder, logger=False, enable_progress_bar=False, enable_model_summary=False,
        ...     )
        ...     rows = torch.utils.data.DataLoader(torch.ones(4), batch_size=4)
        ...     trainer.fit(Model(**config), rows, rows)
        >>> hpo.optimize(train, hpo.Space(lr=hpo.Ordinal([0.01, 0.3])), max_steps=2, strategy="grid").best.config
        {'lr': 0.3}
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
    if study_metric := trial.objective.metric:
        trial.report(metrics | {study_metric: metrics[name]})
    else:
        trial.report(metrics[name])
