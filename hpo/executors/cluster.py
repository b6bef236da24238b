"""Trials on Dask distributed, with no shared disk.

Each thread of a Dask worker runs its jobs in a worker process of ours. So trials get the same isolation, time
limits and random state as on one machine, and a crash does not take the Dask worker with it.
"""

import queue
import sys
import sysconfig
import uuid
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker

from hpo.executors.jobs import Job, Outcome
from hpo.executors.processes import Processes, pack_objectives
from searchspaces.errors import Interruption, UsageError
from searchspaces.objective import Objective


class _Crew(WorkerPlugin):
    """The study's code and data, which Dask sends once to each worker, also to those that join later."""

    def __init__(self, packed: bytes, modules: dict[str, bytes], threads: int) -> None:
        self._packed, self._modules, self._threads = packed, modules, threads

    def setup(self, worker: Any) -> None:
        self._folder = TemporaryDirectory(dir=worker.local_directory)
        for name, text in self._modules.items():
            (path := Path(self._folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
        self._idle: list[Processes] = []
        self._dismissed = False

    def teardown(self, worker: Any) -> None:
        self._dismissed = True
        while self._idle:
            self._idle.pop().close()
        self._folder.cleanup()

    def run(self, job: Job) -> Outcome | None:
        try:
            process = self._idle.pop()
        except IndexError:
            process = Processes(self._packed, 1, self._threads, [self._folder.name])
        process.submit(None, job)
        while not self._dismissed:
            for _, outcome in process.collect():
                self._idle.append(process)
                return outcome
        process.close()
        return None


class _Janitor(SchedulerPlugin):
    """Dismisses a study's crew when its client goes, even by SIGKILL."""

    def __init__(self, study: str, client: str) -> None:
        self._study, self._client = study, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._study)
            scheduler.remove_plugin(self._study)


def _run(study: str, job: Job) -> Outcome | None:
    return get_worker().plugins[study].run(job)  # type: ignore[attr-defined]


def _own_modules() -> dict[str, bytes]:
    """The loaded modules that no package manager installed, such as an objective's neighbours."""
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    sources = {}
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        path = Path(getattr(spec, "origin", None) or "")
        ours = name.partition(".")[0] in ("__main__", "hpo", "searchspaces", "objectives")
        if ours or path.suffix != ".py" or "site-packages" in path.parts or any(map(path.is_relative_to, installed)):
            continue
        with suppress(OSError):
            sources[name.replace(".", "/") + ("/__init__.py" if path.stem == "__init__" else ".py")] = path.read_bytes()
    return sources


class Cluster:
    """`cluster` is a scheduler's address, or a Dask client, which is left open."""

    def __init__(self, cluster: str | Client, objectives: Sequence[Objective], threads: int) -> None:
        crew = _Crew(pack_objectives(objectives, same_machine=False), _own_modules(), threads)
        self._study = f"hpo-{uuid.uuid4().hex}"
        self._slots, self._neighbours, self._stale_at = 1, False, 0.0
        self._running: dict[Any, tuple[Any, Job]] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._suspects: list[tuple[Any, Job]] = []
        self._trying_alone = False
        with ExitStack() as stack:
            try:
                # A client of our own, whose leaving tells the cluster to clean up.
                address = cluster if isinstance(cluster, str) else cluster.scheduler.address
                security = None if isinstance(cluster, str) else cluster.security
                self._client = stack.enter_context(Client(address, timeout=10, set_as_default=False, security=security))
            except (OSError, ValueError) as error:
                raise UsageError(f"Cannot reach a Dask scheduler at {cluster}: {error}") from error
            try:
                self._client.register_plugin(_Janitor(self._study, self._client.id), name=self._study)
                self._client.register_plugin(crew, name=self._study)
            except ModuleNotFoundError as error:
                raise UsageError(f"Install hpo-arena on the Dask scheduler and its workers: {error}.") from error
            if not self._client.nthreads():
                warnings.warn("The Dask cluster has no workers yet. Waiting for one to join.", stacklevel=1)
            self._closing = stack.pop_all()

    @property
    def workers(self) -> int:
        if monotonic() > self._stale_at:
            with suppress(OSError):  # the jobs under way report a lost scheduler
                threads = self._client.nthreads().values()
                self._slots, self._stale_at = max(1, sum(threads)), monotonic() + 1
                self._neighbours |= any(count > 1 for count in threads)
        return 0 if self._suspects or self._trying_alone else self._slots

    def submit(self, ticket: Any, job: Job) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a checkpoint
            future = self._client.submit(_run, self._study, job, pure=False)
        self._running[future] = ticket, job
        future.add_done_callback(self._done.put)

    def collect(self) -> list[tuple[Any, Outcome]]:
        if not self._running:
            self._trying_alone = True
            self.submit(*self._suspects.pop())
        try:
            future = self._done.get(timeout=0.2)
        except queue.Empty:
            return []
        ticket, job = self._running.pop(future)
        alone, self._trying_alone = self._trying_alone, False
        try:
            if outcome := future.result():
                return [(ticket, outcome)]
            self.submit(ticket, job)  # its worker was shutting down
        except KilledWorker:
            # Dask has retried it already, but it blames a killer's neighbours too: those get a try alone.
            if alone or not self._neighbours:
                return [(ticket, Outcome(end="crashed", reason="The trial killed each Dask worker that ran it."))]
            self._suspects.append((ticket, job))
        except (CancelledError, OSError) as error:
            raise Interruption(f"The Dask cluster was lost ({error}). What was stored is intact.") from error
        return []

    def close(self) -> None:
        self._closing.close()
