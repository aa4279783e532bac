"""The number of topics of a text model: the requested one, or a default that depends on the corpus size."""

import numpy as np
from sklearn.base import BaseEstimator

from topicweave.corpus.disk_counts import CountMatrix
from topicweave.utils.validation import MAX_TOPICS, validate_integer

MIN_DEFAULT_TOPICS, MAX_DEFAULT_TOPICS = 2, 20
# With fewer documents per topic, topics reproduce single documents and then duplicate each other.
DOCUMENTS_PER_TOPIC = 4


def choose_default_topic_count(counts: CountMatrix) -> int:
    """Return one topic per 4 non-empty documents, from 2 to 20, and at most one per document or word."""
    document_count = int(np.count_nonzero(np.diff(counts.indptr)))
    topic_count = min(max(document_count // DOCUMENTS_PER_TOPIC, MIN_DEFAULT_TOPICS), MAX_DEFAULT_TOPICS)
    return max(min(topic_count, document_count, counts.shape[1]), 1)


def resolve_topic_count(model: BaseEstimator, counts: CountMatrix, max_topics: int = MAX_TOPICS) -> int:
    """Return the validated number of topics that ``model.fit`` uses for ``counts``.

    That is ``n_components`` if set, else the length of a per-topic ``doc_topic_prior``, else the default.
    """
    topic_count = model.n_components
    if topic_count is None:
        prior = model.get_params(deep=False).get("doc_topic_prior")
        topic_count = (np.ndim(prior) == 1 and np.size(prior)) or choose_default_topic_count(counts)
    return validate_integer("n_components", topic_count, 1, max_topics)
