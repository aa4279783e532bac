import base64
import gzip
import json
import re

import numpy as np
import pytest
from support.browser import browser  # noqa: F401
from support.synthetic_networks import make_planted_corpus, make_planted_links

import topicweave as tw

MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;\"'{{ 7*7 }}"


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def read_page_data():
    """Return a function that decodes the data embedded in a report."""

    def decode_page_data(report):
        return json.loads(gzip.decompress(base64.b64decode(re.search('id="data">(.*?)<', str(report))[1])))

    return decode_page_data


@pytest.fixture(scope="session")
def planted():
    return make_planted_corpus(n_documents=120, n_topics=3)


@pytest.fixture(scope="session")
def corpus(planted):
    """Document 0 has markup everywhere, and the last document is empty."""
    texts = [f"😀 {MARKUP} Café {planted.texts[0].upper()}", *planted.texts[1:-1], ""]
    metadata = {
        "title": [f"Title {MARKUP}", *(f"Heading number {row}" for row in range(1, 120))],
        f"kind{MARKUP}": np.array(["first", "second", MARKUP])[planted.labels].tolist(),
        "year": [2000 + row % 4 for row in range(120)],
        "remark": [f"Private remark {row}" for row in range(120)],
    }
    ids = [MARKUP, *(f"d{row}" for row in range(1, 120))]
    return tw.Corpus.from_texts(texts, ids=ids, metadata=metadata, notices=[f"Noticed {MARKUP}"])


@pytest.fixture(scope="session")
def links(planted):
    return make_planted_links(planted.means, intercept=-5.5)


@pytest.fixture(scope="session")
def recommender(corpus, links):
    model = tw.LinkRecommender(n_components=3, random_state=0, n_jobs=1).fit(corpus, links=links)
    return model.name_topics({1: MARKUP})
