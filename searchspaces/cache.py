"""Where files that can be made again are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """`$HPO_CACHE_DIR`, or else the user's cache folder."""
    return Path(os.environ.get("HPO_CACHE_DIR") or user_cache_path("hpo-arena")).expanduser()
