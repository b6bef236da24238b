"""Pausing a trainer by pickling it, with the global random state that it trains under."""

import io
import pickle
import sys
import warnings
from collections import defaultdict
from contextlib import suppress
from types import FunctionType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from searchspaces.objective import Objective, Trainer
from searchspaces.randomness import global_state, restore_globals


class Freezer:
    """A checkpoint holds only references to the objective, and so to the data, and to the objective's code.

    A script's or notebook's classes and functions would otherwise be pickled by value, and loading them would
    rebind them to stale copies of their globals. Build this before any trial starts.
    """

    def __init__(self, objective: Objective) -> None:
        pickles = objective.max_steps != 1 or objective.hook("test") or objective.hook("save")
        self._shared = (_code_of(objective.source) if pickles else {}) | {"objective": objective.source}
        self._names = {id(value): name for name, value in self._shared.items()}

    def try_freeze(self, trainer: Trainer) -> bytes | None:
        """The checkpoint, or None, with a warning, if the trainer cannot be pickled."""
        names = self._names

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> str | None:
                return None if value is trainer else names.get(id(value))

        try:
            Pickler(buffer := io.BytesIO()).dump((trainer, global_state()))
        except Exception as error:
            warnings.warn(
                f"{type(trainer).__name__} cannot be pickled ({error}), so it is trained again from its first step "
                "whenever it is continued or tested. Leave that attribute out with __getstate__.",
                stacklevel=1,
            )
            return None
        return buffer.getvalue()

    def thaw(self, checkpoint: bytes) -> Trainer | None:
        """The trainer, with the global generators as they were; None if the checkpoint is unreadable."""
        shared = self._shared

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str) -> Any:
                return shared[name]

        try:
            trainer, state = Unpickler(io.BytesIO(checkpoint)).load()
        except Exception:
            return None
        restore_globals(state)
        return trainer


def _code_of(source: Any) -> dict[str, Any]:
    """By name, the classes and functions that cannot be imported: the script's, and those that `source` reaches."""
    found = defaultdict(list)

    class Walker(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            reduced = (int, ()) if isinstance(part, np.ndarray) else super().reducer_override(part)
            if isinstance(part, type | FunctionType) and reduced is not NotImplemented:
                found[f"{part.__module__}:{part.__qualname__}"].append(part)
            return reduced

    with suppress(Exception):  # an objective that stays in this process need not be picklable
        Walker(SimpleNamespace(write=lambda data: None)).dump(source)
    script = {
        f"__main__:{name}": part
        for name, part in vars(sys.modules["__main__"]).items()
        if isinstance(part, type | FunctionType) and (part.__module__, part.__qualname__) == ("__main__", name)
    }
    return script | {name: parts[0] for name, parts in found.items() if len(parts) == 1}
