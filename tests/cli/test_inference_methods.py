"""Tests of each inference method through ``fit``, ``transform``, ``evaluate`` and ``tune``."""

import polars as pl
import pytest
from support.synthetic_networks import make_planted_corpus

import topicweave as tw


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("--model lda --method gibbs --burn-in 5", {"method": "gibbs", "burn_in": 5}),
        ("--model lda --method ep", {"method": "ep"}),
        ("--model rtm --method gibbs --labels labels.csv", {"method": "gibbs"}),
        ("--model plsi", {"tempering": None}),
        ("--model plsi --tempering 0.9", {"tempering": 0.9}),
    ],
)
def test_method_supports_fit_transform_evaluate_and_tune(cli, options, parameters):
    planted = make_planted_corpus(60, 40, 3)
    documents = pl.DataFrame({"text": planted.texts, "area": planted.labels}).with_row_index("id")
    documents.write_csv("bills.csv")
    documents.select(document="id", annotator=pl.lit("a"), label="area").write_csv("labels.csv")
    common = f"bills.csv {options} --max-iter 20 --threads 1"

    assert cli(f"fit {common} --topics 3 --out model.tw").status == 0
    assert tw.load("model.tw").get_params().items() >= parameters.items()
    assert cli("transform model.tw bills.csv").table.height == 60
    assert {"perplexity", "npmi"} <= set(cli(f"evaluate {common} --topics 3 --folds 2").table["measure"])
    table = cli(f"tune {common} --topics 1,3 --folds 2 --plot curves.svg").table
    assert set(table.filter(recommended="true")["n_components"]) == {"3"}


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--model rtm --links links.csv --method ep", "--method"),
        ("--model plsi --method gibbs", "--method does not apply"),
        ("--model lda --tempering 0.8", "--tempering does not apply"),
        ("--method gibbs --max-iter 10 --burn-in 10", "--burn-in"),
    ],
)
def test_rejects_incompatible_options(cli, options, phrase):
    cli(f"fit docs.csv {options} --out model.tw").assert_failed_with(phrase)
