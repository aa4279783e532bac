"""Tempered EM, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.synthetic_networks import make_planted_corpus, match_topics

from topicweave import PLSI, InputError
from topicweave.inference import blocks
from topicweave.models.plsi.model import DOCUMENT_PRIOR, WORD_PRIOR, create_plsi_model
from topicweave.text.counts import to_count_matrix


@pytest.fixture(scope="module")
def counts():
    """Includes an empty document, a one-word document and fractional counts."""
    counts = make_planted_corpus(30, 40, 3, length=25, word_prior=0.2).counts.toarray().astype(float)
    counts[0], counts[1], counts[2] = 0, np.eye(40)[7], counts[2] / 4
    return counts


def normalize_weights(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def run_reference_step(counts, proportions, topics, exponent):
    """Return the new proportions and topics, and the negative free energy of the old ones."""
    weights = (proportions[:, :, None] * topics) ** exponent
    tokens = counts[:, None] * weights / weights.sum(axis=1, keepdims=True)
    objective = (counts * np.log(weights.sum(axis=1))).sum() / counts.sum()
    return (
        normalize_weights(tokens.sum(axis=2) + DOCUMENT_PRIOR),
        normalize_weights(tokens.sum(axis=0) + WORD_PRIOR),
        objective,
    )


@pytest.mark.parametrize("exponent", [1, 0.8])
@pytest.mark.parametrize(("n_topics", "block_size"), [(3, 10**9), (21, 100)])
def test_sweeps_equal_the_reference(counts, monkeypatch, exponent, n_topics, block_size):
    monkeypatch.setattr(blocks, "MAX_BLOCK_COST", block_size)
    initial = create_plsi_model(to_count_matrix(counts), n_topics, exponent).initialize_parameters(
        np.random.default_rng(0)
    )
    topics = normalize_weights(initial.topics.counts.T[:n_topics].astype(float) + WORD_PRIOR)
    proportions, objectives = np.full((len(counts), n_topics), 1 / n_topics), []
    for _ in range(10):
        proportions, topics, objective = run_reference_step(counts, proportions, topics, exponent)
        objectives.append(objective)
    model = PLSI(n_topics, tempering=exponent, init="random", max_iter=10, tol=0, random_state=0).fit(counts)
    order = np.argsort(-counts.sum(axis=1) @ proportions)
    assert_allclose(model.objective_, objectives, rtol=1e-5)
    assert_allclose(model.components_, topics[order], atol=1e-5)
    assert_allclose(model.document_topics_, proportions[:, order], atol=1e-5)


@pytest.mark.parametrize("exponent", [1, 0.8, 0.6])
def test_objective_is_monotonic(counts, exponent):
    objective = PLSI(5, tempering=exponent, max_iter=150, tol=0, random_state=0).fit(counts).objective_
    assert np.diff(objective).min() > -1e-6
    assert objective[-1] > objective[0] + 0.01


@pytest.mark.parametrize("exponent", [1, 0.7])
def test_fold_in_is_tempered_em_with_fixed_topics(counts, exponent):
    model = PLSI(3, tempering=exponent, random_state=0).fit(counts)
    proportions = np.full((len(counts), 3), 1 / 3)
    for _ in range(500):
        proportions = run_reference_step(counts, proportions, model.components_, exponent)[0]
    assert_allclose(model.transform(counts), proportions, atol=0.01)


def test_tuned_tempering_reduces_overfitting():
    counts = make_planted_corpus(300, 300, 5, length=40, alpha=0.3, word_prior=0.2).counts
    train, test = counts[:200], counts[200:]
    learned, untempered = (PLSI(15, tempering=value, random_state=0).fit(train) for value in (None, 1))
    assert 0.5 < learned.tempering_ < 1
    assert learned.perplexity(test) < 0.9 * untempered.perplexity(test)
    fixed = PLSI(15, tempering=learned.tempering_, random_state=0).fit(train)
    assert_array_equal(fixed.components_, learned.components_)


def test_large_corpus_needs_little_tempering_and_recovers_topics():
    planted = make_planted_corpus(200, 150, 4, length=400)
    model = PLSI(4, random_state=0).fit(planted.counts)
    order, distances = match_topics(planted.topics, model.components_)
    assert model.tempering_ >= 0.9
    assert distances.max() < 0.06
    assert np.abs(model.transform(planted.counts)[:, order] - planted.means).mean() < 0.02


def test_samples_match_training_topic_sparsity():
    """Sampling from the negligible alpha would give each document one topic."""
    model = PLSI(3, tempering=1, random_state=0).fit(make_planted_corpus(100, 60, 3, length=200, alpha=2).counts)
    sampled = model.sample(500, random_state=0).metadata.to_numpy()
    assert sampled.max(axis=1).mean() == pytest.approx(model.document_topics_.max(axis=1).mean(), abs=0.03)


@pytest.mark.parametrize("tempering", [0, 1.1, np.nan, "warm"])
def test_rejects_invalid_tempering(counts, tempering):
    with pytest.raises(InputError, match="tempering"):
        PLSI(tempering=tempering).fit(counts)
