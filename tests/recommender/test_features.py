"""Link features and their kernels, compared with dense NumPy references."""

import numpy as np
import pytest
from scipy import sparse
from support.synthetic_networks import make_label_links, make_planted_corpus, to_dense_adjacency

import topicweave as tw
from topicweave.kernels.link_features import compute_compressed_z_scores, compute_sharpened_weights, find_top_k_columns
from topicweave.kernels.ranker import PAIRS_PER_TILE, add_piecewise_linear
from topicweave.recommender.features.extractor import LinkFeatureExtractor, fit_term_weightings
from topicweave.recommender.features.table import FEATURE_GROUPS, FEATURES, N_TEXT_FEATURES, WALK_WEIGHT_FLOOR
from topicweave.recommender.negative_sampling import _find_columns_at_ranks
from topicweave.recommender.ranker import Ranker
from topicweave.search.queries import LinkQueries
from topicweave.search.term_weights import compute_word_link_lifts
from topicweave.text.counts import to_count_matrix

N_DOCUMENTS, MANY_QUERIES = 60, 13


def normalize_l2(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def compute_sublinear_tf(counts):
    counts = counts.toarray()
    return np.where(counts > 0, 1 + np.log(np.maximum(counts, 1)), 0)


def compute_z_scores(values):
    z = (values - values.mean(axis=1, keepdims=True)) / np.sqrt(values.var(axis=1, keepdims=True) + 1e-12)
    return z / (1 + z**2 / 4) ** 0.375


def sharpen_weights(values):
    powers = (values.astype(float) + 1e-6) ** 5
    return powers / powers.mean(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [(compute_compressed_z_scores, compute_z_scores), (compute_sharpened_weights, sharpen_weights)],
)
def test_row_kernels_match_reference(kernel, reference):
    values = np.random.default_rng(0).random((3, 37), np.float32)
    values[1] = 0
    kernel(values, result := np.empty_like(values))
    np.testing.assert_allclose(result, reference(values), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("count", [1, 10, 37])
def test_top_k_and_rank_lookup_match_argsort(count):
    values = np.random.default_rng(0).integers(-9, 9, (5, 37)).astype(np.float32) / 7
    order = np.argsort(-values, kind="stable")[:, :count]
    find_top_k_columns(values, top_columns := np.empty(order.shape, np.int32))
    np.testing.assert_array_equal(top_columns, order)
    ranked = _find_columns_at_ranks(values, np.indices(order.shape)[1])
    np.testing.assert_array_equal(*(np.take_along_axis(values, columns, 1) for columns in (ranked, order)))


@pytest.mark.parametrize("n_pairs", [1, PAIRS_PER_TILE - 1, PAIRS_PER_TILE, 2 * PAIRS_PER_TILE + 5])
@pytest.mark.parametrize("n_hidden", [0, 3])
def test_ranker_scores_match_reference(n_pairs, n_hidden):
    rng = np.random.default_rng(0)
    shapes = (5, n_pairs), (n_hidden + 1, 5), n_hidden, n_hidden
    features, weights, biases, output_weights = (rng.standard_normal(shape, np.float32) for shape in shapes)
    expected = weights[0] @ features + output_weights @ np.maximum(weights[1:] @ features + biases[:, None], 0)
    np.testing.assert_allclose(Ranker(weights, biases, output_weights).compute_scores(features), expected, atol=1e-4)


def test_piecewise_linear_matches_interp():
    values = np.array([-np.inf, -9, -4, -2.5, -1, -0.5, 0, 3], np.float32)
    add_piecewise_linear(values, np.float32([-4, -1, 0]), np.float32([2, 5]), result := np.ones_like(values))
    np.testing.assert_allclose(result, 1 + np.interp(values, [-4, -1, 0], [-11, -5, 0]))


@pytest.fixture(scope="module")
def network_data():
    planted, rng = make_planted_corpus(N_DOCUMENTS + MANY_QUERIES, length=20), np.random.default_rng(0)
    cites = (rng.random((N_DOCUMENTS, N_DOCUMENTS)) < 0.03) & ~np.eye(N_DOCUMENTS, dtype=bool)
    return to_count_matrix(planted.counts), 0.9 * planted.means + 0.025, cites


def make_extractor(network_data, n_queries, ignored=()):
    counts, topics, cites = network_data
    links, query_rows = tw.Links.from_matrix(cites), slice(N_DOCUMENTS, N_DOCUMENTS + n_queries)
    weightings = fit_term_weightings(counts[:N_DOCUMENTS], links, np.random.default_rng(0))
    known = np.zeros((n_queries, N_DOCUMENTS), bool)
    known[np.arange(n_queries), np.arange(n_queries)] = known[:, -1] = True
    queries = LinkQueries(counts[query_rows], topics[query_rows], np.full(n_queries, -1), sparse.csr_array(known))
    return LinkFeatureExtractor(counts[:N_DOCUMENTS], topics[:N_DOCUMENTS], links, weightings, ignored), queries


@pytest.mark.parametrize("n_queries", [1, MANY_QUERIES])
def test_features_match_their_definitions(network_data, n_queries):
    extractor, queries = make_extractor(network_data, n_queries)
    counts, topics, cites = (array[:N_DOCUMENTS] for array in network_data)
    frequencies, query_frequencies = compute_sublinear_tf(counts), compute_sublinear_tf(queries.counts)
    adjacency = (cites | cites.T).astype(float)
    degrees, neighbourhoods = adjacency.sum(axis=1), adjacency + np.eye(N_DOCUMENTS)
    transitions = neighbourhoods / (degrees[:, None] + 1)
    idf = (np.log((1 + N_DOCUMENTS) / (1 + (frequencies > 0).sum(axis=0))) + 1) * frequencies.any(axis=0)
    vectors = normalize_l2(frequencies * idf)
    idf_cosines, lift_cosines = (
        normalize_l2(query_frequencies * weights) @ normalize_l2(frequencies * weights).T
        for weights in (idf, extractor.weightings.lift.term_weights)
    )
    idf_weights, known = sharpen_weights(idf_cosines), queries.known_links.toarray() / 2
    sqrt_proportions = np.sqrt(queries.proportions)
    nearest = idf_weights * (idf_weights >= np.sort(idf_weights)[:, [-10]])

    def run_walk(weights, n_steps):
        return np.log(weights @ np.linalg.matrix_power(transitions, n_steps) + WALK_WEIGHT_FLOOR)

    expected = {
        "cosine": idf_cosines,
        "rare_words": compute_z_scores(idf_cosines),
        "linking_words": compute_z_scores(lift_cosines),
        "similar_documents": compute_z_scores(nearest @ vectors @ vectors.T),
        "topic_affinity": sqrt_proportions @ np.sqrt(topics).T,
        "neighbourhood_rare_words": compute_z_scores(
            idf_cosines @ neighbourhoods * extractor.weightings.idf.inverse_neighbourhood_norms
        ),
        "neighbourhood_linking_words": compute_z_scores(
            lift_cosines @ neighbourhoods * extractor.weightings.lift.inverse_neighbourhood_norms
        ),
        "neighbourhood_topics": sqrt_proportions @ np.sqrt(transitions @ transitions @ topics).T,
        "linked_to_similar": run_walk(idf_weights @ adjacency, 0),
        "one_step": run_walk(idf_weights, 1),
        "four_steps": run_walk(idf_weights, 4),
        "linked_to_linking": run_walk(sharpen_weights(lift_cosines) @ adjacency, 0),
        "two_steps_linking": run_walk(sharpen_weights(lift_cosines), 2),
        "degree": np.log1p(degrees),
        "isolated": degrees == 0,
        "neighbours_degree": transitions @ np.log1p(degrees),
        "length": np.log1p(counts.sum(axis=1)),
        "ordinariness": np.log(vectors @ vectors.mean(axis=0) + 1e-4),
        "times_cited": np.log1p(cites.sum(axis=0)),
        "citations_made": np.log1p(cites.sum(axis=1)),
        "cited_by_similar": run_walk(idf_weights @ cites, 0),
        "cites_similar": run_walk(idf_weights @ cites.T, 0),
        "common_neighbours": run_walk(N_DOCUMENTS * known @ adjacency, 0),
        "two_steps_known": run_walk(N_DOCUMENTS * known, 2),
        "four_steps_known": run_walk(N_DOCUMENTS * known, 4),
        "known_words": compute_z_scores(known @ vectors @ vectors.T),
        "known_topics": known @ np.sqrt(topics) @ np.sqrt(topics).T,
    }
    features = dict(zip(FEATURES, extractor.compute_features(queries), strict=True))
    for name, values in expected.items():
        np.testing.assert_allclose(features[name], np.broadcast_to(values, idf_cosines.shape), atol=1e-3, err_msg=name)
    sketched = extractor.weightings.idf.inverse_neighbourhood_norms * np.linalg.norm(neighbourhoods @ vectors, axis=1)
    np.testing.assert_allclose(sketched, 1, atol=0.15)


@pytest.mark.parametrize("group", FEATURE_GROUPS)
def test_ignored_group_zeroes_only_its_features(network_data, group):
    (full, queries), (ablated, _) = make_extractor(network_data, 3), make_extractor(network_data, 3, [group])
    is_ignored = np.isin(FEATURES, list(FEATURE_GROUPS[group]))
    np.testing.assert_array_equal(
        ablated.compute_features(queries), full.compute_features(queries) * ~is_ignored[:, None, None]
    )


def test_training_query_is_no_evidence_for_its_neighbours(network_data):
    extractor, _ = make_extractor(network_data, 1)
    counts, topics, _ = network_data
    row = int(extractor.links.degrees.argmax())
    query = LinkQueries(counts[[row]], topics[[row]], np.array([row]), sparse.csr_array((1, N_DOCUMENTS), dtype=bool))
    features = dict(zip(FEATURES, extractor.compute_features(query), strict=False))
    assert len(features) == N_TEXT_FEATURES
    vectors = normalize_l2(compute_sublinear_tf(counts[:N_DOCUMENTS]) * extractor.weightings.idf.term_weights)
    cosines = vectors[[row]] @ vectors.T * (np.arange(N_DOCUMENTS) != row)
    expected = np.log(sharpen_weights(cosines) @ to_dense_adjacency(extractor.links) + WALK_WEIGHT_FLOOR)
    np.testing.assert_allclose(features["linked_to_similar"], expected, atol=1e-3)


def test_lift_favours_words_shared_across_links():
    groups = np.arange(200) // 10
    counts = to_count_matrix(np.column_stack([groups == 0, np.arange(200) % 20 == 0, np.zeros(200)]))
    linked_word, scattered, unseen = compute_word_link_lifts(counts, make_label_links(groups), np.random.default_rng(0))
    assert linked_word > 2 > 0.1 > scattered > unseen == 0
