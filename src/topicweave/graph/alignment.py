"""Validation of the ``links`` argument of estimators, and its alignment to the documents."""

import copy
from collections.abc import Iterable, Mapping
from typing import TypeGuard

import numpy as np
from scipy import sparse

from topicweave.corpus.corpus import Corpus
from topicweave.graph.links import Links, LinksLike, QueryLinksLike
from topicweave.text.counts import to_count_matrix
from topicweave.utils.input_types import SparseMatrix
from topicweave.utils.messages import InputError, format_count


def reject_links_as_y(y: object, links: object) -> None:
    """Raise ``InputError`` if a square matrix was passed positionally, where scikit-learn expects ``y``."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if links is None and len(shape) == 2 and shape[0] == shape[1]:
        raise InputError("Pass the links by name: fit(X, links=links).")


def build_query_link_matrix(links: QueryLinksLike, row_of_id: Mapping[str, int]) -> sparse.csr_array:
    """Return a 0/1 matrix of shape (n_queries, n_training_documents), from a matrix or from lists of training ids."""
    matrix: SparseMatrix = links if getattr(links, "ndim", 1) != 1 else _convert_id_lists(links, row_of_id)
    if matrix.ndim != 2 or matrix.shape[1] != len(row_of_id):
        raise InputError(
            f"The links have the shape {matrix.shape}, but need a column for each of the "
            f"{format_count(len(row_of_id), 'training document')}."
        )
    return to_count_matrix(to_count_matrix(matrix) > 0)


def _convert_id_lists(links: object, row_of_id: Mapping[str, int]) -> sparse.lil_array:
    id_lists = list(links) if is_id_collection(links) else [links]
    matrix = sparse.lil_array((len(id_lists), len(row_of_id)))
    for row, ids in enumerate(id_lists):
        if not is_id_collection(ids):
            raise InputError('Expected a list of ids for each new document, as in [["id-1", "id-2"]].')
        for document_id in map(str, ids):
            if document_id not in row_of_id:
                raise InputError(f"New document {row} links to {document_id!r}, which is not a training document.")
            matrix[row, row_of_id[document_id]] = 1
    return matrix


def is_id_collection(value: object) -> TypeGuard[Iterable[object]]:
    return np.iterable(value) and not isinstance(value, str | Links)


def align_links_to_corpus(corpus: Corpus, links: LinksLike | None, by_id: bool) -> tuple[Corpus, Links]:
    """Return ``corpus`` and ``links`` in the same order.

    Without ``by_id``, a corpus that has no id column is matched by position, and takes the ids of the links.
    """
    if links is None:
        links = Links.from_edges([], [], len(corpus))
    elif not isinstance(links, Links):
        links = Links.from_matrix(links)
    if len(links) != len(corpus):
        raise InputError(
            f"The links have the shape {links.shape}, but there are {format_count(len(corpus), 'document')}. "
            "Select the same rows of both: corpus[rows] and links[rows]."
        )
    if links.ids is None or links.ids == corpus.ids:
        return corpus, links
    if not by_id and corpus.id_column is None:
        corpus = copy.copy(corpus)
        corpus.ids = links.ids
        return corpus, links
    row_by_id = {document_id: row for row, document_id in enumerate(links.ids)}
    if unknown_ids := [document_id for document_id in corpus.ids if document_id not in row_by_id]:
        raise InputError(f"The links were read for other documents: they do not have the id {unknown_ids[0]!r}.")
    return corpus, links[[row_by_id[document_id] for document_id in corpus.ids]]
