"""The manual's guides run, its commands and references agree with the code, and its links lead somewhere."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import coocdb
from tests.planted import write_records
from tests.support import examples
from tools import benchmarks, reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def follow(page, folder):
    """Run a page's shell and Python examples in order, and return what they print."""
    script = "".join(
        code if language == "sh" else f"python - <<'PYTHON'\n{code}PYTHON\n" for language, code in examples(page)
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = script.replace("8000", str(free.getsockname()[1]))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with (folder / "printed").open("w+", encoding="utf-8") as printed:
        options = {"cwd": folder, "env": environment | {"no_proxy": "*"}, "stdout": printed, "start_new_session": True}
        shell = subprocess.Popen(["sh", "-ec", script], **options)
        try:
            assert shell.wait(300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # a guide may leave a service running
        printed.seek(0)
        return printed.read()


def themed_texts(letters, n_themes, n_documents):
    """Each text draws on the 30 words of one theme, which begin with the same letter."""
    random = np.random.default_rng(0)
    themes = [[first + a + b for a in letters[:5] for b in letters[:6]] for first in letters[:n_themes]]
    return [" ".join(random.choice(themes[number % n_themes], 40)) for number in range(n_documents)]


@pytest.mark.parametrize("page", ["store.md", "upkeep.md"])
def test_a_pages_examples_run(tmp_path, page):
    assert "is whole" in follow(page, tmp_path)


def test_the_guide_to_a_news_store(tmp_path):
    (tmp_path / "feed").mkdir()
    for day in 1, 2, 3:
        article = {"title": f"Day {day}", "body": "The central bank left rates unchanged.", "section": "business"}
        write_records(tmp_path / f"feed/2027-01-0{day}.jsonl", [article] * 2)
    printed = follow("guides/news.md", tmp_path)
    assert '"tf":[4,2]' in printed
    assert "interest\trates\t2\t2\t" in printed
    assert "PairCount(tf=2, df=2)" in printed
    with coocdb.open(tmp_path / "news-backup.cooc") as backup:
        assert backup.count("central", "bank") == (6, 6)


def test_the_guide_to_comparing_models(tmp_path):
    pytest.importorskip("gensim")
    (tmp_path / "corpus.txt").write_text("\n".join(themed_texts("bcdfghjklm", 10, 400)))
    scores = dict(
        re.findall(r"(\w+): c_npmi (\S+), diversity \d+%, coverage 100%", follow("guides/compare-models.md", tmp_path))
    )
    assert scores.keys() == {"nmf", "lda", "gibbs"}
    assert float(scores["nmf"]) > 0.3
    assert all(len({word[0] for word in topic}) == 1 for topic in json.loads((tmp_path / "nmf.json").read_text()))
    assert (tmp_path / "topic.png").read_bytes().startswith(b"\x89PNG")


def test_the_guide_to_russian_models(tmp_path):
    (tmp_path / "lectures").mkdir()
    texts = themed_texts("бвгджзклмнпрстфхцчшщ", 20, 400)
    texts = [text.replace("ббб", "клетка").replace("ббв", "белок").replace("ббг", "ген") for text in texts]
    lines = [f"lecture{number} |text {text} |author Автор_{number % 20}\n" for number, text in enumerate(texts)]
    for part in 0, 1:
        (tmp_path / f"lectures/{part}.vw").write_text("".join(lines[part::2]), encoding="utf-8")
    assert "Автор_0" in follow("guides/russian.md", tmp_path)
    assert [links.shape for links in coocdb.load_model(tmp_path / "lectures.tree").psi_] == [(5, 20)]
    nearest = coocdb.load_model(tmp_path / "lectures.bin").similar("клетка", 5)
    assert all(one.word[0] == "б" or one.word == "ген" for one in nearest)


def test_the_references_are_current():
    for path, text in reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "Run: python -m tools.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_exist_with_their_options(page):
    text, commands = page.read_text(encoding="utf-8"), reference.commands()
    for name, rest in re.findall(r"(?:^|`|\$ |\| |&& )coocdb ([a-z]+) ([^`\n#|&]*)", text, re.MULTILINE):
        if name in commands or "--" in rest:
            known = {option for one in commands[name].params for option in (*one.opts, *one.secondary_opts)}
            assert {word for word in shlex.split(rest) if word.startswith("--")} <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_every_benchmark_writes_a_table_of_the_manual():
    commands = [command for page in PAGES for command in benchmarks.BLOCK.findall(page.read_text(encoding="utf-8"))]
    scripts = {path.stem for path in ROOT.glob("tools/bench_*.py")} | {"topic_findings"}
    assert {command.split()[0] for command in commands} == scripts
