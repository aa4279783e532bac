"""The relational topic model of Chang and Blei (2010) in dense, double-precision NumPy.

It shares no code with the package. An iteration gives each document one update, and then estimates the
parameters. The link coefficients start at zero.
"""

import numpy as np
from scipy.special import digamma, expit, gammaln, log_expit, xlogy


class ReferenceRTM:
    def __init__(self, counts, adjacency, topics, alpha, word_prior, rho, link, is_sequential, ridge=0.1):
        self.counts, self.adjacency, self.topics, self.alpha = counts, adjacency, topics, alpha
        self.word_prior, self.rho, self.link = word_prior, rho, link
        self.is_sequential, self.ridge = is_sequential, ridge
        self.lengths = counts.sum(axis=1)
        self.phi = np.zeros((*counts.shape, len(alpha)))
        self.gamma = np.tile(alpha, (len(counts), 1))
        self.means = self.gamma / alpha.sum()
        self.prior_products = (alpha / alpha.sum()) ** 2
        self.eta, self.nu = np.zeros(len(alpha)), 0.0

    def run_iteration(self):
        """Return the objective at the point where all but the topics have been updated."""
        self.update_documents()
        self.update_link()
        objective = self.compute_word_elbo() + self.compute_link_objective()
        self.update_topics()
        return objective

    def update_documents(self):
        neighbour_means = self.means if self.is_sequential else self.means.copy()
        for document in np.flatnonzero(self.lengths):
            gradient = np.zeros_like(self.eta)
            for neighbour in np.flatnonzero(self.adjacency[document]):
                psi = expit(self.eta @ (neighbour_means[document] * neighbour_means[neighbour]) + self.nu)
                gradient += (1 if self.link == "exponential" else 1 - psi) * self.eta * neighbour_means[neighbour]
            phi = self.topics.T * np.exp(digamma(self.gamma[document]) + gradient / self.lengths[document])
            self.phi[document] = phi / phi.sum(axis=1, keepdims=True)
            tokens = self.counts[document] @ self.phi[document]
            self.gamma[document] = self.alpha + tokens
            self.means[document] = tokens / self.lengths[document]

    def update_topics(self):
        table = np.einsum("dv,dvk->kv", self.counts, self.phi) + self.word_prior
        self.topics = table / table.sum(axis=1, keepdims=True)

    def update_link(self):
        products, p = self.compute_link_products(), self.prior_products
        if self.link == "exponential":
            same_topic = products.sum(axis=0)
            different_topic = len(products) - same_topic.sum()
            self.nu = np.log(different_topic) - np.log(self.rho * (1 - p.sum()) + different_topic)
            self.eta = np.log(same_topic) - np.log(same_topic + self.rho * p) - self.nu
            return
        features = np.column_stack([np.vstack([products, p]), np.ones(len(products) + 1)])
        outcomes = np.append(np.ones(len(products)), 0)
        example_weights = np.append(np.ones(len(products)), self.rho)
        weights = np.zeros(len(p) + 1)
        for _ in range(100):
            psi = expit(features @ weights)
            gradient = features.T @ (example_weights * (outcomes - psi)) - self.ridge * weights
            hessian = (features.T * example_weights * psi * (1 - psi)) @ features + self.ridge * np.eye(len(weights))
            step = np.linalg.solve(hessian, gradient)
            weights += step / max(np.abs(features @ step).max(), 1)  # A longer Newton step can diverge.
        self.eta, self.nu = weights[:-1], weights[-1]

    def compute_link_products(self):
        sources, targets = np.nonzero(np.triu(self.adjacency))
        return self.means[sources] * self.means[targets]

    def compute_link_objective(self):
        linear, p = self.compute_link_products() @ self.eta + self.nu, self.prior_products
        if self.link == "exponential":
            negative_term = p @ np.log1p(-np.exp(self.eta + self.nu)) + (1 - p.sum()) * np.log1p(-np.exp(self.nu))
            return linear.sum() + self.rho * negative_term
        penalty = self.ridge / 2 * (self.eta @ self.eta + self.nu**2)
        return log_expit(linear).sum() + self.rho * log_expit(-(self.eta @ p + self.nu)) - penalty

    def compute_word_elbo(self):
        """The evidence lower bound of LDA, term by term."""
        log_theta = digamma(self.gamma) - digamma(self.gamma.sum(axis=1, keepdims=True))
        tokens = self.counts[:, :, None] * self.phi
        bound = (
            _compute_dirichlet_log_density(self.alpha, log_theta).sum()
            - _compute_dirichlet_log_density(self.gamma, log_theta).sum()
        )
        bound += (tokens * log_theta[:, None]).sum() + xlogy(tokens, self.topics.T).sum()
        bound -= xlogy(tokens, self.phi).sum()
        if self.word_prior:
            # Adding the prior to the counts finds the mode of the topics' logits, whose density this is.
            log_topics = np.log(self.topics)
            prior = np.full(self.topics.shape[1], self.word_prior)
            bound += _compute_dirichlet_log_density(prior, log_topics).sum() + log_topics.sum()
        return bound


def _compute_dirichlet_log_density(concentration, log_proportions):
    log_normalizer = gammaln(concentration.sum(axis=-1)) - gammaln(concentration).sum(axis=-1)
    return log_normalizer + ((concentration - 1) * log_proportions).sum(axis=-1)
