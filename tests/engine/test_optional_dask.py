"""Dask is an optional dependency, which a fit without ``scheduler`` never imports."""

import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
import topicweave as tw

for model_class in (tw.LDA, tw.PLSI, tw.CTM, tw.RTM):
    model_class().get_params()
tw.LDA(2, max_iter=1, tol=0, random_state=0).fit(np.eye(4))
assert "distributed" not in sys.modules
"""


def test_local_fit_does_not_import_dask():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
