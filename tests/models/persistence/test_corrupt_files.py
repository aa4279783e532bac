"""A valid archive with corrupt content gives finite results or an InputError, and never crashes a kernel."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support.corruption import build_model_calls, generate_corrupt_sections, is_finite, suppress_input_error

import topicweave as tw
from topicweave.io.archive import Archive, write_archive

FILES = {path.stem: path for path in sorted((Path(__file__).parents[2] / "stored" / "format-1").rglob("*.tw"))}


def load_modified_copy(stem, path, header=None, **changes):
    """Copy a stored model, applying the function in ``changes`` to each named section, and load the copy."""
    archive = Archive(FILES[stem])
    sections = {name: changes.get(name, lambda section: section)(archive[name]) for name in archive}
    remaining = {name: section for name, section in sections.items() if section is not None}
    write_archive(path, archive.header | (header or {}), remaining)
    return tw.load(path)


def call_all_methods(stem, model):
    return [call(model) for call in build_model_calls(FILES[stem]).values()]


@pytest.mark.parametrize("stem", FILES)
def test_accepts_an_unmodified_copy(tmp_path, stem):
    results = call_all_methods(stem, load_modified_copy(stem, tmp_path / "model.tw"))
    assert len(results) >= 4
    assert all(map(is_finite, results))


def test_random_corruption_gives_finite_results_or_input_error(tmp_path):
    outcomes = Counter()

    @settings(max_examples=50)
    @given(st.data())
    def check_corrupt_section(data):
        stem = data.draw(st.sampled_from(list(FILES)))
        archive = Archive(FILES[stem])
        name = data.draw(st.sampled_from(list(archive)))
        section = data.draw(st.sampled_from(list(generate_corrupt_sections(archive[name]))))
        model = load_modified_copy(stem, tmp_path / "model.tw", **{name: lambda _: section})
        for call in build_model_calls(FILES[stem]).values():
            outcomes["calls"] += 1
            with suppress_input_error():
                assert is_finite(call(model))
                outcomes["accepted"] += 1

    check_corrupt_section()
    # A call reads only some of the sections, so the corruption of one must leave many calls working.
    assert 0.25 * outcomes["calls"] < outcomes["accepted"] < outcomes["calls"]


def test_shape_error_names_path_section_and_shapes(tmp_path):
    n_topics, n_words = tw.load(FILES["lda"]).components_.shape
    model = load_modified_copy("lda", path := tmp_path / "model.tw", topic_words=lambda table: table[:, 1:])
    with pytest.raises(tw.InputError) as error:
        model.topics()
    shapes = f"has shape {(n_topics, n_words - 1)}, expected {(n_topics, n_words)}"
    assert str(error.value) == f"Invalid model file {path}: section 'topic_words' {shapes}."


@pytest.mark.parametrize(
    ("stem", "name", "corrupt"),
    [
        ("lda", "topic_words", lambda table: table[:, 1:]),
        ("lda", "topic_words", lambda table: table * np.nan),
        ("lda", "topic_words", lambda table: 0 * table),
        ("lda", "topic_words", lambda table: table.astype(np.float16)),
        ("lda", "topic_words", lambda table: None),
        ("lda", "topic_means", lambda table: table.T),
        ("lda", "document_prior", lambda prior: np.tile(prior, 10)),
        ("lda", "document_prior", lambda prior: -prior),
        ("lda", "counts", lambda counts: counts * np.nan),
        ("lda", "vocabulary", lambda words: [1, *words[1:]]),
        ("lda", "ids", lambda ids: ids[[0] * len(ids)]),
        ("lda", "reading", lambda reading: reading | {"text_columns": 1}),
        ("rtm", "links", lambda links: links + sparse.eye_array(links.shape[0], dtype=bool)),
        ("rtm", "link_function", lambda function: function | {"intercept": "high"}),
        ("lsi", "loadings", lambda table: table[:, 1:]),
        ("lsi", "decomposition", lambda decomposition: {}),
        ("ctm", "logit_covariance", lambda matrix: -matrix),
        ("recommender", "recommender/rare/inverse_lengths", lambda lengths: -lengths),
        ("recommender", "recommender/text/ranker/weights", lambda weights: weights[:, 1:]),
        ("recommender", "recommender", lambda record: record | {"features": ["cosine", "unknown"]}),
        ("gm-lda", "regions/means", lambda means: means[1:]),
        ("gm-lda", "regions/variances", lambda variances: 0 * variances),
        ("gm-lda", "regions", lambda record: record | {"tempering": "x"}),
    ],
)
def test_error_names_the_invalid_section(tmp_path, stem, name, corrupt):
    with pytest.raises(tw.InputError, match=f"section '{name}'"):
        call_all_methods(stem, load_modified_copy(stem, tmp_path / "model.tw", **{name: corrupt}))


@pytest.mark.parametrize("header", [{"model": "Future"}, {"parameters": {"future": 1}}])
def test_rejects_unknown_model_class_or_parameter(tmp_path, header):
    with pytest.raises(tw.InputError, match="Upgrade topicweave"):
        load_modified_copy("lda", tmp_path / "model.tw", header)


@pytest.mark.parametrize(
    ("stem", "name", "key"),
    [
        ("lda", "fit", "method"),
        ("ctm", "fit", "method"),
        ("lsi", "decomposition", "weighting"),
        ("rtm", "link_function", "name"),
        ("recommender", "link_function", "term"),
        ("scene", "classes", "decision"),
        ("scene", "image_files", "features"),
    ],
)
def test_rejects_unknown_algorithm_name(tmp_path, stem, name, key):
    model = load_modified_copy(stem, tmp_path / "model.tw", **{name: lambda section: section | {key: "future"}})
    with pytest.raises(tw.InputError, match=r"'future'.*Upgrade topicweave"):
        call_all_methods(stem, model)
