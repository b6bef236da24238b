"""Intervals and tests over seeds and over objectives. Losses: lower is better, and inf is a run with no result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

LEVEL = 0.05


def interval(values: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    """Student's 95% interval for the mean."""
    if len(values) < 2:
        return None, None
    from scipy.special import stdtrit

    margin = stdtrit(len(values) - 1, 1 - LEVEL / 2) * np.std(values, ddof=1) / math.sqrt(len(values))
    return float(np.mean(values) - margin), float(np.mean(values) + margin)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def seeds_needed(strategies: int) -> int:
    """The fewest seeds at which winning on every one of them is significant."""
    return math.ceil(math.log2(2 * max(math.comb(strategies, 2), 1) / LEVEL))


@dataclass(frozen=True)
class Comparison:
    p: float | None
    verdict: str
    """Of the first strategy: `better`, `worse`, `tie`, or `too few seeds`."""


def pairwise(losses: Mapping[str, Mapping[int, float]]) -> dict[tuple[str, str], Comparison]:
    """Wilcoxon's signed-rank test on each pair of strategies, paired by seed.

    Holm's correction is over all pairs, because the leader is picked after seeing the results.
    """
    finite = [loss for by_seed in losses.values() for loss in by_seed.values() if loss < math.inf] or [0]
    failed = max(finite) + 2 * (max(finite) - min(finite)) + 1  # further behind than any run with a result
    pairs = list(combinations(losses, 2))
    differences = [
        np.array(
            [min(losses[a][seed], failed) - min(losses[b][seed], failed) for seed in losses[a] if seed in losses[b]]
        )
        for a, b in pairs
    ]
    enough = [len(paired) >= seeds_needed(len(losses)) for paired in differences]
    tests = [_signed_rank(paired) if can else (1.0, False) for paired, can in zip(differences, enough, strict=True)]
    found = {}
    for (a, b), can, (_, ahead), p in zip(pairs, enough, tests, holm([p for p, _ in tests]), strict=True):
        for pair, wins in (((a, b), ahead), ((b, a), not ahead)):
            verdict = "tie" if p > LEVEL else "better" if wins else "worse"
            found[pair] = Comparison(p, verdict) if can else Comparison(None, "too few seeds")
    return found


def _signed_rank(differences: np.ndarray) -> tuple[float, bool]:
    """The two-sided p-value, and whether the differences lean negative."""
    from scipy import stats

    differences = differences[differences != 0]
    if not len(differences):
        return 1.0, False
    p = stats.wilcoxon(differences, method="exact" if len(differences) <= 50 else "asymptotic").pvalue
    return float(p), bool(stats.rankdata(abs(differences)) @ np.sign(differences) < 0)


def friedman(ranks: np.ndarray) -> tuple[np.ndarray, float, float]:
    """From ranks (objectives, strategies): mean ranks with ties shared, Friedman's p, and Nemenyi's difference."""
    from scipy import stats

    objectives, strategies = ranks.shape
    ranks = stats.rankdata(ranks, axis=1)
    if (ranks == ranks[:, :1]).all():
        p = 1.0
    elif strategies == 2:  # Friedman's test is then the sign test
        p = stats.binomtest(int((ranks[:, 0] == 1).sum()), int((ranks[:, 0] != 1.5).sum())).pvalue
    else:
        p = stats.friedmanchisquare(*ranks.T).pvalue
    q = stats.studentized_range.ppf(1 - LEVEL, strategies, np.inf)
    return ranks.mean(axis=0), float(p), float(q * math.sqrt(strategies * (strategies + 1) / (12 * objectives)))
