import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.label_reference import (
    assert_network_equals,
    build_label_links,
    compute_reference_network,
    generate_labellings,
    make_numbered_corpus,
)
from support.labelling_app import write_store

import topicweave as tw
from topicweave.graph.labels.links import is_valid_verdict_table

# d0, d4 and d8 share a label. One of their links is rejected, and a link from d0 to d1 is accepted.
LABELS = [(row, "a", "health") for row in (0, 4, 8)]
VERDICTS = [(4, 0, "a", "reject"), (0, 1, "a", "accept"), (2, 3, "a", "pass")]
PAIRS = {("d0", "d1"), ("d0", "d8"), ("d4", "d8")}


def get_id_pairs(links):
    return {
        (links.ids[source], links.ids[target])
        for block in links.edge_blocks()
        for source, target in zip(*block, strict=True)
    }


def make_verdict_table(*rows):
    return pl.DataFrame(rows, dict.fromkeys(["source", "target", "verdict"], pl.String), orient="row")


@pytest.mark.parametrize("representation", ["pairs", "groups"])
@settings(max_examples=12)
@given(generate_labellings(), st.integers(0, 100))
def test_overridden_network_matches_brute_force(representation, labelling, seed):
    triples, n_documents, threshold = labelling
    expected, rng, corpus = (
        compute_reference_network(*labelling)[0],
        np.random.default_rng(seed),
        make_numbered_corpus(n_documents),
    )
    links = (
        tw.Links.from_matrix(expected) if representation == "pairs" else build_label_links(triples, corpus, threshold)
    )
    for _ in range(2):  # Later verdicts override earlier ones.
        votes, margins = [], np.zeros((n_documents, n_documents), int)
        for source, target, is_accepted in rng.integers(
            (n_documents, n_documents, 2), size=(rng.integers(3 * n_documents), 3)
        ).tolist():
            votes.append((f"d{source}", f"d{target}", ["reject", "accept"][is_accepted]))
            margins[source, target] += (2 * is_accepted - 1) * (source != target)
        expected = np.where(margins + margins.T == 0, expected, margins + margins.T > 0)
        links = tw.apply_verdicts(links, make_verdict_table(*votes), corpus)
    assert_network_equals(links, expected, rng)
    rows = rng.permutation(n_documents)[: rng.integers(1, n_documents + 1)]
    assert_network_equals(links[rows], expected[np.ix_(rows, rows)], rng)
    assert 0 <= (tw.network_summary(links).get("leading_label_share") or 0) <= 1


def test_label_network_stays_grouped_after_verdicts():
    corpus = make_numbered_corpus(20_000)
    links = build_label_links([(row, "a", "all") for row in range(len(corpus))], corpus)
    links = tw.apply_verdicts(links, make_verdict_table(("d0", "d1", "reject")), corpus)
    assert links.n_links == 20_000 * 19_999 // 2 - 1
    assert links.work < 3 * len(corpus)
    assert not links.components().any()


def test_existing_links_keep_their_direction(corpus, store):
    cited = tw.read_links([("d1", "d0"), ("d0", "d4"), ("d7", "d6")], corpus)
    write_store(store, corpus, LABELS, [*VERDICTS, (9, 8, "a", "accept")])
    links = tw.apply_verdicts(cited, store, corpus)
    assert np.argwhere(links.directed.toarray()).tolist() == [[1, 0], [7, 6], [8, 9]]


def test_majority_decides_and_ties_change_nothing(corpus, store):
    votes = [(0, 4, "a", "reject"), (0, 4, "b", "accept"), (1, 2, "a", "reject"), (1, 2, "b", "accept")]
    votes += [
        (5, 6, annotator, verdict)
        for annotator, verdict in (("a", "accept"), ("b", "reject"), ("c", "reject"), ("c", "accept"))
    ]
    links = tw.Links.from_labels(write_store(store, corpus, LABELS[:2], votes), corpus)
    assert get_id_pairs(links) == {("d0", "d4"), ("d5", "d6")}
    assert "2 pairs are tied" in links.notices[0]


@pytest.mark.parametrize("model", ["rtm", "recommender"])
@pytest.mark.parametrize(("labels", "expected"), [(LABELS, PAIRS), ([], {("d0", "d1")})])
def test_fit_applies_and_stores_verdicts(cli, corpus, store, model, labels, expected):
    write_store(store, corpus, labels, VERDICTS)
    assert cli(f"fit docs.csv --labels labels.db --topics 4 --threads 1 --model {model} --out m.tw").status == 0
    assert get_id_pairs(tw.load("m.tw").links_) == expected


def test_fit_matches_fit_on_explicit_network(corpus, store):
    labels = [(row, "a", theme) for row, theme in enumerate(corpus.metadata["theme"])]
    verdicts = [(row, row + 1 + 3 * (row % 2), "a", ["accept", "reject"][row % 2]) for row in range(60)]
    links = tw.Links.from_labels(write_store(store, corpus, labels, verdicts), corpus)
    grouped, explicit = (
        tw.RTM(4, random_state=0, n_jobs=1).fit(corpus, links=network).document_topics_
        for network in (links, tw.read_links(sorted(get_id_pairs(links)), corpus))
    )
    np.testing.assert_allclose(grouped, explicit, atol=1e-4)


@pytest.mark.parametrize("command", ["evaluate --topics 4", "tune --topics 2,4"])
def test_cross_validation_applies_verdicts(cli, corpus, store, command, monkeypatch):
    # Only a network with labels can have stratified folds, and the comparison needs the same folds.
    monkeypatch.setattr("topicweave.model_selection.splitters.folds.find_balanced_classes", lambda *_: None)
    labels = [(row, "a", theme) for row, theme in enumerate(corpus.metadata["theme"])]
    write_store(store, corpus, labels, [(row, row + 1, "a", "accept") for row in range(60)])
    cli("network docs.csv --labels labels.db").table.write_csv("pairs.csv")

    def compute_link_ranks(source):
        table = cli(f"{command} docs.csv {source} --model rtm --folds 2 --threads 1 --measures link_rank").table
        return table.select(pl.col("^(mean|link_rank)$").cast(pl.Float64)).to_numpy().ravel()

    with_verdicts = compute_link_ranks("--labels labels.db")
    np.testing.assert_allclose(with_verdicts, compute_link_ranks("--links pairs.csv"), rtol=1e-2)
    assert with_verdicts[0] > 1.02 * compute_link_ranks("--label-column theme")[0]


def test_exports_reproduce_the_stores_network(cli, corpus, store):
    write_store(store, corpus, LABELS, VERDICTS)
    assert cli("label docs.csv --store labels.db --export l.csv --export-verdicts v.csv").status == 0
    table = cli("network docs.csv --labels labels.db").table
    assert table.rows() == [("d0", "d1", "0"), ("d0", "d8", "1"), ("d4", "d8", "1")]
    assert cli("network docs.csv --labels l.csv --verdicts v.csv").table.equals(table)


def test_link_file_takes_verdicts_but_not_labels(cli, corpus, store):
    write_store(store, corpus, LABELS, VERDICTS).with_name("cites.csv").write_text("from,to\nd0,d4\nd5,d6\n")
    assert cli("network docs.csv --links cites.csv --verdicts labels.db").table.rows() == [("d0", "d1"), ("d5", "d6")]
    cli("network docs.csv --links cites.csv --labels labels.db").assert_failed_with("not both", "--verdicts")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("d0", "d1", "maybe"), "row 2: a verdict is accept or reject"),
        (("d0", "x", "accept"), "row 2: no doc"),
    ],
)
def test_rejects_invalid_verdict_table(corpus, row, message):
    with pytest.raises(tw.InputError, match=message):
        tw.apply_verdicts(None, make_verdict_table(("d2", "d3", " Accepted"), row), corpus)


def test_stored_verdict_table_is_validated(corpus, store):
    verdicts = tw.Links.from_labels(write_store(store, corpus, LABELS, VERDICTS), corpus).verdicts
    assert is_valid_verdict_table(verdicts, 5)
    assert not is_valid_verdict_table(verdicts, 4)
    assert not is_valid_verdict_table(pl.concat([verdicts, verdicts]), 5)
