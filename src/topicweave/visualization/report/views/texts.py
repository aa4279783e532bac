"""The contents of the page's documents, with the most probable topic of each word."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.models.base import TopicModel
from topicweave.models.persistence.training_data import TrainingCounts
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.formatting import JsonObject

MAX_WORD_COUNTS = 60


def build_document_contents(context: ReportContext, rows: NDArray[np.intp], byte_budget: int) -> list[JsonObject]:
    """Return each document's ``text`` and ``token_spans`` or, if the model has no texts, its ``word_counts``.

    The longest texts are truncated so that all fit in ``byte_budget``. ``token_spans`` is three lists: each token's
    distance from the previous token, its length and its topic. These small integers compress better than offsets.
    """
    if (full_texts := context.model._gather_texts(rows)) is None:
        return _build_word_count_entries(context, rows)
    max_bytes = _compute_truncation_limit(full_texts.str.len_bytes().to_numpy().astype(np.int64), byte_budget)
    texts = [_truncate_text(text, max_bytes) for text in full_texts]
    entries: list[JsonObject] = [
        {"text": text, "omitted_count": len(full) - len(text)} for text, full in zip(texts, full_texts, strict=True)
    ]
    if isinstance(context.model, TopicModel):
        proportions = context.compute_proportions(rows)
        tokens = context.model._build_token_topic_table(pl.Series(texts, dtype=pl.String), proportions, offsets=True)
        start, previous_end = pl.col("start"), pl.col("end").shift(fill_value=0)
        # Spans can overlap, because one character such as ℅ can normalize to two words.
        tokens = tokens.filter(start >= previous_end.over("document"))
        spans = tokens.group_by("document").agg(start - previous_end, pl.col("end") - start, "topic")
        for index, *columns in spans.iter_rows():
            entries[index]["token_spans"] = columns
    return entries


def _build_word_count_entries(context: ReportContext, rows: NDArray[np.intp]) -> list[JsonObject]:
    """Return ``word_counts`` as three lists: each document's most frequent words, their counts and their topics."""
    model, counts = context.model, context.model._state[TrainingCounts].matrix[rows]
    if isinstance(model, TopicModel):
        words = model._build_token_topic_table(counts, context.compute_proportions(rows))
    else:
        indices = np.repeat(np.arange(len(rows)), np.diff(counts.indptr))
        words = pl.DataFrame({"document": indices, "word": model._lookup_words(counts.indices), "topic": None})
    words = words.with_columns(count=counts.data.astype(np.float64).round(2))
    by_document = words.sort("count", descending=True, maintain_order=True).group_by("document")
    top_words = by_document.agg(pl.col("word", "count", "topic").head(MAX_WORD_COUNTS), pl.len())
    entries: list[JsonObject] = [{"word_counts": [[], [], []], "omitted_count": 0} for _ in rows]
    for index, *columns, word_count in top_words.iter_rows():
        entries[index] = {"word_counts": columns, "omitted_count": word_count - len(columns[0])}
    return entries


def _compute_truncation_limit(sizes: NDArray[np.int64], byte_budget: int) -> int:
    """Return the largest limit for which ``minimum(sizes, limit).sum()`` is at most ``byte_budget``."""
    sizes = np.sort(sizes)
    return int(((byte_budget - (sizes.cumsum() - sizes)) // np.arange(len(sizes), 0, -1)).max())


def _truncate_text(text: str, max_bytes: int) -> str:
    """Truncate ``text`` to ``max_bytes`` of UTF-8, at the last space if that is in the second half."""
    prefix = text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")
    space_index = prefix.rfind(" ")
    return prefix[:space_index] if len(prefix) < len(text) and space_index > len(prefix) // 2 else prefix
