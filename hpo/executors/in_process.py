"""The executor that runs each job in the caller's process, where a debugger can follow it."""

import signal
import threading
from collections.abc import Sequence
from types import FrameType
from typing import Any

from hpo.executors.host import Host
from hpo.executors.jobs import Job, Outcome
from hpo.executors.threads import ThreadLimit
from searchspaces.objective import Objective


class InProcess:
    """It watches for Ctrl-C itself, because some libraries catch that and return a half-trained model."""

    workers = capacity = 1

    def __init__(self, objectives: Sequence[Objective], limit: ThreadLimit) -> None:
        self._host = Host(objectives, self._before_step, self._announce)
        self._limit = limit
        self._interrupted = False
        self._on_main_thread = threading.current_thread() is threading.main_thread()
        self._alarm_handler: Any = None
        self._watched = [
            number
            for number in (signal.SIGINT, signal.SIGTERM)
            if self._on_main_thread and signal.getsignal(number) is signal.default_int_handler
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

    def _announce(self, activity: str, seconds: float | None) -> None:
        """Only a worker can be killed. Here an alarm, where the system has one, raises in a hook that is overdue."""
        if self._alarm_handler is not None:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, self._alarm_handler)
            self._alarm_handler = None
        if seconds and self._on_main_thread and hasattr(signal, "setitimer"):

            def expire(number: int, frame: FrameType | None) -> None:
                raise TimeoutError(f"{activity} ran past its time limit.")

            self._alarm_handler = signal.signal(signal.SIGALRM, expire)
            signal.setitimer(signal.ITIMER_REAL, seconds)

    def submit(self, ticket: Any, job: Job) -> None:
        self._next = ticket, job

    def collect(self) -> list[tuple[Any, Outcome]]:
        ticket, job = self._next
        try:
            outcome = self._host.run(job)
        finally:
            self._announce("", None)
        if self._interrupted:
            raise KeyboardInterrupt
        return [(ticket, outcome)]

    def close(self) -> None:
        self._host.close()
        while self._watched:
            signal.signal(self._watched.pop(), signal.default_int_handler)
