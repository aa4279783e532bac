import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import topicweave as tw

# Ten long documents are about one topic, ninety short ones about the other, and the last is empty.
COUNTS = sparse.csr_array(np.repeat([[300, 300, 300, 0, 0], [0, 0, 0, 5, 5], [0] * 5], [10, 90, 1], axis=0))
CORPUS = tw.Corpus.from_counts(COUNTS, metadata={"group": ["all"] * 101})
COLUMNS = ["topic", "token_fraction", "mean_proportion"]


@pytest.mark.parametrize("estimator", [tw.LDA, tw.PLSI, tw.CTM])
def test_both_tables_have_both_measures(estimator):
    model = estimator(2, random_state=0).fit(CORPUS)
    topics, groups = model.topics(), model.topics_by("group")
    assert_allclose(topics["token_fraction"], [10 / 11, 1 / 11], atol=0.01)
    assert_allclose(topics["mean_proportion"], model.document_topics_[:100].mean(axis=0), atol=1e-6)
    assert topics["mean_proportion"][0] < 0.2
    assert_allclose(groups[COLUMNS].to_numpy(), topics[COLUMNS].to_numpy(), atol=0.01)
    assert_allclose(topics["share"], topics["token_fraction"])
    assert_allclose(groups["share"], groups["mean_proportion"])


def test_trends_and_the_model_of_one_time_have_the_measures_of_the_slice(tmp_path):
    model = tw.DynamicCTM(2, slices="year", random_state=0).fit(CORPUS, times=2000 + np.arange(101) % 2 * 2)
    trends = model.trends()
    assert_allclose(trends.filter(label="2000")["token_fraction"], [10 / 11, 1 / 11], atol=0.01)
    assert_allclose(trends.filter(label="2000")["mean_proportion"], model.document_topics_[:100:2].mean(axis=0))
    assert trends.filter(label="2001").select(pl.col(COLUMNS[1:]).null_count()).row(0) == (2, 2)
    for label in ("2000", "2001"):
        model.at(label).save(tmp_path / "slice.tw")
        assert tw.load(tmp_path / "slice.tw").topics()[COLUMNS].equals(trends.filter(label=label)[COLUMNS])
