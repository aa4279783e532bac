"""Thread safety, peak memory and validation of the model file."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from support.synthetic_networks import make_planted_corpus

import topicweave as tw
from topicweave.io.archive import Archive, write_archive
from topicweave.recommender import estimator as recommender
from topicweave.recommender import training


@pytest.fixture(scope="module")
def model_path(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("recommender") / "model.tw")
    return path


def collect_suggestions(model, citations):
    return model.suggest(citations.queries, 3, reasons=True).vstack(model.missing_links(top=3, reasons=True))


@pytest.mark.parametrize("n_jobs", [1, 5])
def test_result_is_independent_of_thread_count(citations, fit_recommender, model, n_jobs):
    refitted = fit_recommender(citations.training, citations.training_links, n_jobs=n_jobs)
    assert collect_suggestions(refitted, citations).equals(collect_suggestions(model, citations))


def test_concurrent_queries_build_one_extractor(citations, model, model_path, monkeypatch):
    expected, loaded, barrier, extractors = (
        collect_suggestions(model, citations),
        tw.load(model_path),
        threading.Barrier(4),
        [],
    )

    class SpyExtractor(recommender.LinkFeatureExtractor):
        def __init__(self, *arguments):
            extractors.append(self)
            super().__init__(*arguments)

    def query_model(_):
        barrier.wait()
        return collect_suggestions(loaded, citations)

    monkeypatch.setattr(recommender, "LinkFeatureExtractor", SpyExtractor)
    with ThreadPoolExecutor(4) as pool:
        assert all(table.equals(expected) for table in pool.map(query_model, range(4)))
    assert len(extractors) == 1


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("recommender", lambda summary: {}),
        ("recommender", lambda summary: summary | {"ignored": ["fame"]}),
        ("recommender", lambda summary: summary | {"ignored": 3}),
        ("recommender/rare/words", lambda words: words[1:]),
        ("recommender/rare/words", lambda words: None),
        ("recommender/linking/inverse_lengths", lambda lengths: lengths * np.nan),
        ("recommender/text/ranker/weights", lambda weights: weights[:, 1:]),
        ("recommender/text/ranker/weights", lambda weights: weights.astype(float)),
        ("recommender/known/ranker/outputs", lambda outputs: outputs[1:]),
        ("recommender/known/calibration/slopes", lambda slopes: np.tile(slopes, 2)),
        ("recommender/text/calibration/bounds", lambda bounds: bounds.tolist()),
    ],
)
def test_rejects_corrupt_section(citations, model_path, tmp_path, name, corrupt):
    archive = Archive(model_path)
    sections = {key: archive[key] for key in archive} | {name: corrupt(archive[name])}
    remaining = {key: section for key, section in sections.items() if section is not None}
    write_archive(tmp_path / "damaged.tw", archive.header, remaining)
    with pytest.raises(tw.InputError, match=f"section '{name}'"):
        tw.load(tmp_path / "damaged.tw").suggest(citations.queries)


@pytest.mark.parametrize("from_labels", [False, True])
def test_peak_memory_is_below_all_pairs(fit_recommender, model, monkeypatch, from_labels):
    n_documents = 12_000
    planted = make_planted_corpus(n_documents, n_topics=8, length=10)
    corpus = tw.Corpus.from_counts(planted.counts, metadata=pl.DataFrame({"label": planted.labels}))
    order = np.argsort(planted.labels)
    links = (
        tw.Links.from_labels("label", corpus)
        if from_labels
        else tw.Links.from_edges(order[1:], order[:-1], n_documents)
    )
    for name in ("TARGET_QUERIES", "TARGET_LINKED_QUERIES"):
        monkeypatch.setattr(training, name, 300)
    tracemalloc.start()
    try:
        large = fit_recommender(corpus, links, max_iter=3, n_jobs=1)
        large.missing_links(corpus.ids[:1000], 1, reasons=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Half the size of a boolean matrix of all pairs, and less than these queries' scores in float64.
    assert peak < n_documents * n_documents / 2
