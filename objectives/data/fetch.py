"""Downloads of pinned files."""

import gzip
import hashlib
import logging
import shutil
import tempfile
import zlib
from pathlib import Path

from objectives.data.declarations import Download
from searchspaces.errors import UsageError

logger = logging.getLogger("hpo.data")

TIMEOUT_SECONDS = 30


def fetch(download: Download, folder: Path) -> Path:
    """The path of `download` in `folder`, fetched unless it is there. A failure leaves no file behind."""
    path = folder / download.name
    if path.exists():
        return path
    from http.client import HTTPException  # slow to import, and seldom needed

    logger.info("Downloading %s to %s.", download.url, path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            partial = Path(scratch, download.name)
            _download(download.url, partial)
            with (gzip.open if path.suffix == ".gz" else open)(partial, "rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != download.sha256:
                    raise OSError("its checksum is wrong")
            partial.replace(path)
    except (OSError, HTTPException, EOFError, zlib.error) as error:
        raise UsageError(
            f"Could not download {download.name} ({error}). "
            f"Try again, or get it from {download.url} and save it as {path}."
        ) from error
    return path


def _download(url: str, path: Path) -> None:
    from urllib.request import urlopen

    from tqdm import tqdm

    with (
        urlopen(url, timeout=TIMEOUT_SECONDS) as response,
        tqdm.wrapattr(response, "read", total=response.length, desc=path.name) as content,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(content, file)
