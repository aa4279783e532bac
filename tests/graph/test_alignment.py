import pytest

from topicweave import Corpus, InputError, Links
from topicweave.graph.alignment import align_links_to_corpus


@pytest.mark.parametrize("unknown_id", ["c", ""])
def test_rejects_corpus_id_that_links_lack(unknown_id):
    corpus = Corpus.from_texts(["salt", "fog"], ids=["a", unknown_id])
    links = Links.from_edges([0], [1], 2, ids=["a", "b"])
    with pytest.raises(InputError, match=f"do not have the id {unknown_id!r}"):
        align_links_to_corpus(corpus, links, by_id=True)
