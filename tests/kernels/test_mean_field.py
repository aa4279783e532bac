"""The digamma approximation."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import special

from topicweave.kernels.mean_field import approximate_digamma


def test_digamma_matches_scipy():
    points = np.concatenate([np.logspace(-10, 12, 200), np.linspace(0.5, 9, 200)])
    assert_allclose([approximate_digamma(x) for x in points], special.digamma(points), rtol=1e-12, atol=1e-9)
