"""Fits an encoder on training rows, and on no others."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from objectives.data.columns import Column, category_key
from objectives.data.declarations import Layout
from objectives.data.encode import Encoder, Feature, Recipe
from objectives.data.names import Names, short_list
from searchspaces.errors import UsageError

HEAVY_TAIL = 2.0
"""Columns more skewed than this are log-scaled."""
MOST_FLAGS = 100
"""One-hot features a column, for its most frequent categories."""
MOST_CORRELATED = {"gentle": 0.999, "paper": 0.95}
"""By the option `selection`."""
MOST_FEATURES = 100


def fit(
    columns: Mapping[str, Column],
    labels: np.ndarray,
    rows: np.ndarray,
    recipe: Recipe,
    layout: Layout | None,
    selection: str,
) -> tuple[Encoder, list[str]]:
    """An encoder for the training `rows`, and notes on the features that it leaves out.

    The filters by correlation and chi-square were made for the intrusion sets' many redundant counters.
    They can discard what matters in another table, so they run only where there is a `layout`.
    """
    sources = {name: [name] for name in columns}
    if layout and recipe == "one-hot":
        numeric = Names(name for name, column in columns.items() if column.categories is None)
        sums = {name: [numeric.find(term) or "" for term in terms] for name, terms in layout.sums.items()}
        sources = sources | {name: terms for name, terms in sums.items() if all(terms) and name not in columns}
    fitted: list[tuple[Feature, float, float]] = []
    for name, terms in sources.items():
        feature = Feature(name=name, kind="number", columns=terms)
        if categories := columns[terms[0]].categories:
            fitted += _fit_categories(feature, categories, feature.cells(columns, rows), recipe)
        else:
            fitted.append(_fit_number(feature, feature.cells(columns, rows), recipe))
    varied = [(feature, low, high) for feature, low, high in fitted if low < high]
    if not varied:
        raise UsageError(
            "No column is left to learn from: each is constant or was dropped. "
            "`hpo data inspect` gives the reasons, and the option keep restores a column."
        )
    if recipe != "one-hot":
        return Encoder(recipe, [feature for feature, _, _ in fitted]), []

    constant = [feature.columns[0] for feature, low, high in fitted if low == high]
    notes = [f"Dropped {short_list(constant)}: constant in the training rows."] if constant else []
    encoder = Encoder(recipe, [feature for feature, _, _ in varied])
    flagged = [feature.columns[0] for feature in encoder.features if feature.kind == "flag"]
    if crowded := [name for name in dict.fromkeys(flagged) if flagged.count(name) == MOST_FLAGS]:
        notes.append(f"Only the {MOST_FLAGS} most frequent categories of {short_list(crowded)} are told apart.")
    if layout:
        encoder, left_out = _select_features(
            encoder, np.array([ends for _, *ends in varied]), columns, labels, rows, selection
        )
        notes += left_out
    return encoder, notes


def _fit_number(feature: Feature, cells: np.ndarray, recipe: Recipe) -> tuple[Feature, float, float]:
    """The fitted feature, with its least and greatest `value`."""
    known = cells[~np.isnan(cells)] if np.isnan(cells.min()) else cells
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    if low == high:
        return replace(feature, shift=low), 0.0, 0.0
    # The shift keeps float32 from losing small differences between large numbers.
    shift = min(max(0.0, low), high) if high - low < min(abs(low), abs(high)) else 0.0
    sample = np.r_[known[:: len(known) // 20_000 + 1], low, high] if len(known) > 20_000 else known
    sample = sample.astype(np.float64) - shift
    deviations = (sample - sample.mean()) / (high - low)
    squares = deviations * deviations
    skewness = float(np.mean(squares * deviations) / np.mean(squares) ** 1.5)
    log = abs(skewness) > HEAVY_TAIL
    # The logarithm bends at one unit, so a column of tiny numbers needs a tiny unit.
    typical = float(np.median(np.abs(sample[sample != 0]))) if log else high - low
    unit = typical if typical < 0.01 or (not log and typical > 1e12) else 1.0
    feature = replace(feature, shift=shift, unit=unit, log=log, skewness=skewness)
    low, fill, high = map(float, feature.compress(np.array([low, np.median(sample) + shift, high])))
    if recipe == "unit":
        return replace(feature, fill=fill, center=low, scale=high - low or 1.0), low, high
    total = square = 0.0
    for start in range(0, len(known), 2**15):  # Missing cells count as `fill`, so add nothing to either sum.
        block = feature.compress(known[start : start + 2**15]).astype(np.float64) - fill
        total += float(block.sum())
        square += float(np.einsum("i,i", block, block))
    mean = total / len(cells)
    deviation = max(square / len(cells) - mean**2, 0.0) ** 0.5
    return replace(feature, fill=fill, center=fill + mean, scale=deviation or 1.0), low, high


def _fit_categories(
    feature: Feature, categories: tuple[str, ...], cells: np.ndarray, recipe: Recipe
) -> Iterator[tuple[Feature, float, float]]:
    """Yield the fitted features of a column of categories, each with its least and greatest `value`."""
    counts = np.bincount(cells)
    ranked = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], category_key(categories[code])))
    shares = {categories[code]: int(counts[code]) / len(cells) for code in ranked}
    if recipe == "one-hot":
        for category, share in list(shares.items())[:MOST_FLAGS]:
            flag = replace(feature, name=f"{feature.name}={category}", kind="flag", categories=[category])
            yield replace(flag, center=share, scale=(share * (1 - share)) ** 0.5 or 1.0), float(share == 1), 1.0
    elif recipe == "unit":
        known = [category for category in shares if category]
        yield replace(feature, kind="code", categories=known, scale=max(len(known) - 1, 1)), 0, len(shares) - 1
    else:
        codes = np.arange(len(shares))
        weights = list(shares.values())
        mean = float(np.average(codes, weights=weights))
        scale = float(np.average((codes - mean) ** 2, weights=weights)) ** 0.5 or 1.0
        yield replace(feature, kind="code", categories=list(shares), center=mean, scale=scale), 0, len(shares) - 1


def _select_features(
    encoder: Encoder,
    ends: np.ndarray,
    columns: Mapping[str, Column],
    labels: np.ndarray,
    rows: np.ndarray,
    selection: str,
) -> tuple[Encoder, list[str]]:
    """Drop the later of each highly correlated pair, then keep the best by chi-square on [0, 1] values.

    Chi-square sees only a shift of the mean, so it ranks useful numbers below rare flags. `gentle` puts numbers first.
    """
    features = encoder.features
    limit = MOST_CORRELATED[selection]
    _, classes, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
    products = np.zeros((len(features),) * 2)
    sums = np.zeros((len(counts), len(features)))
    done = 0
    for block in encoder.blocks(columns, rows):
        products += block.T @ block
        sums += (classes[done : done + len(block)] == np.arange(len(counts))[:, None]).astype(np.float32) @ block
        done += len(block)
    correlation = np.abs(products) / len(rows)
    kept: list[int] = []
    for index in range(len(features)):
        if not (correlation[index, kept] > limit).any():
            kept.append(index)

    center, scale = np.array([(feature.center, feature.scale) for feature in features]).T
    observed = (sums * scale + np.outer(counts, center - ends[:, 0])) / (ends[:, 1] - ends[:, 0])
    expected = np.outer(counts / len(rows), observed.sum(axis=0))
    chi_square = ((observed - expected) ** 2 / expected).sum(axis=0)
    last = [selection == "gentle" and feature.kind == "flag" for feature in features]
    best = sorted(sorted(kept, key=lambda index: (last[index], -chi_square[index]))[:MOST_FEATURES])
    reasons = {
        f"correlated above {limit} with another": len(features) - len(kept),
        "weakest by chi-square": len(kept) - len(best),
    }
    dropped = " and ".join(f"{count} {reason}" for reason, count in reasons.items() if count)
    note = f"Kept {len(best)} of {len(features)} features, without {dropped}."
    return Encoder(encoder.recipe, [features[index] for index in best]), [note] if dropped else []
