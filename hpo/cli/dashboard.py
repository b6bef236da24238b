"""`hpo dashboard`."""

import argparse
from contextlib import suppress
from pathlib import Path

from searchspaces.errors import UsageError


def main(argv: list[str]) -> None:
    """Serve a study's report on this machine, and follow the study as it runs."""
    parser = argparse.ArgumentParser(prog="hpo dashboard", description=main.__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="the study's folder")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="the port to listen on (default: a free one)")
    arguments = parser.parse_args(argv)
    if not 0 <= arguments.port <= 65535:
        raise UsageError(f"--port must be from 0 to 65535, not {arguments.port}.")
    from hpo.report.dashboard import Dashboard

    with Dashboard(arguments.folder.expanduser(), arguments.port) as server, suppress(KeyboardInterrupt):
        print(f"The study is at http://127.0.0.1:{server.server_port}/ until you press Ctrl-C.", flush=True)
        server.serve_forever()
