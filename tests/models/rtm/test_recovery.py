"""Recovery of planted parameters, and link ranking on real networks."""

import numpy as np
import pytest
from scipy.stats import rankdata
from support.synthetic_networks import (
    make_label_links,
    make_planted_corpus,
    make_planted_links,
    match_topics,
    sample_links,
)

from topicweave import LDA, RTM, read_corpus, read_links
from topicweave.inference import cvb0

METHODS = ["cvb0", "variational", "gibbs", "ep"]
LINK_TERMS = ["balanced", "published", "published-in-turn"]


@pytest.fixture(scope="module")
def planted():
    return make_planted_corpus(200, 150, 4, length=60)


def split_train_test(n_documents):
    order = np.random.default_rng(0).permutation(n_documents)
    return np.setdiff1d(order, order[::10]), order[::10]


def compute_link_rank(scores, truth):
    """Compute the mean rank of a document's true links, averaged over the documents that have one."""
    rows = zip(rankdata(-scores, axis=1), truth.toarray(), strict=True)
    return np.mean([ranks[linked].mean() for ranks, linked in rows if linked.any()])


def compare_with_lda(documents, links, n_topics):
    """Return the RTM, its link rank on held-out documents, and that of LDA."""
    train, test = split_train_test(len(links))
    truth = links.between(test, train)
    model = RTM(n_topics, random_state=0).fit(documents[train], links=links[train])
    lda = LDA(n_topics, random_state=0).fit(documents[train])
    lda_scores = lda.transform(documents[test]) @ lda.document_topics_.T
    return model, compute_link_rank(model.link_scores(documents[test]), truth), compute_link_rank(lda_scores, truth)


@pytest.mark.parametrize("method", METHODS)
def test_lda_recovers_topics_and_proportions(planted, method):
    model = LDA(4, method=method, random_state=0).fit(planted.counts)
    order, distances = match_topics(planted.topics, model.components_)
    assert model.converged_ == (method != "gibbs")
    assert distances.max() < 0.06
    assert np.abs(model.document_topics_[:, order] - planted.means).mean() < 0.02
    assert np.abs(model.transform(planted.counts)[:, order] - planted.means).mean() < 0.02


def test_recomputed_responsibilities_recover_topics(planted, monkeypatch):
    monkeypatch.setattr(cvb0, "MAX_RESPONSIBILITY_BYTES", 0)
    assert match_topics(planted.topics, LDA(4, random_state=0).fit(planted.counts).components_)[1].max() < 0.06


@pytest.mark.parametrize("method", [method for method in METHODS if method != "ep"])
@pytest.mark.parametrize("link", ["exponential", "sigmoid"])
@pytest.mark.parametrize("link_term", LINK_TERMS)
def test_rtm_recovers_topics_and_the_order_of_coefficients(planted, method, link, link_term):
    links = make_planted_links(planted.means, np.array([3.0, 0.5, 4.2, 1.8]), -5)
    max_iter = 12 if link_term == "published-in-turn" else 35  # A sequential sweep is a Python loop over documents.
    model = RTM(4, method=method, link=link, link_term=link_term, max_iter=max_iter, tol=0, random_state=0)
    order, distances = match_topics(planted.topics, model.fit(planted.counts, links=links).components_)
    assert distances.max() < 0.08
    assert np.argsort(model.link_coefficients_[order]).tolist() == [1, 3, 0, 2]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("alpha", "word_prior"), [([0.05, 0.1, 0.2], 0.02), ([0.3, 0.6, 1.2], 0.1)])
def test_learned_priors_recover_planted_priors(method, alpha, word_prior):
    planted = make_planted_corpus(600, 400, 3, length=100, alpha=alpha, word_prior=word_prior)
    # The objective is nearly flat in the priors, so it converges long before they do.
    model = LDA(3, method=method, max_iter=200, tol=0, random_state=0).fit(planted.counts)
    order, _ = match_topics(planted.topics, model.components_)
    assert np.abs(np.log(model.doc_topic_prior_[order] / alpha)).max() < np.log(1.5)
    assert abs(np.log(model.topic_word_prior_ / word_prior)) < np.log(2)


def test_balanced_term_avoids_topic_collapse_on_dense_network():
    planted = make_planted_corpus(800, 300, 8, length=6, alpha=0.05, word_prior=0.15)
    links = make_label_links(planted.labels)
    published = RTM(8, link_term="published", init="random", random_state=0).fit(planted.counts, links=links)
    assert published.topic_shares_.min() < 0.005, "the network is not dense enough to do harm"
    model, rank, lda_rank = compare_with_lda(planted.counts, links, 8)
    assert model.topic_shares_.min() > 0.06
    assert rank < lda_rank


def test_random_links_get_low_strength():
    planted = make_planted_corpus(600)
    related, unrelated = (
        RTM(4, random_state=0).fit(planted.counts, links=links)
        for links in (make_planted_links(planted.means), sample_links(np.full((600, 600), 0.02)))
    )
    assert unrelated.link_strength_ < 0.15 * related.link_strength_
    assert match_topics(planted.topics, unrelated.components_)[1].max() < 0.06


def test_cora_link_rank_beats_published_sampler_and_lda(data):
    corpus = read_corpus(data / "cora")
    _, rank, lda_rank = compare_with_lda(corpus, read_links(data / "cora" / "links.csv", corpus), 20)
    assert rank < min(361, lda_rank)


def test_congress_label_links_preserve_topics(data):
    corpus = read_corpus(data / "congress" / "USCongress.csv.gz")
    model, rank, lda_rank = compare_with_lda(
        corpus, make_label_links(corpus.metadata["major"].cast(int).to_numpy()), 20
    )
    assert rank < lda_rank
    assert (model.topic_shares_ > 0.005).sum() >= 18
