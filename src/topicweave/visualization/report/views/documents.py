"""The page's list of documents: their ids, titles, topics, metadata and contents."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.utils.ranking import select_top_k
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.formatting import JsonObject, round_for_json, truncate_cells
from topicweave.visualization.report.views.texts import build_document_contents

MAX_TITLE_LENGTH, MAX_CELL_LENGTH = 200, 100
MAX_TOPICS_PER_DOCUMENT, MIN_TOPIC_PROPORTION = 6, 0.03
# The text budget of a sampled document. A referenced document gets a quarter of it, and a small corpus gets the
# total budget of MIN_BUDGET_DOCUMENTS documents.
BYTES_PER_DOCUMENT, MIN_BUDGET_DOCUMENTS = 1250, 2000


def build_document_entries(
    context: ReportContext, rows: NDArray[np.intp], referenced_rows: NDArray[np.intp]
) -> tuple[list[JsonObject], list[str]]:
    """Return the entries of ``rows`` followed by those of ``referenced_rows``, and the column names of ``cells``."""
    columns = _collect_metadata_cells(context, rows)
    entries = _build_entries(context, rows, columns, len(rows))
    if len(referenced_rows):
        entries += _build_entries(context, referenced_rows, {}, len(referenced_rows) // 4)
    return entries, list(columns)


def _build_entries(
    context: ReportContext, rows: NDArray[np.intp], columns: dict[str, list[str]], budget_documents: int
) -> list[JsonObject]:
    corpus, titles = context.model._corpus, [""] * len(rows)
    if context.columns.title is not None:
        titles = truncate_cells(corpus.metadata[context.columns.title].gather(rows), MAX_TITLE_LENGTH)
    budget = BYTES_PER_DOCUMENT * max(budget_documents, MIN_BUDGET_DOCUMENTS)
    metadata_bytes = sum(len("".join(cells).encode()) for cells in [titles, *columns.values()])
    contents = build_document_contents(context, rows, max(budget - metadata_bytes, budget // 3))
    fields = corpus.ids.gather(rows), titles, _select_top_topics(context, rows), contents, *columns.values()
    return [
        {"id": document_id, "title": title, "topics": topics, "cells": cells} | content
        for document_id, title, topics, content, *cells in zip(*fields, strict=True)
    ]


def _select_top_topics(context: ReportContext, rows: NDArray[np.intp]) -> list[list[tuple[int, float]]]:
    """Return each row's (topic, proportion) pairs, largest first. An empty document has only the prior, so none."""
    proportions = context.compute_proportions(rows)
    topics = select_top_k(np.abs(proportions), min(MAX_TOPICS_PER_DOCUMENT, proportions.shape[1]))
    values = np.take_along_axis(proportions, topics, axis=1).astype(np.float64).round(2)
    is_listed = (np.abs(values) >= MIN_TOPIC_PROPORTION) | (np.arange(topics.shape[1]) == 0)
    counts = is_listed.sum(axis=1) * (context.model._corpus.lengths[rows] > 0)
    return [
        list(zip(row_topics, row_values, strict=True))[:count]
        for row_topics, row_values, count in zip(topics.tolist(), round_for_json(values), counts, strict=True)
    ]


def _collect_metadata_cells(context: ReportContext, rows: NDArray[np.intp]) -> dict[str, list[str]]:
    metadata = context.model.metadata_
    columns = {name: truncate_cells(metadata[name].gather(rows), MAX_CELL_LENGTH) for name in context.columns.cells}
    if context.columns.has_labels and (labels := context.model._state[TrainingLinks].labels) is not None:
        labels = labels.group_by("row").agg(pl.col("label").unique().sort())
        labels = pl.DataFrame({"row": rows.astype(np.int32)}).join(labels, "row", "left", maintain_order="left")
        if (cells := truncate_cells(labels["label"], MAX_CELL_LENGTH)) not in columns.values():
            columns["linking labels"] = cells
    return columns
