"""CVB0 and the balanced link term, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.synthetic_networks import make_planted_corpus, make_planted_links, to_dense_adjacency

from topicweave import LDA, RTM
from topicweave.inference import blocks, cvb0
from topicweave.inference.admixture import MOMENTUM_START, LDAModel
from topicweave.kernels.cvb0 import MAX_EXCLUDED_COUNT, MAX_GROUP_SIZE, MIN_GROUPS_PER_DOCUMENT
from topicweave.models.rtm import balanced
from topicweave.text.counts import to_count_matrix

ALPHA, WORD_PRIOR, SWEEPS = 0.3, 0.1, 8


class ReferenceCVB0:
    """CVB0 with weights tilt (n_dk - r + prior) (n_wk - r + word prior) / (n_k + V word prior), r left out."""

    def __init__(self, counts, n_topics, stores_responsibilities=True):
        model = LDAModel(to_count_matrix(counts), n_topics, cvb0.CVB0(stores_responsibilities), None, WORD_PRIOR)
        self.word_topics = (
            model.initialize_parameters(np.random.default_rng(0)).topics.counts[:, :n_topics].astype(float)
        )
        self.counts, self.stores_responsibilities = counts, stores_responsibilities
        self.extrapolated, self.sweeps = self.word_topics, 0
        self.lengths = counts.sum(axis=1, keepdims=True)
        self.responsibilities = np.zeros((*counts.shape, n_topics))

    @property
    def means(self):
        tokens = np.einsum("dv,dvk->dk", self.counts, self.responsibilities) + (self.lengths == 0)
        return tokens / tokens.sum(axis=1, keepdims=True)

    def run_sweep(self, priors=ALPHA, tilts=1.0):
        """Return the mean log probability of a token, given the others."""
        shape = self.responsibilities[:, 0].shape
        priors, tilts = np.broadcast_to(priors, shape), np.broadcast_to(tilts, shape)
        sizes = self.extrapolated.sum(axis=0) + len(self.word_topics) * WORD_PRIOR
        objective = 0.0
        for row, responsibilities, prior, tilt in zip(self.counts, self.responsibilities, priors, tilts, strict=True):
            words = np.flatnonzero(row)
            size = (
                np.clip(len(words) // MIN_GROUPS_PER_DOCUMENT, 1, MAX_GROUP_SIZE)
                if self.stores_responsibilities
                else len(row)
            )
            for start in range(0, len(words), size):
                group = words[start : start + size]
                in_document, in_topic, excluded = (
                    row @ responsibilities,
                    self.extrapolated[group],
                    responsibilities[group],
                )
                if not self.stores_responsibilities:
                    excluded = (in_document + prior) * (in_topic + WORD_PRIOR) * tilt / sizes
                    excluded /= excluded.sum(axis=1, keepdims=True)
                excluded_count = np.minimum(row[group], MAX_EXCLUDED_COUNT)
                excluded = excluded * excluded_count[:, None]
                weights = (np.maximum(in_document - excluded, 0) + prior) * tilt / sizes
                weights *= np.maximum(in_topic - excluded, 0) + WORD_PRIOR
                responsibilities[group] = weights / weights.sum(axis=1, keepdims=True)
                objective += row[group] @ np.log(weights.sum(axis=1) / (row.sum() - excluded_count + prior.sum()))
        previous, self.word_topics = self.word_topics, np.einsum("dv,dvk->vk", self.counts, self.responsibilities)
        momentum = cvb0.CVB0.momentum if self.sweeps >= MOMENTUM_START else 0
        self.extrapolated = np.maximum(self.word_topics + momentum * (self.word_topics - previous), 0)
        self.sweeps += 1
        return objective / self.counts.sum()

    def assert_equals(self, model):
        order = np.argsort(-self.word_topics.sum(axis=0))
        table = self.word_topics.T[order] + WORD_PRIOR
        assert_allclose(model.components_, table / table.sum(axis=1, keepdims=True), atol=3e-4)
        tokens = self.means[:, order] * self.lengths + ALPHA
        assert_allclose(model.document_topics_, tokens / tokens.sum(axis=1, keepdims=True), atol=2e-3)


def make_estimator(estimator_class, n_topics, **settings):
    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": WORD_PRIOR}
    return estimator_class(
        n_topics, **{"max_iter": SWEEPS, "tol": 0, "random_state": 0, "init": "random", **priors, **settings}
    )


@pytest.fixture(scope="module")
def network():
    """Includes an empty document, a one-word document, fractional counts and a document with every word."""
    planted = make_planted_corpus(40, 50, 3, length=25, word_prior=0.2)
    counts = planted.counts.toarray().astype(float)
    counts[0], counts[1], counts[2], counts[3] = 0, np.eye(50)[7], counts[2] / 4, counts[3] + 1
    return counts, make_planted_links(planted.means, 3, -4)


@pytest.fixture(params=["one block", "many blocks"])
def _blocks(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(blocks, "MAX_BLOCK_COST", 100)


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize("n_topics", [3, 16, 21])
@pytest.mark.parametrize("stores_responsibilities", [True, False])
def test_sweeps_equal_the_reference(network, monkeypatch, n_topics, stores_responsibilities):
    if not stores_responsibilities:
        monkeypatch.setattr(cvb0, "MAX_RESPONSIBILITY_BYTES", 0)
    reference = ReferenceCVB0(network[0], n_topics, stores_responsibilities)
    objectives = [reference.run_sweep() for _ in range(SWEEPS)]
    model = make_estimator(LDA, n_topics).fit(network[0])
    reference.assert_equals(model)
    assert_allclose(model.objective_, objectives, rtol=2e-4)


def test_fold_in_reaches_fixed_point(network):
    counts = network[0]
    model = make_estimator(LDA, 3, max_iter=60).fit(counts)
    responsibilities = np.full((*counts.shape, 3), 1 / 3)
    for _ in range(300):
        tokens = np.einsum("dv,dvk->dk", counts, responsibilities)
        weights = (tokens[:, None] - responsibilities * np.minimum(counts, 1)[..., None] + ALPHA) * model.components_.T
        responsibilities = (responsibilities + weights / weights.sum(axis=2, keepdims=True)) / 2
    expected = (tokens + ALPHA) / (tokens + ALPHA).sum(axis=1, keepdims=True)
    assert_allclose(model.transform(counts), expected, atol=3e-3)


def compute_pseudo_counts(adjacency, means, proportions, strength):
    degrees = adjacency.sum(axis=1, keepdims=True)
    excess = np.maximum(adjacency @ means - degrees * balanced.BASELINE_FRACTION * proportions, 0)
    return strength * excess / (degrees + 1) / np.sqrt(len(proportions) * proportions)


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize("full_strength_correlation", [balanced.FULL_STRENGTH_CORRELATION, 1.0])
def test_balanced_term_equals_the_reference(network, monkeypatch, full_strength_correlation):
    monkeypatch.setattr(balanced, "FULL_STRENGTH_CORRELATION", full_strength_correlation)
    counts, links = network
    reference, adjacency = ReferenceCVB0(counts, 3), to_dense_adjacency(links)
    for _ in range(balanced.LINK_WARMUP_SWEEPS):
        reference.run_sweep()
    sources, targets = (reference.means[endpoints] for endpoints in np.nonzero(adjacency))
    centre = sources.mean(axis=0)
    correlation = ((sources - centre) * (targets - centre)).sum() / ((sources - centre) ** 2).sum()
    correlation -= 2 / np.sqrt(links.n_links * (3 - 1))
    strength = min(correlation / full_strength_correlation, 1) * balanced.MAX_LINK_STRENGTH * reference.lengths.mean()
    for _ in range(SWEEPS - balanced.LINK_WARMUP_SWEEPS):
        proportions = reference.word_topics.sum(axis=0) / counts.sum()
        reference.run_sweep(ALPHA + compute_pseudo_counts(adjacency, reference.means, proportions, strength))
    model = make_estimator(RTM, 3).fit(counts, links=links)
    assert model.link_strength_ == pytest.approx(strength, rel=1e-3)
    reference.assert_equals(model)

    priors = ALPHA + compute_pseudo_counts(adjacency, model.topic_means_, model.topic_shares_, model.link_strength_)
    expected = priors / priors.sum(axis=1, keepdims=True) @ model.components_
    assert_allclose(model.word_scores(adjacency), expected, rtol=1e-4)


def test_published_term_equals_the_reference(network):
    counts, links = network
    reference, adjacency = ReferenceCVB0(counts, 3), to_dense_adjacency(links)
    tilts = 1.0
    for _ in range(SWEEPS):
        reference.run_sweep(tilts=tilts)
        same_topic = (reference.means * (adjacency @ reference.means)).sum(axis=0) / 2
        different_topic = links.n_links - same_topic.sum()
        eta = np.log(same_topic / (same_topic + 500 / 9)) - np.log(different_topic / (different_topic + 500 * 2 / 3))
        tilts = np.exp(eta * (adjacency @ reference.means) / np.maximum(reference.lengths, 1))
    reference.assert_equals(make_estimator(RTM, 3, link_term="published", rho=500).fit(counts, links=links))
