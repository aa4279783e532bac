"""Negative sampling, the ranking loss, calibration, and the absence of leakage in cross-fitting."""

import numpy as np
import pytest
from scipy import sparse, stats

import topicweave as tw
from topicweave.io.archive import Archive
from topicweave.measures.links import link_measures, mean_measures
from topicweave.recommender import training
from topicweave.recommender.features.table import FEATURES
from topicweave.recommender.negative_sampling import NEGATIVES_PER_QUERY, POSITIVES_PER_QUERY, sample_ranking_examples
from topicweave.recommender.ranker import N_HIDDEN_UNITS, Ranker, RankingLoss

N_FEATURES = 4


def compute_mean_rank(scores, truth):
    return mean_measures([link_measures(scores, truth)])["rank"]


def sample_examples(linked, excluded, features=None):
    rng = np.random.default_rng(0)
    if features is None:
        features = rng.standard_normal((N_FEATURES, *linked.shape), np.float32)
    return sample_ranking_examples(features, features[0], linked, excluded, np.zeros((len(linked), 3)), rng)


@pytest.mark.parametrize("n_documents", [1, 5, NEGATIVES_PER_QUERY, NEGATIVES_PER_QUERY + 1, 5000])
def test_strata_weights_sum_to_the_document_count(n_documents):
    no_pairs = np.zeros((3, n_documents), bool)
    assert sample_examples(no_pairs, no_pairs).negative_weights.sum(axis=1).tolist() == [n_documents] * 3


def test_example_weights_estimate_link_and_non_link_counts():
    rng = np.random.default_rng(1)
    pair_types = rng.choice(3, (400, 1000), p=[0.85, 0.05, 0.1])
    features = np.array([rng.random(pair_types.shape), pair_types], np.float32)
    examples = sample_examples(pair_types == 1, pair_types == 2, features)
    assert (pair_types == 1).sum(axis=1).min() > POSITIVES_PER_QUERY
    np.testing.assert_allclose(examples.positive_weights.sum(axis=1), (pair_types == 1).sum(axis=1))
    assert examples.negative_weights.sum() == pytest.approx((pair_types == 0).sum(), rel=0.02)
    assert (examples.positives[..., 1] == 1).all()
    assert (examples.negatives[examples.negative_weights > 0, 1] == 0).all()


@pytest.fixture
def loss():
    linked = np.random.default_rng(2).random((12, 150)) < 0.04
    examples = sample_examples(linked, np.zeros_like(linked))
    examples = examples[examples.is_rankable]
    return RankingLoss(examples, Ranker.create_default(N_FEATURES)), examples


def test_gradient_matches_finite_differences(loss):
    loss, _ = loss
    point = np.random.default_rng(3).normal(0, 0.3, N_FEATURES + N_HIDDEN_UNITS * (N_FEATURES + 2))
    numerical_gradient = [(loss(point + step)[0] - loss(point - step)[0]) / 2e-3 for step in 1e-3 * np.eye(len(point))]
    errors = abs(loss(point)[1] - numerical_gradient)
    assert np.quantile(errors, 0.75) < 1e-3
    assert errors.max() < 0.03  # A step may cross the kink of a rectified unit.


def test_built_ranker_reproduces_the_optimized_loss(loss):
    loss, examples = loss
    point = np.random.default_rng(3).normal(0, 0.3, N_FEATURES + N_HIDDEN_UNITS * (N_FEATURES + 2))
    penalty = loss._penalties @ point**2 / 2 / len(examples)
    assert RankingLoss(examples, loss.build_ranker(point))(0 * point)[0] == pytest.approx(
        loss(point)[0] - penalty, 1e-4
    )


def test_outranks_its_topic_model(citations, model):
    recommender_rank, topic_rank = (
        compute_mean_rank(ranker.link_scores(citations.queries), citations.truth)
        for ranker in (model, model.topic_model_)
    )
    assert recommender_rank < 0.8 * topic_rank


def test_probabilities_sum_to_the_true_link_count(citations, model):
    scores, truth = model.link_scores(citations.queries), citations.truth
    top_ten = scores >= np.sort(scores)[:, [-10]]
    for pairs in (scores >= 0, top_ten, scores < 0.03, scores > 0.1):
        assert scores[pairs].sum() == pytest.approx(truth[pairs].sum(), rel=0.25)


def test_shuffled_links_perform_no_better_than_degree(citations, fit_recommender):
    sources, targets = citations.links.directed.nonzero()
    advantages, ranks = [], []
    for seed in range(3):
        shuffled_targets = np.random.default_rng(seed).permutation(targets)
        shuffled = citations._replace(links=tw.Links.from_edges(sources, shuffled_targets, len(citations.links)))
        scores, truth = (
            fit_recommender(shuffled.training, shuffled.training_links).link_scores(shuffled.queries),
            shuffled.truth,
        )
        degrees = np.broadcast_to(shuffled.training_links.degrees, truth.shape)
        ranks.append(link_measures(scores, truth)["rank"])
        advantages.append(link_measures(degrees, truth)["rank"] - ranks[-1])
        # A ranker that had learned from leaked links would be confident.
        assert scores.max() < 0.2
    # Degree is the only signal left, so the mean rank lies between that of degree and that of chance.
    advantages, ranks = (np.concatenate(values) for values in (advantages, ranks))
    assert np.nanmean(advantages) < 3 * stats.sem(advantages, nan_policy="omit")
    assert np.nanmean(ranks) < (len(citations.training) + 1) / 2 + 3 * stats.sem(ranks, nan_policy="omit")


def test_cross_fitting_holds_out_whole_clusters(citations):
    clusters = np.arange(len(citations.training)) // 7
    trainer = training.RecommenderTrainer(
        citations.training.counts, citations.training_links, None, (), 0, 1, True, clusters
    )
    folds = trainer._split_cross_fitting_folds()
    assert sorted(np.concatenate(folds)) == list(range(len(clusters)))
    assert len(folds) == training.N_CROSS_FITTING_FOLDS
    assert sum(len(set(clusters[fold])) for fold in folds) == len(set(clusters))


def test_held_out_documents_do_not_affect_fold_features(citations, monkeypatch):
    counts, links = citations.training.counts, citations.training_links
    held_out, features = np.arange(0, len(links), 10), []

    def fit_topics(train, test, n_jobs):
        assert not set(train) & set(held_out)
        return np.ones((len(train), 1)), np.ones((len(test), 1))

    def record_features(extractor, queries, truth, rng):
        probe = queries.from_counts(counts[[1]], np.ones((1, 1)), len(extractor.links))
        features.append(extractor.compute_features(probe))
        return []

    monkeypatch.setattr(training, "_sample_block_examples", record_features)
    other_counts, other_links = counts.toarray(), links.directed.toarray()
    other_counts[held_out], other_links[held_out] = other_counts[1], True
    for data in ((counts, links), (sparse.csr_array(other_counts), tw.Links.from_matrix(other_links))):
        training.RecommenderTrainer(*data, fit_topics, (), 0, 1)._build_fold_examples(held_out, 1)
    np.testing.assert_array_equal(*features)


def test_fold_topics_exclude_held_out_documents(citations, fit_recommender, monkeypatch):
    sizes, original_fit = [], tw.RTM.fit

    def record_fit(self, X, y=None, *, links=None):
        sizes.append(len(links))
        return original_fit(self, X, links=links)

    monkeypatch.setattr(tw.RTM, "fit", record_fit)
    fit_recommender(citations.corpus[:160], citations.links[:160])
    assert sizes == [160] + [140] * training.N_CROSS_FITTING_FOLDS


def test_few_links_give_default_weights_and_a_warning(citations, fit_recommender, model, caplog, tmp_path):
    untrained = fit_recommender(citations.training, tw.Links.from_edges([0, 2], [1, 3], len(citations.training)))
    assert ["2 links" in record.message for record in caplog.records if record.code == "too_few_links"] == [True]
    assert model.learned_
    assert not untrained.learned_
    untrained.save(tmp_path / "model.tw")
    weights = Archive(tmp_path / "model.tw")["recommender/known/ranker/weights"]
    np.testing.assert_array_equal(weights, Ranker.create_default(len(FEATURES)).weights)
    assert compute_mean_rank(untrained.link_scores(citations.queries), citations.truth) < len(citations.training) / 4


def test_ignored_groups_do_not_affect_the_ranking(citations, fit_recommender):
    ablated = fit_recommender(
        citations.training, citations.training_links, ignore=["words", "topics", "neighbours", "direction"]
    )
    orders = np.argsort(ablated.link_scores(citations.queries[:20]), kind="stable")
    assert (orders[:, -5:] == orders[0, -5:]).all()
    with pytest.raises(tw.InputError, match="popularity"):
        fit_recommender(citations.training, citations.training_links, ignore="fame")
