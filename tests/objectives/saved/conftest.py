from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hpo

OPTIONS = {"cnn-dt": {"cnn_epochs": 0}}


def make_flows(rows, seed, classes=3):
    """Bytes (log-scaled), an offset far from zero and a category decide the class. Some cells are missing."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "sent": (rng.pareto(1, rows) * 200).round(),
            "offset": rng.integers(10_000, 10_040, rows),
            "proto": rng.choice(["tcp", "udp", "icmp", "gre"], rows),
            "rate": rng.random(rows).round(2),
            "noise": rng.normal(size=rows).round(3),
        }
    )
    label = np.where(table.sent > 400, "dos", "normal")
    label = np.where(table.proto.isin(["udp", "gre"]) & (table.offset > 10_020), ["dos", "probe"][classes > 2], label)
    table["label"] = np.where(rng.random(rows) < 0.05, "normal", label)
    table.loc[rng.random(rows) < 0.05, "sent"] = np.nan
    return table


@pytest.fixture(scope="session")
def flows():
    return make_flows


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    @cache
    def train(name, classes=3):
        rows, folder = make_flows(200, 1, classes), tmp_path_factory.mktemp(name)
        rows.loc[:9, "proto"] = "sctp"
        objective = hpo.load_objective(name, data=make_flows(600, 0, classes), test_data=rows, **OPTIONS.get(name, {}))
        config = objective.space.decode(np.full(objective.space.dimensions, 0.3))
        trainer = objective.start(config | ({"learning_rate": 0.01} if "batch_size" in config else {}), 0)
        trainer.step()
        objective.save(trainer, folder)
        return SimpleNamespace(objective=objective, trainer=trainer, folder=folder, rows=rows)

    return train
