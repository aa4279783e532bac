"""Worker process for gensim.py: read pickled calls from stdin, and write their pickled results to stdout.

This script runs in gensim's environment, so it must not import topicweave or use syntax newer than Python 3.11.
"""

import pickle
import sys
import time

import numpy as np
from gensim.corpora import Dictionary
from gensim.matutils import Sparse2Corpus
from gensim.models import CoherenceModel, LdaModel, LsiModel
from scipy import sparse

lda_models: list[LdaModel] = []


def fit_lda(packed_counts: tuple, n_topics: int, settings: dict) -> tuple[int, np.ndarray, float]:
    """Return the model's index in ``lda_models``, its topics and the fit time."""
    corpus, vocabulary = _to_bow_corpus(packed_counts), _make_vocabulary(packed_counts)
    start = time.perf_counter()
    model = LdaModel(corpus, n_topics, vocabulary, **settings)
    seconds = time.perf_counter() - start
    lda_models.append(model)
    return len(lda_models) - 1, model.get_topics(), seconds


def infer_topics(model_index: int, packed_counts: tuple) -> tuple[np.ndarray, float]:
    corpus = _to_bow_corpus(packed_counts)
    start = time.perf_counter()
    weights, _ = lda_models[model_index].inference(corpus)  # gensim's fastest API: one call, with a dense result.
    seconds = time.perf_counter() - start
    return weights / weights.sum(axis=1, keepdims=True), seconds


def fit_lsi(packed_matrix: tuple, n_components: int) -> tuple[np.ndarray, float]:
    # A sparse term-document matrix is the fastest input for LsiModel.
    matrix, vocabulary = sparse.csr_matrix(*packed_matrix).T, _make_vocabulary(packed_matrix)
    start = time.perf_counter()
    components = LsiModel(matrix, n_components, vocabulary, random_seed=0).get_topics()
    return components, time.perf_counter() - start


def compute_npmi(topics: list[list[str]], texts: list[list[str]], n_processes: int) -> tuple[list[float], float]:
    settings = {"dictionary": Dictionary(texts), "coherence": "c_npmi", "topn": len(topics[0])}
    model = CoherenceModel(topics=topics, texts=texts, processes=n_processes, **settings)
    start = time.perf_counter()
    coherences = model.get_coherence_per_topic()
    return coherences, time.perf_counter() - start


def _to_bow_corpus(packed_counts: tuple) -> list[list[tuple[int, float]]]:
    return list(Sparse2Corpus(sparse.csr_matrix(*packed_counts), documents_columns=False))


def _make_vocabulary(packed_counts: tuple) -> dict[int, str]:
    _, (_, n_words) = packed_counts
    return {column: str(column) for column in range(n_words)}


if __name__ == "__main__":
    while sys.stdin.buffer.peek():  # The parent closes stdin when it exits.
        function_name, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(globals()[function_name](*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()
