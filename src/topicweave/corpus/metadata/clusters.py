"""Clusters of documents that are not independent of each other, such as the paragraphs of one text."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy from scipy import sparse
lazy from scipy.sparse.csgraph import connected_components

from topicweave.io.tables.cells import cast_to_text
from topicweave.text.label_normalization import merge_spellings

#: The metadata column in which ``split_paragraphs`` records the id of each paragraph's source document.
SOURCE_DOCUMENT_COLUMN = "paragraph_of"


def compute_cluster_indices(
    metadata: pl.DataFrame, document_count: int, cluster_values: pl.Series | None = None
) -> NDArray[np.intp]:
    """Return each document's cluster index, counted from 0.

    Documents share a cluster if they have the same value in ``cluster_values``, or are paragraphs of one
    source document. A document to which neither applies is a singleton cluster.
    """
    columns = [] if cluster_values is None else [merge_spellings(cast_to_text(cluster_values), "cluster")[0]]
    if SOURCE_DOCUMENT_COLUMN in metadata.columns:
        columns.append(cast_to_text(metadata[SOURCE_DOCUMENT_COLUMN]))
    if not columns:
        return np.arange(document_count)
    # An edge joins each document to the first one that has the same value.
    first_row = pl.when(pl.col("value").is_null()).then("row").otherwise(pl.min("row").over("value"))
    frames = (column.to_frame("value").with_row_index("row") for column in columns)
    targets = np.concatenate([frame.select(first_row).to_series() for frame in frames])
    sources = np.tile(np.arange(document_count), len(columns))
    graph = sparse.coo_array((np.ones(len(sources)), (sources, targets)), (document_count, document_count))
    return connected_components(graph, directed=False)[1].astype(np.intp)
