"""Training of the recommender by cross-fitting: held-out training documents serve as queries with known answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.disk_counts import CountMatrix, select_count_rows
from topicweave.engine.executors.threads import ThreadPool
from topicweave.graph.links import Links
from topicweave.recommender.calibration import Calibration, compute_query_context, train_calibrated_ranker
from topicweave.recommender.features.extractor import LinkFeatureExtractor, fit_term_weightings
from topicweave.recommender.features.table import FEATURES, N_TEXT_FEATURES
from topicweave.recommender.negative_sampling import RankingExamples, sample_ranking_examples
from topicweave.recommender.ranker import Ranker
from topicweave.search.queries import LinkQueries, split_query_blocks
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.messages import report_progress

N_CROSS_FITTING_FOLDS = 8
TARGET_QUERIES, TARGET_LINKED_QUERIES = 3000, 1500
# The cost of a query is linear in the corpus size. Above these sizes, the targets shrink, down to MIN_QUERY_FRACTION.
MAX_DOCUMENTS_WITHOUT_SUBSAMPLING, MAX_ENTRIES_WITHOUT_SUBSAMPLING, MIN_QUERY_FRACTION = 50_000, 4_000_000, 0.1
MIN_LINKED_QUERIES = 30
KNOWN_LINK_FRACTION_RANGE = 0.2, 0.9
HIGH_DEGREE_THRESHOLD, SMALL_KNOWN_LINK_COUNT = 20, 3
BLOCKS_PER_TASK = 8  # The blocks of a task share one lookup of their true links, which is linear in the corpus size.

#: Takes (training rows, held-out rows, n_jobs), fits topics to the former, and returns the proportions of both.
type FoldTopicFitter = Callable[[NDArray[np.intp], NDArray[np.intp], int | None], tuple[Float64Array, Float64Array]]


@dataclass(frozen=True)
class ScoringHead:
    ranker: Ranker
    calibration: Calibration


@dataclass(frozen=True)
class RecommenderModel:
    """The trained parameters: one head for queries without known links, and one for queries with them."""

    text_head: ScoringHead
    known_links_head: ScoringHead

    def predict_probabilities(
        self, extractor: LinkFeatureExtractor, queries: LinkQueries, size_ratio: float = 1.0
    ) -> Float32Array:
        """Return (n_queries, n_documents) link probabilities, which are near 0 for self links and known links.

        If ``extractor`` indexes a sample of the corpus, ``size_ratio`` is the corpus size over the sample size.
        """
        features = extractor.compute_features(queries)
        context, excluded_pairs = compute_query_context(queries, features), queries.get_excluded_pairs()
        has_known_links, results = queries.known_link_counts > 0, []
        for head, uses_head in ((self.text_head, ~has_known_links), (self.known_links_head, has_known_links)):
            if uses_head.any():
                scores = head.ranker.compute_scores(features)
                scores[excluded_pairs] = -np.inf
                results.append(head.calibration.predict_probabilities(scores, context, size_ratio))
        return results[0] if len(results) == 1 else np.where(has_known_links[:, None], results[1], results[0])


@dataclass(frozen=True)
class RecommenderTrainer:
    counts: CountMatrix
    links: Links
    fit_topics: FoldTopicFitter
    ignored_groups: Sequence[str]
    seed: int
    n_jobs: int | None
    use_walks: bool = True
    #: Documents with the same index, such as the paragraphs of one text, are held out together.
    cluster_indices: NDArray[np.intp] | None = None

    def train_heads(self) -> tuple[RecommenderModel, list[bool]]:
        """Return the model, and whether each head was trained. A head with too few examples has default weights."""
        folds, batches = self._split_cross_fitting_folds(), []
        # With several folds, each runs on one thread. A single fold uses all threads.
        outer_jobs, inner_jobs = (self.n_jobs, 1) if len(folds) > 1 else (1, self.n_jobs)
        with ThreadPool(outer_jobs) as threads:
            report_progress("Learning to rank links", 0, len(folds) + 1)
            fold_results = threads.map(lambda fold: self._build_fold_examples(fold, inner_jobs), folds)
            for n_completed, fold_batches in enumerate(fold_results, 1):
                report_progress("Learning to rank links", n_completed, len(folds) + 1)
                batches += fold_batches
        size_ratio = len(self.links) / (len(self.links) - len(folds[0])) if folds else 1.0
        mean_degree = 2 * max(self.links.n_links, 1) / len(self.links)
        head, heads, is_trained = ScoringHead(Ranker.create_default(0), Calibration.create_default(mean_degree)), [], []
        # The known-links head is trained as a residual on the text head.
        for n_features in (N_TEXT_FEATURES, len(FEATURES)):
            head_batches = [batch for batch in batches if batch.positives.shape[2] == n_features]
            head = replace(head, ranker=head.ranker.extend_features(n_features))
            is_trained.append(bool(sum(batch.is_rankable.sum() for batch in head_batches) >= MIN_LINKED_QUERIES))
            if is_trained[-1]:
                examples = RankingExamples.from_batches(head_batches)
                head = ScoringHead(*train_calibrated_ranker(examples, head.ranker, size_ratio, self.seed, self.n_jobs))
            heads.append(head)
        return RecommenderModel(*heads), is_trained

    def _split_cross_fitting_folds(self) -> list[NDArray[np.intp]]:
        """Return the held-out rows of each fold. In a large corpus, the folds stop at the target query count."""
        is_linked, n_documents = self.links.degrees > 0, len(self.links)
        if is_linked.sum() < MIN_LINKED_QUERIES:
            return []
        clusters = np.arange(n_documents) if self.cluster_indices is None else self.cluster_indices
        cluster_ranks = np.argsort(np.random.default_rng([self.seed, 1]).permutation(clusters.max() + 1))
        order = np.argsort(cluster_ranks[clusters], kind="stable")
        excess = max(n_documents / MAX_DOCUMENTS_WITHOUT_SUBSAMPLING, self.counts.nnz / MAX_ENTRIES_WITHOUT_SUBSAMPLING)
        fraction = max(1 / max(excess, 1), MIN_QUERY_FRACTION)
        linked_stop = np.searchsorted(np.cumsum(is_linked[order]), fraction * TARGET_LINKED_QUERIES)
        # If linked documents are rare, the cap limits the cost of the many queries without links.
        n_queries = min(int(max(fraction * TARGET_QUERIES, linked_stop)), 4 * TARGET_QUERIES, n_documents)
        fold_bounds = [*range(0, n_queries, -(-n_documents // N_CROSS_FITTING_FOLDS)), n_queries]
        cluster_bounds = np.flatnonzero(np.diff(clusters[order], prepend=-1, append=-1))
        bounds = np.unique(cluster_bounds[np.searchsorted(cluster_bounds, fold_bounds)])
        return [np.sort(order[start:stop]) for start, stop in pairwise(bounds) if stop - start < n_documents]

    def _build_fold_examples(self, held_out: NDArray[np.intp], n_jobs: int | None) -> list[RankingExamples]:
        """Query with the ``held_out`` rows. To avoid leakage, the topics, weights and network exclude them."""
        train = np.setdiff1d(np.arange(len(self.links)), held_out)
        if (links := self.links[train]).n_links == 0 or not np.diff(self.counts.indptr)[train].any():
            return []
        proportions, query_proportions = self.fit_topics(train, held_out, n_jobs)
        counts, rng = select_count_rows(self.counts, train), np.random.default_rng([self.seed, 2, held_out[0]])
        weightings = fit_term_weightings(counts, links, rng, self.use_walks)
        extractor = LinkFeatureExtractor(counts, proportions, links, weightings, self.ignored_groups, self.use_walks)
        del proportions  # The extractor has a float32 copy.
        queries = LinkQueries.from_counts(self.counts[held_out], query_proportions, len(train))

        def sample_task_examples(blocks: tuple[slice, ...]) -> list[RankingExamples]:
            offset, examples = blocks[0].start, []
            true_links = self.links.between(held_out[offset : blocks[-1].stop], train).sorted_indices()
            for rows in blocks:
                block_rng = np.random.default_rng([self.seed, 3, held_out[rows.start]])
                block_links = true_links[rows.start - offset : rows.stop - offset]
                examples += _sample_block_examples(extractor, queries[rows], block_links, block_rng)
            return examples

        tasks = list(batched(split_query_blocks(len(held_out), len(train)), BLOCKS_PER_TASK, strict=False))
        with ThreadPool(n_jobs) as threads:
            return list(chain(*threads.map_with_progress("Scoring held-out documents", sample_task_examples, tasks)))


def _sample_block_examples(
    extractor: LinkFeatureExtractor, queries: LinkQueries, true_links: sparse.csr_array, rng: np.random.Generator
) -> list[RankingExamples]:
    """Sample examples for the text head and, with a random subset of ``true_links`` known, for the other head."""
    is_link, known_links, degrees = true_links.toarray(), true_links.copy(), np.diff(true_links.indptr)
    known_links.data = rng.random(true_links.nnz) < np.repeat(_sample_known_link_fractions(degrees, rng), degrees)
    known_links.eliminate_zeros()
    linked_queries = replace(queries, known_links=known_links)
    all_features = extractor.compute_features(linked_queries)

    def sample_examples(block: LinkQueries, features: Float32Array, is_known: NDArray[np.bool_]) -> RankingExamples:
        scores = Ranker.create_default(len(features)).compute_scores(features)
        context = compute_query_context(block, features)
        return sample_ranking_examples(features, scores, is_link & ~is_known, is_known, context, rng)

    examples = [sample_examples(queries, all_features[:N_TEXT_FEATURES], np.zeros_like(is_link))]
    if known_links.nnz:
        linked_examples = sample_examples(linked_queries, all_features, known_links.toarray())
        examples.append(linked_examples[linked_queries.known_link_counts > 0])
    return examples


def _sample_known_link_fractions(degrees: NDArray[np.integer], rng: np.random.Generator) -> Float64Array:
    """Sample each query's known-link fraction uniformly from ``KNOWN_LINK_FRACTION_RANGE``.

    A high-degree query would then never have few or all of its links known, yet both cases occur in use. So above
    ``HIGH_DEGREE_THRESHOLD``, the fractions 1 and ``SMALL_KNOWN_LINK_COUNT / degree`` each have probability 1/3.
    """
    fractions = rng.uniform(*KNOWN_LINK_FRACTION_RANGE, len(degrees))
    options = [fractions, np.ones(len(degrees)), SMALL_KNOWN_LINK_COUNT / np.maximum(degrees, 1)]
    return np.choose(rng.integers(len(options), size=len(degrees)) * (degrees > HIGH_DEGREE_THRESHOLD), options)
