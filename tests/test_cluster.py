"""Additions counted by Dask workers in other processes."""

import gzip
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
from distributed import Client, LocalCluster

import coocdb
from tests.support import assert_equals_twin, cells_of, cli, files_of, zipf_documents
from tests.twin import Twin

DOCUMENTS = zipf_documents(300, 60, 500)
TEXT = "".join(" ".join(document) + "\r\n" for document in DOCUMENTS)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_a_cluster_gives_what_a_local_add_gives(client, tmp_path):
    contents = {
        "a.txt": f"\ufeff{TEXT}\n{'giant ' * 9000}",
        "b.jsonl": "".join(json.dumps({"text": " ".join(one)}) + "\n" for one in DOCUMENTS[::-1]) + "{bad\n",
        "c.vw": "".join(f"d{n} |text {' '.join(one)} |tags t{n % 7}\n" for n, one in enumerate(DOCUMENTS))
        + "z |tags t1:2\n",
        "d.csv": 'id,text\n1,"w1\nw2"\n2,w3 w1\n',
        "e.txt": "",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content.encode())
    (tmp_path / "f.txt.gz").write_bytes(gzip.compress(b"owl w1\n" * 99))
    (tmp_path / "g.txt").write_bytes(b"owl w1\n" * 99)
    files, results = sorted(tmp_path.iterdir()), []
    for name, scheduler in (("local", None), ("cluster", client)):
        with coocdb.create(tmp_path / name, window=3) as store:
            store.add(["w9 yak"])
            report = store.add_files(files, scheduler=scheduler, memory="128KiB", skip_bad=True)
            passages = store.concordance("w400", top=None)
            counts = cells_of(store), cells_of(store, "df"), store.terms(), store.terms(modality="tags")
            results.append((asdict(report), counts, store.info().modalities, passages))
            assert store.check().problems == []
            assert len(os.listdir(store.path / "segments")) == 1
            assert store.add_files(files, skip_bad=True).documents == 0
    assert results[0] == results[1]


def test_a_grown_file_from_the_command_line(client, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for copies in (1, 2, 2):
        (tmp_path / "a.txt").write_bytes(TEXT.encode() * copies)
        assert cli("add", store.path, "a.txt", "--scheduler", client.scheduler.address, "--memory", "1MiB").code == 0
    assert_equals_twin(store, Twin(DOCUMENTS * 2, 2))
    assert store.generation == 2


def test_a_workers_error_names_the_line_and_changes_nothing(client, store, tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXT.encode() + b"\xff\n")
    before = files_of(store.path)
    with pytest.raises(coocdb.InputError, match="line 301"):
        store.add_files([tmp_path / "a.txt"], scheduler=client, memory="1MiB")
    with pytest.raises(coocdb.UsageError, match="standard input"):
        store.add_files(["-"], scheduler=client)
    assert files_of(store.path) == before


def test_a_killed_worker_changes_no_count(client, store, tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXT.encode() * 3)
    victim = min(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(store.add_files, [tmp_path / "a.txt"], scheduler=client, memory="128KiB")
        while len(list(store.path.glob("segments/*.work/*"))) < 4 and not adding.done():
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        assert not adding.done()
        assert adding.result().documents == 900
    assert_equals_twin(store, Twin(DOCUMENTS * 3, 2))
    assert len(os.listdir(store.path / "segments")) == 1
