import numpy as np
import pandas as pd
import pytest

from objectives.data.clean import clean
from objectives.data.locate import locate
from objectives.data.options import DataOptions
from objectives.data.prepare import prepare


@pytest.fixture
def flows():
    """A made-up table with whole numbers, fractions, categories and three classes."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "duration": rng.exponential(3, 200).round(2),
            "sent bytes": (rng.pareto(1, 200) * 2000).astype(int),
            "offset": rng.integers(-50, 50, 200),
            "proto": rng.choice(["tcp", "udp", "icmp"], 200),
            "secure": rng.random(200) < 0.5,
            "label": rng.choice(["normal", "dos", "probe"], 200),
        }
    )


@pytest.fixture
def cleaned():
    def run(data, **options):
        options = DataOptions(data=data, **options)
        return clean(locate(options), options)

    return run


@pytest.fixture
def prepared():
    return lambda data, recipe="one-hot", **options: prepare(DataOptions(data=data, **options), recipe)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
