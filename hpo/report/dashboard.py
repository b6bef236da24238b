"""Serves a study's page on loopback, made afresh whenever the study has changed."""

import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from hpo.report.page import render_page
from hpo.results.study import load_study
from hpo.store.database import NAME
from searchspaces.errors import UsageError

_LOOPBACK_NAMES = ("localhost", "127.0.0.1")
_REST = 3
"""After making a page, the server rests this many times as long, so that it leaves the processor to the study."""


class Dashboard(ThreadingHTTPServer):
    """It has one address, `/`, and reads nothing but the study's database."""

    allow_reuse_port = False

    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._stamp: object = ()
        self._rested = 0.0
        self.page()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None

    def page(self) -> tuple[str, bytes]:
        """The page's version, and the page."""
        with self._lock:
            began = time.monotonic()
            if began >= self._rested and (stamp := self._read_stamp()) != self._stamp:
                version = f'"{time.time_ns()}"'
                self._page = version, render_page(load_study(self.folder), version).encode()
                self._stamp = stamp
                self._rested = time.monotonic() + _REST * (time.monotonic() - began)
            return self._page

    def _read_stamp(self) -> tuple[int, int] | None:
        """What changes with every write."""
        with suppress(OSError):  # reading the study will say what is wrong
            status = (self.folder / NAME).stat()
            return status.st_mtime_ns, status.st_size
        return None


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard

    def do_GET(self) -> None:
        # A page on another site can point its own name at 127.0.0.1, but it cannot change the name that is sent.
        if self.headers.get("Host", "").partition(":")[0].lower() not in _LOOPBACK_NAMES:
            return self.send_error(HTTPStatus.FORBIDDEN, explain="Use the name localhost or 127.0.0.1")
        if self.path.partition("?")[0] != "/":
            return self.send_error(HTTPStatus.NOT_FOUND)
        try:
            version, page = self.server.page()
        except UsageError as error:
            return self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, explain=str(error))
        unchanged = self.headers.get("If-None-Match") == version
        self.send_response(HTTPStatus.NOT_MODIFIED if unchanged else HTTPStatus.OK)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.end_headers()
        if not unchanged:
            self.wfile.write(page)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the reader has closed the tab
            super().handle()

    def log_message(self, format: str, *arguments: Any) -> None:
        """A line for each poll would flood the terminal."""
