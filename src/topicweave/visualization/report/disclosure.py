"""Disclosure control for a report without texts: which words, topics, slices and links are aggregates.

Thresholds count source documents, so the paragraphs of one text count once.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.metadata.time_slices import TimeSlices
from topicweave.graph.links import Links
from topicweave.models.base import TextModel, TopicModel
from topicweave.models.dynamic_ctm.estimator import DynamicCTM
from topicweave.models.dynamic_ctm.schema import SliceParameters
from topicweave.models.persistence.count_summaries import MIN_SOURCE_DOCUMENTS, count_word_sources
from topicweave.utils.messages import InputError, format_count

# The dominance rule: five equal contributors pass it, and four do not.
DOMINANT_SOURCE_COUNT, MAX_DOMINANT_FRACTION = 2, 0.5


def check_source_count(model: TextModel) -> None:
    """Raise ``InputError`` if the whole corpus is too small to be an aggregate."""
    if (source_count := _count_sources(model, model._corpus.lengths > 0)) < MIN_SOURCE_DOCUMENTS:
        raise InputError(
            f"A report without texts contains only aggregates over at least {MIN_SOURCE_DOCUMENTS} source "
            f"documents, and the model has {format_count(source_count, 'source document')} with words."
        )


def compute_word_mask(model: TextModel) -> NDArray[np.bool_]:
    """Return shape (topics, words): True where the word is in enough documents, and the topic is not dominated."""
    is_common = count_word_sources(model._state) >= MIN_SOURCE_DOCUMENTS
    return ~_find_dominated_topics(model)[:, None] & is_common


def compute_slice_mask(model: DynamicCTM) -> NDArray[np.bool_]:
    """Return whether each time slice has enough source documents with words."""
    slices, rows = TimeSlices(model._state[SliceParameters].slices), np.flatnonzero(model._corpus.lengths)
    pairs = np.unique([slices.assign_slices(model.times_[rows]), model._corpus.source_indices[rows]], axis=1)
    return np.bincount(pairs[0], minlength=len(slices)) >= MIN_SOURCE_DOCUMENTS


def has_min_linked_sources(model: TextModel, links: Links) -> bool:
    """Return whether statistics of ``links`` are aggregates."""
    return _count_sources(model, links.degrees > 0) >= MIN_SOURCE_DOCUMENTS


def _count_sources(model: TextModel, row_mask: NDArray[np.bool_]) -> int:
    return len(np.unique(model._corpus.source_indices[row_mask]))


def _find_dominated_topics(model: TextModel) -> NDArray[np.bool_]:
    """Return whether each topic comes mostly from very few documents, whose content its words would disclose."""
    sources, weights = model._corpus.source_indices, model._corpus.lengths
    if isinstance(model, TopicModel):
        # The token assignments exclude the prior, which would spread every topic over all documents.
        contributions = model._token_assignments
    else:
        contributions, weights = model.document_topics_**2, np.ones(len(sources))
    by_source = sparse.csr_array((weights, (sources, np.arange(len(sources))))) @ contributions
    by_source.partition(-DOMINANT_SOURCE_COUNT, axis=0)
    return by_source[-DOMINANT_SOURCE_COUNT:].sum(axis=0) >= MAX_DOMINANT_FRACTION * by_source.sum(axis=0)
