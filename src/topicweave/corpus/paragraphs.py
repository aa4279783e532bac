"""Splitting of documents into paragraphs."""

import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.metadata.clusters import SOURCE_DOCUMENT_COLUMN
from topicweave.utils.messages import InputError, log_warning

_LINE_END_PATTERN = r"\r\n?|[\x85\u2028]"
_BLANK_LINE_PATTERN = r"\n[^\S\n]*\n|[\f\u2029]"


def split_paragraphs(corpus: Corpus) -> Corpus:
    """Split each text into paragraphs, which become the documents of a new corpus.

    Blank lines separate paragraphs. If no text has a blank line, line breaks do. An empty text gives one empty
    paragraph.

    Parameters
    ----------
    corpus : Corpus
        A corpus of texts.

    Returns
    -------
    Corpus
        The paragraphs of document ``ID`` have the ids ``ID#1``, ``ID#2`` and so on. Each has its document's
        metadata, and ``ID`` in the column ``paragraph_of``.
    """
    if corpus.texts is None:
        raise InputError("`paragraphs` need texts, but these documents are counts.")
    texts, warnings = corpus.texts.str.replace_all(_LINE_END_PATTERN, "\n").str.strip_chars(), list(corpus.notices)
    if texts.str.contains(_BLANK_LINE_PATTERN).any():
        split_texts = texts.str.replace_all(_BLANK_LINE_PATTERN, "\f").str.split("\f")
    else:
        split_texts = texts.str.split("\n")
        warnings.append(log_warning("No text has a blank line, so each line is a paragraph.", "lines_as_paragraphs"))
    stripped = pl.element().str.strip_chars()
    source_ids = pl.Series(SOURCE_DOCUMENT_COLUMN, corpus.ids, pl.String)
    paragraphs = (
        pl.DataFrame([split_texts.list.eval(stripped.filter(stripped != "")).alias("text"), source_ids])
        .with_row_index("row")
        .explode("text", empty_as_null=True)
        .with_columns(id=pl.format("{}#{}", SOURCE_DOCUMENT_COLUMN, pl.int_range(1, pl.len() + 1).over("row")))
    )
    # Otherwise every paragraph would have a copy of its document's text.
    dropped_columns = corpus.text_columns if len(corpus.text_columns) == 1 else ()
    metadata = corpus.metadata.drop(*dropped_columns, SOURCE_DOCUMENT_COLUMN, strict=False)
    return Corpus.from_texts(
        paragraphs["text"],
        ids=paragraphs["id"],
        metadata=pl.DataFrame([source_ids, *metadata])[paragraphs["row"]],
        tokenizer=corpus.tokenizer,
        text_columns=corpus.text_columns,
        id_column=corpus.id_column,
        notices=warnings,
    )
