"""Every container type for the same documents and links gives the same model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support.contract import COUNTS, IDS, LINKS, TEXTS, assert_same_outputs, fit_clone, get_link_arguments, make_corpus
from support.synthetic_networks import to_dense_adjacency

import topicweave as tw
from topicweave.text.counts import to_count_matrix


def make_int64_csr(dense):
    matrix = sparse.csr_array(dense)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def make_read_only_csr(dense):
    matrix = to_count_matrix(dense)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


@pytest.mark.parametrize(
    "convert",
    [sparse.csc_matrix, make_int64_csr, make_read_only_csr, pd.DataFrame, pl.DataFrame, np.ndarray.tolist, np.uint8],
)
def test_count_container_type_does_not_change_the_model(model, convert):
    expected, actual = fit_clone(model), fit_clone(model, convert(COUNTS))
    assert_array_equal(actual.components_, expected.components_)
    assert_array_equal(actual.transform(convert(COUNTS)), expected.transform(COUNTS))
    assert actual.score(convert(COUNTS)) == expected.score(COUNTS)


def make_text_frame(texts):
    return pd.DataFrame({"year": range(len(texts)), "text": texts})


@pytest.mark.parametrize(
    "convert", [tuple, np.array, pd.Series, pl.Series, iter, make_text_frame, tw.Corpus.from_texts]
)
def test_text_container_type_does_not_change_proportions(model, convert):
    actual = model.fit_transform(convert(TEXTS), **get_link_arguments(model))
    assert_array_equal(actual, fit_clone(model, TEXTS).transform(TEXTS))


def test_mutating_the_input_does_not_change_the_model(model, tmp_path):
    counts = to_count_matrix(COUNTS)
    fitted = fit_clone(model, counts)
    assert_array_equal(counts.toarray(), COUNTS)
    fitted.save(tmp_path / "before.tw")
    counts.data[:] = 7
    fitted.save(tmp_path / "after.tw")
    assert (tmp_path / "before.tw").read_bytes() == (tmp_path / "after.tw").read_bytes()


def test_links_may_be_a_matrix_in_either_direction(link_model):
    if "ignore" in link_model.get_params():
        link_model.set_params(ignore="direction")
    for matrix in (LINKS.directed.T, sparse.coo_matrix(3.5 * to_dense_adjacency(LINKS))):
        assert_same_outputs(fit_clone(link_model), fit_clone(link_model, links=matrix))


def test_links_are_aligned_to_the_corpus_by_id(link_model):
    links_with_ids = tw.Links.from_matrix(LINKS.directed, ids=IDS)
    assert_same_outputs(
        fit_clone(link_model, make_corpus()), fit_clone(link_model, make_corpus(), links_with_ids[::-1]), TEXTS
    )
    assert_same_outputs(
        fit_clone(link_model, make_corpus()),
        fit_clone(link_model, pl.DataFrame({"id": IDS, "text": TEXTS}), links_with_ids[::-1]),
        TEXTS,
    )
    with pytest.raises(tw.InputError, match="do not have the id '0'"):
        fit_clone(link_model, tw.Corpus.from_texts(TEXTS), links_with_ids)


def test_documents_without_ids_take_the_link_ids(link_model):
    fitted = fit_clone(link_model, links=tw.Links.from_matrix(LINKS.directed, ids=range(100, 136)))
    assert fitted.ids_ == [str(number) for number in range(100, 136)]
