"""Pausing Python's cycle collector while many lasting objects are built, such as trials or a library's classes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

MANY_OBJECTS = 500_000


@contextmanager
def collection_paused() -> Iterator[None]:
    """Trials and rows hold no cycles, and searching millions of them for one takes as long as building them."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > MANY_OBJECTS and not gc.get_freeze_count():
            # This moves the new objects to the oldest generation at once, where three searches would have put them.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
