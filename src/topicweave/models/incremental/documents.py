"""``partial_fit``: appending documents to a model's corpus, and continuing its fit from a warm start."""

from itertools import chain, compress

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.disk_counts import CountMatrix, DiskCounts, compute_word_totals, iter_row_blocks
from topicweave.corpus.disk_texts import gather_texts
from topicweave.corpus.metadata.clusters import SOURCE_DOCUMENT_COLUMN
from topicweave.corpus.metadata.times import check_day_order
from topicweave.inference.admixture import LDAModel, WarmStartState
from topicweave.inference.parameters import LDAParameters
from topicweave.io.tables.disk_table import DiskTable
from topicweave.kernels.simd import pad_to_lanes
from topicweave.models.admixture import Admixture
from topicweave.models.persistence.schema import FitHistory, TopicAssignments, TopicDistributions, Topics
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import TrainingCorpus, TrainingCounts, TrainingTexts
from topicweave.utils.messages import InputError, capture_warnings, format_count, format_name_list, log_warning

# One old document per new one, and at least this many, are inferred again, so that early errors are corrected.
MIN_REVISITED_DOCUMENTS = 2000
UNKNOWN_WORD_SAMPLE_SIZE = 1000


class PartialFitUpdate:
    """The combined corpus of one ``partial_fit`` call. It never mutates the estimator, so a failure is harmless."""

    def __init__(self, estimator: Admixture, X: DocumentsLike) -> None:
        self._estimator = estimator
        if estimator.n_components not in (None, len(estimator.components_)):
            raise InputError(
                f"partial_fit keeps the model's {format_count(len(estimator.components_), 'topic')}, but "
                f"`n_components` is now {estimator.n_components!r}. Use fit."
            )
        if TrainingCounts not in estimator._state:
            raise InputError(
                "partial_fit needs the word counts of the training documents, and this model was saved without "
                "them. Fit it again, and save it with its texts or with `keep_counts=True`."
            )
        old_counts = estimator._state[TrainingCounts].matrix
        self._new_corpus, counts = estimator._align_to_vocabulary(X)
        self.input_ids = self._new_corpus.ids
        self.corpus = Corpus.from_counts(
            _concatenate_counts(old_counts, counts),
            vocabulary=estimator.vocabulary_,
            ids=[*estimator.ids_, *self._assign_new_ids()],
            metadata=self._concatenate_metadata(),
        )
        estimator._warn_empty_documents(self._new_corpus, counts, "Such a document gets the prior's proportions.")
        if unknown := self._find_unknown_words():
            log_warning(
                f"Left out the words that the model's vocabulary lacks, such as {format_name_list(unknown[:3])}. "
                "To learn them, call fit on all documents.",
                "unknown_words",
            )

    def fit_model[Prior, State](
        self, model: LDAModel[Prior, State], method: str, revisit: ArrayLike = (), tempering: float | None = None
    ) -> tuple[FittedState, LDAParameters[Prior], NDArray[np.intp]]:
        """Run ``Admixture._fit_model`` on the new documents, the old rows in ``revisit``, and a sample of the rest."""
        estimator, old = self._estimator, self._estimator._corpus
        seed, n_old, n_all = estimator._resolve_fit_seed(), len(estimator.ids_), len(self.corpus)
        sample = np.random.default_rng([seed, n_all]).permutation(n_old)[: max(n_all - n_old, MIN_REVISITED_DOCUMENTS)]
        active_rows = np.unique(np.concatenate([sample, revisit, np.arange(n_old, n_all)])).astype(np.int32)
        model.set_warm_start(self._build_warm_start(), active_rows)
        state, parameters, order = estimator._fit_model(model, self.corpus, seed, method, tempering)
        corpus = state[TrainingCorpus].replace(
            reading=old.reading,
            vectorizer_json=old.vectorizer_json,
            redaction=old.redaction,
            id_prefix_digests=old.id_prefix_digests,
        )
        texts = TrainingTexts(self._concatenate_texts()) if TrainingTexts in estimator._state else None
        names = estimator._state[Topics].names
        topics = state[Topics].replace(names=names and [names[topic] for topic in order])
        return state.replace(corpus, texts, topics), parameters, order

    def _build_warm_start(self) -> WarmStartState:
        """Recover the (n_words, n_topics) expected counts by removing the prior from the word probabilities."""
        state = self._estimator._state
        totals, word_prior = state[TrainingCorpus].word_totals, state[FitHistory].summary.word_prior
        sizes = state[Topics].shares * totals.sum() + len(totals) * word_prior
        counts = np.maximum(state[TopicDistributions].topic_words.T * sizes - word_prior, 1e-12)
        counts *= (totals / counts.sum(axis=1))[:, None]
        return WarmStartState(
            pad_to_lanes(counts), state[TopicAssignments].means, state[TopicDistributions].document_prior, word_prior
        )

    def _assign_new_ids(self) -> list[str]:
        """Return the new documents' ids. Documents without ids continue the model's numbering."""
        ids, row_by_id = self._new_corpus.ids, self._estimator._corpus.row_by_id
        if self._new_corpus.id_column is None and ids == list(map(str, range(len(ids)))):
            start = max([len(row_by_id), *(int(name) + 1 for name in row_by_id if name.isdecimal() and len(name) < 20)])
            ids = list(map(str, range(start, start + len(ids))))
        if (duplicate := next((name for name in ids if name in row_by_id), None)) is not None:
            raise InputError(
                f"The model already has a document with the id {duplicate!r}. partial_fit adds documents, so "
                "leave it out or rename it."
            )
        return ids

    def _find_unknown_words(self) -> list[str]:
        """Return the out-of-vocabulary words of the new documents or of a sample of them, by decreasing frequency."""
        new, vocabulary = self._new_corpus, self._estimator.vocabulary_
        if vocabulary is None or not len(new):
            return []
        vectorizer = self._estimator._corpus.vectorizer
        if new.stored_texts is not None:
            texts = gather_texts(new.stored_texts, np.arange(0, len(new), len(new) // UNKNOWN_WORD_SAMPLE_SIZE + 1))
            new = Corpus.from_texts(texts, tokenizer=vectorizer.tokenizer if vectorizer else None)
        try:
            with capture_warnings():
                words, totals = new.vocabulary or [], compute_word_totals(new.counts)
        except InputError:  # The sample is too small to build a vocabulary from.
            return []
        known_words = set(vocabulary)
        order = np.argsort(-totals)[: len(words)]
        unknown_words = [words[j] for j in order if totals[j] and words[j] not in known_words]
        if vectorizer is None or not unknown_words:
            return unknown_words
        # An unknown word is still counted if its stem is in the vocabulary.
        return list(compress(unknown_words, np.diff(vectorizer.transform(unknown_words).indptr) == 0))

    def _concatenate_metadata(self) -> pl.DataFrame | None:
        state, new = self._estimator._state, self._new_corpus
        # A model that was saved without texts must not gain them through metadata columns.
        new_metadata = new.metadata if TrainingTexts in state else new.metadata.drop(new.text_columns, strict=False)
        if (redaction := state[TrainingCorpus].redaction) is not None:
            allowed_columns = {*redaction.columns, SOURCE_DOCUMENT_COLUMN}
            new_metadata = pl.DataFrame([column for column in new.metadata if column.name in allowed_columns])
        _check_appended_dates(self._estimator.metadata_, new_metadata)
        parts = [(self._estimator.metadata_, len(self._estimator.ids_)), (new_metadata, len(new))]
        if not (nonempty_frames := [frame for frame, _ in parts if frame.width]):
            return None
        frames = [frame if frame.width else nonempty_frames[0].clear(height) for frame, height in parts]
        try:
            return pl.concat(frames, how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            raise InputError(
                "A column of the new documents' metadata has another type than the model's. Convert or drop it."
            ) from error

    def _concatenate_texts(self) -> pl.DataFrame | DiskTable:
        old, new = self._estimator._state[TrainingTexts].table, self._new_corpus.stored_texts
        if new is None:
            new = pl.Series([""] * len(self._new_corpus), dtype=pl.String)
        tables = [old, new.to_frame("text") if isinstance(new, pl.Series) else new]
        frames = chain.from_iterable(part.iter_frames() if isinstance(part, DiskTable) else [part] for part in tables)
        is_streamed = any(isinstance(table, DiskTable) for table in tables)
        return DiskTable.from_frames(frames) if is_streamed else pl.concat(frames)


def _concatenate_counts(old: CountMatrix, new: CountMatrix) -> CountMatrix:
    if isinstance(old, DiskCounts) or isinstance(new, DiskCounts):
        return DiskCounts.write(chain(iter_row_blocks(old), iter_row_blocks(new)))
    return sparse.vstack([old, new], format="csr")


def _check_appended_dates(training_metadata: pl.DataFrame, new_metadata: pl.DataFrame) -> None:
    """Raise if appending ``new_metadata`` would mix day-first and month-first dates in one column."""
    for new_column in new_metadata:
        if new_column.dtype == training_metadata.schema.get(new_column.name) == pl.String:
            check_day_order(training_metadata[new_column.name], new_column)
