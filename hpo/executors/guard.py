"""Ends worker processes together with all that they started. Run as a script, it does so when its input closes.

They are known by a variable in their environment, which finds even a child whose parent has died.
"""

import os
import sys
from contextlib import suppress


def kill_marked(variable: str, value: str | None = None) -> None:
    """Kill the processes that have `variable` in their environment, with `value` if given, and their children."""
    import psutil

    killed = {psutil.Process(os.getpid())}
    while True:
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                mark = process.environ().get(variable)
                if mark is not None and value in (None, mark):
                    found.update([process, *process.children(recursive=True)])
        if not (found := found - killed):
            return
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        killed |= found


if __name__ == "__main__":
    try:
        sys.stdin.read()  # this ends even if the study's process dies by SIGKILL
    finally:
        kill_marked(sys.argv[1])
