"""The installed SciPy's reference manual as a corpus: docstrings, linked by their "See Also" entries."""

import importlib
import inspect
import re
import warnings
from collections.abc import Iterator

import polars as pl

SCIPY_MODULES = (
    "cluster.hierarchy cluster.vq constants datasets differentiate fft integrate interpolate io linalg "
    "ndimage optimize signal signal.windows sparse sparse.csgraph sparse.linalg spatial spatial.distance "
    "spatial.transform special stats stats.contingency stats.mstats stats.qmc"
)
# "See Also" would leak the links into the texts. The other sections are code and citations, not prose.
EXCLUDED_SECTIONS = {"see also", "examples", "references", "methods"}

_HEADING_PATTERN = re.compile(r"^([A-Z][A-Za-z ]+)\n-{3,}\n", re.MULTILINE)
_MARKUP_PATTERN = re.compile(
    r"\*\*Array API Standard Support\*\*.*?for more information\.|:math:`.*?`|\.\. math::.*?\n\n(?=\S)"
    r"|:\w+:|^ *\.\. [\w-]+::|\\[a-zA-Z]+",
    re.DOTALL | re.MULTILINE,
)
_ARGUMENT_LINE_PATTERN = re.compile(r"^\S.*\n?", re.MULTILINE)
_SEE_ALSO_ENTRY_PATTERN = re.compile(r"^(\S.*?)(?: :.*)?$", re.MULTILINE)


def read_scipy_manual() -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a table of pages (id, title, module, text) and a table of links (source, target)."""
    members = dict(_iter_public_objects())
    page_by_object: dict[int, str] = {}
    for name, member in members.items():
        page_by_object.setdefault(id(member), name)
    pages, links = [], []
    for name in page_by_object.values():
        sections = _split_sections(inspect.cleandoc(members[name].__doc__ or ""))
        pages.append((name, _extract_title(sections[""]), name.rpartition(".")[0], _extract_prose(sections)))
        for entry in _SEE_ALSO_ENTRY_PATTERN.findall(sections.get("see also", "")):
            for reference in re.findall(r"[A-Za-z_][\w.]*", _MARKUP_PATTERN.sub("", entry)):
                candidates = reference.removeprefix("scipy."), f"{name.rpartition('.')[0]}.{reference}"
                links += [(name, page_by_object[id(members[target])]) for target in candidates if target in members]
    distinct = {tuple(sorted(link)): link for link in links if link[0] != link[1]}
    return (
        pl.DataFrame(pages, ["id", "title", "module", "text"], orient="row"),
        pl.DataFrame(list(distinct.values()), ["source", "target"], orient="row"),
    )


def _iter_public_objects() -> Iterator[tuple[str, object]]:
    with warnings.catch_warnings(action="ignore"):  # Some names are deprecated.
        for module_name in SCIPY_MODULES.split():
            module = importlib.import_module(f"scipy.{module_name}")
            for name in sorted(module.__all__):
                member = getattr(module, name)
                if callable(member) and member.__doc__:
                    yield f"{module_name}.{name}", member


def _split_sections(docstring: str) -> dict[str, str]:
    summary, *parts = _HEADING_PATTERN.split(docstring)
    return {"": summary} | {heading.lower(): body for heading, body in zip(parts[::2], parts[1::2], strict=True)}


def _extract_title(summary: str) -> str:
    """Return the first paragraph that is not a signature."""
    paragraphs = (" ".join(paragraph.split()) for paragraph in summary.split("\n\n"))
    return next((paragraph for paragraph in paragraphs if not re.match(r"[\w.]+\(", paragraph)), "")


def _extract_prose(sections: dict[str, str]) -> str:
    """Join the prose sections, without markup and without the names and types of arguments."""
    bodies = [
        body if heading in ("", "notes") else _ARGUMENT_LINE_PATTERN.sub("", body)
        for heading, body in sections.items()
        if heading not in EXCLUDED_SECTIONS
    ]
    return _MARKUP_PATTERN.sub(" ", "\n".join(bodies))
