"""Word-level queries of a probabilistic model: word rankings, token topics and word prediction."""

import numpy as np
import polars as pl
from scipy import sparse

from topicweave.corpus.corpus import DocumentsLike
from topicweave.inference.generation import infer_token_topics
from topicweave.measures.word_rankings import DEFAULT_RANKING_WEIGHTS, compute_frex, compute_relevance
from topicweave.models.mixins.top_k import TopKMixin
from topicweave.models.mixins.topics import TopicTableMixin
from topicweave.models.persistence.caching import derived_property
from topicweave.models.unknown_words import describe_unknown_words, warn_unknown_words
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows_l1
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, format_count
from topicweave.utils.validation import validate_choice, validate_integer, validate_number

BYTES_PER_TOKEN, TOPIC_SUMMARY_WORDS = 80, 5


class WordTopicsMixin(TopicTableMixin, TopKMixin):
    """The methods that relate words to topics."""

    def topic_word_scores(self, rank: str | None = None, weight: float | None = None) -> Float64Array:
        """Return the scores by which ``topics`` orders words, for the same ``rank`` and ``weight``.

        Returns
        -------
        ndarray of shape (n_topics, n_words)
            Words that occur in no training document get ``-inf``.
        """
        rank = validate_choice(
            "rank", "probability" if rank is None else rank, ["probability", *DEFAULT_RANKING_WEIGHTS]
        )
        is_seen = self._corpus.is_seen_word
        if rank == "probability":
            if weight is not None:
                raise InputError("`weight` needs `rank` to be 'relevance' or 'frex'.")
            return np.where(is_seen, self.components_, -np.inf)
        weight = validate_number("weight", DEFAULT_RANKING_WEIGHTS[rank] if weight is None else weight, 0, 1)
        table, scores = self.components_[:, is_seen], np.full(self.components_.shape, -np.inf)
        scores[:, is_seen] = (
            compute_frex(table, weight) if rank == "frex" else compute_relevance(table, self.topic_shares_, weight)
        )
        return scores

    def find_topics(self, words: str, top: int = 5) -> pl.DataFrame:
        """Find the ``top`` topics that are most likely to generate the ``words`` of one text.

        Returns
        -------
        DataFrame
            The table of ``topics`` with a ``score``: the mean of P(topic | word) over the known words.

        Raises
        ------
        InputError
            If no word is in the model's vocabulary.
        """
        if not isinstance(words, str):
            raise InputError(f"`words` must be one text, such as 'tariff duties', not {type(words).__name__}.")
        corpus, counts = self._vectorize_in_memory([words])
        if not counts.nnz:
            reasons = describe_unknown_words(self._corpus, corpus, counts)
            raise InputError(f"No word of {words!r} is in the model's vocabulary{f': {reasons}' if reasons else ''}.")
        warn_unknown_words(self._corpus, corpus, counts)
        joint = self.topic_shares_[:, None] * self.components_[:, counts.indices]
        table = self.topics()
        table.insert_column(table.width - 1, pl.Series("score", (joint / joint.sum(axis=0)).mean(axis=1)))
        return table.sort("score", descending=True, maintain_order=True).head(validate_integer("top", top, 1))

    def main_topics(self, X: DocumentsLike, top: int = 3, **options: object) -> pl.DataFrame:
        """List each document's ``top`` topics. ``options`` go to ``transform``, such as a ``DynamicCTM``'s ``times``.

        Returns
        -------
        DataFrame
            ``document, rank, topic, share, words``.
        """
        corpus = self._read_query_corpus(X)
        proportions = np.asarray(self.transform(corpus, **options))  # set_output can make it a data frame.
        n_rows, n_columns = proportions.shape
        rows, ranks, topics, values = self._select_top_k(proportions.__getitem__, n_rows, n_columns, top)
        ids = pl.Series(corpus.ids, dtype=pl.String).gather(rows)
        words = pl.Series(self._format_topic_words(TOPIC_SUMMARY_WORDS)).gather(topics)
        table = pl.DataFrame({"document": ids, "rank": ranks, "topic": topics, "share": values, "words": words})
        return self._insert_topic_names(table)

    def word_topics(self, X: DocumentsLike, *, offsets: bool = False) -> pl.DataFrame:
        """Infer the most probable topic of each known word in each document.

        Parameters
        ----------
        X : documents
            A text gets a row for each token, in reading order. Counts get a row for each distinct word.
        offsets : bool, default False
            Add ``start`` and ``end``, such that ``text[start:end]`` is the token as it was written.

        Returns
        -------
        DataFrame
            ``document, word, topic, probability``.
        """
        corpus, counts = self._vectorize_in_memory(X)
        if offsets and corpus.texts is None:
            raise InputError("`offsets` are positions in a text, so they need texts and not counts.")
        self._warn_empty_documents(corpus, counts, "Such a document has no rows.")
        n_rows = counts.nnz if corpus.texts is None else int(counts.sum())
        require_memory(BYTES_PER_TOKEN * n_rows, f"A table of {format_count(n_rows, 'word')}", "Pass fewer documents.")
        documents = counts if corpus.texts is None else corpus.texts
        table = self._build_token_topic_table(documents, self._infer_proportions(counts), offsets=offsets)
        ids = pl.Series(corpus.ids, dtype=pl.String).gather(table["document"])
        return self._insert_topic_names(table.with_columns(document=ids))

    def further_words(self, X: DocumentsLike, top: int = 10) -> pl.DataFrame:
        """Predict the ``top`` most probable words that do not occur in each document.

        Returns
        -------
        DataFrame
            ``document, rank, word, probability``.
        """
        corpus, counts = self._vectorize_in_memory(X)
        self._warn_empty_documents(corpus, counts, "Its words are predicted from the prior alone.")
        proportions, unseen = self._infer_proportions(counts), np.flatnonzero(~self._corpus.is_seen_word)

        def compute_probabilities(rows: slice) -> Float64Array:
            probabilities = proportions[rows] @ self.components_
            probabilities[counts[rows].nonzero()] = probabilities[:, unseen] = -np.inf
            return probabilities

        rows, ranks, columns, values = self._select_top_k(compute_probabilities, len(corpus), counts.shape[1], top)
        ids, words = pl.Series(corpus.ids, dtype=pl.String).gather(rows), self._word_series.gather(columns)
        return pl.DataFrame({"document": ids, "rank": ranks, "word": words, "probability": values})

    def pyldavis_arguments(self) -> dict[str, object]:
        """Return the arguments for ``pyLDAvis.prepare(**arguments)``. They preserve the topic numbers."""
        rows, columns = self._corpus.nonempty_rows, np.flatnonzero(self._corpus.is_seen_word)
        return {
            "topic_term_dists": normalize_rows_l1(self.components_[:, columns]),
            "doc_topic_dists": self.document_topics_[rows],
            "doc_lengths": self._corpus.lengths[rows],
            "vocab": self._lookup_words(columns),
            "term_frequency": self._corpus.word_totals[columns],
            "sort_topics": False,
            "start_index": 0,
        }

    @derived_property
    def _word_series(self) -> pl.Series:
        return pl.Series(self._lookup_words(np.arange(self.n_features_in_)), dtype=pl.String)

    def _build_token_topic_table(
        self, documents: pl.Series | sparse.csr_array, proportions: Float64Array, *, offsets: bool = False
    ) -> pl.DataFrame:
        """Return ``word_topics`` of texts or counts with known ``proportions``, with row indices in place of ids."""
        spans = None
        if not isinstance(documents, pl.Series):
            indptr, columns = documents.indptr, documents.indices
        elif offsets:
            (indptr, columns), spans = self._corpus.query_vectorizer.encode_texts_with_spans(documents)
        else:
            indptr, columns = self._corpus.query_vectorizer.encode_texts(documents)
        is_seen = self._corpus.is_seen_word[columns]
        rows, columns = np.repeat(np.arange(len(proportions)), np.diff(indptr))[is_seen], columns[is_seen]
        topics, values = infer_token_topics(proportions, self.components_, rows, columns)
        table = {"document": rows, "word": self._word_series.gather(columns), "topic": topics, "probability": values}
        if spans is not None:
            table |= {"start": spans[is_seen, 0], "end": spans[is_seen, 1]}
        return pl.DataFrame(table)
