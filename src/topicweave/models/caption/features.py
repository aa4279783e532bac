"""The input of the caption models: region features, precomputed or from image files, and one caption per image."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.engine.executors.threads import ThreadPool
from topicweave.images.collection import Images
from topicweave.images.reader import CAPTION_TOKENIZER
from topicweave.models.caption.model import RegionFeatures
from topicweave.models.fit_warnings import warn_missing_content
from topicweave.readers.in_memory import to_corpus
from topicweave.text.counts import to_count_matrix
from topicweave.utils.array_types import Float64Array
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.input_types import SparseMatrix
from topicweave.utils.messages import InputError, format_count
lazy from topicweave.images.regions import compute_region_features

MAX_FEATURE_VALUE = 1e100  # Sums of squares of larger values could overflow.
REGION_FORMAT_HINT = "Regions must be image files, or a list with one (n_regions, n_features) array per image"


def validate_region_features(X: object) -> RegionFeatures:
    """Validate and stack an iterable of (n_regions, n_features) arrays, one per image. An image may have no regions."""
    if isinstance(X, Corpus) or (isinstance(X, list | tuple) and X and isinstance(X[0], str)):
        raise InputError(
            "This model takes JPEG or PNG files, or their regions' features, and not texts. "
            "To find images for a text, use the search method or the annotate command."
        )
    if isinstance(X, Mapping | bytes) or not isinstance(X, Iterable) or len(getattr(X, "shape", ())) == 2:
        raise InputError(
            f"{REGION_FORMAT_HINT}, not one {type(X).__name__}. "
            "Pass [X] for a single image, or X[:, None] for one region per image."
        )
    arrays = [_validate_region_array(item, row) for row, item in enumerate(X)]
    non_empty = [(row, array) for row, array in enumerate(arrays) if len(array)]
    for row, array in non_empty:
        if array.shape[1] != non_empty[0][1].shape[1]:
            raise InputError(
                f"The regions of image {row} have {format_count(array.shape[1], 'feature')}, "
                f"but those of image {non_empty[0][0]} have {non_empty[0][1].shape[1]}."
            )
    regions = _stack_regions(arrays)
    if not (is_valid := np.abs(regions.values) <= MAX_FEATURE_VALUE).all():
        region, feature = np.argwhere(~is_valid)[0]
        image = np.searchsorted(regions.indptr, region, side="right") - 1
        raise InputError(
            f"Image {image}, region {region - regions.indptr[image]}, feature {feature} is "
            f"{regions.values[region, feature]:g}. Features must be finite numbers of at most {MAX_FEATURE_VALUE:g}."
        )
    return regions


def extract_region_features(images: Images, n_regions: int, threads: ThreadPool) -> RegionFeatures:
    """Segment each file into about ``n_regions`` regions, and return their features."""
    with limit_blas_threads():
        arrays = images.each(partial(compute_region_features, n_regions=n_regions), threads.map, "Segmenting images")
    return _stack_regions(arrays)


def resolve_training_captions(source: Images | RegionFeatures, captions: DocumentsLike | None) -> Corpus:
    """Return one caption per image as a corpus. If ``captions`` is None, use those that were read with the files."""
    n_images = source.n_images if isinstance(source, RegionFeatures) else len(source)
    if n_images == 0:
        raise InputError("There are no images to fit.")
    if captions is not None:
        corpus = to_corpus(captions)
    elif isinstance(source, Images):
        corpus = source.captions
    else:
        raise InputError("`captions` is required with region features: pass texts, a Corpus or a count matrix.")
    check_caption_count(n_images, len(corpus))
    if captions is not None and not isinstance(captions, Corpus) and corpus.tokenizer is not None:
        corpus.tokenizer = source.captions.tokenizer if isinstance(source, Images) else CAPTION_TOKENIZER
    if corpus.texts is not None and not corpus.texts.str.strip_chars().str.len_bytes().sum():
        raise InputError("No image has a caption. Set `text` to the caption column, or put a.txt next to each a.jpg.")
    if isinstance(source, Images) and corpus is not source.captions:
        corpus = corpus[:]
        corpus.ids, corpus.metadata = source.ids, source.metadata if source.metadata.width else corpus.metadata
    return corpus


def mask_captions_without_regions(
    corpus: Corpus, counts: sparse.csr_array, features: RegionFeatures
) -> sparse.csr_array:
    """Return ``counts`` with the rows of images without regions emptied, and warn about incomplete images."""
    has_regions = np.diff(features.indptr) > 0
    consequence = "Such an image keeps its row, and its caption is not used."
    warn_missing_content(corpus.ids, ~has_regions, "image", "no regions", consequence)
    is_uncaptioned = has_regions & (np.diff(counts.indptr) == 0)
    if is_uncaptioned.sum() == has_regions.sum():
        raise InputError("No image has both a region and a word in its caption.")
    warn_missing_content(corpus.ids, is_uncaptioned, "image", "no caption words", "Only their regions are used.")
    return to_count_matrix(counts * has_regions[:, None])


def check_caption_count(n_images: int, n_captions: int) -> None:
    if n_images != n_captions:
        raise InputError(
            f"Got {format_count(n_captions, 'caption')} for {format_count(n_images, 'image')}. "
            "Pass an empty caption for each image that has none."
        )


def _validate_region_array(regions: ArrayLike | SparseMatrix, row: int) -> Float64Array:
    try:
        array = regions.toarray() if isinstance(regions, sparse.sparray | sparse.spmatrix) else np.asarray(regions)
        array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind", copy=False)
    except TypeError, ValueError:
        raise InputError(f"{REGION_FORMAT_HINT}. Image {row} is not an array of real numbers.") from None
    if array.shape[:1] != (0,) and (array.ndim != 2 or array.shape[1] == 0):
        raise InputError(f"{REGION_FORMAT_HINT}. Image {row} has the shape {array.shape}.")
    return array


def _stack_regions(arrays: list[Float64Array]) -> RegionFeatures:
    values = np.concatenate([array for array in arrays if len(array)] or [np.zeros((0, 0))])
    return RegionFeatures(values, np.cumsum([0, *map(len, arrays)]).astype(np.int32))
