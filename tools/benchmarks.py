"""Measure again, and rewrite the manual's tables.

A table stands between `<!-- measured: SCRIPT ARGUMENTS -->` and `<!-- end -->`, and is what that script prints.
"""

import re
import subprocess
import sys
from pathlib import Path

from tools import measure

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"<!-- measured: (.+?) -->\n.*?<!-- end -->", re.DOTALL)


def measured(command: str, folders: list[object]) -> str:
    script, *options = command.split()
    arguments = [sys.executable, "-m", f"tools.{script}", *folders, *options]
    machine, tables = subprocess.check_output(arguments, cwd=ROOT, text=True).split("\n", 1)
    caption = f"<sub>`{' '.join([f'python -m tools.{script} DATA WORK', *options])}` on {machine}.</sub>"
    return f"<!-- measured: {command} -->\n{tables}\n{caption}\n<!-- end -->"


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="the tables whose command holds one of these texts")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder of pages")
    arguments = parser.parse_args()
    folders = [arguments.data.resolve(), arguments.work.resolve()]
    folders += ["--peers", arguments.peers.resolve()] if arguments.peers else []
    for page in sorted(arguments.docs.rglob("*.md")):
        for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
            if any(text in block[1] for text in arguments.only):
                print(f"{page.name}: {block[1]}", flush=True)
                tables = measured(block[1], folders)
                page.write_text(page.read_text(encoding="utf-8").replace(block[0], tables), encoding="utf-8")


if __name__ == "__main__":
    main()
