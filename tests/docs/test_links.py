"""Check that the manual's internal links resolve, and that the README links to every page."""

from urllib.parse import unquote, urlsplit

import pytest
from support.manual_pages import PAGES, ROOT, list_anchors, list_link_targets


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    def is_resolvable(url):
        path = page.parent / unquote(url.path) if url.path else page
        return path.exists() and (not url.fragment or unquote(url.fragment) in list_anchors(path))

    urls = map(urlsplit, dict.fromkeys(list_link_targets(page)))
    assert [url.geturl() for url in urls if not url.scheme and not is_resolvable(url)] == []


def test_readme_links_to_every_page():
    linked_paths = {ROOT / urlsplit(target).path for target in list_link_targets(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked_paths] == []
