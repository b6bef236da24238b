"""XGBoost on OpenML data sets, from YAHPO Gym's surrogate `rbv2_xgboost` (Pfisterer and others, arXiv 2109.03670)."""

from math import exp

from objectives.yahpo import YahpoModel, category_codes
from searchspaces.errors import unknown
from searchspaces.parameters import Categorical, Float, Int
from searchspaces.space import Config, Space

TASKS = (
    *("11", "14", "31", "37", "54", "188", "307", "469", "470", "1049"),
    *("1053", "1067", "1464", "1468", "1480", "1485", "4134", "23381", "40701", "40981"),
)
"""Tasks on which the surrogate stays below an accuracy of 1. On most others it reaches that impossible score."""

_IMPUTER = "num.impute.selected.cpo"
_TREES = ["gbtree", "dart"]
_NUMBERS = {  # in the order of the model's inputs
    "nrounds": Int(7, 2981, log=True),
    "eta": Float(exp(-7), 1, log=True).when(booster=_TREES),
    "gamma": Float(exp(-10), exp(2), log=True).when(booster=_TREES),
    "lambda": Float(exp(-7), exp(7), log=True),
    "alpha": Float(exp(-7), exp(7), log=True),
    "subsample": Float(0.1, 1),
    "max_depth": Int(1, 15).when(booster=_TREES),
    "min_child_weight": Float(exp(1), exp(5), log=True).when(booster=_TREES),
    "colsample_bytree": Float(0.01, 1).when(booster=_TREES),
    "colsample_bylevel": Float(0.01, 1).when(booster=_TREES),
    "rate_drop": Float(0, 1).when(booster="dart"),
    "skip_drop": Float(0, 1).when(booster="dart"),
}
_FULL_FIDELITY = (1, 10)  # the model's last two inputs: all of the training rows, and all ten folds
_ACCURACY, _SECONDS = 0, 6  # columns of the model's output


class Rbv2XGBoost:
    """Accuracy and training seconds of XGBoost on an OpenML data set, from a surrogate with a conditional space."""

    direction = "maximize"
    metric = "accuracy"
    score_range = (0.0, 1.0)
    space = Space(
        {
            "booster": Categorical(["gblinear", *_TREES]),
            _IMPUTER: Categorical(["impute.mean", "impute.median", "impute.hist"]),
            **_NUMBERS,
        }
    )

    def __init__(self, task: str = "31") -> None:
        self._codes = category_codes("rbv2_xgboost")
        tasks = self._codes["task_id"].keys() - {"#na#"}
        if task not in tasks:
            raise unknown("rbv2-xgboost task", task, tasks)
        self._task = task
        self._surrogate = YahpoModel("rbv2_xgboost")
        self.notes = [f"OpenML data set {task}."]
        if task not in TASKS:
            self.notes.append("On this task the surrogate may predict an accuracy of 1, which no real training has.")

    def __call__(self, config: Config) -> dict[str, float]:
        values = {"task_id": self._task, **config}
        categories = [self._codes[name][values[name]] for name in ("task_id", "booster", _IMPUTER)]
        numbers = [config.get(name, 0) for name in _NUMBERS]  # the model takes 0 for an inactive parameter
        (outputs,) = self._surrogate.predict([categories], [[*numbers, *_FULL_FIDELITY]])
        return {"accuracy": float(outputs[_ACCURACY]), "training_seconds": float(outputs[_SECONDS])}
