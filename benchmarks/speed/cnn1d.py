"""Training speed of cnn1d's CPU path beside Keras and plain torch, on one core.

    python benchmarks/speed/cnn1d.py --peers PYTHON

PYTHON is an interpreter that has tensorflow-cpu, keras and this project. Every contender trains the same
network on the same rows, padded alike. Start-up, tracing and compilation are not timed.
"""

import argparse
import json
import os
import subprocess
import sys
import timeit
from functools import partial

import numpy as np

from objectives.cnn1d.settings import Cnn1dConfig
from objectives.neural.architecture import Conv
from objectives.neural.cost import work
from searchspaces.papers import cnn1d_space

MAIN = "100 features, binary"
TABLES = {
    MAIN: (100, 2),
    "41 features, binary": (41, 2),
    "200 features, binary": (200, 2),
    "100 features, 23 classes": (100, 23),
}
# jit_compile, steps_per_execution
KERAS = {"Keras": (False, 1), "Keras XLA": (True, 1), "Keras steps": (False, 32), "Keras XLA steps": (True, 32)}
LATE_UPDATES = 1000  # enough for the first moment of a dead unit to decay through the denormal range
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")


class Case:
    """One point of the space on one made-up table, with about as much work in an epoch as any other case."""

    def __init__(self, table, config):
        features, classes = TABLES[table]
        self.table, self.settings = table, Cnn1dConfig.read(config)
        self.architecture = self.settings.architecture(features, classes)
        self.products = sum(
            np.prod(shape) * (after.positions * spec.pool if isinstance(spec, Conv) else 1)
            for shape, (spec, _, after) in zip(
                self.architecture.weight_shapes(), self.architecture.layers(), strict=True
            )
        )
        wanted = 1.5e9 / (self.products + 4e5) / self.settings.batch_size
        self.batches = 2 ** int(np.clip(np.log2(wanted), 1, 7))  # a power of two suits steps_per_execution
        rng = np.random.default_rng(0)
        self.x = rng.standard_normal((self.batches * self.settings.batch_size, features), np.float32)
        self.y = (self.x @ rng.standard_normal((features, classes))).argmax(1).astype(np.int32)
        self.padded = np.pad(self.x, [(0, 0), (0, self.architecture.length - features)])


def fastest(call):
    """The seconds of the fastest of four calls. The first pays for any compilation."""
    return min(timeit.repeat(call, number=1, repeat=4))


def microseconds(epoch, case):
    return fastest(epoch) / len(case.x) * 1e6


def shares_of_peak(model, case):
    """The forward pass's products a second over BLAS's on large float32 matrices: as textbooks count, and as done."""
    square = np.ones((1024, 1024), np.float32)
    peak = len(square) ** 3 / fastest(partial(np.matmul, square, square, out=square.copy()))
    share = len(case.x) / fastest(partial(model.logits, case.x)) / peak
    done = sum(amount for kind, amount in work(case.architecture, 1, 0, 1).items() if kind.endswith("product"))
    return {"peak": peak, "textbook": share * case.products, "done": share * done}


def time_ours(case):
    from objectives.neural.network import Classifier

    settings, rng = case.settings, np.random.default_rng(0)
    weights = case.architecture.initial_weights(rng)
    model = Classifier(case.architecture, weights, settings.batch_size, settings.learning_rate)
    epoch = partial(model.train_epoch, case.x, case.y, rng)
    times = {"ours": microseconds(epoch, case)}
    if case.table == MAIN:
        times |= shares_of_peak(model, case)
        for _ in range(LATE_UPDATES):
            few = rng.integers(len(case.x), size=8)
            model.train_epoch(case.x[few], case.y[few], rng)
        times["ours, late"] = microseconds(epoch, case)
    return times


def time_torch(case):
    import torch
    from torch import nn

    torch.set_flush_denormal(True)
    layers = []
    for spec, before, _ in case.architecture.layers():
        if isinstance(spec, Conv):
            layers += [nn.Conv1d(before.channels, spec.width, spec.kernel), nn.ReLU(), nn.MaxPool1d(spec.pool)]
        else:
            layers += [nn.Flatten(), nn.Linear(before.channels * before.positions, spec.width)]
            layers += [nn.ReLU(), nn.Dropout(spec.dropout)] if spec.relu else []
    model = nn.Sequential(*layers)
    adam = torch.optim.Adam(model.parameters(), case.settings.learning_rate, fused=True)
    x, y = torch.tensor(case.padded)[:, None], torch.tensor(case.y).long()
    loss = nn.CrossEntropyLoss()
    if case.architecture.outputs == 1:
        y, loss = y.float()[:, None], nn.BCEWithLogitsLoss()

    def epoch():
        for batch in torch.randperm(len(x)).split(case.settings.batch_size):
            adam.zero_grad()
            loss(model(x[batch]), y[batch]).backward()
            adam.step()

    return {"torch": microseconds(epoch, case)}


def time_keras(case):
    """Calls the function that `fit` calls, on ready batches: Keras pays for no shuffling or epoch set-up."""
    import keras
    import tensorflow as tf
    from keras import layers

    def epoch(model, batches):
        for _ in range(case.batches // model.steps_per_execution):
            logs = model.train_function(batches)
        float(logs["loss"])

    tf.get_logger().setLevel("ERROR")
    data = tf.data.Dataset.from_tensor_slices((case.padded[..., None], case.y))
    data = data.batch(case.settings.batch_size, drop_remainder=True).cache().repeat()
    times, architecture = {}, case.architecture
    binary = architecture.outputs == 1
    for name, (xla, steps) in KERAS.items():
        keras.backend.clear_session(free_memory=False)
        model = keras.Sequential([keras.Input((architecture.length, 1))])
        for conv in architecture.convs:
            model.add(layers.Conv1D(conv.width, conv.kernel, activation="relu"))
            model.add(layers.MaxPooling1D(conv.pool))
        model.add(layers.Flatten())
        for dense in architecture.hidden:
            model.add(layers.Dense(dense.width, activation="relu"))
            model.add(layers.Dropout(dense.dropout))
        model.add(layers.Dense(architecture.outputs, activation="sigmoid" if binary else "softmax"))
        loss = "binary_crossentropy" if binary else "sparse_categorical_crossentropy"
        adam = keras.optimizers.Adam(case.settings.learning_rate)
        model.compile(adam, loss, jit_compile=xla, steps_per_execution=min(steps, case.batches))
        adam.build(model.trainable_variables)
        model.make_train_function()
        times[name] = microseconds(partial(epoch, model, iter(data)), case)
    return times


CONTENDERS = {"ours": time_ours, "torch": time_torch, "keras": time_keras}


def serve(contender):
    for line in sys.stdin:
        print(json.dumps(CONTENDERS[contender](Case(*json.loads(line)))), flush=True)


def summary(name, ratios):
    mean = np.exp(np.mean(np.log(ratios)))
    return f"| {name} | {len(ratios)} | {mean:.1f}x | {min(ratios):.1f}x | {max(ratios):.1f}x |"


def compare(peers, seed, points, other_points):
    """The contenders take turns on each case, so that a slow spell of the machine falls on all of them."""
    environment = os.environ | dict.fromkeys(ONE_THREAD, "1") | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    servers = [
        subprocess.Popen([peers if name == "keras" else sys.executable, __file__, "--serve", name], **pipes)
        for name in CONTENDERS
    ]
    rng, rivals, ratios, forward = np.random.default_rng(seed), [*KERAS, "torch"], {}, []
    columns = [*rivals, "ours", "ours, late"]
    print("Microseconds per training row\n")
    print(f"| Table | filters, kernel, pool, layers, units, batch | {' | '.join(columns)} | Gain |")
    print("|---" * (len(columns) + 3) + "|")
    for table in TABLES:
        for _ in range(points if table == MAIN else other_points):
            config, times = cnn1d_space().sample(rng), {}
            for server in servers:
                print(json.dumps([table, config]), file=server.stdin, flush=True)
                times |= json.loads(server.stdout.readline())
            best = min(times[name] for name in rivals)
            ratios.setdefault(table, []).append(best / times["ours"])
            if table == MAIN:
                ratios.setdefault(f"{MAIN}, late", []).append(best / times["ours, late"])
                forward.append([times[name] for name in ("peak", "textbook", "done")])
            shape = ", ".join(str(v) for name, v in config.items() if type(v) is int and name != "epochs")
            cells = " | ".join(f"{times[name]:.0f}" if name in times else "" for name in columns)
            print(f"| {table} | {shape} | {cells} | {ratios[table][-1]:.1f}x |", flush=True)
    for server in servers:
        server.communicate()
    print("\n| Table | Points | Geometric mean | Least | Most |\n|---|---|---|---|---|")
    print("\n".join(summary(*item) for item in ratios.items()))
    peaks, *shares = np.transpose(forward)
    print(f"\nThe forward pass's share of the peak, {2e-9 * np.median(peaks):.0f} GFLOP/s:")
    for name, share in zip(("By the textbook's count", "By the products done"), shares, strict=True):
        print(f"{name}: median {np.median(share):.0%}, from {share.min():.0%} to {share.max():.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", default=sys.executable, help="a Python that has Keras")
    parser.add_argument("--seed", type=int, default=2027, help="chooses the points")
    parser.add_argument("--points", type=int, default=20, help="points on the first table")
    parser.add_argument("--other-points", type=int, default=5, help="points on each other table")
    parser.add_argument("--serve", choices=CONTENDERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve)
    else:
        compare(arguments.peers, arguments.seed, arguments.points, arguments.other_points)
