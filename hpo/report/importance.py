"""How much each parameter matters."""

import numpy as np

from searchspaces.parameters import Categorical
from searchspaces.space import Space

FEWEST_TRIALS = 20


def importance(space: Space, points: np.ndarray, losses: np.ndarray) -> dict[str, float]:
    """The share of the variance in the trials' ranks that each parameter explains, beyond what the others do.

    The model adds one curve per parameter, so it does not see interactions. Shares are measured on left-out
    trials, so a parameter that does nothing gets about 0.
    """
    _, tie, counts = np.unique(losses, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[tie]
    if len(ranks) < FEWEST_TRIALS or not ranks.std():
        return {}
    ranks = (ranks - ranks.mean()) / ranks.std()
    terms = {}
    for name, parameter in space.items():
        u = points[:, space.slices[name]]
        if isinstance(parameter, Categorical) and parameter.dimensions:
            terms[name] = (u == np.unique(u)).astype(float)
        elif parameter.dimensions:
            terms[name] = np.hstack([np.cos(np.pi * k * u) / k for k in (1, 2, 3, 4)])

    def error(left_out: str | None) -> float:
        x = np.hstack([np.zeros((len(ranks), 1)), *(term for name, term in terms.items() if name != left_out)])
        x -= x.mean(axis=0)
        solved = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T)
        return float(np.mean(((ranks - x @ (solved @ ranks)) / (1 - (x * solved.T).sum(axis=1))) ** 2))

    full = error(None)
    return {name: min(max(error(name) - full, 0), 1) for name in terms}
