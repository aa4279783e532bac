"""The validated inputs of a cross-validation, and the training and held-out data of each fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.disk_counts import compute_word_totals, map_row_blocks
from topicweave.corpus.disk_texts import select_text_rows
from topicweave.corpus.metadata.clusters import SOURCE_DOCUMENT_COLUMN
from topicweave.corpus.metadata.times import parse_times
from topicweave.corpus.metadata.values import resolve_document_values
from topicweave.graph.alignment import align_links_to_corpus
from topicweave.graph.links import Links, LinksLike
from topicweave.io.tables.cells import cast_to_text
from topicweave.measures.coherence import COHERENCE_MEASURES, ReferenceCorpus, build_reference_corpus
from topicweave.measures.perplexity import split_tokens
from topicweave.model_selection.measure_registry import resolve_measures
from topicweave.model_selection.splitters.basic import Fold
from topicweave.model_selection.splitters.folds import DocumentValues, FoldsLike, make_folds
from topicweave.model_selection.splitters.grouped import Times
from topicweave.readers.in_memory import to_corpus
from topicweave.text.counts import to_count_matrix
from topicweave.text.label_normalization import merge_spellings
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.messages import InputError, format_count, log_warning, report_progress
from topicweave.utils.validation import resolve_seed, validate_integer

# The cost of a query is linear in the number of training documents, so a large fold is measured on a sample.
MAX_LINKED_QUERIES = 2000


class Experiment:
    """The corpus, folds and measures of a cross-validation. :func:`topicweave.evaluate` describes the arguments."""

    def __init__(
        self,
        corpus: DocumentsLike,
        links: LinksLike | None,
        default_measures: Sequence[str],
        measures: str | Sequence[str] | None,
        folds: FoldsLike,
        cluster: DocumentValues | None,
        plain_folds: bool,
        time: DocumentValues | None,
        random_folds: bool,
        gold: DocumentValues | None,
        reference: DocumentsLike | None,
        top: int,
        all_queries: bool,
        random_state: RandomStateLike,
    ) -> None:
        self.corpus = to_corpus(corpus)
        self.links: Links | None = None
        if links is not None:
            self.corpus, self.links = align_links_to_corpus(self.corpus, links, by_id=isinstance(corpus, Corpus))
        corpus, links = self.corpus, self.links
        self.available_inputs = [name for name, value in (("links", links), ("gold", gold)) if value is not None]
        self.measures = resolve_measures(measures, default_measures, self.available_inputs)
        self.top, self.seed = validate_integer("top", top, 2), resolve_seed(random_state)
        self.reference = None if reference is None else to_corpus(reference)
        self.times = None if time is None else parse_times(resolve_document_values(corpus, time, "time"), corpus.ids)
        self.classes = None if gold is None else _encode_gold_classes(resolve_document_values(corpus, gold, "gold"))
        fold_times, labels = None if random_folds else self.times, None if links is None else links.labels
        self.folds = make_folds(corpus, folds, cluster, plain_folds, fold_times, self.classes, labels, self.seed)
        self.is_observed = np.ones(len(corpus), bool) if links is None else links.is_observed
        if not self.is_observed.all():
            log_warning(
                f"Links are measured among the {self.is_observed.sum():,} of {format_count(len(corpus), 'document')} "
                "that have a label. The links of the others are unknown.",
                "unobserved_documents_not_measured",
            )
        observed_rows = [np.flatnonzero(self.is_observed[fold.test]) for fold in self.folds]
        self._query_rows = observed_rows if all_queries else list(map(self._sample_query_rows, self.folds))
        pairs = zip(self._query_rows, observed_rows, strict=True)
        if sizes := [len(sample) for sample, rows in pairs if len(sample) < len(rows)]:
            text = f"The folds are large, so each measures links on a random {min(sizes):,} or more of its documents."
            log_warning(f"{text} Use `all_queries=True` to measure all.", "queries_sampled")

    def prepare_fold(self, index: int) -> FoldData:
        """Vectorize fold ``index``, with a vocabulary that is learned from its training documents only."""
        corpus, (train, test) = self.corpus, self.folds[index]
        training, testing = self._select_documents(train), self._select_documents(test)
        counts, vocabulary, vectorizer = training.counts, training.vocabulary, training.vectorizer
        report_progress("Counting words")  # a cancellation point between the two long steps
        test_counts, reference = testing.counts_for(vocabulary, vectorizer), None
        if self.is_requested(*COHERENCE_MEASURES):
            source = training if self.reference is None else self.reference
            reference = build_reference_corpus(source, vocabulary, vectorizer, counts.shape[1])
        if not len(columns := np.flatnonzero(compute_word_totals(counts))):
            raise InputError(f"Every training document of fold {index} is empty.")
        if len(columns) < counts.shape[1]:
            counts = map_row_blocks(lambda block: block[:, columns], counts)
            test_counts = to_count_matrix(test_counts[:, columns])
            vocabulary = vocabulary and [vocabulary[column] for column in columns.tolist()]
        # A model that cross-fits needs the source documents. Other metadata could leak the labels.
        has_sources = SOURCE_DOCUMENT_COLUMN in corpus.metadata.columns
        metadata = corpus.metadata.select(SOURCE_DOCUMENT_COLUMN)[train] if has_sources else None
        ids = [corpus.ids[row] for row in train.tolist()]
        training = Corpus.from_counts(counts, vocabulary=vocabulary, ids=ids, metadata=metadata)
        links = None if self.links is None else self.links[train]
        return FoldData(self, train, test, training, links, test_counts, reference, columns, self._query_rows[index])

    def is_requested(self, *measures: str) -> bool:
        return any(name in self.measures for name in measures)

    def get_times(self, rows: NDArray[np.intp]) -> Times | None:
        return None if self.times is None else self.times[rows]

    def _select_documents(self, rows: NDArray[np.intp]) -> Corpus:
        if self.corpus.stored_texts is None:
            return self.corpus[rows]
        # A slice of a corpus would inherit the vocabulary, phrases and pruning of the whole corpus.
        return Corpus.from_texts(select_text_rows(self.corpus.stored_texts, rows), tokenizer=self.corpus.tokenizer)

    def _sample_query_rows(self, fold: Fold) -> NDArray[np.intp]:
        """Return indices into ``fold.test``. Documents without links are cheap, and do not count towards the cap."""
        order = np.random.default_rng(self.seed).permutation(len(fold.test))
        order = order[self.is_observed[fold.test[order]]]
        if self.links is not None:
            order = order[np.cumsum(self.links.degrees[fold.test[order]] > 0) <= MAX_LINKED_QUERIES]
        return np.sort(order)


@dataclass(frozen=True)
class FoldData:
    """The data of one fold, shared by all of its fits. A fit sees only ``training_corpus``, ``links`` and times."""

    experiment: Experiment
    train: NDArray[np.intp]  # rows of experiment.corpus, like test
    test: NDArray[np.intp]
    training_corpus: Corpus
    links: Links | None
    test_counts: sparse.csr_array
    reference: ReferenceCorpus | None
    reference_columns: NDArray[np.intp]  # the reference's word index for each word of the fold
    query_rows: NDArray[np.intp]  # the rows of test_counts on which links are measured

    def get_true_links(self, rows: NDArray[np.intp]) -> sparse.csr_array:
        """Return the links from ``rows`` of ``test_counts`` to the training documents."""
        assert self.experiment.links is not None
        return self.experiment.links.between(self.test[rows], self.train)

    def count_true_links(self) -> float:
        """Return the number of links between the queries and the candidates, without materializing them."""
        assert self.experiment.links is not None
        is_candidate = np.zeros((len(self.experiment.corpus), 1))
        is_candidate[self.train[self.candidate_rows]] = 1
        return self.experiment.links.neighbour_sums(is_candidate)[self.test[self.query_rows]].sum()

    @cached_property
    def candidate_rows(self) -> NDArray[np.intp]:
        """The rows of ``training_corpus`` whose links are observed. Link measures rank only these."""
        return np.flatnonzero(self.experiment.is_observed[self.train])

    @cached_property
    def has_completion_tokens(self) -> bool:
        """Whether completion perplexity has at least one held-out token to score."""
        return split_tokens(self.test_counts)[1].nnz > 0


def _encode_gold_classes(values: pl.Series) -> NDArray[np.int64]:
    """Return each document's class index, or -1 for a missing value. Spelling variants are one class."""
    if (classes := cast_to_text(values)).is_null().all():
        raise InputError("No document has a gold class. Set `gold` to another column.")
    return (merge_spellings(classes, "gold label")[0].rank("dense").cast(pl.Int64).fill_null(0) - 1).to_numpy()
