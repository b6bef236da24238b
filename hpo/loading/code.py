"""Users' code: loading it from a file, telling when it changed, and sending it to another process."""

import inspect
import io
import mmap
import pickle
import sys
import traceback
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import ModuleType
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
            _extend_path([str(self.path.parent)])
            sys.modules[name] = module = ModuleType(name)
            vars(module).update(__file__=str(self.path), __source__=self)
            try:
                exec(compile(self.text, self.path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                del sys.modules[name]
                lines = [
                    f.lineno
                    for f in traceback.extract_tb(error.__traceback__)
                    if f.filename == str(self.path)
                ]
                where = f"{self.path}, line {lines[-1]}" if lines else self.path
                raise UsageError(f"Cannot load {where}: {type(error).__name__}: {error}") from error
        return sys.modules[name]


def _extend_path(folders: list[str]) -> None:
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def code_hash(code: Any) -> str:
    """A hash of the file that defines `code`. Empty for our own code, and for a script's, which is stored whole."""
    module = inspect.getmodule(code.func if isinstance(code, partial) else code)
    if module is None or module.__name__.partition(".")[0] in ("__main__", "hpo", "objectives"):
        return ""
    if hasattr(module, "__source__"):
        return sha256(module.__source__.text).hexdigest()
    path = Path(getattr(module, "__file__", None) or "")
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


class _SharingPickler(cloudpickle.Pickler):
    """Sends a read-only memory map as its file's name, so that the processes of one machine share it."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.memmap) and isinstance(value.base, mmap.mmap) and value.mode == "r":
            order = "C" if value.flags.c_contiguous else "F"
            return np.memmap, (value.filename, value.dtype, "r", value.offset, value.shape, order)
        return super().reducer_override(value)


def pack(value: Any, same_machine: bool = True) -> bytes:
    """`value` with the code that it needs: lambdas, closures, notebook classes and loaded files."""
    sources = [module.__source__ for name, module in list(sys.modules.items()) if name.startswith(_PREFIX)]
    (_SharingPickler if same_machine else cloudpickle.Pickler)(buffer := io.BytesIO()).dump(value)
    folders = [str(Path(folder).resolve()) for folder in sys.path] if same_machine else []
    body = buffer.getvalue()
    return pickle.dumps((folders, [s for s in sources if s.load().__name__.encode() in body], body))


def unpack(packed: bytes) -> Any:
    folders, sources, body = pickle.loads(packed)
    _extend_path(folders)
    for source in sources:
        source.load()
    return pickle.loads(body)
