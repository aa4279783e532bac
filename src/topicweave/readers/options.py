"""The options of ``read_corpus``, which it passes to the reader of each type of source."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from topicweave.io.files import PathLike
from topicweave.io.tables.table import Table
from topicweave.readers.tables.columns import KNOWN_COLUMN_NAMES
from topicweave.readers.tables.reader import read_table
from topicweave.text.tokenizer import Tokenizer
from topicweave.utils.messages import InputError


@dataclass(frozen=True)
class CorpusReadOptions:
    """The normalized keyword arguments of :func:`read_corpus`, in the order of its signature."""

    text: Sequence[str]
    id: str | None
    encoding: str | None
    vocabulary: PathLike | Iterable[object] | None
    documents: object
    sheet: str | None
    prefer_text: Sequence[str]
    prefer_id: str | None
    not_text: Sequence[str]
    stream: bool | None
    blocks: Path | None
    tokenizer: Tokenizer | None

    @property
    def expected_columns(self) -> list[str]:
        """The column names that distinguish the header from title rows."""
        requested = (*self.text, self.id, *self.prefer_text, self.prefer_id)
        return [*KNOWN_COLUMN_NAMES, *(name for name in requested if name)]

    def read_table(self, source: object) -> Table:
        return read_table(source, encoding=self.encoding, sheet=self.sheet, expected=self.expected_columns)


def reject_inapplicable_options(source_type: str, **options: object) -> None:
    """Raise InputError if any of ``options`` is set, that is, neither None nor an empty tuple."""
    for name, value in options.items():
        if value is not None and not (isinstance(value, tuple) and not value):
            raise InputError(f"`{name}` does not apply to {source_type}. Omit it.")
