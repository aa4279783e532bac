"""The command line with image files and image models."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from support.commands import CommandResult
from support.synthetic_images import make_planted_scenes

import topicweave as tw
from topicweave.cli.main import run_command_line


@pytest.fixture
def cli(capsys, image_root, caption_model, scene_model, monkeypatch):
    """A function that runs a command in ``image_root``, which contains caption.tw and scene.tw."""
    monkeypatch.chdir(image_root)

    def run_command(command_line, *arguments):
        capsys.readouterr()
        status = run_command_line([*command_line.split(), *map(str, arguments)])
        return CommandResult(status, *capsys.readouterr())

    return run_command


@pytest.mark.parametrize(
    ("name", "estimator_class"), [("corr-lda", tw.CorrLDA), ("gm-lda", tw.GMLDA), ("gm-mixture", tw.GMMixture)]
)
def test_fit_and_annotate(cli, name, estimator_class, tmp_path):
    fitted = cli(f"fit new --model {name} --topics 12 --n-regions 4 --out", tmp_path / "m.tw")
    assert fitted.table.columns == ["topic", "share", "token_fraction", "mean_proportion", "words"]
    assert f"Fitted {estimator_class.__name__} with 12 topics to 12 images and 4 words" in fitted.stderr
    assert tw.load(tmp_path / "m.tw").n_regions == 4
    table = cli("annotate --top 2", tmp_path / "m.tw", "new/sky-sand-0.png", "new/grass-brick-0.png").table
    assert table.columns == ["document", "rank", "word", "probability"]
    assert set(table["word"][:2]) == {"sky", "sand"}


def test_scene_model_from_subdirectories_matches_python_api(cli, scene_model, tmp_path):
    assert (
        "9 images in 3 classes"
        in cli("fit patterns --model scene --topics 4 --codebook-size 20 --out", tmp_path / "m.tw").stderr
    )
    assert_array_equal(tw.load(tmp_path / "m.tw").class_priors_, scene_model.class_priors_)
    table = cli("annotate scene.tw new-patterns --keep folder").table
    assert table.columns == ["document", "rank", "label", "probability", "folder"]
    assert (table["label"] == table["folder"]).all()


def test_scene_model_from_counts(cli, tmp_path):
    counts, classes, _, _ = make_planted_scenes()
    lines = (
        f"{np.count_nonzero(row)} " + " ".join(f"{column}:{row[column]}" for column in np.flatnonzero(row))
        for row in counts
    )
    (tmp_path / "counts.ldac").write_text("\n".join(lines))
    (tmp_path / "vocab.txt").write_text("\n".join(f"w{column}" for column in range(40)))
    (tmp_path / "documents.csv").write_text(
        "id,label\n" + "\n".join(f"i{row},{label}" for row, label in enumerate(classes))
    )
    assert cli("fit --model scene --topics 4", tmp_path, "--out", tmp_path / "m.tw").status == 0
    assert np.mean(cli("annotate", tmp_path / "m.tw", tmp_path).table["label"].cast(int).to_numpy() == classes) > 0.9
    cli("annotate", tmp_path / "m.tw", "new").assert_failed_with("counts of visual words")


def test_annotate_names_regions_and_searches(cli):
    assert cli("annotate caption.tw new/sky-sand-0.png --name-regions").table.columns == [
        *("document", "region", "rank", "word", "probability", "area", "x", "y")
    ]
    for images in ("", "new.csv"):
        table = cli(f"annotate caption.tw {images} --query sand --query sky --top 3 --keep top,text").table
        assert table["query"].to_list() == ["sand"] * 3 + ["sky"] * 3
        assert all(query in text for query, text in table["query", "text"].rows())


@pytest.mark.parametrize("command_line", ["caption.tw new --query sand --top 2", "scene.tw new-patterns"])
def test_annotate_writes_contact_sheet(cli, command_line, tmp_path):
    assert len(cli(f"annotate {command_line} --contact-sheet", tmp_path / "sheet.png").table) >= 2
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.width > 1.5 * sheet.height


def test_contact_sheet_shows_captions_and_does_not_parse_mathtext(caption_model, image_root, tmp_path):
    shutil.copy(image_root / "new/sky-sand-0.png", tmp_path / r"$\frac$.png")
    figure = caption_model.contact_sheet(tmp_path, tmp_path / "sheet.svg", top=2)
    name, caption = (text.get_text() for text in figure.texts)
    assert (name, set(caption.split(", "))) == (r"$\frac$.png", {"sky", "sand"})
    assert {text.get_text() for text in figure.axes[0].texts} >= {"sky", "sand"}


@pytest.mark.parametrize(
    ("command_line", "columns"),
    [
        ("topics caption.tw", "topic,share,token_fraction,mean_proportion,words"),
        ("topics caption.tw --typical --keep top", "topic,rank,document,score,top"),
        ("topics caption.tw --by top", "top,topic,documents"),
        ("topics scene.tw --by folder", "folder,topic,documents"),
        ("transform caption.tw new.csv --keep top", "document,topic_0"),
        ("transform scene.tw new-patterns", "document,topic_0"),
        ("similar caption.tw new/sky-sand-0.png", "document,rank,similar,score"),
        ("similar caption.tw --document bands/sky-sand-0.png", "document,rank,similar,score"),
        ("similar scene.tw new-patterns", "document,rank,similar,score"),
    ],
)
def test_generic_commands_support_image_models(cli, command_line, columns):
    result = cli(command_line)
    assert len(result.table)
    assert result.stdout.startswith(columns)


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("transform caption.tw --query sky", "annotate command"),
        ("transform scene.tw --query sky", "not texts"),
        ("transform caption.tw new --word-topics", "model of texts"),
        ("similar caption.tw --query sky", "annotate command"),
        ("suggest caption.tw new", "links"),
        ("sample caption.tw", "model of texts"),
        ("report caption.tw --out page.html", "model of images"),
        ("evaluate bands.csv --model corr-lda", "scikit-learn"),
        ("tune patterns --model scene --topics 2,3", "scikit-learn"),
        ("annotate caption.tw", "IMAGES"),
        ("annotate caption.tw gone.jpg", "gone.jpg"),
        ("annotate caption.tw new --top 0", "--top"),
        ("annotate caption.tw new --contact-sheet a.gif", ".png"),
        ("annotate caption.tw new --contact-sheet new/sky-sand-0.png", "would be lost"),
        ("annotate scene.tw new --query sky", "--query"),
        ("annotate scene.tw new --name-regions", "--name-regions"),
        ("fit new --model corr-lda --out new/sky-sand-0.png", "would be lost"),
        ("fit new --model corr-lda --out new/sky-sand-0.txt", "would be lost"),
        ("fit patterns --model corr-lda --out m.tw", "No image has a caption"),
        ("fit new --model scene --out m.tw", "--label-column"),
        ("fit new --model scene --stem --out m.tw", "--stem"),
        ("fit new --model scene --n-regions 3 --out m.tw", "--n-regions"),
        ("fit new --model corr-lda --n-regions 0 --out m.tw", "--n-regions"),
        ("fit new --model corr-lda --decision generative --out m.tw", "--decision"),
        ("fit new --model corr-lda --links new.csv --out m.tw", "--links"),
        ("fit new --model gm-mixture --alpha 1 --out m.tw", "--alpha"),
        ("fit new --model gm-lda --text caption --out m.tw", "--text"),
        ("fit new.csv --n-regions 3 --out m.tw", "--model corr-lda"),
    ],
)
def test_rejects_invalid_usage(cli, command_line, message):
    cli(command_line).assert_failed_with(message)


def test_annotate_rejects_text_model(cli, tmp_path):
    tw.LDA(2).fit(["red apples", "green pears"]).save(tmp_path / "m.tw")
    cli("annotate", tmp_path / "m.tw", "new").assert_failed_with("model of texts")
