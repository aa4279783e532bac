"""The contract of CorrLDA, GMLDA and GMMixture. scikit-learn's estimator checks cannot pass lists of regions."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support.corruption import assert_loadable
from support.synthetic_images import make_planted_captions
from support.synthetic_networks import make_word

import topicweave as tw
from topicweave.models.caption.features import validate_region_features
from topicweave.utils.messages import progress_listener

PLANTED = make_planted_captions("GMMixture", 40)
REGIONS, COUNTS, TEXTS = PLANTED.regions, PLANTED.counts, PLANTED.texts


@pytest.fixture(params=["CorrLDA", "GMLDA", "GMMixture"])
def model(request):
    prior = None if request.param == "GMMixture" else 0.1
    return getattr(tw, request.param)(
        4, tempering=0.8, doc_topic_prior=prior, topic_word_prior=0.1, max_iter=8, tol=0, random_state=0
    )


def fit_clone(model, regions=REGIONS, captions=COUNTS, **parameters):
    return clone(model).set_params(**parameters).fit(regions, captions)


def assert_models_equal(first, second):
    assert_array_equal(first.components_, second.components_)
    assert_array_equal(first.means_, second.means_)
    assert_array_equal(first.document_topics_, second.document_topics_)
    assert_array_equal(first.objective_, second.objective_)
    assert_array_equal(first.predict_proba(REGIONS), second.predict_proba(REGIONS))


def assert_distributions(*tables):
    for table in tables:
        assert (table >= 0).all()
        assert_allclose(table.sum(axis=-1), 1)


def test_outputs_are_distributions_with_topics_sorted_by_size(model):
    fitted = fit_clone(model)
    topics, words = fitted.transform(REGIONS), fitted.predict_proba(REGIONS)
    assert_distributions(fitted.components_, fitted.topic_shares_, fitted.document_topics_, topics, words)
    assert (words.shape, fitted.means_.shape, fitted.variances_.shape) == ((40, 12), (4, 3), (4, 3))
    assert (np.diff(fitted.topic_shares_) <= 0).all()
    assert_allclose(topics @ fitted.components_, words)
    assert_array_equal(topics.argmax(axis=1), fitted.document_topics_.argmax(axis=1))
    assert fitted.perplexity(REGIONS, COUNTS) == pytest.approx(np.exp(-(COUNTS * np.log(words)).sum() / COUNTS.sum()))
    assert_array_equal(clone(model).fit_transform(iter(REGIONS), COUNTS), topics)


def test_annotate_ranks_training_words_by_probability(model):
    fitted = fit_clone(model, captions=TEXTS)
    table, words = fitted.annotate(REGIONS[:3], top=2), fitted.predict_proba(REGIONS[:3])
    assert table.columns == ["document", "rank", "word", "probability"]
    assert table["document"].to_list() == ["0", "0", "1", "1", "2", "2"]
    assert table["word"].to_list() == [fitted.vocabulary_[column] for column in np.argsort(-words)[:, :2].ravel()]
    unseen = fit_clone(model, captions=np.column_stack([COUNTS, np.zeros(40)])).annotate(REGIONS[:1], top=99)
    assert "12" not in unseen["word"]


def test_search_ranks_images_by_query_probability(model, caplog):
    fitted, word = fit_clone(model, captions=TEXTS), make_word(COUNTS.sum(axis=0).argmax())
    table = fitted.search([word, "unheard", word], REGIONS, top=3)
    column = fitted.predict_proba(REGIONS)[:, fitted.vocabulary_.index(word)]
    assert table["query"].to_list() == [word] * 6
    assert_allclose(table["score"][:3], np.sort(column)[::-1][:3])
    assert_allclose(table["score"], column[table["document"].cast(int)])
    assert "'unheard'" in caplog.text
    assert word in TEXTS[int(fitted.search(word)["document"][0])]


def test_similar_and_typical_images_match_planted_topics(model):
    fitted, image_topics = fit_clone(model), [topics[0] for topics in PLANTED.region_topics]
    for table in (fitted.similar(REGIONS[:5], 2), fitted.similar(documents=["3", "4"], top=2)):
        assert all(
            image_topics[int(first)] == image_topics[int(second)]
            for first, second in table["document", "similar"].rows()
        )
    assert (table["document"] != table["similar"]).all()
    assert len({image_topics[int(name)] for name in fitted.typical_documents(1)["document"]}) == 4


def test_clone_pickle_and_copy(model):
    fitted = fit_clone(model)
    assert repr(fitted) == repr(clone(fitted)) == repr(model)
    assert_models_equal(fitted, pickle.loads(pickle.dumps(fitted)))
    assert_models_equal(fitted, copy.deepcopy(fitted))
    with pytest.raises(NotFittedError):
        clone(fitted).predict_proba(REGIONS)


def test_pipeline_and_grid_search(model):
    pipeline = make_pipeline(FunctionTransformer(lambda regions: [features[:, :2] for features in regions]), model)
    assert pipeline.fit(REGIONS, COUNTS).predict_proba(REGIONS).shape == (40, 12)
    search = GridSearchCV(model, {"n_components": [1, 4]}, cv=2, error_score="raise").fit(REGIONS, COUNTS)
    assert search.best_params_ == {"n_components": 4}


def test_save_and_load(model, tmp_path):
    fitted = fit_clone(model, captions=TEXTS).name_topics({0: "First"})
    fitted.save(tmp_path / "model.tw", texts=False)
    loaded = tw.load(tmp_path / "model.tw")
    assert (type(loaded), loaded.get_params(), loaded.texts_) == (type(fitted), fitted.get_params(), None)
    assert_models_equal(fitted, loaded)
    assert loaded.topics().equals(fitted.topics())
    assert loaded.search(TEXTS[0]).equals(fitted.search(TEXTS[0]))


def test_fit_is_independent_of_thread_count(model, monkeypatch):
    monkeypatch.setattr("topicweave.models.caption.model.CELLS_PER_BLOCK", 0)
    monkeypatch.setattr("topicweave.models.caption.model.MIN_REGIONS_PER_BLOCK", 50)
    monkeypatch.setattr("topicweave.models.caption.selection.TARGET_HELD_OUT_IMAGES", 1)  # Tune on one fold.
    assert len(validate_region_features(REGIONS).compute_block_bounds(4)) >= 4
    with ThreadPoolExecutor(3) as pool:
        first, *rest = pool.map(lambda n_jobs: fit_clone(model, n_jobs=n_jobs, tempering=None), (1, 2, 8))
    for second in rest:
        assert_models_equal(first, second)
    assert not np.array_equal(
        fit_clone(model, n_components=9).means_, fit_clone(model, n_components=9, random_state=1).means_
    )


def test_block_size_affects_only_rounding(model, monkeypatch):
    single_block = fit_clone(model)
    monkeypatch.setattr("topicweave.models.caption.model.CELLS_PER_BLOCK", 0)
    monkeypatch.setattr("topicweave.models.caption.model.MIN_REGIONS_PER_BLOCK", 5)
    assert_allclose(fit_clone(model).predict_proba(REGIONS), single_block.predict_proba(REGIONS), atol=1e-4)


def test_prediction_is_independent_of_batch(model):
    fitted = fit_clone(model)
    batch_result = fitted.predict_proba(REGIONS)
    assert_allclose(fitted.predict_proba(REGIONS[::-1])[::-1], batch_result, atol=1e-5)
    assert_allclose(fitted.predict_proba(REGIONS[7:8]), batch_result[7:8], atol=1e-5)
    assert fitted.predict_proba([]).shape == (0, 12)
    assert fitted.annotate([]).is_empty()


def test_input_formats_are_equivalent_and_not_mutated(model):
    regions = np.array([features[:3] for features in REGIONS])
    regions.flags.writeable = False
    expected = fit_clone(model, list(regions))
    for equivalent in (fit_clone(model, regions), fit_clone(model, regions.tolist(), sparse.coo_matrix(COUNTS))):
        assert_models_equal(expected, equivalent)


def test_invariant_to_constant_duplicate_and_rescaled_features(model):
    expected = fit_clone(model).predict_proba(REGIONS)
    degenerate = [
        np.column_stack([features * [1e-12, 1, 1e12] + [0, 1e3, 0], np.full((len(features), 2), [0, 0.1])])
        for features in REGIONS
    ]
    fitted = fit_clone(model, degenerate)
    assert_allclose(fitted.predict_proba(degenerate), expected, atol=1e-3)
    assert_allclose(
        fitted.predict_proba([features + np.array([0, 0, 0, 5, 5]) for features in degenerate]), expected, atol=1e-3
    )
    repeated = [features[:, [0, 1, 2, 0]] for features in REGIONS]
    assert_allclose(fit_clone(model, repeated).predict_proba(repeated), expected, atol=0.03)


def test_images_without_a_caption_or_without_regions(model, caplog):
    regions, texts = [*REGIONS, REGIONS[0], np.empty((0, 3)), []], [*TEXTS, None, TEXTS[0], ""]
    fitted = fit_clone(model, regions, texts)
    assert "1 image with no caption words: '40'" in caplog.text
    assert "2 images with no regions: '41', '42'" in caplog.text
    assert_distributions(fitted.document_topics_, fitted.predict_proba(regions), fitted.predict_proba([[]]))
    assert fitted.document_topics_[40].argmax() == fitted.document_topics_[0].argmax()
    assert fitted.perplexity(REGIONS, TEXTS) == pytest.approx(
        fit_clone(model, captions=TEXTS).perplexity(REGIONS, TEXTS), rel=0.03
    )


def test_tiny_collection_reproduces_its_captions(model):
    regions, words = (np.random.default_rng(0).normal(np.arange(6)[:, None, None] * 9, size=(6, 4, 2)), list("abcdef"))
    fitted = type(model)(6, random_state=0).fit(regions, [[word] for word in words])
    assert fitted.annotate(regions, top=1)["word"].to_list() == words
    assert fitted.annotate(regions, top=1)["probability"].min() > 0.5


def test_frequent_caption_words_stay_in_vocabulary(model):
    assert "sky" in fit_clone(model, REGIONS * 3, [f"sky {text} {text}" for text in TEXTS] * 3).vocabulary_


@pytest.mark.parametrize(
    ("regions", "parameters"),
    [
        (REGIONS[:1], {"n_components": None}),
        (REGIONS[:2], {"n_components": 40}),
        ([np.ones((2, 3))] * 30, {}),
        ([features[:1, :1] for features in REGIONS], {"n_components": 1}),
        (list(np.random.default_rng(0).normal(size=(10, 2, 150))), {}),
        ([REGIONS[0] * 1e60, *REGIONS[1:]], {}),
        (REGIONS, {"topic_word_prior": 1e-10, "tempering": 0.01}),
    ],
    ids=["one image", "more topics than regions", "identical regions", "one feature", "wide", "outlier", "tiny"],
)
def test_extreme_fits_are_finite(model, regions, parameters):
    fitted = fit_clone(model, regions, COUNTS[: len(regions)], **parameters)
    assert_distributions(fitted.predict_proba(regions), fitted.predict_proba([regions[0] * 1e30]))
    assert np.isfinite(fitted.variances_).all()
    assert_loadable(fitted)


@pytest.mark.parametrize("prior", [1e-10, 1e6, [0.1, 0.2, 0.3, 0.4]])
@pytest.mark.parametrize("estimator_class", [tw.CorrLDA, tw.GMLDA])
def test_explicit_document_prior_is_used(estimator_class, prior):
    fitted = fit_clone(estimator_class(4, doc_topic_prior=prior, random_state=0))
    assert_allclose(np.sort(fitted.doc_topic_prior_), prior)
    assert_distributions(fitted.predict_proba(REGIONS))


@pytest.mark.parametrize(
    ("regions", "captions", "parameters", "message"),
    [
        ([], [], {}, "no images"),
        (REGIONS, None, {}, "`captions` is required"),
        (REGIONS, TEXTS[1:], {}, "39 captions for 40 images"),
        (REGIONS, [""] * 40, {}, "No image has a caption"),
        (REGIONS, 0 * COUNTS, {}, "No image has both"),
        ([[]] * 40, COUNTS, {}, "No image has both"),
        (REGIONS, -COUNTS, {}, "Negative"),
        (np.ones((40, 3)), COUNTS, {}, r"X\[:, None\]"),
        (TEXTS, REGIONS, {}, "not texts"),
        ([REGIONS[0], REGIONS[1][:, :2]], COUNTS[:2], {}, "image 1 have 2 features, but those of image 0 have 3"),
        ([REGIONS[0], [[1, 2, 3], [1, np.nan, 3]]], COUNTS[:2], {}, "Image 1, region 1, feature 1 is nan"),
        ([REGIONS[0], [1, 2, 3]], COUNTS[:2], {}, "Image 1 has the shape"),
        ([REGIONS[0], [["a"]]], COUNTS[:2], {}, "Image 1 is not an array of real numbers"),
        ([np.zeros((8, 8, 3))], COUNTS[:1], {}, "must be image files"),
        (REGIONS, COUNTS, {"n_components": 0}, "n_components"),
        (REGIONS, COUNTS, {"tempering": 2}, "tempering"),
        (REGIONS, COUNTS, {"doc_topic_prior": [1, 2]}, "doc_topic_prior"),
        (REGIONS, COUNTS, {"topic_word_prior": 0}, "topic_word_prior"),
        (REGIONS, COUNTS, {"whiten": "no"}, "True or False"),
    ],
)
def test_fit_rejects_invalid_input(model, regions, captions, parameters, message):
    with pytest.raises(tw.InputError, match=message):
        fit_clone(model, regions, captions, **parameters)


def test_fitted_model_rejects_invalid_input(model):
    fitted = fit_clone(model)
    for call, message in [
        (lambda: fitted.predict_proba([np.ones((2, 5))]), "5 features, but the model was fitted on 3"),
        (lambda: fitted.annotate(["cat.jpg"]), "cannot read image files"),
        (lambda: fitted.perplexity(REGIONS, COUNTS[1:]), "39 captions"),
        (lambda: fitted.perplexity(REGIONS), "true captions"),
        (lambda: fitted.word_topics(TEXTS), "model of texts"),
        (lambda: fitted.contact_sheet(REGIONS), "needs image files"),
    ]:
        with pytest.raises(tw.InputError, match=message):
            call()


def test_interrupted_fit_preserves_previous_state(model):
    fitted = fit_clone(model)

    def raise_interrupt(task, n_done, total):
        if task == "Fitting":
            raise KeyboardInterrupt

    token = progress_listener.set(raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(REGIONS[:9], COUNTS[:9])
    progress_listener.reset(token)
    assert_models_equal(fitted, fit_clone(model))
