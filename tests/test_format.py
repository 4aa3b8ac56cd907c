"""docs/format.md is enough to read a store: the plain reader, written from it, agrees with brute force."""

import ast
import json
import math
import struct
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest
import xxhash
from hypothesis import given

import coocdb
from tests import plain_reader
from tests.plain_reader import PlainStore
from tests.support import corpora, scratch_store, zipf_documents
from tests.twin import Twin


def assert_reads_as_twin(plain, twin, words):
    for u, v in product(words, words):
        assert plain.count(u, v) == (twin.tf[u, v], twin.df[u, v])
        for counts in ("tf", "df"):
            assert plain.lift(u, v, counts) == pytest.approx(math.exp(twin.score(u, v, "pmi", counts)))
    tokens = [token for (field,) in twin.documents for token in field]
    for word in words:
        assert plain.summed(word, 13, "d") == twin.frequency[word]
        assert plain.summed(word, 16, "q") == twin.df_sum[word]
        found, start = [], 0
        for section in plain.sections():
            if section.local_id(plain.term_id(word)) is not None:
                found += [start + position for position in section.positions(plain.term_id(word))]
            start += section.header["n_positions"]
        assert found == [position for position, token in enumerate(tokens) if token == word]
    assert [fields for _, _, fields in plain.documents()] == [[("text", field)] for (field,) in twin.documents]


def test_the_reader_has_only_the_page_to_go_by():
    imports = [
        one for one in ast.walk(ast.parse(Path(plain_reader.__file__).read_text())) if "Import" in str(type(one))
    ]
    assert {name.name for one in imports for name in one.names} == {"sqlite3", "lmdb", "struct"}


@pytest.mark.usefixtures("short_spans", "unmerged")
@given(corpora, corpora)
def test_small_stores_of_several_segments_and_spans(first, second):
    with scratch_store(window=3) as store:
        for documents in filter(any, (first, second)):
            store.add(documents)
        path, generation, twin = store.path, store.generation, Twin(first + second, 3)
        store.close()
        with closing(PlainStore(path)) as plain:
            assert plain.generation == generation
            assert_reads_as_twin(plain, twin, twin.terms)


def test_many_pages_blocks_and_strips_with_wide_counts_and_checksums(path):
    rare = [[f"r{number}", "w1"] for number in range(66_000)]
    documents = [*zipf_documents(100, 200, 3000), ["w2", "w3"] * 35_000, *rare]
    with coocdb.create(path, window=1) as store:
        store.add(documents[:50])
        store.add(documents[50:], compact=True)
    twin = Twin(documents, 1)
    assert twin.tf["w2", "w3"] > 2**16
    with closing(PlainStore(path)) as plain:
        (section,) = plain.sections()
        assert len(section.column(20, "q")) > 3 and section.header["n_terms"] > 2**16
        assert_reads_as_twin(plain, twin, [*twin.terms[:6], *twin.terms[300::9000], "r65999", "r9999"])
        assert all(plain.count(u, v) == (tf, twin.df[u, v]) for (u, v), tf in list(twin.tf.items())[::397])
        for key, value in section.transaction.cursor():
            seed = xxhash.xxh3_64_intdigest(key)
            assert value[-8:] == struct.pack("<Q", xxhash.xxh3_64_intdigest(value[:-8], seed))
        ((name, size, digest),) = plain.rows("SELECT name, bytes, digest FROM segments")
        content = (path / "segments" / f"{name}.mdb").read_bytes()
        assert (len(content), xxhash.xxh3_128_hexdigest(content)) == (size, digest)
        assert (path / "generation").read_bytes() == struct.pack("=q", plain.generation)


def test_after_a_removal_and_in_an_extract(store, tmp_path):
    documents = zipf_documents(20, 30, 15)
    store.add(documents, "kept")
    store.add([["w1", "gone"]], "gone")
    store.remove("gone")
    store.extract(tmp_path / "extract.cooc", min_count=5)
    store.close()
    twin = Twin(documents, 2)
    with closing(PlainStore(store.path)) as plain, closing(PlainStore(tmp_path / "extract.cooc")) as extract:
        assert_reads_as_twin(plain, twin, twin.terms)
        assert plain.rows("SELECT last_purge FROM store") == [(3,)]
        for pair, tf in twin.tf.items():
            assert extract.lift(*pair, "tf") == (plain.lift(*pair, "tf") if tf >= 5 else 0)


def test_titles_fields_modalities_bags_and_dropped_tokens(path, tmp_path):
    record = {"name": "Ёж", "head": "owl elk", "body": f"fox {'x' * 2000} owl"}
    (tmp_path / "a.jsonl").write_text(json.dumps(record) + "\n")
    (tmp_path / "b.vw").write_text("second |text owl:2.5 yak:1 |tag wild tame\n")
    with coocdb.create(path, window=2) as store:
        store.add_files(tmp_path / "a.jsonl", "records", text_field=["head", "body"], title_field="name")
        store.add_files(tmp_path / "b.vw", "bags")
        ppmi = store.score("fox", "owl", "pmi", "df")
    with closing(PlainStore(path)) as plain:
        first, second = ((title, batch, sorted(fields, key=str)) for title, batch, fields in plain.documents())
        assert first == ("Ёж", "records", [("text", ["fox", None, "owl"]), ("text", ["owl", "elk"])])
        assert second == ("second", "bags", [("tag", ["wild", "tame"]), ("text", [("owl", 2.5), ("yak", 1.0)])])
        assert (plain.count("elk", "fox"), plain.count("wild", "tame", "tag")) == ((0, 0), (1, 1))
        assert plain.summed("owl", 13, "d", bags=True) == 4.5
        assert math.log(plain.lift("fox", "owl", "df")) == pytest.approx(ppmi)
