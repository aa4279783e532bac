"""``read_corpus``, which selects a reader from the type of its source."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from topicweave.corpus.bag_of_words import detect_bag_format, get_gensim_vocabulary
from topicweave.corpus.corpus import Corpus
from topicweave.corpus.paragraphs import split_paragraphs
from topicweave.io.files import InputFile, PathLike, get_format_suffix, read_file
from topicweave.io.tables.table import Table, count_matching_names, is_data_frame, is_pandas
from topicweave.readers.count_corpus import attach_document_table, read_bag_corpus, read_ldac_corpus, read_matrix_corpus
from topicweave.readers.formats.delimited import SEPARATORS
from topicweave.readers.formats.ldac import find_ldac_file, is_ldac
from topicweave.readers.formats.text_directory import TEXT_SUFFIXES, read_text_directory, read_text_file
from topicweave.readers.options import CorpusReadOptions, reject_inapplicable_options
from topicweave.readers.table_corpus import read_sharded_corpus, read_table_corpus
from topicweave.readers.tables.shards import SHARD_SUFFIXES, find_shards
from topicweave.text.tokenizer import Tokenizer
from topicweave.utils.input_types import MatrixLike, TableSource
from topicweave.utils.messages import InputError


def read_corpus(
    source: TableSource | MatrixLike,
    *,
    text: str | Sequence[str] | None = None,
    id: str | None = None,
    encoding: str | None = None,
    vocabulary: PathLike | Iterable[object] | None = None,
    documents: TableSource | None = None,
    sheet: str | None = None,
    prefer_text: Sequence[str] = (),
    prefer_id: str | None = None,
    not_text: str | Sequence[str] = (),
    paragraphs: bool = False,
    stream: bool | None = None,
    blocks: PathLike | None = None,
    tokenizer: Tokenizer | None = None,
    **tokenizer_settings: Any,
) -> Corpus:
    """Read documents from files or from in-memory objects.

    Parameters
    ----------
    source : path, data frame, list of texts, count matrix, gensim corpus or lists of tokens
        A path names a table (CSV, TSV, JSON Lines, Parquet or xlsx, optionally compressed), a text file, a directory
        of text files, or an LDA-C file or its directory. A directory of tables, a glob pattern such as
        ``"parts/*.parquet"`` or a list of paths names the shards of one table.
    text : str or list of str, optional
        The text column, or several columns to join. By default it is detected.
    id : str, optional
        The id column. By default it is detected, and without one the ids are row numbers from 0.
    encoding, sheet : str, optional
        The text encoding and the workbook sheet. By default they are detected.
    vocabulary : path, list of str, gensim Dictionary or mapping, optional
        The word for each column of precomputed counts. The default is ``vocab.txt`` next to an LDA-C file.
    documents : path or data frame, optional
        Ids and metadata for counts or a list of texts, with one row per document in the same order. The default is
        a table named ``documents`` next to an LDA-C file.
    prefer_text : list of str, optional
        Text columns to use if ``text`` is None and the table has them, such as those that a model was fitted on.
    prefer_id : str, optional
        The id column to use if ``id`` is None and the table has it.
    not_text : str or list of str, optional
        Columns to exclude from the detection of the text column, such as label columns.
    paragraphs : bool, default False
        Whether to split the texts so that each paragraph is a document.
    stream : bool, optional
        Whether the texts and counts of a table stay on disk. The default is True for shards with over 16 MB of text,
        and False for a single file.
    blocks : path, optional
        A directory that caches the counts for the same texts and settings. Implies ``stream=True``.
    tokenizer : Tokenizer, optional
        The tokenizer that converts the texts to counts.
    **tokenizer_settings
        Parameters of :class:`Tokenizer`, such as ``language`` or ``min_df``, which override those of ``tokenizer``.

    Returns
    -------
    Corpus
        The remaining columns of a table are its ``metadata``.

    Raises
    ------
    InputError
        If the source is unreadable or ambiguous, an id is empty or duplicated, or an option does not apply to it.
    """
    if tokenizer_settings:
        tokenizer = dataclasses.replace(tokenizer or Tokenizer(), **tokenizer_settings)
    if blocks is not None:
        if stream is False or paragraphs:
            raise InputError(f"`blocks` conflicts with `{'paragraphs=True' if paragraphs else 'stream=False'}`.")
        stream, blocks = True, Path(blocks).expanduser().absolute()
    text, prefer_text, not_text = map(_to_name_tuple, (text, prefer_text, not_text), strict=False)
    options = CorpusReadOptions(
        text, id, encoding, vocabulary, documents, sheet, prefer_text, prefer_id, not_text, stream, blocks, tokenizer
    )
    corpus = _read_source(options, source)
    return split_paragraphs(corpus) if paragraphs else corpus


def _read_source(options: CorpusReadOptions, source: Any) -> Corpus:
    if isinstance(source, str | os.PathLike):
        return _read_path(options, Path(source).expanduser())
    if shards := find_shards(source):
        return read_sharded_corpus(options, shards)
    reject_inapplicable_options("documents in memory", blocks=options.blocks)
    if sparse.issparse(source) or (isinstance(source, np.ndarray) and source.ndim == 2):
        return read_matrix_corpus(options, source)
    if is_pandas(source, "Series") and options.documents is None and detect_bag_format(source)[0] is None:
        source = source.to_frame("text")
    if is_data_frame(source):
        return read_table_corpus(options, source)
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        expected = "a path, a data frame, a list of texts or a count matrix"
        raise InputError(f"The documents must be {expected}, not a {type(source).__name__}.")
    bag_format, documents = detect_bag_format(source)
    if bag_format is not None:
        return read_bag_corpus(options, documents, get_gensim_vocabulary(source))
    values = list(documents)
    if values and isinstance(values[0], Mapping):
        return read_table_corpus(options, values)
    reject_inapplicable_options("a list of texts", text=options.text, vocabulary=options.vocabulary)
    return attach_document_table(Corpus.from_texts(values, tokenizer=options.tokenizer), options, options.documents)


def _read_path(options: CorpusReadOptions, path: Path) -> Corpus:
    """Read LDA-C counts, shards or plain text files, and otherwise a table in one of ``formats.registry``."""
    if path.is_dir() and (counts_path := find_ldac_file(path)):
        path = counts_path
    elif shards := find_shards(path):
        return read_sharded_corpus(options, shards)
    elif path.is_dir():
        return _build_text_file_corpus(options, read_text_directory(path, options.encoding))
    if options.stream and get_format_suffix(path) in (*SHARD_SUFFIXES, ".json"):
        return read_sharded_corpus(options, [path])
    reject_inapplicable_options("a file that is not CSV, TSV, JSON Lines or Parquet", blocks=options.blocks)
    file = read_file(path, options.encoding)
    if is_ldac(file):
        return read_ldac_corpus(options, file)
    if file.suffix in TEXT_SUFFIXES and not options.text and not _has_table_header(options, file):
        return _build_text_file_corpus(options, read_text_file(file))
    return read_table_corpus(options, file)


def _build_text_file_corpus(options: CorpusReadOptions, table: Table) -> Corpus:
    reject_inapplicable_options("text files", blocks=options.blocks, text=options.text, id=options.id)
    reject_inapplicable_options("text files", vocabulary=options.vocabulary, documents=options.documents)
    ids, texts = table.frame["id"], table.frame["text"]
    return Corpus.from_texts(texts, ids=ids, tokenizer=options.tokenizer, notices=table.warnings)


def _has_table_header(options: CorpusReadOptions, file: InputFile) -> bool:
    """Return whether a text file starts with a header row, as in a spreadsheet's tab-delimited export."""
    for line in file.text[:10_000].split("\n")[:5]:
        cells = [cell.strip('" ') for cell in re.split(f"[{SEPARATORS}]", line) if cell.strip()]
        n_matches = count_matching_names(cells, options.expected_columns)
        if n_matches >= 2 or (n_matches and len(cells) > 1 and all(" " not in cell for cell in cells)):
            return True
    return False


def _to_name_tuple(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
