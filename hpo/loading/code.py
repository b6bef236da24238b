"""Users' code: loading it from a file, and sending it to another process."""

import atexit
import io
import marshal
import mmap
import pickle
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from hpo.loading.fingerprint import is_own_file
from searchspaces.errors import UsageError

_PREFIX = "_hpo_file_"
_RENAMED = {
    ("hpo.loading.registry", "Contender"): "StrategySpec",
    ("hpo.search", "_Told"): "_ManualObjective",
    ("objectives.trees.forest", "Forest"): "ForestModel",
    ("objectives.trees.tree", "Tree"): "FittedTree",
}
"""Classes that the code kept by an older study knows by another name."""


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
            if not find_spec(name):  # a process that a trial starts, as joblib does, imports it by that name
                (_copies_folder() / f"{name}.py").write_bytes(self.importable_copy())
                invalidate_caches()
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

    def importable_copy(self) -> bytes:
        """Return the source of a module that runs this text as if it were at `path`."""
        return f"__file__ = {str(self.path)!r}\nexec(compile({self.text!r}, __file__, 'exec'))\n".encode()


@cache
def _copies_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="hpo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    extend_path([folder])
    return Path(folder)


def extend_path(folders: list[str]) -> None:
    """Add folders in last place: behind our own packages, even where an editable install keeps those off the path."""
    sys.path.extend(folder for folder in [str(Path(__file__).parents[2]), *folders] if folder not in sys.path)


def own_modules() -> dict[str, bytes]:
    """The files of the loaded modules that no package manager installed, such as an objective's neighbours."""
    sources = {}
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        path = Path(getattr(spec, "origin", None) or "")
        if name.startswith(_PREFIX):
            sources[f"{name}.py"] = module.__source__.importable_copy()
        elif name != "__main__" and path.suffix == ".py" and is_own_file(path.resolve()):
            with suppress(OSError):
                ending = "/__init__.py" if path.stem == "__init__" else ".py"
                sources[name.replace(".", "/") + ending] = path.read_bytes()
    return sources


def pack(value: Any, same_machine: bool = True, inspect_part: Callable[[Any, int], None] | None = None) -> bytes:
    """Pickle `value` with the code that it needs: lambdas, closures, notebook classes and loaded files.

    `inspect_part` is called with each object and the number of bytes written so far. It may raise to refuse the object.
    """

    class Pickler(cloudpickle.Pickler):
        if inspect_part:

            def persistent_id(self, part: Any) -> None:
                inspect_part(part, buffer.tell())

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
    return _Unpickler(io.BytesIO(body)).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, _RENAMED.get((module, name), name))
