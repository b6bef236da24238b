"""A model's folder: a JSON manifest, and beside it the arrays that the manifest refers to."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from searchspaces.errors import UsageError

FORMAT = 2
"""Format 2 adds the decision threshold and the kind "estimator" to format 1."""
MANIFEST = "model.json"
ARRAYS = "arrays.npz"


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def write(folder: Path, content: Mapping[str, Any]) -> None:
    """`content` is plain values and arrays, nested in any way."""
    arrays: dict[str, Any] = {}

    def refer(array: np.ndarray) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {"array": name}

    manifest = {"format": FORMAT, "reader": "detector", **json.loads(json.dumps(content, default=refer))}
    np.savez(packed := io.BytesIO(), **arrays)
    manifest["sha256"] = checksum(manifest, packed.getvalue())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ARRAYS).write_bytes(packed.getvalue())
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read(folder: Path) -> dict[str, Any]:
    """The content that was written."""
    text = (folder / MANIFEST).read_bytes()
    manifest = json.loads(text)
    if manifest["format"] > FORMAT:
        raise UsageError(
            f"The model in {folder} has format {manifest['format']}, and this release reads up to {FORMAT}. "
            "Upgrade hpo-arena."
        )
    packed = (folder / ARRAYS).read_bytes()
    require(manifest.pop("sha256") == checksum(manifest, packed), "its files do not match their checksum")
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        # Stored as they are, the arrays can take no more memory than the file has bytes.
        require(all(entry.compress_type == zipfile.ZIP_STORED for entry in arrays.zip.infolist()), "compressed arrays")
        return json.loads(text, object_hook=lambda node: arrays[node["array"]] if "array" in node else node)


def checksum(manifest: Mapping[str, Any], packed: bytes) -> str:
    """Of the manifest's values, whatever its spacing and line ends, and then of the arrays' file."""
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    digest.update(packed)
    return digest.hexdigest()
