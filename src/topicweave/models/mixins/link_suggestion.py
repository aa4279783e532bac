"""Link scoring and suggestion, for any model that implements a link scorer."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.corpus import DocumentsLike
from topicweave.corpus.disk_counts import map_rows_to_dense, select_count_rows
from topicweave.engine.executors.threads import ThreadPool
from topicweave.graph.links import EdgeLinks, Links
from topicweave.models.core import NO_KNOWN_WORDS, CoreModel
from topicweave.models.fit_warnings import warn_missing_content
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.schema import TopicAssignments
from topicweave.models.persistence.time_formats import parse_earlier_times
from topicweave.models.persistence.training_data import TrainingCounts
from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.models.unknown_words import warn_unknown_words
from topicweave.search.queries import LinkQueries, split_query_blocks
from topicweave.utils.array_types import Float64Array
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, format_count
from topicweave.utils.ranking import select_top_k
from topicweave.utils.validation import validate_integer

SUGGESTION_COLUMNS = ["document", "rank", "suggestion", "score"]
BYTES_PER_SUGGESTION = 100
EXCLUDED_SCORE = -1.0

#: Maps queries to their (n_queries, n_documents) scores. It must be thread-safe.
type LinkScorer = Callable[[LinkQueries], NDArray[np.floating]]
#: Maps a block of queries, and the query index and training row of each suggestion, to additional columns.
type LinkExplainer = Callable[[LinkQueries, NDArray[np.intp], NDArray[np.intp]], pl.DataFrame]


class LinkQuerySet(NamedTuple):
    """The documents whose links are to be predicted."""

    ids: list[str]
    metadata: pl.DataFrame
    #: Builds the queries of a range of rows. The known links of all rows may not fit in memory.
    get_queries: Callable[[slice], LinkQueries]
    #: Whether each document has a known word or a known link.
    has_evidence: NDArray[np.bool_]

    def warn_without_evidence(self, consequence: str) -> None:
        warn_missing_content(self.ids, ~self.has_evidence, "document", NO_KNOWN_WORDS, consequence)


class SuggestionOptions(NamedTuple):
    top: int
    earlier: str | None
    keep: str | Sequence[str]
    explain: LinkExplainer | None = None


class _SuggestionBlock(NamedTuple):
    query_rows: NDArray[np.intp]
    ranks: NDArray[np.intp]
    training_rows: NDArray[np.intp]
    scores: Float64Array
    explanations: pl.DataFrame | None


class SuggestsLinks(CoreModel):
    """A model that scores links from new documents to its training documents."""

    # With scikit-learn's metadata routing, ``links`` is routed without a call to set_fit_request.
    __metadata_request__fit: ClassVar = {"links": True}

    @property
    def links_(self) -> Links:
        """A copy of the training links."""
        links = self._load_links()
        if isinstance(links, EdgeLinks):
            links.directed = links.directed.copy()
        return links

    def link_scores(self, X: DocumentsLike) -> Float64Array:
        """Predict the probability of a link from each new document to each training document.

        Returns
        -------
        ndarray of shape (n_new_documents, n_training_documents)
            A document with no known word gets the base rate of links in every column.
        """
        return self._compute_score_matrix(self._build_query_set(X, match_training_rows=False))

    def suggest(
        self, X: DocumentsLike, top: int = 10, *, earlier: str | None = None, keep: str | Sequence[str] = ()
    ) -> pl.DataFrame:
        """Suggest the most probable links of each new document.

        Parameters
        ----------
        X : documents
            A document of a ``Corpus`` or a table that has the id and the words of a training document is not
            suggested to itself. A document with no known word gets no rows.
        top : int, default 10
            The number of suggestions per document.
        earlier : str, optional
            A column of dates. Only documents from before the new one are suggested.
        keep : str or list of str
            Metadata columns of the suggested documents to add, or ``"text"``.

        Returns
        -------
        DataFrame
            ``document, rank, suggestion, score``.
        """
        return self._build_suggestion_table(self._build_query_set(X), SuggestionOptions(top, earlier, keep))

    def missing_links(
        self,
        documents: str | Iterable[str] | None = None,
        top: int = 10,
        *,
        earlier: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> pl.DataFrame:
        """Suggest new links for the training documents with the ids ``documents``, by default all of them.

        The other parameters and the result are those of ``suggest``.
        """
        query_set = self._build_training_query_set(documents, earlier)
        return self._build_suggestion_table(query_set, SuggestionOptions(top, earlier, keep))

    @abstractmethod
    def _infer_query_topics(self, counts: sparse.csr_array) -> Float64Array:
        """Return the topics of new documents, in the form that the link scorer takes."""

    @abstractmethod
    def _make_link_scorer(self) -> LinkScorer: ...

    def _load_links(self) -> Links:
        return self._state[TrainingLinks].to_links(self._corpus.ids.to_list())

    @derived_property
    def _links(self) -> Links:
        return self._load_links()

    @derived_property
    def _rejected_pairs(self) -> sparse.csr_array:
        return self._links.rejected_pairs

    def _build_query_set(self, X: DocumentsLike, *, match_training_rows: bool = True) -> LinkQuerySet:
        corpus, counts = self._vectorize_documents(X)
        warn_unknown_words(self._corpus, corpus, counts)
        queries = LinkQueries.from_counts(counts, map_rows_to_dense(self._infer_query_topics, counts), len(self.ids_))
        if match_training_rows:
            queries = replace(queries, training_rows=self._match_training_rows(X, corpus, counts))
        return LinkQuerySet(corpus.ids, corpus.metadata, queries.__getitem__, np.diff(counts.indptr) > 0)

    def _build_training_query_set(self, documents: object, earlier: str | None) -> LinkQuerySet:
        """Return training documents as queries, with their training links as known links."""
        all_rows = np.arange(len(self.ids_))
        rows, links = all_rows if documents is None else self._find_training_rows(documents), self._links
        if TrainingCounts in self._state:
            counts = select_count_rows(self._state[TrainingCounts].matrix, rows)
            proportions = map_rows_to_dense(self._infer_query_topics, counts)
        else:  # An RTM that was saved without texts. Its scorer reads only the proportions.
            counts = sparse.csr_array((len(rows), self.n_features_in_), dtype=np.float32)
            proportions = self._state[TopicAssignments].means[rows].astype(np.float64)

        def get_queries(block: slice) -> LinkQueries:
            return LinkQueries(counts[block], proportions[block], rows[block], links.between(rows[block], all_rows))

        metadata = self.metadata_[rows] if earlier and self.metadata_.width else pl.DataFrame()
        has_evidence = (self._corpus.lengths[rows] > 0) | (links.degrees[rows] > 0)
        return LinkQuerySet(self._corpus.ids.gather(rows).to_list(), metadata, get_queries, has_evidence)

    def _map_score_blocks[Result](
        self, query_set: LinkQuerySet, process_block: Callable[[slice, LinkQueries, NDArray[np.floating]], Result]
    ) -> Iterator[Result]:
        """Yield ``process_block(rows, queries, scores)`` for each block of queries. There is at least one block."""
        scorer, n_documents = self._make_link_scorer(), len(self.ids_)

        def score_block(rows: slice) -> Result:
            queries = self._infer_topics_from_links(query_set.get_queries(rows))
            return process_block(rows, queries, scorer(queries) if len(queries) else np.zeros((0, n_documents)))

        blocks = split_query_blocks(max(len(query_set.ids), 1), n_documents)
        with limit_blas_threads(), ThreadPool(self.n_jobs) as threads:
            yield from threads.map_with_progress("Ranking", score_block, blocks)

    def _infer_topics_from_links(self, queries: LinkQueries) -> LinkQueries:
        """Give each query that has known links but no words the mean proportions of the linked documents."""
        has_words = np.diff(queries.counts.indptr) > 0
        has_words |= (queries.training_rows >= 0) & (self._corpus.lengths[queries.training_rows] > 0)
        degrees = np.diff(queries.known_links.indptr)
        if not len(rows := np.flatnonzero(~has_words & (degrees > 0))):
            return queries
        proportions = queries.proportions.copy()
        proportions[rows] = queries.known_links[rows] @ self.document_topics_ / degrees[rows, None]
        return replace(queries, proportions=proportions)

    def _compute_score_matrix(self, query_set: LinkQuerySet) -> Float64Array:
        shape = len(query_set.ids), len(self.ids_)
        task = f"Scoring {format_count(shape[0], 'document')} against {shape[1]:,}"
        require_memory(8 * shape[0] * shape[1], task, "Use suggest, which keeps only the top scores.")
        result = np.empty(shape)
        list(self._map_score_blocks(query_set, lambda rows, _, scores: np.copyto(result[rows], scores)))
        if not query_set.has_evidence.all():
            query_set.warn_without_evidence("Such a document gets the base rate of links.")
            result[~query_set.has_evidence] = self._links.density
        return result

    def _build_suggestion_table(self, query_set: LinkQuerySet, options: SuggestionOptions) -> pl.DataFrame:
        top = min(validate_integer("top", options.top, 1), len(self.ids_))
        require_memory(BYTES_PER_SUGGESTION * len(query_set.ids) * top, "This table of suggestions", "Lower `top`.")
        if options.keep:  # Reject an unknown column before the scoring.
            self._select_metadata_columns(options.keep, SUGGESTION_COLUMNS, np.arange(0))
        times = None
        if options.earlier is not None:
            times = parse_earlier_times(self._corpus, options.earlier, query_set.metadata, query_set.ids)
        query_set.warn_without_evidence("Such a document gets no suggestions.")
        rejected_pairs = self._rejected_pairs

        def rank_block(rows: slice, queries: LinkQueries, scores: NDArray[np.floating]) -> _SuggestionBlock:
            scores[queries.get_excluded_pairs()] = scores[~query_set.has_evidence[rows]] = EXCLUDED_SCORE
            if rejected_pairs.nnz:
                training_queries = np.flatnonzero(queries.training_rows >= 0)
                indices, rejected_columns = rejected_pairs[queries.training_rows[training_queries]].nonzero()
                scores[training_queries[indices], rejected_columns] = EXCLUDED_SCORE
            if times is not None:
                query_times, training_times = times
                scores[np.greater_equal(training_times, query_times[rows, None])] = EXCLUDED_SCORE
            top_columns = select_top_k(scores, top)
            indices, positions = np.nonzero(np.take_along_axis(scores, top_columns, axis=1) != EXCLUDED_SCORE)
            columns = top_columns[indices, positions]
            explanations = None if options.explain is None else options.explain(queries, indices, columns)
            top_scores = scores[indices, columns].astype(np.float64)
            return _SuggestionBlock(rows.start + indices, positions + 1, columns, top_scores, explanations)

        *arrays, explanations = zip(*self._map_score_blocks(query_set, rank_block), strict=True)
        query_rows, ranks, training_rows, scores = map(np.concatenate, arrays)
        query_ids = pl.Series(query_set.ids, dtype=pl.String).gather(query_rows)
        values = query_ids, ranks, self._corpus.ids.gather(training_rows), scores
        table = pl.DataFrame(dict(zip(SUGGESTION_COLUMNS, values, strict=True)))
        if options.keep:
            table = self._append_metadata(table, training_rows, options.keep)
        if options.explain is None:
            return table
        reasons = pl.concat(explanations)
        return table.rename({name: f"{name}_kept" for name in reasons.columns}, strict=False).hstack(reasons)


def require_links(n_links: int) -> None:
    if n_links == 0:
        raise InputError("The model was fitted without any link, so it cannot predict from or to links.")
