"""Tests of ``topics``, ``similar``, ``transform`` and ``sample``, and of LSI on the command line."""

from pathlib import Path

import pytest

import topicweave as tw


@pytest.fixture
def lda_cli(cli):
    assert cli("fit docs.csv --topics 3 --out model.tw").status == 0
    return cli


@pytest.mark.parametrize("options", ["--model lda", "--model lsi --weighting log-entropy", "--links links.csv"])
def test_similar_returns_related_documents(cli, options):
    assert cli(f"fit docs.csv --topics 3 --out model.tw {options}").status == 0
    table = cli("similar model.tw --top 2 --keep title --query", "imported steel and tariffs").table
    assert table.columns == ["document", "rank", "similar", "score", "title"]
    assert set(table["title"]) < {"Tariffs", "Steel", "Cars"}
    assert set(cli("similar model.tw --top 2 --document 007").table["similar"]) == {"h1", "h2"}
    table = cli("similar model.tw docs.csv").table
    assert len(table) == 9 * 8
    assert not (table["document"] == table["similar"]).any()


def test_topic_views_match_python_api(fitted_cli):
    model = tw.load("model.tw")
    for options, expected in {
        "--rank relevance --weight 0.1 --top 3": model.topics(3, rank="relevance", weight=0.1),
        "--typical --top 2": model.typical_documents(2),
        "--typical --keep title,text": model.typical_documents(keep=["title", "text"]),
        "--by title --separator e --level 0.8": model.topics_by("title", separator="e", level=0.8),
    }.items():
        assert fitted_cli(f"topics model.tw --out table.jsonl {options}").status == 0
        assert Path("table.jsonl").read_text() == expected.write_ndjson()


def test_transform_lists_word_topics_and_further_words(lda_cli):
    table = lda_cli("transform model.tw --word-topics --query", "Wolves, and the doctors").table
    assert table["word"].to_list() == ["wolves", "doctors"]
    assert table.columns == ["document", "word", "topic", "probability"]
    table = lda_cli("transform model.tw docs.csv --further-words 2 --keep title").table
    assert table.columns == ["document", "rank", "word", "probability", "title"]
    assert table["title"].head(4).to_list() == ["Clinics", "Clinics", "Tariffs", "Tariffs"]


def test_topic_names_round_trip_through_csv(fitted_cli):
    table = fitted_cli("topics model.tw --name 0==1+1 --name 2=007").table
    assert table["name"].to_list() == ["'=1+1", None, "007"]
    assert fitted_cli("topics model.tw --out names.csv").status == 0
    cleared = fitted_cli("topics model.tw --name 0= --name 2=").table
    assert cleared.columns == ["topic", "share", "token_fraction", "mean_proportion", "words"]
    assert fitted_cli("topics model.tw --names names.csv").table.equals(table)
    assert tw.load("model.tw").topic_names_ == ["=1+1", None, "007"]
    assert fitted_cli("transform model.tw docs.csv").table.columns[1] == "topic_0"
    assert fitted_cli("suggest model.tw --query steel").status == 0


def test_terminal_header_shows_topic_names(lda_cli, monkeypatch):
    lda_cli("topics model.tw --name 1=Trade")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "1: Trade" in lda_cli("transform model.tw --query steel").stdout


def test_sample_round_trips_through_csv(lda_cli):
    assert lda_cli("sample model.tw --n-documents 30 --length 12 --seed 4 --out drawn.csv").status == 0
    sampled, model = tw.read_corpus("drawn.csv"), tw.load("model.tw")
    expected = model.sample(30, length=12, random_state=4)
    assert sampled.metadata.columns == ["topic_0", "topic_1", "topic_2"]
    assert (sampled.counts_for(model.vocabulary_, None) != expected.counts).nnz == 0


@pytest.mark.parametrize(
    ("command_line", "phrase"),
    [
        ("similar model.tw", "--document ID"),
        ("similar model.tw --query steel --document 7", "--document ID"),
        ("similar model.tw --document 07", "'07' is not the id"),
        ("topics model.tw --name Health", "as in 3=Health"),
        ("topics model.tw --name 0=Health --name 3=Trade", "no topic 3"),
        ("topics model.tw --name x=Health", "no topic 'x'"),
        ("topics model.tw --name 0=Health --by party", "no column 'party'"),
        ("topics model.tw --names docs.csv", "no column 'topic'"),
        ("topics model.tw --by title --rank frex", "--rank does not apply to --by"),
        ("topics model.tw --keep title", "--keep does not apply"),
        ("topics model.tw --top 0", "--top"),
        ("transform model.tw docs.csv --word-topics --further-words 3", "only one of"),
        ("sample model.tw --length 0", "--length"),
        ("sample model.tw --out model.tw", "would be lost"),
        ("fit docs.csv --weighting none --out model.tw", "--weighting does not apply"),
    ],
)
def test_invalid_options_preserve_model_file(lda_cli, command_line, phrase):
    original_bytes = Path("model.tw").read_bytes()
    lda_cli(command_line).assert_failed_with(phrase)
    assert Path("model.tw").read_bytes() == original_bytes


def test_lsi_supports_fit_transform_evaluate_and_tune(cli):
    assert "rank 9" in cli("fit docs.csv --model lsi --topics 20 --out model.tw").stderr
    assert cli("transform model.tw docs.csv").table.shape == (10, 10)
    cli("topics model.tw --by title").assert_failed_with("not probabilities")
    common = "docs.csv --model lsi --folds 2 --threads 1"
    table = cli(f"evaluate {common} --links links.csv --topics 3").table
    assert {"link_rank", "npmi"} <= set(table.filter(model="LSI")["measure"])
    result = cli(f"tune {common} --topics 2,3 --grid weighting=tf-idf,none --plot curves.svg")
    assert set(result.table.filter(recommended="true")["model"]) == {"LSI"}


def test_topics_can_be_found_by_word_and_selected_by_name(lda_cli):
    model = tw.load("model.tw")
    matches = lda_cli("topics model.tw --top 2 --find", "Steel, of course").table
    word_weights = model.topic_shares_ * model.components_[:, model.vocabulary_.index("steel")]
    assert matches["score"].cast(float).to_list() == pytest.approx(sorted(word_weights / word_weights.sum())[:0:-1])
    assert matches["topic"][0] == str(topic := word_weights.argmax())
    assert lda_cli(f"topics model.tw --name {topic}=Trade").status == 0
    for view in ("", "--typical", "--by title", "--coherence"):
        assert set(lda_cli(f"topics model.tw --topic trade {view}").table["topic"]) == {str(topic)}
    typical = tw.load("model.tw").typical_documents(3, topic="Trade")
    assert set(typical["document"]) == {"7", "t1", "t2"}
    lda_cli("topics model.tw --topic steel").assert_failed_with("0 to 2", "--find")
    lda_cli("topics model.tw --find unicorn").assert_failed_with("No word of 'unicorn'")


def test_top_option_lists_largest_proportions(lda_cli, monkeypatch):
    model = tw.load("model.tw")
    proportions = model.transform(tw.read_corpus("docs.csv"))
    table = lda_cli("transform model.tw docs.csv --top 1 --keep title").table
    assert table.columns == ["document", "rank", "topic", "share", "words", "title"]
    assert table["topic"].cast(int).to_list() == proportions.argmax(axis=1).tolist()
    assert table["share"].cast(float).to_list() == pytest.approx(proportions.max(axis=1))
    assert lda_cli("fit docs.csv --topics 9 --out many.tw").status == 0
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    result = lda_cli("transform many.tw --query steel")
    assert "3 largest topics" in result.stderr
    assert result.stdout.count("query-1") == 3


def test_topics_by_groups_on_training_labels(cli):
    Path("labels.csv").write_text("document,label\nh2,health\n007,health\nt1,trade\n007,trade\n")
    assert cli("fit docs.csv --labels labels.csv --model rtm --topics 3 --out model.tw").status == 0
    table, model = cli("topics model.tw --by labels --topic 0").table, tw.load("model.tw")
    assert table.select("labels", "documents").rows() == [("health", "2"), ("trade", "2"), (None, "6")]
    assert float(table["share"][0]) == pytest.approx(model.document_topics_[[0, 3], 0].mean())
