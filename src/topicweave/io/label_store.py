"""The label store: an SQLite file with an append-only log of annotation actions.

docs/labelling.md specifies the format. The SQL names, the action types and the fingerprints are stored in users'
files, so they must not change. No stored name derives from a Python name.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from topicweave.io.atomic import check_writable
from topicweave.io.file_access import check_not_input
from topicweave.io.files import PathLike
from topicweave.utils.messages import InputError

APPLICATION_ID = int.from_bytes(b"TWls")
STORE_VERSION = 1
STORE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
BUSY_TIMEOUT_SECONDS = 10
# The default rollback journal keeps every commit in the one file, so that it can be copied; a write-ahead log does
# not. EXTRA makes commits durable across a power failure, and cell_size_check detects corrupt pages.
_PRAGMAS = "synchronous = EXTRA", "foreign_keys = ON", "cell_size_check = ON"
_SCHEMA_STATEMENTS = (
    """CREATE TABLE documents (
        document INTEGER PRIMARY KEY,
        id TEXT NOT NULL,
        is_row_number INTEGER NOT NULL,
        fingerprint TEXT NOT NULL CHECK (json_type(fingerprint) = 'object')
    )""",
    """CREATE TABLE actions (
        action INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        annotator TEXT NOT NULL,
        kind TEXT NOT NULL,
        document INTEGER REFERENCES documents,
        other INTEGER REFERENCES documents,
        label TEXT,
        new_label TEXT,
        undoes INTEGER REFERENCES actions
    )""",
)
# The stored action types, and the columns that each requires.
COLUMNS_BY_ACTION_TYPE = {
    "label": ("document", "label"),
    "unlabel": ("document",),
    "skip": ("document",),
    "accept": ("document", "other"),
    "reject": ("document", "other"),
    "pass": ("document", "other"),
    "rename": ("label", "new_label"),
    "undo": ("undoes",),
}
# The stored columns of `actions` and their types, in the order of AnnotationAction's fields.
_ACTION_COLUMN_TYPES = {"action": int, "time": str, "annotator": str, "kind": str}
_ACTION_COLUMN_TYPES |= {"document": int, "other": int, "label": str, "new_label": str, "undoes": int}


class StoredDocument(NamedTuple):
    """A row of the ``documents`` table. ``fingerprint`` maps each text column to a digest of its cell."""

    key: int
    id: str
    is_row_number: bool
    fingerprint: dict[str, str]


class AnnotationAction(NamedTuple):
    """A row of the ``actions`` table.

    Documents are identified by their store keys, which start at 1, and ``undoes`` is an action number. A field that
    ``action_type`` does not use is 0 or the empty string.
    """

    number: int
    time: str
    annotator: str
    action_type: str
    document: int
    other_document: int
    label: str
    new_label: str
    undoes: int


def is_label_store(source: object) -> TypeGuard[PathLike]:
    """Return whether ``source`` is the path of an SQLite database, which may still be corrupt or not a label store."""
    # Path.expanduser raises for a string such as "~text", which may be a column name.
    if not isinstance(source, str | os.PathLike) or not (path := Path(os.path.expanduser(source))).is_file():  # noqa: PTH111
        return False
    if path.suffix.lower() in STORE_SUFFIXES:
        return True
    # Only SQLite may open the file: closing any descriptor releases all of this process's POSIX locks on it.
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
            return bool(database.execute("PRAGMA application_id").fetchone()) and path.stat().st_size > 1
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT


class LabelStore:
    """A connection to a label store. Use it from one thread at a time; several processes may open the same file."""

    def __init__(self, path: PathLike, *, create: bool = False) -> None:
        self.name = str(path)
        self._path = path = Path(path).expanduser()
        if create:
            check_writable(path)
        elif not path.is_file():
            raise InputError(f"There is no label store {self.name}. Create one with topicweave label.")
        with self._translate_sqlite_errors():
            # Readers need "rw" too, to roll back the unfinished transaction of a killed writer.
            database_uri = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
            self._database = sqlite3.connect(
                database_uri, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            self._initialize_database(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Commit the writes of the ``with`` block durably when it ends, or roll them back if it raises."""
        with self._translate_sqlite_errors(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def read_documents(self, after: int = 0) -> list[StoredDocument]:
        """Return the documents whose key is greater than ``after``, in key order."""
        query = "SELECT document, id, is_row_number, fingerprint FROM documents WHERE document > ? ORDER BY 1"
        rows = self._fetch_rows(query, after)
        with suppress(ValueError, TypeError, RecursionError):
            documents = [StoredDocument(key, id, bool(flag), dict(json.loads(text))) for key, id, flag, text in rows]
            strings = [text for document in documents for text in (document.id, *document.fingerprint.values())]
            # An empty fingerprint would match any document.
            if all(document.fingerprint for document in documents) and all(isinstance(text, str) for text in strings):
                return documents
        raise self._make_corruption_error("a fingerprint cannot be read")

    def read_actions(self, after: int = 0) -> list[AnnotationAction]:
        """Return the actions whose number is greater than ``after``, in order."""
        query = f"SELECT {', '.join(_ACTION_COLUMN_TYPES)} FROM actions WHERE action > ? ORDER BY 1"
        return [self._parse_action(row) for row in self._fetch_rows(query, after)]

    def put_document(self, key: int | None, id: str, is_row_number: bool, fingerprint: dict[str, str]) -> None:
        """Insert a document if ``key`` is None, and otherwise replace the document with that key."""
        row = key, id, is_row_number, json.dumps(fingerprint)
        self._database.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?)", row)

    def add_action(self, annotator: str, action_type: str, *values: int | str) -> None:
        """Append an action. ``values`` correspond to ``COLUMNS_BY_ACTION_TYPE[action_type]``."""
        row = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), annotator, action_type, *values
        columns, placeholders = ", ".join(COLUMNS_BY_ACTION_TYPE[action_type]), ", ".join("?" * len(row))
        self._database.execute(f"INSERT INTO actions (time, annotator, kind, {columns}) VALUES ({placeholders})", row)

    def _parse_action(self, row: tuple[Any, ...]) -> AnnotationAction:
        cells = dict(zip(_ACTION_COLUMN_TYPES, row, strict=True))
        required = "time", "annotator", *COLUMNS_BY_ACTION_TYPE.get(cells["kind"], ())
        is_complete = all(isinstance(cells[name], _ACTION_COLUMN_TYPES[name]) for name in required)
        is_self_pair = cells["other"] is not None and cells["other"] == cells["document"]
        if cells["kind"] not in COLUMNS_BY_ACTION_TYPE or not is_complete or is_self_pair:
            raise self._make_corruption_error(f"action {cells['action']} is incomplete")
        return AnnotationAction._make(cells[name] or cell_type() for name, cell_type in _ACTION_COLUMN_TYPES.items())

    def _initialize_database(self, create: bool) -> None:
        """Create the schema in an empty file if ``create`` is true, then validate the format and the integrity."""
        for pragma in _PRAGMAS:
            self._fetch_rows(f"PRAGMA {pragma}")
        # SQLite reports no pages for a file of one byte too.
        if create and not self._read_pragma("page_count") and self._path.stat().st_size != 1:
            check_not_input(self._path)  # An empty text file may be one of the documents.
            with self.open_transaction():
                if not self._read_pragma("application_id"):  # Another process may have created it meanwhile.
                    for statement in _SCHEMA_STATEMENTS:
                        self._database.execute(statement)
                    self._database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    self._database.execute(f"PRAGMA user_version = {STORE_VERSION}")
        if self._read_pragma("application_id") != APPLICATION_ID:
            raise self._make_format_error()
        if (version := self._read_pragma("user_version")) > STORE_VERSION:
            raise InputError(
                f"The label store {self.name} has the newer format {version}, and this topicweave reads up to "
                f"format {STORE_VERSION}. Upgrade topicweave."
            )
        # Reject views and triggers, which would execute SQL from the file.
        query = "SELECT type FROM sqlite_master WHERE lower(tbl_name) IN ('documents', 'actions') AND type != 'index'"
        if self._fetch_rows(query) != [("table",)] * len(_SCHEMA_STATEMENTS):
            raise self._make_corruption_error("its tables were changed")
        # SQLite reads the missing end of a truncated last page as zeros, and reports no error.
        is_truncated = self._path.stat().st_size % self._read_pragma("page_size") > 0
        if is_truncated or self._read_pragma("quick_check") != "ok" or self._fetch_rows("PRAGMA foreign_key_check"):
            raise self._make_corruption_error("it fails SQLite's checks")

    def _read_pragma(self, name: str) -> Any:
        return self._fetch_rows(f"PRAGMA {name}")[0][0]

    def _fetch_rows(self, query: str, *parameters: int) -> list[tuple[Any, ...]]:
        with self._translate_sqlite_errors():
            return self._database.execute(query, parameters).fetchall()

    @contextmanager
    def _translate_sqlite_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise self._make_format_error() from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise self._make_corruption_error(" ".join(str(error).split())) from None
            raise InputError(f"Cannot use the label store {self.name}: {error}.") from None
        except UnicodeDecodeError:  # SQLite's error message quotes the corrupt bytes.
            raise self._make_corruption_error("its tables cannot be read") from None

    def _make_format_error(self) -> InputError:
        return InputError(f"{self.name} is not a label store that topicweave label wrote. Use another file.")

    def _make_corruption_error(self, cause: str) -> InputError:
        return InputError(f"The label store {self.name} is damaged: {cause}. Use a backup or an export of it.")
