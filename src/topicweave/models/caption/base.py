"""The base class of the estimators for captioned images."""

import math
from typing import ClassVar, NoReturn, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
lazy from matplotlib.figure import Figure

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.ids import UNKNOWN_ROW
from topicweave.engine.executors.threads import ThreadPool
from topicweave.images.collection import Images
from topicweave.images.reader import ImagesLike
from topicweave.io.files import PathLike
from topicweave.measures.perplexity import compute_perplexity
from topicweave.models.base import TopicModel
from topicweave.models.caption.features import check_caption_count, extract_region_features, validate_region_features
from topicweave.models.caption.gaussians import DiagonalGaussians, WhiteningTransform
from topicweave.models.caption.model import CaptionedModel, RegionFeatures
from topicweave.models.caption.schema import RegionParameters
from topicweave.models.caption.training import fit_caption_model
from topicweave.models.fit_warnings import warn_missing_content
from topicweave.models.mixins.image_model import ImageModel
from topicweave.models.mixins.priors import WordPriorMixin
from topicweave.models.mixins.similarity import SimilarityQueries
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.schema import ImageFiles, TopicAssignments
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, format_count
from topicweave.utils.read_only import protect_value


class CaptionModel(ImageModel, WordPriorMixin, TopicModel):
    """A topic model in which each topic has a Gaussian over region features and a distribution over caption words.

    Parameters
    ----------
    n_components : int, optional
        The number of topics. The default grows with the collection, up to 1,000.
    tempering : float from 0.01 to 1, optional
        The power to which each region's density is raised, where 1 is the published model. By default, this and the
        two priors are tuned on images that are held out of the training set.
    doc_topic_prior : float or array of shape (n_components,), optional
        The Dirichlet prior (alpha) of an image's topic proportions. It does not apply to ``GMMixture``.
    topic_word_prior : float, optional
        The mean pseudo-count of a word in each topic. A word's pseudo-count is proportional to its frequency.
    whiten : bool, default True
        Whether the Gaussians are diagonal in the features' principal components, of which at most 64 are kept.
        If False, they are diagonal in the features themselves.
    n_regions : int, default 12
        The approximate number of regions into which an image file is segmented.
    max_iter : int, default 200
        The maximum number of sweeps over the images.
    tol : float, default 1e-4
        Stop when the relative change of the objective per sweep is below this. 0 disables early stopping.
    random_state : int, optional
        The random seed. The result does not depend on the number of threads.
    n_jobs : int, optional
        The number of threads for fitting and feature extraction. By default, all cores are used.
    """

    _MODEL_CLASS: ClassVar[type[CaptionedModel]]
    _POINTS_PER_TOPIC: ClassVar[int] = 40

    _EMPTY_QUERY_DESCRIPTION = "image", "no regions"
    _FEATURE_DESCRIPTION = "precomputed region features"

    # `regions` and `captions` are X and y, which scikit-learn's metadata routing would otherwise treat as metadata.
    __metadata_request__fit: ClassVar = {"regions": UNUSED, "captions": UNUSED}
    __metadata_request__score: ClassVar = {"regions": UNUSED, "captions": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"regions": UNUSED}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tempering: float | None = None,
        doc_topic_prior: ArrayLike | None = None,
        topic_word_prior: float | None = None,
        whiten: bool = True,
        n_regions: int = 12,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.tempering = tempering
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.whiten = whiten
        self.n_regions = n_regions
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, regions: ImagesLike, captions: DocumentsLike | None = None) -> Self:
        """Learn topics from images and their captions.

        Parameters
        ----------
        regions : list of arrays of shape (n_regions, n_features), or image files
            One array per image. Files are ``Images``, or anything that :func:`topicweave.read_images` takes.
        captions : list of texts, ``Corpus`` or count matrix
            One caption per image, which may be empty. The default is the captions that were read with the files.

        Returns
        -------
        self
            The fitted model.
        """
        self._state = fit_caption_model(self, regions, captions)
        return self

    def transform(self, X: ImagesLike) -> Float64Array:
        """Infer the topic distribution of each image's caption words from its regions alone.

        Parameters
        ----------
        X : list of arrays, or image files
            The images, as for ``fit``.

        Returns
        -------
        ndarray of shape (n_images, n_topics)
            Rows that sum to 1.
        """
        return self._infer_image_topics(X)[1]

    def predict_proba(self, regions: ImagesLike) -> Float64Array:
        """Predict the distribution of a caption word for each image.

        Parameters
        ----------
        regions : list of arrays, or image files
            The images, as for ``fit``.

        Returns
        -------
        ndarray of shape (n_images, n_words)
            Rows that sum to 1, with columns in the order of ``vocabulary_``.
        """
        topics = self._infer_image_topics(regions)[1]
        require_memory(8 * len(topics) * self.n_features_in_, "The result", "Use annotate, or smaller batches.")
        with limit_blas_threads():
            return topics @ self.components_

    def annotate(self, regions: ImagesLike, top: int = 5) -> pl.DataFrame:
        """Predict the most probable caption words for each image.

        Parameters
        ----------
        regions : list of arrays, or image files
            The images, as for ``fit``.
        top : int, default 5
            The number of words for each image.

        Returns
        -------
        polars.DataFrame
            The columns ``document, rank, word, probability``.
        """
        ids, topics = self._infer_image_topics(regions)
        rows, words = self._rank_top_words(topics, top)
        return words.insert_column(0, ids.gather(rows))

    def search(self, queries: DocumentsLike, regions: ImagesLike | None = None, top: int = 10) -> pl.DataFrame:
        """Rank images by the probability that each query is their caption.

        Parameters
        ----------
        queries : text, list of texts, ``Corpus`` or count matrix
            The captions to search for.
        regions : list of arrays, or image files, optional
            The images to search, which are scored by their regions alone. The default is the training images, whose
            captions also inform their topics.
        top : int, default 10
            The number of images for each query.

        Returns
        -------
        polars.DataFrame
            The columns ``query, rank, document, score``. The score is the geometric mean of the probabilities of the
            query's words.
        """
        query_corpus, counts = self._vectorize_in_memory([queries] if isinstance(queries, str) else queries)
        texts = None if isinstance(queries, Corpus) else query_corpus.texts
        names = query_corpus.ids if texts is None else texts.to_list()
        query_corpus = query_corpus[:]  # Rename a copy, so that the warning quotes the queries.
        query_corpus.ids = names
        self._warn_empty_documents(query_corpus, counts, "No image is listed for such a query.")
        ids, topics = (
            (self._corpus.ids, self.document_topics_) if regions is None else self._infer_image_topics(regions)
        )
        if not len(ids):
            raise InputError("There are no images to search.")
        query_rows = np.flatnonzero(np.diff(counts.indptr))

        def compute_scores(rows: slice) -> Float64Array:
            block = counts[query_rows[rows]]
            words = np.unique(block.indices)
            return np.exp(block[:, words] @ np.log(topics @ self.components_[:, words]).T / block.sum(axis=1)[:, None])

        rows, ranks, columns, scores = self._select_top_k(compute_scores, len(query_rows), len(ids), top)
        table = {"query": pl.Series(names, dtype=pl.String).gather(query_rows[rows]), "rank": ranks}
        return pl.DataFrame(table | {"document": ids.gather(columns), "score": scores})

    def contact_sheet(self, images: ImagesLike, path: PathLike | None = None, *, top: int = 5) -> Figure:
        """Draw the first 36 image files, each with its most probable caption words.

        Parameters
        ----------
        images : image files
            ``Images``, or anything that :func:`topicweave.read_images` takes.
        path : path, optional
            The file to write the figure to.
        top : int, default 5
            The number of words for each image.

        Returns
        -------
        matplotlib.figure.Figure
            The contact sheet.
        """
        return self._draw_contact_sheet(images, path, top, "word")

    def perplexity(self, regions: ImagesLike, captions: DocumentsLike | None = None) -> float:
        """Compute the perplexity of the captions given the regions.

        Parameters
        ----------
        regions, captions
            The images and their true captions, as for ``fit``. Words outside the vocabulary are ignored.

        Returns
        -------
        float
            The perplexity per word. Lower is better.
        """
        if isinstance(regions := self._resolve_input(regions), Images) and captions is None:
            captions = regions.captions
        if captions is None:
            raise InputError("`captions` is required with region features: pass the images' true captions.")
        counts, topics = self._vectorize_in_memory(captions)[1], self._infer_image_topics(regions)[1]
        check_caption_count(len(topics), counts.shape[0])
        if counts.nnz == 0:
            raise InputError("Cannot compute a perplexity: no word of the captions is in the model's vocabulary.")
        return compute_perplexity(topics, self.components_, counts)

    def score(self, regions: ImagesLike, captions: DocumentsLike | None = None) -> float:
        """Return the negative logarithm of ``perplexity``, for scikit-learn's model selection. Higher is better."""
        return -math.log(self.perplexity(regions, captions))

    @property
    def document_topics_(self) -> Float64Array:
        """The topic proportions of the training images given regions and captions, with shape (n_images, n_topics)."""
        return protect_value(self._training_proportions)

    @property
    def tempering_(self) -> float:
        """The value of ``tempering`` that the fit used."""
        return self._state[RegionParameters].settings.tempering

    @property
    def means_(self) -> Float64Array:
        """The means of the Gaussians in the units of the features, with shape (n_topics, n_features)."""
        return self._whitening.centre + self._gaussians.means @ self._whitening.basis

    @property
    def variances_(self) -> Float64Array:
        """The variances of the Gaussians in the units of the features, with shape (n_topics, n_features)."""
        return self._gaussians.variances @ np.square(self._whitening.basis)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _reject_text_method(self, *arguments: object, **options: object) -> NoReturn:
        """Raise ``InputError``: this model does not support the method."""
        raise InputError(f"This needs a model of texts, but {type(self).__name__} is a model of images. Use annotate.")

    main_topics = word_topics = further_words = sample = pyldavis_arguments = _infer_proportions = _reject_text_method

    @derived_property
    def _training_proportions(self) -> Float64Array:
        return normalize_rows(self._state[TopicAssignments].means)

    @property
    def _whitening(self) -> WhiteningTransform:
        regions = self._state[RegionParameters]
        return WhiteningTransform(regions.centre, regions.projection, regions.basis)

    @property
    def _gaussians(self) -> DiagonalGaussians:
        return DiagonalGaussians(self._state[RegionParameters].means, self._state[RegionParameters].variances)

    @derived_property
    def _natural_parameters(self) -> Float32Array:
        return self._gaussians.compute_natural_parameters(self.tempering_)

    def _get_document_prior(self) -> ArrayLike | None:
        return self.doc_topic_prior

    def _extract_regions(self, X: ImagesLike, *, warn_empty: bool = True) -> tuple[pl.Series, RegionFeatures]:
        """Return the ids of the images and their region features. ``warn_empty`` reports images without regions."""
        if not isinstance(images := self._resolve_input(X), Images):
            features = validate_region_features(images)
            ids = list(map(str, range(features.n_images)))
        else:
            with ThreadPool(self.n_jobs) as threads:
                features = extract_region_features(images, self._state[ImageFiles].features.size, threads)
            ids = images.ids
        n_features = len(self._whitening.centre)
        if len(features.values) and features.values.shape[1] != n_features:
            raise InputError(
                f"The regions have {format_count(features.values.shape[1], 'feature')}, "
                f"but the model was fitted on {n_features}."
            )
        if warn_empty:
            is_empty = np.diff(features.indptr) == 0
            warn_missing_content(ids, is_empty, *self._EMPTY_QUERY_DESCRIPTION, "The prior is used.")
        return pl.Series("document", ids, pl.String), features._replace(values=features.values.reshape(-1, n_features))

    def _infer_topics(self, features: RegionFeatures, per_region: bool) -> Float64Array:
        """Return the topic distribution of each image's caption words or, if ``per_region``, that of each region."""
        whitening, prior = self._whitening, self._document_prior
        n_rows = len(features.values) if per_region else features.n_images
        require_memory(
            16 * n_rows * len(prior), f"Inferring {format_count(features.n_images, 'image')}", "Use smaller batches."
        )
        coefficients = self._natural_parameters

        def infer_block(bounds: tuple[int, int]) -> Float32Array | Float64Array:
            values, indptr = features.slice_images(*bounds)
            responsibilities, topics = self._MODEL_CLASS.infer_topics(
                RegionFeatures(whitening.transform_features(values), indptr), coefficients, prior
            )
            return responsibilities if per_region else topics

        results, bounds = [np.zeros((0, len(prior)))], features.compute_block_bounds(len(prior))
        with limit_blas_threads(), ThreadPool(self.n_jobs) as threads:
            results += map(normalize_rows, threads.map_with_progress("Inferring topics", infer_block, bounds))
        return np.concatenate(results)

    def _infer_image_topics(self, X: ImagesLike) -> tuple[pl.Series, Float64Array]:
        ids, features = self._extract_regions(X)
        return ids, self._infer_topics(features, per_region=False)

    def _build_similarity_queries(self, X: ImagesLike) -> SimilarityQueries:
        ids, features = self._extract_regions(X, warn_empty=False)
        topics, has_regions = self._infer_topics(features, per_region=False), np.diff(features.indptr) > 0
        return SimilarityQueries(ids.to_list(), topics, has_regions, np.full(len(ids), UNKNOWN_ROW, np.intp))

    def _find_distinct_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._corpus.lengths)  # Images with equal captions are not duplicates.

    def _rank_top_words(self, topics: Float64Array, top: int) -> tuple[NDArray[np.intp], pl.DataFrame]:
        """Select the ``top`` words for each row of ``topics``, among those that occur in the training captions.

        Returns each selection's row of ``topics``, and a table of its ``rank, word, probability``.
        """
        observed_words = np.flatnonzero(self._corpus.word_totals)
        table = self.components_[:, observed_words]
        shape = len(topics), len(observed_words)
        rows, ranks, columns, probabilities = self._select_top_k(lambda rows: topics[rows] @ table, *shape, top)
        words = pl.Series(self._lookup_words(observed_words), dtype=pl.String).gather(columns)
        return rows, pl.DataFrame({"rank": ranks, "word": words, "probability": probabilities})
