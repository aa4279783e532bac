"""Building a corpus from precomputed counts: a matrix, an LDA-C file or bag-of-words lists."""

import os
from collections.abc import Iterable
from typing import Any

from topicweave.corpus.bag_of_words import to_word_list
from topicweave.corpus.corpus import Corpus, validate_metadata
from topicweave.io.files import InputFile, PathLike, read_file, warn_guessed_encodings
from topicweave.readers.formats.ldac import find_sibling_file, read_ldac_counts, read_vocabulary
from topicweave.readers.options import CorpusReadOptions, reject_inapplicable_options
from topicweave.readers.tables.columns import choose_id_column, read_unique_ids
from topicweave.text.tokenizer import Tokenizer
from topicweave.utils.input_types import MatrixLike
from topicweave.utils.messages import InputError, WarningMessage, format_count, log_warning


def read_ldac_corpus(options: CorpusReadOptions, file: InputFile) -> Corpus:
    """Read LDA-C counts. The vocabulary and the table of documents default to files in the same directory."""
    vocabulary = find_sibling_file(file.path, "vocab.txt*") if options.vocabulary is None else options.vocabulary
    if vocabulary is None:
        raise InputError(f"{file.name} holds LDA-C counts, and its directory has no vocab.txt. Specify `vocabulary`.")
    documents = find_sibling_file(file.path, "documents.*") if options.documents is None else options.documents
    words, warnings = _read_count_vocabulary(options, vocabulary)
    corpus = Corpus.from_counts(read_ldac_counts(file, len(words or ())), vocabulary=words, notices=warnings)
    return attach_document_table(corpus, options, documents)


def read_matrix_corpus(options: CorpusReadOptions, counts: MatrixLike) -> Corpus:
    words, warnings = _read_count_vocabulary(options, options.vocabulary)
    corpus = Corpus.from_counts(counts, vocabulary=words, notices=warnings)
    return attach_document_table(corpus, options, options.documents)


def read_bag_corpus(options: CorpusReadOptions, bags: Iterable[Any], vocabulary: Iterable[object] | None) -> Corpus:
    """Read lists of tokens or of (word id, count) pairs. ``options.vocabulary`` overrides ``vocabulary``."""
    words, warnings = _read_count_vocabulary(options, vocabulary if options.vocabulary is None else options.vocabulary)
    corpus = Corpus.from_lists(bags, vocabulary=words)
    corpus.notices = tuple(warnings)
    return attach_document_table(corpus, options, options.documents)


def attach_document_table(corpus: Corpus, options: CorpusReadOptions, documents: object) -> Corpus:
    """Set the ids and metadata of a new ``corpus`` from ``documents``, a table with one row per document or None."""
    if documents is None:
        reject_inapplicable_options("documents without a table", id=options.id)
        return corpus
    table = options.read_table(documents)
    if len(table) != len(corpus):
        raise InputError(
            f"Found {format_count(len(table), 'row')} in {table.name} for {format_count(len(corpus), 'document')}. "
            "Expected a header and one row per document, in the same order."
        )
    if id_column := choose_id_column(table, options.id, options.prefer_id):
        corpus.ids = read_unique_ids(table, id_column)
    corpus.metadata = validate_metadata(table.to_typed_frame(exclude=[id_column]), len(corpus))
    corpus.notices += table.warnings
    return corpus


def _read_count_vocabulary(
    options: CorpusReadOptions, vocabulary: PathLike | Iterable[object] | None
) -> tuple[list[str] | None, list[WarningMessage]]:
    """Load ``vocabulary``, and check that no option for texts is set."""
    reject_inapplicable_options("counts", text=options.text)
    words, warnings = None, []
    if isinstance(vocabulary, str | os.PathLike):
        file = read_file(vocabulary, options.encoding)
        words, warnings = read_vocabulary(file), warn_guessed_encodings(file)
    elif vocabulary is not None:
        words = to_word_list(vocabulary)
    if options.tokenizer not in (None, Tokenizer()):
        message = "The documents are counts already, so the tokenizer settings have no effect."
        warnings.append(log_warning(message, "tokenizer_ignored"))
    return words, warnings
