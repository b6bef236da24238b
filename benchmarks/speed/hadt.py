"""HADT at the paper's settings beside the same model in Keras with scikit-learn, on one core.

    PYTHON benchmarks/speed/hadt.py [--task multiclass]

PYTHON has tensorflow-cpu, keras and this project. Both sides grow five trees on the same folds, start from the
same weights, and train and validate for the same epochs, taking turns. Times are process CPU seconds, without
imports, tracing or compilation. Keras predicts by the faster of graph mode and XLA, at its best batch size.
"""

import argparse
import os
import time
from collections import Counter

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
    os.environ[variable] = "1"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from sklearn.tree import DecisionTreeClassifier  # noqa: E402

from objectives.hadt.objective import Hadt  # noqa: E402


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def least_seconds(function, *arguments, repeats=3):
    function(*arguments)
    return min(seconds(function, *arguments) for _ in range(repeats))


def dense_network(weights, dropout):
    (first, _), (second, _) = weights
    layers = keras.layers.Dense(len(first), "relu"), keras.layers.Dropout(dropout), keras.layers.Dense(len(second))
    model = keras.Sequential([keras.Input(first.shape[1:]), *layers])
    model.set_weights([array.T for layer in weights for array in layer])
    return model


def class_logits(logits):
    return tf.pad(logits, [[0, 0], [1, 0]]) if logits.shape[1] == 1 else logits


class Peer:
    """An epoch is one TensorFlow graph with its data in memory, which is faster than `fit`."""

    def __init__(self, objective, trainer, xla):
        self.objective, self.config, self.rng = objective, trainer.config, np.random.default_rng(0)
        config, classes = trainer.config, len(objective.splits.classes)
        self.branches = objective.branches(config["feature_split"])
        self.shared, *copies = (
            dense_network(trainer.a3c.weights(), config["dropout"]) for _ in range(objective.actors + 1)
        )
        self.fusion = dense_network(trainer.fusion.weights(), config["fusion_dropout"])
        adams = keras.optimizers.Adam(config["learning_rate"]), keras.optimizers.Adam(config["fusion_learning_rate"])
        for adam, model in zip(adams, (self.shared, self.fusion), strict=True):
            adam.build(model.trainable_variables)

        def worker(copy):
            @tf.function(jit_compile=xla)
            def turn(x, y):
                with tf.GradientTape() as tape:
                    heads = copy(x, training=True)
                    logs = tf.nn.log_softmax(heads[:, :-1])
                    actions = tf.random.categorical(logs, 1, tf.int32)[:, 0]
                    advantage, policy = tf.where(actions == y, 1.0, -1.0) - heads[:, -1], tf.exp(logs)
                    factors = tf.one_hot(actions, classes) * tf.stop_gradient(advantage)[:, None]
                    losses = tf.reduce_sum((config["entropy_weight"] * policy - factors) * logs, 1)
                    loss = tf.reduce_mean(losses + advantage**2 / 2)
                adams[0].apply(tape.gradient(loss, copy.trainable_variables))
                for own, shared in zip(copy.trainable_variables, self.shared.trainable_variables, strict=True):
                    own.assign(shared)
                return policy

            return turn

        @tf.function(jit_compile=xla)
        def fuse(x, y):
            variables = self.fusion.trainable_variables
            with tf.GradientTape() as tape:
                logits = class_logits(self.fusion(x, training=True))
                loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
                loss += config["fusion_l2"] * sum(tf.reduce_sum(tf.square(variable)) for variable in variables)
            adams[1].apply(tape.gradient(loss, variables))

        turns, size = [worker(copy) for copy in copies], config["batch_size"]

        @tf.function
        def epoch(x, votes, y):
            for start in tf.range(0, len(x), size):
                states, labels = x[start : start + size], y[start : start + size]
                branches = [lambda turn=turn, batch=(states, labels): turn(*batch) for turn in turns]
                policy = tf.switch_case(tf.cast(adams[0].iterations, tf.int32) % len(turns), branches)
                fuse(tf.concat([policy, votes[start : start + size]], 1), labels)

        def forward(x, votes):
            policy = tf.nn.softmax(self.shared(x)[:, :-1])
            return tf.nn.softmax(class_logits(self.fusion(tf.concat([policy, votes], 1)))), policy

        def rows(width):
            return tf.TensorSpec([None, width])

        signature = [rows(len(self.branches.network)), rows(classes), tf.TensorSpec([None], tf.int32)]
        self.epoch = epoch.get_concrete_function(*signature)
        self.forwards = [tf.function(forward, signature[:2], jit_compile=jit) for jit in (False, True)]
        self.forward, self.prediction_batch = self.forwards[0], 2048

    def grow(self, fold):
        splits = self.objective.splits
        x, y = np.asfortranarray(splits.train.x[:, self.branches.trees]), splits.train.y
        self.trees, self.out_of_fold = [], np.zeros((len(y), len(splits.classes)), np.float32)
        for k in range(self.objective.tree_folds):
            self.trees.append(tree := DecisionTreeClassifier(random_state=k).fit(x, y, sample_weight=fold != k))
            self.out_of_fold[np.ix_(fold == k, tree.classes_)] = tree.predict_proba(x[fold == k])
        self.states, self.validation_votes = (
            splits.train.x.take(self.branches.network, 1),
            self.vote(splits.validation.x),
        )

    def step(self):
        splits = self.objective.splits
        order = self.rng.permutation(len(self.states))
        self.epoch(*(np.take(array, order, 0) for array in (self.states, self.out_of_fold, splits.train.y)))
        return self.objective.score(self.predict(splits.validation.x, self.validation_votes))

    def vote(self, x):
        x, classes = x.take(self.branches.trees, 1), len(self.objective.splits.classes)
        mean = sum(tree.predict_proba(x, check_input=False) for tree in self.trees) / len(self.trees)
        votes = np.zeros((len(x), classes), np.float32)
        votes[:, self.trees[0].classes_] = mean
        return votes

    def predict(self, x, votes=None):
        votes, size = self.vote(x) if votes is None else votes, self.prediction_batch
        x = x.take(self.branches.network, 1)
        return np.concatenate([self.forward(x[i : i + size], votes[i : i + size])[0] for i in range(0, len(x), size)])


def main(task, epochs, xla):
    Hadt(data="digits").start({}).step()  # loads the compiled kernels
    objective = Hadt(data="nsl-kdd", split="random", task=task)
    splits, trainer, rule = objective.splits, objective.start({}), objective.default_config["feature_split"]
    peer = Peer(objective, trainer, xla)

    ours, theirs = Counter(), Counter()
    ours["Trees, s"] = seconds(objective.trees, rule)
    theirs["Trees, s"] = seconds(peer.grow, objective.trees(rule).fold)
    peer.predict(splits.validation.x, peer.validation_votes)  # these two calls build the graphs, and train nothing
    peer.epoch(peer.states[:0], peer.out_of_fold[:0], np.zeros(0, np.int32))
    for _ in range(epochs):
        ours["Networks, s"] += seconds(trainer.step)
        theirs["Networks, s"] += seconds(peer.step)
    ours["Training, s"], theirs["Training, s"] = ours.total(), theirs.total()

    x, name = np.array(splits.test.x), "Prediction, µs a row"
    ours[name] = theirs[name] = np.inf
    for forward in peer.forwards:
        for size in (512, 2048, 8192):
            peer.forward, peer.prediction_batch = forward, size
            theirs[name] = min(theirs[name], least_seconds(peer.predict, x) / len(x) * 1e6)
            ours[name] = min(ours[name], least_seconds(trainer.predict, x) / len(x) * 1e6)

    print(f"{task}: {len(splits.train.y):,} training rows, {epochs} epochs, {len(x):,} test rows\n")
    print("| | Keras and scikit-learn | hadt | Gain |\n|---|---|---|---|")
    for name in ours:
        print(f"| {name} | {theirs[name]:.2f} | {ours[name]:.2f} | {theirs[name] / ours[name]:.1f}x |")
    accuracies = (100 * objective.test(model)["accuracy"] for model in (peer, trainer))
    print("| Test accuracy, % | {:.2f} | {:.2f} | |".format(*accuracies))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--task", choices=["binary", "multiclass"], default="binary")
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--xla", action="store_true", help="Keras trains by XLA, not in graph mode")
    main(**vars(parser.parse_args()))
