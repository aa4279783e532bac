"""``similar`` compares words as well as topics."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from support.synthetic_networks import make_planted_corpus

import topicweave as tw

RARE_WORD_ROWS = [3, 50, 90, 120, 170]


@pytest.fixture(scope="module")
def corpus():
    texts = make_planted_corpus().texts
    for row in RARE_WORD_ROWS:
        texts[row] += " drones"
    return tw.Corpus.from_texts([*texts, ""])


@pytest.fixture(scope="module")
def lda(corpus):
    return tw.LDA(4, random_state=0).fit(corpus)


@pytest.mark.parametrize("model_type", [tw.LDA, tw.LSI])
def test_rare_word_finds_the_documents_that_contain_it(corpus, model_type):
    table = model_type(4, random_state=0).fit(corpus).similar(["drones"], len(RARE_WORD_ROWS))
    assert sorted(table["similar"].cast(int)) == RARE_WORD_ROWS


def test_score_blends_the_tf_idf_cosine_and_the_topic_similarity(corpus, lda):
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(corpus.counts).toarray()
    topic_similarities = 1 - np.sqrt(np.maximum(1 - np.sqrt(lda.document_topics_ * lda.document_topics_[7]).sum(1), 0))
    for options, expected in (
        ({}, 0.9 * vectors @ vectors[7] + 0.1 * topic_similarities),
        ({"topics_only": True}, topic_similarities),
    ):
        table = lda.similar(documents="7", top=len(corpus), **options)
        rows = table["similar"].cast(int).to_numpy()
        assert set(range(len(corpus))) - set(rows) == {7, len(corpus) - 1}
        np.testing.assert_allclose(table["score"], expected[rows], atol=1e-5)


def test_falls_back_to_topic_similarity_without_counts(lda, tmp_path, caplog):
    lda.save(tmp_path / "model.tw", texts=False)
    table = tw.load(tmp_path / "model.tw").similar(["drones"])
    assert table.equals(lda.similar(["drones"], topics_only=True))
    assert "compares topics only" in caplog.text
