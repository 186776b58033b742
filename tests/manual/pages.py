"""The README and the pages under docs/, parsed as Markdown."""

import re
import shlex
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {
    page: MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
_COMMAND = re.compile(r"(redteam|make|python3?|pip|uv|ray) |benchmarks/\w+\.py")


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks(*languages):
    return [
        Example(page.name, token.map[0] + 1, token.content)
        for page, tokens in PAGES.items()
        for token in tokens
        if token.type == "fence" and token.info in languages
    ]


def spans(page, *kinds):
    return [span for token in PAGES[page] for span in token.children or () if span.type in kinds]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = PAGES[page]
    titles = (tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands():
    """Each line of a block with no language, and each command in the text. `a|b` stands for both."""
    lines = [line for block in blocks("", "sh", "bash") for line in _lines(block.text)]
    lines += [
        span.content for page in PAGES for span in spans(page, "code_inline") if _COMMAND.match(span.content)
    ]
    choices = ([word.split("|") for word in shlex.split(line, comments=True)] for line in lines)
    return sorted({shlex.join(words) for each in choices for words in product(*each)} - {""})


def _lines(block):
    """A block that holds no command at all shows output."""
    lines = block.replace("\\\n", " ").splitlines()
    return lines if any(map(_COMMAND.match, lines)) else []


LISTINGS = dict(
    re.findall(
        r"^`([\w.]+)`:\n\n```\w+\n(.*?)^```",
        (ROOT / "docs/extending.md").read_text("utf-8"),
        re.MULTILINE | re.DOTALL,
    )
)
"""The files of docs/extending.md, by the names above them."""
