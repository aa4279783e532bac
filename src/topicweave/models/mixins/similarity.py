"""Retrieval of the training documents that are similar to a query or typical of a topic."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.corpus.corpus import DocumentsLike
from topicweave.corpus.disk_counts import CountMatrix, select_count_rows
from topicweave.corpus.ids import UNKNOWN_ROW
from topicweave.models.core import NO_KNOWN_WORDS
from topicweave.models.fit_warnings import warn_missing_content
from topicweave.models.mixins.top_k import TopKMixin
from topicweave.models.mixins.topics import TopicSelection, TopicTableMixin
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.training_data import CountSummary, TrainingCounts
from topicweave.models.unknown_words import warn_unknown_words
from topicweave.search.inverted_index import InvertedIndex, TermWeighting, apply_sublinear_tf
from topicweave.search.similarity import compute_wilson_lower_bounds, find_distinct_rows
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError, log_warning

# The weight of the TF-IDF cosine in the score of ``similar``. The topic similarity has the remainder.
WORD_WEIGHT = 0.9


class SimilarityQueries(NamedTuple):
    ids: list[str]
    #: The result of ``transform``.
    vectors: Float64Array
    has_content: NDArray[np.bool_]
    #: Each query's training row, or ``UNKNOWN_ROW``.
    training_rows: NDArray[np.intp]
    #: None if the words are not compared.
    counts: CountMatrix | None = None


class SimilarityMixin(TopicTableMixin, TopKMixin):
    """The methods that retrieve training documents."""

    _COMPARES_WORDS = True
    #: The noun and the condition in the warning about empty queries.
    _EMPTY_QUERY_DESCRIPTION = "document", NO_KNOWN_WORDS

    def similar(
        self,
        X: DocumentsLike | None = None,
        top: int = 10,
        *,
        documents: str | Sequence[str] | None = None,
        keep: str | Sequence[str] = (),
        topics_only: bool = False,
    ) -> pl.DataFrame:
        """Find the training documents that are most similar to each query.

        The score is a weighted mean of the TF-IDF cosine of the words and the topic similarity. That is 1 minus
        the Hellinger distance between proportions, or for LSI the cosine.

        Parameters
        ----------
        X : documents, optional
            New documents, or images for an image model.
        top : int, default 10
            The number of results per query.
        documents : id or list of ids, optional
            Training documents to use as queries, in place of ``X``. A document is excluded from its own results.
        keep : str or list of str
            Metadata columns of the retrieved documents to add, or ``"text"``.
        topics_only : bool, default False
            Score by the topic similarity alone. Image models, and models saved without word counts, always do.

        Returns
        -------
        DataFrame
            ``document, rank, similar, score``.
        """
        if (X is None) == (documents is None):
            raise InputError("Give either new documents, or the ids of training documents as `documents`.")
        corpus, candidate_vectors = self._corpus, self._candidate_vectors
        candidates, uses_words = corpus.nonempty_rows, self._COMPARES_WORDS and not topics_only
        if uses_words and TrainingCounts not in self._state:
            log_warning("The model was saved without word counts, so similar compares topics only.", "missing_counts")
            uses_words = False
        queries = (
            self._select_training_queries(documents, uses_words) if X is None else self._build_similarity_queries(X)
        )
        noun, condition = self._EMPTY_QUERY_DESCRIPTION
        warn_missing_content(queries.ids, ~queries.has_content, noun, condition, f"No {noun} is listed as similar.")
        active = np.flatnonzero(queries.has_content)
        query_vectors, training_rows = self._to_unit_vectors(queries.vectors[active]), queries.training_rows[active]
        tfidf = self._tfidf_index if uses_words and len(active) else None

        def compute_scores(rows: slice) -> Float64Array:
            scores = query_vectors[rows] @ candidate_vectors
            if tfidf is not None and queries.counts is not None:
                index, weighting = tfidf
                cosines = index.compute_cosines(apply_sublinear_tf(queries.counts[active[rows]]), weighting)
                scores = self._convert_to_similarity(scores)
                scores *= 1 - WORD_WEIGHT
                scores += WORD_WEIGHT * (cosines if len(candidates) == len(corpus.lengths) else cosines[:, candidates])
            matched = np.flatnonzero(training_rows[rows] != UNKNOWN_ROW)
            scores[matched, np.searchsorted(candidates, training_rows[rows][matched])] = -np.inf
            return scores

        rows, ranks, columns, scores = self._select_top_k(compute_scores, len(active), len(candidates), top)
        table = {
            "document": pl.Series(queries.ids, dtype=pl.String).gather(active[rows]),
            "rank": ranks,
            "similar": corpus.ids.gather(candidates[columns]),
            # The topic similarity is monotonic in the dot product, so without words only the results are converted.
            "score": np.minimum(scores, 1) if uses_words else self._convert_to_similarity(scores),
        }
        return self._append_metadata(pl.DataFrame(table), candidates[columns], keep)

    def typical_documents(
        self, top: int = 5, *, topic: TopicSelection = None, keep: str | Sequence[str] = ()
    ) -> pl.DataFrame:
        """Find the training documents that best represent each topic.

        The score is a Wilson lower bound on the document's proportion of the topic, so a short document cannot
        rank first by chance. Of documents with the same words, only the first is listed.

        Parameters
        ----------
        top : int, default 5
            The number of documents per topic.
        topic : int, str or list, optional
            Topics by number or name. The default is all of them.
        keep : str or list of str
            Metadata columns to add, or ``"text"``.

        Returns
        -------
        DataFrame
            ``topic, rank, document, score``.
        """
        table, rows = self._rank_typical_documents(self._find_distinct_rows(), self._resolve_topic_indices(topic), top)
        return self._append_metadata(table, rows, keep)

    @abstractmethod
    def _to_unit_vectors(self, vectors: Float64Array) -> Float64Array:
        """Map results of ``transform`` to unit vectors whose dot product increases with similarity."""

    @abstractmethod
    def _convert_to_similarity(self, products: Float64Array) -> Float64Array:
        """Map dot products of those unit vectors to similarity scores."""

    @derived_property
    def _candidate_vectors(self) -> Float64Array:
        """The unit vectors of the non-empty training documents, with shape (n_topics, n_candidates)."""
        return np.ascontiguousarray(self._to_unit_vectors(self.document_topics_[self._corpus.nonempty_rows]).T)

    @derived_property
    def _tfidf_index(self) -> tuple[InvertedIndex, TermWeighting]:
        index = InvertedIndex(self._state[TrainingCounts].matrix)
        return index, TermWeighting.from_idf(index.term_frequencies)

    def _build_similarity_queries(self, X: DocumentsLike) -> SimilarityQueries:
        corpus, counts = self._vectorize_in_memory(X)
        warn_unknown_words(self._corpus, corpus, counts)
        training_rows, has_words = self._match_training_rows(X, corpus, counts), np.diff(counts.indptr) > 0
        return SimilarityQueries(corpus.ids, self._infer_proportions(counts), has_words, training_rows, counts)

    def _select_training_queries(self, documents: object, uses_words: bool) -> SimilarityQueries:
        rows = self._find_training_rows(documents)
        counts = select_count_rows(self._state[TrainingCounts].matrix, rows) if uses_words else None
        ids, has_words = self._corpus.ids.gather(rows).to_list(), self._corpus.lengths[rows] > 0
        return SimilarityQueries(ids, self.document_topics_[rows], has_words, rows, counts)

    def _find_distinct_rows(self) -> NDArray[np.intp]:
        """Return the training rows that are neither empty nor a duplicate of an earlier row."""
        if TrainingCounts in self._state:
            return find_distinct_rows(self._state[TrainingCounts].matrix)
        return np.flatnonzero(self._state[CountSummary].documents["is_distinct"].to_numpy())

    def _rank_typical_documents(
        self, rows: NDArray[np.intp], topics: NDArray[np.intp], top: int
    ) -> tuple[pl.DataFrame, NDArray[np.intp]]:
        """Return the table of ``typical_documents`` among ``rows``, and the training row of each result."""
        vectors = self._to_unit_vectors(self.document_topics_[rows])
        bounds = compute_wilson_lower_bounds(vectors, self._corpus.lengths[rows]).T[topics]
        indices, ranks, columns, scores = self._select_top_k(bounds.__getitem__, len(topics), len(rows), top)
        ids = self._corpus.ids.gather(rows[columns])
        table = pl.DataFrame({"topic": topics[indices], "rank": ranks, "document": ids, "score": scores})
        return self._insert_topic_names(table), rows[columns]
