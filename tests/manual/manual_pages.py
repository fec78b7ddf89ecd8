"""Finds the manual's pages and their code blocks. The build uses it, so it needs no package."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
GUIDES = sorted((ROOT / "docs").rglob("*.md"))
FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)


class Block(NamedTuple):
    page: Path
    language: str
    fence_line: int
    code: str

    @property
    def needs_spark(self):
        return re.search(r"\bspark\b", self.code) is not None


def all_blocks(page):
    text = page.read_text()
    return [
        Block(page, found[1], text.count("\n", 0, found.start()) + 1, textwrap.dedent(found[2]))
        for found in FENCE.finditer(text)
    ]


def blocks_of(page, language):
    return [block for block in all_blocks(page) if block.language == language]


def prose_of(page):
    return FENCE.sub("", page.read_text())


def name_of(page):
    """As an identifier: "pack_format"."""
    return page.stem.lower().replace("-", "_")
