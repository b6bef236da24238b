"""The side of a study that lives on each Dask worker.

Jobs run in worker processes of ours. So trials get the same isolation, time limits and random state as on one
machine, and a crash does not take the Dask worker with it.
"""

import queue
import shutil
import threading
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import WorkerPlugin, get_worker

from hpo.executors.jobs import Job, Outcome
from hpo.executors.processes import Processes
from hpo.store.files import folder_name, read_files, write_files


class StudyPlugin(WorkerPlugin):
    """The study's code and data, which Dask sends once to each worker, also to those that join later."""

    def __init__(self, worker_setup: bytes, modules: dict[str, bytes], threads: int, gpus: float | None) -> None:
        self._worker_setup = worker_setup
        self._modules = modules
        self._threads = threads
        self._gpus = gpus

    def setup(self, worker: Any) -> None:
        self._folder = TemporaryDirectory(dir=worker.local_directory)
        write_files(Path(self._folder.name, "modules"), self._modules)
        self._requests: queue.SimpleQueue[tuple[Future[Outcome | None], Job] | None] = queue.SimpleQueue()
        self._closed = False
        self._server = threading.Thread(target=self._serve, args=(worker.state.nthreads,), daemon=True)
        self._server.start()

    def teardown(self, worker: Any) -> None:
        self._closed = True
        self._requests.put(None)
        self._server.join()
        self._folder.cleanup()

    def _serve(self, workers: int) -> None:
        """One thread owns the processes, and answers the Dask threads that wait in `run`."""
        processes = None
        running: set[Future[Outcome | None]] = set()
        while not self._closed:
            try:
                has_room = not processes or len(running) < processes.workers
                if has_room and (not running or not self._requests.empty()) and (request := self._requests.get()):
                    running.add(request[0])
                    modules = [str(Path(self._folder.name, "modules"))]
                    processes = processes or Processes(self._worker_setup, workers, self._threads, self._gpus, modules)
                    processes.submit(*request)
                elif processes and running:
                    for future, outcome in processes.collect(0.01):
                        running.remove(future)
                        future.set_result(outcome)
            except Exception as error:
                while running:
                    running.pop().set_exception(error)
        if processes:
            processes.close()

    def run(self, job: Job) -> Outcome | None:
        """None if the worker is shutting down. Without the study's disk, the trial's files go back with it."""
        shares_disk = job.run_folder.is_dir()
        job = job if shares_disk else replace(job, run_folder=Path(self._folder.name, "trials", folder_name(job.run)))
        future: Future[Outcome | None] = Future()
        self._requests.put((future, job))
        while True:
            try:
                outcome = future.result(0.2)
                break
            except TimeoutError:
                if self._closed:
                    return None
        if outcome and not shares_disk and not outcome.alive:
            outcome.trial_files = read_files(job.folder())
            shutil.rmtree(job.folder(), ignore_errors=True)
        return outcome


def run_job(study: str, job: Job) -> tuple[str, Outcome | None]:
    """The Dask task. It also returns the worker's address, where a trial that stays alive must be continued."""
    worker = get_worker()
    return worker.address, worker.plugins[study].run(job)  # type: ignore[attr-defined]
