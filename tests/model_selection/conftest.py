import pytest
from support.synthetic_networks import make_planted_corpus, make_planted_links

import topicweave as tw


@pytest.fixture(scope="session")
def planted():
    return make_planted_corpus(n_documents=150)


@pytest.fixture(scope="session")
def corpus(planted):
    metadata = {"class": planted.labels, "year": [1990 + row // 10 for row in range(150)]}
    return tw.Corpus.from_texts(planted.texts, metadata=metadata)


@pytest.fixture(scope="session")
def links(planted):
    return make_planted_links(planted.means, intercept=-5.0)


@pytest.fixture
def rtm_spy():
    """Return an RTM subclass that records its fits, and the list of the fitted instances."""
    fits = []

    class SpyRTM(tw.RTM):
        def fit(self, X, y=None, *, links=None, times=None):
            self.times_ = times
            fits.append(self)
            return super().fit(X, links=links)

    return SpyRTM, fits
