import pytest
from support.synthetic_networks import make_planted_corpus, make_word

import topicweave as tw


@pytest.fixture(scope="session")
def planted():
    return make_planted_corpus(150, 60, 4, length=40, alpha=0.3, word_prior=0.1)


@pytest.fixture(scope="session")
def corpus(planted):
    """Documents d0 to d149, of which the first is empty. The last of the 61 words never occurs."""
    counts = planted.counts.tolil()
    counts[0] = 0
    counts.resize(150, 61)
    return tw.Corpus.from_counts(
        counts,
        vocabulary=map(make_word, range(61)),
        ids=[f"d{row}" for row in range(150)],
        metadata={"row": range(150), "score": range(150)},
    )


@pytest.fixture(scope="session")
def lda(corpus):
    return tw.LDA(4, random_state=0).fit(corpus)


@pytest.fixture(scope="session")
def lsi(corpus):
    return tw.LSI(4, random_state=0).fit(corpus)
