"""The current labels and verdicts of a label store, computed by replaying its action log."""

from collections import defaultdict
from collections.abc import Sequence

from topicweave.io.label_store import AnnotationAction

type DocumentPair = tuple[int, int]


class AnnotationState:
    """The result of applying, in order, every action that was not undone. Documents are identified by store keys.

    Attributes
    ----------
    labels : dict
        ``labels[document][annotator]`` is the label that the annotator assigned.
    assignments_by_label : dict
        ``assignments_by_label[label][document, annotator]`` is the time of the assignment.
    skips : dict
        ``skips[document]`` is the set of annotators who skipped the document.
    verdicts : dict
        ``verdicts[pair][annotator]`` is the accept, reject or pass action. The lower key of a pair comes first.
    history : dict
        ``history[annotator]`` lists the actions that the annotator can undo, oldest first.
    """

    def __init__(self) -> None:
        self.last_action_number = 0
        self._active_actions: dict[int, AnnotationAction] = {}
        self._reset_state()

    def apply_actions(self, actions: Sequence[AnnotationAction]) -> None:
        """Apply the actions that follow ``last_action_number``."""
        for action in actions:
            self.last_action_number = action.number
            if action.action_type == "undo":
                self._active_actions.pop(action.undoes, None)
            else:
                self._active_actions[action.number] = action
        # Later actions may depend on an undone one, such as a rename, so the log is replayed without it.
        if any(action.action_type == "undo" for action in actions):
            self._reset_state()
            actions = list(self._active_actions.values())
        for action in actions:
            self._apply_action(action)

    def get_annotated_documents(self) -> set[int]:
        """Return the keys of the documents that have a label or a verdict other than pass."""
        votes = ((pair, action) for pair, actions in self.verdicts.items() for action in actions.values())
        return self.labels.keys() | {key for pair, action in votes if action.action_type != "pass" for key in pair}

    def _reset_state(self) -> None:
        self.labels: dict[int, dict[str, str]] = {}
        self.assignments_by_label: dict[str, dict[tuple[int, str], str]] = {}
        self.skips: dict[int, set[str]] = {}
        self.verdicts: dict[DocumentPair, dict[str, AnnotationAction]] = {}
        self.history: dict[str, list[AnnotationAction]] = defaultdict(list)

    def _apply_action(self, action: AnnotationAction) -> None:
        document, annotator = action.document, action.annotator
        self.history[annotator].append(action)
        match action.action_type:
            case "label":
                self._remove_label(document, annotator)
                self._add_label(document, annotator, action.label, action.time)
            case "unlabel":
                self._remove_label(document, annotator)
            case "skip":
                self.skips.setdefault(document, set()).add(annotator)
            case "rename":
                for assignment, time in self.assignments_by_label.pop(action.label, {}).items():
                    self._add_label(*assignment, action.new_label, time)
            case _:
                actions = self.verdicts.setdefault(sort_pair(document, action.other_document), {})
                if action.action_type != "pass" or annotator not in actions:
                    actions[annotator] = action

    def _add_label(self, document: int, annotator: str, label: str, time: str) -> None:
        self.labels.setdefault(document, {})[annotator] = label
        self.assignments_by_label.setdefault(label, {})[document, annotator] = time

    def _remove_label(self, document: int, annotator: str) -> None:
        if (label := self.labels.get(document, {}).pop(annotator, None)) is None:
            return
        del self.assignments_by_label[label][document, annotator]
        if not self.assignments_by_label[label]:
            del self.assignments_by_label[label]
        if not self.labels[document]:
            del self.labels[document]


def sort_pair(document: int, other_document: int) -> DocumentPair:
    return (document, other_document) if document < other_document else (other_document, document)
