"""The caption models' mathematics, against a NumPy reference, exact enumeration and planted parameters."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment
from scipy.special import digamma, gammaln, logsumexp, softmax, xlogy
from scipy.stats import norm
from support.synthetic_images import make_planted_captions

import topicweave as tw
from topicweave.engine.statistics import merge_statistics
from topicweave.models.caption.corr_lda import CorrLDAModel
from topicweave.models.caption.features import validate_region_features
from topicweave.models.caption.gaussians import DiagonalGaussians, WhiteningTransform
from topicweave.models.caption.gm_lda import GMLDAModel
from topicweave.models.caption.gm_mixture import GMMixtureModel
from topicweave.models.caption.model import CAPTION_WARMUP_SWEEPS, RegionFeatures
from topicweave.text.counts import to_count_matrix

MODEL_CLASSES = {"CorrLDA": CorrLDAModel, "GMLDA": GMLDAModel, "GMMixture": GMMixtureModel}
ALPHA, EXPONENT = np.array([0.2, 0.5, 1.0]), 0.6


def compute_dirichlet_terms(gamma, counts):
    """Return E[log p(theta) + log p(z | theta) - log q(theta)]."""
    expected_logs = digamma(gamma) - digamma(gamma.sum())
    normalizers = gammaln(ALPHA.sum()) - gammaln(ALPHA).sum() - gammaln(gamma.sum()) + gammaln(gamma).sum()
    return normalizers + (ALPHA + counts - gamma) @ expected_logs


def run_corr_lda_step(densities, words, state, weights):
    """Update one image as published, and compute its bound term by term. ``words`` is each token's log beta."""
    assignments = state.get("assignments", np.zeros((len(words), len(densities))))
    phi = softmax(densities + weights + assignments.T @ words, axis=1)
    state["assignments"] = assignments = softmax(words @ phi.T, axis=1)
    state["counts"] = counts = phi.sum(axis=0)
    bound = (phi * densities - xlogy(phi, phi)).sum() + compute_dirichlet_terms(ALPHA + counts, counts)
    bound += (assignments * (words @ phi.T - np.log(len(phi))) - xlogy(assignments, assignments)).sum()
    return phi, assignments @ phi, bound


def run_gm_lda_step(densities, words, state, weights):
    log_likelihoods = np.vstack([densities, words])
    phi = softmax(log_likelihoods + weights, axis=1)
    state["counts"] = counts = phi.sum(axis=0)
    bound = (phi * log_likelihoods - xlogy(phi, phi)).sum() + compute_dirichlet_terms(ALPHA + counts, counts)
    return phi[: len(densities)], phi[len(densities) :], bound


def run_gm_mixture_step(densities, words, state, weights):
    joint = densities.sum(axis=0) + words.sum(axis=0) + weights
    return (np.tile(softmax(joint), (len(densities), 1)), np.tile(softmax(joint), (len(words), 1)), logsumexp(joint))


REFERENCE_STEPS = {"CorrLDA": run_corr_lda_step, "GMLDA": run_gm_lda_step, "GMMixture": run_gm_mixture_step}


def build_small_model(name):
    planted = make_planted_captions(name, 12, 3, 6, 2, length=3)
    planted.counts[4] = 0
    regions = validate_region_features([features[:3] for features in planted.regions])
    regions = RegionFeatures(
        WhiteningTransform.from_features(regions.values, True).transform_features(regions.values), regions.indptr
    )
    return MODEL_CLASSES[name](
        regions,
        to_count_matrix(planted.counts),
        DiagonalGaussians.from_means(regions.values[[0, 10, 20]], 0.3),
        EXPONENT,
        0.2,
        ALPHA,
    ), planted


def iter_image_terms(model, planted, parameters):
    """Yield each image's regions, their tempered log densities, its tokens, and their log probabilities."""
    gaussians = parameters.gaussians
    for x, counts in zip(np.split(model.regions.values, model.regions.indptr[1:-1]), planted.counts, strict=True):
        densities = norm.logpdf(x[:, None], gaussians.means, np.sqrt(gaussians.variances)).sum(axis=2)
        tokens = np.repeat(np.arange(len(counts)), counts)
        yield x, EXPONENT * densities, tokens, parameters.log_word_probabilities[tokens, :3].astype(float)


@pytest.mark.parametrize("name", MODEL_CLASSES)
def test_sweep_statistics_and_bound_match_numpy_reference(name):
    model, planted = build_small_model(name)
    parameters, block, state = model.initialize_parameters(None), model.build_block((0, 12)), None
    states = [{"counts": 0} for _ in range(12)]
    for sweep in range(CAPTION_WARMUP_SWEEPS + 3):
        bound, moments, word_topics = 0, 0, np.zeros((6, 3))
        for image_state, (x, densities, tokens, words) in zip(
            states, iter_image_terms(model, planted, parameters), strict=True
        ):
            weights = digamma(ALPHA + image_state["counts"] * (sweep >= CAPTION_WARMUP_SWEEPS))
            phi, token_topics, image_bound = REFERENCE_STEPS[name](
                densities, words, image_state, np.log(parameters.prior) if name == "GMMixture" else weights
            )
            bound, moments = bound + image_bound, moments + np.column_stack([x, x * x, np.ones(len(x))]).T @ phi
            np.add.at(word_topics, tokens, token_topics)
        state, statistics = model.run_local_step(parameters, block, state, None)
        statistics = merge_statistics([statistics])
        assert statistics["bound"] == pytest.approx(bound, rel=1e-4)
        assert_allclose(statistics["moments"][:, :3], moments, atol=2e-3)
        assert_allclose(statistics["word_topics"][:, :3], word_topics, atol=2e-3)
        parameters = model.run_global_step(parameters, statistics, 1)


def test_corr_lda_bound_is_slightly_below_enumerated_likelihood():
    model, planted = build_small_model("CorrLDA")
    parameters, block, state = model.initialize_parameters(None), model.build_block((0, 12)), None
    for _ in range(15):
        e_step_parameters = parameters
        state, statistics = model.run_local_step(parameters, block, state, None)
        parameters = model.run_global_step(parameters, merge_statistics([statistics]), 1)
    exact = 0
    for _, densities, _, words in iter_image_terms(model, planted, e_step_parameters):
        terms = []
        for z in map(list, itertools.product(range(3), repeat=3)):
            prior = (gammaln(ALPHA + np.bincount(z, minlength=3)) - gammaln(ALPHA)).sum()
            prior += gammaln(ALPHA.sum()) - gammaln(ALPHA.sum() + 3)
            terms.append(prior + densities[range(3), z].sum() + np.log(np.exp(words[:, z]).mean(axis=1)).sum())
        exact += logsumexp(terms)
    assert exact - 12 < statistics["bound"] < exact


def test_gaussian_update_maximizes_posterior():
    rng = np.random.default_rng(0)
    x, phi = rng.normal(size=(40, 2)), rng.dirichlet([0.3] * 3, 40)
    gaussians, moments = DiagonalGaussians.from_means(x[:3], 1), phi.T @ np.column_stack([x, x * x, np.ones(40)])
    for _ in range(100):
        gaussians = gaussians.estimate_posterior_mode(moments)

    def compute_log_posterior(means, variances):
        densities = norm.logpdf(x[:, None], means, np.sqrt(variances)).sum(axis=2)
        return (phi * densities).sum() + DiagonalGaussians(means, variances).compute_log_prior()

    best = compute_log_posterior(gaussians.means, gaussians.variances)
    for step in rng.normal(0, 1e-3, (20, 2, 3, 2)):
        assert compute_log_posterior(gaussians.means + step[0], gaussians.variances + step[1]) < best


@pytest.mark.parametrize("name", MODEL_CLASSES)
@pytest.mark.parametrize("seed", range(3))
def test_recovers_planted_parameters(name, seed):
    planted = make_planted_captions(name, 500, 5, 20, length=8, seed=seed)
    prior = None if name == "GMMixture" else 0.3
    model = getattr(tw, name)(5, tempering=1, doc_topic_prior=prior, whiten=False, random_state=seed)
    model.fit(planted.regions, planted.counts)
    distances = np.abs((model.means_[None] - planted.means[:, None]) / planted.standard_deviations[:, None]).max(axis=2)
    order = linear_sum_assignment(distances)[1]
    assert distances[range(5), order].max() < 0.2
    assert_allclose(np.sqrt(model.variances_[order]), planted.standard_deviations, rtol=0.15)
    assert np.abs(model.components_[order] - planted.topics).sum(axis=1).max() / 2 < 0.12


@pytest.mark.parametrize("name", MODEL_CLASSES)
def test_default_hyperparameters_recover_planted_means(name):
    planted = make_planted_captions(name, 300, 5, 20, seed=1)
    model = getattr(tw, name)(5, random_state=0).fit(planted.regions, planted.counts)
    distances = np.abs((model.means_[None] - planted.means[:, None]) / planted.standard_deviations[:, None]).max(axis=2)
    assert distances.min(axis=1).max() < 0.3


@pytest.mark.parametrize("name", MODEL_CLASSES)
@pytest.mark.parametrize(("n_topics", "tempering"), [(1, 1), (6, 1), (19, 0.4), (70, 0.8)])
def test_bound_is_monotonic(name, n_topics, tempering):
    planted = make_planted_captions("GMLDA", 80, 8, n_features=2)
    planted.counts[::7] = 0
    model = getattr(tw, name)(n_topics, tempering=tempering, max_iter=40, tol=0, random_state=0)
    objective = model.fit(planted.regions, planted.counts).objective_
    assert len(objective) == 40
    assert np.diff(objective).min() > -1e-4  # float32 rounding, with variances at their lower limit
    assert n_topics == 1 or objective[-1] > objective[0]


def test_region_names_match_planted_topics():
    planted = make_planted_captions(n_images=300)
    model = tw.CorrLDA(4, random_state=0).fit(planted.regions, planted.counts)
    predicted_words = model.name_regions(planted.regions)["word"].cast(int).to_numpy()
    true_topics = planted.topics[np.concatenate(planted.region_topics)]
    assert np.mean(true_topics[range(len(predicted_words)), predicted_words] > 0.8 * true_topics.max(axis=1)) > 0.97


def test_ambiguous_region_takes_topic_of_other_regions():
    coefficients = DiagonalGaussians(np.array([[-1.0], [1.0]]), np.full((2, 1), 0.1)).compute_natural_parameters(1)
    regions = RegionFeatures(np.array([[0], [1], [1], [0]], np.float32), np.array([0, 3, 4], np.int32))
    responsibilities, _ = CorrLDAModel.infer_topics(regions, coefficients, np.array([0.5, 0.5]))
    assert_allclose(responsibilities[[0, 3], 1], [2.5 / 3, 0.5], atol=1e-3)


def test_tuned_tempering_beats_none_on_redundant_features():
    planted = make_planted_captions("GMMixture", 260, n_features=2)
    rng = np.random.default_rng(0)
    noisy = [
        np.repeat(features / [1, 10] + rng.normal(0, 6, features.shape), 8, axis=1) for features in planted.regions
    ]
    scores = [
        tw.GMMixture(30, whiten=False, random_state=0, **overrides)
        .fit(noisy[:160], planted.counts[:160])
        .score(noisy[160:], planted.counts[160:])
        for overrides in ({}, {"tempering": 1})
    ]
    assert scores[0] > scores[1] + 0.02
