"""Dividing the visible GPUs among trials."""

import os
import subprocess

from searchspaces.errors import UsageError

VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpu_slots(gpus: float) -> list[str]:
    """For each trial that can run at once with `gpus` of its own, the value of `CUDA_VISIBLE_DEVICES`."""
    devices = _visible()
    if len(devices) < gpus:
        raise UsageError(
            f"Each trial needs {gpus:g} GPUs, and {len(devices)} are visible. See {VISIBLE} and nvidia-smi."
        )
    if gpus < 1:
        return devices * int(1 / gpus + 1e-9)
    size = int(gpus)
    return [",".join(devices[first : first + size]) for first in range(0, len(devices) - size + 1, size)]


def _visible() -> list[str]:
    if VISIBLE in os.environ:
        listed = os.environ[VISIBLE].replace(",", " ").split()
        return listed[: listed.index("-1")] if "-1" in listed else listed
    try:
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError):
        return []
