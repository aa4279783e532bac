"""Sampling of the documents and links that the report of a large corpus contains."""

import numpy as np
from numpy.typing import NDArray

from topicweave.graph.links import Links
from topicweave.recommender.estimator import LinkRecommender
from topicweave.visualization.report.context import ReportContext

MAX_PAGE_DOCUMENTS, MIN_PAGE_DOCUMENTS = 3000, 300
# A recommender scores each sampled document against the whole corpus, which dominates the running time.
# Each costs about one unit per corpus document, and up to two more for that document's links.
MAX_SCORING_COST = 40_000_000
# Below this expected mean degree, a uniform sample is mostly isolated nodes, so snowball sampling is used.
MIN_SAMPLE_MEAN_DEGREE = 3
SNOWBALL_SEED_FRACTION, NEIGHBOURS_PER_STEP = 0.4, 3
LINKS_PER_BLOCK = 1 << 21


def compute_default_sample_size(context: ReportContext) -> int:
    if (links := context.links) is None or not isinstance(context.model, LinkRecommender):
        return MAX_PAGE_DOCUMENTS
    cost_per_document = len(links) + min(links.work, 2 * len(links))
    return int(np.clip(round(MAX_SCORING_COST / cost_per_document, -2), MIN_PAGE_DOCUMENTS, MAX_PAGE_DOCUMENTS))


def sample_page_rows(n_rows: int, size: int, priority_rows: NDArray[np.intp], links: Links | None) -> NDArray[np.intp]:
    """Return up to ``size`` sorted rows: ``priority_rows``, random rows and, in a sparse network, their neighbours."""
    if n_rows <= size:
        return np.arange(n_rows)
    rng = np.random.default_rng(0)
    shuffled_rows, rows = rng.permutation(n_rows), _concatenate_unique(size, priority_rows)
    if links is not None and links.degrees.mean() * size / n_rows < MIN_SAMPLE_MEAN_DEGREE:
        rows = frontier = _concatenate_unique(size, rows, shuffled_rows[: int(SNOWBALL_SEED_FRACTION * size)])
        while len(frontier) and len(rows) < size:
            neighbours = sample_links_per_row(links, frontier, np.arange(n_rows), NEIGHBOURS_PER_STEP, rng)[:, 1]
            extended_rows = _concatenate_unique(size, rows, rng.permutation(neighbours))
            rows, frontier = extended_rows, extended_rows[len(rows) :]
    return np.sort(_concatenate_unique(size, rows, shuffled_rows[: 2 * size]))


def sample_links_per_row(
    links: Links, rows: NDArray[np.intp], columns: NDArray[np.intp], max_links: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Return up to ``max_links`` random links from each of ``rows`` to ``columns``, in shape (links, 2)."""
    n_blocks = 1 + int(np.minimum(links.degrees[rows], len(columns)).sum()) // LINKS_PER_BLOCK
    sources, targets = [], []
    for block in np.array_split(rows, n_blocks):
        adjacency = links.between(block, columns).sorted_indices()
        for row, indices in zip(block, np.split(adjacency.indices, adjacency.indptr[1:-1]), strict=False):
            sample = indices if len(indices) <= max_links else rng.choice(indices, max_links, replace=False)
            sources += [row] * len(sample)
            targets += columns[sample].tolist()
    return np.array([sources, targets], np.intp).T


def _concatenate_unique(max_size: int, *arrays: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the first ``max_size`` distinct values of ``arrays``, in order of first occurrence."""
    return np.array(list(dict.fromkeys(np.concatenate(arrays).tolist()))[:max_size], np.intp)
