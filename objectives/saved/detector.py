"""A trained model with its preprocessing, which labels raw rows."""

import json
import math
import os
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from objectives.data.columns import Column
from objectives.data.encode import Encoder, Recipe
from objectives.saved import archive, parts
from objectives.saved.archive import require
from objectives.saved.explain import Explainer
from objectives.table import Model
from searchspaces.errors import UsageError, optional_module

if TYPE_CHECKING:
    import polars as pl

_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, MemoryError)


@dataclass(frozen=True, eq=False)
class Detector:
    """Each method's `data` is a file, a folder of files, a DataFrame or a 2-D array, of raw rows.

    Results have one row for each of those, in order.
    """

    model: Model = field(repr=False)
    encoder: Encoder = field(repr=False)
    classes: list[str]
    header: list[str] = field(repr=False)
    """The training table's columns, which name those of a table that has no header."""
    target: str
    notes: list[str] = field(repr=False)
    """How the training table was cleaned and split."""

    def predict(self, data: Any) -> np.ndarray:
        """The name of each row's most probable class."""
        codes = [self.model.predict(x).argmax(axis=1) for x, _ in self._batches(data)]
        return np.array(self.classes, object)[np.concatenate([np.empty(0, np.intp), *codes])]

    def predict_proba(self, data: Any) -> np.ndarray:
        """Probabilities (rows, classes), in the order of `classes`."""
        found = (self.model.predict(x) for x, _ in self._batches(data))
        return np.concatenate([np.empty((0, len(self.classes))), *found])

    def explain(self, data: Any) -> list[str]:
        """Each row's decision path, if the model has a tree."""
        paths = self._explainer.paths
        return [path for x, missing in self._batches(data) for path in paths(x, missing, self.model.predict(x))]

    def encode(self, data: Any) -> np.ndarray:
        """The float32 rows (rows, features) that the model and its ONNX graph read."""
        empty = np.empty((0, len(self.encoder.features)), np.float32)
        return np.concatenate([empty, *(x for x, _ in self._batches(data))])

    def tables(self, data: Any, explain: bool = False, remarks: Counter[str] | None = None) -> Iterator["pl.DataFrame"]:
        """The results in batches: `prediction`, each class's probability, and with `explain` the `explanation`.

        The first has no rows. `remarks` counts skipped lines, missing numbers and unknown categories.
        """
        import polars as pl

        explainer = self._explainer if explain else None
        names = {f"probability_{name}": pl.Float32 for name in self.classes}
        yield pl.DataFrame(schema={"prediction": pl.String, **names, **({"explanation": pl.String} if explain else {})})
        for x, missing in self._batches(data, remarks):
            found = self.model.predict(x)
            columns = [pl.Series("prediction", self.classes).gather(found.argmax(axis=1))]
            columns += map(pl.Series, names, found.T.astype(np.float32))
            if explainer:
                columns.append(pl.Series("explanation", explainer.paths(x, missing, found)))
            yield pl.DataFrame(columns)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Writes a graph from `features`, as `encode` gives them, to `probabilities`."""
        onnx = optional_module("onnx", "onnx")
        from objectives.saved.graph import to_graph

        graph = to_graph(self.model, len(self.encoder.features), len(self.classes))
        described = {"classes": self.classes, "encoder": self.encoder.to_dict()}
        onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in described.items()})
        Path(path).expanduser().write_bytes(graph.SerializeToString())

    def save(self, folder: Path) -> None:
        about = {name: getattr(self, name) for name in ("classes", "header", "target", "notes")}
        archive.write(folder, {**about, "model": parts.describe(self.model), "encoder": self.encoder.to_dict()})

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.model, self.encoder, self.classes)

    def _batches(self, data: Any, remarks: Counter[str] | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Encoded rows, and which of their features (rows, features) stand for a missing number."""
        from objectives.data.stream import batches  # Loads Polars, which saving does not need.

        remarks = Counter() if remarks is None else remarks
        for columns, rows in batches(self.encoder, data, self.header, self.target, remarks):
            yield self.encoder.transform(columns, rows), _missing(self.encoder, columns, rows)


def _missing(encoder: Encoder, columns: Mapping[str, Column], rows: np.ndarray) -> np.ndarray:
    missing = np.zeros((len(encoder.features), len(rows)), bool)
    for out, feature in zip(missing, encoder.features, strict=True):
        if feature.kind == "number":
            np.isnan(feature.cells(columns, rows), out=out)
    return missing.T


def load(folder: str | os.PathLike[str]) -> Detector:
    """The model that was saved in `folder`. Nothing in the folder is run or imported."""
    try:
        saved = archive.read(Path(folder))
        encoder = _checked(Encoder.from_dict(saved["encoder"]))
        classes, header, notes = (_texts(saved[name]) for name in ("classes", "header", "notes"))
        require(len(set(classes)) == len(classes) > 1, "the classes are not two or more different names")
        require(saved["target"] in header, "the target is not in the header")
        model = parts.rebuild(saved["model"], len(encoder.features), len(classes))
    except UsageError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"The model in {folder} is damaged: {cause}. Copy the whole folder again.") from error
    return Detector(model, encoder, classes, header, saved["target"], notes)


def _texts(saved: Any) -> list[str]:
    require(isinstance(saved, list) and all(isinstance(text, str) for text in saved), "a list of names is not text")
    return saved


def _checked(encoder: Encoder) -> Encoder:
    require(encoder.recipe in get_args(Recipe) and encoder.features, "the encoder has no recipe or no features")
    numeric = encoder.inputs()
    for feature in encoder.features:
        is_number, fault = feature.kind == "number", f"the feature {feature.name!r} is inconsistent"
        _texts([feature.name, *_texts(feature.columns), *_texts(feature.categories)])
        require(feature.kind in ("number", "flag", "code") and 1 <= len(feature.columns) <= 1 + is_number, fault)
        require(all(numeric[name] == is_number for name in feature.columns), fault)
        numbers = feature.shift, feature.unit, feature.fill, feature.center, feature.scale
        require(all(map(math.isfinite, numbers)) and feature.unit > 0 and feature.scale > 0, fault)
    return encoder
