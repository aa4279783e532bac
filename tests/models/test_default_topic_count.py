"""The default number of topics depends on the corpus, in every text model and on the command line."""

import numpy as np
import pytest
from scipy import sparse

import topicweave as tw
from topicweave.cli.main import run_command_line
from topicweave.models.registry import TEXT_MODELS

SIX_TEXTS = [
    "We fed syrup to honeybee colonies through winter and weighed each hive. "
    "Colonies with more pollen kept their queen and raised more brood.",
    "Mites were counted in honeybee hives after a wet spring. "
    "Colonies with little pollen lost brood, and the queen was often replaced.",
    "Orchard hives stored pollen until autumn. "
    "The queen survived winter in most honeybee colonies that had syrup and few mites.",
    "Tidal currents in the strait delayed the ferry on one crossing in five. "
    "The harbour channel was too shallow at low tide.",
    "Dredging removed sediment from the harbour channel. "
    "A ferry with a deeper hull could then cross the strait at low tide.",
    "Sediment drifted back into the channel after dredging. "
    "Tidal currents near the harbour moved it towards the ferry berth.",
]


def make_network(document_count):
    return tw.datasets.make_planted_network(document_count, n_words=200, n_topics=4, length=30, random_state=0)


def make_counts(document_count):
    return make_network(document_count).corpus.counts


@pytest.mark.parametrize("model_class", [entry.load_class() for entry in TEXT_MODELS.values()])
def test_six_documents_give_two_topics(model_class, caplog):
    model = model_class(random_state=0).fit(SIX_TEXTS)
    assert len(model.components_) == 2
    assert model.n_components is None
    assert "Duplicate" not in caplog.text


def test_two_default_topics_separate_the_two_subjects():
    main_topics = tw.LDA(random_state=0).fit(SIX_TEXTS).document_topics_.argmax(axis=1).tolist()
    assert main_topics in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])


@pytest.mark.parametrize(("document_count", "expected"), [(2, 2), (12, 3), (79, 19), (80, 20), (400, 20)])
def test_default_grows_with_the_corpus_up_to_twenty(document_count, expected):
    assert len(tw.LDA(max_iter=2, random_state=0).fit(make_counts(document_count)).components_) == expected


def test_empty_documents_do_not_raise_the_default():
    counts = make_counts(12)
    padded_counts = sparse.vstack([counts, sparse.csr_array((200, counts.shape[1]))])
    assert len(tw.LDA(max_iter=2, random_state=0).fit(padded_counts).components_) == 3


@pytest.mark.parametrize(("shape", "expected"), [((1, 30), 1), ((200, 3), 3)])
def test_default_is_at_most_the_document_count_and_the_word_count(shape, expected):
    assert len(tw.LDA(max_iter=2, random_state=0).fit(np.ones(shape)).components_) == expected


@pytest.mark.parametrize("model_class", [tw.LDA, tw.CTM, tw.LinkRecommender])
def test_explicit_topic_count_is_used(model_class):
    assert len(model_class(n_components=9, random_state=0).fit(SIX_TEXTS).components_) == 9


def test_per_topic_prior_sets_the_topic_count():
    assert len(tw.LDA(doc_topic_prior=[0.1] * 5, random_state=0).fit(SIX_TEXTS).components_) == 5


@pytest.mark.parametrize("model_class", [tw.LDA, tw.RTM, tw.PLSI])
def test_partial_fit_keeps_the_topic_count_of_a_loaded_model(model_class, tmp_path):
    counts = make_counts(100)
    model_class(max_iter=5, random_state=0).partial_fit(counts[:12]).save(tmp_path / "model.tw")
    model = tw.load(tmp_path / "model.tw").partial_fit(counts[12:])
    assert model.document_topics_.shape == (100, 3)
    assert len(model.fit(counts).components_) == 20


def test_recommender_folds_use_the_topic_count_of_the_whole_corpus():
    network = make_network(76)  # 19 topics, where a fold alone would get fewer
    default, explicit = (
        tw.LinkRecommender(n_components=topic_count, max_iter=5, random_state=0).fit(
            network.corpus, links=network.links
        )
        for topic_count in (None, 19)
    )
    assert default.learned_
    queries = network.corpus.counts[:5]
    np.testing.assert_array_equal(default.link_scores(queries), explicit.link_scores(queries))


def test_fit_command_uses_the_default(tmp_path):
    (tmp_path / "six.csv").write_text("\n".join(["abstract", *(f'"{text}"' for text in SIX_TEXTS)]))
    assert run_command_line(["fit", str(tmp_path / "six.csv"), "--out", str(tmp_path / "model.tw")]) == 0
    assert len(tw.load(tmp_path / "model.tw").components_) == 2
