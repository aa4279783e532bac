"""The data of the topics view: each topic's position on the map, proportion, top words and coherence."""

import numpy as np
from numpy.typing import NDArray

from topicweave.corpus.corpus import Corpus
from topicweave.models.base import TextModel, TopicModel
from topicweave.models.coherence import coherence
from topicweave.models.persistence.training_data import TrainingCounts
from topicweave.utils.array_types import Float64Array
from topicweave.utils.ranking import select_top_k
from topicweave.visualization.layout import ComplexCoordinates, compute_topic_layout
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.formatting import JsonObject, round_for_json

WORDS_PER_TOPIC = 15
RELEVANCE_WEIGHTS = np.linspace(0, 1, 11)  # The steps of the page's relevance slider.
COHERENCE_SAMPLE_TOKENS, MIN_COHERENCE_DOCUMENTS = 2_000_000, 2000


def compute_topic_positions(context: ReportContext) -> tuple[ComplexCoordinates, Float64Array]:
    """Lay out the topics by Hellinger distance or, for LSI, by the cosine of the absolute loadings."""
    model = context.model
    unit_vectors = np.sqrt(model.components_) if isinstance(model, TopicModel) else np.abs(model.components_)
    return compute_topic_layout(unit_vectors @ unit_vectors.T, model.topic_shares_)


def serialize_circles(centres: ComplexCoordinates, radii: Float64Array) -> list[list[float]]:
    return round_for_json(np.column_stack([centres.real, centres.imag, radii]))


def build_topic_entries(context: ReportContext) -> list[JsonObject]:
    model = context.model
    rank_words = _rank_words_by_relevance if isinstance(model, TopicModel) else _rank_words_by_loading
    proportions, coherences = round_for_json(model.topic_shares_, 4), round_for_json(_estimate_coherences(model))
    topics = zip(model.topic_names_, proportions, coherences, rank_words(model, context.word_mask), strict=True)
    return [{"name": name or "", "proportion": mean, "coherence": npmi} | words for name, mean, npmi, words in topics]


def select_top_words(scores: Float64Array, word_mask: NDArray[np.bool_], top: int) -> list[NDArray[np.intp]]:
    """Return each topic's ``top`` columns by score, among those that ``word_mask`` allows."""
    top_columns = select_top_k(np.where(word_mask, scores, -np.inf), top)
    return [columns[is_allowed[columns]] for columns, is_allowed in zip(top_columns, word_mask, strict=True)]


def _rank_words_by_relevance(model: TextModel, word_mask: NDArray[np.bool_]) -> list[JsonObject]:
    """Return each topic's ``words`` and ``rankings``.

    A word is (word, P(word | topic), P(topic | word)). A ranking holds indices into ``words`` for one relevance weight.
    """
    score_tables = (model.topic_word_scores("relevance", weight) for weight in RELEVANCE_WEIGHTS)
    rankings_by_weight = [select_top_words(scores, word_mask, WORDS_PER_TOPIC) for scores in score_tables]
    marginals = np.maximum(model.topic_shares_ @ model.components_, 1e-300)
    entries: list[JsonObject] = []
    for topic, rankings in enumerate(zip(*rankings_by_weight, strict=True)):
        columns, indices = np.unique(np.stack(rankings), return_inverse=True)
        probabilities = model.components_[topic, columns]
        posteriors = round_for_json(model.topic_shares_[topic] * probabilities / marginals[columns], 4)
        words = zip(model._lookup_words(columns), round_for_json(probabilities, 6), posteriors, strict=True)
        entries.append({"words": list(words), "rankings": indices.tolist()})
    return entries


def _rank_words_by_loading(model: TextModel, word_mask: NDArray[np.bool_]) -> list[JsonObject]:
    """Return each LSI component's (word, loading) pairs of largest magnitude, from positive to negative."""
    entries: list[JsonObject] = []
    top_columns = select_top_words(np.abs(model.components_), word_mask, WORDS_PER_TOPIC)
    for loadings, columns in zip(model.components_, top_columns, strict=True):
        columns = columns[np.argsort(-loadings[columns], kind="stable")]
        words = list(zip(model._lookup_words(columns), round_for_json(loadings[columns], 4), strict=True))
        entries.append({"words": words, "rankings": [list(range(len(words)))]})
    return entries


def compute_coherence_sample_size(model: TextModel) -> int:
    """Return the number of reference documents for coherence, which is 0 if the model has no counts."""
    if TrainingCounts not in model._state:
        return 0
    lengths = model._corpus.lengths
    return min(len(lengths), max(int(COHERENCE_SAMPLE_TOKENS / lengths.mean()), MIN_COHERENCE_DOCUMENTS))


def _estimate_coherences(model: TextModel) -> Float64Array:
    if not (sample_size := compute_coherence_sample_size(model)):
        return np.full(len(model.topic_shares_), np.nan)
    rows = np.sort(np.random.default_rng(0).permutation(len(model.ids_))[:sample_size])
    texts = model._gather_texts(rows)
    reference = Corpus.from_counts(model._state[TrainingCounts].matrix[rows]) if texts is None else texts
    return coherence(model, reference, measures="npmi")["npmi"].to_numpy()
