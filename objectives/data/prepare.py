"""Training arrays for a table: made once, then opened from the cache as memory maps."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from objectives.data import cache, limits
from objectives.data.columns import fold, row_hashes
from objectives.data.declarations import layouts
from objectives.data.encode import Encoder, Recipe
from objectives.data.fit import fit
from objectives.data.locate import Sources, locate
from objectives.data.names import key, some
from objectives.data.options import DataOptions
from objectives.data.split import divide
from searchspaces.errors import UsageError

SIDES = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Split:
    x: np.ndarray
    """float32 (rows, features), C-contiguous and read-only."""
    y: np.ndarray
    """int32 (rows,)."""


@dataclass(frozen=True, eq=False)
class Splits:
    train: Split
    validation: Split
    test: Split
    classes: list[str]
    """What a model chooses from, in the order of `y`'s codes. Normal traffic comes first."""
    unseen_classes: list[str]
    """Classes that only test rows have. Their codes follow those of `classes`."""
    encoder: Encoder
    kind: str
    """It is "official" if the test rows are a file of their own, and else "random" or "pooled"."""
    header: list[str]
    """The table's own columns, in order, `target` included."""
    target: str
    fingerprint: str
    notes: list[str]

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.encoder.features]

    @property
    def categorical(self) -> list[bool]:
        return [feature.kind != "number" for feature in self.encoder.features]


def prepare(options: DataOptions, recipe: Recipe = "one-hot") -> Splits:
    sources = locate(options)
    target = options.target if isinstance(options.target, str) else None
    name = cache.text_hash(
        [[_content_hash(item) for item in side] for side in (sources.train, sources.test)],
        [target, options.drop, options.keep, options.task, _settings(options, recipe)],
        # Arrays that other code or other declarations made are never reused.
        [layouts(), *map(cache.file_hash, sorted(Path(__file__).parent.glob("*.py")))],
    )
    folder = cache.entry(name, lambda draft: _write(draft, sources, options, recipe))
    try:
        saved = json.loads((folder / "table.json").read_text(encoding="utf-8"))
        train, validation, test = (
            Split(*(np.load(folder / f"{side}_{name}.npy", mmap_mode="r") for name in "xy")) for side in SIDES
        )
    except (OSError, ValueError, EOFError) as error:
        raise UsageError(f"The cached arrays in {folder} are damaged ({error}). Delete that folder.") from error
    saved |= {"encoder": Encoder.from_dict(saved["encoder"]), "notes": [*sources.notes, *saved["notes"]]}
    return Splits(train, validation, test, **saved)


def _settings(options: DataOptions, recipe: Recipe) -> list[object]:
    """The options that act on a table once it is clean."""
    caps = [options.rows, options.validation_rows]
    return [recipe, options.split == "pooled", options.duplicates, options.selection, options.split_seed, *caps]


def _content_hash(item: Any) -> str:
    if isinstance(item, Path):
        return cache.file_hash(item)
    from objectives.data.read import as_frame

    frame = as_frame(item)
    rows = xxhash.xxh3_128_hexdigest(frame.hash_rows().to_numpy().data)
    return cache.text_hash(isinstance(item, tuple), list(frame.schema.items()), rows)


def _write(folder: Path, sources: Sources, options: DataOptions, recipe: Recipe) -> None:
    from objectives.data.clean import clean  # Loads Polars, which opening the cache does not need.

    table = clean(sources, options)
    labels, names = table.labels.values, table.labels.categories or ()
    if problem := table.problem(pooled=options.split == "pooled"):
        raise UsageError(problem)
    division = divide(row_hashes(table.columns.values(), len(labels)), labels, table.training, options)
    encoder, notes = fit(table.columns, labels, division.train, recipe, table.layout, options.selection)
    rows = {side: getattr(division, side) for side in SIDES}
    limits.check("The encoded table", sum(map(len, rows.values())) * len(encoder.features), "cells")

    # Test-only classes come last and stay out of `classes`, or they would change the models' size.
    seen = np.flatnonzero(np.bincount(labels[np.r_[division.train, division.validation]]))
    unseen = np.setdiff1d(np.flatnonzero(np.bincount(labels[division.test])), seen)
    codes = np.zeros(len(names), np.int32)
    codes[np.r_[seen, unseen]] = np.arange(len(seen) + len(unseen))
    if len(unseen):
        notes.append(f"Only test rows have the classes {some(names[code] for code in unseen)}.")
    for side in SIDES:
        np.save(folder / f"{side}_y.npy", codes[labels[rows[side]]])
        with (folder / f"{side}_x.npy").open("wb") as file:
            header = {
                "descr": "<f4",
                "fortran_order": False,
                "shape": (len(rows[side]), len(encoder.features)),
            }
            np.lib.format.write_array_header_1_0(file, header)
            for block in encoder.blocks(table.columns, rows[side]):
                file.write(np.ascontiguousarray(block, "<f4").data)
    order = [(key(feature.columns[0]), list(map(fold, feature.categories))) for feature in encoder.features]
    target = f"Target: {table.target}, with the classes {some((names[code] for code in seen), 10)}."
    saved = {
        "classes": [names[code] for code in seen],
        "unseen_classes": [names[code] for code in unseen],
        "encoder": encoder.to_dict(),
        "kind": division.kind,
        "header": table.header,
        "target": table.target,
        "fingerprint": cache.text_hash(table.fingerprint(ordered=True), _settings(options, recipe), order),
        "notes": [*division.notes, target, *table.notes, *notes],
    }
    (folder / "table.json").write_text(json.dumps(saved), encoding="utf-8")
