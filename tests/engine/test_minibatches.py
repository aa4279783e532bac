import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.fitting import assert_same_model, fit_on_network
from support.synthetic_networks import match_topics

import topicweave as tw
from topicweave.corpus.disk_counts import DiskCounts
from topicweave.datasets import make_planted_network
from topicweave.inference import initialization
from topicweave.inference.base import TopicWordCounts
from topicweave.inference.blocks import split_into_minibatches
from topicweave.kernels.simd import pad_to_lanes
from topicweave.utils.messages import InputError

MODELS = [
    tw.LDA(5),
    tw.LDA(5, method="variational"),
    tw.LDA(5, method="ep"),
    tw.PLSI(5, tempering=0.9),
    tw.RTM(5),
    tw.RTM(5, link_term="published"),
]


@given(st.integers(2, 9000), st.integers(1, 5000))
def test_minibatches_partition_documents_evenly(n_documents, batch_size):
    batches = split_into_minibatches(np.arange(n_documents, dtype=np.int32), batch_size)
    assert_array_equal(np.sort(np.concatenate(batches)), np.arange(n_documents))
    sizes = list(map(len, batches))
    assert len(sizes) == -(-n_documents // batch_size)
    assert 0 < min(sizes) >= max(sizes) - max(batch_size // 100, 1)


@pytest.mark.parametrize("groups", [np.arange(40_000) // 4000, np.arange(40_000) % 10], ids=["sorted", "cyclic"])
def test_minibatches_are_representative(groups):
    for batch in split_into_minibatches(np.arange(40_000, dtype=np.int32), 4000):
        assert_allclose(np.bincount(groups[batch]) / len(batch), 0.1, atol=0.025)


def test_minibatch_step_equals_rescaled_online_update():
    rng, n_batches = np.random.default_rng(0), 4
    reference = rng.random((30, 3)) * 10
    totals = reference.sum(axis=1)
    topics, masses = TopicWordCounts.from_counts(pad_to_lanes(reference), 3, 0.1), totals / n_batches
    for step in (0.7, 0.4, 0.1):
        batch = rng.random((30, 3)) * (rng.random((30, 1)) < 0.5)
        reference = (1 - step) * reference + step * n_batches * batch
        topics = topics.blend_minibatch(pad_to_lanes(batch), totals.astype(np.float32), masses, step)
    expected = reference * (totals / reference.sum(axis=1))[:, None]
    assert_allclose(topics.counts[:, :3], expected, rtol=1e-5)
    assert_allclose(topics.sizes, expected.sum(axis=0), rtol=1e-5)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_stochastic_fit_on_sorted_corpus_agrees_with_batch_fit(model, planted, sorted_network):
    batch, stochastic = (
        fit_on_network(model, *sorted_network, random_state=0, batch_size=size) for size in (None, 100)
    )
    assert planted.topic_errors(stochastic.components_).max() < 0.08
    order, distances = match_topics(batch.components_, stochastic.components_)
    assert 0 < distances.max() < 0.03
    assert np.abs(batch.document_topics_ - stochastic.document_topics_[:, order]).sum(axis=1).mean() < 0.06
    if isinstance(model, tw.RTM):
        assert_allclose(stochastic.link_coefficients_[order], batch.link_coefficients_, rtol=0.1)
        assert stochastic.link_strength_ == batch.link_strength_


def test_one_sweep_infers_all_documents(planted):
    model = tw.LDA(5, batch_size=50, max_iter=1, tol=0, random_state=0).fit(planted.corpus)
    assert np.abs(model.document_topics_ - model.transform(planted.corpus)).sum(axis=1).max() < 0.25


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("batch_size", [None, 300])
@pytest.mark.parametrize("model", [tw.RTM(5), tw.PLSI(5), tw.LDA(5, method="ep")], ids=repr)
def test_result_is_independent_of_storage_and_thread_count(model, batch_size, planted):
    counts, links = planted.corpus.counts, planted.links
    settings = {"random_state": 0, "max_iter": 6, "batch_size": batch_size}
    on_disk = tw.Corpus.from_counts(DiskCounts.write([counts]))
    assert_same_model(
        fit_on_network(model, counts, links, n_jobs=1, **settings),
        fit_on_network(model, on_disk, links, n_jobs=3, **settings),
    )


def test_single_minibatch_equals_batch_fit(planted):
    model = tw.LDA(5, max_iter=8, random_state=0)
    assert_same_model(*(fit_on_network(model, planted.corpus, None, batch_size=size) for size in (None, 1200)))


def test_label_links_equal_explicit_pairs(planted):
    corpus, labels = planted.corpus[:300], planted.proportions[:300].toarray().argmax(axis=1)
    grouped = tw.Links.from_labels(dict(zip(corpus.ids, map(str, labels), strict=True)), corpus)
    pairs = tw.Links.from_matrix(np.equal.outer(labels, labels))
    model = tw.RTM(5, batch_size=50, max_iter=5, random_state=0)
    assert_allclose(*(fit_on_network(model, corpus, links).document_topics_ for links in (grouped, pairs)), atol=1e-4)


def test_peak_memory_is_independent_of_token_count(tmp_path):
    def measure_peak_memory(length):
        corpus = make_planted_network(
            1500, n_words=2000, n_topics=4, length=length, n_links=0, folder=tmp_path, random_state=0
        ).corpus
        model = tw.LDA(4, batch_size=10, max_iter=1, init="random", n_jobs=1).fit(corpus)
        tracemalloc.start()
        model.fit(corpus)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes, corpus.counts.nnz

    (short_peak, short_entries), (long_peak, long_entries) = measure_peak_memory(20), measure_peak_memory(400)
    assert long_peak - short_peak < 0.5 * (long_entries - short_entries)  # in bytes; a count takes 8


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tw.RTM(batch_size=0), "batch_size"),
        (tw.RTM(batch_size=0.5), "batch_size"),
        (tw.RTM(batch_size=9, method="gibbs"), "Gibbs sampling does not support `batch_size`"),
        (tw.RTM(batch_size=9, link_term="published-in-turn"), "sequentially"),
    ],
)
def test_rejects_invalid_batch_size(model, message, planted):
    with pytest.raises(InputError, match=message):
        model.fit(planted.corpus, links=planted.links)


def test_ward_merging_drops_diffuse_topics():
    groups = np.kron(np.eye(20, dtype=np.float32), np.ones((10, 1), np.float32))
    diffuse = np.random.default_rng(0).dirichlet(np.full(200, 0.5), 20).T.astype(np.float32) * 5
    merged = initialization.merge_topics_ward(np.hstack([diffuse, groups]), 20, drop_diffuse=True)
    assert match_topics(groups.T / 10, (merged / merged.sum(axis=0)).T)[1].max() == 0


def test_initialization_sample_is_bounded(planted, monkeypatch):
    sizes, fit_from_seeds = [], initialization._fit_from_seeds
    monkeypatch.setattr(initialization, "MAX_ENTRIES_PER_TOPIC", 800)
    monkeypatch.setattr(
        initialization, "_fit_from_seeds", lambda *args: sizes.append(args[1].nnz) or fit_from_seeds(*args)
    )
    before = planted.corpus.counts.copy()
    model = tw.LDA(5, batch_size=100, random_state=0).fit(planted.corpus)
    assert_allclose(sizes, [4000, 4000], rtol=0.05)
    assert planted.topic_errors(model.components_).max() < 0.08
    assert (planted.corpus.counts != before).nnz == 0
