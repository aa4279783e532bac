"""Label networks by their definition, one pair at a time."""

from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
from hypothesis import strategies as st

import topicweave as tw

IDS = ["007", "7", "h1", "h2", "h3", "t1", "f1", "f2", "f3"]
LONG_FORMAT_CSV = """document,annotator,label
007,a,Health
h1,a,health
h2,a,HEALTH
007,b,medicine
h1,b,medicine
f1,a,farming
f2,a,farming
f2,b,agriculture
f3,b,agriculture
7,a,tax
t1,b,tax
"""


def make_empty_corpus(ids=IDS, **metadata):
    return tw.Corpus.from_texts([""] * len(ids), ids=ids, metadata=metadata)


def make_numbered_corpus(n_documents):
    return make_empty_corpus([f"d{row}" for row in range(n_documents)])


def build_label_links(triples, corpus, min_annotators=None):
    rows = [(corpus.ids[row], annotator, label) for row, annotator, label in triples]
    table = pl.DataFrame(rows, ["document", "annotator", "label"], orient="row")
    return tw.Links.from_labels(table, corpus, min_annotators=min_annotators)


def get_label_triples(links):
    """The labels with ids for rows."""
    return {(links.ids[row], annotator, label) for row, annotator, label in links.labels.iter_rows()}


def compute_reference_network(triples, n_documents, min_annotators):
    """Documents by documents: whether they are linked, and how many annotators gave both one label."""
    given = [{(who, label) for row, who, label in triples if row == each} for each in range(n_documents)]
    linked, votes = np.zeros((n_documents, n_documents), bool), np.zeros((n_documents, n_documents), int)
    for one, other in combinations(range(n_documents), 2):
        votes[one, other] = len({who for who, _ in given[one] & given[other]})
        overlap = {label for _, label in given[one]} & {label for _, label in given[other]}
        linked[one, other] = votes[one, other] >= min_annotators if min_annotators else bool(overlap)
    return linked | linked.T, votes + votes.T


def assert_network_equals(links, expected, rng):
    n = len(expected)
    assert links.degrees.tolist() == expected.sum(axis=1).tolist()
    assert links.n_links == expected.sum() // 2
    for matrix in (rng.random((n, 3), np.float32), rng.random(n)):
        sums = links.neighbour_sums(matrix)
        assert sums.dtype == matrix.dtype
        np.testing.assert_allclose(sums, expected @ matrix, atol=50 * np.finfo(matrix.dtype).eps)
    gather = links.gather
    assert (gather.dtype, gather.indices.dtype, gather.indptr.dtype) == (np.float32, np.int32, np.int32)

    rows, columns = (rng.integers(n, size=rng.integers(2 * n)) for _ in range(2))
    between = links.between(rows, columns)
    assert (between.dtype, between.data.all()) == (bool, True)
    np.testing.assert_array_equal(between.toarray(), expected[np.ix_(rows, columns)])
    blocks = list(links.edge_blocks())
    assert all(end.dtype == np.int32 for block in blocks for end in block)
    pairs = [[*pair] for block in blocks for pair in zip(*block, strict=True)]
    assert pairs == np.argwhere(np.triu(expected)).tolist()

    component = links.components()
    found = {frozenset(np.flatnonzero(component == each)) for each in range(component.max() + 1)}
    assert found == set(map(frozenset, nx.connected_components(nx.from_numpy_array(expected))))


@st.composite
def generate_labellings(draw):
    """Triples of row, annotator and label; the number of documents; and a threshold that can be met."""
    n_documents = draw(st.integers(1, 14))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes = n_documents, draw(st.integers(1, 4)), draw(st.integers(1, 6))
    drawn = rng.integers(sizes, size=(draw(st.integers(1, 5 * n_documents)), 3)).tolist()
    triples = [(row, f"a{who}", f"label {label}") for row, who, label in drawn]
    n_annotators = len({who for _, who, _ in triples})
    return triples, n_documents, draw(st.sampled_from([None, *range(1, n_annotators + 1)]))
