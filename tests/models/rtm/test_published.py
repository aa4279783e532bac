"""The published algorithm, against its reference and its own guarantees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import digamma, expit
from support.reference_rtm import ReferenceRTM
from support.synthetic_networks import make_planted_corpus, make_planted_links, match_topics, to_dense_adjacency

from topicweave import LDA, RTM
from topicweave.inference import blocks
from topicweave.inference.admixture import LDAModel
from topicweave.inference.mean_field import MeanField
from topicweave.text.counts import to_count_matrix

ALPHA = np.array([0.3, 0.5, 0.8])
SWEEPS = 12


@pytest.fixture(scope="module")
def network():
    """Document 5 is empty and has links."""
    planted = make_planted_corpus(30, 25, 3, length=12, word_prior=0.3)
    links = make_planted_links(planted.means, 2.5, -3)
    counts = planted.counts.toarray().astype(float)
    counts[5] = 0
    assert links.degrees[5] > 0
    return counts[:, counts.any(axis=0)], links


def fit_model_and_reference(counts, links, alpha, word_prior, rho, link, link_term):
    initial_model = LDAModel(to_count_matrix(counts), len(alpha), MeanField(), alpha, word_prior)
    initial_topics = (
        initial_model.initialize_parameters(np.random.default_rng(3))
        .topics.probabilities[:, : len(alpha)]
        .T.astype(float)
    )
    adjacency = to_dense_adjacency(links)
    negative_weight = rho or np.triu(adjacency if link == "sigmoid" else ~adjacency, 1).sum()
    reference = ReferenceRTM(
        counts, adjacency, initial_topics, alpha, word_prior, negative_weight, link, "turn" in link_term
    )
    objectives = np.array([reference.run_iteration() for _ in range(SWEEPS)])
    model = RTM(len(alpha), method="variational", link=link, link_term=link_term, rho=rho, random_state=3)
    model.set_params(doc_topic_prior=alpha, topic_word_prior=word_prior, max_iter=SWEEPS, tol=0, init="random")
    return model.fit(counts, links=links), reference, objectives


def assert_equals_reference(model, reference, objectives):
    order = np.argsort(-reference.lengths @ reference.means)
    gamma = reference.gamma[:, order]
    assert_allclose(model.components_, reference.topics[order], atol=2e-5)
    assert_allclose(model.topic_means_, reference.means[:, order], atol=1e-4)
    assert_allclose(model.document_topics_, gamma / gamma.sum(axis=1, keepdims=True), atol=1e-4)
    assert_allclose(model.doc_topic_prior_, reference.alpha[order])
    assert_allclose(model.link_coefficients_, reference.eta[order], atol=2e-3)
    assert_allclose(model.link_intercept_, reference.nu, atol=1e-3)
    assert_allclose(model.objective_ * reference.lengths.sum(), objectives, rtol=1e-5)


@pytest.mark.parametrize("link_term", ["published-in-turn", "published"])
@pytest.mark.parametrize("link", ["exponential", "sigmoid"])
@pytest.mark.parametrize(("word_prior", "rho"), [(0, None), (0.2, 50.0)])
def test_fit_and_objective_equal_the_reference(network, link_term, link, word_prior, rho):
    assert_equals_reference(*fit_model_and_reference(*network, ALPHA, word_prior, rho, link, link_term))


def test_equals_reference_with_many_blocks_and_two_simd_vectors(network, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_BLOCK_COST", 100)
    assert len(blocks.compute_block_bounds(to_count_matrix(network[0]), 32)) >= 8
    assert_equals_reference(
        *fit_model_and_reference(*network, np.linspace(0.5, 1, 19), 0.1, None, "exponential", "published")
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("alpha", "word_prior", "rho"), [(0.5, 0, None), (0.05, 0.1, 20.0), (2, 0.01, 1e5)])
def test_sequential_objective_is_monotonic(network, seed, alpha, word_prior, rho):
    counts, links = network
    model = RTM(4, method="variational", link_term="published-in-turn", rho=rho, random_state=seed)
    model.set_params(doc_topic_prior=alpha, topic_word_prior=word_prior, max_iter=40, tol=0)
    objectives = model.fit(counts, links=links).objective_
    assert np.diff(objectives).min() > -1e-6  # the rounding of single precision
    assert objectives[-1] > objectives[0] + 0.01


@pytest.mark.parametrize(("link", "psi"), [("exponential", np.exp), ("sigmoid", expit)])
def test_link_scores_apply_link_function_to_folded_in_means(network, link, psi):
    counts, links = network
    model = RTM(3, method="variational", link=link, link_term="published", doc_topic_prior=1, random_state=0)
    model.fit(counts, links=links)
    new = counts[:4]
    tokens = np.ones((4, 3))
    for _ in range(500):
        phi = np.exp(digamma(1 + tokens))[:, None] * model.components_.T
        tokens = np.einsum("dv,dvk->dk", new, phi / phi.sum(axis=2, keepdims=True))
    means = tokens / new.sum(axis=1, keepdims=True)
    linear = (means * model.link_coefficients_) @ model.topic_means_.T + model.link_intercept_
    assert_allclose(model.link_scores(new), psi(linear), rtol=0.02)
    assert_allclose(model.transform(new), (1 + tokens) / (3 + new.sum(axis=1, keepdims=True)), atol=3e-3)


@pytest.mark.parametrize(("link", "psi"), [("exponential", np.exp), ("sigmoid", expit)])
def test_word_scores_follow_bayes_rule(network, link, psi):
    counts, links = network
    model = RTM(3, link=link, link_term="published", random_state=0).fit(counts, links=links)
    likelihoods = psi(model.topic_means_[[2, 7]] * model.link_coefficients_ + model.link_intercept_)
    posterior = model.doc_topic_prior_ * likelihoods.prod(axis=0)
    assert_allclose(model.word_scores([[2, 7]])[0], posterior / posterior.sum() @ model.components_, 1e-5)


@pytest.mark.parametrize("method", ["cvb0", "variational"])
@pytest.mark.parametrize("link_term", ["balanced", "published"])
def test_equals_lda_without_links(network, method, link_term):
    settings = {"method": method, "max_iter": 20, "tol": 0, "random_state": 0}
    counts = network[0]
    rtm = RTM(3, link_term=link_term, **settings).fit(counts, links=sparse.csr_array((30, 30)))
    assert match_topics(LDA(3, **settings).fit(counts).components_, rtm.components_)[1].max() < 1e-6
