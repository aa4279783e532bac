"""Options for reading documents and for tokenizing them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import topicweave as tw
from topicweave.cli.option_names import get_option_name
from topicweave.cli.options.common import get_explicit_options, make_option
from topicweave.io.file_access import record_output
from topicweave.io.file_types import FileType
from topicweave.utils.messages import InputError, report_progress
lazy from topicweave.io.files import read_file
lazy from topicweave.readers.tables.chunked import is_file_larger_than

# This is lower than the library's threshold, because only Python callers can depend on an in-memory matrix.
MAX_IN_MEMORY_FILE_BYTES = 128 * 10**6


@dataclass(frozen=True)
class ReaderOptions:
    """The arguments of ``read_corpus`` that describe the input file."""

    HEADING = "Reading documents"

    text: Annotated[list[str] | None, make_option("NAME", "The text column. Repeat it to join several.")] = None
    id: Annotated[str | None, make_option("NAME", "The id column.")] = None
    encoding: Annotated[str | None, make_option("NAME", "The encoding of text files, such as cp1252.")] = None
    sheet: Annotated[str | None, make_option("NAME", "The worksheet that contains the documents.")] = None
    vocabulary: Annotated[Path | None, make_option("FILE", "The words of an LDA-C file, one per line.")] = None
    documents: Annotated[Path | None, make_option("FILE", "A table of ids and metadata for an LDA-C file.")] = None
    paragraphs: Annotated[bool, Option("--paragraphs", help="Treat each paragraph as a document.")] = False
    stream: Annotated[
        bool | None, Option("--stream/--no-stream", help="Keep texts and counts on disk.  [default: for large tables]")
    ] = None

    def read_corpus(self, source: Path | list[Path], **arguments: Any) -> tw.Corpus:
        report_progress("Reading documents")
        source, options = unwrap_single_path(source), vars(self) | arguments
        if self.stream is None and isinstance(source, Path) and is_file_larger_than(source, MAX_IN_MEMORY_FILE_BYTES):
            options["stream"] = True
        return tw.read_corpus(source, **options)


@dataclass(frozen=True)
class TokenizerOptions:
    """The arguments of ``read_corpus`` that control tokenization and vocabulary pruning."""

    HEADING = "Tokenization"

    language: Annotated[str, make_option("NAME", "The language of the stop list and stemmer, or none.")] = "auto"
    stop_words: Annotated[Path | None, make_option("FILE", "Additional stop words, one per line.")] = None
    stem: Annotated[bool, Option("--stem", help="Merge words that have the same stem.")] = False
    phrases: Annotated[bool, Option("--phrases", help="Learn phrases, such as social_security.")] = False
    min_df: Annotated[str | None, make_option("N", "Minimum document frequency, such as 5 or 0.01.")] = None
    max_df: Annotated[str | None, make_option("N", "Maximum document frequency, such as 500 or 0.5.")] = None
    max_words: Annotated[int | None, make_option("N", "Keep only the N most frequent words.")] = None
    min_length: Annotated[int, make_option("N", "The minimum word length in characters.")] = 2
    blocks: Annotated[Path | None, make_option("DIRECTORY", "Stream, and cache the counts here for later fits.")] = None

    def get_overrides(self, encoding: str | None) -> dict[str, object]:
        """Return the options that were set, as arguments of ``read_corpus``."""
        settings = get_explicit_options(self)
        for name, text in (("min_df", self.min_df), ("max_df", self.max_df)):
            if text is not None:
                settings[name] = _parse_count_or_fraction(name, text)
        if self.blocks is not None:
            record_output(self.blocks, FileType.BLOCKS)
        if self.stop_words is not None:
            settings["stop_words"] = read_file(self.stop_words, encoding).text.splitlines()
        return settings


def unwrap_single_path(source: Path | list[Path]) -> Path | list[Path]:
    return source[0] if isinstance(source, list) and len(source) == 1 else source


def _parse_count_or_fraction(name: str, text: str) -> int | float:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        raise InputError(f"{get_option_name(name)} must be a document count or a fraction, not {text!r}.") from None
