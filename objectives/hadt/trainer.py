"""One trial of an A3C network, alone or inside HADT. The data is reached only through the objective."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from objectives.hadt.a3c import A3cOptions, ActorCritic
from objectives.hadt.fusion import Fusion, voting_weights
from objectives.hadt.model import HadtModel
from objectives.model import Model
from objectives.neural.architecture import Weights
from objectives.neural.model import NetworkModel
from objectives.patience import Patience
from objectives.table import ModelTrainer
from searchspaces.space import Config

if TYPE_CHECKING:
    from objectives.hadt.torch_learners import TorchActorCritic, TorchFusion


class A3cTrainer(ModelTrainer):
    """Trains an epoch a step.

    It is `done` after `patience` epochs in which none of its networks had a better validation loss or score.
    """

    objective: Any
    """An `A3cObjective`, which has the options and makes the architecture."""

    def __init__(self, objective: Any, config: Config, seed: int) -> None:
        self.objective = objective
        self.config = config
        self.rng = np.random.default_rng(seed)
        self.architecture = objective.architecture(config)
        self.metrics: dict[str, float] = {}
        self.done = False
        self._patience = Patience(objective.patience)
        self._batch_size = min(config["batch_size"], len(objective.splits.train.y))
        rules = A3cOptions(
            actors=objective.actors,
            batch_size=self._batch_size,
            learning_rate=config["learning_rate"],
            entropy_weight=config["entropy_weight"],
            supervised=config["policy_loss"] == "cross_entropy",
        )
        weights = self.architecture.initial_weights(self.rng)
        self.a3c: ActorCritic | TorchActorCritic
        if objective.device == "cpu":
            self.a3c = ActorCritic(self.architecture, weights, rules)
        else:
            from objectives.hadt import torch_learners

            self.a3c = torch_learners.TorchActorCritic(self.architecture, weights, rules, objective.device)

    def step(self) -> float:
        """The validation score after one more epoch, or NaN if training diverged."""
        objective = self.objective
        self.metrics = self._train()
        if not all(map(math.isfinite, self.metrics.values())):
            self.metrics |= objective.measure(None, self.fitted().size)
            return math.nan
        outputs = self._validate()
        results = []
        self.metrics |= objective.measure(outputs[""], self.fitted().size)
        for prefix, output in outputs.items():
            predictions = objective.validation_predictions(output)
            score = predictions.value(objective.metric)
            loss = predictions.value("loss")
            self.metrics |= {prefix + objective.metric: score, prefix + "loss": loss}
            results += [loss, score if objective.direction == "minimize" else -score]
        # The loss alone would not do: it rises as a policy grows decisive, while the score still improves.
        self.done = self._patience.should_stop(results)
        return self.metrics[objective.metric]

    def fitted(self) -> Model:
        architecture = replace(self.architecture, outputs=self.architecture.outputs - 1)
        return NetworkModel(architecture, self._policy())

    def _policy(self) -> Weights:
        """The A3C network without its value head."""
        *hidden, (heads, biases) = self.a3c.weights()
        return [*hidden, (heads[:-1], biases[:-1])]

    def _train(self) -> dict[str, float]:
        train = self.objective.splits.train
        loss, _ = self.a3c.train_epoch(
            np.asarray(train.x), np.asarray(train.y), self.rng, self.objective.class_weights()
        )
        return {"a3c_train_loss": loss}

    def _validate(self) -> dict[str, np.ndarray]:
        """Each network's probabilities for the validation rows, by the prefix of its metrics."""
        return {"": self.predict(self.objective.splits.validation.x)}


class HadtTrainer(A3cTrainer):
    """A step is an epoch of the A3C network, then one of the fusion network."""

    def __init__(self, objective: Any, config: Config, seed: int) -> None:
        super().__init__(objective, config, seed)
        self.columns = objective.branches(config["feature_split"]).network
        architecture = objective.fusion_architecture(config)
        weights = voting_weights(architecture, self.rng)
        rates = (config["fusion_learning_rate"], config["fusion_l2"])
        self.fusion: Fusion | TorchFusion
        if objective.device == "cpu":
            self.fusion = Fusion(architecture, weights, self._batch_size, *rates)
        else:
            from objectives.hadt import torch_learners

            self.fusion = torch_learners.TorchFusion(architecture, weights, self._batch_size, *rates, objective.device)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived from the data."""
        return {name: value for name, value in vars(self).items() if name not in ("_states", "_votes", "model")}

    @cached_property
    def model(self) -> HadtModel:
        """The model as it stands, which needs neither this trainer nor the data."""
        forest = self.objective.trees(self.config["feature_split"]).forest(self.config["tree_depth"])
        return HadtModel(self.columns, self._policy(), forest, self.fusion.weights())

    def fitted(self) -> Model:
        return self.model

    @cached_property
    def _states(self) -> np.ndarray:
        x = np.asarray(self.objective.splits.train.x)
        return x if len(self.columns) == x.shape[1] else x.take(self.columns, axis=1)

    @cached_property
    def _votes(self) -> tuple[np.ndarray, np.ndarray]:
        """The trees' probabilities for the training rows, out of fold, and for the validation rows."""
        splits = self.objective.splits
        trees = self.objective.trees(self.config["feature_split"])
        depth = self.config["tree_depth"]
        return trees.out_of_fold(splits.train.x, depth), trees.forest(depth).predict(splits.validation.x)

    def _train(self) -> dict[str, float]:
        vars(self).pop("model", None)
        y = np.asarray(self.objective.splits.train.y)
        weights = self.objective.class_weights()
        loss, policy = self.a3c.train_epoch(self._states, y, self.rng, weights)
        fusion_loss = self.fusion.train_epoch(np.hstack([policy, self._votes[0]]), y, self.rng, weights)
        return {"a3c_train_loss": loss, "train_loss": fusion_loss}

    def _validate(self) -> dict[str, np.ndarray]:
        model = self.model
        x = np.asarray(self.objective.splits.validation.x)
        return {"": model.predict(x, self._votes[1]), "a3c_": model.predict_policy(x)}
