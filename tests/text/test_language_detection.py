"""By default, the stop list and the stemmer are those of the detected language."""

import polars as pl
import pytest

import topicweave as tw
from topicweave.cli.main import run_command_line

GERMAN = ["Die Regierung hat das Gesetz über die Steuern in der Woche nicht geändert, und es gilt noch."] * 10
FRENCH = [
    "Le gouvernement a changé la loi sur les impôts pour les familles et pour la ville, mais il ne veut pas en parler."
] * 10
ENGLISH = ["The government did not change the law on taxes in the last week."] * 10


@pytest.mark.parametrize("stem", [False, True])
@pytest.mark.parametrize(
    ("texts", "language"),
    [(GERMAN, "german"), (FRENCH, "french"), (ENGLISH, "english"), (["tiger grass water"] * 50, "english")],
)
def test_default_equals_the_language_of_the_texts(texts, language, stem):
    assert tw.Tokenizer(stem=stem).fit(texts)[1] == tw.Tokenizer(language, stem=stem).fit(texts)[1]


@pytest.mark.parametrize(
    "titles",
    [
        ["Los Angeles county budget", "Las Vegas casino tax", "El Paso border", "Rio de Janeiro port"],
        ["de novo genome assembly et al", "en masse protein folding et al", "Le Chatelier principle et al"],
    ],
)
def test_english_titles_with_foreign_particles_stay_english(titles):
    assert tw.Tokenizer(stem=True).fit(titles * 10)[1] == tw.Tokenizer("english", stem=True).fit(titles * 10)[1]


def test_explicit_language_is_used():
    assert "der" in tw.Tokenizer("english").fit(GERMAN)[1].words


@pytest.mark.parametrize("stream", [False, True])
def test_saved_model_keeps_the_detected_language(stream, tmp_path):
    pl.DataFrame({"text": GERMAN}).write_csv(tmp_path / "texts.csv")
    corpus = tw.read_corpus(tmp_path / "texts.csv", stream=stream, tokenizer=tw.Tokenizer(stem=True))
    tw.LDA(2, random_state=0).fit(corpus).save(tmp_path / "model.tw")
    model = tw.load(tmp_path / "model.tw")
    assert "der" not in model.vocabulary_
    assert model.word_topics(["Gesetze"])["word"].to_list() == ["gesetz"]


@pytest.mark.parametrize(("options", "keeps_article"), [([], False), (["--language", "english"], True)])
def test_fit_command(options, keeps_article, tmp_path):
    pl.DataFrame({"text": GERMAN}).write_csv(tmp_path / "texts.csv")
    assert run_command_line(["fit", str(tmp_path / "texts.csv"), "--out", str(tmp_path / "model.tw"), *options]) == 0
    assert ("der" in tw.load(tmp_path / "model.tw").vocabulary_) == keeps_article
