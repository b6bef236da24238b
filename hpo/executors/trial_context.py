"""The process-wide state of a trial that waits in memory. It is restored when the trial goes on."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from searchspaces.randomness import State, global_state, restore_globals


class TrialContext:
    """The working directory, the global generators, and the modes of torch: a loop may report inside `no_grad`."""

    def __init__(self) -> None:
        self._directory: str | None = None
        self._random_state: State | None = None
        self._torch_modes = (False, True)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Restore what `save` found. On the way out, torch's modes become the caller's again."""
        with ExitStack() as stack:
            if torch := sys.modules.get("torch"):
                inference, gradients = self._torch_modes
                stack.enter_context(torch.inference_mode(inference))
                torch.set_grad_enabled(gradients)
            if self._directory:
                os.chdir(self._directory)
            if self._random_state:
                restore_globals(self._random_state)
            yield

    def save(self) -> None:
        self._random_state = global_state()
        with suppress(FileNotFoundError):
            self._directory = os.getcwd()  # noqa: PTH109
        if torch := sys.modules.get("torch"):
            self._torch_modes = torch.is_inference_mode_enabled(), torch.is_grad_enabled()
