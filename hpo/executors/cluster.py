"""Trials on Dask distributed, which needs no shared disk."""

import queue
import uuid
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from time import monotonic
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, SchedulerPlugin

from hpo.executors.cluster_worker import StudyPlugin, run_job
from hpo.executors.jobs import Job, Outcome, TrialId
from hpo.executors.processes import pack_worker_setup
from hpo.loading.code import own_modules
from searchspaces.errors import Interruption, UsageError
from searchspaces.objective import Objective

BACKLOG = 8
"""Jobs that wait at the scheduler, beyond one for each thread. An adaptive cluster grows only if it sees work."""


class _Submission(NamedTuple):
    ticket: Any
    job: Job
    worker: str | None = None


class _Cleanup(SchedulerPlugin):
    """Removes a study from the workers when its client goes, even by SIGKILL."""

    def __init__(self, study: str, client: str) -> None:
        self._study = study
        self._client = client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._study)
            scheduler.remove_plugin(self._study)


class Cluster:
    """`cluster` is a scheduler's address, or a Dask client, which is left open."""

    def __init__(
        self, cluster: str | Client, objectives: Sequence[Objective], threads: int, gpus: float | None
    ) -> None:
        plugin = StudyPlugin(pack_worker_setup(objectives, threads, same_machine=False), own_modules(), threads, gpus)
        self._study = f"hpo-{uuid.uuid4().hex}"
        self._threads: dict[str, int] | None = None
        self._stale_at = 0.0
        self._workers_are_shared = False
        self._running: dict[Any, _Submission] = {}
        self._worker_of_trial: dict[TrialId, str] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._suspects: list[_Submission] = []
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
                self._client.register_plugin(_Cleanup(self._study, self._client.id), name=self._study)
                self._client.register_plugin(plugin, name=self._study)
            except ModuleNotFoundError as error:
                raise UsageError(f"Install hpo-arena on the Dask scheduler and its workers: {error}.") from error
            self._closing = stack.pop_all()

    def _refresh_workers(self) -> dict[str, int]:
        """The threads of each worker, at most a second old."""
        if monotonic() > self._stale_at:
            with suppress(OSError):  # the jobs under way report a lost scheduler
                threads = self._client.nthreads()
                if not threads and self._threads != {}:
                    warnings.warn("The Dask cluster has no workers. Waiting for one to join.", stacklevel=1)
                self._threads = threads
                self._stale_at = monotonic() + 1
                self._workers_are_shared |= any(count > 1 for count in threads.values())
                for future, task in list(self._running.items()):
                    if task.worker and task.worker not in threads:  # its trial is trained again elsewhere
                        del self._running[future]
                        future.cancel()
                        self.submit(task.ticket, task.job)
        return self._threads or {}

    @property
    def workers(self) -> int:
        return max(1, sum(self._refresh_workers().values()))

    @property
    def capacity(self) -> int:
        return 0 if self._suspects or self._trying_alone else 2 * self.workers + BACKLOG

    def submit(self, ticket: Any, job: Job) -> None:
        address = self._worker_of_trial.pop(job.trial_id, None)
        job.run_folder.mkdir(parents=True, exist_ok=True)  # a worker that sees it shares our disk
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a checkpoint
            future = self._client.submit(run_job, self._study, job, pure=False, workers=address, priority=bool(address))
        self._running[future] = _Submission(ticket, job, address)
        future.add_done_callback(self._done.put)

    def collect(self) -> list[tuple[Any, Outcome]]:
        self._refresh_workers()
        if not self._running:
            self._trying_alone = True
            suspect = self._suspects.pop()
            self.submit(suspect.ticket, suspect.job)
        try:
            future = self._done.get(timeout=0.2)
        except queue.Empty:
            return []
        if (task := self._running.pop(future, None)) is None:
            return []
        alone = self._trying_alone
        self._trying_alone = False
        try:
            address, outcome = future.result()
        except KilledWorker:
            # Dask blames every task on a worker that died. So one that may have shared its worker is tried alone.
            if alone or not self._workers_are_shared:
                return [(task.ticket, Outcome(end="crashed", reason="The trial killed each Dask worker that ran it."))]
            self._suspects.append(task)
            return []
        except (CancelledError, OSError) as error:
            raise Interruption(f"The Dask cluster was lost ({error}). What was stored is intact.") from error
        if outcome is None:  # its worker was shutting down
            self.submit(task.ticket, task.job)
            return []
        if outcome.alive:
            self._worker_of_trial[task.job.trial_id] = address
        return [(task.ticket, outcome)]

    def close(self) -> None:
        self._closing.close()
