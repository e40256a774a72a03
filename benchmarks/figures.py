"""Measures the docs' figures again, and writes them in place.

    python benchmarks/figures.py                # all, which takes about two hours on two cores
    python benchmarks/figures.py ibsi scorer    # those whose command starts with one of these

A block of a page runs from `<!-- figures: SCRIPT ARGUMENTS -->` to `<!-- end -->`, and holds what that prints.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
BLOCK = re.compile(r"<!-- figures: (.+?) -->\n.*?<!-- end -->", re.S)


def refresh(page, command):
    """A script that fails leaves its block as it was."""
    script, *arguments = command.split()
    done = subprocess.run([sys.executable, HERE / script, *arguments], stdout=subprocess.PIPE, encoding="utf-8")
    if not done.returncode:
        block = f"<!-- figures: {command} -->\n{done.stdout}<!-- end -->"
        text = BLOCK.sub(lambda found: block if found[1] == command else found[0], page.read_text("utf-8"))
        page.write_text(text, "utf-8")
    return not done.returncode


if __name__ == "__main__":
    pages = sorted(HERE.parent.glob("docs/*.md"))
    blocks = [(page, command) for page in pages for command in BLOCK.findall(page.read_text("utf-8"))]
    chosen = [block for start in sys.argv[1:] or [""] for block in blocks if block[1].startswith(start)]
    failed = []
    for page, command in chosen:
        print(f"{page.name}: {command}", flush=True)
        failed += [] if refresh(page, command) else [command]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0 if chosen else "No block has such a command.")
