"""Loaders for the public corpora in the directory that ``TOPICWEAVE_DATA`` names."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from topicweave import Corpus, Links, read_corpus, read_links
from topicweave.model_selection.splitters.basic import split_random_folds
from topicweave.text.counts import to_count_matrix

MIN_DOCUMENT_TOKENS = 10
#: A typical query for a model of the bills.
QUERY = "A bill to lower the price of prescription drugs for veterans"


class LinkedCorpus(NamedTuple):
    """A document-term matrix and its links, which every system receives unchanged."""

    counts: sparse.csr_array
    links: Links

    def select_rows(self, rows: NDArray[np.intp]) -> LinkedCorpus:
        return LinkedCorpus(self.counts[rows], self.links[rows])

    def list_edges(self) -> NDArray[np.int32]:
        """Return each undirected link once, as document indices of shape (n_links, 2)."""
        return np.concatenate([np.column_stack(block) for block in self.links.edge_blocks()])


class TrainTestSplit(NamedTuple):
    """Training and held-out counts, restricted to the words that occur in the training documents."""

    train: sparse.csr_array
    test: sparse.csr_array

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, max_training_documents: int | None = None) -> TrainTestSplit:
        """Hold out fold 0, and train on the other folds or on a random ``max_training_documents`` of them."""
        train, test = cls.split_rows(counts)
        train = np.sort(np.random.default_rng(0).permutation(train)[:max_training_documents])
        training_words = np.flatnonzero(counts[train].sum(axis=0))
        return cls(to_count_matrix(counts[train][:, training_words]), to_count_matrix(counts[test][:, training_words]))

    @staticmethod
    def split_rows(counts: sparse.csr_array) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the training and held-out row indices, among documents of ``MIN_DOCUMENT_TOKENS`` or more."""
        eligible_rows = np.flatnonzero(counts.sum(axis=1) >= MIN_DOCUMENT_TOKENS)
        train, test = split_random_folds(len(eligible_rows))[0]
        return eligible_rows[train], eligible_rows[test]


def get_data_path(name: str) -> Path:
    directory = os.environ.get("TOPICWEAVE_DATA")
    if not directory or not (path := Path(directory, name)).exists():
        raise SystemExit(f"Set TOPICWEAVE_DATA to the directory that contains {name}. See docs/benchmarks.md.")
    return path.resolve()


def load_cora() -> LinkedCorpus:
    return _attach_edge_list("cora", read_corpus(get_data_path("cora")))


def load_cora_field(name: str) -> LinkedCorpus:
    """Load one research field of Cora: ``cora_ds`` or ``cora_ha``."""
    return _attach_edge_list(name, read_corpus(get_data_path(name)))


def load_webkb() -> LinkedCorpus:
    return _attach_edge_list("webkb", read_corpus(get_data_path("webkb")))


def load_ap() -> sparse.csr_array:
    return read_corpus(get_data_path("ap")).counts


def load_newsgroups() -> sparse.csr_array:
    corpus = read_corpus(get_data_path("newsgroups"))
    is_content_word = np.array([len(word) >= 3 and word not in ENGLISH_STOP_WORDS for word in corpus.vocabulary or ()])
    return corpus.counts[:, np.flatnonzero(is_content_word & ((corpus.counts > 0).sum(axis=0) >= 10))]


def load_medical_abstracts() -> Corpus:
    return read_corpus(get_data_path("medical_abstracts/documents.parquet"), text="text")


def load_sotu_paragraphs() -> Corpus:
    return read_corpus(get_data_path("sotu/documents.parquet"), text="text", paragraphs=True)


def load_bill_texts() -> list[str]:
    return pl.read_parquet(get_data_path("bills/documents.parquet"))["text"].to_list()


def load_bills() -> LinkedCorpus:
    return _attach_edge_list("bills", read_corpus(get_data_path("bills/documents.parquet"), text="text"))


def load_bills_agendas() -> LinkedCorpus:
    corpus = read_corpus(get_data_path("bills_agendas/documents.parquet"), text="text")
    # With scikit-learn's tokenizer, a change to topicweave's cannot affect the peers' figures.
    vectorizer = CountVectorizer(stop_words="english", token_pattern="[a-z]{3,}", min_df=3, max_df=0.5)
    return LinkedCorpus(sparse.csr_array(vectorizer.fit_transform(corpus.texts)), _build_label_links(corpus, "label"))


def load_bill_titles(sample_size: int | None = None) -> LinkedCorpus:
    """Load all bill titles or a random ``sample_size`` of them, linked if they share a major topic."""
    corpus = read_corpus(get_data_path("congress/USCongress.csv.gz"), text="text")
    if sample_size is not None:
        subset = corpus[np.sort(np.random.default_rng(0).permutation(len(corpus))[:sample_size])]
        # A subset keeps the vocabulary of the full corpus, so tokenize it again.
        corpus = read_corpus(subset.texts, documents=subset.metadata)
    return LinkedCorpus(corpus.counts, _build_label_links(corpus, "major"))


def _attach_edge_list(name: str, corpus: Corpus) -> LinkedCorpus:
    return LinkedCorpus(corpus.counts, read_links(get_data_path(f"{name}/links.csv"), corpus))


def _build_label_links(corpus: Corpus, column: str) -> Links:
    labels = corpus.metadata[column].rank("dense").to_numpy()
    return Links.from_matrix(np.triu(labels[:, None] == labels))
