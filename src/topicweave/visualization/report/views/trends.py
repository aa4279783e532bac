"""The data of the time view: a dynamic model's topic proportions, top words and correlations by time slice."""

import numpy as np
from numpy.typing import NDArray

from topicweave.models.dynamic_ctm.estimator import DynamicCTM
from topicweave.utils.ranking import select_top_k
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.disclosure import compute_slice_mask
from topicweave.visualization.report.formatting import JsonObject, round_for_json
from topicweave.visualization.report.views.groups import ESTIMATE_COLUMNS
from topicweave.visualization.report.views.topics import select_top_words

WORDS_PER_SLICE, MAX_WORD_SLICES, MAX_CORRELATED_TOPICS = 10, 24, 4


def build_time_view(context: ReportContext) -> JsonObject | None:
    """Return the view, or None unless the model is dynamic and has a slice that may be disclosed.

    The estimates have shape (topics, slices). ``words`` has shape (topics, ``word_slices``, words).
    """
    if not isinstance(model := context.model._topic_model, DynamicCTM):
        return None
    slices, n_topics = model.slices_, len(model.topic_shares_)
    indices = np.arange(len(slices)) if context.includes_content else np.flatnonzero(compute_slice_mask(model))
    if not len(indices):
        return None
    trends = model.trends().sort("topic", "slice")
    estimates = {key: trends[name].to_numpy().reshape(n_topics, -1) for key, name in ESTIMATE_COLUMNS.items()}
    times = slices["time"].to_physical().to_numpy().astype(np.float64)[indices]
    word_slices = np.unique(np.linspace(0, len(indices) - 1, MAX_WORD_SLICES).round().astype(int))
    topic_word_tables = map(model._get_slice_topic_words, indices[word_slices])
    top_columns = [select_top_words(table, context.word_mask, WORDS_PER_SLICE) for table in topic_word_tables]
    return {
        "labels": slices["label"].gather(indices).to_list(),
        "omitted_count": len(slices) - len(indices),
        "times": round_for_json((times - times[0]) / (np.ptp(times) or 1), 5),  # The chart needs only their spacing.
        "word_slices": word_slices.tolist(),
        "words": [list(map(model._lookup_words, columns)) for columns in zip(*top_columns, strict=True)],
        "correlations": _find_correlated_topics(model, indices),
        **{key: round_for_json(values[:, indices], 4) for key, values in estimates.items()},
    }


def _find_correlated_topics(model: DynamicCTM, slice_indices: NDArray[np.intp]) -> list[list[tuple[int, list[float]]]]:
    """Return, for each topic, the other topics of highest peak correlation, each with its correlations by slice."""
    table, n_topics = model.correlations_over_time(), len(model.topic_shares_)
    correlations = np.zeros((n_topics, n_topics, len(model.slices_)))
    rows, columns, slices = table.select("topic", "other", "slice").to_numpy().T
    correlations[rows, columns, slices] = correlations[columns, rows, slices] = table["correlation"].to_numpy()
    correlations = correlations[:, :, slice_indices]
    peaks = correlations.max(axis=2)
    np.fill_diagonal(peaks, -np.inf)
    return [
        [(neighbour, round_for_json(correlations[topic, neighbour], 2)) for neighbour in nearest if neighbour != topic]
        for topic, nearest in enumerate(select_top_k(peaks, min(MAX_CORRELATED_TOPICS, n_topics)).tolist())
    ]
