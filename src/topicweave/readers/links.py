"""Reading links from an edge list, a matrix or a graph, and matching their ids to a corpus."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol, TypeGuard, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.ids import UNKNOWN_ROW, IdIndex
from topicweave.graph.links import Links
from topicweave.io.tables.cells import build_column
from topicweave.io.tables.table import CellRow, Table, count_matching_names, is_data_frame
from topicweave.readers.table_options import TableReadOptions
from topicweave.readers.tables.chunked import describe_shards, read_table_chunks
from topicweave.readers.tables.reader import read_table
from topicweave.readers.tables.shards import find_shards
from topicweave.utils.input_types import MatrixLike, TableSource
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import (
    InputError,
    WarningMessage,
    format_count,
    format_name_list,
    log_warning,
    report_progress,
)

ENDPOINT_COLUMN_PAIRS = (
    ("source", "target"),
    ("source id", "target id"),
    ("from", "to"),
    ("from id", "to id"),
    ("src", "dst"),
    ("citing", "cited"),
    ("document", "suggestion"),
)
_COLUMN_OPTIONS = "`source_column` and `target_column`"
_SAMPLE_ROWS = 1000
_BYTES_PER_LINK = 24  # two int32 endpoints, and their copies while the matrix is built


@runtime_checkable
class _Graph(Protocol):
    """The interface of a NetworkX graph."""

    nodes: object

    def edges(self) -> Iterable[tuple[object, object]]: ...


def read_links(
    source: TableSource | MatrixLike,
    corpus: Corpus,
    *,
    source_column: str | None = None,
    target_column: str | None = None,
    drop_unknown: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Links:
    """Read the links between the documents of a corpus.

    Parameters
    ----------
    source : path, data frame, list of id pairs, NetworkX graph or matrix
        A table has one link per row, with or without a header. A directory, a glob pattern or a list of paths names
        the shards of one table. The nodes of a graph are ids. A matrix has shape (n_documents, n_documents), in the
        order of the corpus. Weights are ignored.
    corpus : Corpus
        The documents that the ids refer to.
    source_column, target_column : str, optional
        The columns of the linked ids. By default they are detected.
    drop_unknown : bool, default False
        Whether to drop links with an id that is not in the corpus, with a warning, instead of raising an error.
    encoding, sheet : str, optional
        The text encoding and the workbook sheet. By default they are detected.

    Returns
    -------
    Links
        Duplicates are merged, self links are dropped and directions are preserved.

    Raises
    ------
    InputError
        If the source is unreadable, its columns are ambiguous, or an id is not in the corpus.
    """
    index = build_id_index(corpus)
    if _is_adjacency_matrix(source, len(corpus)):
        if source.shape[0] == source.shape[-1] != len(corpus):
            raise InputError(
                f"The matrix of links has shape {source.shape}, and the corpus has "
                f"{format_count(len(corpus), 'document')}. Expected one row and one column per document."
            )
        return Links.from_matrix(source, ids=corpus.ids)

    names = [*filter(None, (source_column, target_column)), *chain.from_iterable(ENDPOINT_COLUMN_PAIRS)]
    options = TableReadOptions(encoding, sheet, names, lambda row: _is_link_row(row, index, names), True)
    warnings: list[WarningMessage] = []
    chunks, source_name = _open_edge_list(source, options, warnings)
    first_chunk = next(chunks)
    choose_columns = partial(_choose_endpoint_columns, index=index, source=source_column, target=target_column)
    first_columns = choose_columns(first_chunk)
    endpoint_blocks, numbering_samples, first_unknown, n_links = [], [], None, 0
    for chunk in chain([first_chunk], chunks):
        report_progress("Reading links")
        columns = first_columns if chunk.name == first_chunk.name else choose_columns(chunk)
        ids = pl.concat(map(chunk.get_text_column, columns))
        endpoint_blocks.append(endpoints := index.find_rows(ids).reshape(2, -1))
        n_links += len(chunk)
        require_memory(_BYTES_PER_LINK * n_links, f"Holding {format_count(n_links, 'link')}", "Use fewer links.")
        numbering_samples.append(_sample_numbering_evidence(index, ids, endpoints.ravel() != UNKNOWN_ROW))
        if first_unknown is None and len(rows := np.flatnonzero((endpoints == UNKNOWN_ROW).any(axis=0))):
            row = int(rows[0])
            first_unknown = chunk, row, ids[row if endpoints[0, row] == UNKNOWN_ROW else len(chunk) + row]
    sources, targets = np.hstack(endpoint_blocks)
    del endpoint_blocks

    warnings += check_row_numbering(index, pl.concat(numbering_samples))
    if first_chunk.line_numbers is not None and first_chunk.has_header and not first_chunk.find_columns(*names):
        message = f"Took {format_name_list(first_columns)} in {first_chunk.name} as a header, since they are not ids."
        warnings.append(log_warning(message, "guessed_link_header"))
    if first_unknown is not None:
        (chunk, row, id), is_known = first_unknown, (sources != UNKNOWN_ROW) & (targets != UNKNOWN_ROW)
        warnings.append(handle_unknown_ids(chunk, index, "link", row, id, is_known, drop_unknown))
        sources, targets = sources[is_known], targets[is_known]
    return build_deduplicated_links(sources, targets, corpus, source_name, warnings)


def build_id_index(corpus: Corpus) -> IdIndex:
    if not isinstance(corpus, Corpus):
        raise InputError(f"`corpus` must be a Corpus from read_corpus, not a {type(corpus).__name__}.")
    return IdIndex(corpus.ids)


def handle_unknown_ids(
    table: Table, index: IdIndex, noun: str, row: int, id: str | None, is_known: NDArray[np.bool_], drop_unknown: bool
) -> WarningMessage:
    """Warn about the entries with unknown ids if ``drop_unknown`` is true and any is known, or else raise InputError.

    ``noun`` names an entry, such as "link". ``id`` is the first unknown id, and ``row`` is its row in ``table``.
    """
    problem = f"no document has the id {format_name_list([id])}" if id else f"the {noun} lacks an id"
    count, location = format_count(int((~is_known).sum()), noun), table.format_location(row)
    if not is_known.any():
        raise InputError(
            f"{location}: {problem}, and no other {noun} matches either. The documents have ids such as "
            f"{format_name_list(index.ids.head(3).to_list())}; `id` selects another column."
        )
    if not drop_unknown:
        raise InputError(f"{location}: {problem}. Drop the {count} like this with `drop_unknown=True`.")
    message = f"Dropped {count} with unknown ids from {table.name}. On {table.format_row_number(row)}, {problem}."
    return log_warning(message, "unknown_ids_dropped")


def check_row_numbering(index: IdIndex, ids: pl.Series, noun: str = "link") -> list[WarningMessage]:
    """Detect 1-based ``ids`` for a corpus whose ids are 0-based row numbers: raise if certain, and warn if possible."""
    if not index.has_row_number_ids or ids.is_in(_list_number_spellings(0)).any():
        return []
    n_documents = len(index.ids)
    if ids.is_in(_list_number_spellings(n_documents)).any():
        raise InputError(
            f"The documents' ids are row numbers from 0 to {n_documents - 1}, and the {noun}s seem to count from 1, as "
            f"they include {n_documents} and not 0. Name the id column that they refer to with `id`."
        )
    if (index.find_rows(ids) == UNKNOWN_ROW).all():
        return []
    message = f"The documents' ids are row numbers from 0. Check that the {noun}s do not count from 1."
    return [log_warning(message, "ambiguous_row_numbering")]


def _list_number_spellings(number: int) -> list[str]:
    return [str(number), f"{number}.0"]


def _sample_numbering_evidence(index: IdIndex, ids: pl.Series, is_known: NDArray[np.bool_]) -> pl.Series:
    """Return a few of ``ids`` for which :func:`check_row_numbering` gives the same result as for all of them."""
    extremes = ids.filter(ids.is_in(_list_number_spellings(0) + _list_number_spellings(len(index.ids)))).unique()
    return pl.Series([*extremes, *ids.gather(np.flatnonzero(is_known)[:1])], dtype=pl.String)


def build_deduplicated_links(
    sources: NDArray[np.int32], targets: NDArray[np.int32], corpus: Corpus, name: str, warnings: list[WarningMessage]
) -> Links:
    """Build the links, with one warning that counts the duplicates and self links in the source ``name``."""
    links = Links.from_edges(sources, targets, len(corpus), ids=corpus.ids, notices=warnings)
    n_self = int((sources == targets).sum())
    n_repeated = len(sources) - n_self - links.n_links
    changes = [f"merged {format_count(n_repeated, 'repeated or reversed link')}"] if n_repeated else []
    changes += [f"dropped {format_count(n_self, 'self link')}"] if n_self else []
    if changes:
        message = f"In {name}, {' and '.join(changes)}, leaving {format_count(links.n_links, 'link')}."
        links.notices += (log_warning(message, "links_deduplicated"),)
    return links


def _is_adjacency_matrix(source: object, n_documents: int) -> TypeGuard[np.ndarray | sparse.sparray]:
    """Return whether ``source`` is a sparse matrix, or a numeric array that is not a list of pairs or triples."""
    if not isinstance(source, np.ndarray) or source.dtype.kind not in "biuf" or source.ndim != 2:
        return sparse.issparse(source)
    return source.shape[1] > 3 or source.shape == (n_documents, n_documents)


def _open_edge_list(
    source: object, options: TableReadOptions, warnings: list[WarningMessage]
) -> tuple[Iterator[Table], str]:
    """Return the chunks of the edge list, and its name for messages."""
    paths = find_shards(source) or ([Path(source).expanduser()] if isinstance(source, str | os.PathLike) else [])
    if paths:
        return read_table_chunks(paths, options, warnings), describe_shards(paths)
    table = read_table(source) if is_data_frame(source) else _build_table_from_pairs(source)
    return iter([table]), table.name


def _is_link_row(row: CellRow, index: IdIndex, names: list[str]) -> bool:
    """Return whether ``row`` is a link, and not a header or a comment."""
    cells = [cell for cell in row if cell]
    if len(cells) < 2:
        return False
    if cells[0] in index and cells[1] in index:
        return True
    if cells[0].startswith(("#", "%")) or count_matching_names(cells, names):
        return False
    return any(cell in index for cell in cells[:2]) or all(cell.isdigit() for cell in cells[:2])


def _build_table_from_pairs(source: object) -> Table:
    name = "the list"
    if isinstance(source, _Graph):
        source, name = source.edges(), "the graph"
    elif isinstance(source, Mapping) or not isinstance(source, Iterable):
        expected = "a file, a data frame, id pairs, a graph or a sparse matrix"
        raise InputError(f"The links must be {expected}, not a {type(source).__name__}.")
    pairs = source.tolist() if isinstance(source, np.ndarray) else list(source)
    if pairs and isinstance(pairs[0], Mapping):
        return read_table(pairs)
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) not in (2, 3):
            raise InputError(f"Link {number} of the list is {format_name_list([str(pair)])}, and not a pair of ids.")
    sources, targets = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    frame = pl.DataFrame([build_column("source", sources), build_column("target", targets)])
    return Table(frame, name, row_unit="link")


def _choose_endpoint_columns(table: Table, index: IdIndex, source: str | None, target: str | None) -> list[str]:
    """Return the source and target columns: as requested, else by conventional names, else by their cells."""
    requested = [table.resolve_column(name, _COLUMN_OPTIONS) if name else None for name in (source, target)]
    candidates = [name for name in table.frame.columns if name not in requested]
    n_missing = requested.count(None)
    for pair in ENDPOINT_COLUMN_PAIRS:
        matches = [[column] if column else table.find_columns(pair[side]) for side, column in enumerate(requested)]
        if all(len(names) == 1 for names in matches) and matches[0] != matches[1]:
            return [names[0] for names in matches]
    if len(candidates) > n_missing:
        excluded_names = table.index_column, *table.find_columns("weight")
        candidates = [name for name in candidates if name not in excluded_names]
    if not table.has_header:
        candidates = candidates[:n_missing]
    elif len(candidates) > n_missing:
        sample = table.frame.head(_SAMPLE_ROWS)
        candidates = [name for name in candidates if (index.find_rows(sample[name]) != UNKNOWN_ROW).any()]
    if len(candidates) != n_missing or (requested[0] and requested[0] == requested[1]):
        raise InputError(
            f"Cannot tell which two columns of {table.name} hold the linked ids. {table.describe_columns()} "
            f"Rename them to source and target, or name them with {_COLUMN_OPTIONS}."
        )
    return [column or candidates.pop(0) for column in requested]
