"""Files that a release wrote must open in every later one. Never write these again; add a directory instead."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import topicweave as tw
from topicweave.models.registry import MODELS

FILES = sorted(Path(__file__).parent.glob("format-*/*.tw"))
ROUNDING_ERROR = 5e-5  # The expected values have four decimals.


def test_every_registered_model_has_a_stored_file():
    assert {type(tw.load(path)).__name__ for path in Path(__file__).parent.rglob("*.tw")} == {
        entry.stored_name for entry in MODELS.values()
    }


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_model_reproduces_recorded_outputs(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model = tw.load(path)
    assert model.topics(3)["words"].to_list() == expected["topics"]
    assert (model.ids_[0], model.texts_[0], model.metadata_["subject"][0]) == tuple(expected["first"])
    assert_allclose(model.transform(expected["queries"]), expected["transform"], atol=5e-3)
    if "link_scores" in expected:
        assert model.links_.n_links == expected["n_links"]
        assert_allclose(model.link_scores(expected["queries"]), expected["link_scores"], rtol=0.01, atol=ROUNDING_ERROR)
    if "correlation" in expected:
        assert_allclose(model.correlation_, expected["correlation"], atol=1e-3)
    if "times" in expected:
        assert_allclose(model.transform(expected["queries"], times=expected["times"]), expected["at_times"], atol=5e-3)
        trends, (shares, low, high) = model.trends(), np.transpose(expected["trends"])
        assert_allclose(trends["share"], shares, atol=1e-3)
        # Intervals are computed when requested. The recorded ones omit the sampling error of a slice's mean.
        assert (trends["high"] - trends["low"]).mean() >= np.mean(high - low)
