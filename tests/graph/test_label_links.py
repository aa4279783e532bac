import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.label_reference import (
    assert_network_equals,
    build_label_links,
    compute_reference_network,
    generate_labellings,
    get_label_triples,
    make_empty_corpus,
    make_numbered_corpus,
)

import topicweave as tw
from topicweave.graph.labels import adjacency
from topicweave.graph.labels import links as label_links


@pytest.mark.parametrize("representation", ["pairs", "sparse groups", "groups as bits"])
@given(generate_labellings(), st.sampled_from([1, 20, 10_000]), st.integers(0, 100))
def test_every_operation_agrees_with_brute_force(representation, labelling, block_size, seed):
    triples, n_documents, threshold = labelling
    expected, rng = compute_reference_network(*labelling)[0], np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adjacency, "MIN_DENSE_DENSITY", 0 if representation == "groups as bits" else 2)
        patch.setattr(adjacency, "ENTRIES_PER_TILE", block_size)
        patch.setattr(adjacency, "MAX_CACHED_BYTES", [0, 10, 1 << 20][seed % 3])
        patch.setattr(label_links, "ENDPOINTS_PER_BLOCK", block_size)
        links = (
            tw.Links.from_matrix(expected)
            if representation == "pairs"
            else build_label_links(triples, make_numbered_corpus(n_documents), threshold)
        )
        assert_network_equals(links, expected, rng)
        rows = rng.permutation(n_documents)[: rng.integers(1, n_documents + 1)]
        assert_network_equals(links[rows], expected[np.ix_(rows, rows)], rng)


def test_indexing_selects_labels():
    links = build_label_links([(0, "a", "x"), (1, "a", "x"), (2, "b", "y"), (2, "a", "x")], make_numbered_corpus(4))
    assert links[[3, 2, 0]].labels.rows() == [(1, "a", "x"), (1, "b", "y"), (2, "a", "x")]
    assert get_label_triples(links[[3]]) == set()
    assert tw.Links.from_edges([0], [1], 2).labels is None


def test_memory_is_linear_in_documents():
    n_documents = 40_000
    corpus = make_empty_corpus(
        list(map(str, range(n_documents))), area=[f"area {row % 4}" for row in range(n_documents)]
    )
    tracemalloc.start()
    links = tw.Links.from_labels("area", corpus)
    sums = links.neighbour_sums(np.ones((n_documents, 2), np.float32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert links.n_links == 199_980_000
    assert (sums == 9_999).all()
    assert peak < 500 * n_documents


def test_rejects_networks_that_exceed_memory(monkeypatch):
    n_documents = 4000
    chain = [(row, "a", label) for row in range(n_documents) for label in ("all", f"x{row}", f"x{row + 1}")]
    one_group = build_label_links([(row, "a", "all") for row in range(n_documents)], make_numbered_corpus(n_documents))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1_000_000))
    monkeypatch.setattr("topicweave.utils.memory.MIN_CHECKED_BYTES", 1e6)
    with pytest.raises(tw.InputError, match=r"4,000 different sets of labels needs.*from_labels\(ignore\)"):
        build_label_links(chain, make_numbered_corpus(n_documents))
    with pytest.raises(tw.InputError, match="as pairs needs"):
        one_group.between(np.arange(n_documents), np.arange(n_documents))
