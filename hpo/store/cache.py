"""The folder for plugin descriptions and the report's script, which can be made again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Return `$HPO_CACHE_DIR`, or else the user's cache folder. `objectives.cache_folder` names the same folder."""
    return Path(os.environ.get("HPO_CACHE_DIR") or user_cache_path("hpo-arena")).expanduser()
