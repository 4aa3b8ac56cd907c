"""Who may ask the service. Other machines are only named in calls to the application; nothing contacts them."""

import asyncio
import socket
import sys

import pytest

from coocdb.server.app import create_app
from tests.serving import asgi_client, served
from tests.support import cli

TOKEN = "0123456789abcdef"
ELSEWHERE = "192.0.2.7"  # reserved for documentation
PAIR = "/pair?u=owl&v=elk"


@pytest.fixture
def ask(store):
    store.add(["owl elk"])

    def ask(address, headers=None, token=None, client="127.0.0.1", **options):
        async def call():
            async with asgi_client(create_app(store, token=token), client) as http:
                return await http.get(address, headers=headers, **options)

        return asyncio.run(call())

    return ask


def test_only_local_names_and_clients_are_answered_without_a_token(ask):
    for host in "localhost", "LOCALHOST:81", "127.0.0.1:8000", "127.8.9.1", "[::1]:8000":
        assert ask(PAIR, {"host": host}).status_code == 200
    for host in "rebound.test", "localhost.test", "127.0.0.1.test:80", "localhost:80@x.test", "", "0.0.0.0", "[::]":
        assert [ask(address, {"host": host}).status_code for address in (PAIR, "/")] == [403, 403]
    assert ask(PAIR, {"x-forwarded-for": "127.0.0.1"}, client=ELSEWHERE).status_code == 403
    assert ask(PAIR, client="::ffff:127.0.0.1").status_code == 200


@pytest.mark.parametrize("token", [None, TOKEN])
def test_other_origins_may_link_to_the_page_and_no_more(ask, token):
    allowed = {"authorization": f"Bearer {TOKEN}"}
    for name, value in [
        ("origin", "http://other.test"),
        ("origin", "http://localhost:3000"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ]:
        assert ask(PAIR, allowed | {name: value}, token).status_code == 403
        page = ask("/", allowed | {name: value}, token)
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"] and page.status_code == 200
        assert "access-control-allow-origin" not in page.headers
    assert ask(PAIR, allowed | {"origin": "http://localhost"}, token).status_code == 200


@pytest.mark.parametrize("client", ["127.0.0.1", ELSEWHERE])
def test_with_a_token_every_request_must_bring_it(ask, client):
    for address in PAIR, "/", "/openapi.json", "/page/main.js", "/service/npmi?words=owl+elk":
        assert ask(address, {}, TOKEN, client).status_code == 401
    for wrong in f"Bearer {TOKEN}x", "Bearer ", TOKEN, "Basic !", "Basic a", b"Bearer \xff":
        assert ask(PAIR, {"authorization": wrong}, TOKEN, client).status_code == 401
    assert ask(PAIR, {"host": "box.test", "authorization": f"bearer {TOKEN}"}, TOKEN, client).json()["tf"] == 1
    assert ask(PAIR, {}, TOKEN, client, auth=("anyone", TOKEN)).json()["tf"] == 1


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", ELSEWHERE, "box.test"])
def test_another_address_is_not_listened_on_without_a_token(store, monkeypatch, host):
    asked = []

    def refuse(address, **_):
        asked.append(address)
        raise OSError("not in a test")

    monkeypatch.setattr(socket, "create_server", refuse)
    monkeypatch.delenv("COOCDB_TOKEN", raising=False)
    assert "needs a token" in cli("serve", store.path, "--host", host).err
    assert "16 or more" in cli("serve", store.path, "--host", host, "--token", "short").err
    assert asked == []
    assert "Cannot listen" in cli("serve", store.path, "--host", host, "--token", TOKEN).err
    assert asked == [(host, 8000)]


def test_a_real_server_takes_its_token_from_the_environment_and_keeps_its_port(store, monkeypatch):
    monkeypatch.setenv("COOCDB_TOKEN", TOKEN)
    with served(store.path) as client:
        assert client.get("info").status_code == 401
        assert client.get("info", auth=("", TOKEN)).json()["documents"] == 0
        assert "another --port" in cli("serve", store.path, "--port", client.base_url.port).err


def test_without_the_extra_the_command_says_what_to_install(store, monkeypatch):
    monkeypatch.delitem(sys.modules, "coocdb.server.app")
    monkeypatch.setitem(sys.modules, "fastapi_offline", None)
    assert ".[serve]" in cli("serve", store.path, "--port", 0).err
