"""Generators of corrupt bytes and model sections, and calls that exercise a loaded model."""

import json
import tempfile
from contextlib import contextmanager
from functools import cache, reduce
from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import strategies as st
from scipy import sparse

import topicweave as tw
from topicweave.models.mixins.image_model import ImageModel

INVALID_JSON_VALUES = [None, True, -1, 0, 1.5, 2**70, 1e308, float("nan"), "", "a\nb", "\ud800", [], [1], [[]], {}]


@contextmanager
def suppress_input_error():
    """Suppress an ``InputError`` with a one-line message, and no other exception."""
    try:
        yield
    except tw.InputError as error:
        assert "\n" not in str(error)  # noqa: PT017 (the block need not raise)


def assert_loadable(model):
    """Assert that every section of the saved ``model`` passes validation."""
    with tempfile.TemporaryDirectory() as directory:
        model.save(path := Path(directory, "model.tw"))
        assert tw.load(path)._state.to_sections().keys() == model._state.to_sections().keys()


def make_mutation_strategy(content, insertions=()):
    """Return a strategy that replaces up to four byte ranges of ``content``."""
    inserted = st.binary(max_size=2) | st.sampled_from([b"", *insertions])
    edit = st.tuples(st.integers(0, len(content)), st.sampled_from([0, 0, 1, 1, 2, 9]), inserted)

    def apply_edit(content, edit):
        start, length, new = edit
        return content[:start] + new + content[start + length :]

    return st.lists(edit, min_size=1, max_size=4).map(lambda edits: reduce(apply_edit, edits, content))


def generate_corrupt_sections(section):
    """Yield corrupt variants of ``section``."""
    yield from ("text", np.ones(2), pl.DataFrame({"a": [1]}), sparse.csr_array((1, 1)))
    if isinstance(section, np.ndarray):
        yield from _generate_corrupt_arrays(section)
    elif sparse.issparse(section):
        for data in _generate_corrupt_arrays(section.data):
            if data.shape == section.data.shape and data.dtype.kind in "bifc" and data.dtype != np.float16:
                yield sparse.csr_array((data, section.indices, section.indptr), section.shape)
        for indices in (section.indices[::-1], 0 * section.indices, section.indices.astype(np.int64)):
            yield sparse.csr_array((section.data, indices.copy(), section.indptr), section.shape)
        yield from (section[1:], section[:, 1:], sparse.csr_array(section.shape, dtype=section.dtype))
    elif isinstance(section, pl.DataFrame):
        yield from (section[1:], section.clear(), section.clear(len(section)), section.reverse())
        yield section[[0] * len(section)]
        for name in section.columns:
            yield from (section.drop(name), section.with_columns(pl.lit(-1).alias(name)))
            yield section.with_columns(pl.lit(2**31 - 1).cast(section[name].dtype, strict=False).alias(name))
    else:
        yield from generate_corrupt_json(section)


def generate_corrupt_json(value):
    yield from INVALID_JSON_VALUES
    if isinstance(value, dict):
        for key in value:
            yield {name: item for name, item in value.items() if name != key}
            yield from (value | {key: item} for item in generate_corrupt_json(value[key]))
    elif isinstance(value, list) and value:
        yield from (value[1:], value + value, [value[0]] * len(value))
        yield from ([item, *value[1:]] for item in generate_corrupt_json(value[0]))


def _generate_corrupt_arrays(array):
    yield from (array[1:], array[..., 1:], array[None], array.T, array[:0], array[::-1], np.zeros_like(array))
    yield from (array.astype(dtype) for dtype in (np.float16, np.float32, np.float64, int, complex, bool, str))
    for value in (np.nan, np.inf, -1, 1e38, 1e-40) if array.dtype.kind == "f" else ():
        modified = array.copy()
        modified.flat[:1] = value
        yield from (modified, np.full_like(array, value))


@cache
def build_model_calls(path):
    """Return functions that together read every section of the stored model at ``path``."""
    queries, model = json.loads(path.with_suffix(".json").read_text())["queries"], tw.load(path)
    if isinstance(model, ImageModel):
        queries = [path.with_name(item) if isinstance(item, str) else item for item in queries]
    document_id = model.ids_[0]
    calls = {
        "topics": lambda model: model.topics(),
        "transform": lambda model: model.transform(queries),
        "similar": lambda model: model.similar(documents=document_id),
        "typical_documents": lambda model: model.typical_documents(1, keep="text" if model.texts_ is not None else ()),
        "word_topics": lambda model: model.word_topics(queries),
        "sample": lambda model: model.sample(2, length=3, random_state=0),
        "suggest": lambda model: model.suggest(queries),
        "missing_links": lambda model: model.missing_links(document_id),
        "learned_": lambda model: model.suggest(queries, known=[[document_id]] * len(queries), reasons=True),
        "predict_words": lambda model: model.predict_words([[document_id]]),
        "correlations": lambda model: model.correlations(),
        "trends": lambda model: model.trends(),
        "at": lambda model: model.at(model.times_[0]).transform(queries),
        "annotate": lambda model: model.annotate(queries),
    }
    unsupported = {"word_topics", "sample"} if isinstance(model, tw.LSI | ImageModel) else ()
    return {name: call for name, call in calls.items() if hasattr(model, name) and name not in unsupported}


def is_finite(result):
    if isinstance(result, pl.DataFrame):
        return all(column.is_finite().all() for column in result if column.dtype.is_float())
    return not isinstance(result, np.ndarray) or bool(np.isfinite(result).all())
