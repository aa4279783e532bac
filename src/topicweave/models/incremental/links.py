"""Merging a fitted model's links with the new links of ``partial_fit``."""

import numpy as np
import polars as pl
from scipy import sparse

from topicweave.corpus.corpus import Corpus
from topicweave.graph.labels.links import LabelLinks
from topicweave.graph.links import EdgeLinks, Links, LinksLike
from topicweave.models.persistence.redaction import has_pseudonyms
from topicweave.readers.links import read_links
from topicweave.text.label_normalization import normalize_spelling
from topicweave.utils.array_types import Int32Array
from topicweave.utils.input_types import TableSource
from topicweave.utils.messages import InputError, format_count


def extend_links(old: Links, new: LinksLike | TableSource | None, corpus: Corpus, new_ids: list[str]) -> Links:
    """Return the merged links over ``corpus``, which has the old documents and then those passed as ``new_ids``."""
    # Each network is paired with the row in ``corpus`` of each of its documents.
    networks = [(old, np.arange(len(old), dtype=np.int32))]
    if new is not None:
        if not isinstance(new, Links):
            new = Links.from_matrix(new) if _is_adjacency_matrix(new, corpus, new_ids) else read_links(new, corpus)
        networks.append((new, _map_links_to_rows(new, corpus, new_ids)))
    rejected_pairs = np.hstack([rows[np.array(links.rejected_pairs.nonzero())] for links, rows in networks])
    networks = [(links, rows) for links, rows in networks if isinstance(links, LabelLinks) or links.n_links]
    warnings = [message for links, _ in networks for message in links.notices]
    label_networks = [(links, rows) for links, rows in networks if isinstance(links, LabelLinks)]
    if not label_networks:
        edges = [rows[np.array(links.directed.nonzero())] for links, rows in networks if isinstance(links, EdgeLinks)]
        sources, targets = np.hstack([np.zeros((2, 0), np.int32), *edges])
        merged = Links.from_edges(sources, targets, len(corpus))
        rejected = Links.from_edges(rejected_pairs[0], rejected_pairs[1], len(corpus))
        return EdgeLinks(merged.directed, corpus.ids, warnings, rejected.directed > merged.gather)
    if len(label_networks) < len(networks) or len({links.min_annotators for links, _ in label_networks}) > 1:
        raise InputError("The new links must be of the model's kind: pairs, or labels under the same `min_annotators`.")
    return _merge_label_networks(label_networks, corpus, warnings)


def _merge_label_networks(networks: list[tuple[LabelLinks, Int32Array]], corpus: Corpus, warnings: list[str]) -> Links:
    """Merge labels and verdicts. A label keeps its earliest spelling, and a pair its latest verdict."""
    min_annotators = networks[0][0].min_annotators
    if len(networks) > 1 and min_annotators and has_pseudonyms(networks[0][0].labels):
        raise InputError(
            "The model was saved without its annotators' names, so under `min_annotators` new labels cannot be "
            "matched to the same annotators. Use fit on all documents and labels."
        )
    labels = pl.concat(_map_row_columns(links.labels, ["row"], rows) for links, rows in networks)
    labels = labels.with_columns(_unify_spellings(labels[column]) for column in ("annotator", "label")).unique()
    verdicts = pl.concat(_map_row_columns(links.verdicts, ["source", "target"], rows) for links, rows in networks)
    verdicts = verdicts.with_columns(
        low=pl.min_horizontal("source", "target"), high=pl.max_horizontal("source", "target")
    )
    verdicts = verdicts.unique(["low", "high"], keep="last")
    return LabelLinks(labels, len(corpus), min_annotators, corpus.ids, warnings, verdicts)


def _is_adjacency_matrix(source: object, corpus: Corpus, new_ids: list[str]) -> bool:
    """Distinguish an adjacency matrix from an edge list, which is square too if it has two or three rows."""
    if not isinstance(source, np.ndarray):
        return sparse.issparse(source)
    if source.dtype.kind not in "biuf" or source.shape not in [(n, n) for n in (len(corpus), len(new_ids))]:
        return False
    return len(source) > 3 or bool(np.isin(source, (0, 1)).all())


def _map_links_to_rows(links: Links, corpus: Corpus, new_ids: list[str]) -> Int32Array:
    """Return the row in ``corpus`` of each document of ``links``."""
    is_positional = links.ids is None and len(links) in (len(corpus), len(new_ids))
    if is_positional or links.ids == new_ids:
        return np.arange(len(corpus) - len(links), len(corpus), dtype=np.int32)
    if links.ids is None:
        raise InputError(
            f"The links have the shape {links.shape}. They must be over all {format_count(len(corpus), 'document')}, "
            f"the old ones first, or over the {len(new_ids):,} new ones."
        )
    row_by_id = {document_id: row for row, document_id in enumerate(corpus.ids)}
    if unknown_ids := [document_id for document_id in links.ids if document_id not in row_by_id]:
        raise InputError(
            f"The links have the id {unknown_ids[0]!r}, which is neither the model's nor a new document's. "
            "Select the documents so far with links[rows]."
        )
    return np.array([row_by_id[document_id] for document_id in links.ids], np.int32)


def _map_row_columns(table: pl.DataFrame, columns: list[str], rows: Int32Array) -> pl.DataFrame:
    return table.with_columns(pl.Series(column, rows[table[column].to_numpy()]) for column in columns)


def _unify_spellings(names: pl.Series) -> pl.Series:
    """Replace each name by the earliest one that has the same normalized spelling."""
    spelling_by_key: dict[str, str] = {}
    distinct = names.unique(maintain_order=True).to_list()
    replacements = [spelling_by_key.setdefault(normalize_spelling(name), name) for name in distinct]
    return names.replace_strict(distinct, replacements, return_dtype=pl.String)
