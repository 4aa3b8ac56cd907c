"""coocdb demo: a tour on text that every Python has."""

import importlib
import tempfile
import warnings
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import coocdb
from coocdb import answers
from coocdb.cli.commands.add import print_report
from coocdb.cli.commands.neighbors import print_neighbors
from coocdb.cli.commands.pair import print_pair
from coocdb.cli.commands.topics import print_model
from coocdb.cli.options import AsJson
from coocdb.cli.output import print_json
from coocdb.model_answers import model_answer

_MODULES = """
argparse array asyncio base64 bisect builtins calendar codecs collections concurrent.futures configparser contextlib
csv datetime decimal difflib doctest email.message enum fractions ftplib functools gzip hashlib heapq http.client
http.server imaplib inspect io ipaddress itertools json logging logging.handlers mailbox math operator optparse os
pathlib pdb pickle platform pprint queue random re selectors shutil smtplib socket socketserver sqlite3 ssl statistics
string struct subprocess sys tarfile tempfile textwrap threading time tokenize traceback typing unittest unittest.mock
urllib.parse urllib.request uuid warnings weakref xml.etree.ElementTree zipfile zlib
"""


def demo(
    store: Annotated[
        Path | None, Argument(metavar="[STORE]", help="Keep the store here. By default it is deleted afterwards.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build a small store from Python's own documentation, show lookups, and train a topic model."""
    steps: list[dict[str, Any]] = []

    def show(title: str, answer: answers.Answer, print_answer: Any) -> None:
        steps.append({"step": title} | answer)
        if not as_json:
            print(f"\n# {title}")
            print_answer(answer)

    with tempfile.TemporaryDirectory() as scratch, coocdb.create(store or Path(scratch, "demo.cooc"), 5) as opened:
        for name, documents in (("docstrings", _docstrings()), ("help topics", _help_topics())):
            report = opened.add(documents, name)
            show(f"Add Python's {name}", asdict(report), lambda _, report=report: print_report(report))
            show("coocdb pair STORE raise exception", answers.pair(opened.snapshot(), "raise", "exception"), print_pair)
        for word in ("socket", "loop"):
            show(f"coocdb neighbors STORE {word}", answers.neighbors(opened.snapshot(), word, top=8), print_neighbors)
        for options, loss in ("", None), (" --max-perplexity-loss 0.1", 0.1):
            model = coocdb.TopicModel(10, max_perplexity_loss=loss).fit(opened)
            show(f"coocdb train STORE MODEL --topics 10{options}", model_answer(model, opened, top=8), print_model)
    if as_json:
        return print_json({"steps": steps})
    print("\nNext, with your own text, one document a line: coocdb add my.cooc corpus.txt")


def _docstrings() -> list[str]:
    found: dict[str, None] = {}
    for name in _MODULES.split():
        # Some modules are optional in a build of Python, and some members warn when they are touched.
        with suppress(ImportError), warnings.catch_warnings(action="ignore"):
            module = importlib.import_module(name)
            members = [member for member in vars(module).values() if callable(member)]
            methods = [
                one for member in members if isinstance(member, type) for one in vars(member).values() if callable(one)
            ]
            found |= {one.__doc__: None for one in (module, *members, *methods) if isinstance(one.__doc__, str)}
    return list(found)


def _help_topics() -> list[str]:
    from pydoc_data.topics import topics

    return list(
        dict.fromkeys(paragraph for topic in topics.values() for paragraph in topic.split("\n\n") if paragraph.strip())
    )
