"""Random sampling seeded by each document's counts, so that results do not depend on batching or order."""

import numpy as np

from topicweave.kernels.jit import compile_kernel
from topicweave.utils.array_types import Float32Array, Int32Array


@compile_kernel
def sample_binomial_thinning(
    indptr: Int32Array, words: Int32Array, counts: Float32Array, probability: float, thinned_counts: Float32Array
) -> None:
    """Keep each token of the CSR matrix (``indptr``, ``words``, ``counts``) with the given ``probability``.

    The fractional part of a count is treated as one more token. ``thinned_counts`` is the (n_entries,) output.
    """
    for document in range(len(indptr) - 1):
        seed = 0
        for entry in range(indptr[document], indptr[document + 1]):
            seed = (seed * 1_000_003 + words[entry] * 8191 + int(counts[entry])) % 4_294_967_291
        np.random.seed(seed)  # noqa: NPY002 - Numba's generator is thread-local, and separate from NumPy's
        for entry in range(indptr[document], indptr[document + 1]):
            integer_count = int(counts[entry])
            thinned_counts[entry] = np.random.binomial(integer_count, probability)  # noqa: NPY002
            if counts[entry] > integer_count and np.random.random() < probability:  # noqa: NPY002
                thinned_counts[entry] += counts[entry] - integer_count
