"""Image models written by a release must load in every later one, and extract the same features from a file."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import topicweave as tw

FILES = sorted(Path(__file__).parent.glob("format-*/images/*.tw"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_stored_model_reproduces_its_predictions(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), tw.load(path)
    assert (model.topics(3)["words"].to_list(), model.ids_[0]) == (expected["topics"], expected["first"])
    queries = [path.with_name(query) if isinstance(query, str) else query for query in expected["queries"]]
    assert_allclose(model.predict_proba(queries), expected["probabilities"], atol=5e-3)
