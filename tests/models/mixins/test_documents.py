"""Similar and typical documents, and groups of documents."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.spatial.distance import cdist

import topicweave as tw
from topicweave.measures.effects import estimate_group_proportions
from topicweave.search.similarity import compute_wilson_lower_bounds


def compute_reference_scores(model, vectors):
    """Return (n_queries, n_documents) topic similarities, with -inf for the empty document."""
    if isinstance(model, tw.LSI):
        scores = 1 - cdist(vectors, model.document_topics_[1:], "cosine")
    else:
        scores = 1 - cdist(np.sqrt(vectors), np.sqrt(model.document_topics_[1:])) / np.sqrt(2)
    return np.column_stack([np.full(len(scores), -np.inf), scores])


def assert_top_scores(table, scores, top):
    rows = table["row"].to_numpy().reshape(-1, top)
    assert table["rank"].to_list() == list(range(1, top + 1)) * len(scores)
    assert table["similar"].to_list() == [f"d{row}" for row in rows.ravel()]
    assert_allclose(table["score"], -np.sort(-scores)[:, :top].ravel(), atol=1e-7)
    assert_allclose(table["score"], np.take_along_axis(scores, rows, axis=1).ravel(), atol=1e-7)


@pytest.fixture(params=["lda", "lsi"])
def model(request, monkeypatch):
    monkeypatch.setattr("topicweave.search.queries.PAIRS_PER_BLOCK", 400)
    return request.getfixturevalue(request.param)


def test_similar_to_new_documents(model, corpus):
    queries = corpus.counts[3:10]
    table = model.similar(queries, 6, keep=["row", "score"], topics_only=True)
    assert table.columns == ["document", "rank", "similar", "score", "row", "score_kept"]
    assert_top_scores(table, compute_reference_scores(model, model.transform(queries)), 6)


def test_similar_excludes_the_query_and_empty_documents(model):
    rows = [9, 1, 149, 30, 31]
    scores = compute_reference_scores(model, model.document_topics_[rows])
    scores[range(5), rows] = -np.inf
    table = model.similar(documents=[f"d{row}" for row in rows], top=1000, keep="row", topics_only=True)
    assert table["document"].unique(maintain_order=True).to_list() == [f"d{row}" for row in rows]
    assert_top_scores(table, scores, 148)


def test_self_exclusion_requires_equal_id_and_counts(model, corpus):
    assert "d5" not in model.similar(corpus[[5]], 1000)["similar"]
    assert "d5" in model.similar(tw.Corpus.from_counts(corpus.counts[[6]], ids=["d5"]), 1000)["similar"]


def test_query_without_known_words_has_no_rows(model, caplog):
    assert model.similar(["unheard", model.topics(3)["words"][0]], 2)["document"].to_list() == ["1", "1"]
    assert "No document is listed as similar" in caplog.text
    assert model.similar([]).shape == model.similar(documents="d0").shape == (0, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give either"),
        ({"X": ["a"], "documents": "d1"}, "Give either"),
        ({"documents": ["d1", "d999"]}, "'d999' is not the id"),
        ({"documents": "d1", "top": 0}, "top"),
        ({"documents": "d1", "keep": "title"}, "no column 'title'"),
    ],
)
def test_similar_rejects_invalid_arguments(lda, options, message):
    with pytest.raises(tw.InputError, match=message):
        lda.similar(**options)


def test_typicality_matches_wilson_lower_bound():
    hits, lengths = np.array([0, 3, 3, 90]), np.array([5, 3, 10, 100])
    level = 2 * stats.norm.cdf(2) - 1
    expected = [stats.binomtest(*pair).proportion_ci(level, "wilson").low for pair in zip(hits, lengths, strict=True)]
    assert_allclose(
        compute_wilson_lower_bounds(np.sqrt(hits / lengths)[:, None], lengths).ravel(), expected, atol=1e-12
    )


def test_lsi_typical_documents_have_positive_coordinates(lsi):
    table = lsi.typical_documents(3, keep="row")
    assert (lsi.document_topics_[table["row"], table["topic"]] > 0).all()


def test_typical_documents_favour_long_pure_documents_and_skip_duplicates():
    model = tw.LDA(2, doc_topic_prior=0.01, random_state=0)
    rows = {
        "short": [1, 1, 0, 0],
        "typical": [30, 30, 1, 0],
        "copy": [30, 30, 1, 0],
        "mixed": [90, 90, 90, 90],
        "other": [0, 0, 40, 45],
        "another": [0, 0, 8, 9],
        "empty": [0, 0, 0, 0],
    }
    model.fit(tw.Corpus.from_counts(list(rows.values()), ids=rows))
    table = model.typical_documents(10)
    assert table.columns == ["topic", "rank", "document", "score"]
    assert set(table["document"]) == rows.keys() - {"copy", "empty"}
    topic = table.filter(document="typical").sort("score")["topic"][-1]
    assert table.filter(topic=topic, rank=1)["document"].item() == "typical"


def fit_with_metadata(corpus, values):
    return tw.LDA(4, max_iter=5, tol=0, random_state=0).fit(tw.Corpus.from_counts(corpus.counts, metadata=values))


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        ([["b"], ["a", "b", "a"], [], ["a"], None], None),
        (["b", "a; b;a", " ", "a;", None], ";"),
        (pl.Series(["b ", "a|b|a", "", "A", None], dtype=pl.Categorical), "|"),
    ],
)
def test_topics_by_list_column(corpus, cells, separator):
    model = fit_with_metadata(corpus, {"Tags": pl.concat([pl.Series(cells)] * 30)})
    table = model.topics_by("tags", separator=separator)
    assert table.columns[:6] == ["Tags", "topic", "documents", "share", "low", "high"]
    assert table["Tags"].to_list() == ["a"] * 4 + ["b"] * 4 + [None] * 4
    members = [[row for row in range(1, 150) if row % 5 in remainders] for remainders in ([1, 3], [0, 1], [2, 4])]
    assert table["documents"].to_list() == np.repeat([60, 59, 60], 4).tolist()
    assert_allclose(table["share"], np.ravel([model.document_topics_[rows].mean(axis=0) for rows in members]))


def test_interval_matches_student_t_on_logit_scale(corpus):
    model = fit_with_metadata(corpus, {"topic": [2000] * 149 + [1999]})
    table, values = model.topics_by("topic", level=0.8), model.document_topics_[1:149]
    mean = values.mean(axis=0)
    bounds = stats.t.interval(0.8, 147, np.log(mean / (1 - mean)), stats.sem(values) / (mean * (1 - mean)))
    assert_allclose(table.filter(topic_kept=2000)["low", "high"].to_numpy().T, 1 / (1 + np.exp(-np.array(bounds))))
    assert table.filter(topic_kept=1999)["low", "high"].null_count().row(0) == (4, 4)


def test_intervals_have_nominal_coverage():
    prior, members = np.array([0.1, 0.3, 0.6]), sparse.kron(sparse.eye_array(1000), np.ones((1, 60)), "csr")
    result = estimate_group_proportions(members, np.random.default_rng(0).dirichlet(prior, 60_000), 0.95)
    assert_allclose(((result.low < prior) & (prior < result.high)).mean(axis=0), 0.95, atol=0.02)


def test_warns_about_unsplit_list_cells(corpus, caplog):
    model = fit_with_metadata(corpus, pl.DataFrame({"tags": ["a; b"] * 150, "year": range(150)}))
    assert model.topics_by("tags")["tags"].unique().to_list() == ["a; b"]
    assert "`separator=" in caplog.text
    with pytest.raises(tw.InputError, match="a text column"):
        model.topics_by("year", separator=";")
