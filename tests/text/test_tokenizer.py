import json
import os
import pickle
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

from topicweave.text import languages, segmentation
from topicweave.text.counts import to_count_matrix
from topicweave.text.tokenizer import Tokenizer, Vectorizer
from topicweave.utils.messages import InputError


def encode_words(vectorizer, text):
    return [vectorizer.words[index] for index in vectorizer.encode_texts([text]).indices]


def tokenize(text, **settings):
    return encode_words(Tokenizer(**settings).fit([text])[1], text)


def fit_vocabulary(texts, **settings):
    return Tokenizer(**settings).fit(texts)[1].words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Café CAFE\u0301 cafe\u0301", "café café café"),
        ("ﬁnance ＴＡＸ", "finance tax"),
        ("farmer’s farmers' O’Brien's 'quoted'", "farmer farmers o'brien quoted"),
        ("l’école qu'elle aujourd'hui", "école elle aujourd'hui"),
        ("co\u00adoperate zero\u200bwidth no\u00a0break", "cooperate zero width no break"),
        ("1,200 3.5% 2024 ٢٠٢٤ b12 401k covid-19", "b12 401k covid"),
        ("snake_case and/or tab\tline\r\nend", "snake case and or tab line end"),
        ("Straße Straße STRASSE", "straße straße straße"),
        ("ΛΌΓΟΣ λόγος", "λόγος λόγος"),
        ("İstanbul istanbul Widget™ ❤️love", "istanbul istanbul widget love"),
        ("हिन्दी भाषा, किताबें।", "हिन्दी भाषा किताबें"),
        ("ฉันดื่มน้ำ", "ฉัน ดื่ม น้ำ"),
        ("我们喜欢音乐。水，GDP增长", "我们 喜欢 音乐 水 gdp 增长"),
        ("東京で音楽を勉強 ｶﾒﾗ", "東京 音楽 勉強 カメラ"),
        (unicodedata.normalize("NFD", "경제 물"), "경제 물"),
        ("NA null", "na null"),
    ],
)
def test_segmentation_and_normalization(text, expected):
    assert tokenize(text, language=None) == expected.split()


def test_english_stop_list_keeps_content_words():
    text = (
        "It shall also, upon a bill's interest, may not, wouldn’t, they've fire the system thereof, won't, won a haven"
    )
    assert tokenize(text) == ["bill", "interest", "fire", "system", "won", "haven"]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "DASS unsere Steuer über uns", ["steuer"]),
        ("French", "l'impôt sur le travail qu'ils les", ["impôt", "travail"]),
        ("pt-BR", "não há trabalho é", ["trabalho"]),
        ("hindi", "यह किताब है", ["किताब"]),
        ("zh", "我们的音乐", ["音乐"]),
    ],
)
def test_other_stop_lists(language, text, expected):
    assert tokenize(text, language=language) == expected


def test_every_language_has_a_stop_list():
    assert [name for name in languages.LANGUAGE_CODES if len(languages.load_stop_words(name)) < 20] == []


def test_custom_stop_words_are_normalized():
    text = "The café sent Congress an e-mail about tax"
    assert tokenize(text, stop_words=["CAFE\u0301", " Congress’s ", "e-mail", ""]) == ["sent", "tax"]


def test_stems_use_most_frequent_spelling_and_match_new_forms():
    counts, vectorizer = Tokenizer(stem=True).fit(["policies policies policy", "nursing nurses nurses wills"])
    assert vectorizer.words == ["nurses", "policies", "wills"]
    assert counts.toarray().tolist() == [[0, 3, 0], [3, 0, 1]]
    assert encode_words(vectorizer, "nursed will") == ["nurses"]


FILLER = ". ".join(f"w{number}" for number in range(100))


def test_phrases_stop_at_punctuation_lines_stop_words_and_texts():
    _, vectorizer = Tokenizer(phrases=True).fit(["Social Security."] * 20 + ["social. security", FILLER])
    assert encode_words(vectorizer, "SOCIAL  security's") == ["social_security"]
    for separator in [", ", "\n", "\r", "-", " of ", " 7 ", " unknown "]:
        assert encode_words(vectorizer, f"social{separator}security") == ["social", "security"]
    assert vectorizer.encode_texts(["social", "", "security"]).offsets.tolist() == [0, 1, 1, 2]


def test_independent_bigrams_are_not_phrases():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["tax", "farm", "care", "fund"], 50)) + " puerto rico" for _ in range(20)]
    assert [word for word in fit_vocabulary(texts, phrases=True) if "_" in word] == ["puerto_rico"]


def test_stemmed_phrase_keeps_its_spelling():
    texts = ["United States"] * 10 + ["state"] * 12 + [FILLER * 3]
    assert {"united_states", "state"} < set(fit_vocabulary(texts, stem=True, phrases=True))


NESTED_TEXTS = ["aa bb cc dd dd dd dd dd", "aa bb cc", "aa bb", "aa"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "aa bb cc dd"),
        ({"min_df": 2}, "aa bb cc"),
        ({"min_df": 0.6}, "aa bb"),
        ({"max_df": 1}, "dd"),
        ({"max_df": 1.0}, "aa bb cc dd"),
        ({"max_df": np.float32(0.75), "min_df": np.int64(2)}, "bb cc"),
        ({"max_words": 2}, "aa dd"),
    ],
)
def test_pruning(settings, expected):
    assert fit_vocabulary(NESTED_TEXTS, **settings) == expected.split()


def test_fractional_min_df_tolerates_rounding():
    assert "rare" in fit_vocabulary(["rare"] * 7 + ["usual"] * 93, min_df=0.07)


def test_automatic_pruning_drops_boilerplate_and_rare_words():
    texts = [" ".join(["bill", *(f"w{(row + step) % 60}" for step in range(15))]) for row in range(200)]
    assert set(fit_vocabulary([*texts, "misprnit"])) == {f"w{number}" for number in range(60)}


def test_automatic_pruning_keeps_bursty_common_words():
    texts = ["enacted" + " war" * (row % 10) + " tax" * (30 + row % 7) for row in range(200)]
    assert fit_vocabulary(texts) == ["tax", "war"]


def test_automatic_pruning_never_empties_vocabulary():
    assert fit_vocabulary(["fixed words"] * 200) == ["fixed", "words"]


@pytest.mark.parametrize(
    ("texts", "settings", "remedy"),
    [
        ([], {}, "`text`"),
        (["", None, "12 ?"], {"phrases": True, "stem": True}, "`text`"),
        (["the of", "and"], {"phrases": True}, "`language=None`"),
        (["tax"], {"min_length": 4}, "`min_length`"),
        (NESTED_TEXTS, {"min_df": 5}, "`min_df`"),
        (["tax", "tax"], {"max_df": 0.5}, "`max_df`"),
    ],
)
def test_empty_vocabulary_names_its_remedy(texts, settings, remedy):
    with pytest.raises(InputError, match=f"vocabulary is empty.*{remedy}"):
        Tokenizer(**settings).fit(texts)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"language": "klingon"}, "klingon.*german"),
        ({"language": "thai", "stem": True}, "no stemmer.*thai"),
        ({"language": None, "stem": True}, "no stemmer"),
        ({"stop_words": "english"}, "`stop_words`.*`language`"),
        ({"min_df": 2.5}, "`min_df`"),
        ({"max_df": -1}, "`max_df`"),
        ({"max_df": float("nan")}, "`max_df`"),
        ({"max_words": 0}, "`max_words`"),
        ({"min_length": "3"}, "`min_length`"),
    ],
)
def test_rejects_invalid_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Tokenizer(**settings)


def test_equal_settings_are_equal():
    assert Tokenizer("EN", stop_words={"b", "a"}) == Tokenizer("english", stop_words=["a", "b", "a"])
    assert Tokenizer("None") == Tokenizer(None)
    assert Tokenizer(max_df=1) != Tokenizer(max_df=1.0)


@pytest.mark.parametrize(
    ("texts", "message"),
    [("one text", "not one string"), (["tax", 3], "Text 1 is of type int"), (["tax", "\udce9"], "Text 1")],
)
def test_rejects_invalid_texts(texts, message):
    with pytest.raises(InputError, match=message):
        Tokenizer().fit(texts)


@pytest.mark.parametrize(
    "texts",
    [
        ["tax", float("nan")],
        pd.Series(["tax", None], dtype="string"),
        pl.Series(["tax", None]),
        pl.Series(["tax", None], dtype=pl.Categorical),
        np.array(["tax", ""]),
    ],
)
def test_missing_text_is_an_empty_document(texts):
    assert Tokenizer().fit(texts)[0].toarray().tolist() == [[1], [0]]


def test_empty_input_gives_zero_rows():
    vectorizer = Tokenizer().fit(["tax farm"])[1]
    assert vectorizer.transform([]).shape == (0, 2)
    assert vectorizer.encode_texts([]).offsets.tolist() == [0]


def test_warns_of_language_mismatch(caplog):
    german = ["Die Regierung hat das Gesetz über die Steuern in der letzten Woche nicht geändert."] * 10
    Tokenizer(language="de").fit(german)
    Tokenizer().fit(["tiger grass water sky"] * 50)
    assert not caplog.messages
    Tokenizer(language="english").fit(german)
    assert [record.code for record in caplog.records] == ["language_mismatch"]
    assert "`language='german'`" in caplog.text


def test_saved_vectorizer_needs_no_stop_list(monkeypatch):
    texts = ["Social security wills, and the farms"] * 6 + [FILLER]
    counts, vectorizer = Tokenizer(stem=True, phrases=True, stop_words=["farms"]).fit(texts)
    monkeypatch.setattr(languages, "load_stop_words", lambda language: frozenset())
    for restored in (
        Vectorizer.from_json(json.loads(json.dumps(vectorizer.to_json()))),
        pickle.loads(pickle.dumps(vectorizer)),
    ):
        assert restored == vectorizer
        assert (restored.transform(texts) != counts).nnz == 0
        assert encode_words(restored, "will") == []


@pytest.mark.parametrize("damage", [{"keys": ["a", "b", "c"]}, {"tokenizer": {"colour": 1}}, {"phrases": [1]}])
def test_rejects_damaged_vectorizer(damage):
    with pytest.raises(InputError, match="damaged"):
        Vectorizer.from_json(Tokenizer().fit(["tax farm"])[1].to_json() | damage)


FIT_IN_BATCHES = """
import hashlib, json, random, sys
from topicweave.text import segmentation, tokenizer
segmentation.BYTES_PER_BATCH = int(sys.argv[1])
random.seed(0)
chunks = [f"a{n} b{n}," for n in range(30)] + [f"w{n}{end}" for n in range(300) for end in ("", "ies", ".")]
texts = [" ".join(random.choices(chunks, k=40)) for _ in range(300)]
counts, vectorizer = tokenizer.Tokenizer(stem=True, phrases=True, max_words=400).fit(texts)
assert vectorizer.phrases and not {"numba", "sklearn", "icu4py"} & set(sys.modules)
print(hashlib.sha256(json.dumps(vectorizer.to_json()).encode() + counts.toarray().tobytes()).hexdigest())
"""


def test_result_is_independent_of_threads_batches_and_hash_seed():
    def fit_in_subprocess(n_threads, batch_bytes):
        variables = {"POLARS_MAX_THREADS": n_threads, "PYTHONHASHSEED": n_threads}
        return subprocess.check_output([sys.executable, "-c", FIT_IN_BATCHES, batch_bytes], env=os.environ | variables)

    assert fit_in_subprocess("1", "1000000") == fit_in_subprocess("8", "5000")


def test_pruning_keeps_topical_words_of_long_documents(data):
    texts = pl.read_parquet(data / "sotu" / "documents.parquet")["text"]
    assert texts.str.len_bytes().sum() > 2 * segmentation.BYTES_PER_BATCH
    counts, vectorizer = Tokenizer().fit(texts)
    assert {"tax", "treaty", "slavery", "war", "peace"} < set(vectorizer.words)
    assert not {"would", "shall", "upon"} & set(vectorizer.words)
    assert (vectorizer.transform(texts) != counts).nnz == 0
    assert np.shares_memory(to_count_matrix(counts).data, counts.data)
