"""Benchmark of the time to compute NPMI coherence, against gensim."""

from itertools import pairwise

import numpy as np

from benchmarks.harness import corpora, tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import measure_call, measure_median_seconds
from benchmarks.peers import gensim
from topicweave import LDA, Corpus, coherence
from topicweave.engine.executors.threads import resolve_thread_count
from topicweave.measures.coherence import compute_coherences
from topicweave.utils.ranking import select_top_k

PEERS = (gensim.PEER,)

N_TOPICS, N_TOP_WORDS, N_REPEATS = 50, 10, 5
FROM_TOKENS, FROM_TEXTS = "topicweave, from tokens", "topicweave, from raw texts"


def run_benchmark(quick: bool) -> BenchmarkResult:
    corpus = Corpus.from_texts(corpora.load_bill_texts())
    model = LDA(N_TOPICS, random_state=0).fit(corpus)
    top_words, tokens = select_top_k(model.components_, N_TOP_WORDS), corpus.vectorizer.encode_texts(corpus.texts)
    npmi = coherence(model, measures="npmi", top=N_TOP_WORDS)["npmi"].to_numpy()
    timers = {
        FROM_TOKENS: lambda: measure_call(lambda: compute_coherences(top_words, tokens, ["npmi"]))[1],
        FROM_TEXTS: lambda: measure_call(lambda: coherence(model, measures="npmi", top=N_TOP_WORDS))[1],
    }
    medians = measure_median_seconds(timers, 1 if quick else N_REPEATS)
    rows = [[system, f"{npmi.mean():.4f}", tables.format_seconds(median)] for system, median in medians.items()]
    speedups = dict.fromkeys(timers)
    if gensim.PEER.version:
        words = np.array(corpus.vocabulary, object)
        texts = [words[tokens.indices[start:stop]].tolist() for start, stop in pairwise(tokens.offsets)]
        gensim_npmi, seconds = gensim.compute_npmi(words[top_words].tolist(), texts, resolve_thread_count(None))
        rows.append(["gensim, from tokens", f"{np.mean(gensim_npmi):.4f}", tables.format_seconds(seconds)])
        speedups = {system: seconds / median for system, median in medians.items()}
    targets = [
        Target(f"{system}: speedup over gensim", speedup, "at least", 10, "{:.0f}×")
        for system, speedup in speedups.items()
    ]
    return BenchmarkResult([tables.format_table(["System", "Mean NPMI", "Seconds"], rows)], targets)
