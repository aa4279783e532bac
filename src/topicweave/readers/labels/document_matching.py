"""Matching a label store's documents to a corpus by id and content fingerprint, since corpora may reuse ids."""

import hashlib
import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_texts import gather_texts
from topicweave.corpus.ids import UNKNOWN_ROW, IdIndex
from topicweave.io.label_store import StoredDocument
from topicweave.io.tables.cells import cast_to_text

_DIGEST_LENGTH = 16
_TEXTS_PER_BATCH = 10_000


class DocumentMatcher:
    """A one-to-one mapping between store keys and the rows of ``corpus``."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.id_index = corpus, IdIndex(corpus.ids)
        self.row_by_key: dict[int, int] = {}
        self.key_by_row: dict[int, int] = {}
        self.has_moved_documents = False
        self._fingerprints: dict[int, dict[str, str]] = {}
        self._columns: dict[str, pl.Series] = {}
        self._row_by_id = {id: row for row, id in enumerate(self.id_index.ids)}

    def describe_document(self, row: int) -> tuple[str, bool, dict[str, str]]:
        """Return the stored fields of ``row``: its id, whether that is a row number, and its fingerprint."""
        return self.id_index.ids[row], self.id_index.has_row_number_ids, self.get_fingerprint(row)

    def get_fingerprint(self, row: int) -> dict[str, str]:
        """Return one digest per text column, so that a corpus with another choice of columns can be matched too."""
        if row not in self._fingerprints:
            texts = self.corpus.texts
            self._fingerprints[row] = self._compute_fingerprint(row, None if texts is None else texts[row])
        return self._fingerprints[row]

    def _cache_fingerprints(self, rows: Iterable[int]) -> None:
        """Compute the fingerprints of ``rows`` in batches, so that a streamed corpus is not loaded whole."""
        new_rows, texts = sorted(set(rows).difference(self._fingerprints, [UNKNOWN_ROW])), self.corpus.stored_texts
        if texts is None:
            return
        for batch in batched(new_rows, _TEXTS_PER_BATCH, strict=False):
            for row, text in zip(batch, gather_texts(texts, np.array(batch)), strict=True):
                self._fingerprints[row] = self._compute_fingerprint(row, text)

    def _compute_fingerprint(self, row: int, body: str | None) -> dict[str, str]:
        corpus = self.corpus
        if body is None:
            return {"": _hash_text(self._serialize_counts(row))}
        names = corpus.text_columns or ("",)
        cells = {name: self._get_cell_text(name, row) for name in names if name in corpus.metadata.columns}
        # One text column is not in the metadata. Recover it by stripping the others from the joined text.
        for position, name in enumerate(names):
            if name not in cells:
                for before in names[:position]:
                    body = body.removeprefix(cells.get(before, "")).lstrip()
                for after in reversed(names[position + 1 :]):
                    body = body.removesuffix(cells.get(after, "")).rstrip()
                cells[name] = body
        return {name: _hash_text(cell) for name, cell in cells.items()}

    def find_row_by_id(self, document: StoredDocument) -> int:
        return self._row_by_id.get(document.id, UNKNOWN_ROW)

    def match_documents(self, documents: Sequence[StoredDocument]) -> list[StoredDocument]:
        """Assign rows to ``documents``, and return those that are not in the corpus."""
        self._cache_fingerprints(map(self.find_row_by_id, documents))
        for document in documents:
            row = self.find_row_by_id(document)
            if row != UNKNOWN_ROW and self._is_fingerprint_match(row, document.fingerprint):
                self.assign_row(document.key, row)
        # A row number changes when rows are reordered, so such documents are searched by content.
        has_row_numbers = self.id_index.has_row_number_ids
        unmatched = (document for document in documents if document.key not in self.row_by_key)
        moved = [document for document in unmatched if has_row_numbers or document.is_row_number]
        for document, rows in zip(moved, self.find_rows_by_text(moved), strict=True):
            if free_rows := rows.difference(self.key_by_row):
                self.has_moved_documents |= self.assign_row(document.key, min(free_rows))
        return [document for document in documents if document.key not in self.row_by_key]

    def find_rows_by_text(self, documents: Sequence[StoredDocument]) -> list[set[int]]:
        """Return the set of rows that match each document's fingerprint, regardless of ids."""
        if not documents:
            return []
        columns = {name for document in documents for name in document.fingerprint}
        rows_by_digest = defaultdict(set)
        self._cache_fingerprints(range(len(self.corpus)))
        for row in range(len(self.corpus)):
            for digest in self._hash_columns(row, columns).values():
                rows_by_digest[digest].add(row)

        def find_rows(fingerprint: dict[str, str]) -> set[int]:
            candidates = set.intersection(*(rows_by_digest[digest] for digest in fingerprint.values()))
            return {row for row in candidates if self._is_fingerprint_match(row, fingerprint)}

        return [find_rows(document.fingerprint) for document in documents]

    def assign_row(self, key: int, row: int) -> bool:
        """Map ``key`` to ``row`` and return True, unless the row is already assigned."""
        if row in self.key_by_row:
            return False
        self.row_by_key[key], self.key_by_row[row] = row, key
        return True

    def _is_fingerprint_match(self, row: int, fingerprint: dict[str, str]) -> bool:
        """Return whether each digest matches the column of its name or, if that column was renamed, another one."""
        digests = self._hash_columns(row, set(fingerprint))
        renamed_digests = {digest for name, digest in digests.items() if name not in fingerprint}
        return all(
            digests[name] == digest if name in digests else digest in renamed_digests
            for name, digest in fingerprint.items()
        )

    def _hash_columns(self, row: int, columns: set[str]) -> dict[str, str]:
        names = columns.intersection(self.corpus.metadata.columns)
        return {name: _hash_text(self._get_cell_text(name, row)) for name in names} | self.get_fingerprint(row)

    def _get_cell_text(self, name: str, row: int) -> str:
        if name not in self._columns:
            self._columns[name] = cast_to_text(self.corpus.metadata[name]).fill_null("")
        return self._columns[name][row]

    def _serialize_counts(self, row: int) -> str:
        counts, words = self.corpus.counts[[row]], self.corpus.vocabulary
        tokens = [words[column] if words else str(column) for column in counts.indices.tolist()]
        return json.dumps(sorted(zip(tokens, counts.data.astype(float).tolist(), strict=True)))


def _hash_text(text: str) -> str:
    """Return the digest of ``text``, ignoring whitespace and Unicode form, which depend on how a file was saved.

    Label stores contain these digests, so the algorithm must never change.
    """
    normalized = " ".join(unicodedata.normalize("NFC", text).split())
    return hashlib.sha256(normalized.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
