"""Downloads of pinned files."""

import gzip
import hashlib
import logging
import tempfile
import zlib
from pathlib import Path

from objectives.data.declarations import Download
from searchspaces.errors import UsageError

logger = logging.getLogger("hpo.data")


def fetch(download: Download, folder: Path) -> Path:
    """The path of `download` in `folder`, fetched unless it is there. A failure leaves no file behind."""
    path = folder / download.name
    if path.exists():
        return path
    import pooch

    logger.info("Downloading %s to %s.", download.url, path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            partial = Path(scratch, download.name)
            pooch.HTTPDownloader(progressbar=True, timeout=30)(download.url, str(partial), None)
            with (gzip.open if path.suffix == ".gz" else open)(partial, "rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != download.sha256:
                    raise OSError("its checksum is wrong")
            partial.replace(path)
    except (OSError, EOFError, zlib.error) as error:
        reason = "no connection" if type(error).__name__ == "ConnectionError" else error
        raise UsageError(
            f"Could not download {download.name} ({reason}). "
            f"Try again, or get it from {download.url} and save it as {path}."
        ) from error
    return path
