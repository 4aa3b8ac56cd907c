"""Running the service under uvicorn."""

import gc
import socket
import sys
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from coocdb.errors import CoocdbError, UsageError
from coocdb.server.limits import MAX_HEAD_BYTES
from coocdb.store import Store

_SWITCH_SECONDS = 0.0002  # at Python's 0.005, a lookup beside a slow query waits that long after each system call
_SHUTDOWN_SECONDS = 5
_HEAD_TOO_LARGE = f"The address and headers are over the limit of {MAX_HEAD_BYTES >> 10} KiB."


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        raise UsageError(f"Cannot listen on {host!r}, port {port}: {error}. Choose another --port or --host.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def warm_up(store: Store) -> None:
    """Load the kernels now, or the first clients would wait for them, and some give up after seconds."""
    with suppress(CoocdbError):
        words = [entry.word for entry in store.terms(2)]
        store.counts(words * 256, words * 256)
        store.coherence([words])


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until interrupted. Nothing is logged of what is asked."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # each full collection would walk all the libraries' objects, and stall every request
    config = uvicorn.Config(
        app,
        http=_BoundedProtocol,
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


class _BoundedProtocol(HttpToolsProtocol):
    """uvicorn's fast parser would keep a request's head however long it grew."""

    _unparsed_bytes = 0

    def data_received(self, data: bytes | memoryview) -> None:
        for start in range(0, len(data), MAX_HEAD_BYTES):
            piece = data[start : start + MAX_HEAD_BYTES]
            self._unparsed_bytes += len(piece)
            super().data_received(piece)
            if self._unparsed_bytes >= MAX_HEAD_BYTES and not self.transport.is_closing():
                super().send_400_response(_HEAD_TOO_LARGE)
            if self.transport.is_closing():
                return

    def send_400_response(self, msg: str) -> None:
        super().send_400_response(f"{msg} Percent-encode any text in the address, as `curl -G --data-urlencode` does.")

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)
