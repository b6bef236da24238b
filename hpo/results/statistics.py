"""Ranks and significance tests. They take losses: lower is better, and inf is a run with no result."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, permutations

import numpy as np

LEVEL = 0.05
MAX_EXACT_PAIRS = 200
"""With more pairs than this, the signed-rank test uses the normal approximation."""
MAX_EXACT_ARRANGEMENTS = 100_000
"""Friedman's test samples permutations when one more row would make it enumerate more than this."""
PERMUTATIONS = 9_999

Pair = tuple[str, str]
Samples = tuple[np.ndarray, np.ndarray]


def precision(*losses: np.ndarray) -> float:
    """The relative error that rounding alone may have left in these losses. Scores from torch are often float32."""
    values = np.concatenate([part[np.isfinite(part)] for part in losses])
    with np.errstate(over="ignore"):
        single = (values == values.astype(np.float32)).all() and (values != values.round()).any()
    return 2e-7 if single else 1e-12


def differences(a: np.ndarray, b: np.ndarray, relative_error: float) -> Samples:
    """`a - b` and its rounding error. It is 0 where the two differ only by rounding, or neither has a result."""
    size = np.maximum(abs(a), abs(b))
    error = np.where(np.isfinite(size), size, 0) * relative_error
    with np.errstate(invalid="ignore"):
        return np.where(abs(a - b) > error, a - b, 0), error


@np.errstate(over="ignore")
def compare_means(losses: Sequence[np.ndarray]) -> np.ndarray:
    """From each entrant's losses (runs, ...), a matrix (entrants, entrants, ...): 1 if behind, -1 if ahead, else 0.

    The share of runs with no result counts first, so that failing cannot improve a mean.
    """
    missing = np.array([np.isinf(runs).mean(axis=0) for runs in losses])
    means = np.array([np.where(np.isinf(runs), 0, runs / len(runs)).sum(axis=0) for runs in losses])
    by_missing = np.sign(missing[:, None] - missing)
    gaps, _ = differences(means[:, None], means, precision(*losses))
    return np.where(by_missing, by_missing, np.sign(gaps))


def average_ranks(losses: Sequence[np.ndarray]) -> np.ndarray:
    """Ranks (entrants, ...) by `compare_means`. Equal entrants share the average of their places."""
    return (len(losses) + 1 + compare_means(losses).sum(axis=1)) / 2


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def samples_needed(tests: int) -> int:
    """The fewest seeds or objectives at which winning on all of them is significant, as one of this many tests."""
    return math.ceil(math.log2(2 * max(tests, 1) / LEVEL))


def seeds_needed(entrants: int) -> int:
    """`samples_needed` when every entrant is tested against every other."""
    return samples_needed(math.comb(entrants, 2))


@np.errstate(over="ignore")
def signed_rank(a: np.ndarray, b: np.ndarray) -> tuple[float, bool]:
    """Wilcoxon's two-sided test of paired losses, exact also with ties: the p-value, and whether `a` is ahead."""
    gaps, error = differences(a, b, precision(a, b))
    order = np.argsort(abs(gaps))[np.count_nonzero(gaps == 0) :]
    gaps = gaps[order]
    error = error[order]
    if not len(gaps):
        return 1.0, False
    larger = abs(gaps[1:]) > abs(gaps[:-1]) + error[1:] + error[:-1]
    tie_sizes = np.bincount(np.append(0, np.cumsum(larger)))
    ranks = np.repeat(2 * np.cumsum(tie_sizes) - tie_sizes + 1, tie_sizes)  # doubled, so that they are whole numbers
    ahead, behind = int(ranks[gaps < 0].sum()), int(ranks[gaps > 0].sum())
    if len(ranks) > MAX_EXACT_PAIRS:
        return math.erfc(abs(ahead - behind) / math.sqrt(2 * float(ranks @ ranks))), ahead > behind
    # The distribution of the sum of the ranks that get a minus sign, up to the smaller of the two sums.
    chances = np.zeros(min(ahead, behind) + 1)
    chances[0] = 0.5 ** len(ranks)
    for rank in ranks[ranks < len(chances)].tolist():
        chances[rank:] += chances[:-rank]
    return min(2 * float(chances.sum()), 1.0), ahead > behind


@dataclass(frozen=True)
class Comparison:
    p: float | None
    verdict: str
    """Of the first of the two: `better`, `worse`, `tie`, `crashed`, `rival crashed`, or `too few ...`."""


def paired_tests(
    samples: Mapping[Pair, Samples], crashed: Collection[str] = (), unit: str = "seeds"
) -> dict[Pair, Comparison]:
    """The signed-rank test of each pair, in both orders, with Holm's correction over these pairs.

    A crash could explain any verdict but a win for the entrant that crashed, so it takes that verdict's place.
    """
    needed = samples_needed(len(samples))
    tests = {pair: signed_rank(a, b) for pair, (a, b) in samples.items() if len(a) >= needed}
    adjusted = holm([tests[pair][0] if pair in tests else 1.0 for pair in samples])
    found = {}
    for pair, p in zip(samples, adjusted, strict=True):
        winner = None
        if p <= LEVEL:
            _, first_is_ahead = tests[pair]
            winner = pair[0] if first_is_ahead else pair[1]
        for name, rival in (pair, pair[::-1]):
            if name in crashed and name != winner:
                verdict = "crashed"
            elif rival in crashed and rival != winner:
                verdict = "rival crashed"
            elif winner is not None:
                verdict = "better" if name == winner else "worse"
            else:
                verdict = "tie" if pair in tests else f"too few {unit}"
            found[name, rival] = Comparison(p if pair in tests else None, verdict)
    return found


def by_seed(a: Mapping[int, float], b: Mapping[int, float]) -> Samples:
    """Two entrants' losses on the seeds that both ran."""
    seeds = [seed for seed in a if seed in b]
    return np.array([a[seed] for seed in seeds], float), np.array([b[seed] for seed in seeds], float)


def pairwise(losses: Mapping[str, Mapping[int, float]], crashed: Collection[str] = ()) -> dict[Pair, Comparison]:
    """Every entrant against every other, paired by seed.

    The correction is over all pairs, because the leader is picked after seeing the results.
    """
    return paired_tests({(a, b): by_seed(losses[a], losses[b]) for a, b in combinations(losses, 2)}, crashed)


def friedman(ranks: np.ndarray) -> float:
    """Friedman's p-value for average ranks (blocks, entrants), from the permutations of each block's ranks."""
    doubled = np.rint(2 * ranks).astype(int)
    observed = (doubled.sum(axis=0) ** 2).sum()
    statistics, chances = _friedman_distribution(tuple(sorted(map(tuple, np.sort(doubled).tolist()))))
    return min(float(chances[statistics >= observed].sum()), 1.0)


@lru_cache(maxsize=256)
def _friedman_distribution(blocks: tuple[tuple[int, ...], ...]) -> tuple[np.ndarray, np.ndarray]:
    """Values of the sum of squared rank sums when the entrants do not differ, and the chance of each."""
    entrants = len(blocks[0])
    sums = np.array(blocks[:1])
    chances = np.ones(1)
    for block in blocks[1:]:
        if len(sums) * math.factorial(entrants) > MAX_EXACT_ARRANGEMENTS:
            return _sampled_friedman_distribution(np.array(blocks))
        orders = np.array(list(set(permutations(block))))
        # The statistic ignores which entrant has which sum, so sorted sums that are equal are one case.
        grown = np.sort((sums[:, None] + orders).reshape(-1, entrants))
        codes = np.ravel_multi_index(tuple(grown.T), grown.max(axis=0) + 1)
        _, first, case = np.unique(codes, return_index=True, return_inverse=True)
        sums = grown[first]
        chances = np.bincount(case, np.repeat(chances, len(orders))) / len(orders)
    return (sums**2).sum(axis=1), chances


def _sampled_friedman_distribution(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    sums = np.zeros((PERMUTATIONS, blocks.shape[1]), int)
    for block in blocks:
        sums += rng.permuted(np.tile(block, (PERMUTATIONS, 1)), axis=1)
    # The observed arrangement counts as one of the permutations, so the p-value is never 0.
    statistics = np.append((sums**2).sum(axis=1), np.inf)
    return statistics, np.full(len(statistics), 1 / len(statistics))
