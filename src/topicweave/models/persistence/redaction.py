"""Selection of the data that a model file holds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from topicweave.corpus.metadata.clusters import SOURCE_DOCUMENT_COLUMN
from topicweave.io.tables.cells import cast_to_text
from topicweave.io.tables.table import Table
from topicweave.models.persistence.count_summaries import summarize_counts
from topicweave.models.persistence.paths import remove_absolute_paths
from topicweave.models.persistence.schema import RECOMMENDER_SECTION
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import RedactionRecord, TrainingCorpus, TrainingCounts, TrainingTexts
from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.text.languages import load_stop_words
from topicweave.text.phrases import PHRASE_DELIMITER
from topicweave.text.tokenizer import Vectorizer


def select_saved_state(
    state: FittedState, *, texts: bool, keep: str | Sequence[str] | None, keep_counts: bool
) -> FittedState:
    """Return the state that ``save`` writes for these arguments."""
    corpus = state[TrainingCorpus]
    # A model that was saved without texts stays redacted, also after partial_fit has added documents.
    if texts and corpus.redaction is not None:
        texts, keep_counts = False, True
        keep = corpus.redaction.columns if keep is None else keep
    if not texts or keep is not None:
        columns = resolve_columns(corpus.metadata, () if keep is None else keep)
        metadata = _select_metadata(corpus.metadata, columns, corpus.ids)
        state = state if texts else _redact_state(state, columns, keep_counts)
        state = state.replace(state[TrainingCorpus].replace(metadata_table=metadata))
    return remove_absolute_paths(state)


def resolve_columns(metadata: pl.DataFrame, names: str | Sequence[str]) -> list[str]:
    """Return the metadata's spelling of each of ``names``. Raise ``InputError`` for an unknown one."""
    table = Table(metadata, "The metadata of the documents")
    requested = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(table.resolve_column(name, "`keep`") for name in requested))


def has_pseudonyms(labels: pl.DataFrame) -> bool:
    """Return whether the annotators of ``labels`` have the pseudonyms that ``texts=False`` assigns."""
    return (labels["annotator"] != "").any() and labels.equals(_pseudonymize_annotators(labels))


def _select_metadata(metadata: pl.DataFrame, columns: list[str], ids: pl.Series) -> pl.DataFrame | None:
    """Return ``columns`` and the source document clusters, on which confidence intervals depend."""
    selected = [metadata[name] for name in columns]
    if SOURCE_DOCUMENT_COLUMN in metadata.columns and SOURCE_DOCUMENT_COLUMN not in columns:
        source, document_id = pl.col("source"), pl.col("id")
        # A value that the ids do not already disclose is replaced by the id of the cluster's first document.
        cluster = (
            pl.when(source.is_null() | document_id.str.starts_with(source + "#").any().over(source))
            .then(source)
            .otherwise(document_id.first().over(source))
        )
        frame = pl.DataFrame({"source": cast_to_text(metadata[SOURCE_DOCUMENT_COLUMN]), "id": ids})
        selected.insert(0, frame.select(cluster.alias(SOURCE_DOCUMENT_COLUMN)).to_series())
    return pl.DataFrame(selected) if selected else None


def _redact_state(state: FittedState, columns: list[str], keep_counts: bool) -> FittedState:
    """Apply ``texts=False`` to everything but the metadata."""
    # A recommender scores a link by the words of both documents.
    has_counts = TrainingCounts in state and (keep_counts or RECOMMENDER_SECTION in state.list_section_names())
    if TrainingCounts in state and not has_counts:
        state = state.replace(summarize_counts(state), without=(TrainingCounts,))
    corpus = state[TrainingCorpus]
    # Warnings quote cells, labels and file names.
    changes: dict[str, object] = {"reading": replace(corpus.reading, warnings=[])}
    if corpus.vectorizer is not None and corpus.vectorizer.tokenizer.stop_words:
        changes["vectorizer_json"] = _drop_unused_stop_words(corpus.vectorizer).to_json()
    if (links := state.get(TrainingLinks)) is not None:
        labels = None if links.labels is None else _pseudonymize_annotators(links.labels)
        links = links.replace(warnings=[], labels=labels)
    corpus = corpus.replace(redaction=RedactionRecord(columns, has_counts), **changes)
    return state.replace(corpus, links, without=(TrainingTexts,))


def _pseudonymize_annotators(labels: pl.DataFrame) -> pl.DataFrame:
    names = labels["annotator"].filter(labels["annotator"] != "").unique().sort().to_list()
    width = len(str(len(names)))  # Zero padding preserves the sort order.
    pseudonyms = {name: f"annotator {number:0{width}}" for number, name in enumerate(names, 1)}
    return labels.with_columns(labels["annotator"].replace(pseudonyms)) if names else labels


def _drop_unused_stop_words(vectorizer: Vectorizer) -> Vectorizer:
    """Keep only the user's stop entries that change how a new text is counted.

    Stop lists often hold the names of participants. An entry without any word or stem of the vocabulary has
    no effect after the fit, because unknown words are ignored anyway.
    """
    tokenizer = vectorizer.tokenizer
    keys = [*vectorizer.keys, *(key for phrase in vectorizer.phrases for key in phrase.split(PHRASE_DELIMITER))]
    unfiltered = Vectorizer(replace(tokenizer, stop_words=()), keys, keys, frozenset(), [])

    def select_effective(entries: list[str]) -> list[str]:
        return list(compress(entries, np.diff(unfiltered.transform(entries).indptr))) if entries else []

    standard_words = vectorizer.stop_words & load_stop_words(tokenizer.language)
    stop_phrases = {" ".join(tokens): tokens for tokens in vectorizer.stop_phrases}
    return replace(
        vectorizer,
        stop_phrases=tuple(stop_phrases[text] for text in select_effective(list(stop_phrases))),
        tokenizer=replace(tokenizer, stop_words=select_effective(list(tokenizer.stop_words))),
        stop_words=standard_words.union(select_effective(sorted(vectorizer.stop_words - standard_words))),
    )
