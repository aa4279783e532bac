import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support.fitting import assert_same_model, fit_on_network
from support.synthetic_networks import make_planted_corpus, match_topics, to_dense_adjacency

import topicweave as tw
from topicweave.corpus.disk_counts import DiskCounts
from topicweave.models.persistence.training_data import TrainingCounts
from topicweave.utils.messages import InputError


@pytest.fixture(autouse=True)
def _minimal_revisiting(monkeypatch):
    monkeypatch.setattr("topicweave.models.incremental.documents.MIN_REVISITED_DOCUMENTS", 0)


@pytest.fixture
def initial_model(planted):
    return tw.RTM(5, random_state=0).fit(planted.corpus[:900], links=planted.links[:900])


@pytest.mark.parametrize(
    "model",
    [
        tw.LDA(5),
        tw.LDA(5, method="variational"),
        tw.LDA(5, method="gibbs", max_iter=40),
        tw.PLSI(5, tempering=0.9),
        tw.RTM(5, batch_size=50),
        tw.RTM(5, link_term="published"),
    ],
    ids=repr,
)
def test_incremental_fit_approximates_batch_fit(model, planted):
    corpus, links, incremental = planted.corpus, planted.links, clone(model.set_params(random_state=0))
    errors = []
    for stop in range(200, 1201, 200):
        incremental.partial_fit(
            corpus[stop - 200 : stop], **({"links": links[:stop]} if isinstance(model, tw.RTM) else {})
        )
        errors.append(planted.topic_errors(incremental.components_).mean())
    batch = fit_on_network(model, corpus, links)
    assert errors[-1] < min(0.6 * errors[0], 1.6 * planted.topic_errors(batch.components_).mean())
    order = match_topics(batch.components_, incremental.components_)[0]
    assert np.abs(batch.document_topics_ - incremental.document_topics_[:, order]).sum(axis=1).mean() < 0.08
    assert incremental.ids_ == corpus.ids
    assert (np.diff(incremental.topic_shares_) <= 0).all()


def test_accepts_all_link_formats(initial_model, planted, tmp_path):
    corpus, links = planted.corpus, planted.links
    sources, targets = links.directed.nonzero()
    table = pl.DataFrame({"source": sources, "target": targets}).filter(pl.max_horizontal(pl.all()) >= 900)
    table.write_csv(tmp_path / "links.csv")
    initial_model.save(tmp_path / "model")
    expected = initial_model.partial_fit(corpus[900:], links=links)
    assert (expected.links_.directed != links.directed).nnz == 0
    for link_input in (links.directed, links[::-1], table, tmp_path / "links.csv"):
        assert_same_model(tw.load(tmp_path / "model").partial_fit(corpus[900:], links=link_input), expected)
    among_new = tw.load(tmp_path / "model").partial_fit(corpus.counts[900:], links=links[900:].directed)
    is_new = np.arange(1200) >= 900
    assert_array_equal(to_dense_adjacency(among_new.links_), to_dense_adjacency(links) & np.equal.outer(is_new, is_new))


def test_new_links_update_only_affected_documents(initial_model, planted):
    before, words = initial_model.topic_means_.copy(), initial_model.components_
    low_degree_row = int(np.flatnonzero(initial_model.links_.degrees <= 1)[0])
    topic = before[low_degree_row].argmin()
    pairs = [(str(low_degree_row), str(other)) for other in np.argsort(-before[:, topic])[:20]]
    initial_model.partial_fit(planted.corpus[900:901], links=pairs)
    after = initial_model.topic_means_[:900, match_topics(words, initial_model.components_)[0]]
    assert after[low_degree_row, topic] > 5 * before[low_degree_row, topic]
    assert 21 <= (after != before).any(axis=1).sum() <= 22


def test_label_links_remain_labels(planted):
    corpus = planted.corpus
    old, new = corpus[:100], corpus[100:130]
    model = tw.RTM(5, max_iter=5).fit(old, links=tw.Links.from_labels({"0": "Tax", "1": "Tax"}, old))
    model.partial_fit(new, links=tw.Links.from_labels({"120": "TAX "}, new))
    assert_array_equal(np.flatnonzero(model.links_.degrees == 2), [0, 1, 120])
    with pytest.raises(InputError, match="of the model's kind"):
        model.partial_fit(corpus[130:140], links=[("130", "0")])


def test_extends_texts_and_metadata_with_fixed_vocabulary(tmp_path, caplog):
    texts = make_planted_corpus(120).texts
    table = pl.DataFrame({"id": [f"d{row}" for row in range(80)], "text": texts[:80], "year": range(80)})
    model = tw.LDA(4, random_state=0).fit(tw.read_corpus(table)).name_topics(list("abcd"))
    vocabulary, words = model.vocabulary_, model.components_
    new = [text + " zebra" * (row % 4 == 0) for row, text in enumerate(texts[80:])]
    model.partial_fit(new).save(tmp_path / "model")
    model = tw.load(tmp_path / "model")
    assert "vocabulary lacks, such as 'zebra'" in caplog.text
    assert model.vocabulary_ == vocabulary
    assert model.ids_[79:81] == ["d79", "80"]
    assert model.texts_.to_list() == texts[:80] + new
    assert model.metadata_["year"].null_count() == 40
    assert [model.topic_names_[topic] for topic in match_topics(words, model.components_)[0]] == list("abcd")
    assert_allclose(model.transform(new), model.document_topics_[80:], atol=0.1)


def test_learns_previously_unseen_column(planted):
    counts, word = planted.corpus.counts, int(planted.topics[0].argmax())
    early = counts[:600].toarray()
    early[:, word] = 0
    model = tw.LDA(5, random_state=0).fit(early).partial_fit(counts[600:])
    topic = match_topics(planted.topics, model.components_)[0][0]
    assert_allclose(model.components_[topic, word], planted.topics[0, word] / 2, rtol=0.25)


def test_disk_counts_remain_on_disk(planted):
    old, new = planted.corpus.counts[:900], planted.corpus.counts[900:]
    on_disk = tw.Corpus.from_counts(DiskCounts.write([old]))
    models = [tw.LDA(5, random_state=0).fit(corpus).partial_fit(new) for corpus in (on_disk, old)]
    assert isinstance(models[0]._state[TrainingCounts].matrix, DiskCounts)
    assert_same_model(*models)


def test_error_leaves_model_unchanged(initial_model, planted):
    corpus, before = planted.corpus, initial_model.components_
    for documents, links, message in [
        (corpus[899:950], None, "already has a document with the id '899'"),
        (corpus[900:950], planted.links, "neither the model's nor a new"),
        (corpus[900:950], planted.links.directed, "must be over all 950 documents"),
        (corpus.counts[900:, :9], None, "9 columns"),
    ]:
        with pytest.raises(InputError, match=message):
            initial_model.partial_fit(documents, links=links)
    with pytest.raises(InputError, match="keeps the model's 5 topics"):
        initial_model.set_params(n_components=6).partial_fit(corpus[900:])
    assert np.shares_memory(initial_model.components_, before)


def test_recommender_has_no_partial_fit(planted):
    model = tw.LinkRecommender(n_components=2, max_iter=2).fit(planted.corpus[:50], links=planted.links[:50])
    assert not hasattr(model, "partial_fit")


def test_asymmetric_prior_follows_topic_reordering(planted):
    model = tw.LDA(3, doc_topic_prior=[0.01, 0.02, 5], random_state=0).fit(planted.corpus[:300])
    assert model.doc_topic_prior_[0] == 5
    dominant_topic = model.components_[0]
    model.partial_fit(planted.corpus[300:400])
    assert model.doc_topic_prior_[np.abs(model.components_ - dominant_topic).sum(axis=1).argmin()] == 5


def test_numbers_new_ids_and_reads_2x2_array_as_pairs(planted):
    counts = planted.corpus.counts
    model = tw.RTM(3, max_iter=5, tol=0, random_state=0)
    model.fit(tw.Corpus.from_counts(counts[:50], ids=range(1, 51)), links=tw.Links.from_edges([0], [1], 50))
    model.partial_fit(counts[50:52], links=np.array([[51, 5], [52, 7]]))
    assert model.ids_[-2:] == ["51", "52"]
    assert np.argwhere(to_dense_adjacency(model.links_)[50:]).tolist() == [[0, 4], [1, 6]]
