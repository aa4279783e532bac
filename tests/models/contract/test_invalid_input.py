"""Every estimator rejects invalid input with a one-line error that names the cause."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from support.contract import COUNTS, LINKS, TEXTS, assert_raises_input_error, fit_clone
from support.synthetic_networks import to_dense_adjacency


@pytest.mark.parametrize(("value", "formatted"), [(-1, "-1"), (np.nan, "NaN"), (np.inf, "inf"), (1e12, "1e.12")])
def test_invalid_count_error_names_row_and_column(model, value, formatted):
    invalid_counts = COUNTS.copy()
    invalid_counts[4, 7] = value
    fitted = fit_clone(model)
    for call in (lambda X: fit_clone(model, X), fitted.transform, fitted.score):
        with assert_raises_input_error(f"row 4, column 7 is {formatted}"):
            call(invalid_counts)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "no documents"),
        (np.zeros((36, 4)), "all zero"),
        (np.zeros((36, 0)), "no words"),
        (["the", "and of"] * 18, "stop word"),
        ("one text", "list of texts"),
        (np.array([TEXTS, TEXTS]).T, "texts as a flat list"),
        (pl.DataFrame({"first": TEXTS, "second": TEXTS}), "could be in any of"),
    ],
)
def test_rejects_unusable_documents(model, X, message):
    with assert_raises_input_error(message):
        fit_clone(model, X)


def test_rejects_mismatched_columns(model):
    fitted = fit_clone(model)
    with assert_raises_input_error("39 features"):
        fitted.transform(COUNTS[:, 1:])
    with assert_raises_input_error("cannot read texts"):
        fitted.transform(TEXTS)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_components", 0),
        ("n_components", 2.5),
        ("n_components", 10_001),
        ("method", "guess"),
        ("doc_topic_prior", 0),
        ("doc_topic_prior", [1, 2]),
        ("topic_word_prior", -1),
        ("topic_word_prior", np.nan),
        ("topic_word_prior", np.ones(40)),
        ("max_iter", 0),
        ("tol", -1),
        ("random_state", -1),
        ("n_jobs", 0),
    ],
)
def test_invalid_parameter_error_names_the_parameter(model, name, value):
    with assert_raises_input_error(f"{name}.* must be"):
        fit_clone(model, **{name: value})


def test_rejects_invalid_training_links(link_model):
    with assert_raises_input_error(r"\(35, 35\), but there are 36 documents"):
        fit_clone(link_model, links=LINKS[1:])
    with assert_raises_input_error(r"square.*\(36, 35\)"):
        fit_clone(link_model, links=LINKS.directed[:, 1:])
    for positional in (LINKS, LINKS.directed, to_dense_adjacency(LINKS)):
        with assert_raises_input_error("links=links"):
            link_model.fit(COUNTS, positional)


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([["0"], ["unknown"]], "document 1 links to 'unknown'"),
        (["0", "1"], "list of ids for each"),
        ("0", "list of ids for each"),
        (None, "list of ids for each"),
        (LINKS, "list of ids for each"),
        (np.ones((1, 35)), "36 training documents"),
    ],
)
def test_rejects_invalid_query_links(link_model, links, message):
    with assert_raises_input_error(message):
        fit_clone(link_model).predict_words(links)


def test_rejects_fit_larger_than_memory(model):
    wide = sparse.csr_array((np.ones(36), (range(36), range(36))), shape=(36, 2_000_000_000))
    with assert_raises_input_error("GB of memory, and the limit here is"):
        fit_clone(model, wide, n_components=1000)


def test_rejects_results_larger_than_memory(link_model, monkeypatch):
    fitted = fit_clone(link_model)
    memory = type("Memory", (), {"total": 1000})
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    monkeypatch.setattr("topicweave.utils.memory.MIN_CHECKED_BYTES", 0)
    for call in (fitted.transform, fitted.link_scores, fitted.suggest):
        with assert_raises_input_error("limit here"):
            call(COUNTS)
    with assert_raises_input_error("limit here"):
        fitted.predict_words(to_dense_adjacency(LINKS))
