"""The app in Chromium. ``open_monitored_page`` fails on any console error, dialog or external request."""

from contextlib import contextmanager

import polars as pl
import pytest
from playwright.sync_api import expect
from support.browser import LAPTOP_VIEWPORT, PHONE_VIEWPORT, open_monitored_page
from support.label_reference import get_label_triples
from support.labelling_app import make_document_table, open_dispatcher, run_server, write_store

import topicweave as tw
from topicweave.labelling.catalog import DocumentCatalog
from topicweave.labelling.server import ServerAccessConfig

MARKUP = '<img src=x onerror=alert(1)><b class="planted">&amp;</b>'
LABELS = [(0, "b", "health"), (4, "b", "health"), (8, "b", "medicine"), (1, "b", "trade")]


@pytest.fixture
def open_app(browser, catalog, store):
    @contextmanager
    def open_signed_in_page(catalog=catalog, viewport=LAPTOP_VIEWPORT, name="a", access_config=None):
        with (
            open_dispatcher(catalog, store) as dispatcher,
            run_server(dispatcher, access_config) as address,
            open_monitored_page(browser, address.partition("?")[0], viewport) as page,
        ):
            page.goto(address)
            page.get_by_label("Who is labelling?").locator("input").fill(name)
            page.keyboard.press("Enter")
            page.wait_for_selector(".document")
            yield page

    return open_signed_in_page


@pytest.fixture
def read_saved_labels(store, corpus):
    return lambda: get_label_triples(tw.Links.from_labels(store, corpus))


def get_displayed_ids(page):
    return [card.get_attribute("data-id") for card in page.locator(".document").all()]


def press_keys(page, *keys, until):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("body")).to_contain_text(until)


def test_keyboard_labelling(open_app, read_saved_labels):
    with open_app() as page:
        [first_id] = get_displayed_ids(page)
        page.keyboard.press("Enter")  # Nothing is proposed yet, so Enter assigns no label.
        page.keyboard.type("Health 2")
        press_keys(page, "Enter", until=f"Labelled {first_id} as “Health 2”")
        [second_id] = get_displayed_ids(page)
        press_keys(page, "ArrowRight", until=f"Skipped {second_id}")
        press_keys(page, "Control+z", until="Undone")
        assert get_displayed_ids(page) == [second_id]
        press_keys(page, "Escape", "h", "e", "ArrowDown", "Enter", until=f"Labelled {second_id} as “Health 2”")
        [third_id], option = get_displayed_ids(page), page.locator(".option[aria-selected=true] bdi")
        page.keyboard.type("x")
        press_keys(page, "Backspace", "ArrowDown", "ArrowDown", "ArrowUp", until="Ideas for a new label")
        label = option.inner_text()
        press_keys(page, "Enter", until="3 of 96 labelled")
        assert read_saved_labels() == {
            (first_id, "a", "Health 2"),
            (second_id, "a", "Health 2"),
            (third_id, "a", label),
        }

        press_keys(page, "Escape", "?", until="Undo your last step")
        expect(page.locator("#shortcuts")).to_be_visible()
        page.keyboard.press("Escape")
        page.reload()
        expect(page.locator("#annotator")).to_have_text("a")


def test_keyboard_renaming_and_merging(open_app, corpus, store, read_saved_labels):
    write_store(store, corpus, LABELS)
    with open_app() as page:
        press_keys(page, "Escape", "3", until="3 labels")
        press_keys(page, "ArrowDown", "r", until="Rename “medicine”")
        page.keyboard.type("drugs")
        press_keys(page, "Enter", until="Changed “medicine” to “drugs”")
        press_keys(page, "m", "h", "Enter", until="2 labels")
        assert {label for *_, label in read_saved_labels()} == {"health", "trade"}
        press_keys(page, "Control+z", until="3 labels")
        press_keys(page, "r", until="Rename “health”")
        page.keyboard.type("TRADE")
        press_keys(page, "Enter", until="Merge “health” into")  # The label exists, so a merge is offered.
        page.keyboard.press("Escape")
        expect(page.locator("dialog[open]")).to_have_count(0)
        assert {label for *_, label in read_saved_labels()} == {"health", "drugs", "trade"}
        press_keys(page, "Enter", until="Labelled “health”")
        expect(page.locator(".document-row code")).to_have_text(["d0", "d4"])


def test_overview_and_search_link_to_documents(open_app, read_saved_labels):
    with open_app() as page:
        press_keys(page, "Escape", "2", until="Documents by topic")
        expect(page.locator("section.topic-card")).to_have_count(4)
        expect(page.locator("section.topic-card.topic-3")).to_have_count(1)
        second_id = page.locator(".document-row code").nth(1).inner_text()
        press_keys(page, "ArrowDown", "ArrowDown", "Enter", until="Ideas for a new label")
        press_keys(page, "x", "Enter", until="1 of 96 labelled")
        assert read_saved_labels() == {(second_id, "a", "x")}
        page.go_back()
        expect(page.locator(".chip")).to_have_text(["x"])
        page.locator(".topic-card footer a").first.click()
        expect(page.locator(".document-list .document-row")).to_have_count(24)
        page.keyboard.press("/")
        page.keyboard.type("PAPER")
        press_keys(page, "Enter", until="96 documents")
        for count in (80, 96):
            page.get_by_text("Show more").click()
            expect(page.locator(".document-row")).to_have_count(count)
        expect(page.get_by_text("Show more")).to_be_hidden()
        page.locator(".document-row", has=page.locator(".chip")).click()
        page.get_by_role("button", name="Remove").click()
        expect(page.locator("#progress-text")).to_have_text("0 of 96 labelled")
        page.locator("a.topic-link").first.click()
        page.get_by_text("All topics").click()
        expect(page.locator("section.topic-card")).to_have_count(4)


def test_keyboard_link_review(open_app, corpus, store):
    with open_app() as page:
        press_keys(page, "Escape", "4", until="Should these two documents be linked?")
        pairs = []
        for key, message in (("a", "Linked"), ("r", "Rejected the link between"), ("ArrowRight", "Skipped")):
            pairs.append(get_displayed_ids(page))
            press_keys(page, key, until=f"{message} {' and '.join(pairs[-1])}")
        press_keys(page, "Control+z", until="Undone")
        assert get_displayed_ids(page) == pairs[2]
        press_keys(page, "3", until="no labels yet")
        with page.expect_download() as download:
            page.get_by_text("Export verdicts").click()
        verdicts = pl.read_csv(download.value.path()).drop("time").rows()
    assert sorted(verdicts) == sorted([(*pairs[0], "a", "accept"), (*pairs[1], "a", "reject")])
    assert tw.Links.from_labels(store, corpus).n_links == 1


def test_all_buttons_work_in_phone_viewport(open_app, corpus, store):
    def click_control(name, until, role="button"):
        page.get_by_role(role, name=name, exact=True).first.click()
        expect(page.locator("body")).to_contain_text(until)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]

    write_store(store, corpus, LABELS)
    with open_app(
        viewport=PHONE_VIEWPORT, access_config=ServerAccessConfig.from_socket_address(("0.0.0.0", 80), None)
    ) as page:
        click_control("Skip", "Skipped")
        click_control("Undo", "Undone")
        click_control("trade 1", "5 of 96", "option")
        click_control("Overview", "Documents by topic", "link")
        click_control("Links", "Should these two", "link")
        for name, message in (("Accept", "Linked d"), ("Reject", "Rejected the link between"), ("Skip", "Skipped")):
            click_control(name, message)
        click_control("Labels", "3 labels", "link")
        click_control("Merge", "Merge “health”")
        click_control("Cancel", "3 labels")
        click_control("Rename", "Rename “health”")
        page.locator("dialog[open] input").fill("x" * 100)
        page.locator("dialog[open] .primary").click()
        expect(page.locator(".label-table")).to_contain_text("x" * 100)
        click_control("Merge", "Merge “")
        page.get_by_role("option").first.click()
        expect(page.locator("h2").first).to_have_text("2 labels")
        with page.expect_download() as download:
            click_control("Export labels", "2 labels", "link")
        assert pl.read_csv(download.value.path()).height == 5
        click_control("a", "Who is labelling?")
        page.keyboard.type("B")
        click_control("Start", "2 labels")
        expect(page.locator("#annotator")).to_have_text("b")


def test_markup_is_escaped_in_every_view(open_app):
    table = make_document_table(8).with_columns(pl.col("id", "title", "text") + MARKUP, pl.lit(MARKUP).alias(MARKUP))
    corpus = tw.read_corpus(table, text="text")

    def assert_markup_is_text(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(MARKUP)
        assert page.locator(".planted, img[src=x]").count() == 0

    with open_app(DocumentCatalog(corpus, keep=[MARKUP], n_jobs=1), name=MARKUP) as page:
        assert_markup_is_text("#annotator", ".document code", ".document h2", ".document-text", ".metadata span")
        page.get_by_role("combobox").fill(MARKUP)
        page.keyboard.press("Enter")
        assert_markup_is_text("#status", ".options")
        press_keys(page, "Escape", "3", until="1 label")
        assert_markup_is_text(".label-table a", "td.annotator-names", ".annotator-table")
        page.keyboard.press("r")
        assert_markup_is_text("dialog[open] h2")
        page.keyboard.press("Escape")
        page.locator(".label-table a").click()
        assert_markup_is_text(".heading h2", ".document-row", ".chip")
        press_keys(page, "2", until="Documents by topic")
        assert_markup_is_text(".document-row")
        page.get_by_role("searchbox").fill(MARKUP)
        press_keys(page, "Enter", until="8 documents")
        assert_markup_is_text(".heading h2")
        press_keys(page, "4", until="Should these two")
        assert_markup_is_text(".document h2", ".document-text")


def test_long_text_highlighting_scrolling_and_empty_states(open_app):
    with open_app(DocumentCatalog(tw.Corpus.from_texts(["tax 医院护士\n" * 300]), n_jobs=1)) as page:
        assert page.locator("mark").all_inner_texts()[:3] == ["tax", "医院", "护士"]
        page.keyboard.press("PageDown")
        assert page.locator(".document-body").evaluate("body => body.scrollTop") > 100
        press_keys(page, "x", "Enter", until="You have seen every document")
        press_keys(page, "4", until="No links are left")


def test_failed_save_shows_error_and_preserves_input(open_app, read_saved_labels):
    with open_app() as page:
        [document] = get_displayed_ids(page)
        page.evaluate("() => { window.originalFetch = fetch; window.fetch = () => Promise.reject(new TypeError()); }")
        press_keys(page, "x", "Enter", until="may not be saved")
        page.evaluate("() => { window.fetch = window.originalFetch; }")
        press_keys(page, "Enter", until="1 of 96")
        assert read_saved_labels() == {(document, "a", "x")}
