import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.fitting import register_sweep_callback
from support.synthetic_logits import compute_centered_correlation, make_correlated_corpus, make_paired_covariance
from support.synthetic_networks import make_planted_links, match_topics

import topicweave as tw
from topicweave.engine.checkpoint import Checkpoint
from topicweave.measures.perplexity import compute_perplexity, split_tokens

PAIRS = [(0, 1), (2, 3), (4, 5)]
COVARIANCE = make_paired_covariance(8, PAIRS)
PLANTED = make_correlated_corpus(COVARIANCE, 1500, np.random.default_rng(0).dirichlet(np.full(1000, 0.05), 8))
METHODS = ["tangent", "mean_field"]


@pytest.fixture(scope="module", params=[{"method": "tangent"}, {"method": "mean_field"}, {"batch_size": 150}], ids=str)
def fitted(request):
    return tw.CTM(8, random_state=0, **request.param).fit(PLANTED.counts)


def get_graph_edges(model, order):
    planted = np.argsort(order)
    return sorted(tuple(sorted(planted[list(pair)])) for pair in model.topic_graph()["topic", "other"].rows())


def test_recovers_topics_correlations_and_graph(fitted):
    order, distances = match_topics(PLANTED.topics, fitted.components_)
    assert distances.max() < (0.2 if fitted.batch_size else 0.13)
    assert_allclose(fitted.correlation_[np.ix_(order, order)], compute_centered_correlation(COVARIANCE), atol=0.13)
    assert get_graph_edges(fitted, order) == PAIRS
    assert np.abs(fitted.document_topics_[:, order] - PLANTED.proportions).mean() < 0.03
    assert_allclose(fitted.transform(PLANTED.counts), fitted.document_topics_, atol=0.06)


def test_completion_perplexity_beats_lda(fitted):
    observed, held_out = split_tokens(
        make_correlated_corpus(COVARIANCE, 1000, PLANTED.topics, seed=1).counts.astype("f"), 0.1
    )
    ctm, lda = (
        compute_perplexity(model.transform(observed), model.components_, held_out)
        for model in (fitted, tw.LDA(8, random_state=0).fit(PLANTED.counts))
    )
    assert ctm < lda


def test_samples_have_fitted_correlations(fitted):
    logits = np.log(fitted.sample(4000, length=1, random_state=0).metadata.to_numpy())
    assert_allclose(compute_centered_correlation(np.cov(logits.T)), fitted.correlation_, atol=0.06)


@pytest.mark.parametrize("n_documents", [60, 1000])
def test_independent_topics_have_no_edges(n_documents):
    counts = make_correlated_corpus(2 * np.eye(8), n_documents).counts
    model = tw.CTM(8, random_state=0).fit(counts)
    assert model.topic_graph().is_empty()
    assert model.correlations().height == 28


def test_higher_penalty_removes_edges(fitted):
    assert [fitted.topic_graph(penalty).height for penalty in (0.3, 0.99)] == [3, 0]
    with pytest.raises(tw.InputError, match="penalty"):
        fitted.topic_graph(-1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n_documents", "length"), [(2, 50), (6, 100_000), (400, 50)])
def test_covariance_is_positive_definite_with_duplicate_topics(method, n_documents, length):
    topics = np.repeat(PLANTED.topics[:2], 4, axis=0)
    counts = make_correlated_corpus(np.ones((8, 8)) + 1e-6 * np.eye(8), n_documents, topics, length=length).counts
    model = tw.CTM(12, method=method, max_iter=300, tol=0, random_state=0).fit(counts)
    assert np.linalg.eigvalsh(model.covariance_).min() > 0.02
    assert np.abs(model.correlation_).max() <= 1
    assert np.isfinite(model.topic_graph(0)["partial_correlation"].to_numpy()).all()


@pytest.mark.parametrize("method", METHODS)
def test_very_long_documents_converge(method):
    planted = make_correlated_corpus(COVARIANCE, 150, PLANTED.topics, length=200_000)
    model = tw.CTM(8, method=method, random_state=0).fit(planted.counts)
    order, _ = match_topics(planted.topics, model.components_)
    assert model.converged_
    assert np.abs(model.transform(planted.counts)[:, order] - planted.proportions).mean() < 0.02


@pytest.mark.parametrize("batch_size", [None, 100])
def test_resumed_fit_equals_uninterrupted_fit(tmp_path, monkeypatch, batch_size):
    def fit_model(**parameters):
        model = tw.CTM(4, max_iter=10, tol=0, batch_size=batch_size, random_state=0, **parameters)
        return model.fit(PLANTED.counts[:300])

    def interrupt(n_sweeps):
        if n_sweeps == 8:  # After the warm-up, so the checkpoint holds the logits' posteriors.
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "is_save_due", lambda self: True)
    with register_sweep_callback(interrupt), pytest.raises(KeyboardInterrupt):
        fit_model(checkpoint=tmp_path / "fit")
    assert_array_equal(fit_model(checkpoint=tmp_path / "fit").covariance_, fit_model().covariance_)


def test_works_as_recommender_topic_model(tmp_path):
    links = make_planted_links(PLANTED.proportions[:200], 6, -5)
    model = tw.LinkRecommender(tw.CTM(4, max_iter=10), random_state=0).fit(PLANTED.counts[:200], links=links)
    model.save(tmp_path / "model.tw")
    assert_array_equal(
        tw.load(tmp_path / "model.tw").link_scores(PLANTED.counts[200:203]),
        model.link_scores(PLANTED.counts[200:203]),
    )
