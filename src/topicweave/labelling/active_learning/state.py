"""Active learning of labels: the next document for each annotator, and proposed labels for each document."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from topicweave.classification.ridge import LabelClassifier
from topicweave.labelling.active_learning.document_selection import CANDIDATE_POOL_SIZE, VarianceReductionSelector
from topicweave.labelling.catalog import DocumentCatalog
from topicweave.readers.labels.annotations import CorpusAnnotations

MAX_PROPOSED_LABELS, MIN_PROPOSAL_SCORE = 3, 0.1


class ActiveLearningState:
    """The classifier and the document selector for one version of the store.

    ``assignments`` maps each annotator to the row that they are reading. It is mutated, and outlives this object.
    """

    def __init__(self, catalog: DocumentCatalog, annotations: CorpusAnnotations, assignments: dict[str, int]) -> None:
        self._catalog, self._assignments = catalog, assignments
        self._state, self._matcher = annotations.state, annotations.matcher
        self.state_version = self._state, self._state.last_action_number
        row_by_key = self._matcher.row_by_key
        #: The rows of each label, once for each annotator who assigned it.
        self.rows_by_label = {
            label: np.array(rows)
            for label, label_assignments in sorted(self._state.assignments_by_label.items())
            if (rows := [row_by_key[key] for key, _ in label_assignments if key in row_by_key])
        }
        self._labelled_rows = np.concatenate([np.zeros(0, int), *self.rows_by_label.values()])
        self.label_counts = np.bincount(self._labelled_rows, minlength=len(catalog))
        self.labelled_count = int(np.count_nonzero(self.label_counts))

    @cached_property
    def classifier(self) -> LabelClassifier:
        sizes = list(map(len, self.rows_by_label.values()))
        return LabelClassifier(self._catalog.features, self._labelled_rows, np.repeat(np.arange(len(sizes)), sizes))

    @cached_property
    def label_sizes(self) -> list[tuple[str, int]]:
        """Pairs of a label and its document count, in descending order of count."""
        sizes = [(label, len(set(rows.tolist()))) for label, rows in self.rows_by_label.items()]
        return sorted(sizes, key=lambda item: (-item[1], item[0].casefold()))

    def propose_labels(self, row: int) -> list[str]:
        scores, labels = self.classifier.predict_scores(row), list(self.rows_by_label)
        best = np.argsort(-scores)[:MAX_PROPOSED_LABELS]
        return [labels[index] for index in best if scores[index] >= MIN_PROPOSAL_SCORE]

    def assign_next_document(self, annotator: str, overlap: int) -> int | None:
        """Return the annotator's unanswered row or assign a new one. Return None if they have answered all.

        A started document with fewer than ``overlap`` annotators has priority, then the selector's choice, and then
        the document with the fewest annotators.
        """
        if annotator in self._assignments and not self._has_answered(annotator, self._assignments[annotator]):
            return self._assignments[annotator]
        self._assignments.pop(annotator, None)
        row = self._find_under_annotated_row(annotator, overlap) if overlap > 1 else None
        if row is None:
            row = self._selector.select_next()
        if row is None:
            rows = self._catalog.shuffled_rows
            row = self._find_unanswered_row(annotator, rows[np.argsort(self._count_annotators()[rows], kind="stable")])
        if row is not None:
            self._assignments[annotator] = row
        return row

    @cached_property
    def _selector(self) -> VarianceReductionSelector:
        row_by_key, rows = self._matcher.row_by_key, self._catalog.shuffled_rows
        skipped_rows = np.array([row_by_key[key] for key in self._state.skips if key in row_by_key], np.intp)
        # A skipped document stays pending. Otherwise its nearest neighbour would be selected next.
        pending_rows = np.setdiff1d(np.append(skipped_rows, self._get_pending_rows()), self._labelled_rows)
        is_candidate = self._catalog.has_words & (self.label_counts == 0)
        is_candidate[pending_rows] = False
        return VarianceReductionSelector(self.classifier, rows[is_candidate[rows]][:CANDIDATE_POOL_SIZE], pending_rows)

    def _find_under_annotated_row(self, annotator: str, overlap: int) -> int | None:
        annotator_counts = self._count_annotators()
        rows = np.flatnonzero((annotator_counts > 0) & (annotator_counts < overlap))
        return self._find_unanswered_row(annotator, rows[np.argsort(-self.label_counts[rows], kind="stable")])

    def _count_annotators(self) -> NDArray[np.intp]:
        """Return, for each row, the number of annotators who have labelled it or are reading it."""
        return self.label_counts + np.bincount(self._get_pending_rows(), minlength=len(self._catalog))

    def _get_pending_rows(self) -> NDArray[np.intp]:
        return np.array([row for name, row in self._assignments.items() if not self._has_answered(name, row)], np.intp)

    def _find_unanswered_row(self, annotator: str, rows: NDArray[np.intp]) -> int | None:
        return next((row for row in rows.tolist() if not self._has_answered(annotator, row)), None)

    def _has_answered(self, annotator: str, row: int) -> bool:
        key = self._matcher.key_by_row.get(row, 0)
        return annotator in self._state.labels.get(key, ()) or annotator in self._state.skips.get(key, ())
