"""Handlers of the requests that do not write to the label store. Each returns the JSON of one view."""

import time
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from topicweave.graph.links import Links
from topicweave.labelling.active_learning.review_queue import LinkReviewQueue
from topicweave.labelling.active_learning.state import ActiveLearningState
from topicweave.labelling.catalog import DocumentCatalog, JsonObject
from topicweave.labelling.request_validation import RequestFields
from topicweave.readers.labels.annotation_state import DocumentPair
from topicweave.readers.labels.annotations import CorpusAnnotations
from topicweave.text.label_normalization import normalize_spelling

DOCUMENTS_PER_TOPIC, DOCUMENTS_PER_PAGE, MAX_LABEL_CANDIDATES = 4, 40, 3
ANNOTATOR_TIMEOUT_SECONDS = 900


class ReadHandlers:
    """Builds the responses, and tracks the document and the pair that are assigned to each annotator."""

    def __init__(
        self, catalog: DocumentCatalog, annotations: CorpusAnnotations, links: Links | None, overlap: int
    ) -> None:
        self._catalog, self._annotations, self._overlap = catalog, annotations, overlap
        self.assignments: dict[str, int] = {}
        self._learner = ActiveLearningState(catalog, annotations, self.assignments)
        self.review_queue = LinkReviewQueue(catalog, annotations, links)
        self._last_request_times: dict[str, float] = {}

    @property
    def learner(self) -> ActiveLearningState:
        """The active-learning state, rebuilt if the store has changed."""
        if self._learner.state_version != (self._annotations.state, self._annotations.state.last_action_number):
            self._learner = ActiveLearningState(self._catalog, self._annotations, self.assignments)
        return self._learner

    def record_activity(self, annotator: str) -> None:
        """Record a request by ``annotator``, and release the assignments of annotators who have timed out."""
        now = self._last_request_times[annotator] = time.monotonic()
        for name, request_time in list(self._last_request_times.items()):
            if now - request_time > ANNOTATOR_TIMEOUT_SECONDS:
                for by_annotator in (self._last_request_times, self.assignments, self.review_queue.assignments):
                    by_annotator.pop(name, None)

    def get_progress(self, annotator: str) -> JsonObject:
        return {
            "annotator": annotator,
            "document_count": len(self._catalog),
            "labelled_count": self.learner.labelled_count,
            "can_undo": bool(self._annotations.state.history.get(annotator)),
        }

    def get_next_document(self, annotator: str, fields: RequestFields) -> JsonObject:
        row = self.learner.assign_next_document(annotator, self._overlap)
        return {"document": None} if row is None else self.build_document_view(annotator, row)

    def get_document(self, annotator: str, fields: RequestFields) -> JsonObject:
        return self.build_document_view(annotator, self._catalog.resolve_handle(fields.get_text("document")))

    def build_document_view(self, annotator: str, row: int) -> JsonObject:
        """Return a document with proposals among the existing labels, and keywords as candidates for a new one."""
        keywords, learner = self._catalog.extract_keywords(row), self.learner
        existing_labels = set(map(normalize_spelling, learner.rows_by_label))
        phrases = (keyword.replace("_", " ") for keyword in keywords)
        candidates = [phrase for phrase in phrases if normalize_spelling(phrase) not in existing_labels]
        return {
            "document": self._catalog.serialize_document(row),
            "keywords": keywords,
            "current_label": self._get_labels_by_annotator(row).get(annotator),
            # With overlap, proposals would reveal the first annotator's label and inflate the agreement.
            "proposals": [] if self._overlap > 1 and learner.label_counts[row] else learner.propose_labels(row),
            "new_label_candidates": candidates[:MAX_LABEL_CANDIDATES],
            "labels": learner.label_sizes,
        }

    def get_overview(self, annotator: str, fields: RequestFields) -> JsonObject:
        topics = [
            self._catalog.serialize_topic(topic)
            | {"labelled_count": int(np.count_nonzero(self.learner.label_counts[rows]))}
            | self._build_document_list(rows, 0, DOCUMENTS_PER_TOPIC)
            for topic, rows in enumerate(self._catalog.rows_by_topic)
            if len(rows)
        ]
        return {"topics": topics}

    def list_documents(self, annotator: str, fields: RequestFields) -> JsonObject:
        """Return one page, from the offset ``start``, of the documents of a ``search``, ``label`` or ``topic``."""
        catalog, start = self._catalog, fields.get_integer("start", len(self._catalog) + 1)
        if "search" in fields:
            return self._build_document_list(catalog.search_documents(fields.get_text("search")), start)
        if "label" in fields:
            rows = np.unique(self.learner.rows_by_label.get(fields.get_name("label"), []))
            return self._build_document_list(rows, start)
        topic = fields.get_integer("topic", catalog.n_topics)
        return catalog.serialize_topic(topic) | self._build_document_list(catalog.rows_by_topic[topic], start)

    def list_labels(self, annotator: str, fields: RequestFields) -> JsonObject:
        """Return each label's document count and annotators, and each annotator's label and verdict counts."""
        state = self._annotations.state
        usage = {label: Counter(name for _, name in pairs) for label, pairs in state.assignments_by_label.items()}
        label_counts = sum(usage.values(), Counter[str]())
        actions = (action for by_annotator in state.verdicts.values() for action in by_annotator.values())
        verdict_counts = Counter(action.annotator for action in actions if action.action_type != "pass")
        labels = [
            {"label": label, "document_count": size, "annotators": [name for name, _ in usage[label].most_common()]}
            for label, size in self.learner.label_sizes
        ]
        annotators = [
            {"annotator": name, "label_count": label_counts[name], "verdict_count": verdict_counts[name]}
            for name, _ in (label_counts + verdict_counts).most_common()
        ]
        return {"labels": labels, "annotators": annotators}

    def get_next_pair(self, annotator: str, fields: RequestFields) -> JsonObject:
        if (pair := self.review_queue.assign_next_pair(annotator, self._overlap)) is None:
            return {"pair": None, "is_searching": self.review_queue.is_searching}
        return self.build_pair_view(pair)

    def build_pair_view(self, pair: DocumentPair) -> JsonObject:
        prediction = self.review_queue.uncertain_pairs.get(pair)
        return {
            "pair": [self._catalog.serialize_document(row) for row in pair],
            "shared_keywords": self._catalog.find_shared_keywords(*pair),
            "prediction": prediction and prediction._asdict(),
        }

    def _build_document_list(
        self, rows: NDArray[np.integer], start: int, page_size: int = DOCUMENTS_PER_PAGE
    ) -> JsonObject:
        summaries = [
            self._catalog.serialize_summary(row) | {"labels": sorted(set(self._get_labels_by_annotator(row).values()))}
            for row in rows[start : start + page_size].tolist()
        ]
        return {"total": len(rows), "documents": summaries}

    def _get_labels_by_annotator(self, row: int) -> dict[str, str]:
        return self._annotations.state.labels.get(self._annotations.matcher.key_by_row.get(row, 0), {})
