"""The two samplers, against the enumerated posterior and against their own counts."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import gammaln, softmax
from support.synthetic_networks import make_planted_corpus, match_topics

from topicweave import LDA, RTM, InputError, Links
from topicweave.engine import loop
from topicweave.engine.executors.threads import ThreadExecutor, ThreadPool
from topicweave.inference import blocks, gibbs
from topicweave.inference.admixture import LDAModel
from topicweave.inference.gibbs import DenseGibbsSampler, SparseGibbsSampler
from topicweave.inference.link_functions import ExponentialLink
from topicweave.models.rtm.balanced import BalancedLinkTerm
from topicweave.models.rtm.published import PublishedLinkTerm, SequentialLinkTerm
from topicweave.text.counts import to_count_matrix

TINY = np.array([[2, 1, 0], [0, 0, 0], [0, 1, 0], [1, 0, 0]])
ALPHA, WORD_PRIOR = np.array([0.6, 1.0, 1.5]), 0.5
SAMPLERS = [DenseGibbsSampler, SparseGibbsSampler]


def build_sampler_model(sampler, counts, n_topics, alpha=None, word_prior=None, prior=None):
    """Build a model that retains every sweep, so that each one computes the topic means."""
    inference = sampler(1, 0)
    inference.is_retained_sweep = lambda sweep: True
    return LDAModel(to_count_matrix(counts), n_topics, inference, alpha, word_prior, prior)


def iter_sweeps(model, n_sweeps, seed=0):
    """Yield the parameters after each sweep."""
    parameters = model.initialize_parameters(np.random.default_rng(seed))
    executor = ThreadExecutor(model, ThreadPool(1))
    for sweep in range(n_sweeps):
        statistics = executor.run_sweep(parameters, range(executor.n_blocks), seed, sweep)
        parameters = model.run_global_step(parameters, statistics, 1.0)
        yield parameters


def get_count_tables(parameters, lengths):
    """Return the counts of words by topics and of documents by topics."""
    counts = parameters.topics.counts
    return counts.toarray() if sparse.issparse(counts) else counts, parameters.topic_means * lengths[:, None]


def encode_tables(word_topics, document_topics):
    return np.rint(np.vstack([word_topics, document_topics])).astype(int).tobytes()


def compute_log_joint(word_topics, document_topics, alpha, word_prior):
    """Compute the log joint probability of the words and their assignments, up to a constant."""
    return (
        gammaln(document_topics + alpha).sum()
        + gammaln(word_topics + word_prior).sum()
        - gammaln(word_topics.sum(axis=0) + len(word_topics) * word_prior).sum()
    )


def enumerate_posterior(alpha=ALPHA, word_prior=WORD_PRIOR, pairs=(), eta=0.0):
    """Compute the exact posterior of the count tables, by enumerating all assignments of TINY."""
    documents, words = np.repeat(np.nonzero(TINY), TINY[TINY > 0], axis=1)
    outcomes, logs = [], []
    for topics in itertools.product(range(3), repeat=len(words)):
        word_topics, document_topics = np.zeros((TINY.shape[1], 3)), np.zeros((len(TINY), 3))
        np.add.at(word_topics, (words, topics), 1)
        np.add.at(document_topics, (documents, topics), 1)
        means = document_topics / np.maximum(TINY.sum(axis=1, keepdims=True), 1)
        links = sum((eta * means[one]) @ means[other] for one, other in pairs)
        outcomes.append(encode_tables(word_topics, document_topics))
        logs.append(compute_log_joint(word_topics, document_topics, alpha, word_prior) + links)
    probabilities = Counter()
    for key, probability in zip(outcomes, softmax(logs), strict=True):
        probabilities[key] += probability
    return probabilities


def count_samples(model, active_topics, n_samples=10_000):
    """Count the sampled tables. Thinning by 2 makes the samples nearly independent."""
    retained = itertools.islice(iter_sweeps(model, 2 * n_samples + 20), 20, None, 2)
    return Counter(
        encode_tables(*(table[:, active_topics] for table in get_count_tables(sample, TINY.sum(axis=1))))
        for sample in retained
    )


def compute_p_value(frequencies, probabilities):
    """Run Pearson's chi-squared test. Outcomes are binned by probability, for power against a systematic bias."""
    assert frequencies.keys() <= probabilities.keys()
    keys = sorted(probabilities, key=probabilities.get)
    observed, expected = np.array([(frequencies[key], probabilities[key]) for key in keys]).T
    bins = np.unique((np.cumsum(expected) * 39.99).astype(int), return_inverse=True)[1]
    return stats.chisquare(np.bincount(bins, observed), np.bincount(bins, expected) * frequencies.total()).pvalue


# All but three topics have a negligible prior. The three are in one SIMD vector, or in different ones.
@pytest.mark.parametrize(
    ("sampler", "n_topics", "active_topics"),
    [(DenseGibbsSampler, 3, [0, 1, 2]), (DenseGibbsSampler, 20, [1, 15, 17]), (SparseGibbsSampler, 300, [31, 32, 299])],
)
def test_sampler_matches_the_enumerated_posterior(sampler, n_topics, active_topics):
    alpha = np.full(n_topics, 1e-10)
    alpha[active_topics] = ALPHA
    frequencies = count_samples(build_sampler_model(sampler, TINY, n_topics, alpha, WORD_PRIOR), active_topics)
    assert compute_p_value(frequencies, enumerate_posterior()) > 1e-3
    assert compute_p_value(frequencies, enumerate_posterior(alpha=1.5 * ALPHA)) < 1e-3
    assert compute_p_value(frequencies, enumerate_posterior(word_prior=1.3 * WORD_PRIOR)) < 1e-3


def test_sequential_link_term_matches_the_enumerated_posterior():
    pairs, eta = [(0, 2), (2, 3)], np.array([1.5, -1.0, 0.7])

    class FixedLink(ExponentialLink):
        @classmethod
        def fit_with_pseudo_negatives(cls, *_):
            return cls(eta, -2.0)

    prior = SequentialLinkTerm(Links.from_edges(*zip(*pairs, strict=True), len(TINY)), FixedLink, None)
    frequencies = count_samples(
        build_sampler_model(DenseGibbsSampler, TINY, 3, ALPHA, WORD_PRIOR, prior), [0, 1, 2], 3000
    )
    assert compute_p_value(frequencies, enumerate_posterior(pairs=pairs, eta=eta)) > 1e-3
    assert compute_p_value(frequencies, enumerate_posterior(pairs=pairs, eta=0.6 * eta)) < 1e-3


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_objective_is_leave_one_out_log_probability(sampler):
    """With one topic that is the word's smoothed frequency among the rest."""
    counts = make_planted_corpus(10, 12).counts
    model = build_sampler_model(sampler, counts, 1, np.array([0.3]), WORD_PRIOR)
    fit = loop.run_fit_loop(model, ThreadExecutor(model, ThreadPool(1)), seed=0, max_iter=2, tol=0)
    totals = counts.sum(axis=0)[counts.sum(axis=0) > 0]
    expected = totals @ np.log((totals - 1 + WORD_PRIOR) / (totals.sum() - 1 + 12 * WORD_PRIOR))
    assert fit.objectives[1] == pytest.approx(expected / totals.sum(), rel=1e-5)


@pytest.mark.parametrize(
    ("sampler", "n_topics", "link_term"),
    [
        (DenseGibbsSampler, 3, None),
        (DenseGibbsSampler, 20, None),
        (DenseGibbsSampler, 3, BalancedLinkTerm),
        (DenseGibbsSampler, 3, PublishedLinkTerm),
        (DenseGibbsSampler, 3, SequentialLinkTerm),
        (SparseGibbsSampler, 3, None),
        (SparseGibbsSampler, 300, None),
    ],
)
@given(
    counts=arrays(
        np.int8, st.tuples(st.integers(2, 20), st.integers(1, 6)), elements=st.sampled_from([0, 0, 1, 2, 40])
    ).filter(np.any),
    block_size=st.sampled_from([30, 10**9]),
    interleaves=st.booleans(),
    alpha=st.sampled_from([None, 1e-10, 50.0]),
)
def test_counts_are_consistent_with_assignments(sampler, n_topics, link_term, counts, block_size, interleaves, alpha):
    counts = np.insert(counts, 1, 0, axis=0)
    prior = link_term and link_term(Links.from_edges([0, 0], [1, 2], len(counts)), ExponentialLink, 9)
    alpha = alpha and np.full(n_topics, alpha)
    model = build_sampler_model(sampler, counts, n_topics, alpha, None, prior)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "MAX_BLOCK_COST", block_size * model.padded_width // 16)
        patch.setattr(gibbs, "MIN_TOKENS_TO_INTERLEAVE", 0 if interleaves else 10**9)
        sweeps = list(iter_sweeps(model, 5))
    for parameters in sweeps:
        word_topics, document_topics = get_count_tables(parameters, counts.sum(axis=1))
        assert_allclose(document_topics, np.rint(document_topics), atol=1e-3)
        document_topics = np.rint(document_topics)
        assert_array_equal(word_topics.sum(axis=1), counts.sum(axis=0))
        assert_array_equal(document_topics.sum(axis=1), counts.sum(axis=1))
        assert_array_equal(document_topics.sum(axis=0), word_topics.sum(axis=0))
        assert_array_equal(parameters.topics.sizes, word_topics.sum(axis=0)[:n_topics])
        assert parameters.topics.sizes.sum() == counts.sum()
        # A document's tokens in a topic are among that topic's tokens of the document's words.
        assert (document_topics >= 0).all()
        assert (document_topics <= (counts > 0) @ word_topics).all()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_parallel_sampler_approximates_serial_sampler(sampler, monkeypatch):
    planted = make_planted_corpus(200, 60, 3, length=30, alpha=0.3, word_prior=0.3)
    lengths = planted.counts.sum(axis=1)

    def summarize_chain(sampler, seed):
        model = build_sampler_model(sampler, planted.counts, 3, np.full(3, 0.3), 0.3)
        model.initial_topics = planted.topics.T.astype(np.float32)
        retained = [
            [table[:, :3] for table in get_count_tables(sample, lengths)] for sample in iter_sweeps(model, 500, seed)
        ][100:]
        word_topics, document_topics = (np.mean(sample, axis=0) for sample in zip(*retained, strict=True))
        joints = [compute_log_joint(*(table.astype(float) for table in sample), 0.3, 0.3) for sample in retained]
        return len(model.list_block_keys()), word_topics, document_topics, joints

    monkeypatch.setattr(gibbs, "MIN_TOKENS_TO_INTERLEAVE", 10**9)
    one, exact_words, exact_documents, exact_joints = summarize_chain(DenseGibbsSampler, 0)
    monkeypatch.setattr(gibbs, "MIN_TOKENS_TO_INTERLEAVE", 0)
    monkeypatch.setattr(blocks, "MAX_BLOCK_COST", 1500 * sampler(1, 0).get_effective_width(16) // 16)
    several, words, documents, joints = summarize_chain(sampler, 1)
    assert (one, several) == (1, 4)
    assert np.abs(words - exact_words).sum() / 2 < 0.015 * lengths.sum()
    assert np.abs(documents - exact_documents).sum() / 2 < 0.025 * lengths.sum()
    assert abs(np.mean(joints) - np.mean(exact_joints)) < np.std(exact_joints)


@pytest.mark.parametrize(
    ("n_topics", "max_iter", "burn_in", "retained"),
    [
        (3, 10, None, range(5, 10)),
        (3, 10, 9, [9]),
        (3, 65, 5, range(7, 65, 3)),
        (300, 6, 2, range(2, 6)),
    ],
)
def test_result_averages_samples_after_burn_in(n_topics, max_iter, burn_in, retained):
    counts = make_planted_corpus(20, 30).counts
    model = build_sampler_model(
        DenseGibbsSampler if n_topics == 3 else SparseGibbsSampler, counts, n_topics, np.full(n_topics, 0.3), 0.1
    )
    sweeps = [get_count_tables(sample, counts.sum(axis=1)) for sample in iter_sweeps(model, max_iter)]
    words, documents = (np.mean([sweeps[sweep][part] for sweep in retained], axis=0) for part in (0, 1))
    priors = {"doc_topic_prior": 0.3, "topic_word_prior": 0.1}
    fitted = LDA(n_topics, method="gibbs", init="random", max_iter=max_iter, burn_in=burn_in, **priors)
    fitted.set_params(random_state=0).fit(counts)
    words, documents = words.T[:n_topics] + 0.1, documents[:, :n_topics] + 0.3
    expected = (documents / documents.sum(axis=1, keepdims=True)) @ (words / words.sum(axis=1, keepdims=True))
    assert_allclose(fitted.document_topics_ @ fitted.components_, expected, rtol=1e-4)


def test_runs_all_sweeps_without_convergence_warning(caplog):
    assert LDA(2, method="gibbs", max_iter=40, tol=0.9).fit(TINY[[0, 2]]).n_iter_ == 40
    assert "converged" not in caplog.text


def test_sparse_sampler_recovers_priors():
    alpha = np.array([0.1, 0.3, 0.9])
    planted = make_planted_corpus(400, 300, 3, length=60, alpha=alpha, word_prior=0.05)
    model = build_sampler_model(SparseGibbsSampler, planted.counts, 3)
    model.initial_topics = planted.topics.T.astype(np.float32)
    *_, last = iter_sweeps(model, 100)
    assert_allclose(last.document_prior, alpha, rtol=0.25)
    assert last.topics.prior == pytest.approx(0.05, rel=0.3)


def test_sparse_sampler_recovers_topics(monkeypatch):
    monkeypatch.setattr(gibbs, "MAX_DENSE_TOPICS", 16)
    planted = make_planted_corpus(600, 400, 20, length=60, alpha=0.05, word_prior=0.02)
    model = LDA(20, method="gibbs", max_iter=40, random_state=0).fit(planted.counts)
    assert match_topics(planted.topics, model.components_)[1].max() < 0.15


def test_sparse_sampler_requires_many_topics_and_no_links():
    cases = (256, False), (257, False), (257, True)
    assert [type(gibbs.create_gibbs_sampler(*case, 1, 0)) for case in cases] == [
        DenseGibbsSampler,
        SparseGibbsSampler,
        DenseGibbsSampler,
    ]


def test_rounds_up_fractional_counts(caplog):
    whole, fractions = (LDA(2, method="gibbs", max_iter=5, random_state=0).fit(counts) for counts in (TINY, 0.8 * TINY))
    assert caplog.text.count("rounded up") == 1
    assert_array_equal(fractions.components_, whole.components_)


@pytest.mark.parametrize(
    ("model", "counts", "message"),
    [
        (LDA(method="gibbs", max_iter=5, burn_in=5), TINY, "burn_in"),
        (LDA(method="gibbs", burn_in=-1), TINY, "burn_in"),
        (LDA(method="gibbs"), TINY * 500_001, "counts up to 1,000,000"),
        (LDA(method="gibbs"), np.full((40, 40), 1e6), "at most 1,000,000,000 tokens"),
        (RTM(method="ep"), TINY, "method"),
    ],
)
def test_rejects_invalid_input(model, counts, message):
    with pytest.raises(InputError, match=message):
        model.fit(counts)
