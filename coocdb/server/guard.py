"""Who may ask. A store holds its corpus, so web pages and other machines are kept out."""

import base64
import hmac
import ipaddress
import re
from functools import lru_cache

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from coocdb.errors import UsageError
from coocdb.server.replies import refusal

MIN_TOKEN_CHARACTERS = 16
_PAGES = ("/", "/docs")
_HOST_HEADER = re.compile(rb"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d*)?", re.IGNORECASE)


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    """Decided without DNS, where anyone can point a name at this machine."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@lru_cache(maxsize=256)
def _names_loopback(host_header: bytes) -> bool:
    match = _HOST_HEADER.fullmatch(host_header)
    return match is not None and is_loopback((match[1] or match[2]).decode())


def check_access(host: str, token: str | None) -> None:
    """Refuse to listen where others could read the store unasked."""
    remedy = "Set COOCDB_TOKEN to a secret, such as the output of `openssl rand -hex 16`."
    if token is None and not is_loopback(host):
        raise UsageError(f"Other machines could read the store at {host!r}, so that address needs a token. {remedy}")
    if token is not None and not re.fullmatch(f"[!-~]{{{MIN_TOKEN_CHARACTERS},}}", token):
        raise UsageError(f"A token is {MIN_TOKEN_CHARACTERS} or more ASCII characters, without spaces. {remedy}")


class Guard:
    """With a token, every request must bring it. Without one, both the client and the name it used must be local."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = None if token is None else token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = self._refusal(scope) if scope["type"] == "http" else None
        await (reply or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        if self._token is None:
            if not _names_loopback(headers.get(b"host", b"")):
                return refusal(403, "The Host must be localhost or a loopback address. Other names need a token.")
            if not (scope.get("client") and is_loopback(scope["client"][0])):
                return refusal(403, "Only this machine may ask. Others need the service to be started with a token.")
        if _is_cross_origin(headers) and not (scope["path"] in _PAGES and scope["method"] == "GET"):
            return refusal(403, "Pages from another origin may not ask this service.")
        if self._token is not None and not hmac.compare_digest(_given_token(headers), self._token):
            message = "Send the token as `Authorization: Bearer TOKEN`, or as the password with any user name."
            return refusal(401, message, {"www-authenticate": 'Basic realm="coocdb"'})
        return None


def _is_cross_origin(headers: dict[bytes, bytes]) -> bool:
    if site := headers.get(b"sec-fetch-site"):  # unlike Host, this survives a proxy
        return site not in (b"same-origin", b"none")
    return b"origin" in headers and headers[b"origin"].partition(b"://")[2] != headers.get(b"host")


def _given_token(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":  # which browsers prompt for, and which fits in a client's address
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return credentials.strip() if scheme.lower() == b"bearer" else b""
