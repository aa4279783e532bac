"""Comparison of the operations of ``Links`` with a dense adjacency matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from support.synthetic_networks import to_dense_adjacency

from topicweave import InputError, Links


@st.composite
def generate_networks(draw):
    """Draw links with duplicate, reversed and self pairs, their directed adjacency matrix, and two index lists."""
    size = draw(st.integers(1, 9))
    position = st.integers(0, size - 1)
    pairs = draw(st.lists(st.tuples(position, position), max_size=30))
    directed = np.zeros((size, size), bool)
    for source, target in pairs:
        directed[source, target] = source != target
    endpoints = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    links = Links.from_edges(*endpoints, size, ids=list("abcdefghi"[:size]))
    return links, directed, draw(st.lists(position, max_size=6)), draw(st.lists(position, max_size=6))


@given(generate_networks())
def test_operations_equal_the_dense_matrix(network):
    links, directed, rows, columns = network
    linked = directed | directed.T
    values = np.arange(2.0 * len(links)).reshape(-1, 2)
    assert_array_equal(links.directed.toarray(), directed)
    assert_array_equal(links.degrees, linked.sum(axis=1))
    assert (links.n_links, links.n_unlinked) == (np.triu(linked).sum(), np.triu(~linked, 1).sum())
    assert_array_equal(links.neighbour_sums(values), linked @ values)
    assert_array_equal(links.between(rows, columns).toarray(), linked[rows][:, columns])
    assert_array_equal(to_dense_adjacency(links[rows]), linked[rows][:, rows])
    assert links[rows].ids == [links.ids[row] for row in rows]


@given(generate_networks())
def test_edge_blocks_yield_pairs_once(network):
    links, directed, _, _ = network
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("topicweave.graph.links.EDGES_PER_BLOCK", 3)
        blocks = [np.column_stack(block).tolist() for block in links.edge_blocks()]
    assert all(len(block) <= 3 for block in blocks)
    pairs = sorted(pair for block in blocks for pair in block)
    assert pairs == np.argwhere(np.triu(directed | directed.T)).tolist()


@pytest.mark.parametrize("key", [slice(1, 3), [1, -2], np.array([0, 1, 1, 0], bool), ([1, 2], ...)])
def test_indexing_gives_the_induced_subgraph(key):
    subgraph = Links.from_edges([0, 2], [1, 1], 4, ids=list("abcd"))[key]
    assert (subgraph.ids, subgraph.directed.toarray().tolist()) == (["b", "c"], [[False, False], [True, False]])


@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix, sparse.coo_array, sparse.dok_array])
def test_positive_entries_are_links(convert):
    links = Links.from_matrix(convert(np.array([[9, 0.5, 0], [0, 0, 0], [3, 0, 0]])))
    assert np.argwhere(links.directed.toarray()).tolist() == [[0, 1], [2, 0]]


def test_explicit_zero_is_not_a_link():
    assert Links.from_matrix(sparse.csr_array(([0.0], ([0], [1])), shape=(2, 2))).n_links == 0


def test_ids_are_converted_to_strings():
    assert Links.from_edges([0], [1], 2, ids=np.array([10, 20])).ids == ["10", "20"]


@pytest.mark.parametrize(
    ("build_links", "message"),
    [
        (lambda: Links.from_edges([0, 1], [1], 3), "same length"),
        (lambda: Links.from_edges([0], [3], 3), "from 0 to 2"),
        (lambda: Links.from_edges([-1], [1], 3), "from 0 to 2"),
        (lambda: Links.from_edges(["a"], ["b"], 3), "read_links"),
        (lambda: Links.from_edges([0], [1], 3, ids=["a", "b"]), "2 ids for 3 documents"),
        (lambda: Links.from_edges([0], [1], 3, ids=["a", "b", "b"]), "id 'b'"),
        (lambda: Links.from_matrix(np.ones((2, 3))), r"square.*\(2, 3\)"),
        (lambda: Links.from_matrix([(0, 1)]), "not a list"),
        (lambda: Links.from_matrix(np.array([[0, -1], [0, 0]])), "-1 at row 0, column 1"),
        (lambda: Links.from_matrix(np.array([[0, 0], [np.nan, 0]])), "nan at row 1, column 0"),
        (lambda: Links.from_matrix(np.array([["a", "b"], ["b", "c"]])), "real numbers.*read_links"),
    ],
)
def test_rejects_invalid_input(build_links, message):
    with pytest.raises(InputError, match=message):
        build_links()
