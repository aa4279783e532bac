"""A label store that a release wrote must open in every later one. Never write it again; add a directory instead."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.label_reference import get_label_triples

import topicweave as tw
from topicweave.readers.labels.document_matching import DocumentMatcher

DIRECTORY = Path(__file__).with_name("labels-1")


@pytest.mark.parametrize("text", [["title", "text"], "text"])
def test_stored_label_store_replays_every_action_type(tmp_path, text):
    corpus = tw.read_corpus(DIRECTORY / "documents.csv", text=text)
    links = tw.Links.from_labels(shutil.copy(DIRECTORY / "simulated.db", tmp_path), corpus)
    assert get_label_triples(links) == {
        ("007", "simulated 1", "health"),
        ("h1", "simulated 1", "health"),
        ("h2", "simulated 2", "health"),
        ("7", "simulated 2", "trade"),
        ("t1", "simulated 2", "trade"),
    }
    assert np.hstack(list(links.edge_blocks())).T.tolist() == [[0, 2], [1, 4], [2, 3], [4, 5]]


def test_count_fingerprint_is_stable():
    corpus = tw.Corpus.from_counts(np.array([[2, 0, 1]]), vocabulary=["tax", "law", "café"])
    assert DocumentMatcher(corpus).get_fingerprint(0) == {"": "3d25af94d0fa6383"}
