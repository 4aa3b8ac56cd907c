"""The HTTP service and the streamed commands on wiki66. All load is bounded, and goes to servers of its own."""

import json
import multiprocessing
import shutil
import socket
import subprocess
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice, takewhile
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

import numpy as np
import orjson
from fastapi import FastAPI

import coocdb
from coocdb.server import running
from tools import measure
from tools.measure import COOCDB, best_seconds, fresh, print_table

N_SINGLE, BATCH, N_BATCHES, N_ROUNDS, N_PROBES, N_ADDITIONS = 20_000, 10_000, 30, 3, 200, 30
LONGEST_LOAD_SECONDS = 300

Pairs = Sequence[tuple[str, str]]
Reply = tuple[int, bytes, float]  # status, body and seconds


def get(path: str, **fields: object) -> bytes:
    return f"GET {path}?{urlencode(fields)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post(path: str, **fields: object) -> bytes:
    body = orjson.dumps(fields)
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def batch_of(pairs: Pairs) -> bytes:
    return post("/pairs", u=[u for u, _ in pairs], v=[v for _, v in pairs])


def send_all(port: int, requests: Iterable[bytes], n_connections: int = 1) -> list[Reply]:
    """One request in flight on each connection. A client library would cost more than the server does."""
    replies, waiting, pending = [], deque(), iter(requests)
    with ExitStack() as stack:
        for request in islice(pending, n_connections):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
            waiting.append((connection, stack.enter_context(connection.makefile("rb")), time.perf_counter()))
            connection.sendall(request)
        while waiting:
            connection, stream, start = waiting.popleft()
            status, length = int(stream.readline().split()[1]), 0
            while line := stream.readline().rstrip():
                length = int(line[15:]) if line.startswith(b"content-length:") else length
            replies.append((status, stream.read(length), time.perf_counter() - start))
            if request := next(pending, None):
                waiting.append((connection, stream, time.perf_counter()))
                connection.sendall(request)
    return replies


def rate(port: int, requests: Sequence[bytes], n_connections: int) -> float:
    start = time.perf_counter()
    replies = send_all(port, requests, n_connections)
    assert all(status == 200 for status, _, _ in replies)
    return len(requests) / (time.perf_counter() - start)


def latencies(replies: Sequence[Reply]) -> list[str]:
    milliseconds = np.percentile([seconds * 1000 for _, _, seconds in replies], [50, 99, 100])
    return [f"{len(replies):,}", *(f"{one:.2f}" for one in milliseconds)]


@contextmanager
def served(store: Path, *options: object) -> Iterator[tuple[int, int]]:
    """A service's port and process id."""
    command = [*COOCDB, "serve", store, *options, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield urlsplit(json.loads(process.stdout.readline())["url"]).port, process.pid
        finally:
            process.terminate()


def run_empty(listener: socket.socket) -> None:
    app = FastAPI()

    @app.get("/pair")
    async def empty():
        return {}

    running.run(app, listener)


@contextmanager
def served_empty() -> Iterator[int]:
    """An empty route under the same uvicorn."""
    with running.listen("127.0.0.1", 0) as listener:
        process = multiprocessing.get_context("spawn").Process(target=run_empty, args=[listener])
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()


def pairs_in(documents: Sequence[str], n_pairs: int) -> Pairs:
    """Words from random places in the text, each with one that follows within the window."""
    tokens, random = [word for line in documents for word in line.split() if len(word) < 100], np.random.default_rng(0)
    places, gaps = random.integers(len(tokens) - 10, size=n_pairs), random.integers(1, 11, n_pairs)
    return [(tokens[place], tokens[place + gap]) for place, gap in zip(places.tolist(), gaps.tolist(), strict=True)]


def rates(port: int, pairs: Pairs) -> Iterator[list[str]]:
    singles = [get("/pair", u=u, v=v) for u, v in pairs[:N_SINGLE]]
    batches = [batch_of(pairs[start : start + BATCH]) for start in range(0, len(pairs), BATCH)]
    with served_empty() as empty_port:
        send_all(empty_port, singles[:100])  # waits for it to start
        runs = {
            "an empty FastAPI route": lambda: rate(empty_port, singles, 16),
            "`GET /pair`": lambda: rate(port, singles, 16),
            f"`POST /pairs`, {BATCH:,} a request": lambda: rate(port, batches, 2) * BATCH,
        }
        first, *later = ([run() for run in runs.values()] for _ in range(1 + N_ROUNDS))
    warm = list(map(median, zip(*later, strict=True)))
    for index, name in enumerate(runs):
        base = max(0, index - 1)  # single requests against the empty route, and batches against single requests
        cells = [f"{one[index]:,.0f}" + f" ({one[index] / one[base]:.2f}x)" * (index > 0) for one in (warm, first)]
        yield [name, *cells]


def each_route(port: int, pairs: Pairs) -> Iterator[list[str]]:
    some, words = pairs[:100], list(dict.fromkeys(v for _, v in pairs))
    topics = [words[start : start + 10] for start in range(500, 1500, 10)]
    singles, slow = (
        [get("/pair", u=u, v=v) for u, v in pairs[:2000]],
        post("/coherence", topics=topics, measure=["c_v"]),
    )
    for name, requests in {
        "`GET /pair`": singles,
        "`GET /neighbors`": [get("/neighbors", word=u) for u, _ in some],
        "`GET /terms`, two letters": [get("/terms", prefix=word[:2]) for word in words[:100]],
        "`GET /concordance`, a pair": [get("/concordance", u=u, v=v) for u, v in some],
        "`GET /service/npmi`, 10 words": [get("/service/npmi", words=" ".join(topic)) for topic in topics],
        "`POST /coherence`, c_v of 100 topics": [slow] * 3,
    }.items():
        replies = send_all(port, requests)
        assert all(status == 200 for status, _, _ in replies), name
        yield [name, *latencies(replies)]
    with ThreadPoolExecutor() as pool:
        busy = pool.submit(send_all, port, [slow] * 8, 2)
        beside = send_all(port, takewhile(lambda _: not busy.done(), cycle(singles)))
    yield ["`GET /pair`, beside two of the last at a time", *latencies(beside)]


def write(path: Path, documents: Sequence[str], probes: Pairs) -> dict[int, list[tuple[int, float]]]:
    """Add and compact. Gives each generation's tf and PPMI of the probes, as the writer itself reads them."""
    with coocdb.open(path) as store:
        truth = {}
        for step in range(N_ADDITIONS + 2):
            if step > N_ADDITIONS:
                store.compact()
            elif step:
                store.add(documents[step::N_ADDITIONS])
            truth[store.generation] = [(store.count(u, v).tf, store.score(u, v)) for u, v in probes]
    return truth


def under_writes(store: Path, copy: Path, documents: Sequence[str], probes: Pairs) -> Iterator[list[str]]:
    shutil.copytree(store, fresh(copy))
    loads = {
        "`GET /pair`": [get("/pair", u=u, v=v) for u, v in probes],
        f"`POST /pairs`, {len(probes)}": [batch_of(probes)],
    }
    spawning = multiprocessing.get_context("spawn")
    with served(copy) as (port, _), ProcessPoolExecutor(1, spawning) as writer, ThreadPoolExecutor() as pool:
        writing, deadline = writer.submit(write, copy, documents, probes), time.monotonic() + LONGEST_LOAD_SECONDS

        def goes_on(request: bytes) -> bool:
            time.sleep(0.02 * request.startswith(b"POST"))
            return not writing.done() and time.monotonic() < deadline

        results = list(pool.map(lambda requests: send_all(port, takewhile(goes_on, cycle(requests))), loads.values()))
        truth = writing.result()
    shutil.rmtree(copy)
    for name, replies in zip(loads, results, strict=True):
        good = [(index, orjson.loads(body)) for index, (status, body, _) in enumerate(replies) if status == 200]
        n_wrong = 0
        for index, answer in good:
            expected = truth[answer["generation"]]
            expected = np.transpose(expected) if "known" in answer else expected[index % len(probes)]
            n_wrong += not np.allclose([answer["tf"], answer["ppmi_tf"]], expected, rtol=0, atol=1e-12)
        generations = len({answer["generation"] for _, answer in good})
        yield [name, *latencies(replies), generations, len(replies) - len(good), n_wrong]


def streams(store: Path, pairs: Pairs) -> Iterator[list[str]]:
    lines = [f"{u} {v}\n".encode() for u, v in pairs]
    for options in [], ["--json"]:
        command, text = [*COOCDB, "pair", store, "-", *options], b"".join(lines)
        seconds = best_seconds(lambda c=command, t=text: subprocess.run(c, input=t, stdout=subprocess.DEVNULL), 1)
        yield [f"`{' '.join(['pair STORE -', *options])}`, a pipe of {len(lines):,}", f"{len(lines) / seconds:,.0f}"]
    with subprocess.Popen([*COOCDB, "pair", store, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def converse() -> None:
            for line in lines[:5000]:
                process.stdin.write(line)
                process.stdin.flush()
                process.stdout.readline()

        yield ["`pair STORE -`, a co-process, warm", f"{5000 / best_seconds(converse):,.0f}"]


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--small", action="store_true", help="use wiki10")
    parser.add_argument("--only", nargs="+", default=["rates", "routes", "writes", "streams"], help="parts to run")
    arguments = parser.parse_args()
    corpus = measure.wiki(arguments.data, arguments.work)[not arguments.small]
    store = corpus.with_suffix(".cooc")
    if not store.exists():
        measure.run(*COOCDB, "add", store, corpus, "--tokenizer", "whitespace")
    with corpus.open(encoding="utf-8") as lines:
        documents = list(islice(lines, 0, None, 20))
    pairs, timings = pairs_in(documents, BATCH * N_BATCHES), ["requests", "median, ms", "p99, ms", "longest, ms"]
    print(measure.machine())
    with served(store) as (port, _):
        if "rates" in arguments.only:
            print_table(["A second", "warm", "first pass"], rates(port, pairs))
        if "routes" in arguments.only:
            print_table(["One at a time", *timings], each_route(port, pairs))
    if "writes" in arguments.only:
        rows = under_writes(store, arguments.work / "served.cooc", documents[:600], pairs[:N_PROBES])
        print_table(["During writes", *timings, "generations", "failed", "wrong"], rows)
    if "streams" in arguments.only:
        print_table(["Stream", "lines a second"], streams(store, pairs))


if __name__ == "__main__":
    main()
