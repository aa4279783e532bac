"""The message in which ``topicweave fit`` lists the data that the model file holds."""

from pathlib import Path

import topicweave as tw
from topicweave.cli.saved_models import Estimator
from topicweave.utils.messages import format_count
lazy from topicweave.models.dynamic_ctm.schema import SliceParameters
lazy from topicweave.models.persistence.count_summaries import MIN_SOURCE_DOCUMENTS, count_word_sources
lazy from topicweave.models.persistence.training_data import TrainingCounts, TrainingTexts
lazy from topicweave.models.persistence.training_links import TrainingLinks


def format_saved_contents(path: Path, model: Estimator, *, texts: bool) -> list[str]:
    """Return the lines that describe the file ``path``, to which ``model`` was saved."""
    if texts:
        has_texts = TrainingTexts in model._state
        return [f"Saved {path}" + (", with the texts in it (--no-texts leaves them out)." if has_texts else ".")]
    saved = tw.load(path)  # The message describes the file, and not what was requested.
    state, corpus = saved._state, saved._corpus
    items = ["each document's id, length and topic proportions"]
    if TrainingCounts in state:
        reason = "which the recommender needs" if isinstance(saved, tw.LinkRecommender) else "as --keep-counts requests"
        items.append(f"each document's word counts, {reason}")
    if TrainingLinks in state and state[TrainingLinks].labels is not None:
        items.append("each document's labels, without the annotators' names")
    elif TrainingLinks in state:
        items.append("the links")
    if SliceParameters in state:
        items.append("each document's time")
    if isinstance(saved, tw.SceneModel):
        items.append("the names of the classes")
    if corpus.vocabulary is not None:
        source_counts = count_word_sources(model._state)
        rare_word_count = int((source_counts < MIN_SOURCE_DOCUMENTS).sum())
        rare_words = f", {rare_word_count:,} of them from fewer than {MIN_SOURCE_DOCUMENTS} documents (see --min-df)"
        vocabulary = f"the vocabulary of {format_count(len(source_counts), 'word')}"
        items.append(vocabulary + rare_words if rare_word_count else vocabulary)
    if corpus.vectorizer is not None and (stop_entries := corpus.vectorizer.tokenizer.stop_words):
        items.append(f"{len(stop_entries):,} of your --stop-words, which overlap the vocabulary")
    columns = ", ".join(map(repr, corpus.redaction.columns if corpus.redaction else ()))
    items.append(f"the metadata in {columns}" if columns else "no metadata (--keep names columns to save)")
    return [f"Saved {path} without the texts. It holds:", *(f"  - {item}" for item in items)]
