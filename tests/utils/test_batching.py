import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicweave.utils.batching import partition_by_cost, partition_by_offsets


@given(st.lists(st.integers(0, 9), max_size=12), st.integers(1, 12))
def test_rows_are_batched_by_the_cost_that_precedes_them(costs, budget):
    expected = {}
    for row in range(len(costs)):
        expected.setdefault(sum(costs[:row]) // budget, []).append(row)
    assert [batch.tolist() for batch in partition_by_cost(np.array(costs, int), budget)] == list(expected.values())


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [([0], []), ([0, 0, 0], [(0, 2)]), ([0, 2, 4, 6, 8, 8], [(0, 2), (2, 5)]), ([0, 20, 21], [(0, 1), (1, 2)])],
)
def test_offset_ranges_are_nonempty_and_cover_all_rows(offsets, expected):
    assert partition_by_offsets(np.array(offsets), 4) == expected
