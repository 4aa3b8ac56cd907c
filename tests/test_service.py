"""The HTTP service gives the command line's answers, follows the store, and refuses what is too large."""

import asyncio
import json
import math
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest
from palmettopy.palmetto import Palmetto

import coocdb
from coocdb import answers
from coocdb.server import shapes
from coocdb.server.app import create_app
from tests.serving import asgi_client, served
from tests.support import cli, documents_of, files_of, zipf_documents
from tests.twin import Twin

DOCUMENTS = [*documents_of("owl elk / owl fox / ant bee owl elk / ёж a&b c+d ёж"), *zipf_documents(40, 30, 40)]
TWIN = Twin(DOCUMENTS, 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "s.cooc"
    with coocdb.create(folder, window=2) as store:
        store.add(DOCUMENTS, "all")
        coocdb.TopicHierarchy((2, 3)).fit(store).save(folder.parent / "m")
    return folder


@pytest.fixture(scope="module")
def client(folder):
    before = files_of(folder)
    with served(folder, "--model", folder.parent / "m") as client:
        yield client
    assert files_of(folder) == before


@pytest.mark.parametrize(
    ("address", "command"),
    [
        ("pair?u=OWL&v=elk", "pair OWL elk"),
        ("pair?v=bee&u=fox", "pair fox bee"),
        ("pair?u=a%26b&v=c%2Bd", "pair a&b c+d"),
        ("pair?u=ёж&v=ёж&shift=2&smoothing=0.75&modality=text", "pair ёж ёж --shift 2 --smoothing 0.75"),
        ("neighbors?word=w1", "neighbors w1"),
        ("neighbors?word=w2&top=3&measure=npmi&counts=df", "neighbors w2 --top 3 --measure npmi --counts df"),
        ("terms?prefix=w1&top=4", "terms --prefix w1 --top 4"),
        ("concordance?u=owl", "concordance owl"),
        ("concordance?u=w1&v=w2&top=2&offset=1&window=4", "concordance w1 w2 --top 2 --offset 1 --window 4"),
    ],
)
def test_answers_are_the_command_lines(client, folder, address, command):
    name, *arguments = command.split()
    answer = client.get(address).json()
    assert answer == cli(name, folder, *arguments, "--json").json
    assert getattr(shapes, name.title()).model_validate(answer).model_dump() == answer


def test_info_and_coherence_are_the_command_lines(client, folder):
    assert client.get("info").json() == cli("info", folder, "--json").json | {"model": "TopicHierarchy"}
    text = b"owl elk zzz\nw1, w2, w3\n"
    expected = cli("coherence", folder, "-", "--json", stdin=text).json
    for body in {"topics": [["owl", "elk", "zzz"], ["w1", "w2", "w3"]]}, {"text": text.decode()}:
        assert client.post("coherence", json=body).json() == expected
    body = {"topics": [["owl", "elk", "ant"]], "measure": ["c_v"], "width": 3, "explain": True}
    arguments = "--measure", "c_v", "--width", 3, "--explain", 0, "--json"
    answer = client.post("coherence", json=body).json()
    assert answer == cli("coherence", folder, "-", *arguments, stdin=b"owl elk ant").json
    assert shapes.Coherence.model_validate(answer).model_dump() == answer


def test_a_models_answers_are_the_command_lines(client, folder):
    model, generation = folder.parent / "m", {"generation": 1}
    topics = cli("topics", model, "--store", folder, "--top", 4, "--json").json
    assert client.get("topics?top=4").json() == topics | generation and topics["coherence"]
    word = topics["topics"][0][0]
    similar = cli("similar", model, word, "--top", 3, "--json").json
    assert client.get(f"similar?word={word}&top=3").json() == similar | generation and len(similar["similar"]) == 3
    assert (client.get("similar?word=zzz").status_code, client.get("topics?modality=x").status_code) == (404, 422)


def test_vectors_from_elsewhere_beside_a_store_that_cannot_score_them(store, tmp_path):
    (tmp_path / "v.txt").write_text("3 2\nowl 1 0\nelk 0.8 0.6\nfox 0 1\n")

    async def ask():
        async with asgi_client(create_app(store, coocdb.load_model(tmp_path / "v.txt"))) as client:
            return (await client.get("similar?word=owl")).json(), (await client.get("topics")).json()

    similar, topics = asyncio.run(ask())
    assert [(one["word"], round(one["similarity"], 3)) for one in similar["similar"]] == [("elk", 0.8), ("fox", 0)]
    assert (shapes.Topics.model_validate(topics).topics, topics["coherence"]) == (
        [["owl", "elk"], ["fox", "elk"]],
        None,
    )


@pytest.mark.parametrize("n_words", [0, 3, 30])
def test_batches_equal_brute_force(client, n_words):
    pairs = [*product([*TWIN.terms[::-1][:n_words], "zzz"], repeat=2)][:-1]
    body = {"u": [u for u, _ in pairs], "v": [v for _, v in pairs], "measure": ["pmi", "g2", "conditional"], "shift": 2}
    answer = client.post("pairs", json=body).json()
    assert answer.pop("generation") == 1
    assert answer.pop("known") == ["zzz" not in pair for pair in pairs]
    assert answer.pop("tf") == [TWIN.tf[pair] for pair in pairs]
    assert answer.pop("df") == [TWIN.df[pair] for pair in pairs]
    assert list(answer) == ["pmi_tf", "pmi_df", "g2_tf", "conditional_tf", "conditional_df"]
    for name, scores in answer.items():
        expected = [-math.inf if "zzz" in pair else TWIN.score(*pair, *name.split("_"), shift=2) for pair in pairs]
        assert scores == [None if one == -math.inf else pytest.approx(one, abs=1e-9) for one in expected]


def test_an_unknown_word_is_a_404_and_has_spellings(client):
    for address in "pair?u=owl&v=elq", "pair?v=owl&u=elq", "neighbors?word=elq", "concordance?u=elq":
        reply = client.get(address)
        assert (reply.status_code, reply.json()["word"], reply.json()["generation"]) == (404, "elq", 1)
    assert client.get("spellings?word=elq").json() == {"word": "elq", "spellings": ["elk"], "generation": 1}


REFUSED = {
    "pair?u=owl": (None, "v: Field required"),
    "pair?u=owl&v=elk&shif=2": (None, "shif"),
    "pair?u=owl&v=elk&shift=nan": (None, "shift"),
    "pair?u=owl&v=elk&modality=tags": (None, "It has: text"),
    f"pair?u=owl&v={'x' * 1025}": (None, "1024"),
    "neighbors?word=owl&top=10001": (None, "10000"),
    "neighbors?word=owl&measure=best": (None, "logdice"),
    "concordance?u=owl&v=elk&window=1001": (None, "1000"),
    "concordance?u=owl&context=101": (None, "100"),
    f"service/cv?words={'owl+' * 101}": (None, "100 words"),
    "service/cp?words=owl+elk": (None, "'npmi', 'uci', 'umass' or 'cv'"),
    "pairs#many": ({"u": ["a"] * 100_001, "v": ["a"] * 100_001}, "100000"),
    "pairs#list": ([["owl", "elk"]], "no fields but modality, u, v"),
    "pairs#fields": (dict.fromkeys(range(1000), 0), "no fields but"),
    "pairs#uneven": ({"u": ["owl"], "v": []}, "equally long"),
    "pairs#number": ({"u": ["owl", 3], "v": ["a", "b"]}, "u.1"),
    "pairs#surrogate": ({"u": ["\ud800"], "v": ["a"]}, "JSON in UTF-8"),
    "coherence#topics": ({"topics": [["owl", "elk"]] * 1001}, "1000"),
    "coherence#lines": ({"text": "owl elk\n" * 1001}, "1000 topics"),
    "coherence#words": ({"topics": [["owl"] * 101]}, "100"),
    "coherence#width": ({"topics": [["owl", "elk"]], "width": 1001}, "1000"),
    "coherence#path": ({"topics": __file__}, "topics: Input should be a valid list"),
    "coherence#label": ({"text": json.dumps([[2**70, ["owl", "elk"]]])}, "64 bits"),
    "coherence#surrogate": ({"text": json.dumps([["owl", "\ud800"]])}, "surrogate"),
    "coherence#nothing": ({}, "either"),
    "coherence#empty": ({"text": ""}, "The text is empty"),
}


@pytest.mark.parametrize("address", REFUSED, ids=lambda address: address[:40])
def test_a_refusal_names_the_cause_or_the_limit(client, address):
    body, named = REFUSED[address]
    reply = client.get(address) if body is None else client.post(address, content=json.dumps(body))
    assert reply.status_code == 422 and named in reply.json()["error"]


def test_large_bodies_and_heads_are_refused_before_they_end(client):
    def reply_to(request):
        with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
            connection.sendall(request)
            return connection.makefile("rb").read()

    head = b"POST /pairs HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    reply = reply_to(head + b"Content-Length: 99000000000\r\n\r\n")
    assert b" 413 " in reply and b"16 MiB" in reply
    reply = reply_to((head + b"Long: ").ljust(64 << 10, b"x"))
    assert b" 400 " in reply and b"64 KiB" in reply
    assert b"Percent-encode" in reply_to("GET /terms?prefix=ёж HTTP/1.1\r\n\r\n".encode())
    assert client.post("pairs", content=(b" " * (1 << 20) for _ in range(17))).status_code == 413


def test_palmettos_clients(client, folder):
    palmetto, words = Palmetto(f"{client.base_url}service/", timeout=120), TWIN.terms[:12]
    with coocdb.open(folder) as store:
        for name, measure in ("npmi", "c_npmi"), ("uci", "c_uci"), ("umass", "u_mass"), ("cv", "c_v"):
            expected = store.coherence([words], measure, top=None).mean
            assert palmetto.get_coherence(words, name) == expected
            reply = client.post(f"service/{name}", data={"words": " ".join(words)})
            assert (float(reply.text), reply.headers["x-generation"]) == (expected, "1")


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_with_a_body_that_claims_to_be_a_form(client):
    def curl(address, *arguments):
        return json.loads(subprocess.check_output(["curl", "-sS", "--noproxy", "*", *arguments, address]))

    assert curl(f"{client.base_url}pair", "-G", "--data-urlencode", "u=ёж", "--data-urlencode", "v=a&b")["tf"] == 2
    assert curl(f"{client.base_url}pairs", "-d", '{"u": ["ёж"], "v": ["a&b"]}')["tf"] == [2]


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_nodes_fetch(client):
    script = """
        const one = await fetch(process.argv[1] + "pair?u=owl&v=elk");
        const many = await fetch(process.argv[1] + "pairs", {method: "POST", body: '{"u": ["owl"], "v": ["fox"]}'});
        console.log((await one.json()).tf, (await many.json()).tf[0]);
    """
    assert subprocess.check_output(["node", "--input-type=module", "-e", script, str(client.base_url)]) == b"2 1\n"


def test_schemathesis_finds_no_server_error_and_no_answer_off_the_spec(client, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}openapi.json", "-c", checks]
    command += ["--phases", "examples,fuzzing", "--max-examples", "15", "--seed", "0", "--suppress-health-check", "all"]
    environment = os.environ | {"no_proxy": "*"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout


def test_answers_follow_additions_and_each_belongs_to_its_generation(store):
    seen, done, expected = [], threading.Event(), {0: None}

    def ask(client):
        while not done.wait(0.002):
            one, many = client.get("pair?u=owl&v=elk"), client.post("pairs", json={"u": ["owl"], "v": ["elk"]})
            assert one.status_code in (200, 404) and many.status_code == 200
            seen.append((one.json()["generation"], one.json().get("ppmi_tf")))
            seen.append((many.json()["generation"], many.json()["ppmi_tf"][0]))
            info = client.get("info").json()
            assert info["documents"] == sum(batch["documents"] for batch in info["batches"])

    with served(store.path) as client, ThreadPoolExecutor(2) as pool:
        assert client.get("pair?u=owl&v=elk").status_code == 404
        asking, documents = [pool.submit(ask, client) for _ in range(2)], []
        try:
            for number in range(12):
                documents += [["owl", "elk"], [f"new{number}"] * (number + 2)]
                store.add(documents[-2:], compact=number % 3 == 2)
                expected[store.generation] = pytest.approx(Twin(documents, 2).score("owl", "elk"))
                assert client.get(f"neighbors?word=new{number}").json()["generation"] == store.generation
        finally:
            done.set()
        for future in asking:
            future.result()
    assert seen and all(score == expected[generation] for generation, score in seen)


def test_a_question_that_a_removal_overtakes_is_asked_again(store, monkeypatch):
    store.add(["owl elk"], "kept")
    store.add(["owl yak"], "gone")
    neighbors, generations = answers.neighbors, []

    def overtaken(snapshot, **options):
        generations.append(snapshot.generation)
        if len(generations) == 1:
            store.remove("gone")
        return neighbors(snapshot, **options)

    async def ask():
        async with asgi_client(create_app(store)) as client:
            return (await client.get("neighbors?word=owl")).json()

    monkeypatch.setattr(answers, "neighbors", overtaken)
    answer = asyncio.run(ask())
    assert ([one["word"] for one in answer["neighbors"]], answer["generation"], generations) == (["elk"], 3, [2, 3])


def test_slow_questions_do_not_hold_up_quick_ones(store, monkeypatch):
    store.add(["owl elk"])
    started, released = threading.Event(), threading.Event()
    monkeypatch.setattr(answers, "coherence", lambda *_, **__: started.set() or released.wait(60))

    async def ask():
        async with asgi_client(create_app(store)) as client:
            slow = [asyncio.create_task(client.post("coherence", json={"topics": [["a"]]})) for _ in range(50)]
            assert await asyncio.to_thread(started.wait, 60)
            quick = [await client.get(address) for address in ("pair?u=owl&v=elk", "neighbors?word=owl", "info")]
            quick.append(await client.post("pairs", json={"u": ["owl"], "v": ["elk"]}))
            assert [reply.status_code for reply in quick] == [200] * 4 and not any(task.done() for task in slow)
            released.set()
            assert all(reply.json() is True for reply in await asyncio.gather(*slow))

    asyncio.run(ask())


def test_a_store_without_text_and_a_damaged_one_say_so(path):
    with coocdb.create(path, keep_documents=False) as store:
        store.add(["owl elk"])

    async def ask(address):
        with coocdb.open(path) as store:
            async with asgi_client(create_app(store)) as client:
                reply = await client.get(address)
                return reply.status_code, reply.json()["error"]

    status, message = asyncio.run(ask("concordance?u=owl"))
    assert status == 409 and "counts only" in message
    os.truncate(next(path.glob("segments/*")), 100)
    for address in "pair?u=owl&v=elk", "terms":
        status, message = asyncio.run(ask(address))
        assert status == 503 and "damaged" in message
