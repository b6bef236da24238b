"""Holding BLAS, OpenMP and torch to a fixed number of threads, on which exact results depend."""

import sys
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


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
            self.enter_context(threadpool_limits(self.threads))
            self._modules_seen = len(sys.modules)
