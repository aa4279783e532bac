"""Row indexing shared by ``Corpus``, ``Links`` and ``Images``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def resolve_row_indices(key: Any, n_rows: int) -> NDArray[np.intp]:
    """Return the row indices that an integer, slice, boolean mask or index list selects. NumPy validates ``key``."""
    # scikit-learn's cross-validation indexes with data[rows, ...].
    if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
        key = key[0]
    return np.atleast_1d(np.arange(n_rows)[key])
