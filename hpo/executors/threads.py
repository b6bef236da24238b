"""Holding BLAS, OpenMP and torch to a fixed number of threads, on which exact results depend."""

import sys
from contextlib import ExitStack
from functools import lru_cache

from threadpoolctl import ThreadpoolController

VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done again only when more `modules` are loaded."""
    return ThreadpoolController()


class ThreadLimit(ExitStack):
    """A context that lifts the limit on exit. `refresh` extends it to the libraries loaded since."""

    def __init__(self, threads: int) -> None:
        super().__init__()
        self.threads = threads
        self._modules_seen = 0

    def __enter__(self) -> "ThreadLimit":
        self._modules_seen = 0
        return self

    def refresh(self) -> None:
        if len(sys.modules) != self._modules_seen:
            if torch := sys.modules.get("torch"):
                self.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(self.threads)
            self.enter_context(_thread_pools(len(sys.modules)).limit(limits=self.threads))
            self._modules_seen = len(sys.modules)
