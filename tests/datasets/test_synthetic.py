import numpy as np
import pytest

from topicweave.datasets import synthetic
from topicweave.datasets.synthetic import make_planted_network
from topicweave.utils.messages import InputError

SIZES = {"n_words": 200, "n_topics": 5, "length": 60, "n_links": 6000, "random_state": 0}


def test_network_has_requested_sizes_in_memory_and_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "CELLS_PER_BLOCK", 20_000)
    in_memory, on_disk = make_planted_network(2000, **SIZES), make_planted_network(2000, **SIZES, folder=tmp_path)
    assert in_memory.corpus.counts.shape == (2000, 200)
    assert in_memory.links.n_links == 6000
    assert in_memory.corpus.counts.sum() / 2000 == pytest.approx(60, rel=0.02)
    assert (on_disk.corpus.counts[:] != in_memory.corpus.counts).nnz == 0
    assert (on_disk.links.directed != in_memory.links.directed).nnz == 0


def test_words_and_links_follow_the_planted_topics():
    network = make_planted_network(2000, **SIZES)
    counts, proportions = network.corpus.counts.toarray(), network.proportions.toarray()
    regressed = np.linalg.lstsq(proportions * counts.sum(axis=1, keepdims=True), counts)[0]
    assert network.topic_errors(regressed[::-1]).max() < 0.03
    assert sorted(network.topic_errors(network.topics[:4])) == [0, 0, 0, 0, 1]
    sources, targets = network.links.directed.nonzero()
    assert (proportions[sources] * proportions[targets]).sum(axis=1).mean() > 2 * (proportions.mean(axis=0) ** 2).sum()


def test_single_document_network():
    network = make_planted_network(1, n_words=1, n_topics=1, length=1)
    assert (network.corpus.counts.toarray().tolist(), network.links.n_links) == ([[1]], 0)


@pytest.mark.parametrize("options", [{"n_topics": 0}, {"n_links": 2.5}, {"length": np.nan}, {"topic_word_prior": 0}])
def test_error_names_the_invalid_parameter(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make_planted_network(10, **options)
