"""The default parameters on very small corpora."""

import pytest
from support.synthetic_networks import make_label_links, make_planted_corpus

from topicweave import LDA, RTM, InputError


@pytest.mark.parametrize("seed", range(4))
def test_learned_priors_preserve_planted_topics(seed):
    planted = make_planted_corpus(12, 40, 3, length=7, alpha=0.01, word_prior=0.1, seed=seed)
    model = RTM(random_state=0).fit(planted.counts, links=make_label_links(planted.labels))
    top_rows = model.link_scores(planted.counts).argmax(axis=1)
    assert (planted.labels[top_rows] == planted.labels).mean() > 0.9


def test_list_of_dicts_error_points_to_read_corpus():
    with pytest.raises(InputError, match="read_corpus"):
        LDA().fit([{"text": "tax credit"}, {"text": "wheat crop"}])
