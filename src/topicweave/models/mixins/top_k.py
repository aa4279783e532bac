"""Top-k selection over a score matrix that is computed in blocks of rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from topicweave.engine.executors.threads import ThreadPool
from topicweave.models.core import CoreModel
from topicweave.search.queries import split_query_blocks
from topicweave.utils.array_types import Float64Array
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.memory import require_memory
from topicweave.utils.ranking import select_top_k
from topicweave.utils.validation import validate_integer

BYTES_PER_ROW = 100
# Each block reads a whole (n_columns, n_topics) table, so blocks stop shrinking beyond this many columns.
MAX_BLOCK_SIZING_COLUMNS = 4000


class TopKMixin(CoreModel):
    """The ranking step of the methods that return the best results of each query."""

    def _select_top_k(
        self, compute_scores: Callable[[slice], Float64Array], n_rows: int, n_columns: int, top: int
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp], Float64Array]:
        """Return the row, rank (from 1), column and value of each row's ``top`` scores, omitting -inf."""
        top = min(validate_integer("top", top, 1), n_columns)
        require_memory(BYTES_PER_ROW * n_rows * top, "This table", "Lower `top`.")
        columns, scores = np.empty((n_rows, top), np.intp), np.empty((n_rows, top))

        def rank_block(rows: slice) -> None:
            columns[rows] = select_top_k(block := compute_scores(rows), top)
            scores[rows] = np.take_along_axis(block, columns[rows], axis=1)

        blocks = split_query_blocks(n_rows, min(n_columns, MAX_BLOCK_SIZING_COLUMNS))
        with limit_blas_threads(), ThreadPool(self.n_jobs) as threads:
            list(threads.map_with_progress("Ranking", rank_block, blocks))
        rows, positions = np.nonzero(scores > -np.inf)
        return rows, positions + 1, columns[rows, positions], scores[rows, positions]
