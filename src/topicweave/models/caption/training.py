"""The fit of a caption estimator: validation, feature extraction, tuning, and assembly of the fitted state."""

import math
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from topicweave.corpus.corpus import DocumentsLike
from topicweave.corpus.disk_counts import materialize_counts
from topicweave.engine.executors.threads import ThreadPool
from topicweave.images.collection import Images
from topicweave.images.feature_versions import MAX_REGIONS, REGION_FEATURE_VERSION
from topicweave.images.reader import ImagesLike, resolve_image_input
from topicweave.inference.base import sum_columns
from topicweave.kernels.simd import round_up_to_lanes
from topicweave.models.caption.features import (
    extract_region_features,
    mask_captions_without_regions,
    resolve_training_captions,
    validate_region_features,
)
from topicweave.models.caption.gaussians import WhiteningTransform
from topicweave.models.caption.model import CaptionedModel, RegionFeatures, smooth_word_probabilities
from topicweave.models.caption.schema import RegionParameters, RegionRecord
from topicweave.models.caption.selection import CaptionHyperparameters, CaptionTrainer
from topicweave.models.fit_warnings import warn_if_not_converged
from topicweave.models.persistence.schema import (
    FitHistory,
    ImageFeatureRecord,
    ImageFiles,
    TopicAssignments,
    TopicDistributions,
    Topics,
)
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import TrainingCorpus, build_corpus_components
from topicweave.utils import validation
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import format_count

MAX_AUTOMATIC_TOPICS = 1000
BYTES_PER_WORD_TOPIC, BYTES_PER_IMAGE_TOPIC, BYTES_PER_FEATURE = 48, 32, 32


class CaptionSettings(Protocol):
    """The attributes of a caption estimator that training reads."""

    _MODEL_CLASS: ClassVar[type[CaptionedModel]]
    _POINTS_PER_TOPIC: ClassVar[int]
    n_components: int | None
    tempering: float | None
    topic_word_prior: float | None
    whiten: bool
    n_regions: int
    max_iter: int
    tol: float
    random_state: RandomStateLike
    n_jobs: int | None

    def _get_document_prior(self) -> ArrayLike | None: ...


def fit_caption_model(estimator: CaptionSettings, regions: ImagesLike, captions: DocumentsLike | None) -> FittedState:
    """Fit a caption model with the parameters of ``estimator``, and return the state with topics sorted by size."""
    max_iter = validation.validate_integer("max_iter", estimator.max_iter, 1)
    tol, seed = validation.validate_number("tol", estimator.tol, 0, 1), validation.resolve_seed(estimator.random_state)
    n_regions = validation.validate_integer("n_regions", estimator.n_regions, 1, MAX_REGIONS)
    if not isinstance(estimator.whiten, bool | np.bool_):
        raise validation.make_parameter_error("whiten", estimator.whiten, "True or False")
    source = resolve_image_input(regions)
    source = source if isinstance(source, Images) else validate_region_features(source)
    corpus = resolve_training_captions(source, captions)
    counts = materialize_counts(corpus.counts, type(estimator).__name__)
    with limit_blas_threads(), ThreadPool(estimator.n_jobs) as threads:
        _validate_hyperparameters(estimator, None)  # Fail before the slow feature extraction.
        features = source if isinstance(source, RegionFeatures) else extract_region_features(source, n_regions, threads)
        counts = mask_captions_without_regions(corpus, counts, features)
        n_topics = _resolve_topic_count(estimator, features, counts.shape[1])
        whitening = WhiteningTransform.from_features(features.values, estimator.whiten)
        whitened = RegionFeatures(whitening.transform_features(features.values), features.indptr)
        trainer = CaptionTrainer(estimator._MODEL_CLASS, whitened, counts, n_topics, seed, threads)
        hyperparameters = trainer.tune_hyperparameters(_validate_hyperparameters(estimator, n_topics))
        model, fit = trainer.fit_model(trainer.initialize_gaussians(), hyperparameters, max_iter, tol)
    warn_if_not_converged(fit, tol)
    parameters = fit.parameters
    topic_sizes = sum_columns(parameters.image_topics)[:n_topics]
    order = np.argsort(-topic_sizes, kind="stable")
    proportions = model.compute_caption_topics(parameters.image_topics.take(order, axis=1), parameters.prior[order])
    topic_words = normalize_rows(smooth_word_probabilities(parameters.word_topics, model.pseudo_counts).T[order])
    settings = RegionRecord(model.exponent, len(whitening.centre), len(whitening.basis))
    means, variances = parameters.gaussians.means[order], parameters.gaussians.variances[order]
    state = FittedState(
        *build_corpus_components(corpus),
        Topics(normalize_rows(topic_sizes[order])),
        TopicDistributions(topic_words, parameters.prior[order]),
        TopicAssignments(proportions.astype(np.float32)),
        RegionParameters(settings, whitening.centre, whitening.projection, whitening.basis, means, variances),
        FitHistory.from_result(fit, "variational", seed, model.word_prior),
    )
    if isinstance(source, Images):
        state.set_component(ImageFiles(ImageFeatureRecord(REGION_FEATURE_VERSION, n_regions, source.file_column)))
    return state.replace(state[TrainingCorpus].replace(lengths=np.diff(features.indptr).astype(np.float64)))


def _validate_hyperparameters(estimator: CaptionSettings, n_topics: int | None) -> CaptionHyperparameters:
    """Validate the hyperparameters. A prior for each topic is skipped while ``n_topics`` is None."""
    if estimator.n_components is not None:
        validation.validate_integer("n_components", estimator.n_components, 1, validation.MAX_TOPICS)
    tempering, alpha, word_prior = estimator.tempering, estimator._get_document_prior(), estimator.topic_word_prior
    document_prior: Float64Array | float | None = None
    if alpha is not None and np.ndim(alpha) == 0:
        document_prior = validation.validate_number(
            "doc_topic_prior", alpha, validation.MIN_PRIOR, validation.MAX_PRIOR
        )
    elif n_topics is not None:
        document_prior = validation.validate_document_prior(alpha, n_topics)
    word_prior = None if word_prior is None else validation.validate_word_prior(word_prior)
    tempering = None if tempering is None else validation.validate_number("tempering", tempering, 0.01, 1)
    return CaptionHyperparameters(tempering, document_prior, word_prior)


def _resolve_topic_count(estimator: CaptionSettings, features: RegionFeatures, n_words: int) -> int:
    """Return ``n_components`` or its default for this collection, and check that the fit has enough memory."""
    n_topics, (n_regions, n_features) = estimator.n_components, features.values.shape
    if n_topics is None:
        n_points = len(estimator._MODEL_CLASS.get_seeding_points(features))
        n_topics = min(max(n_points // estimator._POINTS_PER_TOPIC, 2 * math.isqrt(n_points)), MAX_AUTOMATIC_TOPICS)
    bytes_per_topic = BYTES_PER_WORD_TOPIC * (n_words + n_features) + BYTES_PER_IMAGE_TOPIC * features.n_images
    require_memory(
        round_up_to_lanes(n_topics) * bytes_per_topic + BYTES_PER_FEATURE * n_features * (n_regions + n_features),
        f"Fitting {format_count(n_topics, 'topic')} to {format_count(features.n_images, 'image')} "
        f"with {format_count(n_features, 'feature')}",
        "Reduce `n_components` or the number of features.",
    )
    return int(n_topics)
