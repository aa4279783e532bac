import pytest
from support.contract import ESTIMATORS, is_probabilistic, make_small_estimator, supports_links
from support.synthetic_networks import make_planted_corpus, make_planted_links

from topicweave.inference.blocks import compute_block_bounds, compute_fold_in_bounds
from topicweave.inference.gibbs import SparseGibbsSampler
from topicweave.text.counts import to_count_matrix


@pytest.fixture(autouse=True)
def _force_sparse_sampler(request, monkeypatch):
    """The sparse sampler is otherwise selected only for hundreds of topics."""
    if "gibbs-sparse" in request.node.name:
        monkeypatch.setattr(
            "topicweave.models.lda.estimator.create_gibbs_sampler", lambda _, __, *run: SparseGibbsSampler(*run)
        )


@pytest.fixture(params=ESTIMATORS)
def model(request):
    return make_small_estimator(request.param)


@pytest.fixture(params=[name for name, estimator in ESTIMATORS.items() if supports_links(estimator)])
def link_model(request):
    return make_small_estimator(request.param)


@pytest.fixture(params=[name for name, estimator in ESTIMATORS.items() if is_probabilistic(estimator)])
def topic_model(request):
    return make_small_estimator(request.param)


@pytest.fixture(scope="module")
def large_network():
    planted = make_planted_corpus(1200, 400, 6, length=300, alpha=1, word_prior=0.5)
    counts = to_count_matrix(planted.counts)
    assert min(len(compute_block_bounds(counts, 16)), len(compute_fold_in_bounds(counts, 16))) >= 4
    return counts, make_planted_links(planted.means, 4, -7)
