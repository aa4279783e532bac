"""Ranked words, the topics of words, further words, names, samples and pyLDAvis's arguments."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.synthetic_networks import match_topics

import topicweave as tw
from topicweave.io.archive import Archive, write_archive


@pytest.fixture(scope="module")
def is_seen(corpus):
    return corpus.counts.sum(axis=0) > 0


def format_top_words(model, is_seen, scores, top):
    words = np.array(model.vocabulary_)[is_seen]
    return [", ".join(words[row]) for row in np.argsort(-scores, kind="stable")[:, :top]]


@pytest.mark.parametrize(("weight", "effective_weight"), [(None, 0.6), (0.2, 0.2), (1, 1)])
def test_relevance(lda, is_seen, weight, effective_weight):
    table = lda.components_[:, is_seen]
    scores = effective_weight * np.log(table) + (1 - effective_weight) * np.log(table / (lda.topic_shares_ @ table))
    assert_allclose(lda.topic_word_scores("relevance", weight)[:, is_seen], scores)
    assert lda.topics(5, rank="relevance", weight=weight)["words"].to_list() == format_top_words(
        lda, is_seen, scores, 5
    )


@pytest.mark.parametrize(("weight", "effective_weight"), [(None, 0.5), (0.2, 0.2)])
def test_frex(lda, is_seen, weight, effective_weight):
    def compute_quantiles(values):
        return (values[:, None, :] <= values[:, :, None]).mean(axis=2)

    table = lda.components_[:, is_seen]
    scores = 1 / (
        effective_weight / compute_quantiles(table)
        + (1 - effective_weight) / compute_quantiles(table / table.sum(axis=0))
    )
    assert lda.topics(5, rank="frex", weight=weight)["words"].to_list() == format_top_words(lda, is_seen, scores, 5)


@pytest.mark.parametrize("rank", ["probability", "relevance", "frex"])
def test_unseen_words_are_not_listed(lda, is_seen, rank):
    for words in lda.topics(100, rank=rank)["words"]:
        assert set(words.split(", ")) == set(np.array(lda.vocabulary_)[is_seen])


@pytest.mark.parametrize("options", [{"rank": "lift"}, {"weight": 0.5}, {"rank": "frex", "weight": 2}])
def test_rejects_invalid_ranking_options(lda, options):
    with pytest.raises(tw.InputError, match=list(options)[-1]):
        lda.topics(**options)


def test_word_topics_match_posterior_argmax(lda, is_seen, monkeypatch):
    monkeypatch.setattr("topicweave.search.queries.PAIRS_PER_BLOCK", 12)
    columns = np.flatnonzero(is_seen)[[9, 2, 9, 30, 4, 17, 1]]
    words = [lda.vocabulary_[column] for column in columns]
    texts = [" unheard ".join(words[:5]).upper(), lda.vocabulary_[-1], ", ".join(words[5:])]
    table, documents = lda.word_topics(texts), [0] * 5 + [2] * 2
    joint = lda.transform(texts)[documents] * lda.components_.T[columns]
    assert table.drop("probability").rows() == list(zip(map(str, documents), words, joint.argmax(axis=1), strict=True))
    assert_allclose(table["probability"], joint.max(axis=1) / joint.sum(axis=1))
    assert set(lda.word_topics([words[:5]]).rows()) == set(table[:5].rows())


def test_context_disambiguates_a_word():
    model = tw.LDA(2, random_state=0).fit(["bank loan cash credit", "bank river shore mud"] * 8)
    money, water = model.word_topics(["loan bank cash", "river bank mud"]).partition_by("document")
    assert {*money["topic"]} == {1 - topic for topic in water["topic"]}
    assert money["topic"].n_unique() == 1


def test_further_words_are_the_most_probable_absent_words(lda, corpus, is_seen):
    counts = corpus.counts[1:5].toarray()
    scores = (lda.transform(counts) @ lda.components_) * (counts == 0) * is_seen
    table = lda.further_words(counts, 100)
    for row, values in enumerate(scores):
        part = table.filter(document=str(row))
        assert_allclose(part["probability"], -np.sort(-values[values > 0]))
        assert_allclose(part["probability"], values[[lda.vocabulary_.index(word) for word in part["word"]]])


def test_topic_names_appear_in_tables_and_can_be_removed(lda, corpus, tmp_path):
    model = copy.deepcopy(lda).name_topics({0: " =SUM(A1) ", np.int64(2): "Health"}).name_topics({2: "Care"})
    assert pickle.loads(pickle.dumps(model)).topic_names_ == ["=SUM(A1)", None, "Care", None]
    assert lda.topics().columns == ["topic", "share", "token_fraction", "mean_proportion", "words"]
    assert model.topics().columns == ["topic", "name", "share", "token_fraction", "mean_proportion", "words"]
    for table in (
        model.word_topics(corpus),
        model.topics_by("row"),
        model.typical_documents(),
        tw.coherence(model),
    ):
        assert set(table["topic", "name"].rows()) == set(enumerate(model.topic_names_))
    model.save(tmp_path / "named.tw")
    tw.load(tmp_path / "named.tw").name_topics([None, "", " ", None]).save(tmp_path / "named.tw")
    lda.save(tmp_path / "plain.tw")
    assert (tmp_path / "named.tw").read_bytes() == (tmp_path / "plain.tw").read_bytes()
    assert model.fit(corpus).topic_names_ == [None] * 4


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({0: "a", 4: "b"}, "no topic 4"),
        ({-1: "a"}, "no topic -1"),
        ({0: 7}, "must be text"),
        ({0: "\udc80"}, "not valid Unicode"),
        (["a"], "list of 4 names"),
        ("abcd", "list of 4 names"),
    ],
)
def test_invalid_names_raise_and_leave_the_model_unchanged(lda, names, message):
    with pytest.raises(tw.InputError, match=message):
        lda.name_topics(names)
    assert lda.topic_names_ == [None] * 4


@pytest.mark.parametrize("names", [["a"], [1, 2, 3, 4]])
def test_rejects_corrupt_topic_names(lda, tmp_path, names):
    lda.save(path := tmp_path / "model.tw")
    archive = Archive(path)
    write_archive(path, archive.header, {name: archive[name] for name in archive} | {"topic_names": names})
    with pytest.raises(tw.InputError, match="section 'topic_names'"):
        tw.load(path).topics()


def test_sample_matches_model_moments(lda):
    sample, prior = lda.sample(3000, length=50, random_state=0), lda.doc_topic_prior_
    proportions, mean = sample.metadata.to_numpy(), prior / prior.sum()
    assert_allclose(proportions.mean(axis=0), mean, atol=0.02)
    assert_allclose(proportions.var(axis=0), mean * (1 - mean) / (prior.sum() + 1), rtol=0.15)
    assert_allclose(np.linalg.lstsq(proportions, sample.counts.toarray() / 50)[0], lda.components_, atol=0.01)
    assert match_topics(lda.components_, tw.LDA(4, random_state=0).fit(sample).components_)[1].max() < 0.05


def test_sample_is_seeded_and_has_the_training_lengths(lda, corpus):
    sample, same, other = (lda.sample(2000, random_state=seed) for seed in (1, 1, 2))
    assert_array_equal(sample.counts.toarray(), same.counts.toarray())
    assert (sample.counts != other.counts).nnz
    assert sample.vocabulary == corpus.vocabulary
    assert set(sample.counts.sum(axis=1)) == set(corpus.counts[1:].sum(axis=1))


def test_rejects_sample_larger_than_memory(lda):
    with pytest.raises(tw.InputError, match="GB of memory"):
        lda.sample(10**13)


def test_arguments_of_pyldavis(lda, corpus, is_seen):
    arguments, counts = lda.pyldavis_arguments(), corpus.counts[1:][:, is_seen]
    assert (arguments["sort_topics"], arguments["start_index"]) == (False, 0)
    assert arguments["vocab"] == np.array(corpus.vocabulary)[is_seen].tolist()
    assert_array_equal(arguments["doc_lengths"], counts.sum(axis=1))
    assert_array_equal(arguments["term_frequency"], counts.sum(axis=0))
    assert_array_equal(arguments["doc_topic_dists"], lda.document_topics_[1:])
    assert_allclose(arguments["topic_term_dists"], lda.components_[:, is_seen], rtol=0.01)
    assert_allclose(arguments["topic_term_dists"].sum(axis=1), 1)
