"""Queries with new documents, known links, training documents, time filters and explanations."""

import copy

import numpy as np
import polars as pl
import pytest
from support.synthetic_networks import to_dense_adjacency

import topicweave as tw
from topicweave.measures.links import link_measures, mean_measures


def measure_scores(scores, truth):
    return mean_measures([link_measures(scores, truth)])


def parse_rows(column):
    return column.str.strip_prefix("d").cast(int).to_numpy()


def test_suggestions_are_the_top_link_scores(citations, model):
    table, scores = model.suggest(citations.queries, 5), model.link_scores(citations.queries)
    assert table.columns == ["document", "rank", "suggestion", "score"]
    np.testing.assert_array_equal(parse_rows(table["suggestion"]), np.argsort(-scores, kind="stable")[:, :5].ravel())
    np.testing.assert_array_equal(table["score"], -np.sort(-scores)[:, :5].ravel())


def test_known_links_improve_recall(citations, model):
    truth = citations.truth
    known = truth & (np.random.default_rng(0).random(truth.shape) < 0.5)
    with_known, text_only = model.link_scores(citations.queries, known=known), model.link_scores(citations.queries)
    assert (with_known[known] == 1).all()
    known_measures, text_measures = (
        measure_scores(scores * ~known, truth & ~known) for scores in (with_known, text_only)
    )
    assert known_measures["recall"] > 1.3 * text_measures["recall"]
    assert with_known[~known].sum() == pytest.approx((truth & ~known).sum(), rel=0.3)


def test_known_links_are_excluded_and_affect_only_their_query(citations, model):
    queries = citations.queries[:2]
    text_only = model.suggest(queries, 3)
    best = text_only["suggestion"][0]
    with_known = model.suggest(queries, 3, known=[[best], []])
    assert best not in with_known["suggestion"][:3]
    assert with_known[3:].equals(text_only[3:])


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([["d1"]], "links of 1 document, expected 2"),
        ([["d1"], ["nobody"]], "'nobody'"),
        (["d1", "d2"], "a list of ids for each"),
        (np.ones((2, 3)), "a column for each"),
    ],
)
def test_rejects_invalid_known_links(citations, model, known, message):
    with pytest.raises(tw.InputError, match=message):
        model.suggest(citations.queries[:2], known=known)


def test_missing_links_outranks_common_neighbours(citations, fit_recommender):
    cites = citations.training_links.directed.toarray()
    removed = cites & (np.random.default_rng(0).random(cites.shape) < 0.2)
    links = tw.Links.from_matrix(cites & ~removed)
    table, linked = fit_recommender(citations.training, links).missing_links(top=len(links)), to_dense_adjacency(links)
    scores = np.full(cites.shape, -1.0)
    scores[parse_rows(table["document"]), parse_rows(table["suggestion"])] = table["score"]
    is_excluded = linked | np.eye(len(links), dtype=bool)
    np.testing.assert_array_equal(scores < 0, is_excluded)
    common = np.where(is_excluded, -1, linked.astype(float) @ linked)
    actual, baseline = (measure_scores(matrix, removed | removed.T) for matrix in (scores, common))
    assert actual["rank"] < 0.6 * baseline["rank"]
    assert actual["recall"] > baseline["recall"]


@pytest.mark.parametrize("documents", ["d7", ["d7"], {"d7"}, iter(["d7"]), pl.Series(["d7"])])
def test_missing_links_accepts_any_id_collection(model, documents):
    expected = model.missing_links(["d3", "d7"], 3)[3:]
    assert model.missing_links(documents, 3).drop("score").equals(expected.drop("score"))


def test_missing_links_handles_empty_and_unknown_ids(model, caplog):
    assert model.missing_links([], earlier="year", reasons=True).shape == (0, 7)
    assert not caplog.messages
    with pytest.raises(tw.InputError, match="'d600' is not the id of a training document"):
        model.missing_links(["d600"])


@pytest.mark.parametrize("method_name", ["suggest", "missing_links"])
def test_earlier_filters_before_selecting_the_top(citations, model, method_name):
    queries = citations.queries[:30] if method_name == "suggest" else citations.training.ids[:30]
    method, years = getattr(model, method_name), citations.corpus.metadata["year"]
    unfiltered = method(queries, len(citations.training), keep="year")
    allowed = unfiltered.filter(unfiltered["year"] < years.gather(parse_rows(unfiltered["document"])))
    expected = allowed.with_columns(rank=pl.int_range(1, pl.len() + 1).over("document")).filter(pl.col("rank") <= 4)
    assert 0 < expected["document"].n_unique() < 30
    assert method(queries, 4, earlier="year", keep="year").equals(expected)


def test_earlier_requires_comparable_times(citations, model):
    with pytest.raises(tw.InputError, match="no column 'date'"):
        model.suggest(citations.queries, earlier="date")
    with pytest.raises(tw.InputError, match="as a table with the column 'year'"):
        model.suggest(citations.queries.counts, earlier="year")
    numbered = tw.Corpus.from_counts(citations.queries.counts[:1], metadata=pl.DataFrame({"year": [3]}))
    with pytest.raises(tw.InputError, match="plain numbers"):
        model.suggest(numbered, earlier="year")


def test_explanations_are_valid_for_every_pair(citations, model):
    queries, linked = citations.queries[:40], to_dense_adjacency(citations.training_links)
    table = model.suggest(queries, 3, reasons=True)
    assert table[:, :4].equals(model.suggest(queries, 3))
    assert all((table[name] != "").mean() > 0.8 for name in ("topics", "words", "via"))
    counts, words, topics = citations.corpus.counts.toarray(), np.array(queries.vocabulary), model.transform(queries)
    for document, _, suggestion, _, shared_topics, shared_words, via in table.iter_rows():
        query, candidate = int(document[1:]), int(suggestion[1:])
        assert set(filter(None, shared_words.split(", "))) <= set(words[counts[query] * counts[candidate] > 0])
        assert all(linked[candidate, int(name[1:])] for name in via.split("; ") if name)
        for topic in (int(item.split()[0]) for item in shared_topics.split("; ") if item):
            assert min(topics[query - len(linked), topic], model.document_topics_[candidate, topic]) > 0.099


def test_known_link_is_the_first_explanation_neighbour(citations, model):
    table = model.suggest(citations.queries[:1], len(citations.training), known=[["d5"]], reasons=True)
    neighbours = table.filter(to_dense_adjacency(citations.training_links)[5, parse_rows(table["suggestion"])])
    assert set(neighbours["via"].str.split("; ").list.first()) == {"d5"}


def test_explanations_use_current_topic_names(citations, model):
    named = copy.deepcopy(model)
    topic = named.suggest(citations.queries[:1], 1, reasons=True)["topics"][0].split()[0]
    named.name_topics({int(topic): "Health"})
    assert named.suggest(citations.queries[:1], 1, reasons=True)["topics"][0].startswith(f"{topic} (Health)")


def test_empty_query_has_no_common_topics_or_words(model):
    table = model.suggest(np.zeros((1, model.n_features_in_)), known=[["d5"]], reasons=True)
    assert table.select("topics", "words").unique().rows() == [("", "")]
