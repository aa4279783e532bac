import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topicweave as tw

UNFILTERED_TOKENIZER = tw.Tokenizer(language=None, min_df=1, max_df=1.0, min_length=1)


def extract_span_texts(tokenizer, texts):
    vectorizer = tokenizer.fit(texts)[1]
    (offsets, words), spans = vectorizer.encode_texts_with_spans(texts)
    assert words.tolist() == vectorizer.encode_texts(texts).indices.tolist()
    rows = np.repeat(np.arange(len(texts)), np.diff(offsets))
    return [texts[row][start:stop] for row, (start, stop) in zip(rows, spans, strict=True)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  One,two\n\nthree\r\n(four)\tfive ", "One two three four five"),
        ("The nation’s e-mail, l'État", "The nation’s e mail l'État"),
        ("ﬁne…oﬃce™ cafe\u0301\u00a0İzmir/soft\u00adware", "ﬁne oﬃce cafe\u0301 İzmir soft\u00adware"),
        ("😀😀smile 𝐁𝐨𝐥𝐝.end", "smile 𝐁𝐨𝐥𝐝 end"),
        ("我们喜欢音乐。ｶﾞｽ、น้ำ,ดี", "我们 喜欢 音乐 ｶﾞｽ น้ำ ดี"),
    ],
)
def test_spans_cover_words_as_written(text, words):
    assert extract_span_texts(UNFILTERED_TOKENIZER, ["", text, "\n", text]) == words.split() * 2


@given(st.lists(st.text(), max_size=4))
def test_spans_lie_within_any_text(texts):
    span_texts = extract_span_texts(UNFILTERED_TOKENIZER, [*texts, "last word"])
    assert all(span_texts)
    assert span_texts[-2:] == ["last", "word"]


def test_phrase_span_covers_both_words():
    texts = [f"Social  Security pays {word}" for word in ["rent", "food", "fuel"] * 3] + ["pays pays"] * 30
    tokenizer = tw.Tokenizer(language=None, phrases=True, min_df=1, max_df=1.0)
    assert extract_span_texts(tokenizer, texts)[:3] == ["Social  Security", "pays", "rent"]


def test_word_topics_offsets_require_texts():
    model = tw.LDA(2, random_state=0).fit(["bank loan cash credit", "river shore mud reed"] * 8)
    table = model.word_topics(["A LOAN, by the river."], offsets=True)
    assert table.select("word", "start", "end").rows() == [("loan", 2, 6), ("river", 15, 20)]
    assert table.drop("start", "end").equals(model.word_topics(["A LOAN, by the river."]))
    with pytest.raises(tw.InputError, match="need texts"):
        model.word_topics(np.ones((1, model.n_features_in_)), offsets=True)
