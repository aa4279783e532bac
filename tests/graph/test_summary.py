from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from sklearn.metrics import adjusted_rand_score
from support.label_reference import (
    build_label_links,
    compute_reference_network,
    generate_labellings,
    make_empty_corpus,
    make_numbered_corpus,
)

import topicweave as tw


# Two annotators link this pair under different labels, so no label makes a link alone.
@example(([(0, "a", "x"), (1, "a", "x"), (0, "b", "y"), (1, "b", "y")], 2, 2))
@given(generate_labellings())
def test_summary_agrees_with_networkx(labelling):
    triples, n, threshold = labelling
    summary = tw.network_summary(build_label_links(triples, make_numbered_corpus(n), threshold))
    graph = nx.from_numpy_array(compute_reference_network(*labelling)[0])
    assert summary["edges"] == graph.number_of_edges()
    assert summary["density"] == pytest.approx(nx.density(graph))
    assert summary["components"] == nx.number_connected_components(graph)
    assert summary["largest_component"] == max(map(len, nx.connected_components(graph)))
    assert summary["isolated_nodes"] == nx.number_of_isolates(graph)
    assert summary["max_degree"] == max(degree for _, degree in graph.degree)
    links_by_label = {
        label: compute_reference_network([triple for triple in triples if triple[2] == label], n, threshold)[0].sum()
        / 2
        for _, _, label in triples
    }
    if max_links := max(links_by_label.values(), default=0):
        assert links_by_label[summary["leading_label"]] == max_links
        assert summary["leading_label_share"] == pytest.approx(max_links / summary["edges"])
    else:
        assert summary["leading_label"] is summary["leading_label_share"] is None


def compute_agreement(*columns):
    triples = [
        (row, f"a{annotator}", str(label))
        for annotator, column in enumerate(columns)
        for row, label in enumerate(column)
        if label is not None
    ]
    summary = tw.network_summary(build_label_links(triples, make_numbered_corpus(len(columns[0]))))
    return summary["label_agreement"], summary["grouping_agreement"]


def test_grouping_agreement_ignores_label_names():
    on_labels, on_grouping = compute_agreement("aabbcc", "xxyyzz", [None, *"pqqrr"])
    assert on_labels < 0
    assert on_grouping == pytest.approx(1)
    assert compute_agreement("aabb") == compute_agreement("aaa", "aaa") == (None, None)


def test_grouping_agreement_of_two_is_the_adjusted_rand_index():
    rng = np.random.default_rng(0)
    left = rng.integers(4, size=60)
    right = np.where(rng.random(60) < 0.6, left, rng.integers(6, size=60))
    assert compute_agreement([*left, 1, None], [*right, None, 2])[1] == pytest.approx(adjusted_rand_score(left, right))


def test_label_agreement_is_krippendorffs_alpha():
    columns = [[*"aabbc", None, "c"], [*"abbbc", "a", None], [None, *"abcc", "a", None]]
    units = [[label for label in unit if label] for unit in zip(*columns, strict=True)]
    units = [unit for unit in units if len(unit) > 1]
    values = [label for unit in units for label in unit]

    def compute_disagreement(labels):
        return sum(left != right for left, right in combinations(labels, 2)) / (len(labels) - 1)

    assert compute_agreement(*columns)[0] == pytest.approx(
        1 - sum(map(compute_disagreement, units)) / compute_disagreement(values)
    )


def propose_for_labels(labels, texts=None):
    texts = texts or [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"[: len(labels)]]
    corpus = tw.Corpus.from_texts(texts, metadata={"tags": labels}, tokenizer=tw.Tokenizer(min_df=1))
    return tw.propose_synonyms(tw.Links.from_labels("tags", corpus), corpus), corpus


@pytest.mark.parametrize(
    ("common", "rare", "is_proposed"),
    [
        ("tax", "taxes", True),
        ("health care", "healthcare", True),
        ("gas and oil", "oil & gas", True),
        ("environment", "enviornment", True),
        ("immigration", "imigration", True),
        ("iran", "iraq", False),
        ("topic 11", "topic 12", False),
        ("1.2", "2.1", False),
        ("immigration", "not immigration", False),
    ],
)
def test_proposals_from_spelling(common, rare, is_proposed):
    table = propose_for_labels([common, rare, common, "other"])[0]
    assert table.select("label", "same_as", "reason").rows() == [(rare, common, "spelling")] * is_proposed


def test_proposals_from_words_are_valid_synonyms():
    texts = ["wheat corn harvest"] * 5 + ["nurse clinic doctor"] * 4 + ["tariff steel import"] * 4
    labels = ["farming"] * 3 + ["crops"] * 2 + ["care; wards"] * 4 + ["trade"] * 4
    table, corpus = propose_for_labels(labels, texts)
    assert table.drop("similarity").rows() == [("crops", "farming", "words", 2, 3)]
    merged = tw.Links.from_labels("tags", corpus, synonyms=table)
    assert merged.labels.filter(pl.col("row") < 5)["label"].to_list() == ["farming"] * 5


def test_proposals_need_labels_of_these_documents():
    with pytest.raises(tw.InputError, match="`labels`"):
        tw.propose_synonyms(tw.Links.from_edges([0], [1], 2), make_numbered_corpus(2))
    with pytest.raises(tw.InputError, match="other documents"):
        tw.propose_synonyms(build_label_links([(0, "a", "x")], make_numbered_corpus(2)), make_empty_corpus())


def test_warns_of_a_dominant_label(data):
    corpus = tw.read_corpus(data / "manifestos_crowd/documents.parquet")
    links = tw.Links.from_labels(data / "manifestos_crowd/labels.csv", corpus)
    assert "'not immigration' alone makes 99" in links.notices[-1]
