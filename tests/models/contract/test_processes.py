"""Fitting in other processes: new ones, forked ones, and ones without a writable directory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support.synthetic_networks import make_planted_corpus, make_planted_links

import topicweave as tw
from topicweave.inference.blocks import compute_block_bounds
from topicweave.text.counts import to_count_matrix

# No script here has a __main__ guard.
PREAMBLE = """
import os
from scipy import sparse
import topicweave as tw

counts, links = sparse.load_npz("counts.npz"), sparse.load_npz("links.npz")

def fit(name, **parameters):
    tw.RTM(5, max_iter=8, tol=0, random_state=0, n_jobs=2, **parameters).fit(counts, links=links).save(name)
"""


@pytest.fixture
def fit_expected_topics(tmp_path):
    """Write the scripts' input, and return a function that fits it in this process."""
    planted = make_planted_corpus(700, 400, 5, length=300, alpha=1, word_prior=0.5)
    assert len(compute_block_bounds(to_count_matrix(planted.counts), 16)) > 1
    links = make_planted_links(planted.means).directed
    sparse.save_npz(tmp_path / "counts.npz", planted.counts, compressed=False)
    sparse.save_npz(tmp_path / "links.npz", links)

    def fit_topics(**parameters):
        model = tw.RTM(5, max_iter=8, tol=0, random_state=0, n_jobs=1, **parameters)
        return model.fit(planted.counts, links=links).components_

    return fit_topics


def run_script(directory, script, **variables):
    (directory / "script.py").write_text(PREAMBLE + script)
    environment = os.environ | variables
    result = subprocess.run(
        [sys.executable, "script.py"],
        cwd=directory,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_new_process_gives_the_same_model(tmp_path, fit_expected_topics):
    published = {"method": "variational", "link": "sigmoid", "link_term": "published"}
    run_script(tmp_path, f"fit('a.tw')\nfit('b.tw', **{published})", PYTHONHASHSEED="7", OPENBLAS_NUM_THREADS="1")
    assert_array_equal(tw.load(tmp_path / "a.tw").components_, fit_expected_topics())
    assert_array_equal(tw.load(tmp_path / "b.tw").components_, fit_expected_topics(**published))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_child_forked_after_a_fit_can_fit(tmp_path, fit_expected_topics):
    script = """
import multiprocessing
import numpy as np

def fit_topics():
    return tw.RTM(5, max_iter=8, tol=0, random_state=0, n_jobs=2).fit(counts, links=links).components_

fit_topics()
with multiprocessing.get_context("fork").Pool(1) as pool:
    np.save("child.npy", pool.apply_async(fit_topics).get(60))
"""
    run_script(tmp_path, script)
    assert_array_equal(np.load(tmp_path / "child.npy"), fit_expected_topics())


def test_fit_without_writable_cache_directory(tmp_path, fit_expected_topics):
    # Root ignores permissions, so a regular file blocks each cache directory.
    package = tmp_path / "site" / "topicweave"
    shutil.copytree(Path(tw.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for directory in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (directory / "__pycache__").touch()
    unwritable_path = str(package / "__pycache__" / "cache")
    cache_variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], unwritable_path)
    script = """
from topicweave.kernels.cvb0 import run_cvb0_sweep

fit("model.tw")
print(tw.__file__, run_cvb0_sweep.stats.cache_path)
"""
    output = run_script(tmp_path, script, PYTHONPATH=str(package.parent), **cache_variables)
    assert output.strip() == f"{package / '__init__.py'} None"
    assert_array_equal(tw.load(tmp_path / "model.tw").components_, fit_expected_topics())


def test_loading_a_model_does_not_import_scipy_stats():
    script = (
        "import sys, topicweave; topicweave.LinkRecommender, topicweave.load; assert 'scipy.stats' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
