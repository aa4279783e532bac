"""The annotations of a label store, mapped to the rows of a corpus."""

from contextlib import closing

import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.ids import UNKNOWN_ROW
from topicweave.io.files import PathLike
from topicweave.io.label_store import LabelStore, StoredDocument
from topicweave.readers.labels.annotation_state import AnnotationState
from topicweave.readers.labels.document_matching import DocumentMatcher
from topicweave.utils.messages import InputError, WarningMessage, format_count, format_name_list, log_warning

_LABEL_SCHEMA = {"row": pl.Int32} | dict.fromkeys(("annotator", "label", "time"), pl.String)
_VOTE_SCHEMA = {"source": pl.Int32, "target": pl.Int32} | dict.fromkeys(("annotator", "verdict", "time"), pl.String)


class CorpusAnnotations:
    """The labels and verdicts of ``store``, with its documents matched to the rows of ``corpus``."""

    def __init__(self, store: LabelStore, corpus: Corpus) -> None:
        self.store, self.corpus = store, corpus
        self.reset_state()

    def reset_state(self) -> None:
        """Discard everything read from the store, for example after a transaction was rolled back."""
        self.state, self.matcher = AnnotationState(), DocumentMatcher(self.corpus)
        self._unmatched_documents: list[StoredDocument] = []
        self._last_document_key = 0

    def sync_from_store(self) -> None:
        """Read the documents and actions that any process added since the last call."""
        # Reading the actions first guarantees that the documents they refer to are read too.
        actions = self.store.read_actions(self.state.last_action_number)
        if documents := self.store.read_documents(self._last_document_key):
            self._last_document_key = documents[-1].key
            self._unmatched_documents += self.matcher.match_documents(documents)
        self.state.apply_actions(actions)

    def ensure_document_key(self, row: int) -> int:
        """Return the store key of ``row``, inserting the document if needed. Call this inside a transaction."""
        if row not in self.matcher.key_by_row:
            self.store.put_document(None, *self.matcher.describe_document(row))
            self.sync_from_store()
        return self.matcher.key_by_row[row]

    def match_edited_documents_by_id(self) -> list[WarningMessage]:
        """Match each stored document whose text changed to the row with its id, and store the new fingerprint."""
        matcher, unmatched, n_edited = self.matcher, self._unmatched_documents, 0
        # A few old texts may remain as duplicates. If the majority do, the documents were renumbered, not edited.
        n_moved = sum(map(bool, matcher.find_rows_by_text(unmatched)))
        if unmatched and (matcher.has_moved_documents or 2 * n_moved > len(unmatched)):
            raise InputError(
                "The labelled texts are here under other ids or in another order, so `trust_ids=True` would put "
                "labels on the wrong documents. Restore the ids or the order."
            )
        with self.store.open_transaction():
            for document in unmatched:
                row = matcher.find_row_by_id(document)
                if row != UNKNOWN_ROW and matcher.assign_row(document.key, row):
                    self.store.put_document(document.key, *matcher.describe_document(row))
                    n_edited += 1
        self._unmatched_documents = [document for document in unmatched if document.key not in matcher.row_by_key]
        message = f"Took the new text of {format_count(n_edited, 'document')}."
        return [log_warning(message, "edited_documents_matched")] if n_edited else []

    def check_unmatched_documents(self, drop_unknown: bool) -> list[WarningMessage]:
        """Raise InputError for annotated documents that are not in the corpus, or warn if ``drop_unknown`` is true."""
        annotated = self.state.get_annotated_documents()
        if not (missing := [document for document in self._unmatched_documents if document.key in annotated]):
            return []
        edited = [document for document in missing if self.matcher.find_row_by_id(document) != UNKNOWN_ROW]
        example = format_name_list([(edited or missing)[0].id])
        problem = f"the id {example} now has another text" if edited else f"none has the id {example}"
        count = f"{len(missing):,} of the {format_count(len(annotated), 'document')} in {self.store.name}"
        if drop_unknown and len(missing) < len(annotated):
            return [log_warning(f"Left out {count}, which are not in the corpus: {problem}.", "unknown_ids_dropped")]
        remedies = ["Use the documents that were labelled, with the same `id`"]
        remedies += ["omit the missing ones with `drop_unknown=True`"] * (len(missing) < len(annotated))
        # This is a complete command, because Python and the other commands have no equivalent parameter.
        remedies += ["if the texts were only edited, run topicweave label --trust-ids once"] * bool(edited)
        raise InputError(f"Cannot find {count} in the corpus: {problem}. {', or '.join(remedies)}.")

    def build_label_table(self) -> pl.DataFrame:
        """Return one row per assigned label, with the columns of ``_LABEL_SCHEMA``."""
        rows = self.matcher.row_by_key
        records = [
            (rows[key], annotator, label, time)
            for label, assignments in self.state.assignments_by_label.items()
            for (key, annotator), time in assignments.items()
            if key in rows
        ]
        return pl.DataFrame(records, _LABEL_SCHEMA, orient="row").sort("row", "annotator")

    def build_vote_table(self) -> pl.DataFrame:
        """Return one row per annotator's verdict, with the columns of ``_VOTE_SCHEMA``. Passes are omitted."""
        rows = self.matcher.row_by_key
        records = [
            (*sorted((rows[key], rows[other_key])), annotator, action.action_type, action.time)
            for (key, other_key), actions in self.state.verdicts.items()
            for annotator, action in actions.items()
            if action.action_type != "pass" and key in rows and other_key in rows
        ]
        return pl.DataFrame(records, _VOTE_SCHEMA, orient="row").sort("source", "target", "annotator")

    def export_table(self, table_name: str) -> pl.DataFrame:
        """Return the "labels" or the "verdicts" with ids instead of rows, in the layout that the readers accept."""
        is_labels = table_name == "labels"
        table = self.build_label_table().rename({"row": "document"}) if is_labels else self.build_vote_table()
        ids = pl.Series(self.corpus.ids, dtype=pl.String)
        return table.with_columns(ids.gather(rows).alias(rows.name) for rows in table.select(pl.col(pl.Int32)))


def read_label_store(path: PathLike, corpus: Corpus) -> CorpusAnnotations:
    """Read all annotations of the store at ``path``, and close it."""
    with closing(LabelStore(path)) as store:
        annotations = CorpusAnnotations(store, corpus)
        annotations.sync_from_store()
    return annotations
