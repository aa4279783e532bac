"""Tests of ``fit``, and of the default output of ``suggest``, ``transform`` and ``demo``."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.commands import DOCUMENTS_CSV, LINKS_CSV

import topicweave as tw


def test_fit_matches_python_api(cli):
    result = cli("fit docs.csv --links links.csv --model rtm --topics 3 --seed 4 --out model.tw")
    corpus = tw.read_corpus("docs.csv")
    model = tw.RTM(3, random_state=4).fit(corpus, links=tw.read_links("links.csv", corpus))
    assert result.table.columns == ["topic", "share", "token_fraction", "mean_proportion", "words"]
    assert result.table["words"].to_list() == model.topics()["words"].to_list()
    assert cli("topics model.tw").stdout == result.stdout
    assert "1 document with no words: 'blank'" in result.stderr
    assert "with the texts in it" in result.stderr


def test_fit_without_links_defaults_to_lda(cli):
    assert cli("fit docs.csv --topics 3 --out model.tw").status == 0
    assert type(tw.load("model.tw")) is tw.LDA
    cli("suggest model.tw docs.csv").assert_failed_with("without links", "--links")


def test_suggest_returns_documents_on_same_subject(fitted_cli):
    table = fitted_cli("suggest model.tw --top 3 --keep title --query", "Tariffs on cars").table
    assert table.columns == ["document", "rank", "suggestion", "score", "title"]
    assert set(table["suggestion"]) == {"7", "t1", "t2"}
    assert table["rank"].to_list() == ["1", "2", "3"]


def test_suggest_excludes_self_links(fitted_cli):
    table = fitted_cli("suggest model.tw docs.csv --top 50").table
    assert table.height == 9 * 9  # The blank document gets no rows.
    assert (table["document"] != table["suggestion"]).all()


def test_suggest_warns_about_out_of_vocabulary_query(fitted_cli):
    result = fitted_cli("suggest model.tw --query zzz")
    assert result.table.is_empty()
    assert "'zzz' (not in the vocabulary)" in result.stderr


def test_transform_returns_one_row_per_document(fitted_cli):
    table = fitted_cli("transform model.tw docs.csv --keep title").table
    assert table.columns == ["document", "topic_0", "topic_1", "topic_2", "title"]
    assert table["document"].to_list()[:2] == ["007", "7"]
    expected = tw.load("model.tw").transform(tw.read_corpus("docs.csv"))
    np.testing.assert_allclose(table[:, 1:4].cast(pl.Float64).to_numpy(), expected)


def test_transform_reuses_training_text_columns(cli):
    cli("fit docs.csv --text title --topics 3 --out model.tw")
    assert cli("transform model.tw docs.csv").stdout == cli("transform model.tw docs.csv --text title").stdout
    assert cli("transform model.tw docs.csv").stdout != cli("transform model.tw docs.csv --text text").stdout


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_suggestions_round_trip_as_links(fitted_cli, suffix):
    assert fitted_cli(f"suggest model.tw docs.csv --top 1 --out suggestions.{suffix}").stdout == ""
    corpus = tw.read_corpus("docs.csv")
    links = tw.read_links(f"suggestions.{suffix}", corpus, source_column="document", target_column="suggestion")
    assert (links.degrees[:-1] > 0).all()  # The last document is blank, and gets no rows.


def test_piped_output_escapes_formulas(fitted_cli):
    table = fitted_cli("transform model.tw docs.csv --keep title").table
    assert not any(cell.startswith("=") for cell in [*table["document"], *table["title"]])


def test_links_column_matches_links_file(cli):
    edges = pl.read_csv(LINKS_CSV.encode(), infer_schema=False).group_by("source").agg("target")
    documents = pl.read_csv(DOCUMENTS_CSV.encode(), infer_schema=False)
    cited = documents.join(edges, left_on="id", right_on="source", how="left", maintain_order="left")
    cited.with_columns(pl.col("target").list.join("; ") + "; elsewhere").write_csv("cited.csv")
    result = cli("fit cited.csv --links-column target --topics 3 --out a.tw")
    assert result.stdout == cli("fit docs.csv --links links.csv --topics 3 --out b.tw").stdout
    assert "elsewhere" in result.stderr


def test_no_texts_omits_texts_and_metadata(cli):
    result = cli("fit docs.csv --text title --text text --topics 2 --no-texts --out model.tw")
    model = tw.load("model.tw")
    assert "texts in it" not in result.stderr
    assert model.texts_ is None
    assert model.metadata_.width == 0


def test_options_are_passed_to_tokenizer_and_model(cli):
    Path("stop.txt").write_text("Tariffs\nwolves\n")
    options = "--stop-words stop.txt --stem --min-df 2 --max-df 0.9 --method variational --link sigmoid"
    model_options = "--link-term published --alpha 0.3 --word-prior 0.02 --rho 50 --max-iter 7 --tol 0 --threads 1"
    assert (
        cli(f"fit docs.csv --links links.csv --model rtm --topics 2 --out m.tw {options} {model_options}").status == 0
    )
    model = tw.load("m.tw")
    assert not {"tariffs", "wolves", "vaccines", "import"} & set(model.vocabulary_)
    assert (model.method, model.link, model.link_term, model.rho) == ("variational", "sigmoid", "published", 50)
    assert (model.n_iter_, model.topic_word_prior_, *model.doc_topic_prior_) == (7, 0.02, 0.3, 0.3)


def test_demo_prints_results_and_writes_usable_files(cli):
    result = cli("demo --out tour")
    assert result.status == 0
    assert result.stdout.count("True links: ") == 4
    assert "bessel" in result.stdout
    assert f" to {Path('tour').resolve()}\n" in result.stderr
    pages = tw.read_corpus("tour/pages.csv")
    assert len(pages) > 1200
    assert not pages.texts.str.contains("See Also\n---").any()
    assert tw.read_links("tour/links.csv", pages).n_links > 1000
    assert cli("suggest tour/scipy.tw tour/new-pages.csv --top 2").table.height == 8
    cli("demo --out tour").assert_failed_with("exists already")


def test_real_bill_titles_give_expected_topics(data, cli):
    words = cli("fit --out model.tw", data / "congress" / "USCongress.csv.gz").table["words"]
    topics = [set(topic_words.split(", ")) for topic_words in words]
    for theme in ({"revenue", "tax"}, {"medicare", "social"}, {"duty", "suspend"}):
        assert any(theme <= topic for topic in topics)


def test_untidy_inputs_match_clean_inputs(data, cli):
    inputs = data.parent / "inputs"
    clean, untidy = (
        cli("fit --topics 3 --out model.tw", inputs / documents, "--links", inputs / links)
        for documents, links in (("bills.csv", "links.csv"), ("bills-spreadsheet.csv", "links-untidy.csv"))
    )
    assert clean.table.equals(untidy.table)
