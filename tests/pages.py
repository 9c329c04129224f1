"""The code blocks of the README and the docs, for tests that run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^(?:<!-- tested in (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)


def marked_blocks(page, language):
    """Pairs of a block's text and the test file that runs it, which is '' for most."""
    found = _BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
    return [(text, test) for test, kind, text in found if kind == language]


def blocks(page, language="python"):
    return [text for text, _ in marked_blocks(page, language)]
