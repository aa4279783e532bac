"""Benchmark of the labelling app with simulated annotators: a load test, and the gain from active learning."""

import asyncio
import json
import re
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import corpora, tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.interfaces.labelling_server import LabellingServer, launch_labelling_server
from benchmarks.peers import Peer
from topicweave import Corpus, Links, read_corpus
from topicweave.classification.ridge import LabelClassifier
from topicweave.io.label_store import LabelStore
from topicweave.labelling.catalog import DocumentCatalog
from topicweave.labelling.dispatcher import RequestDispatcher
from topicweave.readers.labels.annotations import CorpusAnnotations
from topicweave.utils.blas import limit_blas_threads

PEERS: tuple[Peer, ...] = ()

N_ANNOTATORS, LABELS_BEFORE_KILL = 40, 4000
N_TRAINING_LABELS, N_SEEDS = 100, 10
LOAD_TEST_TIMEOUT = 600  # seconds
ACTIVE_LEARNING_CORPORA = {
    "bills_fulltext": ("bills_fulltext/documents.parquet", "label"),
    "medical_abstracts": ("medical_abstracts/documents.parquet", "label"),
    "congress": ("congress/USCongress.csv.gz", "major"),
}


class LoadTestResult(NamedTuple):
    """Request latencies in seconds, the test's duration, and the count of acknowledged labels not in the store."""

    latencies: list[float]
    seconds: float
    n_lost: int
    seconds_to_start: float


def run_benchmark(quick: bool) -> BenchmarkResult:
    load_test = _run_load_test(
        corpora.get_data_path("bills/documents.parquet"), LABELS_BEFORE_KILL // (10 if quick else 1)
    )
    median, p95, maximum = 1000 * np.percentile(load_test.latencies, [50, 95, 100])
    values = (
        len(load_test.latencies),
        len(load_test.latencies) / load_test.seconds,
        median,
        p95,
        maximum,
        load_test.n_lost,
    )
    load_table = tables.format_table(
        [
            "Seconds to start",
            "Labels",
            "Labels per second",
            "Median ms",
            "95th percentile ms",
            "Longest ms",
            "Labels lost",
        ],
        [[tables.format_seconds(load_test.seconds_to_start), *(f"{value:,.0f}" for value in values)]],
    )
    results = {
        name: _measure_accuracies(*source, 1 if quick else N_SEEDS) for name, source in ACTIVE_LEARNING_CORPORA.items()
    }
    rows = [
        [
            name,
            classifier,
            *(f"{scores.mean():.3f} ± {scores.std():.3f}" for scores in (active, random)),
            f"{(active > random).sum()} of {len(active)}",
        ]
        for name, result in results.items()
        for classifier, (active, random) in zip(("Built-in", "Logistic regression"), result, strict=True)
    ]
    accuracy_table = tables.format_grouped_table(
        ["Corpus", "Classifier", "Active learning", "Random sampling", "Seeds won"], rows
    )
    active, random = results["bills_fulltext"][0].mean(axis=1)
    targets = [
        Target(f"The next document with {N_ANNOTATORS} annotators, 95th percentile", p95, "under", 200, "{:.0f} ms"),
        Target("Acknowledged labels lost, after `kill -9`", load_test.n_lost, "at most", 0, "{:.0f}"),
        Target("Accuracy gained over random sampling on bills_fulltext", active - random, "at least", 0.001, "{:.3f}"),
    ]
    return BenchmarkResult([load_table, accuracy_table], targets)


def _run_load_test(path: Path, n_labels: int) -> LoadTestResult:
    """Submit labels concurrently with no think time, kill the server after ``n_labels``, and check the store."""
    corpus = read_corpus(path, text="text")
    gold_by_id = dict(zip(corpus.ids, corpus.metadata["label"], strict=True))
    latencies: list[float] = []
    acknowledged: set[tuple[str, str, str]] = set()

    async def simulate_annotator(server: LabellingServer, annotator: str) -> None:
        # An HTTP client library would use more CPU time than the server under test.
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)

        async def send_request(name: str, **fields: str) -> Any:
            body = json.dumps({"annotator": annotator, **fields})
            head = f"POST /api/{name} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json"
            head += f"\r\nauthorization: Bearer {server.token}"
            writer.write(f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            assert length is not None
            return json.loads(await reader.readexactly(int(length[1])))["document"]

        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            document = await send_request("next")
            while True:
                sent, document_id = time.perf_counter(), document["id"]
                document = await send_request("label", document=document["handle"], label=gold_by_id[document_id])
                latencies.append(time.perf_counter() - sent)
                acknowledged.add((document_id, annotator, gold_by_id[document_id]))
                if len(latencies) == n_labels:
                    server.process.kill()

    async def run_annotators(server: LabellingServer) -> None:
        async with asyncio.timeout(LOAD_TEST_TIMEOUT):
            await asyncio.gather(*(simulate_annotator(server, f"simulated {index}") for index in range(N_ANNOTATORS)))

    with tempfile.TemporaryDirectory() as directory:
        store = Path(directory, "labels.db")
        with launch_labelling_server(path, store) as server:
            start = time.perf_counter()
            asyncio.run(run_annotators(server))
        seconds, labels = time.perf_counter() - start, Links.from_labels(store, corpus).labels
    if labels is None or len(latencies) < n_labels:
        raise SystemExit(f"The app stopped responding after {len(latencies)} of {n_labels} labels.")
    saved = {(corpus.ids[row], annotator, label) for row, annotator, label in labels.iter_rows()}
    return LoadTestResult(latencies, seconds, len(acknowledged - saved), server.startup_seconds)


def _measure_accuracies(relative_path: str, column: str, n_seeds: int) -> NDArray[np.float64]:
    """Return accuracies of shape (2 classifiers, 2 strategies, n_seeds), on documents that neither strategy chose.

    The classifiers are the app's and logistic regression. The strategies are active learning and random sampling.
    """
    corpus = read_corpus(corpora.get_data_path(relative_path), text="text")
    gold_labels = corpus.metadata[column].rank("dense").to_numpy().astype(int)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(corpus.counts)
    accuracies = np.empty((2, 2, n_seeds))
    for seed in range(n_seeds):
        catalog = DocumentCatalog(corpus, seed=seed)
        selections = (
            _simulate_active_learning(catalog, corpus, gold_labels),
            np.random.default_rng(seed).permutation(len(corpus))[:N_TRAINING_LABELS],
        )
        test_rows = np.setdiff1d(np.arange(len(corpus)), np.concatenate(selections))
        for strategy, rows in enumerate(selections):
            used_features = vectors[:, np.unique(vectors[rows].indices)]  # Other words get zero weight anyway.
            with limit_blas_threads():
                ridge_labels = (
                    LabelClassifier(catalog.features, rows, gold_labels[rows]).predict_scores(test_rows).argmax(axis=1)
                )
                logistic_labels = (
                    LogisticRegression(alpha=0.01)
                    .fit(used_features[rows], gold_labels[rows])
                    .predict(used_features[test_rows])
                )
            accuracies[:, strategy, seed] = np.mean([ridge_labels, logistic_labels] == gold_labels[test_rows], axis=1)
    return accuracies


def _simulate_active_learning(
    catalog: DocumentCatalog, corpus: Corpus, gold_labels: NDArray[np.integer]
) -> NDArray[np.integer]:
    """Return the rows that the app selects for an annotator who always submits the gold label."""
    rows, request = [], {"annotator": "simulated"}
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(LabelStore(Path(directory, "labels.db"), create=True)) as store,
        closing(RequestDispatcher(catalog, CorpusAnnotations(store, corpus))) as dispatcher,
    ):
        reply = dispatcher.submit_request("next", request).result()
        for _ in range(N_TRAINING_LABELS):
            handle = reply["document"]["handle"]
            rows.append(catalog.resolve_handle(handle))
            reply = dispatcher.submit_request(
                "label", request | {"document": handle, "label": str(gold_labels[rows[-1]])}
            ).result()
    return np.array(rows)
