"""Expectation propagation, against the moments that define it and against exact posterior means."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln, softmax
from support.synthetic_networks import make_planted_corpus

from topicweave import LDA
from topicweave.inference import blocks, expectation_propagation
from topicweave.inference.admixture import LDAModel
from topicweave.inference.expectation_propagation import ExpectationPropagation
from topicweave.inference.mean_field import MeanField
from topicweave.kernels.expectation_propagation import MIN_CAVITY_FRACTION
from topicweave.kernels.simd import pad_to_lanes
from topicweave.text.counts import to_count_matrix


def run_reference_ep(row, table, alpha, passes):
    """Return each word's responsibilities and probability under its cavity. ``table`` is words by topics."""
    sites, responsibilities, likelihoods = np.zeros(table.shape), np.zeros(table.shape), np.ones(len(table))
    for word in np.tile(np.flatnonzero(row), passes):
        p = table[word]
        cavity = np.maximum(alpha + row @ sites - min(row[word], 1) * sites[word], MIN_CAVITY_FRACTION * alpha)
        mass, weight = cavity.sum(), p @ cavity
        # The first two moments of the cavity's Dirichlet times the word's likelihood.
        first_moment = cavity * (p + weight) / ((mass + 1) * weight)
        second_moment = cavity * (cavity + 1) * (2 * p + weight) / ((mass + 1) * (mass + 2) * weight)
        matching = first_moment * (first_moment - second_moment).sum() / (second_moment - first_moment**2).sum()
        sites[word] += (matching - cavity - sites[word]) / max(row[word], 1)
        responsibilities[word], likelihoods[word] = cavity * p / weight, weight / mass
    return responsibilities, likelihoods


def infer_proportions(method, row, table, alpha):
    block = blocks.CountBlock.from_row_range(to_count_matrix(row[None]), 0, 1)
    return (method.fold_in(pad_to_lanes(table), alpha, block)[0, : len(alpha)] + alpha) / (row.sum() + alpha.sum())


@pytest.mark.parametrize(("n_topics", "block_size"), [(3, 10**9), (21, 100)])
def test_sweeps_equal_the_reference(monkeypatch, n_topics, block_size):
    monkeypatch.setattr(blocks, "MAX_BLOCK_COST", block_size)
    monkeypatch.setattr(expectation_propagation, "FOLD_IN_TOLERANCE", 0.0)
    counts = make_planted_corpus(15, 30, 3, length=20, word_prior=0.2).counts.toarray().astype(float)
    counts[0], counts[1], counts[2] = 0, np.eye(30)[7], counts[2] / 4
    alpha = np.linspace(0.1, 0.6, n_topics)
    model = LDAModel(to_count_matrix(counts), n_topics, ExpectationPropagation(), alpha, 0.1)
    word_topics, objectives = model.initialize_parameters(np.random.default_rng(0)).topics.counts[:, :n_topics], []
    for _ in range(5):
        table = (word_topics + 0.1) / (word_topics + 0.1).sum(axis=0)
        actual = [run_reference_ep(row, table, alpha, expectation_propagation.PASSES_PER_SWEEP) for row in counts]
        responsibilities, likelihoods = map(np.array, zip(*actual, strict=True))
        word_topics = np.einsum("dv,dvk->vk", counts, responsibilities)
        objectives.append((counts * np.log(likelihoods)).sum() / counts.sum())
    order = np.argsort(-word_topics.sum(axis=0))
    words, documents = word_topics.T + 0.1, np.einsum("dv,dvk->dk", counts, responsibilities) + alpha

    fitted = LDA(n_topics, method="ep", doc_topic_prior=alpha, topic_word_prior=0.1, init="random")
    fitted.set_params(max_iter=5, tol=0, random_state=0).fit(counts)
    assert_allclose(fitted.objective_, objectives, rtol=1e-5)
    assert_allclose(fitted.components_, (words / words.sum(axis=1, keepdims=True))[order], atol=1e-5)
    expected = documents / documents.sum(axis=1, keepdims=True)
    assert_allclose(fitted.document_topics_, expected[:, order], atol=1e-4)


def test_fold_in_reaches_fixed_point():
    planted, alpha = make_planted_corpus(6, 30, 3, length=20, alpha=1, word_prior=0.5), np.array([0.3, 0.5, 1])
    for row in planted.counts.toarray():
        expected = row @ run_reference_ep(row, planted.topics.T, alpha, 100)[0] + alpha
        actual = infer_proportions(ExpectationPropagation(), row, planted.topics.T, alpha)
        assert_allclose(actual, expected / expected.sum(), atol=3e-3)


@pytest.mark.parametrize(
    ("row", "error"), [([0, 1, 0, 0], 1e-6), ([1, 1, 1, 1], 0.01), ([3, 0, 2, 1], 0.01), ([0, 5, 0, 1], 0.01)]
)
def test_posterior_means_are_more_accurate_than_mean_field(row, error):
    row, alpha = np.array(row), np.array([0.5, 0.8, 1.2])
    table = np.array([[0.5, 0.1, 0.2], [0.3, 0.5, 0.1], [0.1, 0.3, 0.3], [0.1, 0.1, 0.4]])
    words = np.repeat(np.arange(4), row)
    topics = np.array(list(itertools.product(range(3), repeat=len(words))))
    gammas = np.eye(3)[topics].sum(axis=1) + alpha
    weights = softmax(gammaln(gammas).sum(axis=1) + np.log(table[words, topics]).sum(axis=1))
    exact = weights @ gammas / (len(words) + alpha.sum())
    propagated, mean_field = (
        np.abs(infer_proportions(method, row, table, alpha) - exact).max()
        for method in (ExpectationPropagation(), MeanField())
    )
    assert propagated < min(error, mean_field / 3)
