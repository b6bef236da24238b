import numpy as np
import pytest

import hpo
from hpo.loading.registry import load_strategy
from searchspaces.randomness import preserved_globals, seed_globals


@pytest.fixture
def build():
    """Builds a seeded strategy by name, for tests that ask and tell by hand."""

    def build(name, space, trials=100, parallel=1):
        budget = hpo.Budget(trials) if trials else None
        problem = hpo.Problem(space, np.random.default_rng(0), budget, parallel=parallel)
        return load_strategy(name).build(problem)

    with preserved_globals():
        seed_globals(0)
        yield build
