"""Simulated documents and links with planted topics."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy from scipy.optimize import linear_sum_assignment
lazy from scipy.spatial.distance import cdist

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_counts import DiskCounts
from topicweave.graph.links import Links
from topicweave.io.files import PathLike
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import report_progress
from topicweave.utils.validation import make_parameter_error

CELLS_PER_BLOCK = 2_000_000
SAMPLING_TABLE_SIZE = 1 << 16  # Each topic is quantized to a table of this many words, so sampling is one lookup.
LINK_OVERSAMPLING = 1.1  # Some sampled pairs are duplicates or self-links.
ZIPF_RANK_OFFSET = 100  # Expected word frequencies follow the Zipf-Mandelbrot law with this offset.


class PlantedNetwork(NamedTuple):
    """Simulated documents and links, with the parameters that generated them.

    Attributes
    ----------
    corpus : Corpus
        The documents, as counts.
    links : Links
        The links between them.
    topics : ndarray of shape (n_topics, n_words)
        The word distribution of each topic.
    proportions : sparse matrix of shape (n_documents, n_topics)
        The fraction of each document's tokens that each topic generated.
    """

    corpus: Corpus
    links: Links
    topics: NDArray[np.float64]
    proportions: sparse.csr_array

    def topic_errors(self, components: NDArray[np.floating]) -> NDArray[np.float64]:
        """Compare fitted topics with the planted ones, after matching them one to one.

        Parameters
        ----------
        components : ndarray of shape (n_components, n_words)
            The word distribution of each fitted topic.

        Returns
        -------
        ndarray of shape (n_topics,)
            The total variation distance, from 0 to 1, of each planted topic to its match. It is 1 without a match.
        """
        distances, errors = cdist(self.topics, components, "cityblock") / 2, np.ones(len(self.topics))
        planted, fitted = linear_sum_assignment(distances)
        errors[planted] = distances[planted, fitted]
        return errors


def make_planted_network(
    n_documents: int = 1000,
    *,
    n_words: int = 20_000,
    n_topics: int = 20,
    length: float = 100,
    n_links: int | None = None,
    doc_topic_prior: float | None = None,
    topic_word_prior: float = 0.02,
    folder: PathLike | None = None,
    random_state: RandomStateLike = None,
) -> PlantedNetwork:
    """Sample documents from LDA, and link them by their topics.

    A link joins the documents of two random tokens of one topic, so its probability grows with the product of the
    two documents' topic proportions.

    Parameters
    ----------
    n_documents, n_words, n_topics : int
        The sizes of the corpus, the vocabulary and the model.
    length : float, default 100
        The mean number of tokens in a document.
    n_links : int, optional
        The default is ten for each document. A small, dense network gets fewer, because duplicates are merged.
    doc_topic_prior : float, optional
        The Dirichlet parameter of the topic proportions. The default is ``1 / n_topics``.
    topic_word_prior : float, default 0.02
        The mean Dirichlet parameter of the topics. Each word's parameter is proportional to its Zipf frequency.
    folder : path, optional
        A directory to write the counts to, instead of keeping them in memory. The values are the same.
    random_state : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    PlantedNetwork
    """
    _validate_minimum(1, Integral, n_documents=n_documents, n_words=n_words, n_topics=n_topics)
    n_links = 10 * n_documents if n_links is None else n_links
    alpha = 1 / n_topics if doc_topic_prior is None else doc_topic_prior
    _validate_minimum(0, Integral, n_links=n_links)
    _validate_minimum(1, Real, length=length)
    _validate_minimum(1e-6, Real, doc_topic_prior=alpha, topic_word_prior=topic_word_prior)
    n_bytes = 60 * n_links + 300 * n_documents + n_topics * (16 * n_words + 8 * SAMPLING_TABLE_SIZE)
    n_count_bytes = 16 * n_documents * length if folder is None else 0
    require_memory(n_bytes + n_count_bytes, "This planted network", "Make it smaller, or set `folder` to stream it.")

    rng = np.random.default_rng(random_state)
    frequencies = 1 / (np.arange(n_words) + ZIPF_RANK_OFFSET)
    word_probabilities = rng.dirichlet(topic_word_prior * frequencies / frequencies.mean(), n_topics)
    table_counts = rng.multinomial(SAMPLING_TABLE_SIZE, word_probabilities)
    sampling_tables = np.tile(np.arange(n_words, dtype=np.int32), n_topics).repeat(table_counts.ravel())
    lengths = 1 + rng.poisson(length - 1, n_documents)
    endpoint_counts = rng.multinomial(2 * int(LINK_OVERSAMPLING * n_links + 10), lengths / lengths.sum())
    proportions, endpoint_topics = [], []

    def generate_blocks() -> Iterator[sparse.csr_array]:
        block_size = int(CELLS_PER_BLOCK / max(length, n_topics)) + 1
        for start in range(0, n_documents, block_size):
            report_progress("Drawing documents", start, n_documents)
            sizes, n_endpoints = lengths[start : start + block_size], endpoint_counts[start : start + block_size]
            topic_counts = rng.multinomial(sizes, rng.dirichlet(np.full(n_topics, alpha), len(sizes)))
            topics = np.tile(np.arange(n_topics, dtype=np.int32), len(sizes)).repeat(topic_counts.ravel())
            offsets = np.append(0, np.cumsum(sizes))
            proportions.append(sparse.csr_array((topic_counts / sizes[:, None]).astype(np.float32)))
            endpoint_tokens = rng.integers(offsets[:-1].repeat(n_endpoints), offsets[1:].repeat(n_endpoints))
            endpoint_topics.append(topics[endpoint_tokens])
            slots = rng.integers(SAMPLING_TABLE_SIZE, size=len(topics), dtype=np.int32)
            yield _build_count_matrix(sampling_tables.reshape(n_topics, -1)[topics, slots], sizes, n_words)

    counts = sparse.vstack(list(generate_blocks())) if folder is None else DiskCounts.write(generate_blocks(), folder)
    corpus = Corpus.from_counts(counts, vocabulary=[f"w{column}" for column in range(n_words)])
    pairs = _pair_link_endpoints(endpoint_counts, np.concatenate(endpoint_topics), n_links, rng)
    links = Links.from_edges(*pairs, n_documents, ids=corpus.ids)
    return PlantedNetwork(corpus, links, table_counts / SAMPLING_TABLE_SIZE, sparse.vstack(proportions))


def _build_count_matrix(words: NDArray[np.int32], sizes: NDArray[np.integer], n_words: int) -> sparse.csr_array:
    """Count ``words`` by document. One sort of all tokens is several times as fast as SciPy's sort of each row."""
    row_codes = np.arange(len(sizes) + 1) << 32
    cells, counts = np.unique(row_codes[:-1].repeat(sizes) | words, return_counts=True)
    indptr = np.searchsorted(cells, row_codes).astype(np.int32)
    return sparse.csr_array((counts.astype(np.float32), cells.astype(np.int32), indptr), (len(sizes), n_words))


def _pair_link_endpoints(
    endpoint_counts: NDArray[np.integer], topics: NDArray[np.int32], n_links: int, rng: np.random.Generator
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Shuffle the link endpoints of each topic and pair them, as in the configuration model."""
    endpoints = topics.astype(np.int64) << 32
    endpoints |= np.arange(len(endpoint_counts), dtype=np.int32).repeat(endpoint_counts)
    endpoints.sort()
    documents, sizes = endpoints.astype(np.int32), np.bincount(topics)
    del endpoints
    shuffled = [rng.permutation(group)[: len(group) // 2 * 2] for group in np.split(documents, np.cumsum(sizes))]
    left, right = np.concatenate(shuffled).reshape(-1, 2).T
    codes = np.sort((np.maximum(left, right).astype(np.int64) << 32 | np.minimum(left, right))[left != right])
    codes = codes[np.diff(codes, prepend=-1) > 0]
    codes = np.delete(codes, rng.choice(len(codes), max(len(codes) - n_links, 0), replace=False))
    return (codes >> 32).astype(np.int32), codes.astype(np.int32)  # Later documents cite earlier ones.


def _validate_minimum(minimum: float, number_type: type, **values: object) -> None:
    for name, value in values.items():
        if not (isinstance(value, Real) and isinstance(value, number_type) and minimum <= float(value) < np.inf):
            noun = "whole number" if number_type is Integral else "number"
            raise make_parameter_error(name, value, f"a {noun} of at least {minimum:g}")
