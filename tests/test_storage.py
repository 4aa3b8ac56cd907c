"""The segment format, merging, the catalog and damage."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

import coocdb
from coocdb.resources import Resources
from coocdb.storage import schema
from coocdb.storage.catalog import REVISION
from coocdb.storage.database import writing_engine
from coocdb.storage.documents import SectionText
from coocdb.storage.format import Part, SectionHeader
from coocdb.storage.merge import merge_all
from coocdb.storage.merge_policy import MAX_OPEN_INPUTS, first_to_merge, next_merge_group
from coocdb.storage.migrate import upgrade
from coocdb.storage.rows import RowBlock, add_pair_counts
from coocdb.storage.segment import Segment
from coocdb.storage.segment_writer import SegmentWriter
from tests.support import assert_equals_twin, cells_of, corpora, scratch_store, zipf_documents
from tests.twin import Twin


def run_of_one_cell(folder, tf, df):
    with SegmentWriter(folder, 1, has_documents=False, flush_early=False) as writer:
        section = writer.section(SectionHeader("text", False, 1, 1, 1))
        section.put_rows(RowBlock(0, np.array([0, 1]), np.zeros(1, np.int32), np.array([tf]), np.array([df])))
        section.finish_rows()
        section.put_totals(np.array([1]), np.array([1]), np.array([1]))
        for part in (Part.SOURCE_IDS, Part.SOURCE_ENDS, Part.TITLED_DOCUMENTS, Part.TITLE_ENDS, Part.TITLES):
            writer.put_column(part, [])
    return writer.path


@pytest.mark.parametrize(("first", "second"), [(2**32 - 1, 2), (2**24, 1), (2**16 - 1, 1), (15, 1), (2**62, 2**62 - 1)])
def test_merged_counts_stay_exact(tmp_path, first, second):
    runs = [run_of_one_cell(tmp_path, first, first), run_of_one_cell(tmp_path, second, 1)]
    (section,) = Segment(merge_all(runs, tmp_path, Resources.of())).sections
    bulk = np.zeros((2, 1), np.int64)
    add_pair_counts(section, np.zeros(1, np.int32), np.zeros(1, np.int32), bulk)
    expected = [first + second, first + 1]
    assert list(section.count(0, 0)) == section.row(0)[1][0].tolist() == bulk[:, 0].tolist() == expected


def stored_positions(section, span_positions):
    """The term at each position, by a plain reading of the postings."""
    terms = {}
    for span in range(-(-section.header.n_positions // span_positions)):
        data = section.column(Part.POSTINGS, span).read().tobytes()
        ranges = pairwise(section.column(Part.POSTING_OFFSETS, span).read().tolist())
        for term, (offset, stop) in zip(section.column(Part.POSTING_TERMS, span).read(), ranges, strict=True):
            position = span * span_positions
            while offset < stop:
                size = (data[offset] & -data[offset]).bit_length()
                position += int.from_bytes(data[offset : offset + size], "little") >> size
                terms[position], offset = term, offset + size
    return [terms[position] for position in range(len(terms))]


def assert_holds_text(store, batches):
    (segment,) = store._current().segments
    (section,) = segment.sections
    text, words = SectionText(segment, section), store._catalog.texts(section.term_ids.tolist())
    fields = [[words[term] for term in text.local_ids(*ends)] for ends in pairwise([0, *text.field_ends.tolist()])]
    assert fields == [document for batch in batches for document in batch]
    assert text.field_documents.tolist() == list(range(len(fields)))
    assert stored_positions(section, text.span_positions) == text.local_ids(0, section.header.n_positions).tolist()
    sources = [number for number, batch in enumerate(batches, 1) for _ in batch]
    assert [segment.source_id(document) for document in range(len(fields))] == sources


@given(st.lists(corpora, max_size=3), st.sampled_from(["2KiB", "12KiB", "2GiB"]))
def test_documents_postings_and_sources_survive_merges(short_spans, corpus, memory):
    batches = [[["owl"], *filter(None, batch)] for batch in [[], *corpus]]
    with scratch_store(window=2) as store:
        for batch in batches:
            store.add(batch, memory=memory)
        assert_holds_text(store, batches)


def test_text_longer_than_a_block(store):
    batches = [zipf_documents(9, 9001, 50_000, seed) for seed in range(2)]
    store.add(batches[0])
    store.add(batches[1], compact=True)
    assert_holds_text(store, batches)


def test_a_store_without_documents_holds_none_and_says_so(path):
    with coocdb.create(path, keep_documents=False) as store:
        store.add(["owl elk"])
        (segment,) = store._current().segments
        with pytest.raises(coocdb.DocumentsNotKeptError):
            SectionText(segment, segment.sections[0])
        with pytest.raises(coocdb.CorruptStoreError, match="missing"):
            segment.sections[0].column(Part.TEXT)


@pytest.mark.parametrize(("size", "n_additions", "most_live"), [(3000, 3000, 5), (10**6, 500, 22)])
def test_tiers_bound_both_rewriting_and_live_segments(size, n_additions, most_live):
    live, rewritten = [], 0
    for _ in range(n_additions):
        first = first_to_merge(live, size)
        rewritten += sum(one for one in live[first:] if one > 1 << 17)
        live[first:] = [sum(live[first:]) + size]
        assert len(live) <= most_live
    assert rewritten <= 16 * size * n_additions


@given(st.lists(st.integers(1, 100), min_size=2, max_size=80))
def test_a_merge_opens_a_bounded_number_of_files(sizes):
    assert 2 <= len(sizes[next_merge_group(sizes)]) <= MAX_OPEN_INPUTS


def test_300_additions_under_a_low_limit_on_open_files(path):
    pytest.importorskip("resource")
    script = """
import resource, sys, coocdb
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
with coocdb.create(sys.argv[1], window=2) as store:
    for n in range(300):
        store.add([f"owl w{n}"])
        assert store.count("owl", "w0").tf == 1
    store.add(["elk fox ant bee cod yak " * 2] * 100, memory="1KiB")
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert sorted(entry.name for entry in path.iterdir()) == ["catalog.sqlite", "generation", "segments", "writer.lock"]
    with coocdb.open(path) as store:
        documents = [["owl", f"w{n}"] for n in range(300)] + [["elk", "fox", "ant", "bee", "cod", "yak"] * 2] * 100
        assert_equals_twin(store, Twin(documents, 2))
        assert len(list(path.glob("segments/*"))) == store.info().segments


def test_migrations_build_the_schema_that_new_stores_get(tmp_path):
    with writing_engine(tmp_path / "catalog.sqlite", create=True).begin() as connection:
        upgrade(connection)
        context = MigrationContext.configure(connection, opts={"version_table": "unused"})
        assert compare_metadata(context, schema.metadata) == []
        assert MigrationContext.configure(connection).get_current_revision() == REVISION


def test_sql_users_see_the_frequencies(store):
    store.add(["owl elk owl"])
    store.add(["owl"])
    with closing(sqlite3.connect(store.path / "catalog.sqlite")) as database:
        rows = database.execute("SELECT text, frequency, documents FROM terms ORDER BY text").fetchall()
    assert rows == [("elk", 1, 1), ("owl", 3, 2)]


@pytest.fixture
def segment_file(store):
    store.add(zipf_documents(50, 200, 500))
    store.close()
    (file,) = store.path.glob("segments/*")
    return file


def test_a_flipped_bit_in_a_page_is_an_error_and_is_never_merged(path, segment_file):
    (section,) = Segment(segment_file).sections
    page = bytes(section.blocks.get(section.number, Part.PAGE, *divmod(int(section.page_keys[0]), 1 << 32)))
    del section
    data = bytearray(segment_file.read_bytes())
    data[data.index(page) + 100] ^= 1
    segment_file.write_bytes(data)
    with coocdb.open(path) as store:
        for call in (
            lambda: store.count("w1", "w2"),
            lambda: cells_of(store),
            lambda: store.add(["owl"], compact=True),
        ):
            with pytest.raises(coocdb.CorruptStoreError, match="checksum"):
                call()
        assert store.check().problems[0] == f"{segment_file} differs from what was written."
        assert store.generation == 1


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:9000])])
def test_a_missing_or_short_segment_is_an_error(path, segment_file, harm):
    harm(segment_file)
    with coocdb.open(path) as store:
        with pytest.raises(coocdb.CorruptStoreError):
            store.count("w1", "w2")
        assert segment_file.name in store.check().problems[0]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE terms SET frequency = frequency + 1 WHERE text = 'w1'",
        "DELETE FROM terms WHERE text = 'w1'",
        "INSERT INTO terms (modality_id, text, frequency, documents) VALUES (1, 'stray', 1, 1)",
        "UPDATE sources SET documents = 1",
    ],
)
def test_check_holds_the_catalog_against_the_segments(path, segment_file, change):
    with closing(sqlite3.connect(path / "catalog.sqlite")) as database, database:
        database.execute(change)
    with coocdb.open(path) as store:
        assert "catalog" in store.check().problems[0]
