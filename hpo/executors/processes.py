"""Worker processes on this machine.

A process holds one trial at a time. So a crash or a timeout costs one trial, and takes that trial's child processes
with it. A user's script is never imported again, and needs no `__main__` guard.
"""

import contextlib
import logging
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Sequence
from itertools import count
from time import monotonic
from typing import Any

import psutil

from hpo.executors import guard
from hpo.executors.gpus import VISIBLE, gpu_slots
from hpo.executors.jobs import Job, Outcome, TrialId
from hpo.executors.threads import VARIABLES
from hpo.loading.code import pack
from searchspaces.errors import UsageError
from searchspaces.objective import Objective

logger = logging.getLogger(__name__)

MAX_MEMORY_GROWTH = 512 * 2**20
"""Growth in private memory, since its first job, at which a worker is replaced."""
POLL_SECONDS = 0.2


class _Worker:
    """One process. A thread sends it each job and puts its messages in `inbox`, then None when it has ended."""

    def __init__(self, environment: dict[str, str], setup: bytes, inbox: "queue.SimpleQueue[Any]") -> None:
        self.environment = environment
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hpo.executors.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=environment,
        )
        logger.debug("Started worker process %d.", self.process.pid)
        self._usage = psutil.Process(self.process.pid)
        self._least_memory = math.inf
        self._outbox: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._relay, args=(setup, inbox), daemon=True)
        self._thread.start()

    def _relay(self, setup: bytes, inbox: "queue.SimpleQueue[Any]") -> None:
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(Exception), self.process.stdin as jobs, self.process.stdout as answers:
            jobs.write(setup)
            jobs.flush()
            while job := self._outbox.get():
                with contextlib.suppress(OSError):  # it may have left an answer that says why it is gone
                    jobs.write(pickle.dumps(job))
                    jobs.flush()
                while isinstance(message := pickle.load(answers), tuple):
                    inbox.put((self, message))
                inbox.put((self, message))
        inbox.put((self, None))

    def start_job(self, ticket: Any, job: Job) -> None:
        self.ticket = ticket
        self.job = job
        self.set_deadline("The trial", None)
        self._outbox.put(job)

    def set_deadline(self, activity: str, seconds: float | None) -> None:
        self.activity = activity
        self.began = monotonic()
        self.deadline = self.began + (seconds or math.inf)

    def leaks(self) -> bool:
        with contextlib.suppress(psutil.Error):
            usage = self._usage.memory_info()
            private = usage.rss - getattr(usage, "shared", 0)
            self._least_memory = min(self._least_memory, private)
            return private - self._least_memory > MAX_MEMORY_GROWTH
        return True

    def reap(self) -> None:
        self.process.kill()
        self.process.wait()
        self._outbox.put(None)
        self._thread.join(1)


def pack_worker_setup(objectives: Sequence[Objective], threads: int, same_machine: bool = True) -> bytes:
    """Pack a worker process's first message: its number of threads, the log levels and the objectives."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    levels = {each.name: each.level for each in loggers if isinstance(each, logging.Logger) and each.level}
    try:
        return pickle.dumps((threads, levels, pack(list(objectives), same_machine)))
    except Exception as error:
        raise UsageError(
            f"The objective cannot be sent to worker processes: {error}. Create that object inside the "
            "objective, or use workers=1 without trial_timeout."
        ) from error


class Processes:
    """At most `workers` processes are busy. A trial that waits in memory keeps its process, and another is started.

    Workers look for modules where we do, then in `folders`. Each has the `gpus` of one trial, if that is given.
    """

    def __init__(
        self, setup: bytes, workers: int, threads: int, gpus: float | None = None, folders: Sequence[str] = ()
    ) -> None:
        self._setup = setup
        self._free_gpus = gpu_slots(gpus) if gpus else None
        self.workers = self.capacity = min(workers, len(self._free_gpus)) if self._free_gpus else workers
        self._environment = {
            "PYTHONHASHSEED": "0",
            **os.environ,
            **dict.fromkeys(VARIABLES, str(threads)),
            "PYTHONPATH": os.pathsep.join(map(str, [*sys.path, *folders])),
        }
        self._mark = f"HPO_WORKER_{uuid.uuid4().hex.upper()}"
        self._numbers = count()
        self._guard = subprocess.Popen(
            [sys.executable, "-P", guard.__file__, self._mark], stdin=subprocess.PIPE, start_new_session=True
        )
        self._inbox: queue.SimpleQueue[tuple[_Worker, Any]] = queue.SimpleQueue()
        self._busy: list[_Worker] = []
        self._waiting: dict[TrialId, _Worker] = {}
        self._idle = [self._start_worker() for _ in range(self.workers)]

    def _start_worker(self) -> _Worker:
        environment = self._environment | {self._mark: str(next(self._numbers))}
        if self._free_gpus is not None:
            if not self._free_gpus:  # the trial that has waited longest gives its GPU up, and may be trained again
                self._kill(self._waiting.pop(next(iter(self._waiting))))
            environment[VISIBLE] = self._free_gpus.pop(0)
        return _Worker(environment, self._setup, self._inbox)

    def _kill(self, worker: _Worker) -> None:
        guard.kill_marked(self._mark, worker.environment[self._mark])
        worker.reap()
        if self._free_gpus is not None:
            self._free_gpus.append(worker.environment[VISIBLE])

    def submit(self, ticket: Any, job: Job) -> None:
        if job.trial_id in self._waiting:
            self._idle.append(self._waiting.pop(job.trial_id))
        while self._idle and self._idle[-1].process.poll() is not None:
            self._kill(self._idle.pop())
        worker = self._idle.pop() if self._idle else self._start_worker()
        self._busy.append(worker)
        worker.start_job(ticket, job)

    def collect(self, timeout: float = POLL_SECONDS) -> list[tuple[Any, Outcome]]:
        timeout = min([timeout, *(worker.deadline - monotonic() for worker in self._busy)])
        outcomes: dict[_Worker, Outcome] = {}
        with contextlib.suppress(queue.Empty):
            worker, message = self._inbox.get(timeout=max(timeout, 0))
            while True:
                if (
                    worker in self._busy
                    and worker not in outcomes
                    and (outcome := _outcome_of_message(worker, message))
                ):
                    outcomes[worker] = outcome
                worker, message = self._inbox.get_nowait()
        for worker in self._busy:
            if worker not in outcomes and (outcome := _outcome_if_dead_or_late(worker)):
                outcomes[worker] = outcome
        for worker, outcome in outcomes.items():
            self._busy.remove(worker)
            if outcome.alive:
                self._waiting[worker.job.trial_id] = worker
            elif outcome.end in ("crashed", "timed_out") or worker.leaks():
                reason = outcome.reason if outcome.end in ("crashed", "timed_out") else "Its memory has grown."
                logger.info("Replacing worker process %d. %s", worker.process.pid, reason)
                self._kill(worker)
            else:
                self._idle.append(worker)
        return [(worker.ticket, outcome) for worker, outcome in outcomes.items()]

    def close(self) -> None:
        if self._guard.returncode is None:
            guard.kill_marked(self._mark)
            self._guard.kill()
            self._guard.communicate()
        for worker in (*self._idle, *self._busy, *self._waiting.values()):
            worker.reap()
        self._idle.clear()
        self._busy.clear()
        self._waiting.clear()


def _outcome_of_message(worker: _Worker, message: Any) -> Outcome | None:
    if isinstance(message, str):
        raise UsageError(f"A worker process cannot load the objective:\n{message}")
    if isinstance(message, tuple):
        worker.set_deadline(*message)
        return None
    if message is None:
        return _crashed(worker)
    return _timed_out(worker) if message.seconds > (worker.job.timeout or math.inf) else message


def _outcome_if_dead_or_late(worker: _Worker) -> Outcome | None:
    """Poll the process itself, because a dead worker's children may keep its pipe open."""
    if worker.process.poll() is not None and monotonic() > worker.began + POLL_SECONDS:
        return _crashed(worker)
    return _timed_out(worker) if monotonic() >= worker.deadline else None


def _timed_out(worker: _Worker) -> Outcome:
    reason = f"{worker.activity} ran past its time limit."
    return Outcome(end="timed_out", reason=reason, seconds=monotonic() - worker.began)


def _crashed(worker: _Worker) -> Outcome:
    with contextlib.suppress(subprocess.TimeoutExpired):
        worker.process.wait(1)
    status = worker.process.returncode
    if status is None or status >= 0:
        reason = f"The worker process exited with status {status}."
    else:
        hint = " The usual cause is running out of memory." if status == -signal.SIGKILL else ""
        reason = f"The worker process died by signal {-status} ({signal.strsignal(-status)}).{hint}"
    return Outcome(end="crashed", reason=reason, seconds=monotonic() - worker.began)
