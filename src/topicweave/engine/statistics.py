"""Sufficient statistics: named values that are summed over blocks, threads and machines."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from topicweave.kernels.gibbs import accumulate_token_counts
from topicweave.kernels.matrices import scatter_add_rows
from topicweave.kernels.simd import allocate_aligned
from topicweave.utils.array_types import Float32Array, Int32Array, UInt16Array

#: A value is a number, a dense or sparse array, a ``SparseRowUpdate`` or ``TokenAssignments``.
type SufficientStatistics = Mapping[str, Any]
type StatisticSums = dict[str, Any]


class SparseRowUpdate(NamedTuple):
    """Increments to the ``rows`` of a table with ``n_rows`` rows. ``values`` has shape (len(rows), padded width)."""

    rows: Int32Array
    values: Float32Array
    n_rows: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.values.shape[1]

    def add_to(self, table: Float32Array) -> None:
        scatter_add_rows(table, self.rows, self.values)


class TokenAssignments(NamedTuple):
    """A count table in coordinate form: each token adds 1 to the cell at its row (word) and column (topic)."""

    rows: Int32Array
    columns: UInt16Array
    shape: tuple[int, int]

    def add_to(self, table: Float32Array) -> None:
        accumulate_token_counts(self.rows, self.columns, table)


def merge_statistics(parts: Iterable[SufficientStatistics], into: StatisticSums | None = None) -> SufficientStatistics:
    """Sum ``parts`` by name, in iteration order so that rounding is reproducible, optionally ``into`` running sums.

    ``SparseRowUpdate`` and ``TokenAssignments`` are accumulated into dense tables.
    """
    sums = {} if into is None else into
    for part in parts:
        for name, value in part.items():
            if isinstance(value, SparseRowUpdate | TokenAssignments):
                if name not in sums:
                    sums[name] = allocate_aligned(*value.shape)
                value.add_to(sums[name])
            else:
                sums[name] = sums[name] + value if name in sums else value
    return sums
