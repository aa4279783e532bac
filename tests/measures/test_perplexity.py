import numpy as np
import pytest
from scipy import sparse
from support.synthetic_networks import make_planted_corpus

from topicweave import InputError
from topicweave.measures.perplexity import compute_perplexity, split_tokens, table_perplexity
from topicweave.text.counts import to_count_matrix


def test_perplexity_matches_definition(monkeypatch):
    monkeypatch.setattr("topicweave.measures.perplexity.PRODUCTS_PER_BLOCK", 20)
    rng = np.random.default_rng(0)
    proportions, topics = rng.dirichlet(np.ones(3), 8), rng.dirichlet(np.ones(9), 3)
    counts = rng.poisson(1, (8, 9))
    expected = np.exp(-(counts * np.log(proportions @ topics)).sum() / counts.sum())
    assert compute_perplexity(proportions, topics, sparse.csr_array(counts)) == pytest.approx(expected)


def test_table_perplexity_matches_numpy_reference():
    planted = make_planted_corpus(n_documents=30)
    table = planted.topics + 1e-3
    topics = table / table.sum(axis=1, keepdims=True)
    observed, held_out = (half.toarray() for half in split_tokens(to_count_matrix(planted.counts)))
    proportions = np.full((30, 4), 1 / 4)
    for _ in range(50):
        proportions = proportions * ((observed / (proportions @ topics)) @ topics.T) + 0.1
        proportions /= proportions.sum(axis=1, keepdims=True)
    expected = np.exp(-(held_out * np.log(proportions @ topics)).sum() / held_out.sum())
    assert table_perplexity(table * [[1], [2], [3], [4]], planted.counts) == pytest.approx(expected)
    assert table_perplexity(table, sparse.vstack([planted.counts] * 10)) == pytest.approx(expected)


@pytest.mark.parametrize("table", [np.ones((2, 4)), -np.ones((2, 3)), np.zeros((2, 3))])
def test_table_perplexity_rejects_invalid_topic_words(table):
    with pytest.raises(InputError, match="word"):
        table_perplexity(table, np.ones((2, 3)))
