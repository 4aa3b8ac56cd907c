"""JSON, CSV, TSV and Parquet: the same records give the same store."""

import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coocdb
from tests.support import assert_equals_twin, scratch_store
from tests.test_vowpal_wabbit import added, terms_of, titles_of
from tests.twin import Twin, words

texts = st.lists(st.sampled_from(["owl", "Elk", "ёж", " ", " ", ",", '"', "\n", "\\", "]", "{", ";"]), max_size=25)
record = st.fixed_dictionaries(
    {name: texts.map("".join) for name in ("head", "text", "ru")}
    | {"id": st.sampled_from(["", "a", "é b"]), "tags": st.lists(st.sampled_from(["Big Data", "x"]), max_size=3)}
)


def write(file, records):
    if file.suffix == ".parquet":
        schema = dict.fromkeys(("head", "text", "ru", "id"), pyarrow.string()) | {
            "tags": pyarrow.list_(pyarrow.string())
        }
        return pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records, pyarrow.schema(schema)), file, 3)
    if file.suffix in (".csv", ".tsv"):
        out = io.StringIO()
        writer = csv.DictWriter(out, ["head", "text", "ru", "id", "tags"], delimiter=",\t"[file.suffix == ".tsv"])
        writer.writeheader()
        writer.writerows(one | {"tags": "|".join(one["tags"])} for one in records)
        return file.write_bytes(out.getvalue().encode())
    text = {
        "lines": "\n".join(map(json.dumps, records)),
        "array": json.dumps(records, ensure_ascii=False),
        "pretty": json.dumps(records, indent=1),
        "stream": "\n".join(json.dumps(one, indent=1) for one in records),
    }[file.stem]
    return file.write_bytes(text.encode())


names = ["lines.jsonl", "array.json", "pretty.json", "stream.json", "a.csv", "a.tsv", "a.parquet"]


@settings(max_examples=20)
@given(
    st.lists(st.lists(st.tuples(st.sampled_from(names), st.lists(record, max_size=6)), max_size=3), max_size=2),
    st.sampled_from(["2KiB", "256KiB", "2GiB"]),
)
def test_any_formats_fields_and_budgets_equal_brute_force(batches, memory):
    anchor = {"head": "", "text": "owl", "ru": "ёж", "id": "", "tags": ["x"]}
    everything, by_source = [], []
    with scratch_store(window=2) as store:
        for number, batch in enumerate(batches):
            files = []
            for index, (name, records) in enumerate([*batch, ("a.csv", [anchor])]):
                files.append(store.path.parent / f"{number}.{index}" / name)
                files[-1].parent.mkdir()
                write(files[-1], records)
                filled = [one for one in records if one["tags"] or words(f"{one['head']} {one['text']} {one['ru']}")]
                everything += filled
                by_source += [[len(filled), sum(map(n_tokens, filled))]] if filled else []
            fields = {"text_field": ["head", "text"], "field": "ru=russian", "tag_field": "tags", "title_field": "id"}
            store.add_files(files, allow_repeats=True, memory=memory, jobs=2, tag_separator="|", **fields)
        if not batches:
            return
        assert_equals_twin(store, Twin([(words(one["head"]), words(one["text"])) for one in everything], 2), "text")
        assert_equals_twin(store, Twin([words(one["ru"]) for one in everything], 2), "russian")
        assert_equals_twin(store, Twin([list(map(str.lower, one["tags"])) for one in everything], 2), "tags")
        assert titles_of(store) == [one["id"] or None for one in everything]
        rows = store._catalog.rows(coocdb.storage.schema.sources.select())
        assert [[row.documents, row.tokens] for row in rows] == by_source
        owners = [one.source_id(n) for one in store._current().segments for n in range(one.header.n_documents)]
        assert owners == [row.id for row in rows for _ in range(row.documents)]
        assert store.check().problems == []


def n_tokens(record):
    return len(record["tags"]) + len(words(f"{record['head']} {record['text']} {record['ru']}"))


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", '\ufeffid;Text \r\n1;"owl; elk"\r\n;\r\n\r\n2;owl', ()),
        ("a.csv", "sep=|\nid|body\n1|owl, elk\n2|owl\n", ()),
        ("a.csv", 'Export of Monday,\n\nid, text\n1, "owl, elk",,\nid, text\n2, owl\n', ()),
        ("a.csv", "text\nowl, elk\nowl\n", ()),
        ("a.csv", '1,"owl, elk"\n2,owl\n', ("--no-header", "--text-field", 2)),
        ("a.csv", "id\ttext\n1\towl elk\n2\towl\n".encode("utf-16"), ("--encoding", "utf-16")),
        ("a.tsv", 'id\ttext\n1\t"owl elk\n2\towl"\n', ()),
        ("a.tsv", 'id\ttext\n1\t"owl" elk\n2\t"owl\n', ()),
        ("a.tsv", 'id\ttext\n1\t"owl\nelk"\n2\towl\n', ()),
        ("a.txt", '{"text": "owl elk"}\n\n\ufeff{"text": "owl", "n": NaN}', ()),
        ("a.jsonl", '"owl elk"\n["owl"]\nnull\n', ()),
        ("a.jsonl", '["owl", "elk"]\n["owl"]\n', ()),
        ("a.jsonl", '{"a": {"b": "owl elk"}}\n{"a": {"b": "owl"}}\n', ("--text-field", "a.b")),
        ("a.jsonl", '{"text": ["owl, elk"]}\n{"text": ["owl ."]}\n', ()),
        ("a.json", '["owl elk",\n"owl",]', ()),
        ("a.json", '[["owl", "elk"],\n["owl"]]', ()),
        ("a.json", '[\n{"text": "owl elk"}\n]\n[{"text": "owl"}]\n', ()),
        ("a.json", '{"n": 2, "data": [{"text": "owl elk"}, {"text": "owl"}]}', ()),
        ("a.json", '{"id": {"0": 1, "1": 2}, "text": {"0": "owl elk", "1": "owl"}}', ()),
    ],
)
def test_files_as_people_save_them(path, name, text, options):
    assert added(path, name, text, *options).json["documents"] == 2
    assert terms_of(path) == {"owl": 2, "elk": 1}


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.jsonl", '{"text": "owl"}\n{"text": "elk\n{"text": "fox"}\n', 2),
        ("a.jsonl", '{"text": "elk\n{"text": "owl"}\n{"text": "fox"}\n', 1),
        ("a.jsonl", '{"text": "owl"}\n{"other": "elk"}\n{"text": "fox"}\n', 2),
        ("a.jsonl", '{"text": "owl"}\n{"text": {"a": 1}}\n{"text": "fox"}\n', 2),
        ("a.jsonl", '{"text": "owl"}\n{"text": "\\ud83d"}\n{"text": "fox"}\n', 2),
        ("a.jsonl", '{"text": "owl"}\n' + "[" * 5000 + '\n{"text": "fox"}\n', 2),
        ("a.jsonl", b'{"text": "owl"}\n\n{"text": "\xe9"}\n{"text": "fox"}\n', 3),
        ("a.json", '[\n{"text": "owl"},\n{\n"text": elk},\n{"text": "fox"}]', 4),
        ("a.csv", 'id,text\n1,"owl\n"\n2,elk,ant\n3,fox\n', 4),
        ("a.csv", 'id,text\n1,"elk\n2,owl\n3,"fox"\n', 2),
        ("a.csv", "id,text\n1,owl\n2\n3,fox\n", 3),
        ("a.csv", b'id,text\n1,owl\n2,"\xe9\nelk"\n3,fox\n', 3),
        ("a.txt", b"owl\nelk \xe9\nfox\n", 2),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_a_malformed_record_is_named_or_skipped_and_never_counted_twice(path, name, text, line):
    assert f"{name}, line {line}:" in added(path, name, text).err
    assert not path.exists()
    answer = added(path, name, text, "--skip-bad").json
    assert (answer["documents"], answer["bad_records"]) == (2, 1)
    assert f"line {line}:" in answer["first_bad_records"][0]
    added(path, name, text)
    assert added(path, name, text, "--skip-bad").json["skipped"]
    assert terms_of(path) == {"owl": 1, "fox": 1}


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.csv", "owl,1\nelk,2\n", (), "--no-header"),
        ("a.csv", "owl elk\nfox\n", (), "--no-header"),
        ("a.csv", "text,text\na,b\n", (), "2 fields named"),
        ("a.csv", "text\nowl\n".encode("utf-16"), (), "--encoding"),
        ("a.csv", b"text\nowl\n\x98", ("--encoding", "cp1251"), "line 3: not cp1251"),
        ("a.csv", "text\nowl\n", ("--encoding", "rot13"), "no encoding"),
        ("a.jsonl", '{"en": "a", "ru": "b"}', (), "It has: 'en', 'ru'"),
        ("a.jsonl", '{"text": "a"}', ("--text-field", "txet"), "no field 'txet'"),
        ("a.jsonl", '{"text": "a"}', ("--tag-field", "tsag"), "'tsag'"),
        ("a.jsonl", '{"text": "a"}', ("--text-field", "text", "--field", "text"), "twice"),
        ("a.json", '[{"text": "a"},\n{"text": "b"', ("--skip-bad",), "line 2: the JSON is cut short"),
        ("a.json", '[{"text": "a"},', (), "cut short"),
        ("a.parquet", "owl elk", (), "as Parquet"),
        ("a.dat", "id,text\n1,owl", ("--text-field", "text"), "--format"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(path, name, text, options, message):
    assert message in added(path, name, text, *options).err
    assert not path.exists()


def test_a_record_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr("coocdb.corpus.reading.MAX_RECORD_BYTES", 100_000)
    text = '{"text": "a"}\n{"text": "' + "a " * 100_000 + '"}\n'
    assert "line 2: the record is longer" in added(path, "a.jsonl", text, "--memory", "1MiB").err


def test_tags_are_whole_values_and_pandas_lists(path):
    added(path, "a.csv", 'text,by\na,Ann Lee\nb,"[\'Ann Lee\', ""O\'Hara""]"\nc,[]\n', "--tag-field", "by")
    assert terms_of(path, "by") == {"ann lee": 2, "o'hara": 1}


def test_text_stays_in_its_modality_when_a_further_field_is_larger(path):
    for name in ("a.jsonl", "b.jsonl"):
        added(path, name, f'{{"text": "owl", "ru": "а б в", "id": "{name}"}}', "--field", "ru")
    assert (terms_of(path, "text"), terms_of(path, "ru")) == ({"owl": 2}, {"а": 2, "б": 2, "в": 2})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("name", "old", "more", "options"),
    [
        ("a.csv", 'id,text\r\n1,"owl\r\nelk"', "\r\n2,fox\r\n", ()),
        ("a.jsonl", '{"text": "owl elk"}\n', '{"text": "fox"}', ()),
        ("a.txt", "owl\nelk\n", "\nfox\n", ("--unit", "paragraph")),
        ("a.txt", "owl\r\nelk\r\n\r\n", "fox", ("--unit", "paragraph")),
    ],
)
def test_a_grown_file_gives_its_new_documents(path, name, old, more, options, encoding):
    for text, n_documents in ((old, 1), (old + more, 1), (old + more, 0)):
        assert (
            added(path, name, text.encode(encoding), *options, "--encoding", encoding).json["documents"] == n_documents
        )
    assert terms_of(path) == {"owl": 1, "elk": 1, "fox": 1}


@pytest.mark.parametrize(
    ("name", "old", "more", "options"),
    [
        ("a.txt", "owl\nelk\n", "fox\n", ("--unit", "paragraph")),
        ("a.txt", "owl\n", "fox\n", ("--unit", "file")),
        ("a.csv", 'id,text\n1,owl\n2,"elk\n', '3,fox"\n', ("--skip-bad",)),
        ("a.jsonl", '{"text": "owl"}\n{"text": "el', 'k"}\n', ("--skip-bad",)),
    ],
)
def test_a_file_whose_last_document_grew_is_refused(path, name, old, more, options):
    assert added(path, name, old, *options).json["documents"] == 1
    assert "has since changed" in added(path, name, old + more, *options).err


def test_a_grown_file_names_the_true_line_of_a_bad_record(path):
    added(path, "a.csv", 'id,text\n1,"a\nb"\n')
    assert "line 5:" in added(path, "a.csv", 'id,text\n1,"a\nb"\n2,c\n3\n').err


def test_other_fields_are_new_and_the_same_ones_are_not(path):
    text = '{"text": "owl", "ru": "ёж", "tag": "x"}\n'
    added(path, "a.jsonl", text)
    assert added(path, "b.json", text, "--text-field", "text", "--title-field", "tag").json["skipped"]
    for options in (("--tag-field", "tag"), ("--format", "text"), ("--modality", "en")):
        assert "read in another way" in added(path, "a.jsonl", text, *options).err
    assert added(path, "a.jsonl", text, "--text-field", "ru").json["documents"] == 1
    assert terms_of(path) == {"owl": 1, "ёж": 1}


tokens = st.lists(
    st.text(st.sampled_from(["a", "é", '"', ",", "\\", "[", "n", "\t"]), min_size=1, max_size=4), max_size=5
)


@given(
    st.lists(st.one_of(tokens, tokens, tokens, st.sampled_from([["a\nb", "a"], ["a", 7, "a"], None])), max_size=8),
    st.sampled_from([", ", ",", " ,  "]),
    st.booleans(),
    st.sampled_from(["4KiB", "2GiB"]),
)
def test_lists_of_tokens_in_json_lines_are_taken_as_given(documents, comma, as_ascii, memory):
    documents = [["a", "é"], *documents]
    records = [{"id": "x", "seen": ["p", {"q": "r", "s": "t"}], "text": one, "more": "y"} for one in documents]
    with scratch_store(window=2, tokenizer="whitespace") as store:
        lines = (json.dumps(one, separators=(comma, ":"), ensure_ascii=as_ascii) + "\n" for one in records)
        (file := store.path.with_name("a.jsonl")).write_text("".join(lines), encoding="utf-8")
        store.add_files(file, memory=memory, title_field="id")
        assert_equals_twin(store, Twin([list(map(str, one)) for one in documents if one], 2))
