"""The methods and attributes that a fitted recommender delegates to its topic model."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from scipy import sparse
from sklearn.utils.metaestimators import available_if

from topicweave.corpus.corpus import DocumentsLike
from topicweave.models.base import TopicModel
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError


class DelegatedAttribute:
    """Reads the attribute of the same name from the topic model, or raises ``AttributeError``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: TopicModelDelegates | None, owner: type) -> object:
        return self if instance is None else getattr(instance._topic_model, self._name)


def _delegate_method(name: str) -> Callable[..., object]:
    """Create a method that calls the topic model's method ``name``, and that exists only if that one does."""

    def call_method(self: TopicModelDelegates, *arguments: object, **options: object) -> object:
        return getattr(self._topic_model, name)(*arguments, **options)

    def has_method(recommender: TopicModelDelegates) -> bool:
        try:
            return hasattr(recommender._topic_model, name)
        except InputError:  # available_if would report an invalid file as AttributeError. The call raises it instead.
            return True

    call_method.__name__, call_method.__doc__ = name, f"Call the topic model's ``{name}``."
    return available_if(has_method)(call_method)


class TopicModelDelegates(TopicModel):
    """The members of the fitted topic model. ``partial_fit`` is excluded: it would not retrain the recommender."""

    doc_topic_prior_ = DelegatedAttribute()
    topic_word_prior_ = DelegatedAttribute()
    tempering_ = DelegatedAttribute()
    link_coefficients_ = DelegatedAttribute()
    link_intercept_ = DelegatedAttribute()
    link_strength_ = DelegatedAttribute()
    topic_means_ = DelegatedAttribute()
    mean_ = DelegatedAttribute()
    covariance_ = DelegatedAttribute()
    correlation_ = DelegatedAttribute()
    smoothing_ = DelegatedAttribute()
    slices_ = DelegatedAttribute()
    times_ = DelegatedAttribute()

    # The topic model's parameters, other than those that the recommender has itself.
    method = DelegatedAttribute()
    init = DelegatedAttribute()
    doc_topic_prior = DelegatedAttribute()
    topic_word_prior = DelegatedAttribute()
    burn_in = DelegatedAttribute()
    tempering = DelegatedAttribute()
    link = DelegatedAttribute()
    link_term = DelegatedAttribute()
    rho = DelegatedAttribute()
    slices = DelegatedAttribute()
    batch_size = DelegatedAttribute()
    checkpoint = DelegatedAttribute()
    scheduler = DelegatedAttribute()

    @property
    def document_topics_(self) -> Float64Array:
        """The topic model's fitted proportions, with shape (n_documents, n_topics)."""
        return self._topic_model.document_topics_

    def score(self, X: DocumentsLike, y: object = None) -> float:
        """Return the topic model's ``score``, which measures the fit to the words and not to the links."""
        return self._topic_model.score(X)

    perplexity = _delegate_method("perplexity")
    word_scores = _delegate_method("word_scores")
    predict_words = _delegate_method("predict_words")
    correlations = _delegate_method("correlations")
    topic_graph = _delegate_method("topic_graph")
    plot_graph = _delegate_method("plot_graph")
    at = _delegate_method("at")
    table_perplexity = _delegate_method("table_perplexity")
    trends = _delegate_method("trends")
    words_over_time = _delegate_method("words_over_time")
    correlations_over_time = _delegate_method("correlations_over_time")
    typical_over_time = _delegate_method("typical_over_time")
    plot_trends = _delegate_method("plot_trends")
    plot_words = _delegate_method("plot_words")
    plot_correlations = _delegate_method("plot_correlations")

    @property
    @abstractmethod
    def _topic_model(self) -> Any: ...

    def _infer_proportions(self, counts: sparse.csr_array) -> Float64Array:
        return self._topic_model._infer_proportions(counts)
