"""Seeds hashed from named parts, and control of the global generators of Python, NumPy and torch."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from typing import Any

import numpy as np
import wrapt

State = tuple[Any, ...]

_torch_seed: ContextVar[int | None] = ContextVar("torch_seed", default=None)


def derive_seed(*parts: object) -> int:
    """A 31-bit seed, which every library accepts, from plain values."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=4).digest()) >> 1


def seed_globals(seed: int, cuda: bool = True) -> None:
    """Seeding CUDA before its first use is slow, so a caller that never uses it can leave it out."""
    random.seed(seed)
    np.random.seed(seed)
    _torch_seed.set(seed)
    _seed_torch(sys.modules.get("torch"), cuda)


def _seed_torch(torch: Any, cuda: bool = True) -> None:
    if torch is not None and (seed := _torch_seed.get()) is not None:
        torch.default_generator.manual_seed(seed)
        if cuda:
            _seed_cuda(torch, seed)


def _seed_cuda(torch: Any, seed: int) -> None:
    """Until CUDA is first used, torch formats the whole stack at each call, which is slow."""
    limit = getattr(sys, "tracebacklimit", None)
    sys.tracebacklimit = 0
    try:
        torch.cuda.manual_seed_all(seed)
    finally:
        if limit is None:
            del sys.tracebacklimit
        else:
            sys.tracebacklimit = limit


# An objective that imports torch inside its first trial must find it seeded, as in every later trial.
wrapt.register_post_import_hook(_seed_torch, "torch")


def global_state() -> State:
    torch = sys.modules.get("torch")
    cpu = torch and torch.get_rng_state().numpy()
    cuda = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else []
    return random.getstate(), np.random.get_state(legacy=False), cpu, *cuda


def restore_globals(state: State) -> None:
    python, numpy, cpu, *cuda = state
    random.setstate(python)
    np.random.set_state(numpy)
    if cpu is not None and (torch := sys.modules.get("torch")):
        torch.set_rng_state(torch.from_numpy(cpu.copy()))
        if not cuda:  # it had not been used, so it was where the last seed had put it
            torch.cuda.manual_seed_all(torch.initial_seed())
        else:
            torch.cuda.set_rng_state_all(cuda)


@contextmanager
def preserved_globals() -> Iterator[None]:
    """Give the caller's random state back afterwards."""
    state = global_state()
    token = _torch_seed.set(None)
    try:
        yield
    finally:
        _torch_seed.reset(token)
        restore_globals(state)
        if state[2] is None and (torch := sys.modules.get("torch")):
            torch.seed()  # imported meanwhile: leave it unseeded, as the caller expects
