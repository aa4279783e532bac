"""Selection of each row's highest scores."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from topicweave.utils.ranking import select_top_k


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 15))
def test_top_k_matches_stable_sort(scores, top):
    expected = sorted(range(len(scores)), key=lambda column: -scores[column])[:top]
    assert select_top_k(np.array([scores], float), top).tolist() == [expected]
