"""Real servers on loopback, for the tests of the service and its page."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def served(path, *arguments):
    """A client of `coocdb serve`, which must stop at Ctrl-C without a traceback."""
    command = [sys.executable, "-m", "coocdb", "serve", path, "--port", "0", "--json", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            url = json.loads(line)["url"]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                yield client
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def asgi_client(app, address="127.0.0.1"):
    """Calls an application directly, as from that address. No socket is involved."""
    return httpx.AsyncClient(transport=httpx.ASGITransport(app, client=(address, 1)), base_url="http://localhost")
