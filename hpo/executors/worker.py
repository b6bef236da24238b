"""A worker process: `python -m hpo.executors.worker FD`."""

import contextlib
import sys
import traceback
from multiprocessing.connection import Connection

from hpo.executors.host import Host
from hpo.executors.threads import ThreadLimit
from hpo.loading.code import unpack


def serve(parent: Connection) -> None:
    """Answers each job with an outcome, after None when a timed trial begins. Text means it could not start."""
    threads, packed = parent.recv()
    try:
        host = Host(unpack(packed), ThreadLimit(threads))
    except Exception:
        parent.recv()
        parent.send(traceback.format_exc())
        return
    del packed
    while True:
        job = parent.recv()
        outcome = host.run(job, None if job.timeout is None else lambda: parent.send(None))
        sys.stdout.flush()
        sys.stderr.flush()
        parent.send(outcome)
        del job, outcome


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv.pop())))
