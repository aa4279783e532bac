"""Export of a network as an edge list or as GraphML, block by block."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.corpus.corpus import validate_metadata
from topicweave.graph.graphml import write_graphml
from topicweave.graph.labels.links import LabelLinks
from topicweave.graph.links import EdgeLinks, Links
from topicweave.io.atomic import open_atomic
from topicweave.io.disk_arrays import partition_csr_rows
from topicweave.io.files import PathLike
from topicweave.io.tables.output import StreamedTable, write_table
from topicweave.utils.messages import report_progress

_ROWS_PER_BLOCK = 1 << 17


def write_network(links: Links, path: PathLike, *, metadata: pl.DataFrame | None = None) -> None:
    """Write a network to a file, one block of links at a time.

    Links keep the direction in which they were read, so a mutual pair is two edges. A network from labels is
    undirected, and has each pair once.

    Parameters
    ----------
    links : Links
        The network.
    path : path
        A name that ends in ``.graphml`` gives GraphML. Any format of :func:`write_table` gives an edge list with the
        columns ``source`` and ``target``. A network from labels adds ``annotators``, the number of annotators who
        gave both documents the same label.
    metadata : polars.DataFrame, optional
        Columns to include for each document, such as ``corpus.metadata.select("title")``.
    """
    if not is_graphml(path):
        write_table(build_edge_table(links, metadata), path)
        return
    nodes = validate_metadata(metadata, len(links))
    if links.labels is not None:
        labels_by_row = links.labels.group_by("row").agg(pl.col("label").unique().sort())
        rows = pl.DataFrame({"row": np.arange(len(links), dtype=np.int32)})
        labels = rows.join(labels_by_row, on="row", how="left", maintain_order="left")["label"].alias("labels")
        nodes = pl.DataFrame([labels, *nodes.rename({"labels": "labels_kept"}, strict=False)])
    with open_atomic(path) as stream:
        edges = _build_edge_index_table(links)
        write_graphml(stream, _get_node_ids(links), nodes, edges, is_directed=isinstance(links, EdgeLinks))


def is_graphml(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".graphml"


def build_edge_table(links: Links, metadata: pl.DataFrame | None = None) -> StreamedTable:
    """Return the edge list with document ids, and the ``metadata`` of both endpoints."""
    ids, nodes = _get_node_ids(links), validate_metadata(metadata, len(links))

    def attach_ids_and_metadata(pairs: pl.DataFrame) -> pl.DataFrame:
        endpoints = pairs["source"], pairs["target"]
        return pairs.with_columns(
            *(ids.gather(rows).alias(rows.name) for rows in endpoints),
            *(column.gather(rows).alias(f"{rows.name}_{column.name}") for column in nodes for rows in endpoints),
        )

    pairs = _build_edge_index_table(links)
    frames = map(attach_ids_and_metadata, pairs.frames)
    return StreamedTable(attach_ids_and_metadata(pairs.empty_frame), pairs.height, frames)


def _build_edge_index_table(links: Links) -> StreamedTable:
    """Return the edge list with row indices as ``source`` and ``target``."""
    if isinstance(links, EdgeLinks):
        edge_count, edge_blocks = links.directed.nnz, _iter_directed_edges(links)
    else:
        edge_count, edge_blocks = links.n_links, links.edge_blocks()
    names = ["source", "target", *(["annotators"] if isinstance(links, LabelLinks) else [])]
    schema = dict.fromkeys(names, pl.Int32)

    def iter_frames() -> Iterator[pl.DataFrame]:
        n_written = 0
        for endpoints in edge_blocks:
            report_progress("Writing links", n_written, edge_count)
            counts = [links.count_annotators(*endpoints)] if isinstance(links, LabelLinks) else []
            yield from pl.DataFrame([*endpoints, *counts], schema, orient="col").iter_slices(_ROWS_PER_BLOCK)
            n_written += len(endpoints[0])

    return StreamedTable(pl.DataFrame(schema=schema), edge_count, iter_frames())


def _iter_directed_edges(links: EdgeLinks) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
    """Yield blocks of source and target indices, sorted by source and then by target."""
    for start, stop in partition_csr_rows(links.directed.indptr, _ROWS_PER_BLOCK):
        edges = links.directed[start:stop].sorted_indices().tocoo()
        yield edges.row + start, edges.col


def _get_node_ids(links: Links) -> pl.Series:
    return pl.Series(range(len(links)) if links.ids is None else links.ids).cast(pl.String)
