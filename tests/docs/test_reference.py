"""Check the reference pages that docs/generate.py writes."""

import runpy
from pathlib import Path

import pytest

import topicweave as tw

DOCS = Path(__file__).parents[2] / "docs"
PAGES = runpy.run_path(str(DOCS / "generate.py"))["PAGES"]


@pytest.mark.parametrize("name", PAGES)
def test_reference_page_is_up_to_date(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    assert (DOCS / name).read_text(encoding="utf-8") == PAGES[name](), "Run `make docs`."


def test_generator_rejects_public_name_without_docstring(monkeypatch):
    monkeypatch.setattr(tw.LDA, "extra_", property(lambda model: 0), raising=False)
    with pytest.raises(LookupError, match=r"LDA\.extra_ has no docstring"):
        PAGES["api.md"]()
