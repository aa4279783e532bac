from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support.synthetic_networks import make_planted_corpus

import topicweave as tw
from topicweave.measures.coherence import COHERENCE_MEASURES, compute_coherences
from topicweave.text.segmentation import TokenSequences

TOP_WORDS = np.array([[0, 1, 2, 3], [3, 7, 1, 5], [9, 8, 6, 4]])

# From gensim 4.4.0 on the documents of the tests below: CoherenceModel(topics=TOP_WORDS, texts=documents,
# coherence=..., window_size=...).get_coherence_per_topic(). Its names are c_uci, c_npmi, u_mass and c_v.
GENSIM_DEFAULT_WINDOWS = {
    "pmi": [0.2302430219, 0.266818629, -0.3901529626],
    "npmi": [0.04475007076, 0.05952697955, -0.0598578224],
    "umass": [-0.6492132778, -0.7414475088, -0.7160442042],
    "c_v": [0.5405592198, 0.6825772221, 0.6766106197],
}
GENSIM_DOCUMENT_WINDOWS = {  # window_size=30, the length of every document
    "pmi": [-0.01814572249, 0.04649519877, -0.05449501022],
    "npmi": [0.000310676316, 0.05915800853, -0.03135347286],
    "umass": [-0.6716343402, -0.5024360342, -0.7595571833],
    "c_v": [0.4961858713, 0.5774485313, 0.4526568588],
}
GENSIM_REPEATED_WORD_PMI = -7.396148711  # window_size=3, first topic


def to_token_sequences(documents):
    lengths = [len(document) for document in documents]
    return TokenSequences(np.cumsum([0, *lengths]), np.concatenate(documents).astype(np.int32))


def compute_reference_pmi(documents, topic, width):
    windows = [
        set(document[start : start + width])
        for document in documents
        for start in range(max(len(document) - width + 1, 1))
    ]

    def get_frequency(*words):
        return np.mean([window >= set(words) for window in windows])

    pairs = [(get_frequency(a, b), get_frequency(a) * get_frequency(b)) for a, b in combinations(topic, 2)]
    return np.mean([np.log((joint + 1e-12) / product) if product else 0 for joint, product in pairs])


@given(st.lists(st.lists(st.integers(0, 11), max_size=25), max_size=5), st.integers(2, 12))
def test_pmi_matches_window_enumeration(documents, width):
    documents = [*documents, [3]]
    expected = [compute_reference_pmi(documents, topic, width) for topic in TOP_WORDS]
    assert compute_coherences(TOP_WORDS, to_token_sequences(documents), ["pmi"], width)["pmi"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("measure", COHERENCE_MEASURES)
def test_matches_gensim_without_repeated_words_in_a_window(measure):
    rng = np.random.default_rng(0)
    long = [rng.permutation(150)[: rng.integers(0, 150)] for _ in range(40)]
    short = [rng.integers(12, size=rng.integers(1, 10)) for _ in range(40)]
    actual = compute_coherences(TOP_WORDS, to_token_sequences(long + short), [measure])[measure]
    assert actual == pytest.approx(GENSIM_DEFAULT_WINDOWS[measure])


def test_repeated_word_counts_while_any_occurrence_is_in_the_window():
    documents = [[0, 0, 1, 2, 3], list(range(4, 10))]
    actual = compute_coherences(TOP_WORDS, to_token_sequences(documents), ["pmi"], 3)["pmi"][0]
    assert actual == pytest.approx(compute_reference_pmi(documents, TOP_WORDS[0], 3))
    # gensim drops a repeated word when its first occurrence leaves the window.
    assert actual > GENSIM_REPEATED_WORD_PMI + 1


@pytest.mark.parametrize("measure", COHERENCE_MEASURES)
def test_count_reference_uses_document_windows(measure):
    rng = np.random.default_rng(1)
    documents = [rng.integers(40, size=30) for _ in range(30)]
    actual = compute_coherences(TOP_WORDS, to_token_sequences(documents).to_counts(40), [measure])[measure]
    assert actual == pytest.approx(GENSIM_DOCUMENT_WINDOWS[measure])


def test_words_in_every_document_have_maximum_coherence():
    values = compute_coherences([[0, 1]], np.ones((3, 2)), ["npmi", "c_v"])
    assert [*values["npmi"], *values["c_v"]] == pytest.approx([1, 1])


@pytest.fixture(scope="module")
def texts():
    return make_planted_corpus().texts


@pytest.fixture(scope="module")
def model(texts):
    return tw.LDA(4, random_state=0).fit(texts)


def test_coherence_is_invariant_to_reference_duplication(model, texts):
    expected = tw.coherence(model)
    assert expected.columns == ["topic", "share", *COHERENCE_MEASURES, "words"]
    assert tw.coherence(model, texts * 10).equals(expected)
    assert not tw.coherence(model, texts[:50]).equals(expected)


def test_model_without_texts_uses_its_counts(model, texts, tmp_path):
    model.save(tmp_path / "model.tw", texts=False, keep_counts=True)
    from_counts = tw.coherence(tw.load(tmp_path / "model.tw"))
    assert from_counts.equals(tw.coherence(model, window=10_000))


def test_external_reference_is_aligned_by_vocabulary(model, texts):
    corpus = tw.Corpus.from_texts(texts)
    reversed_corpus = tw.Corpus.from_counts(corpus.counts[:, ::-1], vocabulary=corpus.vocabulary[::-1])
    assert tw.coherence(model, reversed_corpus).equals(tw.coherence(model, corpus.counts))


def test_absent_top_words_log_a_warning(model, texts, caplog):
    assert tw.coherence(model, texts[:1], measures="npmi")["npmi"].is_finite().all()
    assert "The reference corpus lacks" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": ["nothing in common"]}, "none of the model's words"),
        ({"reference": np.ones((2, 3))}, "3 columns"),
        ({"measures": "cv"}, "Unknown coherence measure 'cv'"),
        ({"window": 1}, "at least 2"),
    ],
)
def test_rejects_invalid_arguments(model, arguments, message):
    with pytest.raises(tw.InputError, match=message):
        tw.coherence(model, **arguments)


def test_umass_scores_absent_words_no_better_than_words_that_never_co_occur():
    reference = sparse.csr_array(np.array([[1, 1, 0, 0, 0], [1, 0, 0, 0, 0], [0, 0, 1, 0, 0]]))
    top_words = [[0, 1], [0, 2], [0, 3], [3, 0], [3, 4]]
    related, unrelated, *with_absent_word = compute_coherences(top_words, reference, ["umass"])["umass"]
    assert related == pytest.approx(np.log(1 / 2))
    assert max(with_absent_word) <= unrelated < related
