"""The scene model as a scikit-learn classifier."""

import copy
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
lazy from matplotlib.figure import Figure

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_counts import materialize_counts
from topicweave.engine.executors.threads import ThreadPool
from topicweave.images.collection import Images
from topicweave.images.feature_versions import DECISION_RULES, PATCH_FEATURE_VERSION
from topicweave.images.reader import ImagesLike, resolve_image_input
from topicweave.inference.base import InferenceMethod
from topicweave.inference.blocks import compute_fold_in_bounds
from topicweave.inference.mean_field import MeanField
from topicweave.io.files import PathLike
from topicweave.kernels.simd import pad_to_lanes
from topicweave.models.admixture import Admixture
from topicweave.models.mixins.image_model import ImageModel
from topicweave.models.mixins.priors import WordPriorMixin
from topicweave.models.persistence.schema import ImageFeatureRecord, ImageFiles, TopicDistributions
from topicweave.models.persistence.validators import require_type
from topicweave.models.scene.decision import (
    PRIOR_SMOOTHING,
    compute_class_elbo,
    compute_class_log_evidence,
    fit_discriminative_priors,
)
from topicweave.models.scene.features import build_codebook, extract_visual_words
from topicweave.models.scene.labels import encode_class_labels, resolve_class_labels
from topicweave.models.scene.model import create_scene_model
from topicweave.models.scene.schema import ClassRecord, SceneParameters
from topicweave.readers.in_memory import to_corpus
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.messages import InputError
from topicweave.utils.read_only import protect_value
from topicweave.utils.validation import MAX_TOPICS, resolve_seed, validate_choice, validate_integer, validate_word_prior

MAX_VISUAL_WORDS = 5000


class SceneModel(ClassifierMixin, ImageModel, WordPriorMixin, Admixture):
    """An image classifier in which each class has a Dirichlet prior over shared topics of visual words.

    Parameters
    ----------
    n_components : int, default 80
        The number of topics.
    decision : {"discriminative", "generative"}, default "discriminative"
        "generative" is the published rule: predict the class whose prior gives the image the highest evidence lower
        bound. "discriminative" adjusts the class priors to minimize the classification loss on the training images.
    codebook_size : int, default 400
        The maximum number of visual words to learn from image files.
    topic_word_prior : float, default 0.1
        The pseudo-count of each word in each topic.
    init, max_iter, tol, random_state, n_jobs
        As for :class:`LDA`. ``n_jobs`` also applies to feature extraction.
    """

    _FEATURE_DESCRIPTION = "counts of visual words"

    def __init__(
        self,
        n_components: int = 80,
        *,
        decision: str = "discriminative",
        codebook_size: int = 400,
        topic_word_prior: float = 0.1,
        init: str = "scouted",
        max_iter: int = 300,
        tol: float = 3e-5,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.decision = decision
        self.codebook_size = codebook_size
        self.topic_word_prior = topic_word_prior
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ImagesLike, y: ArrayLike | None = None) -> Self:
        """Learn the topics and the class priors.

        Parameters
        ----------
        X : counts of visual words as for :class:`LDA`, or image files
            Files are ``Images``, or anything that :func:`topicweave.read_images` takes.
        y : array of class labels, or the name of a metadata column
            By default, the class of an image file is its subdirectory. Images with an empty cell are skipped.

        Returns
        -------
        self
            The fitted model.
        """
        decision, seed = validate_choice("decision", self.decision, DECISION_RULES), resolve_seed(self.random_state)
        n_words = validate_integer("codebook_size", self.codebook_size, 2, MAX_VISUAL_WORDS)
        word_prior = validate_word_prior(self.topic_word_prior)
        validate_integer("n_components", self.n_components, 1, MAX_TOPICS)
        source, labels = resolve_class_labels(resolve_image_input(X), y)
        class_names, classes = encode_class_labels(labels)
        codebook = image_files = None
        with limit_blas_threads(), ThreadPool(self.n_jobs) as threads:
            if isinstance(source, Images):
                codebook = build_codebook(source, n_words, seed, threads)
                image_files = ImageFiles(ImageFeatureRecord(PATCH_FEATURE_VERSION, len(codebook), source.file_column))
                source = extract_visual_words(source, codebook, threads)
            corpus = self._validate_training_corpus(source)
            counts = materialize_counts(corpus.counts, "SceneModel")
            model = create_scene_model(counts, classes, self._validate_topic_count(counts), word_prior)
            state, result, order = self._fit_model(model, corpus, seed, method="variational")
            priors, class_sizes = result.prior[:, order], np.bincount(classes).astype(np.float64)
            document_prior = normalize_rows(class_sizes) @ priors + PRIOR_SMOOTHING
            state = state.replace(state[TopicDistributions].replace(document_prior=document_prior), image_files)
            discriminative_priors = None
            if decision == "discriminative":
                fitted_copy = copy.copy(self)  # An interrupted fit must leave self unchanged.
                fitted_copy._state = state
                topic_counts = fitted_copy._infer_topic_counts(counts)
                discriminative_priors = fit_discriminative_priors(topic_counts, classes, priors, threads)
        class_record = ClassRecord(class_names.tolist(), decision)
        self._state = state.replace(SceneParameters(class_record, class_sizes, priors, discriminative_priors, codebook))
        return self

    def predict_proba(self, X: ImagesLike) -> Float64Array:
        """Predict the probability of each class.

        Parameters
        ----------
        X : counts of visual words, or image files
            The images, as for ``fit``.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            Rows that sum to 1, with columns in the order of ``classes_``.
        """
        return self._predict_class_probabilities(X)[1]

    def predict(self, X: ImagesLike) -> np.ndarray:
        """Predict the most probable class of each image.

        Parameters
        ----------
        X : counts of visual words, or image files
            The images, as for ``fit``.

        Returns
        -------
        ndarray of shape (n_images,)
            Elements of ``classes_``.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def annotate(self, X: ImagesLike, top: int = 1) -> pl.DataFrame:
        """List the most probable classes of each image.

        Parameters
        ----------
        X : counts of visual words, or image files
            The images, as for ``fit``.
        top : int, default 1
            The number of classes for each image.

        Returns
        -------
        polars.DataFrame
            The columns ``document, rank, label, probability``.
        """
        corpus, probabilities = self._predict_class_probabilities(X)
        n_rows, n_columns = probabilities.shape
        rows, ranks, columns, scores = self._select_top_k(probabilities.__getitem__, n_rows, n_columns, top)
        ids, labels = pl.Series(corpus.ids, dtype=pl.String), pl.Series(self._state[SceneParameters].classes.names)
        table = {"document": ids.gather(rows), "rank": ranks, "label": labels.gather(columns), "probability": scores}
        return pl.DataFrame(table)

    def contact_sheet(self, images: ImagesLike, path: PathLike | None = None, *, top: int = 1) -> Figure:
        """Draw the first 36 image files, each with its most probable classes.

        Parameters
        ----------
        images : image files
            ``Images``, or anything that :func:`topicweave.read_images` takes.
        path : path, optional
            The file to write the figure to.
        top : int, default 1
            The number of classes for each image.

        Returns
        -------
        matplotlib.figure.Figure
            The contact sheet.
        """
        return self._draw_contact_sheet(images, path, top, "label")

    def score(self, X: ImagesLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute the classification accuracy.

        Parameters
        ----------
        X, y
            The images and their true classes, as for ``fit``.
        sample_weight : array of shape (n_images,), optional
            The weight of each image.

        Returns
        -------
        float
            The weighted fraction of correct predictions.
        """
        source, labels = resolve_class_labels(self._resolve_input(X), y, self.classes_)
        return ClassifierMixin.score(self, source, labels, sample_weight)

    @property
    def class_priors_(self) -> Float64Array:
        """Each class's fitted Dirichlet prior, with shape (n_classes, n_topics)."""
        return protect_value(self._state[SceneParameters].priors)

    @property
    def classes_(self) -> np.ndarray:
        """The class labels in sorted order, with shape (n_classes,)."""
        return np.array(self._state[SceneParameters].classes.names)

    @property
    def codebook_(self) -> Float32Array | None:
        """The visual words, with shape (n_words, 128). None after a fit on counts."""
        return protect_value(self._state[SceneParameters].codebook)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The model uses only the proportions within a row, but the classes of the estimator checks differ in scale.
        tags.classifier_tags.poor_score = True
        return tags

    def _get_fold_in_method(self) -> InferenceMethod:
        return MeanField()

    def _read_query_corpus(self, X: ImagesLike) -> Corpus:
        if isinstance(X := self._resolve_input(X), Images):
            with ThreadPool(self.n_jobs) as threads:
                codebook = self._state[SceneParameters].validate_field("codebook", require_type(np.ndarray))
                X = extract_visual_words(X, codebook, threads)
        elif ImageFiles in self._state and (X := to_corpus(X)).stored_texts is not None:
            raise InputError("This model takes JPEG or PNG files, and not texts.")
        return super()._read_query_corpus(X)

    def _predict_class_probabilities(self, X: ImagesLike) -> tuple[Corpus, Float64Array]:
        corpus, counts = self._vectorize_in_memory(X)
        self._warn_empty_documents(corpus, counts, "The result is the class frequencies of the training images.")
        parameters = self._state[SceneParameters]
        with ThreadPool(self.n_jobs) as threads:
            if parameters.classes.decision == "generative":
                evidence = self._compute_class_elbos(counts, threads)
            else:
                priors = parameters.validate_field("discriminative_priors", require_type(np.ndarray))
                evidence = compute_class_log_evidence(self._infer_topic_counts(counts), priors, threads)
        return corpus, softmax(evidence + np.log(parameters.class_sizes), axis=1)

    def _compute_class_elbos(self, counts: sparse.csr_array, threads: ThreadPool) -> Float64Array:
        """Return the (n_images, n_classes) evidence lower bounds of the images under each class's prior."""
        probabilities, priors = pad_to_lanes(self.components_.T), self.class_priors_
        elbos, blocks = np.empty((counts.shape[0], len(priors))), compute_fold_in_bounds(counts, probabilities.shape[1])

        def score_block(bounds: tuple[int, int]) -> None:
            words = counts[slice(*bounds)]
            for label, prior in enumerate(priors):
                elbos[slice(*bounds), label] = compute_class_elbo(words, probabilities, prior)

        list(threads.map_with_progress("Comparing classes", score_block, blocks))
        return elbos
