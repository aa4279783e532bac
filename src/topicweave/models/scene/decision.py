"""The decision rules that classify an image from the Dirichlet priors of the classes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, log_softmax

from topicweave.engine.executors.threads import ThreadPool
from topicweave.inference.blocks import CountBlock
from topicweave.inference.mean_field import MeanField
from topicweave.models.scene.model import compute_class_statistics, update_class_priors
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.messages import report_progress

# Added to the mean class prior to infer an image of unknown class. With a prior below 1, mean-field inference drives
# arbitrary topics to zero, which would rule out the classes that expect them.
PRIOR_SMOOTHING = 1.0
# Tempers the likelihood, because a Dirichlet treats the correlated topic counts as nearly independent.
EVIDENCE_WEIGHT = 0.15
# The precision of the normal prior on each log alpha around its generative estimate, and the bound on its shift.
LOG_PRIOR_PRECISION, MAX_LOG_PRIOR_SHIFT = 1.5, 5.0
FIXED_POINT_STEPS, GRADIENT_STEPS = 30, 30


def compute_polya_log_likelihood(counts: Float64Array, prior: Float64Array) -> Float64Array:
    """Return the Dirichlet-multinomial (Polya) log probability of each image's sequence of topic assignments.

    ``counts`` has shape (n_images, n_topics) and ``prior`` (n_topics,).
    """
    topic_terms = (gammaln(prior + counts) - gammaln(prior)).sum(axis=1)
    return topic_terms + gammaln(prior.sum()) - gammaln(prior.sum() + counts.sum(axis=1))


def compute_class_log_evidence(counts: Float64Array, class_priors: Float64Array, threads: ThreadPool) -> Float64Array:
    """Return the (n_images, n_classes) tempered log likelihoods of the topic ``counts``: the discriminative rule."""
    columns = threads.map(lambda prior: compute_polya_log_likelihood(counts, prior), list(class_priors))
    return EVIDENCE_WEIGHT * np.column_stack(list(columns))


def compute_class_elbo(words: sparse.csr_array, probabilities: Float32Array, prior: Float64Array) -> Float64Array:
    """Return each image's mean-field evidence lower bound under one class's ``prior``: the generative rule.

    ``words`` has shape (n_images, n_words) and ``probabilities`` (n_words, width).
    """
    n_topics = len(prior)
    padded_counts = MeanField().fold_in(probabilities, prior, CountBlock.from_row_range(words, 0, words.shape[0]))
    counts = padded_counts[:, :n_topics].astype(np.float64)
    log_weights = digamma(prior + counts)
    log_weights -= log_weights.max(axis=1, keepdims=True)
    images = np.repeat(np.arange(words.shape[0]), np.diff(words.indptr))
    likelihoods = np.einsum("ek,ek->e", np.exp(log_weights)[images], probabilities[words.indices, :n_topics])
    word_terms = np.bincount(images, words.data * np.log(likelihoods), words.shape[0])
    return word_terms + compute_polya_log_likelihood(counts, prior) - (counts * log_weights).sum(axis=1)


def fit_discriminative_priors(
    counts: Float64Array, classes: NDArray[np.intp], class_priors: Float64Array, threads: ThreadPool
) -> Float64Array:
    """Return the (n_classes, n_topics) priors with which ``compute_class_log_evidence`` best predicts ``classes``.

    Minka's fixed point first fits the priors to ``counts``, and L-BFGS then minimizes the penalized cross-entropy.
    """
    for _ in range(FIXED_POINT_STEPS):
        class_priors = update_class_priors(class_priors, compute_class_statistics(counts, classes, class_priors))
    steps = iter(range(1, GRADIENT_STEPS + 1))
    result = minimize(
        make_classification_loss(counts, classes, class_priors, threads),
        np.zeros(class_priors.size),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-MAX_LOG_PRIOR_SHIFT, MAX_LOG_PRIOR_SHIFT)] * class_priors.size,
        options={"maxiter": GRADIENT_STEPS},
        callback=lambda _: report_progress("Training the classifier", next(steps), GRADIENT_STEPS),
    )
    return class_priors * np.exp(result.x.reshape(class_priors.shape))


def make_classification_loss(
    counts: Float64Array, classes: NDArray[np.intp], reference_priors: Float64Array, threads: ThreadPool
) -> Callable[[Float64Array], tuple[float, Float64Array]]:
    """Return a function of the flattened ``log(priors / reference_priors)`` that gives the loss and its gradient.

    The loss is the cross-entropy of ``classes`` plus an L2 penalty on the argument.
    """
    lengths, log_class_sizes = counts.sum(axis=1), np.log(np.bincount(classes))
    true_cells = np.arange(len(classes)), classes

    def compute_loss(log_ratios: Float64Array) -> tuple[float, Float64Array]:
        priors = reference_priors * np.exp(log_ratios.reshape(reference_priors.shape))
        log_probabilities = log_softmax(compute_class_log_evidence(counts, priors, threads) + log_class_sizes, axis=1)
        residuals = np.exp(log_probabilities)
        residuals[true_cells] -= 1

        def compute_class_gradient(label: int) -> Float64Array:
            prior, residual = priors[label], residuals[:, label]
            sum_term = digamma(prior.sum()) - digamma(prior.sum() + lengths)
            return prior * (residual @ (digamma(prior + counts) - digamma(prior)) + residual @ sum_term)

        gradient = EVIDENCE_WEIGHT * np.concatenate(list(threads.map(compute_class_gradient, range(len(priors)))))
        loss = -log_probabilities[true_cells].sum() + LOG_PRIOR_PRECISION * (log_ratios @ log_ratios) / 2
        return loss, gradient + LOG_PRIOR_PRECISION * log_ratios

    return compute_loss
