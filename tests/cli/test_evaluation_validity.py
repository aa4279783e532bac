"""Placebo tests of ``evaluate``, and tests that ``tune`` scores the model that ``fit`` saves."""

import polars as pl
import pytest
from support.random_labels import PARAGRAPH_COUNT, make_random_label_table
from support.synthetic_networks import make_planted_corpus


@pytest.mark.parametrize("options", ["", "--paragraphs", "--paragraphs --plain-folds"])
def test_random_labels_give_chance_auc(cli, options):
    make_random_label_table().write_csv("random.csv")
    table = cli(f"evaluate random.csv --label-column area --topics 5 --folds 3 --measures auc {options}").table
    assert {"LinkRecommender", "neighbour", "tf-idf"} <= set(table["model"])
    assert table["mean"].cast(float).to_list() == pytest.approx([0.5] * table.height, abs=0.1)


def test_cluster_option_groups_presplit_rows(cli):
    table = make_random_label_table().with_columns(pl.col("text").str.split("\n\n").list.head(PARAGRAPH_COUNT))
    table.explode("text", empty_as_null=False).rename({"id": "source"}).write_csv("rows.csv")
    command = "evaluate rows.csv --label-column area --model lda --topics 3 --folds 3 --measures auc"
    ungrouped, grouped = (
        float(cli(f"{command} {option}").table.filter(model="neighbour")["mean"].item())
        for option in ("", "--cluster source")
    )
    assert ungrouped > 0.7
    assert grouped == pytest.approx(0.5, abs=0.06)


def test_tune_scores_match_evaluate(cli):
    planted = make_planted_corpus(n_documents=150)
    pl.DataFrame({"text": planted.texts, "area": planted.labels}).write_csv("areas.csv")
    options = "areas.csv --label-column area --topics 4 --folds 2 --measures link_rank"
    recommended = cli(f"tune {options}").table.filter(recommended="true")
    expected = cli(f"evaluate {options}").table.filter(model="LinkRecommender")
    assert recommended.select("model", "mean").equals(expected.select("model", "mean"))


@pytest.mark.parametrize("options", ["--grid link=sigmoid --grid link=exponential", "--topics 2 --grid n_components=3"])
def test_rejects_repeated_grid_parameter(cli, options):
    cli(f"tune docs.csv --links links.csv {options}").assert_failed_with("more than once")
