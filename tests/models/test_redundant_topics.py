"""A fit reports its duplicate and empty topics by number, and reports nothing otherwise."""

import re

import numpy as np
import pytest

import topicweave as tw
from topicweave.measures.topic_diversity import find_empty_topics
from topicweave.models.fit_warnings import warn_redundant_topics


def make_corpus(document_count):
    return tw.datasets.make_planted_network(document_count, n_words=200, n_topics=4, length=30, random_state=0).corpus


def parse_reported_topics(messages):
    (message,) = [message for message in messages if "distinct topic" in message]
    ranges = re.findall(r"(\d+)(?:-(\d+))?", message.partition("The model has")[0])
    return {topic for start, last in ranges for topic in range(int(start), int(last or start) + 1)}


@pytest.mark.parametrize("model_class", [tw.LDA, tw.RTM, tw.PLSI, tw.CTM, tw.DynamicCTM, tw.LinkRecommender])
def test_redundant_topics_are_reported_once_with_their_final_numbers(model_class, caplog):
    corpus = make_corpus(6)
    model = model_class(n_components=20, random_state=0).fit(corpus)
    roots = np.sqrt(model.components_)
    distances = np.linalg.norm(roots[:, None] - roots, axis=2) / np.sqrt(2) + np.eye(20)
    is_empty = model.topic_shares_ * corpus.counts.sum() < 1
    expected = set(np.flatnonzero((distances.min(axis=1) < 0.05) | is_empty))
    assert parse_reported_topics(caplog.messages) == expected


@pytest.mark.parametrize("model_class", [tw.LDA, tw.PLSI, tw.CTM])
def test_distinct_topics_are_not_reported(model_class, caplog):
    model_class(4, random_state=0).fit(make_corpus(200))
    assert "distinct topic" not in caplog.text


def test_fractional_counts_do_not_make_topics_empty():
    assert find_empty_topics(np.array([0.5, 0.3, 0.2, 0.001])).tolist() == [3]


def test_warning_lists_each_group_and_the_empty_topics(caplog):
    warn_redundant_topics(np.eye(4)[[0, 1, 0, 2, 2, 2, 3, 3]], np.array([120.0, 80, 80, 40, 40, 40, 0, 0]))
    assert caplog.messages == [
        "Duplicate topics, with nearly the same word probabilities: 0, 2; 3-5. "
        "Empty topics, with less than one token: 6, 7. "
        "The model has 3 distinct topics of 8. Lower `n_components`, or add documents."
    ]
