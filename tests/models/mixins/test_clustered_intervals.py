"""Placebo tests of intervals: the groups and times are random, and constant within each source document."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import topicweave as tw
from topicweave.cli.main import run_command_line
from topicweave.io.archive import Archive, write_archive
from topicweave.measures.effects import estimate_group_proportions

SOURCE_COUNT, TOPIC_COUNT, GROUPING_COUNT = 60, 6, 40


def simulate_paragraphs(source_count=SOURCE_COUNT, topic_count=TOPIC_COUNT, source_deviation=1.0):
    """Return counts and each row's source. A source has its own topic logits and word preferences."""
    rng = np.random.default_rng(0)
    sources = np.repeat(np.arange(source_count), rng.integers(10, 50, source_count))
    logits = rng.normal(0, source_deviation, (source_count, topic_count))[sources]
    proportions = special.softmax(logits + rng.normal(0, 1, logits.shape), axis=1)
    probabilities = proportions @ rng.dirichlet(np.full(200, 0.05), topic_count)
    probabilities *= rng.gamma(3, size=(source_count, 200))[sources]
    counts = rng.multinomial(40, probabilities / probabilities.sum(axis=1, keepdims=True))
    return sparse.csr_array(counts), sources


COUNTS, SOURCES = simulate_paragraphs()
SOURCE_IDS = SOURCES.astype(str)
RANDOM_GROUPS = {
    f"group_{seed}": np.random.default_rng(seed).integers(2, size=SOURCE_COUNT)[SOURCES]
    for seed in range(GROUPING_COUNT)
}
RANDOM_YEARS = 2000 + np.random.default_rng(1).permutation(SOURCE_COUNT)[SOURCES] % 6


def fit_lda(**metadata):
    corpus = tw.Corpus.from_counts(COUNTS, metadata=RANDOM_GROUPS | metadata)
    return tw.LDA(TOPIC_COUNT, max_iter=40, random_state=0).fit(corpus)


def fit_dynamic(times, slices=None, **metadata):
    corpus = tw.Corpus.from_counts(COUNTS, metadata=metadata or None)
    return tw.DynamicCTM(TOPIC_COUNT, slices=slices, max_iter=30, random_state=0).fit(corpus, times=times)


def compute_disjoint_fraction(model, **options):
    tables = [model.topics_by(column, **options) for column in RANDOM_GROUPS]
    low, high = (np.array([table[name] for table in tables]).reshape(-1, 2, TOPIC_COUNT) for name in ("low", "high"))
    return np.mean(low.max(axis=1) > high.min(axis=1))


def compute_miss_fraction(model, **options):
    """Return the fraction of trend intervals that exclude the topic's mean over all times."""
    table = model.trends(**options)
    expected = pl.Series(model.document_topics_.mean(axis=0)).gather(table["topic"])
    return ((table["low"] > expected) | (table["high"] < expected)).mean()


@pytest.fixture(scope="module")
def paragraph_model():
    return fit_lda(paragraph_of=SOURCE_IDS)


@pytest.fixture(scope="module")
def paragraph_trends():
    return fit_dynamic(RANDOM_YEARS, paragraph_of=SOURCE_IDS)


@pytest.fixture(scope="module")
def author_trends():
    return fit_dynamic(RANDOM_YEARS, author=SOURCE_IDS)


def test_random_groups_of_source_documents_do_not_differ(paragraph_model):
    assert compute_disjoint_fraction(paragraph_model) <= 0.07
    assert paragraph_model.topics_by("group_0").filter(topic=0)["clusters"].sum() == SOURCE_COUNT


def test_clusters_survive_saving_without_texts(paragraph_model, tmp_path):
    paragraph_model.save(tmp_path / "model.tw", texts=False, keep="group_0")
    assert tw.load(tmp_path / "model.tw").topics_by("group_0").equals(paragraph_model.topics_by("group_0"))


def test_detects_a_true_group_difference(paragraph_model):
    source_means = np.bincount(SOURCES, paragraph_model.document_topics_[:, 0]) / np.bincount(SOURCES)
    model = fit_lda(paragraph_of=SOURCE_IDS, is_high=(source_means > np.median(source_means))[SOURCES])
    table = model.topics_by("is_high").filter(topic=0)
    assert table["high"][0] < table["low"][1]


def test_cluster_column_controls_false_positives(tmp_path):
    model = fit_lda(author=SOURCE_IDS)
    assert compute_disjoint_fraction(model, cluster="author") <= 0.07 < compute_disjoint_fraction(model)
    model.save(path := tmp_path / "model.tw")
    output = tmp_path / "groups.parquet"
    assert run_command_line(["topics", str(path), "--by", "group_0", "--cluster", "author", "--out", str(output)]) == 0
    assert pl.read_parquet(output).equals(model.topics_by("group_0", cluster="author"))
    with pytest.raises(tw.InputError, match="no column 'editor'"):
        model.topics_by("group_0", cluster="editor")


def test_single_cluster_group_has_null_interval(paragraph_model):
    assert paragraph_model.topics_by("paragraph_of")["low"].is_null().all()


def test_intervals_cover_a_rare_topic_in_small_groups():
    prior, members = np.array([0.005, 0.095]), sparse.kron(sparse.eye_array(500), np.ones((1, 10)), "csr")
    result = estimate_group_proportions(members, np.random.default_rng(0).dirichlet(prior, 5000), 0.95)
    assert np.mean((result.low[:, 0] < 0.05) & (result.high[:, 0] > 0.05)) >= 0.93


def test_grouping_by_two_columns(paragraph_model, tmp_path):
    paragraph_model.save(path := tmp_path / "model.tw")
    output = tmp_path / "groups.parquet"
    assert run_command_line(["topics", str(path), "--by", "group_0", "--by", "group_1", "--out", str(output)]) == 0
    table = pl.read_parquet(output)
    assert table.columns[:3] == ["group_0", "group_1", "topic"]
    assert table.equals(paragraph_model.topics_by(["group_0", "group_1"]))
    expected = [
        paragraph_model.document_topics_[
            (RANDOM_GROUPS["group_0"] == value_0) & (RANDOM_GROUPS["group_1"] == value_1)
        ].mean(axis=0)
        for value_0, value_1 in np.ndindex(2, 2)
    ]
    assert_allclose(table["share"], np.ravel(expected))
    with pytest.raises(tw.InputError, match="different columns"):
        paragraph_model.topics_by(["group_0", "GROUP_0"])


def test_grouping_by_a_list_column_and_a_column_with_nulls():
    corpus = tw.Corpus.from_counts(COUNTS[:3], metadata={"tags": ["a;b", "b", "b"], "year": [1, 1, None]})
    table = tw.LDA(1, random_state=0).fit(corpus).topics_by(["tags", "year"], separator=";")
    assert table["tags", "year", "documents"].rows() == [("a", 1, 1), ("b", 1, 2), ("b", None, 1)]


def test_random_times_give_no_trend(paragraph_trends):
    assert compute_miss_fraction(paragraph_trends) <= 0.07


def test_source_documents_are_not_learned_as_drift(paragraph_trends, author_trends):
    for name in ("words", "popularity"):
        assert paragraph_trends.smoothing_[name] < author_trends.smoothing_[name] / 5


def test_trends_with_one_source_document_in_each_slice():
    model = fit_dynamic(1900 + SOURCES, "year", paragraph_of=SOURCE_IDS)
    assert compute_miss_fraction(model) <= 0.07
    assert (model.trends()["high"] - model.trends()["low"]).median() < 0.5


def test_trends_with_a_named_cluster_column(author_trends, tmp_path):
    assert compute_miss_fraction(author_trends, cluster="author") <= 0.07 < compute_miss_fraction(author_trends)
    author_trends.save(path := tmp_path / "model.tw")
    output, plot = tmp_path / "trends.parquet", tmp_path / "trends.svg"
    assert (
        run_command_line(["trends", str(path), "--cluster", "author", "--out", str(output), "--plot", str(plot)]) == 0
    )
    assert pl.read_parquet(output).equals(author_trends.trends(cluster="author"))


def test_trends_are_clustered_without_stored_design_effects(author_trends, tmp_path):
    author_trends.save(tmp_path / "model.tw")
    archive = Archive(tmp_path / "model.tw")
    sections = {name: archive[name] for name in archive if name != "slice_design_effects"}
    sections["metadata"] = sections["metadata"].rename({"author": "paragraph_of"})
    write_archive(tmp_path / "paragraphs.tw", archive.header, sections)
    assert compute_miss_fraction(tw.load(tmp_path / "paragraphs.tw")) <= 0.07


def test_random_times_of_independent_documents_give_no_trend():
    assert compute_miss_fraction(fit_dynamic(np.random.default_rng(0).integers(6, size=len(SOURCES)))) <= 0.07


def test_topic_graph_has_no_edges_between_independent_topics():
    counts, sources = simulate_paragraphs(source_count=20, topic_count=10, source_deviation=2.0)
    corpus = tw.Corpus.from_counts(counts, metadata={"paragraph_of": sources.astype(str)})
    assert tw.CTM(10, max_iter=60, random_state=0).fit(corpus).topic_graph().is_empty()
