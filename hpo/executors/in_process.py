"""The executor that runs each job in the caller's process, where a debugger can follow it."""

import signal
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import FrameType
from typing import Any

from hpo.executors.host import Host
from hpo.executors.jobs import Job, Outcome, TrialId
from hpo.executors.threads import ThreadLimit
from searchspaces.objective import Objective


class InProcess:
    """Runs jobs one at a time.
    It watches for Ctrl-C itself, because some libraries catch that and return a half-trained model.

    A trial that waits in memory keeps its thread, since libraries such as XGBoost hold their random state per thread.
    So with `parallel` above 1, a trial may run in another thread than the caller's, though never at the same time.
    """

    workers = capacity = 1

    def __init__(self, objectives: Sequence[Objective], limit: ThreadLimit) -> None:
        self._host = Host(objectives, self._before_step, self._set_deadline)
        self._limit = limit
        self._interrupted = False
        self._caller = threading.current_thread()
        self._waiting: dict[TrialId, tuple[Job, ThreadPoolExecutor | None]] = {}
        """The latest job and the thread of each trial that waits in memory."""
        self._idle: list[ThreadPoolExecutor | None] = [None]  # None is the caller's thread
        self._threads: list[ThreadPoolExecutor] = []
        self._thread_limits: dict[threading.Thread, ThreadLimit] = defaultdict(lambda: ThreadLimit(limit.threads))
        self._alarm_handler: Any = None
        self._watched = [
            number
            for number in (signal.SIGINT, signal.SIGTERM)
            if self._caller is threading.main_thread() and signal.getsignal(number) is signal.default_int_handler
        ]
        for number in self._watched:
            signal.signal(number, self._interrupt)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        self._interrupted = True
        raise KeyboardInterrupt

    def _before_step(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self._limit.refresh()
        if (thread := threading.current_thread()) is not self._caller:  # OpenMP's limit is for one thread
            self._thread_limits[thread].refresh()

    def _set_deadline(self, activity: str, seconds: float | None) -> None:
        """Only a worker can be killed. Here an alarm, where the system has one, raises in a hook that is overdue."""
        if self._alarm_handler is not None:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, self._alarm_handler)
            self._alarm_handler = None
        if seconds and threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer"):

            def expire(number: int, frame: FrameType | None) -> None:
                raise TimeoutError(f"{activity} ran past its time limit.")

            self._alarm_handler = signal.signal(signal.SIGALRM, expire)
            signal.setitimer(signal.ITIMER_REAL, seconds)

    def submit(self, ticket: Any, job: Job) -> None:
        self._next = ticket, job

    def collect(self) -> list[tuple[Any, Outcome]]:
        ticket, job = self._next
        if job.trial_id in self._waiting:
            _, thread = self._waiting.pop(job.trial_id)
        else:
            thread = self._free_thread()
        try:
            outcome = self._run(job, thread)
        finally:
            self._set_deadline("", None)
        if outcome.alive:
            self._waiting[job.trial_id] = job, thread
        elif thread is None:
            self._idle.append(thread)  # the caller's thread is the first to be used again
        else:
            self._idle.insert(0, thread)
        if self._interrupted:
            raise KeyboardInterrupt
        return [(ticket, outcome)]

    def _free_thread(self) -> ThreadPoolExecutor | None:
        if self._idle:
            return self._idle.pop()
        self._threads.append(ThreadPoolExecutor(1, "hpo-trial"))
        return self._threads[-1]

    def _run(self, job: Job, thread: ThreadPoolExecutor | None) -> Outcome:
        return thread.submit(self._host.run, job).result() if thread else self._host.run(job)

    def close(self) -> None:
        """Stop the trials that are still alive, so that their `finally` blocks run."""
        try:
            while self._waiting:
                _, (job, thread) = self._waiting.popitem()
                self._run(replace(job, action="stop"), thread)
            while self._threads:
                self._threads.pop().shutdown()
        finally:
            while self._watched:
                signal.signal(self._watched.pop(), signal.default_int_handler)
