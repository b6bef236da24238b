"""A fitted scikit-learn classifier that has no form as plain arrays."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import cloudpickle
import numpy as np

from objectives.formats.archive import require
from objectives.formats.parts import SavedFields
from objectives.model import Model
from objectives.untuned import class_probabilities
from searchspaces.errors import UsageError

if TYPE_CHECKING:
    from objectives.formats.graph import Graph


@dataclass(frozen=True, eq=False)
class EstimatorModel(Model):
    """It predicts through the estimator's public methods, and is saved by skops, which needs no pickle."""

    kind = "estimator"

    estimator: Any
    classes: int

    @property
    def size(self) -> int:
        """How many 8-byte numbers would take the same room."""
        return len(cloudpickle.dumps(self.estimator)) // 8

    def predict(self, x: np.ndarray) -> np.ndarray:
        return class_probabilities(self.estimator, x, self.classes)

    def describe(self) -> dict[str, Any]:
        import skops.io

        return {"skops": np.frombuffer(skops.io.dumps(self.estimator), np.uint8)}

    @classmethod
    def rebuild(cls, saved: SavedFields, features: int, classes: int) -> Self:
        import skops.io

        packed = saved["skops"].tobytes()
        needed = skops.io.get_untrusted_types(data=packed)
        if not set(needed) <= set(os.environ.get("HPO_TRUSTED_TYPES", "").split(",")):
            raise UsageError(
                "This model holds objects that cannot be checked before they are used. If you trust whoever "
                f"made it, set the environment variable HPO_TRUSTED_TYPES={','.join(needed)}"
            )
        estimator = skops.io.loads(packed, trusted=needed)
        require(getattr(estimator, "n_features_in_", features) == features, "the estimator reads other features")
        require(set(estimator.classes_) <= set(range(classes)), "the estimator has other classes")
        return cls(estimator, classes)

    def add_to(self, graph: "Graph", x: str) -> str:
        raise UsageError(
            f"A {type(self.estimator).__name__} cannot be exported to ONNX. "
            "Decision trees, random forests, histogram boosting and linear classifiers can."
        )
