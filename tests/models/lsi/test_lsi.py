"""LSI against NumPy's full decomposition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy
from support.synthetic_networks import make_label_links, make_planted_corpus

import topicweave as tw
from topicweave.utils.blas import limit_blas_threads


@pytest.fixture(autouse=True)
def _limit_blas_threads():
    """On a busy machine, a multithreaded SVD of these small matrices takes seconds."""
    with limit_blas_threads():
        yield


@pytest.fixture(scope="module")
def planted():
    return make_planted_corpus(150, 60, 4, length=40, alpha=0.3, word_prior=0.1)


def apply_weighting(dense, weighting):
    if weighting == "none":
        return dense
    if weighting == "tf-idf":
        weights = 1 + np.log((1 + len(dense)) / (1 + (dense > 0).sum(axis=0)))
    else:
        shares = dense / np.maximum(dense.sum(axis=0), 1)
        weights = 1 + xlogy(shares, shares).sum(axis=0) / np.log(1 + len(dense))
    matrix = np.log1p(dense) * weights
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


@pytest.mark.parametrize("weighting", ["tf-idf", "log-entropy", "none"])
@pytest.mark.parametrize("shape", [(40, 90), (90, 40), (250, 400), (400, 250)], ids=str)
def test_components_are_the_leading_singular_vectors(shape, weighting):
    counts = make_planted_corpus(*shape, 5, length=80).counts.toarray()
    matrix, model = apply_weighting(counts, weighting), tw.LSI(5, weighting=weighting, random_state=0).fit(counts)
    _, values, vectors = np.linalg.svd(matrix, full_matrices=False)
    shares = (matrix @ vectors[:5].T).var(axis=0) / matrix.var(axis=0).sum()
    order = np.argsort(-shares)
    expected = np.array([row * np.sign(row[np.abs(row).argmax()]) for row in vectors[order]])
    assert_allclose(model.components_, expected, atol=1e-4)
    assert_allclose(model.singular_values_, values[order], rtol=1e-5)
    assert_allclose(model.topic_shares_, shares[order], rtol=1e-3)
    assert_allclose(model.transform(counts), matrix @ expected.T, atol=1e-4 * matrix.max())
    assert_array_equal(model.transform(counts), model.document_topics_)
    assert model.score(counts) == pytest.approx((values[:5] ** 2).sum() / (values**2).sum(), rel=1e-5)


def test_captures_nearly_optimal_variance_without_spectral_gap():
    counts = np.random.default_rng(0).poisson(0.1, (400, 500))
    optimal = np.linalg.svd(apply_weighting(counts, "tf-idf"), compute_uv=False)[:20]
    assert (tw.LSI(20, random_state=0).fit(counts).singular_values_ ** 2).sum() > 0.97 * (optimal**2).sum()


@pytest.mark.parametrize("shape", [(12, 30), (300, 400), (402, 300)], ids=str)
def test_there_are_no_more_components_than_the_rank(shape, caplog):
    counts = np.tile(np.random.default_rng(0).poisson(1, (3, shape[1])), (shape[0] // 3, 1))
    model = tw.LSI(8, random_state=0).fit(counts)
    assert "rank 3, so the model has 3 components, not 8" in caplog.text
    assert model.transform(counts).shape == (shape[0], 3)
    assert model.score(counts) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("counts", [np.eye(300), 1e9 * np.eye(300), 1e-8 * np.eye(300)])
def test_equal_singular_values_at_any_scale(counts):
    model = tw.LSI(6, weighting="none", random_state=0).fit(counts)
    assert_allclose(model.singular_values_, [counts.max()] * 6, rtol=1e-4)
    assert_allclose(model.components_ @ model.components_.T, np.eye(6), atol=1e-4)


def test_partitioned_fit_is_independent_of_thread_count(monkeypatch):
    counts = make_planted_corpus(300, 400, 6).counts
    unpartitioned = tw.LSI(6, random_state=0).fit(counts)
    monkeypatch.setattr("topicweave.models.lsi.model.ENTRIES_PER_PARTITION", 500)
    serial, parallel = (tw.LSI(6, random_state=0, n_jobs=n_jobs).fit(counts) for n_jobs in (1, 5))
    assert_array_equal(serial.components_, parallel.components_)
    assert_array_equal(serial.document_topics_, parallel.document_topics_)
    assert_allclose(serial.components_, unpartitioned.components_, atol=1e-4)


def test_synonyms_are_similar_through_shared_contexts():
    texts = ["car engine road", "automobile engine road", "tulip garden soil", "rose garden soil"]
    table = tw.LSI(2).fit(texts).similar(["car"], top=4, topics_only=True)
    assert set(table["similar"][:2]) == {"0", "1"}
    assert_allclose(table["score"], [1, 1, 0, 0], atol=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, X: model.perplexity(X),
        lambda model, X: model.word_topics(X),
        lambda model, X: model.further_words(X),
        lambda model, X: model.topics(rank="frex"),
        lambda model, X: model.topics_by("row"),
        lambda model, X: model.sample(),
        lambda model, X: model.pyldavis_arguments(),
    ],
)
def test_probabilistic_methods_raise_input_error(planted, call):
    with pytest.raises(tw.InputError, match=r"LSI has no .* not probabilities"):
        call(tw.LSI(2, random_state=0).fit(planted.counts), planted.counts)


def test_recommender_rejects_lsi(planted):
    with pytest.raises(tw.InputError, match="LSI"):
        tw.LinkRecommender(tw.LSI()).fit(planted.counts, links=make_label_links(planted.labels))


def test_evaluation_ranks_by_cosine_and_omits_perplexity(planted):
    links, train, test = make_label_links(planted.labels), np.arange(100), np.arange(100, 150)
    counts = planted.counts[:, planted.counts[train].sum(axis=0) > 0]
    model = tw.LSI(4, weighting="none", random_state=0)
    actual = tw.evaluate(counts, links, model, folds=[(train, test)], n_jobs=1).summary.filter(model="LSI")
    assert not {"perplexity", "table_perplexity", "word_rank"} & set(actual["measure"])
    table = model.fit(counts[train]).similar(counts[test], top=100, topics_only=True)
    query_rows, result_rows = (table[name].cast(int).to_numpy() for name in ("document", "similar"))
    ranks = table["rank"].to_numpy()
    is_linked = planted.labels[test[query_rows]] == planted.labels[result_rows]
    expected = np.mean([ranks[is_linked & (query_rows == row)].mean() for row in range(50)])
    assert actual.filter(measure="link_rank")["mean"].item() == pytest.approx(expected)
