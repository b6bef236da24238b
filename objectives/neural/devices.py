"""Where a network can train."""

from searchspaces.errors import UsageError, unknown

DEVICES = ("cpu", "cuda")


def check_device(device: str) -> None:
    """Raises UsageError unless this machine can train on `device`. Loads torch only for "cuda"."""
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise UsageError(
                f"device=cuda needs a GPU, and torch {torch.__version__} finds none. "
                "Use device=cpu, or a CUDA build of torch on a machine with an NVIDIA GPU."
            )
