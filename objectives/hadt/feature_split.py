"""Which features go to the A3C network, and which to the trees."""

from typing import NamedTuple

import numpy as np

from objectives.data.prepare import Splits

THRESHOLD = 0.5
"""The paper's, for both skewness and correlation."""
MOST_DISCRETE_VALUES = 20


class Branches(NamedTuple):
    """Positions in the encoded row."""

    network: tuple[int, ...]
    trees: tuple[int, ...]


def split_features(splits: Splits, rule: str) -> Branches:
    """Assign the features by the training rows alone. A branch that `rule` leaves empty reads every feature."""
    x = splits.train.x
    positive = splits.train.y > 0

    def is_continuous(column: int) -> bool:
        feature = splits.encoder.features[column]
        if rule == "shared" or feature.kind != "number":
            return False
        if rule == "cardinality":
            return len(np.unique(x[:, column])) > MOST_DISCRETE_VALUES
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant correlates with nothing
            return abs(feature.skewness) < THRESHOLD and abs(np.corrcoef(x[:, column], positive)[0, 1]) > THRESHOLD

    every = tuple(range(x.shape[1]))
    continuous = tuple(filter(is_continuous, every))
    return Branches(continuous or every, tuple(sorted(set(every) - set(continuous))) or every)
