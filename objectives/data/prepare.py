"""Training arrays for a table: made once, then opened from the cache as memory maps."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from objectives.data import cache, limits
from objectives.data.columns import category_key
from objectives.data.declarations import layouts
from objectives.data.encode import Encoder, Recipe
from objectives.data.fit import fit
from objectives.data.labels import class_order
from objectives.data.locate import Sources, locate
from objectives.data.names import name_key, short_list
from objectives.data.options import DataOptions
from objectives.data.split import Division, divide
from objectives.data.table import CleanTable
from searchspaces.errors import UsageError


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
    """What a model chooses from, in the order of `y`'s codes."""
    normal: str | None
    """The class that is not an attack, if that is known. It is `classes[0]`."""
    unseen_classes: list[str]
    """Classes that only test rows have. Their codes follow those of `classes`."""
    encoder: Encoder
    kind: str
    """It is "official" if the test rows are a file of their own, and else "random", "pooled", "group" or "time"."""
    header: list[str]
    """The table's own columns, in order, `target` included."""
    target: str
    fingerprint: str
    rows_id: str
    """Equal for splits that validate and test on the same rows, whatever their recipes."""
    seed: int
    """What the split was drawn with."""
    notes: list[str]
    folds: list["Splits"] = field(default_factory=list)
    """Empty, unless trials are cross-validated. Then `train` and `validation` are those of the last fold."""
    whole: "Splits | None" = None
    """With folds, the splits whose `train` holds the rows of all folds, for training the winner again."""
    redraw: Callable[[int], "Splits"] | None = None
    """With `split_seed="run"`, gives the splits of another seed."""

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.encoder.features]

    @property
    def categorical(self) -> list[bool]:
        return [feature.kind != "number" for feature in self.encoder.features]

    def for_run(self, run_seed: int) -> "Splits":
        """The splits of a run. They are these very ones, unless `split_seed` is "run"."""
        if self.redraw is None or run_seed == self.seed:
            return self
        return replace(self.redraw(run_seed), fingerprint=self.fingerprint, rows_id=self.rows_id, redraw=self.redraw)

    def require_normal(self, purpose: str) -> None:
        """Raises unless the normal class is known. `purpose` names what needs it."""
        if self.normal is None:
            raise UsageError(
                f"{purpose} needs to know which class is not an attack, and neither the names nor the shares of "
                f"{short_list(map(repr, self.classes))} tell. Name it: --set normal=NAME, or normal= in Python."
            )


def prepare(options: DataOptions, recipe: Recipe = "one-hot") -> Splits:
    """The options' table, cleaned, split and encoded by `recipe`."""
    sources = locate(options)
    options = _without_tables(options)
    name = cache.text_hash(
        [[_content_hash(item) for item in side] for side in (sources.train, sources.validation, sources.test)],
        [options, recipe],
        # Arrays that other code or other declarations made are never reused.
        [layouts(), *map(cache.file_hash, sorted(Path(__file__).parent.glob("*.py")))],
    )
    if options.split_seed != "run":
        return _cached(name, partial(_clean, sources, options), options, recipe, sources.notes, options.split_seed)
    redraw = partial(_cached, name, _clean(sources, options), options, recipe, sources.notes)
    return replace(redraw(0), redraw=redraw)


def _without_tables(options: DataOptions) -> DataOptions:
    """A copy that has only the settings, and so is small enough to hash and to send to a worker."""
    given = {option.name: getattr(options, option.name) for option in fields(DataOptions)}
    given.update(data="", validation_data=None, test_data=None)
    given.update(target=options.target if isinstance(options.target, str) else None)
    return DataOptions(**given)


def _clean(sources: Sources, options: DataOptions) -> CleanTable:
    from objectives.data.clean import clean  # Loads Polars, which opening the cache does not need.

    return clean(sources, options)


def _content_hash(item: Any) -> str:
    if isinstance(item, Path):
        return cache.file_hash(item)
    from objectives.data.frames import as_frame

    frame = as_frame(item)
    rows = xxhash.xxh3_128_hexdigest(frame.hash_rows().to_numpy().data)
    return cache.text_hash(isinstance(item, tuple), list(frame.schema.items()), rows)


def _cached(
    name: str,
    table: CleanTable | Callable[[], CleanTable],
    options: DataOptions,
    recipe: Recipe,
    notes: tuple[str, ...],
    seed: int,
) -> Splits:
    """The splits that `seed` draws. `table` may be a function, which is called only if they are not in the cache."""

    def write(draft: Path) -> None:
        _write(draft, table() if callable(table) else table, options, recipe, seed)

    while True:
        folder = cache.cached_folder(cache.text_hash(name, seed), write)
        try:
            return _open(folder, notes)
        except (OSError, ValueError, EOFError) as error:
            if folder.exists():  # Otherwise another process has just evicted it.
                raise UsageError(f"The cached arrays in {folder} are damaged ({error}). Delete that folder.") from error


def _open(folder: Path, notes: tuple[str, ...]) -> Splits:
    def part(name: str) -> Split:
        x = np.load(folder / f"{name}_x.npy", mmap_mode="r")
        y = np.load(folder / f"{name}_y.npy", mmap_mode="r")
        return Split(x, y)

    saved = json.loads((folder / "table.json").read_text(encoding="utf-8"))
    saved |= {"encoder": Encoder.from_dict(saved["encoder"]), "notes": [*notes, *saved["notes"]], "test": part("test")}
    count = saved.pop("folds")
    folds = [Splits(part(f"train{number}"), part(f"validation{number}"), **saved) for number in range(count)]
    if count == 1:
        return folds[0]
    return replace(folds[-1], folds=folds, whole=replace(folds[-1], train=part("whole")))


def _write(folder: Path, table: CleanTable, options: DataOptions, recipe: Recipe, seed: int) -> None:
    labels = table.labels.values
    names = table.labels.categories or ()
    division = divide(table, options, seed)
    encoder, notes = fit(table.columns, labels, division.train, recipe, table.layout, options.selection)
    encoder = replace(encoder, word_columns=table.word_columns, code_page=table.code_page)
    parts = {"test": division.test}
    if len(division.folds) > 1:
        parts["whole"] = division.train
    for number, (train, validation) in enumerate(division.folds):
        parts |= {f"train{number}": train, f"validation{number}": validation}
    limits.check("The encoded table", sum(map(len, parts.values())) * len(encoder.features), "cells")

    # Test-only classes come last and stay out of `classes`, or they would change the models' size.
    validating = np.concatenate([validation for _, validation in division.folds])
    seen = np.flatnonzero(np.bincount(labels[np.r_[division.train, validating]]))
    unseen = np.setdiff1d(np.flatnonzero(np.bincount(labels[division.test])), seen)
    codes = np.zeros(len(names), np.int32)
    codes[np.r_[seen, unseen]] = np.arange(len(seen) + len(unseen))
    if len(unseen):
        notes.append(f"Only test rows have the classes {short_list(names[code] for code in unseen)}.")
    for name, rows in parts.items():
        np.save(folder / f"{name}_y.npy", codes[labels[rows]])
        with (folder / f"{name}_x.npy").open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), len(encoder.features))}
            np.lib.format.write_array_header_1_0(file, header)
            for block in encoder.blocks(table.columns, rows):
                file.write(np.ascontiguousarray(block, "<f4").data)
    classes = [names[code] for code in seen]
    rows_id = cache.text_hash(
        table.fingerprint(),
        [xxhash.xxh3_128_hexdigest(rows.astype(np.int64).data) for rows in (validating, division.test)],
        options.split_seed == "run",
    )
    target = f"Target: {table.target}, with the classes {short_list(classes, 10)}."
    saved = {
        "classes": classes,
        "normal": table.normal if table.normal in classes else None,
        "unseen_classes": [names[code] for code in unseen],
        "encoder": encoder.to_dict(),
        "kind": division.kind,
        "header": table.header,
        "target": table.target,
        "fingerprint": _fingerprint(table, division, encoder, options),
        "rows_id": rows_id,
        "seed": seed,
        "folds": len(division.folds),
        "notes": [*division.notes, target, *table.notes, *notes],
    }
    (folder / "table.json").write_text(json.dumps(saved), encoding="utf-8")


def _fingerprint(table: CleanTable, division: Division, encoder: Encoder, options: DataOptions) -> str:
    """Stored studies hold this hash, so it must stay the same for as long as the arrays do."""
    caps = [options.rows, options.validation_rows]
    pooled = options.split == "pooled"
    settings = [encoder.recipe, pooled, division.duplicates, options.selection, options.split_seed, *caps]
    order = [
        (name_key(feature.columns[0]), list(map(category_key, feature.categories))) for feature in encoder.features
    ]
    classes = table.labels.categories or ()
    optional = {
        "normal": table.normal if classes[0] != min(classes, key=class_order) else None,
        "validation": table.validation,
        "folds": len(division.folds) - 1,
        "groups": table.groups is not None and xxhash.xxh3_128_hexdigest(table.groups.data),
        "times": table.times is not None and xxhash.xxh3_128_hexdigest(table.times.data),
    }
    in_use = [(name, value) for name, value in optional.items() if value]
    return cache.text_hash(table.fingerprint(ordered=True), settings, order, *in_use)
