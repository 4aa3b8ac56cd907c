"""The service as an ASGI application."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coocdb.server import shapes
from coocdb.server.coherence_routes import add_coherence_routes
from coocdb.server.guard import Guard, check_access
from coocdb.server.lookup_routes import PairShortcut, add_lookup_routes
from coocdb.server.model_routes import add_model_routes
from coocdb.server.replies import HANDLED_ERRORS, on_error
from coocdb.server.service import Service
from coocdb.store import Store

_PAGE = Path(__file__).parent / "page"
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_DOCS_POLICY = _POLICY.replace("'self'", "'self' 'unsafe-inline'", 1)  # Swagger UI starts from an inline script
_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": shapes.Error, "description": "The message names the cause, and any limit that was passed."},
    503: {"model": shapes.Error, "description": "The store cannot be read."},
}


def create_app(store: Store, model: Any = None, token: str | None = None) -> ASGIApp:
    """A read-only service of a store. Without a token it answers only this machine, wherever it is made to listen."""
    check_access("localhost", token)
    app = FastAPIOffline(
        title="coocdb",
        version=version("coocdb"),
        summary="Read-only lookups in a live store. Each answer comes from the one generation that it names.",
        redoc_url=None,
        responses=_ERRORS,
        exception_handlers=dict.fromkeys(HANDLED_ERRORS, on_error),
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
    )
    service = Service(store)
    add_lookup_routes(app, service, None if model is None else type(model).__name__)
    add_coherence_routes(app, service)
    if model is not None:
        add_model_routes(app, service, model)
    _add_page(app)
    return Guard(PairShortcut(_with_content_policy(app), service), token)


def _add_page(app: FastAPI) -> None:
    files = StaticFiles(directory=_PAGE)
    app.mount("/page", files)

    @app.get("/", include_in_schema=False)
    async def explorer(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)


def _with_content_policy(app: ASGIApp) -> ASGIApp:
    """Has browsers load nothing from elsewhere, and run nothing that a corpus may have put in the page."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["content-security-policy"] = _DOCS_POLICY if scope["path"] == "/docs" else _POLICY
                headers.setdefault("cache-control", "no-cache")
            await send(message)

        await app(scope, receive, send_with_policy)

    return call
