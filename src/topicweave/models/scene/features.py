"""The input of the scene model from image files: a codebook of visual words, and each file's counts of them."""

from functools import partial
from pathlib import Path

import numpy as np

from topicweave.corpus.corpus import Corpus
from topicweave.engine.executors.threads import ThreadPool
from topicweave.images.collection import Images
from topicweave.utils.array_types import Float32Array
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.messages import InputError, report_progress
lazy from topicweave.images.patches import (
    MIN_SAMPLED_IMAGES,
    PATCHES_PER_WORD,
    compute_patch_descriptors,
    count_visual_words,
    fit_codebook,
)


def build_codebook(images: Images, n_words: int, seed: int, threads: ThreadPool) -> Float32Array:
    """Learn at most ``n_words`` visual words by k-means on a random sample of patches."""

    n_patches, rng = PATCHES_PER_WORD * n_words, np.random.default_rng([seed, 2])
    sampled_images = images[np.sort(rng.permutation(len(images))[: max(n_words, MIN_SAMPLED_IMAGES)])]
    patches_per_image = -(-n_patches // len(sampled_images))

    def sample_patches(path: Path) -> Float32Array:
        descriptors = compute_patch_descriptors(path)
        order = np.random.default_rng([seed, len(descriptors)]).permutation(len(descriptors))
        return descriptors[order[:patches_per_image]]

    with limit_blas_threads():
        # Skip unreadable files here: extract_visual_words reports all of them, and not only the sampled ones.
        results = list(sampled_images.tried(sample_patches, threads.map, "Sampling patches"))
        samples = [result for result in results if not isinstance(result, InputError)]
        samples = samples or sampled_images.each(sample_patches, threads.map, "")  # Raises if no file is readable.
        report_progress("Learning visual words")
        return fit_codebook(np.concatenate(samples), n_words, seed)


def extract_visual_words(images: Images, codebook: Float32Array, threads: ThreadPool) -> Corpus:
    """Return the (n_images, n_words) counts of visual words as a corpus with the images' ids and metadata."""
    with limit_blas_threads():
        rows = images.each(partial(count_visual_words, codebook=codebook), threads.map, "Counting visual words")
    counts = np.array(rows, np.float32).reshape(len(images), len(codebook))
    corpus = Corpus.from_counts(counts, ids=images.ids, metadata=images.metadata, notices=images.captions.notices)
    corpus.id_column = images.captions.id_column
    return corpus
