"""Checkpoints of a trainer that declares `picklable = True`, with the global random state that it trains under."""

import io
import pickle
import sys
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from types import FunctionType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from searchspaces.objective import Objective, Trainer
from searchspaces.randomness import global_state, restore_globals


class _Pickler(cloudpickle.Pickler):
    names: dict[int, str]

    def persistent_id(self, value: Any) -> str | None:
        return self.names.get(id(value))


class _Unpickler(pickle.Unpickler):
    shared: dict[str, Any]

    def persistent_load(self, name: str) -> Any:
        return self.shared[name]


class Checkpointer:
    """A checkpoint holds only references to the objective, and so to the data, and to the objective's code.

    A script's or notebook's classes and functions would otherwise be pickled by value, and loading them would
    rebind them to stale copies of their globals.
    """

    def __init__(self, objective: Objective) -> None:
        self._source = objective.source

    @cached_property
    def _shared(self) -> dict[str, Any]:
        return _code_of(self._source) | {"objective": self._source}

    def save_checkpoint(self, trainer: Trainer) -> bytes | None:
        """The checkpoint, or None if the trainer is not picklable."""
        if not _is_picklable(trainer):
            return None
        pickler = _Pickler(buffer := io.BytesIO())
        pickler.names = {id(value): name for name, value in self._shared.items() if value is not trainer}
        try:
            pickler.dump((trainer, global_state()))
        except Exception as error:
            warnings.warn(
                f"{type(trainer).__name__} declares picklable = True, but cannot be pickled ({error}). It runs "
                "without checkpoints. Leave that attribute out with __getstate__.",
                stacklevel=1,
            )
            return None
        return buffer.getvalue()

    def load_checkpoint(self, checkpoint: bytes) -> Trainer | None:
        """The trainer, with the global generators as they were; None if the checkpoint cannot be used."""
        unpickler = _Unpickler(io.BytesIO(checkpoint))
        unpickler.shared = self._shared
        try:
            trainer, state = unpickler.load()
        except Exception:
            return None
        restore_globals(state)
        return trainer if _is_picklable(trainer) else None


def _is_picklable(trainer: Trainer) -> bool:
    return getattr(trainer, "picklable", False) is True


def _code_of(source: Any) -> dict[str, Any]:
    """By name, the classes and functions that cannot be imported: the script's, and those that `source` reaches."""
    found = defaultdict(list)

    class CodeFinder(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            reduced = (int, ()) if isinstance(part, np.ndarray) else super().reducer_override(part)
            if isinstance(part, type | FunctionType) and reduced is not NotImplemented:
                found[f"{part.__module__}:{part.__qualname__}"].append(part)
            return reduced

    with suppress(Exception):  # an objective that stays in this process need not be picklable
        CodeFinder(SimpleNamespace(write=lambda data: None)).dump(source)
    script = {
        f"__main__:{name}": part
        for name, part in vars(sys.modules["__main__"]).items()
        if isinstance(part, type | FunctionType) and (part.__module__, part.__qualname__) == ("__main__", name)
    }
    return script | {name: parts[0] for name, parts in found.items() if len(parts) == 1}
