"""Users' code: loading it from a file, telling when it changed, and sending it to another process."""

import inspect
import io
import marshal
import mmap
import pickle
import sys
import traceback
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from searchspaces.errors import UsageError

_PREFIX = "_hpo_file_"


@dataclass(frozen=True)
class SourceFile:
    """A Python file as it was when the study began. Workers run this text, whatever is on disk by then."""

    path: Path
    text: bytes

    @classmethod
    def read(cls, path: Path) -> "SourceFile":
        try:
            return cls(path.resolve(), path.read_bytes())
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None

    def load(self) -> ModuleType:
        # A private name and last place on the path: a user's objectives.py or random.py hides nothing.
        name = _PREFIX + sha256(bytes(self.path) + self.text).hexdigest()[:12]
        if name not in sys.modules:
            extend_path([str(self.path.parent)])
            sys.modules[name] = module = ModuleType(name)
            vars(module).update(__file__=str(self.path), __source__=self)
            try:
                exec(compile(self.text, self.path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                del sys.modules[name]
                lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(self.path)]
                where = f"{self.path}, line {lines[-1]}" if lines else self.path
                raise UsageError(f"Cannot load {where}: {type(error).__name__}: {error}") from error
        return sys.modules[name]


def extend_path(folders: list[str]) -> None:
    """Add folders in last place: behind our own packages, even where an editable install keeps those off the path."""
    sys.path.extend(folder for folder in [str(Path(__file__).parents[2]), *folders] if folder not in sys.path)


def code_hash(code: Any) -> str:
    """A hash of the file that defines `code`. Empty for our own code, and for a script's, which is stored whole."""
    module = inspect.getmodule(code.func if isinstance(code, partial) else code)
    if module is None or module.__name__.partition(".")[0] in ("__main__", "hpo", "objectives"):
        return ""
    if hasattr(module, "__source__"):
        return sha256(module.__source__.text).hexdigest()
    path = Path(getattr(module, "__file__", None) or "")
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def pack(value: Any, same_machine: bool = True) -> bytes:
    """`value` with the code that it needs: lambdas, closures, notebook classes and loaded files."""

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, CodeType):  # with its file's name, for tracebacks
                return marshal.loads, (marshal.dumps(part),)
            if same_machine and isinstance(part, np.memmap) and isinstance(part.base, mmap.mmap) and part.mode == "r":
                order = "C" if part.flags.c_contiguous else "F"  # by name, so that workers share one copy
                return np.memmap, (part.filename, part.dtype, "r", part.offset, part.shape, order)
            reduced = super().reducer_override(part)
            if isinstance(reduced, tuple) and reduced[0].__name__ in ("_make_skeleton_class", "_make_skeleton_enum"):
                # Without its tracking id a class loads as a copy, and does not overwrite the user's live one.
                return reduced[0], (*reduced[1][:-2], None, reduced[1][-1]), *reduced[2:]
            return reduced

    Pickler(buffer := io.BytesIO()).dump(value)
    body = buffer.getvalue()
    loaded = [name for name in list(sys.modules) if name.startswith(_PREFIX) and name.encode() in body]
    folders = [str(Path(folder).resolve()) for folder in sys.path] if same_machine else []
    return pickle.dumps((folders, [sys.modules[name].__source__ for name in loaded], body))


def unpack(packed: bytes) -> Any:
    folders, sources, body = pickle.loads(packed)
    extend_path(folders)
    for source in sources:
        source.load()
    return pickle.loads(body)
