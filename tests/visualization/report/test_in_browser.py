"""The report in Chromium. ``open_monitored_page`` fails on a console error, a dialog or an external request."""

from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browser import LAPTOP_VIEWPORT, PHONE_VIEWPORT, open_monitored_page

import topicweave as tw
from topicweave.cli.main import run_command_line


@pytest.fixture
def open_report(browser, tmp_path):
    @contextmanager
    def open_page(html, viewport=LAPTOP_VIEWPORT):
        (path := tmp_path / "page.html").write_text(str(html), encoding="utf-8")
        with open_monitored_page(browser, path.as_uri(), viewport) as page:
            page.goto(path.as_uri())
            yield page

    return open_page


@pytest.fixture(scope="module")
def report(recommender, markup):
    return recommender.report(title=markup)


def open_tab(page, name):
    page.locator("nav a", has_text=name).click()
    return page.locator(f"#{name.lower()}")


def visit_every_view(page):
    expect(page.locator("#topics")).to_be_visible()
    names = page.locator("nav a").all_inner_texts()
    for name in names:
        text = open_tab(page, name).text_content()
        assert not any(word in text for word in ("undefined", "NaN", "null", "Infinity", "[object"))
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return names


def capture_canvas(page):
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def test_markup_is_escaped_and_views_fit_phone_viewport(open_report, report, markup):
    with open_report(report, PHONE_VIEWPORT) as page:
        assert visit_every_view(page) == ["Topics", "Documents", "Network", "Groups", "About"]
        assert page.title() == markup
        assert page.locator("img").count() == 0
        selectors = (
            "h1",
            "#topics .topic-name",
            "article h2",
            "article dt",
            "article dd",
            ".document-text",
            ".heatmap tbody th",
            "li",
        )
        for selector in selectors:
            assert any(markup in text for text in page.locator(selector).all_text_contents()), selector


def test_topics_view(open_report, report, recommender):
    with open_report(report) as page:
        words = page.locator("#topics .bar-row > :first-child")
        for topic, selector in enumerate([".topic-map g[role]", "a.topic-row", ".topic-map g[role]"]):
            page.locator(selector).nth(topic).click()
            for step in (0, 10):
                page.get_by_label("Relevance").fill(str(step))
                expected = recommender.topics(15, rank="relevance", weight=step / 10)["words"][topic]
                expect(words).to_have_text(expected.split(", "))
        page.go_back()
        expect(page.locator(".name-editor .badge")).to_have_text("1")
        page.locator(".topic-map g[role]").nth(2).press("Enter")
        page.locator("#topics .document-link").nth(1).click()
        expect(page.locator("article dd").first).to_have_text(recommender.typical_documents()["document"][11])
        page.reload()
        expect(page.locator("article dd").first).to_have_text(recommender.typical_documents()["document"][11])
        open_tab(page, "Topics").get_by_text("More documents").click()
        expect(page.locator("#documents select")).to_have_value("2")


def test_topic_names_update_everywhere_and_round_trip(open_report, report, recommender, markup, tmp_path):
    name = '=SUM(A1), "é"'
    with open_report(report) as page:
        open_tab(page, "Groups")
        open_tab(page, "Topics").get_by_label("Name of the topic").fill(name)
        expect(page.locator("a.topic-row .topic-name").first).to_have_text(name)
        expect(page.locator("#groups [aria-label=Topic] option").first).to_have_text(f"0: {name}")
        with page.expect_download() as download:
            page.get_by_text("Download names").click()
        download.value.save_as(names := tmp_path / "names.csv")
    assert "\"'=SUM" in names.read_text(encoding="utf-8")
    recommender.save(model := tmp_path / "model.tw")
    assert run_command_line(["topics", str(model), "--names", str(names)]) == 0
    assert tw.load(model).topic_names_ == [name, markup, None]


def test_documents_view(open_report, report, recommender, corpus, links):
    with open_report(report) as page:
        view, search_input = open_tab(page, "Documents"), page.get_by_label("Search")
        results = view.locator(".scroll-y .document-link")
        expect(results).to_have_count(50)
        view.locator(".scroll-y button").click()
        expect(results).to_have_count(100)

        tokens = recommender.word_topics([corpus.texts[0]], offsets=True)
        assert view.locator(".document-text").text_content() == corpus.texts[0]
        marks = view.locator("mark")
        assert marks.all_text_contents() == [
            corpus.texts[0][start:stop] for start, stop in tokens.select("start", "end").rows()
        ]
        joint = recommender.document_topics_[0] * recommender.components_.T
        topics = [joint[recommender.vocabulary_.index(word)].argmax() for word in tokens["word"]]
        assert marks.evaluate_all("marks => marks.map((mark) => mark.className)") == [f"topic-{k}" for k in topics]

        search_input.fill("CAFE script")
        expect(results).to_have_count(1)
        search_input.fill("no such words")
        expect(view.get_by_role("status")).to_contain_text("No document")
        search_input.fill("d119")
        expect(view.locator("article")).to_contain_text("no word in the model's vocabulary")
        search_input.fill("")
        view.get_by_label("Topic", exact=True).select_option("2")
        proportions = [int(text[:-1]) for text in results.locator(".number").all_inner_texts()]
        assert proportions == sorted(proportions, reverse=True)
        assert proportions[0] == round(100 * recommender.document_topics_[:, 2].max())

        view.get_by_label("Topic", exact=True).select_option("")
        search_input.fill(mixed_id := corpus.ids[recommender.document_topics_[:-1].max(axis=1).argmin()])
        view.locator("button.chip").first.click()
        assert 0 < view.locator("mark.dimmed").count() < marks.count()
        view.locator("button.chip").first.click()
        expect(view.locator("mark.dimmed")).to_have_count(0)

        search_input.fill(hub_id := corpus.ids[links.degrees.argmax()])
        assert hub_id != mixed_id
        links_card = view.locator("section", has_text="Show in the network")
        links_card.locator("button").click()
        expect(links_card.locator(".document-link")).to_have_count(int(links.degrees.max()))
        best = recommender.missing_links(hub_id, 1, reasons=True).row(0, named=True)
        suggestion = view.locator("section", has_text="Suggested links").locator(".document-link").first
        expect(suggestion).to_contain_text(best["words"])
        suggestion.click()
        expect(view.locator("article dd").first).to_have_text(best["suggestion"])


def test_network_view(open_report, report, corpus, links):
    with open_report(report) as page:
        view, canvas = open_tab(page, "Network"), page.locator("canvas")
        initial_image, box = capture_canvas(page), canvas.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

        def drag_canvas():
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + 80, y + 30)
            page.mouse.up()

        def pinch_canvas():
            touch = page.context.new_cdp_session(page)
            for event_type, gap in (("touchStart", 20), ("touchMove", 60), ("touchEnd", None)):
                points = [] if gap is None else [{"x": x + side * gap, "y": y, "id": side + 1} for side in (-1, 1)]
                touch.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})

        for move_camera in (
            page.get_by_label("Zoom in").click,
            page.get_by_label("Zoom out").click,
            drag_canvas,
            lambda: (page.mouse.move(x, y), page.mouse.wheel(0, -300)),
            lambda: canvas.press("ArrowLeft"),
            lambda: canvas.press("+"),
            pinch_canvas,
        ):
            move_camera()
            assert capture_canvas(page) != initial_image
            page.get_by_label("Show the whole network").click()
            assert capture_canvas(page) == initial_image
        view.locator("button.topic-row").first.click()
        assert capture_canvas(page) != initial_image
        view.locator("button.topic-row").first.click()
        assert capture_canvas(page) == initial_image

        open_tab(page, "Documents").get_by_label("Search").fill(hub_id := corpus.ids[links.degrees.argmax()])
        page.get_by_text("Show in the network").click()
        expect(view.locator(".selected-document small")).to_have_text(hub_id)
        page.mouse.move(x, y)
        expect(view.locator(".tooltip")).to_contain_text(f"number {hub_id[1:]}")
        page.get_by_label("Zoom in").click(click_count=5)
        page.mouse.click(x + 40, y)
        expect(view.locator(".selected-document .document-link")).to_have_count(0)
        page.mouse.click(x, y)
        view.locator(".selected-document .document-link").click()
        expect(page.locator("article dd").first).to_have_text(hub_id)


def test_groups_and_about_views(open_report, report, recommender):
    with open_report(report) as page:
        view = open_tab(page, "Groups")
        view.get_by_label("Column").select_option(label="year")
        for topic, select_topic in (
            (1, view.locator(".heatmap button").nth(1).click),
            (2, lambda: view.get_by_label("Topic", exact=True).select_option("2")),
        ):
            select_topic()
            proportions = recommender.topics_by("year").filter(topic=topic)["share"].to_numpy()
            displayed = [float(text[:-1]) for text in view.locator(".bar-row .number").all_inner_texts()]
            assert displayed == pytest.approx(100 * proportions, abs=0.11)
        view.get_by_label("Largest first").check()
        expect(view.locator(".bar-row > :first-child")).to_have_text(
            [str(2000 + index) for index in np.argsort(-proportions)]
        )
        view = open_tab(page, "About")
        expect(view.locator(".chart circle")).to_have_count(recommender.n_iter_)
        expect(view.locator("tr", has_text="left without words").locator("td")).to_have_text("1")


def test_graph_and_time_views(open_report, corpus, markup):
    model = tw.DynamicCTM(5, max_iter=8, random_state=0).fit(corpus, times=np.repeat([*range(1990, 1999), 2001], 12))
    edges = model.name_topics({2: markup}).topic_graph()
    with open_report(model.report()) as page:
        assert visit_every_view(page) == ["Topics", "Documents", "Graph", "Time", "Groups", "About"]
        view = open_tab(page, "Graph")
        for n_edges in (len(edges), 0):
            view.get_by_label("Number of edges").fill(str(n_edges))
            expect(view.locator(".edges path")).to_have_count(n_edges)
        view.get_by_label("Topic", exact=True).select_option("1")
        displayed = [float(text.replace("−", "-")) for text in view.locator(".number").all_inner_texts()]
        assert displayed == pytest.approx(sorted(model.correlation_[1])[-2::-1], abs=0.006)
        view.locator(".topic-map g[role]").nth(2).locator("text").first.click()
        expect(view.get_by_label("Topic", exact=True)).to_have_value("2")

        view = open_tab(page, "Time")
        expect(view.locator("h2").first).to_contain_text(markup)
        view.locator("a.topic-row").nth(3).click()
        view.get_by_label("Show more periods").check()
        expect(view.locator("li")).to_have_text(model.words_over_time(3)["word"].to_list())
        view.locator("li").first.hover()
        assert set(view.locator(".highlighted").all_inner_texts()) == {view.locator("li").first.inner_text()}
        expect(view.locator(".chart circle").first).to_be_attached()
        points = [text.split(": ") for text in view.locator(".chart").first.locator("title").all_text_contents()]
        trend = model.trends(3).drop_nulls("share")
        assert [label for label, _ in points] == trend["label"].to_list()
        assert [float(percentage[:-1]) for _, percentage in points] == pytest.approx(
            list(100 * trend["share"]), abs=0.51
        )
        assert page.locator("img").count() == 0


def test_sampled_report_works_in_notebook_iframe(open_report, recommender):
    with open_report(f"<h1>Notebook</h1>{recommender.report(documents=20)._repr_html_()}") as page:
        frame = page.frame_locator("iframe")
        view = open_tab(frame, "Documents")
        expect(view.locator(".note")).to_contain_text("20 of the 120")
        suggested = view.locator("section", has_text="Suggested links").locator(".document-link").all()
        sampled_hrefs = {link.get_attribute("href") for link in view.locator(".document-link").all()[:20]}
        next(link for link in suggested if link.get_attribute("href") not in sampled_hrefs).click()
        expect(view).to_contain_text("outside the sample")
        expect(open_tab(frame, "Network").locator("canvas")).to_be_visible()
        expect(page.locator("h1")).to_have_text("Notebook")


def test_report_without_texts_shows_only_aggregate_views(open_report, recommender, corpus):
    with open_report(recommender.report(texts=False)) as page:
        expect(page.locator("#topics .note")).to_contain_text("only aggregates")
        assert visit_every_view(page) == ["Topics", "Network", "Groups", "About"]
        assert page.locator(".document-link, canvas").count() == 0
    dominated = tw.DynamicCTM(4, max_iter=2, random_state=0).fit(corpus[:8], times=[2000] * 7 + [2001])
    with open_report(dominated.report(texts=False), PHONE_VIEWPORT) as page:
        assert "Time" in visit_every_view(page)
        expect(page.locator("#topics")).to_contain_text("(words omitted)")
        expect(page.locator("#time")).to_contain_text("with too few documents")


OTHER_MODELS = {
    "LSI": lambda corpus, links: tw.LSI(3, random_state=0).fit(corpus),
    "LSI of counts": lambda corpus, links: tw.LSI(2, random_state=0).fit(corpus.counts),
    "pLSI of counts": lambda corpus, links: tw.PLSI(3, random_state=0).fit(corpus.counts),
    "one topic": lambda corpus, links: tw.RTM(1, max_iter=1, random_state=0).fit(corpus, links=links),
    "no links": lambda corpus, links: tw.RTM(25, random_state=0).fit(corpus[:5]),
    "one slice": lambda corpus, links: tw.DynamicCTM(1, max_iter=2, random_state=0).fit(corpus),
    "one word": lambda corpus, links: tw.LDA(2, random_state=0).fit(np.array([[3]])),
}


@pytest.mark.parametrize("name", OTHER_MODELS)
def test_every_model_type_renders(open_report, corpus, links, name):
    with open_report(OTHER_MODELS[name](corpus, links).report()) as page:
        assert ("Network" in visit_every_view(page)) == (name == "one topic")
