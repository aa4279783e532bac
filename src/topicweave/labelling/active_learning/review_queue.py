"""The queue of document pairs to judge. A background thread refills it, so no request blocks on a model fit."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from topicweave.graph.labels.links import LabelLinks
from topicweave.graph.links import Links
from topicweave.labelling.active_learning.uncertain_pairs import UncertainPair, find_uncertain_pairs
from topicweave.labelling.catalog import DocumentCatalog
from topicweave.readers.labels.annotation_state import DocumentPair, sort_pair
from topicweave.readers.labels.annotations import CorpusAnnotations

# A new round starts after this many actions, or after this fraction of all earlier actions if that is more.
MIN_ACTIONS_PER_ROUND, REFIT_ACTION_FRACTION = 20, 0.25

#: By pair of rows and then annotator: True for a verdict, and False for a skip.
type PairAnswers = dict[DocumentPair, dict[str, bool]]


class LinkReviewQueue:
    """Assigns uncertain pairs to annotators. Each round fits a link model and replaces the queue.

    The network under review is ``links`` or, if that is None, the network of the store's labels.
    """

    def __init__(self, catalog: DocumentCatalog, annotations: CorpusAnnotations, links: Links | None) -> None:
        self._catalog, self._annotations, self._links = catalog, annotations, links
        self._rng, self._executor = np.random.default_rng(catalog.seed), ThreadPoolExecutor(1)
        self._pending_round: Future[dict[DocumentPair, UncertainPair]] | None = None
        self._queue: list[DocumentPair] = []
        self._round_action_number = -1  # The store's last action when the latest round started.
        self.uncertain_pairs: dict[DocumentPair, UncertainPair] = {}
        self.assignments: dict[str, DocumentPair] = {}

    @property
    def is_searching(self) -> bool:
        return self._pending_round is not None

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    def assign_next_pair(self, annotator: str, overlap: int) -> DocumentPair | None:
        """Return the annotator's unanswered pair or assign a new one. Return None while none is available."""
        if self._pending_round is not None and self._pending_round.done():
            finished_round, self._pending_round = self._pending_round, None
            self.uncertain_pairs |= finished_round.result()
            self._queue = list(finished_round.result())
        answers = self._collect_answers()
        pair = self.assignments.pop(annotator, None)
        if pair is None or annotator in answers.get(pair, ()):
            pair = self._find_available_pair(annotator, answers, overlap)
        new_action_count = self._annotations.state.last_action_number - self._round_action_number
        threshold = max(MIN_ACTIONS_PER_ROUND, REFIT_ACTION_FRACTION * self._round_action_number) if pair else 1
        if new_action_count >= threshold and self._pending_round is None:
            self.start_round()
        if pair is not None:
            self.assignments[annotator] = pair
        return pair

    def start_round(self) -> None:
        """Start a background search for uncertain pairs, on a snapshot of the store."""
        annotations, network = self._annotations, self._links
        if network is None and (labels := annotations.build_label_table()).height:
            network = LabelLinks(labels, len(self._catalog))
        self._round_action_number = annotations.state.last_action_number
        arguments = self._catalog, network, annotations.build_vote_table(), set(self._collect_answers()), self._rng
        self._pending_round = self._executor.submit(find_uncertain_pairs, *arguments)

    def _find_available_pair(self, annotator: str, answers: PairAnswers, overlap: int) -> DocumentPair | None:
        """Return a started pair that has fewer than ``overlap`` annotators, or else the queue's first new pair."""
        counts = Counter({pair: sum(has_verdict.values()) for pair, has_verdict in answers.items()})
        counts.update(pair for assignee, pair in self.assignments.items() if assignee not in answers.get(pair, ()))
        started = (pair for pair, count in counts.items() if count < overlap and annotator not in answers.get(pair, ()))
        return next(started, None) or next((pair for pair in self._queue if pair not in counts), None)

    def _collect_answers(self) -> PairAnswers:
        rows = self._annotations.matcher.row_by_key
        return {
            sort_pair(rows[low], rows[high]): {name: action.action_type != "pass" for name, action in actions.items()}
            for (low, high), actions in self._annotations.state.verdicts.items()
            if low in rows and high in rows
        }
