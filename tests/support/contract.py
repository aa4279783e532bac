"""The text estimators that tests/models/contract tests: every registered one, and the variants in ``VARIANTS``.

The fixture ``model`` covers all of them, ``topic_model`` the probabilistic ones, and ``link_model`` those with links.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

import topicweave as tw
from support.synthetic_networks import make_planted_corpus, make_planted_links
from topicweave.models.base import TopicModel
from topicweave.models.registry import TEXT_MODELS

VARIANTS = {
    "lda-variational": tw.LDA(method="variational"),
    "lda-gibbs": tw.LDA(method="gibbs"),
    "lda-gibbs-sparse": tw.LDA(method="gibbs"),
    "lda-ep": tw.LDA(method="ep"),
    "ctm-mean-field": tw.CTM(method="mean_field"),
    "rtm-gibbs": tw.RTM(method="gibbs"),
    "rtm-variational-sigmoid": tw.RTM(method="variational", link="sigmoid"),
    "rtm-published-sigmoid": tw.RTM(link="sigmoid", link_term="published"),
    "rtm-variational-published": tw.RTM(method="variational", link_term="published"),
    "rtm-in-turn": tw.RTM(link_term="published-in-turn"),
}
ESTIMATORS = {name: entry.load_class()() for name, entry in TEXT_MODELS.items()} | VARIANTS

PLANTED = make_planted_corpus(36, 40, 3, length=20, word_prior=0.1)
COUNTS, TEXTS = PLANTED.counts.toarray().astype(float), PLANTED.texts
LINKS = make_planted_links(PLANTED.means, 3, -4)
IDS = [f"doc-{row}" for row in range(len(TEXTS))]


def supports_links(estimator):
    return has_fit_parameter(estimator, "links")


def is_probabilistic(estimator):
    return isinstance(estimator, TopicModel)


def is_sampler(estimator):
    return estimator.get_params().get("method") == "gibbs"


def set_sweep_count(estimator, max_iter):
    return estimator.set_params(max_iter=max_iter, tol=0) if is_probabilistic(estimator) else estimator


def make_small_estimator(name):
    return set_sweep_count(clone(ESTIMATORS[name]).set_params(n_components=3, random_state=0), 14)


def get_link_arguments(model, links=LINKS):
    return {"links": links} if supports_links(model) else {}


def clone_with_parameters(model, **parameters):
    """Clone ``model`` with ``parameters``. A recommender forwards those that it lacks to its topic model."""
    model = clone(model)
    if "topic_model" in model.get_params():
        topic_model = model.topic_model or tw.RTM()
        forwarded = {name: parameters.pop(name) for name in list(parameters) if name not in model.get_params()}
        model.set_params(topic_model=topic_model.set_params(**forwarded))
    if isinstance(model, tw.LSI | tw.PLSI | tw.CTM) and parameters.keys() - model.get_params().keys():
        pytest.skip("The model has no such parameter.")
    return model.set_params(**parameters)


def fit_clone(model, X=COUNTS, links=LINKS, **parameters):
    return clone_with_parameters(model, **parameters).fit(X, **get_link_arguments(model, links))


def make_corpus(**options):
    return tw.Corpus.from_texts(TEXTS, ids=IDS, **options)


def collect_outputs(model, X):
    """Return the numerical outputs of a fitted model."""
    outputs = [model.components_, model.topic_shares_, model.document_topics_, model.transform(X)]
    if supports_links(model) and model.links_.n_links:
        outputs += [model.link_scores(X), model.word_scores([model.ids_[:2], []])]
    return outputs


def assert_same_outputs(model, reference, X=COUNTS):
    for actual, expected in zip(collect_outputs(model, X), collect_outputs(reference, X), strict=True):
        assert_array_equal(actual, expected)


def assert_valid_outputs(model, X):
    assert (np.diff(model.topic_shares_) <= 0).all()
    if not is_probabilistic(model):
        assert all(np.isfinite(values).all() for values in collect_outputs(model, X))
        assert_allclose(model.components_ @ model.components_.T, np.eye(len(model.components_)), atol=1e-4)
        return
    for values in collect_outputs(model, X):
        assert ((values >= 0) & (values <= 1 + 1e-6)).all()
    for rows in (model.components_, model.topic_shares_, model.document_topics_, model.transform(X)):
        assert_allclose(rows.sum(axis=-1), 1)


def get_empty_document_result(model):
    """Return the expected ``transform`` of an empty document."""
    if isinstance(model, tw.CTM):
        return model.transform(np.zeros((1, model.n_features_in_)))[0]
    if isinstance(model, tw.PLSI):
        return np.full(3, 1 / 3)
    return model.doc_topic_prior_ / model.doc_topic_prior_.sum() if is_probabilistic(model) else np.zeros(3)


def replace_first_row(values):
    return np.vstack([values, COUNTS[1:]])


def assert_raises_input_error(message):
    return pytest.raises(tw.InputError, match=rf"\A[^\n]*{message}[^\n]*\Z")
