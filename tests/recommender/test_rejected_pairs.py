"""A pair that a verdict rejected is never a missing link. All labels and verdicts here are simulated."""

import numpy as np
import polars as pl
import pytest

import topicweave as tw

CORPUS = tw.Corpus.from_counts(np.random.default_rng(0).poisson(2, (7, 12)), ids=list("abcdefg"))
TRAINING = CORPUS[:6]


def apply_verdict(links, verdict):
    return tw.apply_verdicts(links, pl.DataFrame({"source": ["c"], "target": ["a"], "verdict": [verdict]}), TRAINING)


def assert_pair_is_excluded(model):
    pairs = set(model.missing_links().select("document", "suggestion").rows())
    assert not pairs & {("a", "c"), ("c", "a")}
    assert {("a", "d"), ("d", "a"), ("c", "e")} <= pairs


@pytest.fixture(params=["labels", "edges"])
def links(request):
    if request.param == "labels":
        return apply_verdict(tw.Links.from_labels(dict(zip("abcdef", "xxyyzz", strict=True)), TRAINING), "reject")
    return apply_verdict(tw.Links.from_edges([0, 2, 4], [1, 3, 5], 6, ids=TRAINING.ids), "reject")


@pytest.mark.parametrize("model_type", [tw.LinkRecommender, tw.RTM])
def test_rejected_pair_is_excluded_before_and_after_saving(links, model_type, tmp_path):
    rows = np.arange(6)[::-1]
    model = model_type(n_components=2, random_state=0).fit(TRAINING[rows], links=links[rows])
    assert_pair_is_excluded(model)
    model.save(tmp_path / "model.tw", texts=False)
    assert_pair_is_excluded(tw.load(tmp_path / "model.tw"))


def test_rejected_pair_is_excluded_after_partial_fit(links):
    assert_pair_is_excluded(tw.RTM(2, random_state=0).fit(TRAINING, links=links).partial_fit(CORPUS[6:]))


def test_later_acceptance_overrides_the_rejection(links):
    assert links.rejected_pairs.nnz == 2
    assert apply_verdict(links, "accept").rejected_pairs.nnz == 0
