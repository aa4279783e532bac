"""A new ``TopicPrior`` class gets threads, minibatches, checkpoints and Dask without any other code."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.fitting import register_sweep_callback

from topicweave.engine.checkpoint import Checkpoint
from topicweave.engine.executors.threads import ThreadExecutor, ThreadPool
from topicweave.engine.loop import run_fit_loop
from topicweave.inference.admixture import LDAModel
from topicweave.inference.base import DocumentTopicPrior
from topicweave.inference.cvb0 import CVB0
from topicweave.inference.priors.base import TopicPrior
from topicweave.kernels.simd import pad_to_lanes
from topicweave.utils.arrays import normalize_rows

pytestmark = [pytest.mark.usefixtures("small_blocks"), pytest.mark.parametrize("batch_size", [1200, 400])]

FIT_PARAMETERS = {"seed": 0, "max_iter": 6, "tol": 0}


class GroupPrior(TopicPrior):
    """Adds the topic proportions of a document's group to alpha. Its parameters have shape (n_groups, K)."""

    minibatch_statistics = ("group_counts",)

    def __init__(self, groups):
        self.groups, self.n_groups = groups, groups.max() + 1

    def initialize_parameters(self, alpha):
        return np.zeros((self.n_groups, len(alpha)))

    def build_document_prior(self, parameters, block):
        pseudo_counts = parameters.document_prior + parameters.prior[self.groups[block.documents]]
        return DocumentTopicPrior(pad_to_lanes(pseudo_counts))

    def collect_statistics(self, step):
        counts = np.zeros((self.n_groups, self.size.n_topics))
        np.add.at(counts, self.groups[step.block.documents], step.state.document_topics[:, : self.size.n_topics])
        return {"group_counts": counts}

    def run_m_step(self, parameters, statistics):
        return normalize_rows(statistics["group_counts"]) if "group_counts" in statistics else parameters.prior

    def run_minibatch_step(self, prior, statistics, step_size):
        return prior + step_size * (normalize_rows(statistics["group_counts"]) - prior)


@pytest.fixture
def model(planted, batch_size):
    groups = planted.proportions.toarray().argmax(axis=1)
    model = LDAModel(planted.corpus.counts, 5, CVB0(), None, None, GroupPrior(groups))
    model.enable_minibatches(batch_size)
    model.initial_topics = planted.topics.T.astype(np.float32)
    return model


def fit_on_threads(model, n_jobs=1, checkpoint=None):
    with ThreadPool(n_jobs) as threads:
        return run_fit_loop(model, ThreadExecutor(model, threads), checkpoint=checkpoint, **FIT_PARAMETERS)


def assert_same_fit(actual, expected):
    assert actual.objectives == expected.objectives
    assert_array_equal(actual.parameters.prior, expected.parameters.prior)
    assert_array_equal(actual.parameters.topic_means, expected.parameters.topic_means)


def test_m_step_recovers_each_groups_dominant_topic(model):
    group_proportions = fit_on_threads(model).parameters.prior
    assert group_proportions.diagonal().min() > 0.5


def test_resumed_fit_equals_uninterrupted_fit(model, checkpoint_path):
    def interrupt(n_sweeps):
        if n_sweeps == 3:
            raise KeyboardInterrupt

    with register_sweep_callback(interrupt), pytest.raises(KeyboardInterrupt):
        fit_on_threads(model, checkpoint=Checkpoint(checkpoint_path, "fingerprint", 0))
    checkpoint = Checkpoint(checkpoint_path, "fingerprint", 0)
    assert checkpoint.n_sweeps == 3
    assert_same_fit(fit_on_threads(model, 3, checkpoint), fit_on_threads(model))


def test_cluster_fit_equals_local_fit(model, threaded_client, checkpoint_path):
    dask_executor = pytest.importorskip("topicweave.engine.executors.dask")
    checkpoint = Checkpoint(checkpoint_path, "fingerprint", 0)
    actual = dask_executor.fit_on_cluster(model, ThreadPool(1), threaded_client, checkpoint, **FIT_PARAMETERS)
    assert_same_fit(actual, fit_on_threads(model))
