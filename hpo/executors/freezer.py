"""Pausing a trainer by pickling it, with the global random state that it trains under."""

import inspect
import io
import pickle
import warnings
from typing import Any

import cloudpickle

from searchspaces.objective import Objective, Trainer
from searchspaces.randomness import global_state, restore_globals


class Freezer:
    """A trainer may refer to its objective, and so to the data: a checkpoint holds only that reference."""

    def __init__(self, objective: Objective) -> None:
        self._source = objective.source
        # Unpickling a script's or notebook's class by value would rebind its methods to copies of their globals.
        self._class: type | None = objective.source if inspect.isclass(objective.source) else None
        self._packed_class = b""

    def try_freeze(self, trainer: Trainer) -> bytes | None:
        """The checkpoint, or None, with a warning, if the trainer cannot be pickled."""
        source, kind = self._source, type(trainer)

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> str | None:
                if value is source and value is not trainer:
                    return "objective"
                return "class" if value is kind else None

        try:
            if kind is not self._class:
                self._class, self._packed_class = kind, cloudpickle.dumps(kind)
            pickle.dump((kind.__qualname__, self._packed_class), buffer := io.BytesIO())
            Pickler(buffer).dump((trainer, global_state()))
        except Exception as error:
            warnings.warn(
                f"{kind.__name__} cannot be pickled ({error}), so it is trained again from its first step "
                "whenever it is continued or tested. Leave that attribute out with __getstate__.",
                stacklevel=1,
            )
            return None
        return buffer.getvalue()

    def thaw(self, checkpoint: bytes) -> Trainer | None:
        """The trainer, with the global generators as they were; None if the checkpoint is unreadable."""
        known = {"objective": self._source}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str) -> Any:
                return known[name]

        try:
            name, packed_class = pickle.load(buffer := io.BytesIO(checkpoint))
            if self._class is None or self._class.__qualname__ != name:
                self._class, self._packed_class = pickle.loads(packed_class), packed_class
            known["class"] = self._class
            trainer, state = Unpickler(buffer).load()
        except Exception:
            return None
        restore_globals(state)
        return trainer
