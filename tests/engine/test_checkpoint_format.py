"""The stored names of checkpoints, which must not follow renames in Python."""

import sys
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import topicweave as tw
from topicweave.engine import state_serialization
from topicweave.engine.state_serialization import RECORD_SCHEMAS, flatten_tree, rebuild_tree, register_record
from topicweave.io.archive import Archive, write_archive

BLOCK_STATE = "document_topics likelihoods responsibilities workspace"
STORED_RECORDS = {
    "block_state": BLOCK_STATE,
    "correlated_parameters": "normal moments",
    "dense_gibbs_state": f"{BLOCK_STATE} token_indptr words columns assignments topic_sizes",
    "exponential_link": "coefficients intercept objective",
    "lda_parameters": "n_sweeps topics extrapolated_topics document_prior padded_prior topic_means prior "
    "topic_objective samples word_masses",
    "lda_state": "tokens prior",
    "link_gradients": "function gradients",
    "logistic_normal": "mean covariance padded_mean precision log_determinant",
    "logit_moments": "n_documents logit_sums outer_product_sums covariance_sums",
    "logit_posteriors": "values variances proportions covariance_sums",
    "neighbour_parameters": "strength pooled_means baseline topic_strengths block_pseudo_counts",
    "sample_sums": "n_samples word_topics topic_means",
    "sigmoid_link": "coefficients intercept objective",
    "sparse_gibbs_state": f"{BLOCK_STATE} word_indptr documents assignments list_positions document_indptr "
    "document_order topic_lists",
    "topic_word_counts": "counts sizes prior point_estimate",
}


def fit_lda(planted, path):
    return tw.LDA(2, max_iter=2, tol=0, init="random", random_state=7, checkpoint=path).fit(planted.corpus[:50])


def write_version_0_1_checkpoint(path, is_finished):
    header = {"job": "0" * 64, "seed": 3, "sweeps": 5, "ended": is_finished}
    write_archive(path, {"checkpoint": header}, {"shape": ["record", "topicweave.engine.checkpoint", "Progress", {}]})


def test_record_and_field_names_are_pinned():
    _ = tw.RTM(), tw.CTM()  # Importing a model registers its records.
    assert {name: " ".join(schema.attributes) for name, schema in RECORD_SCHEMAS.items()} == STORED_RECORDS


def test_header_keys_and_snapshot_layout_are_pinned(planted, checkpoint_path):
    model = fit_lda(planted, checkpoint_path)
    archive = Archive(checkpoint_path)
    header = archive.header["checkpoint"]
    assert header == {"job": header["job"], "seed": 7, "sweeps": 2, "ended": True, "version": tw.__version__}
    node_type, (parameters, objectives, states) = archive["shape"]
    assert (node_type, parameters[:2], states) == ("tuple", ["record", "lda_parameters"], ["plain", None])
    assert objectives == ["list", [["plain", objective] for objective in model.objective_]]


def test_replaces_finished_checkpoint_of_version_0_1(planted, checkpoint_path):
    write_version_0_1_checkpoint(checkpoint_path, is_finished=True)
    assert_array_equal(fit_lda(planted, checkpoint_path).components_, fit_lda(planted, None).components_)
    assert Archive(checkpoint_path).header["checkpoint"]["version"] == tw.__version__


def test_rejects_unfinished_checkpoint_of_version_0_1(planted, checkpoint_path):
    write_version_0_1_checkpoint(checkpoint_path, is_finished=False)
    content = checkpoint_path.read_bytes()
    with pytest.raises(tw.InputError, match=r"unfinished fit of another version: topicweave 0\.1\.0"):
        fit_lda(planted, checkpoint_path)
    assert checkpoint_path.read_bytes() == content


def test_round_trip_preserves_types_and_array_identity():
    table = np.arange(6, dtype=np.float32).reshape(2, 3)
    structure, arrays = flatten_tree({"shared": (table, [table]), 1: np.float32(0.1), "plain": (None, 0.1, "a")})
    tree = rebuild_tree(structure, arrays.__getitem__)
    assert tree["shared"][0] is tree["shared"][1][0]
    assert_array_equal(tree["shared"][0], table, strict=True)
    assert (type(tree[1]), tree["plain"]) == (np.float32, (None, 0.1, "a"))


def test_registration_maps_stored_names_to_attributes(monkeypatch):
    monkeypatch.setattr(state_serialization, "RECORD_SCHEMAS", dict(RECORD_SCHEMAS))

    class Interval(NamedTuple):
        start: int
        stop: int

    with pytest.raises(TypeError, match="Cannot store a Interval"):
        flatten_tree(Interval(1, 2))
    with pytest.raises(TypeError, match="lists the fields 'start end'"):
        register_record("range", "start end")(Interval)
    with pytest.raises(TypeError, match="already registered"):
        register_record("block_state", "start stop")(Interval)
    register_record("range", "start end", end="stop")(Interval)
    structure = ["record", "range", {"start": ["plain", 1], "end": ["plain", 2]}]
    assert flatten_tree(Interval(1, 2))[0] == structure
    assert rebuild_tree(structure, {}.__getitem__).stop == 2


@pytest.mark.parametrize(
    "node",
    [
        ["record", "colorsys", {}],
        ["record", "colorsys", "hls_to_rgb", {}],
        ["record", "lda_state", {"x": ["plain", 1]}],
    ],
)
def test_rejects_unregistered_names_without_importing(node, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with pytest.raises(ValueError, match="Invalid checkpoint node"):
        rebuild_tree(node, {}.__getitem__)
    assert "colorsys" not in sys.modules
