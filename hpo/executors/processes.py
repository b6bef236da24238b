"""Worker processes on this machine.

Each has a pipe and a process group of its own. So a crash or a timeout costs one trial and takes that trial's
child processes with it, and a user's script is never imported again: it needs no `__main__` guard.
"""

import contextlib
import math
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from multiprocessing.connection import Pipe, wait
from time import monotonic
from typing import Any

import psutil

from hpo.executors.jobs import Job, Outcome
from hpo.executors.threads import VARIABLES
from hpo.loading.code import pack
from searchspaces.errors import UsageError
from searchspaces.objective import Objective

LEAK = 512 * 2**20
"""Growth in private memory, since its first job, at which a worker is replaced."""


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        # The guard kills the group when its input closes. That happens even if we die by SIGKILL,
        # and works even if the worker is stuck in native code.
        self._guard = subprocess.Popen(["/bin/sh", "-c", "read _; kill -9 0"], stdin=subprocess.PIPE, process_group=0)
        self.connection, theirs = Pipe()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hpo.executors.worker", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            process_group=self._guard.pid,
            env=environment,
        )
        theirs.close()
        self.briefed = False
        self.ticket: Any = None
        self.timeout, self.began, self.deadline = 0.0, 0.0, math.inf
        self._usage, self._baseline = psutil.Process(self.process.pid), math.inf

    def leaks(self) -> bool:
        usage = self._usage.memory_info()
        private = usage.rss - getattr(usage, "shared", 0)
        self._baseline = min(self._baseline, private)
        return private - self._baseline > LEAK

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        self._guard.communicate()
        self.connection.close()


def pack_objectives(objectives: Sequence[Objective], same_machine: bool = True) -> bytes:
    try:
        return pack(list(objectives), same_machine)
    except Exception as error:
        raise UsageError(
            f"The objective cannot be sent to worker processes: {error}. Create that object inside the "
            "objective, or use workers=1 without trial_timeout."
        ) from error


class Processes:
    """`packed` comes from `pack_objectives`. Workers look for modules where we do, then in `folders`."""

    def __init__(self, packed: bytes, workers: int, threads: int, folders: Sequence[str] = ()) -> None:
        self.workers, self._brief = workers, (threads, packed)
        self._environment = {
            "PYTHONHASHSEED": "0",
            **os.environ,
            **dict.fromkeys(VARIABLES, str(threads)),
            "PYTHONPATH": os.pathsep.join(map(str, [*sys.path, *folders])),
        }
        self._idle = [_Worker(self._environment) for _ in range(workers)]
        self._busy: list[_Worker] = []

    def submit(self, ticket: Any, job: Job) -> None:
        while self._idle and self._idle[-1].process.poll() is not None:
            self._idle.pop().kill()
        worker = self._idle.pop() if self._idle else _Worker(self._environment)
        self._busy.append(worker)
        worker.ticket, worker.timeout, worker.began, worker.deadline = (
            ticket,
            job.timeout or 0,
            monotonic(),
            math.inf,
        )
        with contextlib.suppress(ConnectionError):  # `collect` finds it dead
            if not worker.briefed:
                worker.connection.send(self._brief)
                worker.briefed = True
            worker.connection.send(job)

    def collect(self) -> list[tuple[Any, Outcome]]:
        patience = min(0.2, *(worker.deadline - monotonic() for worker in self._busy))
        ready = wait([worker.connection for worker in self._busy], max(patience, 0))
        finished = []
        for worker in list(self._busy):
            if outcome := self._outcome(worker, worker.connection in ready):
                self._busy.remove(worker)
                finished.append((worker.ticket, outcome))
                if outcome.end in ("crashed", "timed_out") or worker.process.poll() is not None or worker.leaks():
                    worker.kill()
                else:
                    self._idle.append(worker)
        return finished

    def _outcome(self, worker: _Worker, ready: bool) -> Outcome | None:
        # A dead worker's children may hold its pipe open, so silence is not proof of life.
        dead = not ready and worker.process.poll() is not None
        if ready:
            try:
                message = worker.connection.recv()
            except (EOFError, OSError):
                dead = True
            else:
                if isinstance(message, str):
                    raise UsageError(f"A worker process cannot load the objective:\n{message}")
                if message is None:
                    worker.began = monotonic()
                    worker.deadline = worker.began + worker.timeout
                    return None
                if not worker.timeout or message.seconds <= worker.timeout:
                    return message
        seconds = monotonic() - worker.began
        if dead:
            return Outcome(end="crashed", reason=_cause_of_death(worker.process), seconds=seconds)
        if ready or monotonic() >= worker.deadline:
            return Outcome(end="timed_out", reason="The trial ran past its time limit.", seconds=seconds)
        return None

    def close(self) -> None:
        for worker in self._idle + self._busy:
            worker.kill()
        self._idle, self._busy = [], []


def _cause_of_death(process: subprocess.Popen[bytes]) -> str:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(1)
    if process.returncode is None or process.returncode >= 0:
        return f"The worker process exited with status {process.returncode}."
    hint = " The usual cause is running out of memory." if process.returncode == -signal.SIGKILL else ""
    return f"The worker process died by signal {-process.returncode} ({signal.strsignal(-process.returncode)}).{hint}"
