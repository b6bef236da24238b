"""Numba's compiler, with its cache in a folder that can be written."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from objectives.cache_folder import cache_folder


def compiled(*signatures: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached beside the source, or in our cache folder if the installation is read-only.

    NUMBA_CACHE_DIR overrides both. If no folder can be written, the function is compiled in each process.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        config: Any = numba.config
        njit: Any = numba.njit
        chosen = config.CACHE_DIR
        if not chosen and not os.access(Path(function.__code__.co_filename).parent, os.W_OK):
            config.CACHE_DIR = str(cache_folder() / "numba")
        try:
            with suppress(RuntimeError):  # Numba's error when it finds no folder
                return njit(*signatures, cache=True, **options)(function)
            return njit(*signatures, **options)(function)
        finally:
            config.CACHE_DIR = chosen

    return decorate
