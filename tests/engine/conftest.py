import numpy as np
import pytest

from topicweave.datasets import make_planted_network
from topicweave.engine import checkpoint
from topicweave.inference import blocks


@pytest.fixture(scope="session")
def planted():
    return make_planted_network(1200, n_words=300, n_topics=5, length=40, n_links=4000, random_state=0)


@pytest.fixture(scope="session")
def sorted_network(planted):
    """The planted corpus and links, sorted by dominant topic."""
    order = np.argsort(planted.proportions.toarray().argmax(axis=1), kind="stable")
    return planted.corpus[order], planted.links[order]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MIN_BLOCK_COST", 1000)


@pytest.fixture
def checkpoint_path(tmp_path, monkeypatch):
    """The path of a checkpoint that is saved after every sweep."""
    monkeypatch.setattr(checkpoint, "WORK_TO_SAVE_TIME_RATIO", 0)
    return tmp_path / "fit.checkpoint"


@pytest.fixture(scope="module")
def threaded_client(tmp_path_factory):
    """A Dask client whose workers are threads of this process. TCP makes them serialize what they exchange."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            memory_limit=None,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=10) as client,
    ):
        yield client
