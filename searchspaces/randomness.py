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

State = tuple[Any, Any, Any]

_torch_seed: ContextVar[int | None] = ContextVar("torch_seed", default=None)


def derive_seed(*parts: object) -> int:
    """A 31-bit seed, which every library accepts, from plain values."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=4).digest()) >> 1


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    _torch_seed.set(seed)
    _seed_torch(sys.modules.get("torch"))


def _seed_torch(torch: Any) -> None:
    if torch is not None and (seed := _torch_seed.get()) is not None:
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)


# An objective that imports torch inside its first trial must find it seeded, as in every later trial.
wrapt.register_post_import_hook(_seed_torch, "torch")


def global_state() -> State:
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(legacy=False), torch and torch.get_rng_state().numpy()


def restore_globals(state: State) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
    if state[2] is not None and (torch := sys.modules.get("torch")):
        torch.set_rng_state(torch.from_numpy(state[2].copy()))


@contextmanager
def preserved_globals() -> Iterator[None]:
    """Give the caller's random state back afterwards."""
    state, token = global_state(), _torch_seed.set(None)
    try:
        yield
    finally:
        _torch_seed.reset(token)
        restore_globals(state)
        if state[2] is None and (torch := sys.modules.get("torch")):
            torch.default_generator.seed()  # imported meanwhile: leave it unseeded, as the caller expects
