"""Models give the same results for counts on disk, without loading all of them into memory."""

import gc
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from support.commands import run_in_subprocess

import topicweave as tw
from topicweave.cli.commands import transform
from topicweave.corpus import disk_texts
from topicweave.corpus.disk_counts import DiskCounts, transpose_counts
from topicweave.model_selection import baselines
from topicweave.models.persistence import training_data
from topicweave.search import queries

pytestmark = pytest.mark.usefixtures("small_blocks")


def fit_recommender(corpus):
    model = tw.LinkRecommender(n_components=4, max_iter=5, tol=0, random_state=0, n_jobs=1)
    return model.fit(corpus, links=tw.read_links("links.csv", corpus))


def forbid_loading(monkeypatch):
    monkeypatch.setattr(queries, "PAIRS_PER_BLOCK", 100 * 300)
    rows = DiskCounts.rows

    def read_bounded_rows(counts, start, stop):
        assert stop - start < 200 or counts.indptr[stop] - counts.indptr[start] < 3000
        return rows(counts, start, stop)

    monkeypatch.setattr(DiskCounts, "rows", read_bounded_rows)
    for module in (disk_texts, training_data):
        monkeypatch.setattr(module, "materialize_texts", None)


def test_transposing_on_disk(network):
    counts = network.corpus.counts
    assert (transpose_counts(DiskCounts.write([counts]))[:] != counts.T).nnz == 0


def test_streamed_recommender_survives_saving_and_pickling(input_directory, monkeypatch):
    monkeypatch.setattr("topicweave.search.inverted_index.MAX_IN_MEMORY_ENTRIES", 0)
    in_memory = tw.read_corpus("docs.csv")
    expected, streamed = fit_recommender(in_memory), tw.read_corpus("parts", stream=True)
    model = fit_recommender(streamed)
    np.testing.assert_allclose(model.components_, expected.components_, rtol=1e-5)
    # Training magnifies the rounding of sums that are taken in another order.
    np.testing.assert_allclose(model.link_scores(in_memory[:20]), expected.link_scores(in_memory[:20]), atol=0.01)

    forbid_loading(monkeypatch)
    options = {"top": 3, "reasons": True, "keep": ["text", "year"]}
    suggested = model.suggest(in_memory, **options)
    assert (suggested["document"] != suggested["suggestion"]).all()
    assert suggested["text"].to_list() == [expected.texts_[int(id[1:])] for id in suggested["suggestion"]]
    model.save("first.tw")
    tw.load("first.tw").save("second.tw")
    assert Path("first.tw").read_bytes() == Path("second.tw").read_bytes()
    pickles, loaded = [pickle.dumps(model), pickle.dumps(tw.load("first.tw"))], tw.load("second.tw")
    Path("second.tw").unlink()
    del model, streamed
    gc.collect()
    for restored in (loaded, *map(pickle.loads, pickles)):
        new = tw.read_corpus("parts", stream=True)
        assert_frame_equal(restored.suggest(new, **options), suggested)
        np.testing.assert_allclose(restored.transform(new), expected.transform(in_memory), atol=1e-5)
    assert loaded.missing_links(top=1).height == 300


@pytest.mark.parametrize("member", ["counts.indices.npy", "counts.data.npy", "texts.parquets"])
def test_rejects_damaged_streamed_sections(input_directory, member):
    tw.LDA(2, max_iter=1, tol=0).fit(tw.read_corpus("parts", stream=True)).save("model.tw")
    content = bytearray(Path("model.tw").read_bytes())
    with zipfile.ZipFile("model.tw") as archive:
        content[archive.getinfo(f"sections/{member}").header_offset + 1001] ^= 1
    Path("model.tw").write_bytes(content)
    with pytest.raises(tw.InputError, match="damaged"):
        tw.load("model.tw").typical_documents(keep="text")


def test_commands_give_the_same_tables(cli, monkeypatch):
    monkeypatch.setattr(transform, "ROWS_PER_BLOCK", 70)
    monkeypatch.setattr(transform, "QUERY_BYTES_PER_BATCH", 20_000)
    options = "--links links.csv --model rtm --topics 4 --max-iter 5"
    shards = " ".join(f"parts/part-{index}.parquet" for index in range(12))
    assert cli(f"fit {shards} --stream {options} --out a.tw").stdout == cli(f"fit docs.csv {options} --out b.tw").stdout
    for command in (
        "transform {} --keep text,year",
        "transform {} --word-topics --keep year",
        "transform {} --paragraphs",
        "suggest {} --top 2 --earlier year --keep text",
        "similar {} --top 2",
    ):
        streamed, in_memory = cli(command.format("a.tw parts --stream")), cli(command.format("b.tw docs.csv"))
        assert streamed.table.equals(in_memory.table)
    cli("transform a.tw parts --out parts/part-3.parquet").assert_failed_with("is an input")
    cli("transform a.tw parts --time year").assert_failed_with("--time")
    cli(f"fit parts --paragraphs {options} --out c.tw").assert_failed_with("--paragraphs")


@pytest.mark.parametrize(
    "command",
    [
        "fit {} --model lsi --topics 3 --out model.tw",
        "fit {} --model plsi --topics 3 --max-iter 3 --out model.tw",
        "network {} --label-column label",
        "evaluate {} --label-column label --model rtm --topics 3 --max-iter 3 --folds 2",
    ],
)
def test_other_commands_accept_a_streamed_corpus(cli, command):
    assert cli(command.format("parts --stream")).table.equals(cli(command.format("docs.csv")).table)


def test_failed_command_removes_temporary_files(input_directory, scratch_directory):

    result = run_in_subprocess("fit", "parts", "--stream", "--topics", "0", "--out", "model.tw")
    result.assert_failed_with("--topics")
    assert not list(scratch_directory.iterdir())


@pytest.mark.parametrize("max_materialized_links", [0, 1000])
def test_neighbour_baseline_on_labels_equals_the_explicit_network(input_directory, monkeypatch, max_materialized_links):
    monkeypatch.setattr(baselines, "MAX_MATERIALIZED_LINKS_PER_DOCUMENT", max_materialized_links)
    corpus, all_rows = tw.read_corpus("parts", stream=True), np.arange(300)
    links, counts = tw.Links.from_labels(["label", "year"], corpus), corpus.counts[:]
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    expected = vectors[:9] @ normalize(vectors + links.between(all_rows, all_rows) @ vectors).T
    tfidf = baselines.TfidfBaseline().fit(corpus.counts)
    scores = baselines.NeighbourBaseline(tfidf, links).aggregate_cosines(tfidf.link_scores(counts[:9]))
    np.testing.assert_allclose(scores, expected, rtol=1e-4)
