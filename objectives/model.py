"""What every kind of fitted model can do. Each kind is one subclass, which holds all that is particular to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from objectives.data.encode import Encoder
from objectives.formats.parts import SavedFields
from searchspaces.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

    from objectives.formats.graph import Graph

Explainer = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], "pl.DataFrame"]
"""From encoded rows, which of their features were missing, their probabilities and their predicted codes, to a
table whose first column is the `explanation`."""


class Model(ABC):
    """A fitted classifier, which needs neither its trainer nor the data."""

    kind: ClassVar[str]
    """Its name in a saved model."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Its weights plus its trees' nodes."""

    @abstractmethod
    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The model as plain values and arrays."""

    @classmethod
    @abstractmethod
    def rebuild(cls, saved: SavedFields, features: int, classes: int) -> Self:
        """The model that `describe` gave. Raises ValueError if it does not fit these features and classes."""

    @abstractmethod
    def add_to(self, graph: "Graph", x: str) -> str:
        """Add the ONNX nodes that classify the value named `x`, and return the name of the probabilities."""

    def explainer(self, encoder: Encoder, classes: Sequence[str]) -> Explainer:
        raise UsageError(
            "This model has no tree to explain its rows by. "
            "Explanations come with tree, forest, boosting, hadt and cnn-dt."
        )
