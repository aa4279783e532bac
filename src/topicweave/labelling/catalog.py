"""The app's read-only view of the corpus: topics, features and keywords, which are computed once at start-up."""

import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.classification.ridge import N_LSI_COMPONENTS, build_document_features
from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_counts import materialize_counts
from topicweave.corpus.metadata.selection import select_metadata_columns
from topicweave.io.tables.cells import cast_to_text
from topicweave.labelling.request_validation import InvalidRequestError
from topicweave.models.lda.estimator import LDA
from topicweave.models.lsi.estimator import LSI
from topicweave.models.topic_count import choose_default_topic_count
from topicweave.readers.labels.document_matching import DocumentMatcher
from topicweave.readers.tables.columns import choose_title_column
from topicweave.search.keywords import KeywordExtractor
from topicweave.utils.array_types import Float32Array
from topicweave.utils.arrays import normalize_rows_l2
from topicweave.utils.messages import capture_warnings

WORDS_PER_TOPIC, MAX_KEYWORDS, MAX_WORD_COUNTS, EXCERPT_LENGTH = 6, 8, 150, 300
MAX_DISPLAYED_TOPICS, MIN_DISPLAYED_PROPORTION = 3, 0.1
DIVERSIFIED_ROW_COUNT, NEAR_DUPLICATE_COSINE = 200, 0.85

type JsonObject = dict[str, object]


class DocumentCatalog:
    """The documents, their topics and their JSON forms. It is immutable, and therefore thread-safe.

    Only the title and the metadata columns in ``keep`` are displayed, because other columns may reveal the label.
    """

    def __init__(
        self,
        corpus: Corpus,
        n_topics: int | None = None,
        *,
        keep: Sequence[str] = (),
        title_column: str | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.corpus, self.seed, self.n_jobs = corpus, seed, n_jobs
        self._columns = list(map(cast_to_text, select_metadata_columns(corpus.metadata, corpus.texts, keep, [])))
        title_column = choose_title_column(corpus.metadata, title_column)
        self._titles = None if title_column is None else cast_to_text(corpus.metadata[title_column])
        self._matcher = DocumentMatcher(corpus)
        self.shuffled_rows = np.random.default_rng(seed).permutation(len(corpus))

        self.counts = counts = materialize_counts(corpus.counts, "Labelling")
        self.n_topics = choose_default_topic_count(counts) if n_topics is None else n_topics
        model = LDA(self.n_topics, random_state=seed, n_jobs=n_jobs).fit(corpus)
        with capture_warnings():
            lsi = LSI(N_LSI_COMPONENTS, random_state=seed, n_jobs=n_jobs).fit(counts)
        self.proportions, self._lookup_words = model.document_topics_, model._lookup_words
        self.features = build_document_features(lsi.document_topics_, self.proportions)
        self.has_words = np.diff(counts.indptr) > 0
        self.dominant_topics = self.proportions.argmax(axis=1)
        self._keyword_extractor = KeywordExtractor(counts, self.proportions, model.components_)
        self._topic_words = model.topics(WORDS_PER_TOPIC, rank="relevance")["words"].to_list()
        by_typicality = np.argsort(-self.proportions.max(axis=1), kind="stable")
        groups = (by_typicality[self.dominant_topics[by_typicality] == topic] for topic in range(self.n_topics))
        self.rows_by_topic = [reorder_for_diversity(self.features, rows) for rows in groups]

    def __len__(self) -> int:
        return len(self.corpus)

    def make_handle(self, row: int) -> str:
        """Return the page's identifier of a document. Its checksum invalidates a stale tab after the corpus changes."""
        return f"{row}-{zlib.crc32(ascii(self._matcher.describe_document(row)).encode()):08x}"

    def resolve_handle(self, handle: str) -> int:
        """Return the row of ``handle``, or raise ``InvalidRequestError`` if it is from another corpus."""
        row_text = handle.partition("-")[0]
        if not (row_text.isdecimal() and int(row_text) < len(self) and self.make_handle(int(row_text)) == handle):
            raise InvalidRequestError("The app now has other documents than this page shows. Reload the page.")
        return int(row_text)

    def serialize_topic(self, topic: int) -> JsonObject:
        return {"topic": topic, "words": self._topic_words[topic]}

    def serialize_summary(self, row: int) -> JsonObject:
        """Return a document as one row of a list."""
        text = self._get_title(row) or ("" if self.corpus.texts is None else self.corpus.texts[row])
        return {
            "handle": self.make_handle(row),
            "id": self.corpus.ids[row],
            "excerpt": " ".join(text[:EXCERPT_LENGTH].split()),
            "keywords": self.extract_keywords(row),
            "topic": int(self.dominant_topics[row]),
        }

    def serialize_document(self, row: int) -> JsonObject:
        """Return a document in full. In a corpus without texts, it has ``word_counts`` instead of ``text``."""
        proportions, texts, title = self.proportions[row], self.corpus.texts, self._get_title(row)
        topics = [
            self.serialize_topic(topic) | {"proportion": float(proportions[topic])}
            for topic in np.argsort(-proportions)[:MAX_DISPLAYED_TOPICS].tolist()
            if self.has_words[row] and proportions[topic] >= MIN_DISPLAYED_PROPORTION
        ]
        return {
            "handle": self.make_handle(row),
            "id": self.corpus.ids[row],
            "title": title,
            "text": None if texts is None else texts[row].removeprefix(f"{title}\n"),
            "word_counts": self._list_word_counts(row) if texts is None else None,
            "metadata": [[column.name, column[row]] for column in self._columns if column[row] is not None],
            "topics": topics,
        }

    def extract_keywords(self, row: int) -> list[str]:
        return self._lookup_words(self._keyword_extractor.rank_keywords(row)[:MAX_KEYWORDS])

    def find_shared_keywords(self, row: int, other_row: int) -> list[str]:
        return self._lookup_words(self._keyword_extractor.rank_shared_keywords(row, other_row)[:MAX_KEYWORDS])

    def search_documents(self, query: str) -> NDArray[np.integer]:
        """Return the rows whose id, title or text contains every word of ``query``, ignoring case."""
        columns = [pl.Series(self.corpus.ids), self._titles, self.corpus.texts]
        rows = np.arange(len(self))
        for word in query.split():
            pattern = f"(?i){pl.escape_regex(word)}"
            masks = [column.gather(rows).str.contains(pattern) for column in columns if column is not None]
            if self.corpus.texts is None and word.lower() in (vocabulary := self.corpus.vocabulary or []):
                masks.append(pl.Series(self.counts[:, [vocabulary.index(word.lower())]].toarray()[rows, 0] > 0))
            rows = rows[np.any([mask.fill_null(False).to_numpy() for mask in masks], axis=0)]
        return rows

    def _get_title(self, row: int) -> str | None:
        return None if self._titles is None else self._titles[row]

    def _list_word_counts(self, row: int) -> list[tuple[str, float]]:
        counts = self.counts[[row]]
        order = np.argsort(-counts.data, kind="stable")[:MAX_WORD_COUNTS]
        return list(zip(self._lookup_words(counts.indices[order]), counts.data[order].tolist(), strict=True))


def reorder_for_diversity(features: Float32Array, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Move near-duplicates of an earlier row behind the distinct ones, within the first ``DIVERSIFIED_ROW_COUNT``."""
    head = rows[:DIVERSIFIED_ROW_COUNT]
    vectors = normalize_rows_l2(features[head])
    is_duplicate = np.tril(vectors @ vectors.T > NEAR_DUPLICATE_COSINE, -1).any(axis=1)
    return np.concatenate([head[~is_duplicate], head[is_duplicate], rows[DIVERSIFIED_ROW_COUNT:]])
