import pytest

from topicweave.readers.corpus import read_corpus
from topicweave.readers.links import read_links
from topicweave.utils.messages import InputError


def test_cora_has_its_published_size(data):
    corpus = read_corpus(data / "cora")
    links = read_links(data / "cora" / "links.csv", corpus)
    assert (corpus.counts.shape, corpus.counts.sum(), links.n_links) == ((2410, 2961), 136_394, 4231)


@pytest.mark.parametrize("name", ["webkb/counts.ldac.gz", "bills/documents.parquet"])
def test_links_match_corpus_ids(data, name):
    links = read_links((data / name).with_name("links.csv"), read_corpus(data / name))
    assert links.n_links > 1000


@pytest.mark.parametrize(("name", "id"), [("bills/documents.parquet", "id"), ("congress/USCongress.csv.gz", "ID")])
def test_tables_need_no_options(data, name, id):
    corpus = read_corpus(data / name)
    assert (corpus.text_columns, corpus.id_column) == (("text",), id)


def test_spreadsheet_samples_equal_clean_samples(data):
    samples = data.parent / "inputs"
    if not samples.is_dir():
        pytest.skip("There are no sample files beside the corpora")
    clean, saved = read_corpus(samples / "bills.csv"), read_corpus(samples / "bills-spreadsheet.csv")
    assert (saved.ids, saved.texts.to_list()) == (clean.ids, clean.texts.to_list())
    clean_links, irregular_links = (read_links(samples / name, clean) for name in ("links.csv", "links-untidy.csv"))
    all_rows = range(len(clean))
    assert (clean_links.between(all_rows, all_rows) != irregular_links.between(all_rows, all_rows)).nnz == 0
    assert (len(clean_links.notices), len(irregular_links.notices)) == (0, 1)
    with pytest.raises(InputError, match="line 5: no document has the id 'h9'"):
        read_links(samples / "links-unknown-id.csv", clean)
