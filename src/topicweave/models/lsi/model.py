"""Latent semantic indexing: term weighting and the truncated singular value decomposition (SVD)."""

from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from topicweave.engine.executors.threads import ThreadPool
from topicweave.kernels.gram import add_gram_product
from topicweave.kernels.matrices import accumulate_csr_product
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.text.idf import compute_idf
from topicweave.utils.array_types import Float32Array, Float64Array, get_csr_arrays
from topicweave.utils.arrays import normalize_sparse_rows, replace_csr_data
from topicweave.utils.batching import split_at_costs
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.messages import report_progress

WEIGHTINGS = "tf-idf", "log-entropy", "none"

# One long Lanczos run usually meets this bound on the residuals. Restarts would double the time, and change
# only the last components, whose singular values are nearly equal.
LANCZOS_TOLERANCE = 0.1
STEPS_PER_COMPONENT, EXTRA_LANCZOS_STEPS = 2, 20
RANK_TOLERANCE = 1e-6  # In float32, a smaller fraction of the sum of squares is indistinguishable from zero.
MAX_DENSE_SOLVER_SIZE = 200
ENTRIES_PER_PARTITION, MAX_PARTITIONS = 500_000, 16


class SVDResult(NamedTuple):
    """The leading components of a matrix, in descending order of explained variance."""

    loadings: Float32Array  # (n_components, n_words)
    coordinates: Float32Array  # (n_documents, n_components)
    singular_values: Float64Array
    explained_variance_ratios: Float64Array


def compute_global_weights(counts: sparse.csr_array, weighting: str) -> Float64Array:
    """Return each word's smoothed IDF or entropy weight, which is positive, or ones for the weighting "none"."""
    n_documents, n_words = counts.shape
    if weighting == "tf-idf":
        return compute_idf(np.bincount(counts.indices, minlength=n_words), n_documents)
    if weighting == "log-entropy":
        fractions = counts.data / np.bincount(counts.indices, counts.data)[counts.indices]
        return 1 + np.bincount(counts.indices, fractions * np.log(fractions), n_words) / np.log(1 + n_documents)
    return np.ones(n_words)


def apply_term_weighting(counts: sparse.csr_array, weighting: str, weights: Float64Array) -> sparse.csr_array:
    """Return ``log(1 + counts) * weights`` with L2-normalized rows, or ``counts`` itself for the weighting "none"."""
    if weighting == "none":
        return counts
    weighted = normalize_sparse_rows(replace_csr_data(counts, np.log1p(counts.data) * weights[counts.indices]), "l2")
    return replace_csr_data(weighted, weighted.data.astype(np.float32))


def compute_squared_norm(matrix: sparse.csr_array) -> float:
    """Return the squared Frobenius norm, in float64."""
    return float(np.square(matrix.data, dtype=np.float64).sum())


def project_rows(matrix: sparse.csr_array, table: Float32Array, threads: ThreadPool) -> Float32Array:
    """Return ``matrix @ table`` for a lane-padded ``table``. No row's result depends on the other rows."""
    result, (indptr, columns, values) = allocate_aligned(matrix.shape[0], table.shape[1]), get_csr_arrays(matrix)

    def project_partition(rows: slice) -> None:
        accumulate_csr_product(indptr[rows.start :], columns, values, table, result[rows])

    list(threads.map(project_partition, _partition_rows(matrix)))
    return result


def compute_truncated_svd(matrix: sparse.csr_array, n_components: int, seed: int, threads: ThreadPool) -> SVDResult:
    """Return the leading ``n_components`` components, or fewer if the rank of ``matrix`` is lower."""
    n_documents, n_words = matrix.shape
    squared_norm = compute_squared_norm(matrix)
    # Solve the eigenproblem of the smaller Gram matrix, scaled to unit Frobenius norm to prevent overflow.
    tall = (matrix.T.tocsr() if n_words > n_documents else matrix) * np.float32(squared_norm**-0.5)
    with limit_blas_threads():
        basis = _compute_right_singular_vectors(tall, n_components, seed, threads)
    if n_words > n_documents:
        basis = project_rows(tall, pad_to_lanes(basis), threads)[:, : basis.shape[1]]
        basis /= np.sqrt(np.einsum("wk,wk->k", basis, basis, dtype=np.float64))
    # A singular vector's sign is arbitrary, so make its largest loading positive.
    basis *= np.where(basis.max(axis=0) >= -basis.min(axis=0), np.float32(1), np.float32(-1))
    coordinates = project_rows(matrix, pad_to_lanes(basis), threads)[:, : basis.shape[1]]
    squared_singular_values = np.einsum("dk,dk->k", coordinates, coordinates, dtype=np.float64)
    scatter = squared_norm - np.square(np.ones(n_documents) @ matrix).sum() / n_documents
    variance_ratios = np.zeros(len(squared_singular_values))
    if scatter > RANK_TOLERANCE * squared_norm:
        variance_ratios = n_documents * coordinates.var(axis=0, dtype=np.float64) / scatter
    order = np.argsort(-variance_ratios, kind="stable")
    return SVDResult(
        basis.T[order], coordinates[:, order], np.sqrt(squared_singular_values[order]), variance_ratios[order]
    )


def _compute_right_singular_vectors(
    tall: sparse.csr_array, n_vectors: int, seed: int, threads: ThreadPool
) -> Float32Array:
    """Return the leading eigenvectors of ``tall.T @ tall`` as columns, by a dense solver or by Lanczos iteration."""
    n_columns = tall.shape[1]
    n_steps = STEPS_PER_COMPONENT * n_vectors + EXTRA_LANCZOS_STEPS
    if n_columns <= max(1.5 * n_steps, MAX_DENSE_SOLVER_SIZE):
        tall_float64 = tall.astype(np.float64)
        eigenvalues, eigenvectors = linalg.eigh((tall_float64.T @ tall_float64).toarray(), driver="evd")
    else:
        eigenvalues, eigenvectors = eigsh(
            _build_gram_operator(tall, threads), n_vectors, ncv=n_steps, tol=LANCZOS_TOLERANCE, rng=seed
        )
    leading = np.argsort(-eigenvalues, kind="stable")[:n_vectors]
    return eigenvectors[:, leading[eigenvalues[leading] > RANK_TOLERANCE * eigenvalues.max()]].astype(np.float32)


def _build_gram_operator(tall: sparse.csr_array, threads: ThreadPool) -> LinearOperator:
    """Return ``tall.T @ tall`` as an operator that multiplies row partitions in parallel and reports progress."""
    # Sorting the rows by length avoids a branch misprediction at the end of each row's loop.
    tall = tall[np.argsort(np.diff(tall.indptr), kind="stable")]
    n_columns, partitions, steps = tall.shape[1], _partition_rows(tall), count()
    indptr, columns, values = get_csr_arrays(tall)

    def multiply_vector(vector: Float32Array) -> Float32Array:
        def multiply_partition(rows: slice) -> Float32Array:
            sums = np.zeros(n_columns, np.float32)
            add_gram_product(indptr[rows.start : rows.stop + 1], columns, values, vector, sums)
            return sums

        report_progress("Fitting", next(steps))
        return np.sum(list(threads.map(multiply_partition, partitions)), axis=0)

    return LinearOperator((n_columns, n_columns), multiply_vector, dtype=np.float32)


def _partition_rows(matrix: sparse.csr_array) -> list[slice]:
    """Split the rows into ranges with similar entry counts. They are independent of the thread count."""
    n_partitions = 2 ** int(np.log2(np.clip(matrix.nnz / ENTRIES_PER_PARTITION, 1, MAX_PARTITIONS)))
    thresholds = matrix.nnz * np.arange(1, n_partitions) // n_partitions
    return [slice(*bounds) for bounds in split_at_costs(matrix.indptr, thresholds, matrix.shape[0])]
