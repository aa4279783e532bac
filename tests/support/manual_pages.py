"""The pages of the manual, with their examples, links and anchors."""

import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_RUN_PATTERN = re.compile(r"<!-- not run: \S.* -->\s*")


class CodeExample(NamedTuple):
    language: str
    code: str
    line: int


def _parse_markdown(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def extract_examples(page):
    """Return the sh and python blocks, except those preceded by a ``not run: REASON`` comment."""
    tokens = _parse_markdown(page)
    return [
        CodeExample(token.info, token.content, token.map[0] + 1)
        for previous, token in zip([None, *tokens], tokens, strict=False)
        if token.type == "fence" and token.info in ("sh", "python")
        if not (previous and NOT_RUN_PATTERN.fullmatch(previous.content))
    ]


def list_code_languages(page):
    return {token.info for token in _parse_markdown(page) if token.type == "fence"}


def list_link_targets(page):
    """Return the targets of the page's links and images."""
    inline = (child for token in _parse_markdown(page) for child in token.children or ())
    return [node.attrs.get("href") or node.attrs["src"] for node in inline if node.type in ("link_open", "image")]


def list_anchors(page):
    """Return the anchors that GitHub generates for the page's headings."""
    tokens, slugs = _parse_markdown(page), []
    for previous, token in pairwise(tokens):
        if previous.type == "heading_open":
            text = "".join(child.content for child in token.children)
            slugs.append(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return {f"{name}-{n}" if (n := slugs[:index].count(name)) else name for index, name in enumerate(slugs)}
