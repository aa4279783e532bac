"""The scene model's estimator: recovery of planted parameters, classification, persistence and class labels."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator
from support.synthetic_images import PATTERNS, make_planted_scenes

import topicweave as tw
from topicweave.inference.blocks import compute_block_bounds
from topicweave.io.archive import Archive, write_archive
from topicweave.text.counts import to_count_matrix

COUNTS, CLASSES, _, _ = make_planted_scenes()


@pytest.fixture(params=["discriminative", "generative"])
def model(request):
    return tw.SceneModel(4, decision=request.param, max_iter=30, tol=0, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(model, monkeypatch):
    monkeypatch.setattr("topicweave.models.scene.decision.FIXED_POINT_STEPS", 5)
    monkeypatch.setattr("topicweave.models.scene.decision.GRADIENT_STEPS", 5)
    check_estimator(model.set_params(max_iter=5, n_jobs=1))


@pytest.mark.parametrize("seed", range(2))
def test_recovers_planted_topics_and_class_priors(seed):
    counts, classes, topics, priors = make_planted_scenes(900, 400, seed)
    model = tw.SceneModel(4, decision="generative", tol=1e-6, random_state=seed).fit(counts, classes)
    distances = np.abs(model.components_[None] - topics[:, None]).sum(axis=2) / 2
    order = linear_sum_assignment(distances)[1]
    assert distances[range(4), order].max() < 0.03
    assert_allclose(model.class_priors_[:, order], priors, rtol=0.25, atol=0.1)


@pytest.mark.parametrize("n_topics", [1, 4, 21])
def test_bound_is_monotonic(n_topics):
    objective = tw.SceneModel(n_topics, max_iter=80, tol=0, random_state=0).fit(COUNTS, CLASSES).objective_
    assert np.diff(objective).min() > -1e-6
    assert objective[-1] > objective[0]


def test_held_out_predictions_are_accurate_and_calibrated(model):
    counts, classes, _, _ = make_planted_scenes(390)
    model.fit(counts[:90], np.array(["a", "b", "c"])[classes[:90]])
    is_correct = model.predict(counts[90:]) == model.classes_[classes[90:]]
    assert is_correct.mean() > 0.9
    assert model.predict_proba(counts[90:]).max(axis=1).mean() == pytest.approx(is_correct.mean(), abs=0.15)
    assert model.annotate(counts[:3])["label"].to_list() == model.predict(counts[:3]).tolist()


def test_empty_image_gets_class_frequencies(model, caplog):
    model.fit(COUNTS[:5], CLASSES[:5])
    assert_allclose(model.predict_proba(np.zeros((1, 40))), [[0.4, 0.4, 0.2]])
    assert "class frequencies" in caplog.text


def test_fit_is_independent_of_thread_count(model, monkeypatch):
    monkeypatch.setattr("topicweave.inference.blocks.MIN_BLOCK_COST", 200)
    assert len(compute_block_bounds(to_count_matrix(COUNTS), 16)) >= 4
    serial, parallel = (model.set_params(n_jobs=n).fit(COUNTS, CLASSES).predict_proba(COUNTS) for n in (1, 8))
    assert_array_equal(serial, parallel)


@pytest.mark.parametrize("names", [[5, 7, 9], ["=a", "b", "é"], [True, False, False], [1.0, 2.0, 3.0]])
def test_save_and_load(model, names, tmp_path):
    model.fit(COUNTS, np.array(names)[CLASSES]).save(tmp_path / "model.tw")
    for restored in (tw.load(tmp_path / "model.tw"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(restored.predict_proba(COUNTS), model.predict_proba(COUNTS))
        assert_array_equal(restored.classes_, np.unique(names), strict=True)
        assert restored.annotate(COUNTS).equals(model.annotate(COUNTS))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("codebook", lambda words: words[1:], "'codebook' has shape"),
        ("classes/deciding_priors", lambda priors: -priors, "has a value outside"),
        ("classes", lambda section: section | {"names": ["a"]}, r"expected \(1, 4\)"),
        ("classes", lambda section: section | {"decision": "later"}, "Upgrade"),
        ("image_files", lambda section: section | {"features": "later"}, "Upgrade"),
    ],
)
def test_load_rejects_inconsistent_section(scene_model, image_root, name, change, message, tmp_path):
    archive = Archive(image_root / "scene.tw")
    write_archive(
        tmp_path / "bad.tw", archive.header, {key: archive[key] for key in archive} | {name: change(archive[name])}
    )
    with pytest.raises(tw.InputError, match=message):
        tw.load(tmp_path / "bad.tw").predict(image_root / "patterns/bars/0.png")


def test_class_column_is_normalized(model, caplog):
    labels = ["Coast", "Forest", "City"] * 29 + ["coast ", None, "CITY"]
    corpus = tw.Corpus.from_counts(COUNTS, metadata={"scenery": labels})
    model.fit(corpus, "Scenery")
    assert (model.classes_.tolist(), len(model.ids_)) == (["City", "Coast", "Forest"], 89)
    assert "Skipped 1 image with no class: '88'" in caplog.text
    uppercased = tw.Corpus.from_counts(COUNTS, metadata={"scenery": pl.Series(labels).str.to_uppercase()})
    assert model.score(uppercased, "scenery") == model.score(corpus, "scenery") > 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "Set `y`"),
        (CLASSES[1:], "89 labels for 90 images"),
        (0 * CLASSES, "only one class"),
        (["a", "b", None] * 30, "image 2 is missing"),
        ("scenery", "no column 'scenery'"),
    ],
)
def test_rejects_invalid_labels(y, message):
    with pytest.raises(tw.InputError, match=message):
        tw.SceneModel(4).fit(COUNTS, y)


def test_classifies_image_files(scene_model, image_root):
    new = tw.read_images(image_root / "new-patterns")
    assert scene_model.predict(new).tolist() == sorted(PATTERNS)
    assert scene_model.score(new) == 1
    assert_array_equal(tw.load(image_root / "scene.tw").predict_proba(new.paths), scene_model.predict_proba(new))
    assert scene_model.similar(new[:1], top=1)["similar"][0].startswith("bars/")
    single_threaded = tw.SceneModel(**scene_model.get_params() | {"n_jobs": 1}).fit(image_root / "patterns")
    assert_array_equal(single_threaded.codebook_, scene_model.codebook_)
    assert_array_equal(single_threaded.components_, scene_model.components_)


def test_cross_validation_splits_images(image_root):
    images = tw.read_images(image_root / "patterns")
    model = tw.SceneModel(3, codebook_size=10, random_state=0)
    assert cross_val_score(model, images, images.metadata["folder"].to_numpy(), cv=2, error_score="raise").min() == 1


def test_labelme_accuracy(data):
    corpus = tw.read_corpus(data / "labelme")
    train, test = (corpus[(corpus.metadata["split"] == name).to_numpy()] for name in ("train", "test"))
    # The accuracy of naive Bayes is 0.69.
    assert tw.SceneModel(random_state=0).fit(train, "label").score(test, "label") > 0.73
