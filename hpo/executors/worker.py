"""A worker process: `python -m hpo.executors.worker`. Jobs come on its standard input, and answers go out."""

import contextlib
import gc
import logging
import os
import pickle
import signal
import sys
import traceback
import uuid
from collections.abc import Iterator
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from types import FunctionType
from typing import Any, BinaryIO

import cloudpickle

from hpo.executors.host import Host
from hpo.executors.threads import ThreadLimit
from hpo.loading.code import unpack
from hpo.results.garbage import collection_paused
from searchspaces.journal import LOG
from searchspaces.objective import Objective


def serve(jobs: BinaryIO, answers: BinaryIO) -> None:
    """Run each job and send back its outcome.

    If the job has a time limit, a tuple (activity, seconds) is sent first for each activity that begins. If the
    objectives cannot be loaded, the only message is the traceback's text.
    """

    def send(message: Any) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    def set_deadline(activity: str, seconds: float | None) -> None:
        if job.timeout or job.hook_timeout:
            send((activity, seconds))

    threads, log_levels, packed = pickle.load(jobs)
    try:
        host = Host(_load_objectives(packed), ThreadLimit(threads).refresh, set_deadline)
    except Exception:
        send(traceback.format_exc())
        return
    del packed
    logging.basicConfig()
    for name, level in log_levels.items():
        logging.getLogger(name).setLevel(level)
    spare_name = f".{uuid.uuid4().hex}"
    log = contextlib.ExitStack()
    has_live_trial = False
    while True:
        job = pickle.load(jobs)
        if job.logs and not has_live_trial:
            folder = log.enter_context(_kept_if_used(job.folder(), job.run_folder.with_name(spare_name)))
            log.enter_context(_printing_to(folder / LOG))
        outcome = host.run(job)
        sys.stdout.flush()
        sys.stderr.flush()
        has_live_trial = outcome.alive
        if not has_live_trial:  # a trial that waits may still print, from a thread or a child process
            log.close()
        send(outcome)
        del outcome


def _load_objectives(packed: bytes) -> list[Objective]:
    """Import all that the objectives need, while the study's own process is still loading its strategies."""
    with collection_paused():
        objectives = unpack(packed)
        for objective in objectives:
            objective.load_slow_imports()
        gc.freeze()  # all of this lives as long as the process, so no collection need look at it
    return objectives


@contextlib.contextmanager
def _kept_if_used(folder: Path, spare: Path) -> Iterator[Path]:
    """Provide a trial's folder. If it stays empty, it becomes the `spare` one that the next trial gets.

    Deleting a folder can wait for the disk, which takes longer than a quick trial. The study deletes `spare` last.
    """
    with contextlib.suppress(OSError):
        spare.rename(folder)
    folder.mkdir(parents=True, exist_ok=True)
    yield folder
    with contextlib.suppress(OSError):
        if not any(folder.iterdir()):
            folder.rename(spare)


@contextlib.contextmanager
def _printing_to(log: Path) -> Iterator[None]:
    """Redirect the output of this process, its native code and its children to `log`. Remove an empty log."""
    terminal = os.dup(2)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    yield
    os.dup2(terminal, 1)
    os.dup2(terminal, 2)
    os.close(terminal)
    with contextlib.suppress(OSError):
        if not log.stat().st_size:
            log.unlink()


def _reduce_by_value(pickler: Any, part: Any) -> Any:
    """A script's functions are not in this process's `__main__`, so a trial's process pool must get them whole."""
    if isinstance(part, FunctionType | type) and part.__module__ == "__main__":
        return cloudpickle.loads, (cloudpickle.dumps(part),)
    return NotImplemented


def main() -> None:
    jobs = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGINT, lambda number, frame: None)  # the study decides what Ctrl-C ends
    ForkingPickler.reducer_override = _reduce_by_value  # type: ignore[method-assign]
    with contextlib.suppress(EOFError, BrokenPipeError):
        serve(jobs, answers)


if __name__ == "__main__":
    main()
