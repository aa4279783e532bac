"""Tests of ``graph`` and ``trends``, and of the correlated and dynamic models on the command line."""

import numpy as np
import polars as pl
import pytest
from support.synthetic_logits import make_drifting_corpus, make_paired_covariance
from support.synthetic_networks import PlantedCorpus

import topicweave as tw

MEANS = np.outer(np.linspace(-1, 1, 4), [1, -1, 0, 0])
PLANTED, SLICES = make_drifting_corpus(MEANS, [make_paired_covariance(4, [(2, 3)])] * 4, [60] * 4, 0.2, length=40)
TEXTS = PlantedCorpus(PLANTED.counts, None, None).texts
FIT = "fit years.csv --topics 4 --max-iter 20 --out model.tw --model"


@pytest.fixture
def cli(cli):
    pl.DataFrame({"text": TEXTS, "year": 1990 + SLICES}).write_csv("years.csv")
    return cli


def is_png(path):
    return path.read_bytes().startswith(b"\x89PNG")


def test_graph_writes_table_and_plot(cli, tmp_path):
    assert cli(f"{FIT} ctm --method mean-field").status == 0
    assert cli(r"topics model.tw --name 0=$\frac{$").status == 0
    table = cli("graph model.tw --penalty 0 --plot graph.png").table
    assert table.columns == ["topic", "name", "other", "correlation", "partial_correlation"]
    assert table.height == tw.load("model.tw").topic_graph(0).height > 0
    assert cli("graph model.tw --all-pairs").table.height == 6
    assert is_png(tmp_path / "graph.png")
    cli("trends model.tw").assert_failed_with("is CTM", "--model dynamic-ctm")
    cli("graph model.tw --at 1990").assert_failed_with("--at needs")


def test_dynamic_model_supports_every_view_and_transform(cli, tmp_path):
    assert "in 4 slices (1990 … 1993)" in cli(f"{FIT} dynamic-ctm --time year").stderr
    assert cli("trends model.tw --topic 1 --plot a.png").table["label"].to_list() == ["1990", "1991", "1992", "1993"]
    assert cli("trends model.tw --words --topic 1 --top 3 --plot b.png").table.height == 12
    assert cli("trends model.tw --correlations --plot c.png").table.height == 24
    assert all(is_png(tmp_path / f"{name}.png") for name in "abc")
    assert cli("graph model.tw --all-pairs --at 1991").table.height == 6
    typical = cli("trends model.tw --typical --topic 1 --keep year").table
    assert typical["label"].to_list() == typical["year"].to_list() == ["1990", "1991", "1992", "1993"]
    all_typical = tw.load("model.tw").typical_documents(len(TEXTS), topic=1, keep="year")
    assert typical["document"].to_list() == all_typical.unique("year", keep="first").sort("year")["document"].to_list()
    cli("trends model.tw --typical --plot a.png").assert_failed_with("--plot does not apply")
    expected = tw.load("model.tw").transform(TEXTS, times=1990 + SLICES)
    pl.DataFrame({"text": TEXTS, "when": 1990 + SLICES}).write_csv("other.csv")
    for command_line in ("years.csv", "other.csv --time when"):
        actual = cli(f"transform model.tw {command_line}").table.drop("document").cast(float).to_numpy()
        np.testing.assert_allclose(actual, expected)


def test_paragraphs_inherit_document_times(cli):
    speeches = ["\n\n".join(TEXTS[start : start + 30]) for start in range(0, 240, 30)]
    pl.DataFrame({"text": speeches, "year": 1990 + SLICES[::30]}).write_csv("years.csv")
    assert "240 documents in 2 slices" in cli(f"{FIT} dynamic-ctm --time year --paragraphs --slices 2").stderr
    model = tw.load("model.tw")
    np.testing.assert_array_equal(model.at(model.slices_["label"][1]).components_, model.at(1993).components_)


@pytest.mark.parametrize("folds", ["", "--random-folds"])
def test_dynamic_model_supports_evaluate_and_tune(cli, folds):
    command_line = (
        f"years.csv --model dynamic-ctm --time year {folds} --folds 2 --max-iter 20 --measures table_perplexity"
    )
    table = cli(f"evaluate {command_line} --topics 4").table
    means = dict(table.select("model", pl.col("mean").cast(float)).rows())
    assert means["DynamicCTM"] < means["LDA"]
    assert "K = 4" in cli(f"tune {command_line} --topics 1,4 --by table_perplexity").stderr


@pytest.mark.parametrize(
    ("command_line", "phrase"),
    [
        (f"{FIT} dynamic-ctm", "--time NAME"),
        (f"{FIT} ctm --time year", "--time needs --model dynamic-ctm"),
        (f"{FIT} ctm --slices year", "--slices does not apply"),
        (f"{FIT} dynamic-ctm --time date", "'date'"),
        (f"{FIT} dynamic-ctm --time year --slices hour", "the limit is 2,000"),
        ("trends model.tw --words --plot a.png", "needs one topic"),
        ("graph model.tw --plot a.bmp", "End its name in"),
    ],
)
def test_rejects_invalid_options(cli, command_line, phrase):
    cli(command_line).assert_failed_with(phrase)
