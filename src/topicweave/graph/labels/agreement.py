"""Inter-annotator agreement. The set of one annotator's labels on a document counts as one nominal answer."""

import numpy as np
import polars as pl
from scipy import sparse

from topicweave.graph.labels.groups import build_incidence_matrix, encode_ordinal


def compute_annotator_agreement(labels: pl.DataFrame) -> tuple[float | None, float | None]:
    """Return Krippendorff's alpha and the adjusted Rand index, over the documents with several annotators.

    ``labels`` is like ``Links.labels``. For both measures, 1 is perfect, 0 is chance, and None is undefined.
    """
    overlapping = labels.filter(pl.col("annotator").n_unique().over("row") > 1)
    if overlapping.is_empty():
        return None, None
    answers = (
        overlapping.group_by("row", "annotator")
        .agg(answer=pl.col("label").sort().str.join("\n"))
        .with_columns(encode_ordinal("annotator"), encode_ordinal("answer"))
    )
    return _compute_krippendorff_alpha(answers), _compute_pooled_rand_index(answers)


def _compute_krippendorff_alpha(answers: pl.DataFrame) -> float | None:
    """Return Krippendorff's alpha for nominal values, from the observed and the expected disagreement."""
    count = pl.len().cast(pl.Float64)
    observed = answers.select((count.over("row") - count.over("row", "answer")) / (count.over("row") - 1)).sum().item()
    expected = answers.select((count - count.over("answer")) / (count - 1)).sum().item()
    return _divide_or_none(expected - observed, expected)


def _compute_pooled_rand_index(answers: pl.DataFrame) -> float | None:
    """Return the adjusted Rand index, with its numerator and denominator summed over all pairs of annotators.

    It measures whether annotators group the same documents, whatever labels they use.
    """
    cluster = answers.select(encode_ordinal(pl.struct("annotator", "answer"))).to_series()
    document_clusters = build_incidence_matrix(answers["row"], cluster).astype(np.float64)
    document_annotators = build_incidence_matrix(answers["row"], answers["annotator"]).astype(np.float64)
    cluster_annotators = build_incidence_matrix(cluster, answers["annotator"]).astype(np.float64)
    # Shape (n_annotators, n_annotators): of the document pairs that both labelled, those grouped by both or the first.
    by_both = cluster_annotators.T @ _count_pairs(document_clusters.T @ document_clusters) @ cluster_annotators
    by_first = cluster_annotators.T @ _count_pairs(document_clusters.T @ document_annotators)
    n_pairs = _count_pairs(document_annotators.T @ document_annotators)
    by_chance = by_first.multiply(by_first.T).multiply(n_pairs.power(-1))
    observed, expected, maximum = (sums.sum() - sums.trace() for sums in (by_both, by_chance, by_first))
    return _divide_or_none(observed - expected, maximum - expected)


def _count_pairs(counts: sparse.sparray) -> sparse.csr_array:
    return sparse.csr_array(counts.power(2) - counts) / 2


def _divide_or_none(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator > 1e-9 else None
