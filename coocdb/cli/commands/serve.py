"""coocdb serve."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import coocdb
from coocdb.cli.options import AsJson, Memory, StorePath
from coocdb.cli.output import print_json
from coocdb.errors import UsageError, install_hint
from coocdb.resources import DEFAULT_MEMORY


def serve(
    store: StorePath,
    model: Annotated[
        Path | None, Option(help="Serve this saved model, or these vectors, too.", show_default=False)
    ] = None,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    token: Annotated[
        str | None,
        Option(envvar="COOCDB_TOKEN", help="A secret that clients must send. The variable hides it from other users."),
    ] = None,
    memory: Memory = DEFAULT_MEMORY,
    as_json: AsJson = False,
) -> None:
    """Answer lookups over HTTP, with an explorer page. Follows additions, and changes nothing."""
    try:
        from coocdb.server import running
        from coocdb.server.app import create_app
        from coocdb.server.guard import check_access
    except ModuleNotFoundError as error:
        raise UsageError(f"The service needs {error.name}. {install_hint('serve')}") from None

    check_access(host, token)
    loaded = None if model is None else coocdb.load_model(model, memory=memory)
    with coocdb.open(store) as opened, running.listen(host, port) as listener:
        app, url = create_app(opened, loaded, token), running.url_of(listener)
        running.warm_up(opened)
        if as_json:
            print_json({"url": url, "generation": opened.generation})
        else:
            print(f"Serving {store} at {url} with its API at {url}docs. Ctrl-C stops it.")
        sys.stdout.flush()
        running.run(app, listener)
