"""The folder for downloads, prepared tables and compiled kernels."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Return `$HPO_CACHE_DIR`, or else the user's cache folder. `hpo.store.cache` names the same folder."""
    return Path(os.environ.get("HPO_CACHE_DIR") or user_cache_path("hpo-arena")).expanduser()
