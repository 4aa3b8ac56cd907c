"""Each input format against plain text, each export, and BigARTM's files against BigARTM's own."""

import bz2
import csv
import gzip
import json
import lzma
import math
import random
from collections import Counter
from itertools import combinations
from pathlib import Path

import pyarrow
import pyarrow.parquet

import coocdb
from tools import measure
from tools.measure import COOCDB, fresh, run
from tools.shapes import cut, small_files

PARTS = ("formats", "packed", "exports", "agreement", "bigartm")
BIGARTM_FILES = ("cooc_tf", "cooc_df", "ppmi_tf", "ppmi_df")
WHITESPACE = ("--tokenizer", "whitespace", "--window", 10)


def write_formats(texts, folder):
    """The same documents in each format."""
    folder.mkdir(parents=True)
    records = [{"id": number, "text": text} for number, text in enumerate(texts)]
    bags = [Counter(text.split()) for text in texts]
    for name, lines in {
        "a.txt": texts,
        "paragraphs.txt": (text.replace(" of ", " of\n") + "\n" for text in texts),
        "a.vw": (f"d{number} |text {text}" for number, text in enumerate(texts)),
        "bags.vw": (f"d{number} " + " ".join(f"{w}:{n}" for w, n in bag.items()) for number, bag in enumerate(bags)),
        "a.jsonl": map(json.dumps, records),
        "tokens.jsonl": (json.dumps({"text": text.split()}) for text in texts),
        "a.json": [json.dumps(records, indent=1)],
        "a.tsv": ["id\ttext", *(f"{number}\t{text}" for number, text in enumerate(texts))],
    }.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    with (folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([("id", "text"), *enumerate(texts)])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), folder / "a.parquet")
    words = {}
    rows = [f"{d} {words.setdefault(w, len(words) + 1)} {n}\n" for d, bag in enumerate(bags, 1) for w, n in bag.items()]
    (folder / "docword.a.txt").write_text(f"{len(bags)}\n{len(words)}\n{len(rows)}\n{''.join(rows)}")
    (folder / "vocab.a.txt").write_text("\n".join(words), encoding="utf-8")


def add_seconds(work, *arguments, repeats=3):
    store = work / "formats.cooc"
    runs = [run(*COOCDB, "add", fresh(store), *arguments, *WHITESPACE, "--json") for _ in range(repeats)]
    return min(one.seconds for one in runs), json.loads(runs[0].output)["tokens"]


def formats(wiki10, work, repeats):
    text = wiki10.read_text(encoding="utf-8")
    folders = work / "formats-long", work / "formats-short"
    for folder in folders:
        if not (folder / "vocab.a.txt").exists():
            write_formats(text.splitlines() if folder == folders[0] else cut(text.split(), 20), fresh(folder))
    plain = []
    for title, name, *options in (
        ("plain text", "a.txt"),
        ("paragraphs", "paragraphs.txt", "--unit", "paragraph"),
        ("Vowpal Wabbit", "a.vw"),
        ("Vowpal Wabbit, bags", "bags.vw"),
        ("UCI", "docword.a.txt"),
        ("JSON Lines", "a.jsonl"),
        ("JSON Lines, token lists", "tokens.jsonl"),
        ("JSON array", "a.json"),
        ("CSV, quoted", "a.csv"),
        ("TSV", "a.tsv"),
        ("Parquet", "a.parquet"),
    ):
        times = [add_seconds(work, folder / name, *options, repeats=repeats) for folder in folders]
        plain = plain or times
        assert [tokens for _, tokens in times] == [tokens for _, tokens in plain], title
        yield title, *(f"{one:.2f} s ({one / base:.2f}x)" for (one, _), (base, _) in zip(times, plain, strict=True))


def packed(wiki10, work, repeats):
    data, folder = wiki10.read_bytes(), work / "formats-packed"
    codecs = {"gz": gzip, "bz2": bz2, "xz": lzma}
    if not (folder / "ready").exists():
        fresh(folder / "parts").mkdir(parents=True)
        lines = data.splitlines(keepends=True)
        for part in range(4):
            (folder / "parts" / f"{part}.txt.bz2").write_bytes(bz2.compress(b"".join(lines[part::4])))
        for extension, codec in codecs.items():
            options = {"preset": 1} if codec is lzma else {"compresslevel": 9 if codec is bz2 else 4}
            (folder / f"a.txt.{extension}").write_bytes(codec.compress(data, **options))
        (folder / "ready").touch()
    unpacking = {}
    for extension, codec in codecs.items():
        stored = (folder / f"a.txt.{extension}").read_bytes()
        unpacking[extension] = measure.best_seconds(lambda codec=codec, stored=stored: codec.decompress(stored), 1)
    plain = add_seconds(work, wiki10, repeats=repeats)[0]
    yield "plain text", f"{plain:.2f}", "1.00x", ""
    for title, codec, *arguments in (
        *((f".{extension}", extension, folder / f"a.txt.{extension}") for extension in codecs),
        ("four .bz2 files", "bz2", folder / "parts"),
        ("50,015 files of 200 tokens", None, small_files(wiki10), "--unit", "file"),
    ):
        seconds = add_seconds(work, *arguments, repeats=repeats)[0]
        yield title, f"{seconds:.2f}", f"{seconds / plain:.2f}x", f"{unpacking[codec]:.2f}" if codec else ""


def exports(wiki10, work):
    store, folder = work / "formats.cooc", work / "formats-out"
    add_seconds(work, wiki10, repeats=1)
    commands = [("export", "--format", name) for name in ("bigartm", "glove", "npz", "mtx", "tsv", "parquet", "vw")]
    commands += [("extract", "--min-count", 5), ("extract", "--min-count", 5, "--shift", 5, "--min-frequency", 50)]
    for command, *options in commands:
        fresh(folder).mkdir()
        done = run(*COOCDB, command, store, folder / "out", *options, "--json")
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        cells, memory = json.loads(done.output)["cells"], done.memory_bytes
        title = " ".join(map(str, (command, *options)))
        yield f"`{title}`", f"{done.seconds:.1f}", f"{cells:,}", f"{size / 1e6:,.0f}", f"{memory / 1e6:,.0f}"
    fresh(folder)


def read_rows(path, modalities=()):
    """Each row of one of BigARTM's files. Its PPMI lines name a modality without the bar."""
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            words = line.split()
            is_named = len(words) > 1 and ":" not in words[1] and words[0].lstrip("|") in modalities
            modality = words.pop(0).lstrip("|") if is_named else ""
            if len(words) > 1:
                yield (modality, words[0]), words[1:]


def compare(ours, theirs, modalities=()):
    """The numbers of cells in the four files, and of those that differ by more than their sixth digit's rounding."""
    n_cells = n_different = 0
    for name in BIGARTM_FILES:
        rows = {key: " ".join(cells) for key, cells in read_rows(theirs / name, modalities)}
        for key, cells in read_rows(ours / f"{name}.txt", modalities):
            n_cells += len(cells)
            if (other := rows.pop(key, "").split()) != cells:
                left, right = (dict(cell.split(":") for cell in row) for row in (cells, other))
                tolerance = 1.1e-5 * name.startswith("ppmi")
                n_different += sum(
                    not math.isclose(
                        float(left.get(word, 0)), float(right.get(word, 0)), rel_tol=tolerance, abs_tol=1e-12
                    )
                    for word in left.keys() | right.keys()
                )
        n_different += sum(len(cells.split()) for cells in rows.values())
    return n_cells, n_different


def random_corpus(seed):
    chance, lines = random.Random(seed), []
    names = [[""], ["|text"], ["", "|tags"], ["|text", "|tags"]][seed % 4]
    for number in range(chance.randint(20, 80)):
        words = [f"d{number}"]
        for name in names[: chance.randint(1, 2)]:
            words += [name, *(f"w{int(60 ** chance.random())}" for _ in range(chance.randint(1, 30)))]
        lines.append(" ".join(filter(None, words)) + "\n")
    return "".join(lines), chance.randint(1, 8), chance.randint(1, 3), chance.randint(1, 2)


def agreement(data, work, python):
    folder, tasks = fresh(work / "formats-agreement").resolve(), []
    lenta = lzma.decompress((data / "vw/lenta.vw.xz").read_bytes()).decode()
    for number, (text, window, min_tf, min_df) in enumerate([(lenta, 10, 1, 1), *map(random_corpus, range(32))]):
        (place := folder / str(number)).mkdir(parents=True)
        (place / "a.vw").write_text(text, encoding="utf-8")
        with coocdb.create(place / "s.cooc", window, tokenizer="whitespace") as store:
            store.add_files(place / "a.vw")
            store.export(place / "ours", "bigartm", min_count=min_tf, min_df=min_df)
        paths = {"corpus": str(place / "a.vw"), "ours": str(place / "ours"), "theirs": str(place / "theirs")}
        modality = "text" if "|text" in text else "@default_class"
        tasks.append(paths | {"window": window, "min_tf": min_tf, "min_df": min_df, "modality": modality})
    (folder / "tasks.json").write_text(json.dumps(tasks))
    answers = json.loads(run(python, Path(__file__).with_name("bigartm_side.py"), folder / "tasks.json").output)
    results = []
    for task, scores in zip(tasks, answers, strict=True):
        with coocdb.open(Path(task["ours"]).with_name("s.cooc")) as store:
            modalities = store.info().modalities
            gaps = [
                abs(value - our_coherence(store, topic, name, task)) / max(1, value)
                for name, topics in scores.items()
                for topic, value in topics
            ]
        results.append((*compare(Path(task["ours"]), Path(task["theirs"]), modalities), len(gaps), max(gaps)))
    for title, some in (("lenta.vw", results[:1]), (f"{len(results) - 1} random corpora", results[1:])):
        n_cells, n_different, n_scores, gaps = zip(*some, strict=True)
        yield title, f"{sum(n_cells):,}", sum(n_different), sum(n_scores), f"{max(gaps):.0e}"
    fresh(folder)


def our_coherence(store, topic, name, task):
    kind, counts = name.split("_")
    info, min_count = store.info(), task[f"min_{counts}"]
    text = info.modalities["text"]
    # A shift turns the modality's total into BigARTM's, which spans all of them.
    tf_shift = text.tf_total / sum(one.tf_total for one in info.modalities.values())
    shift = tf_shift if counts == "tf" else text.documents / info.documents
    if kind == "ppmi" and min_count == 1:
        return store.coherence([topic], measure=name, shift=shift, modality="text").mean
    first, second = zip(*combinations(topic, 2), strict=True)
    values = seen = getattr(store.counts(first, second, modality="text"), counts)
    if kind == "ppmi":
        values = store.scores(first, second, "ppmi", counts, shift=shift, modality="text")
    return (values * (seen >= min_count)).mean()


def bigartm(wiki10, work, python, peer):
    store, ours, theirs = (fresh(work / f"formats-{name}") for name in ("bigartm.cooc", "ours", "theirs"))
    added = run(*COOCDB, "add", store, wiki10, *WHITESPACE).seconds
    exported = run(*COOCDB, "export", store, ours, "--format", "bigartm").seconds
    seconds = json.loads(run(python, peer, "count", wiki10, 10, theirs).output)["seconds"]
    for folder in (store, ours, theirs):
        fresh(folder)
    yield "BigARTM 0.10.1, four files", f"{seconds:.1f}", "1x"
    yield "`coocdb add`", f"{added:.2f}", f"{seconds / added:.0f}x"
    yield (
        "`coocdb add`, then `export --format bigartm`",
        f"{added + exported:.2f}",
        f"{seconds / (added + exported):.0f}x",
    )


def main():
    parser = measure.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many additions counts")
    arguments = parser.parse_args()
    data, work, only = arguments.data, arguments.work, arguments.only
    wiki10 = measure.wiki(data, work)[0]
    print(measure.machine())
    if "formats" in only:
        measure.print_table(
            ["Format", "3,567 articles", "500,145 texts of 20 tokens"], formats(wiki10, work, arguments.repeats)
        )
    if "packed" in only:
        header = ["Input", "Seconds", "Of plain text's", "Unpacking alone, s"]
        measure.print_table(header, packed(wiki10, work, arguments.repeats))
    if "exports" in only:
        measure.print_table(["Command", "Seconds", "Cells", "MB written", "Peak MB"], exports(wiki10, work))
    if {"agreement", "bigartm"} & set(only):
        python = measure.peer_python(work, "bigartm", measure.BIGARTM_PACKAGES)
    if "agreement" in only:
        header = ["Corpus", "Cells compared", "Cells that differ", "Topic scores", "Largest difference"]
        measure.print_table(header, agreement(data, work, python))
    if "bigartm" in only:
        peer = measure.peer_script(arguments, "bigartm_peer.py")
        measure.print_table(["wiki10, window 10", "Seconds", "Speed"], bigartm(wiki10, work, python, peer))


if __name__ == "__main__":
    main()
