"""Adapter for gensim, which has no build for Python 3.15 and therefore runs in another interpreter.

``TOPICWEAVE_GENSIM_PYTHON`` names that interpreter. It runs gensim_worker.py, which does the timing, so no figure
includes process start-up or data transfer.
"""

import atexit
import os
import pickle
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from scipy import sparse

from benchmarks.harness.rankers import SEED
from benchmarks.harness.topic_fits import ALPHA, ETA, FittedTopicModel
from benchmarks.peers import Peer
from topicweave.utils.array_types import Float64Array

INTERPRETER_VARIABLE = "TOPICWEAVE_GENSIM_PYTHON"


def _find_version() -> str | None:
    if (interpreter := shutil.which(os.environ.get(INTERPRETER_VARIABLE, ""))) is None:
        return None
    command = [interpreter, "-I", "-c", "import gensim; print(gensim.__version__)"]
    process = subprocess.run(command, capture_output=True, text=True)
    return None if process.returncode else process.stdout.strip()


PEER = Peer("gensim", _find_version, f"set {INTERPRETER_VARIABLE} to a Python interpreter that has gensim")


def fit_lda(counts: sparse.csr_array, n_topics: int, passes: int) -> FittedTopicModel:
    settings = {"alpha": ALPHA, "eta": ETA, "passes": passes, "eval_every": None, "random_state": SEED}
    model_index, topic_words, seconds = _call_worker("fit_lda", _pack_counts(counts), n_topics, settings)
    return FittedTopicModel(
        topic_words, seconds, lambda new_counts: _call_worker("infer_topics", model_index, _pack_counts(new_counts))
    )


def fit_lsi(matrix: sparse.csr_array, n_components: int) -> tuple[Float64Array, float]:
    """Return components of shape (n_components, n_words), and the fit time in seconds."""
    return _call_worker("fit_lsi", _pack_counts(matrix), n_components)


def compute_npmi(topics: list[list[str]], texts: list[list[str]], n_processes: int) -> tuple[list[float], float]:
    """Return the NPMI of each topic's top words in the tokenized ``texts``, and the time in seconds."""
    return _call_worker("compute_npmi", topics, texts, n_processes)


def _pack_counts(counts: sparse.csr_array) -> tuple[object, ...]:
    """Return the arguments of ``csr_matrix``. Pickled sparse arrays are not portable between SciPy versions."""
    return (counts.data, counts.indices, counts.indptr), counts.shape


@cache
def _start_worker() -> subprocess.Popen[bytes]:
    # -I keeps this directory off sys.path, where this module would shadow gensim.
    command = [os.environ[INTERPRETER_VARIABLE], "-I", str(Path(__file__).with_name("gensim_worker.py"))]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(worker.communicate)
    return worker


def _call_worker(function_name: str, *arguments: object) -> Any:
    worker = _start_worker()
    assert worker.stdin is not None
    assert worker.stdout is not None
    try:
        pickle.dump((function_name, arguments), worker.stdin)
        worker.stdin.flush()
        return pickle.load(worker.stdout)
    except (EOFError, BrokenPipeError) as error:
        raise SystemExit(f"The gensim worker exited during {function_name}.") from error
