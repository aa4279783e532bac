"""Handlers of the requests that write to the label store."""

from collections.abc import Callable, Collection

from topicweave.io.label_store import AnnotationAction
from topicweave.labelling.catalog import DocumentCatalog, JsonObject
from topicweave.labelling.read_handlers import ReadHandlers
from topicweave.labelling.request_validation import InvalidRequestError, RequestFields
from topicweave.readers.labels.annotation_state import sort_pair
from topicweave.readers.labels.annotations import CorpusAnnotations
from topicweave.text.label_normalization import normalize_spelling

#: Builds a response. The dispatcher calls it after the batch is committed.
type DeferredResponse = Callable[[], JsonObject]

_MESSAGE_BY_ACTION_TYPE = {
    "label": "Labelled {ids} as “{action.label}”",
    "unlabel": "Removed your label from {ids}",
    "skip": "Skipped {ids}",
    "rename": "Changed “{action.label}” to “{action.new_label}”",
    "accept": "Linked {ids}",
    "reject": "Rejected the link between {ids}",
    "pass": "Skipped {ids}",
}


class WriteHandlers:
    """Each public method validates its whole request before it writes, so an invalid request changes nothing."""

    def __init__(self, catalog: DocumentCatalog, annotations: CorpusAnnotations, reader: ReadHandlers) -> None:
        self._catalog, self._annotations, self._reader = catalog, annotations, reader

    def add_label(self, annotator: str, fields: RequestFields) -> DeferredResponse:
        label = resolve_known_spelling(fields.get_name("label"), self._annotations.state.assignments_by_label)
        key = self._annotations.ensure_document_key(self._resolve_row(fields))
        confirmation = self._record_action(annotator, "label", key, label)
        return lambda: confirmation | self._reader.get_next_document(annotator, fields)

    def remove_label(self, annotator: str, fields: RequestFields) -> DeferredResponse:
        row = self._resolve_row(fields)
        confirmation = self._record_action(annotator, "unlabel", self._annotations.ensure_document_key(row))
        return lambda: confirmation | self._reader.build_document_view(annotator, row)

    def skip_document(self, annotator: str, fields: RequestFields) -> DeferredResponse:
        key = self._annotations.ensure_document_key(self._resolve_row(fields))
        confirmation = self._record_action(annotator, "skip", key)
        return lambda: confirmation | self._reader.get_next_document(annotator, fields)

    def record_verdict(self, annotator: str, fields: RequestFields) -> DeferredResponse:
        verdict = fields.get_choice("verdict", "accept", "reject", "pass")
        rows = self._resolve_row(fields), self._resolve_row(fields, "other")
        if rows[0] == rows[1]:
            raise InvalidRequestError("A link needs two different documents.")
        confirmation = self._record_action(annotator, verdict, *map(self._annotations.ensure_document_key, rows))
        return lambda: confirmation | self._reader.get_next_pair(annotator, fields)

    def rename_label(self, annotator: str, fields: RequestFields) -> DeferredResponse:
        label, new_label = self._get_existing_label(fields, "label"), fields.get_name("new_label")
        other_labels = self._annotations.state.assignments_by_label.keys() - {label}
        if (conflict := resolve_known_spelling(new_label, other_labels)) in other_labels:
            raise InvalidRequestError(f"The label “{conflict}” already exists. To join the two labels, merge them.")
        return self._replace_label(annotator, fields, label, new_label)

    def merge_labels(self, annotator: str, fields: RequestFields) -> DeferredResponse:
        label, new_label = self._get_existing_label(fields, "label"), self._get_existing_label(fields, "new_label")
        return self._replace_label(annotator, fields, label, new_label)

    def undo_last_action(self, annotator: str, fields: RequestFields) -> DeferredResponse:
        """Cancel the annotator's last action, and respond with the pair, document or label list that it changed."""
        if not (history := self._annotations.state.history.get(annotator)):
            raise InvalidRequestError("You have no step to undo.")
        action, row_by_key = history[-1], self._annotations.matcher.row_by_key
        keys = [key for key in (action.document, action.other_document) if key]
        if not all(key in row_by_key for key in keys):
            raise InvalidRequestError("Your last step cannot be undone, because its document is not in this corpus.")
        self._annotations.store.add_action(annotator, "undo", action.number)
        self._annotations.sync_from_store()
        rows, confirmation = [row_by_key[key] for key in keys], {"message": f"Undone: {self._describe_action(action)}"}
        if len(rows) == 2:
            pair = self._reader.review_queue.assignments[annotator] = sort_pair(*rows)
            return lambda: confirmation | self._reader.build_pair_view(pair)
        if rows:
            self._reader.assignments[annotator] = rows[0]
            return lambda: confirmation | self._reader.build_document_view(annotator, rows[0])
        return lambda: confirmation | self._reader.list_labels(annotator, fields)

    def _replace_label(self, annotator: str, fields: RequestFields, label: str, new_label: str) -> DeferredResponse:
        confirmation = {} if label == new_label else self._record_action(annotator, "rename", label, new_label)
        return lambda: confirmation | self._reader.list_labels(annotator, fields)

    def _get_existing_label(self, fields: RequestFields, key: str) -> str:
        labels = self._annotations.state.assignments_by_label
        if (label := resolve_known_spelling(fields.get_name(key), labels)) not in labels:
            raise InvalidRequestError(f"There is no label “{label}”. Another annotator may have renamed it.")
        return label

    def _resolve_row(self, fields: RequestFields, key: str = "document") -> int:
        return self._catalog.resolve_handle(fields.get_text(key))

    def _record_action(self, annotator: str, action_type: str, *values: int | str) -> JsonObject:
        """Append an action to the store, and return the ``message`` that confirms it."""
        self._annotations.store.add_action(annotator, action_type, *values)
        self._annotations.sync_from_store()
        return {"message": self._describe_action(self._annotations.state.history[annotator][-1])}

    def _describe_action(self, action: AnnotationAction) -> str:
        row_by_key, keys = self._annotations.matcher.row_by_key, (action.document, action.other_document)
        ids = " and ".join(self._catalog.corpus.ids[row_by_key[key]] for key in keys if key)
        return _MESSAGE_BY_ACTION_TYPE[action.action_type].format(ids=ids, action=action)


def resolve_known_spelling(name: str, known_names: Collection[str]) -> str:
    """Return the known name that differs from ``name`` only in case, spacing or Unicode form, or else ``name``."""
    key = normalize_spelling(name)
    matches = (known_name for known_name in known_names if normalize_spelling(known_name) == key)
    return name if name in known_names else next(matches, name)
