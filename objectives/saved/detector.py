"""A trained model with its preprocessing, which labels raw rows."""

import json
import math
import os
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from objectives.data.columns import Column
from objectives.data.encode import Encoder, Recipe
from objectives.formats import archive
from objectives.formats.archive import require
from objectives.metrics import decide
from objectives.model import Explainer, Model
from searchspaces.errors import UsageError, optional_module

if TYPE_CHECKING:
    import polars as pl

KINDS = {
    "network": "objectives.neural.model:NetworkModel",
    "forest": "objectives.trees.forest:ForestModel",
    "boosted": "objectives.trees.boosted:BoostedModel",
    "cnn-dt": "objectives.cnn_dt.model:CnnDtModel",
    "hadt": "objectives.hadt.model:HadtModel",
    "estimator": "objectives.estimators.model:EstimatorModel",
}
"""The class of each `Model.kind`. Only the one that a saved model needs is imported."""
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, MemoryError)


@dataclass(frozen=True, eq=False)
class Detector:
    """A trained classifier with its preprocessing, as `hpo.load_model` returns it.

    Each method takes raw rows, with the training table's columns, and gives one result for each row, in order.

    Attributes:
        classes: The names of the classes.
        header: The training table's columns. They name the columns of a table that has no header.
        target: The name of the label column.
        notes: How the training table was cleaned and split.
        normal: The class that is not an attack, if the model records one.
        threshold: If set, a row is an attack when the attack classes' probabilities add up to more than this.

    Example:
        >>> import hpo, tempfile
        >>> table = {"bytes": [row % 50 for row in range(1000)], "label": (["normal"] * 25 + ["dos"] * 25) * 20}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     run = hpo.optimize(hpo.load_objective("tree", data=table), trials=1, out=folder)
        ...     model = hpo.load_model(folder)
        >>> model.classes
        ['normal', 'dos']
        >>> model.predict({"bytes": [3, 40]}).tolist()
        ['normal', 'dos']
        >>> model.predict_proba({"bytes": [3]}).tolist()
        [[1.0, 0.0]]
        >>> model.explain({"bytes": [40]})
        ['bytes > 24.5 -> dos (100.0%)']
    """

    model: Model = field(repr=False)
    encoder: Encoder = field(repr=False)
    classes: list[str]
    header: list[str] = field(repr=False)
    target: str
    notes: list[str] = field(repr=False)
    normal: str | None = None
    threshold: float | None = None

    def predict(self, data: Any, *, encoding: str | None = None) -> np.ndarray:
        """Label rows.

        Args:
            data: A file, a folder of files, a DataFrame or a 2-D array.
            encoding: The encoding of a text file, such as "cp1251".

        Returns:
            The name of each row's class: by the `threshold` if there is one, and else the most probable.
        """
        codes = [decide(self.model.predict(x), self.threshold) for x, _ in self._batches(data, encoding)]
        return np.array(self.classes, object)[np.concatenate([np.empty(0, np.intp), *codes])]

    def predict_proba(self, data: Any, *, encoding: str | None = None) -> np.ndarray:
        """Estimate each class's probability.

        Args:
            data: A file, a folder of files, a DataFrame or a 2-D array.
            encoding: The encoding of a text file.

        Returns:
            An array (rows, classes), in the order of `classes`.
        """
        found = (self.model.predict(x) for x, _ in self._batches(data, encoding))
        return np.concatenate([np.empty((0, len(self.classes))), *found])

    def explain(self, data: Any, *, encoding: str | None = None) -> list[str]:
        """Explain each row's prediction.

        Args:
            data: A file, a folder of files, a DataFrame or a 2-D array.
            encoding: The encoding of a text file.

        Returns:
            Each row's decision path if the model has one tree, and its columns' largest contributions if it has more.

        Raises:
            UsageError: If the model has no tree.
        """
        return [
            text
            for table in self.tables(data, explain=True, encoding=encoding)
            for text in table["explanation"].to_list()
        ]

    def encode(self, data: Any, *, encoding: str | None = None) -> np.ndarray:
        """Apply only the preprocessing.

        Args:
            data: A file, a folder of files, a DataFrame or a 2-D array.
            encoding: The encoding of a text file.

        Returns:
            The float32 array (rows, features) that the model and its ONNX graph read.
        """
        empty = np.empty((0, len(self.encoder.features)), np.float32)
        return np.concatenate([empty, *(x for x, _ in self._batches(data, encoding))])

    def tables(
        self, data: Any, explain: bool = False, remarks: Counter[str] | None = None, *, encoding: str | None = None
    ) -> Iterator["pl.DataFrame"]:
        """Label rows in batches, in bounded memory.

        Args:
            data: A file, a folder of files, a DataFrame or a 2-D array.
            explain: Whether to add the column `explanation`. For a model of several trees, it is followed by the `base`
                and every column's contribution.
            remarks: A counter, to which the skipped lines, missing numbers and unknown categories are added.
            encoding: The encoding of a text file.

        Yields:
            Polars DataFrames with the `prediction` and each class's probability. The first has no rows.
        """
        import polars as pl

        empty = np.empty((0, len(self.encoder.features)), np.float32)
        for x, missing in chain([(empty, empty.astype(bool))], self._batches(data, encoding, remarks)):
            found = self.model.predict(x)
            codes = decide(found, self.threshold)
            columns = [pl.Series("prediction", self.classes).gather(codes)]
            columns += map(pl.Series, [f"probability_{name}" for name in self.classes], found.T.astype(np.float32))
            if explain:
                columns += self._explainer(x, missing, found, codes).get_columns()
            yield pl.DataFrame(columns)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX graph from `features`, as `encode` gives them, to `probabilities`.

        A model with a `threshold` has a second output, `prediction`: each row's position in `classes`.

        Args:
            path: The file to write.
        """
        optional_module("onnx", "onnx")
        from objectives.formats.graph import INPUT, Graph

        graph = Graph(len(self.encoder.features), len(self.classes))
        probabilities = self.model.add_to(graph, INPUT)
        prediction = None if self.threshold is None else graph.decide(probabilities, self.threshold)
        described = {"classes": self.classes, "encoder": self.encoder.to_dict(), "threshold": self.threshold}
        metadata = {name: json.dumps(value) for name, value in described.items()}
        Path(path).expanduser().write_bytes(graph.finish(probabilities, prediction, metadata).SerializeToString())

    @cached_property
    def _explainer(self) -> Explainer:
        return self.model.explainer(self.encoder, self.classes)

    def _batches(
        self, data: Any, encoding: str | None, remarks: Counter[str] | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Encoded rows, and which of their features (rows, features) stand for a missing number."""
        from objectives.data.stream import batches  # loads Polars

        remarks = Counter() if remarks is None else remarks
        for columns, rows in batches(self.encoder, data, self.header, self.target, remarks, encoding):
            yield self.encoder.transform(columns, rows), _missing(self.encoder, columns, rows)


def _missing(encoder: Encoder, columns: Mapping[str, Column], rows: np.ndarray) -> np.ndarray:
    missing = np.zeros((len(encoder.features), len(rows)), bool)
    for out, feature in zip(missing, encoder.features, strict=True):
        if feature.kind == "number":
            np.isnan(feature.cells(columns, rows), out=out)
    return missing.T


def load(folder: str | os.PathLike[str]) -> Detector:
    """The model that was saved in `folder`. Nothing in the folder is run."""
    try:
        saved = archive.read(Path(folder))
        encoder = _checked(Encoder.from_dict(saved["encoder"]))
        classes, header, notes = (_texts(saved[name]) for name in ("classes", "header", "notes"))
        require(len(set(classes)) == len(classes) > 1, "the classes are not two or more different names")
        require(saved["target"] in header, "the target is not in the header")
        kind = saved["model"]["kind"]
        threshold = saved.get("threshold")
        require(kind in KINDS, f"{kind!r} is no kind of model")
        require(threshold is None or math.isfinite(threshold), "the threshold is not a number")
        model = resolve_name(KINDS[kind]).rebuild(saved["model"], len(encoder.features), len(classes))
    except UsageError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"The model in {folder} is damaged: {cause}. Copy the whole folder again.") from error
    return Detector(model, encoder, classes, header, saved["target"], notes, saved.get("normal"), threshold)


def _texts(saved: Any) -> list[str]:
    require(isinstance(saved, list) and all(isinstance(text, str) for text in saved), "a list of names is not text")
    return saved


def _checked(encoder: Encoder) -> Encoder:
    require(encoder.recipe in get_args(Recipe) and encoder.features, "the encoder has no recipe or no features")
    numeric = encoder.inputs()
    for feature in encoder.features:
        is_number = feature.kind == "number"
        message = f"the feature {feature.name!r} is inconsistent"
        _texts([feature.name, *_texts(feature.columns), *_texts(feature.categories)])
        most_columns = 2 if is_number else 1
        require(feature.kind in ("number", "flag", "code") and 1 <= len(feature.columns) <= most_columns, message)
        require(all(numeric[name] == is_number for name in feature.columns), message)
        numbers = feature.shift, feature.unit, feature.fill, feature.center, feature.scale
        require(all(map(math.isfinite, numbers)) and feature.unit > 0 and feature.scale > 0, message)
    return encoder
