"""Detection of labels that may be synonyms, from their spelling or from the words of their documents."""

import re
from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
lazy from sklearn.preprocessing import normalize

from topicweave.corpus.disk_counts import compute_document_frequencies, materialize_counts
from topicweave.graph.labels.groups import build_incidence_matrix
from topicweave.text.idf import compute_idf
from topicweave.text.label_normalization import normalize_spelling
from topicweave.text.languages import can_stem, stem_words
from topicweave.utils.arrays import normalize_sparse_rows
from topicweave.utils.messages import InputError
lazy from topicweave.corpus.corpus import Corpus
lazy from topicweave.graph.links import Links

MIN_TYPO_WORD_LENGTH = 5  # In shorter words, one edit often gives another word, as in Iran and Iraq.
MIN_DOCUMENTS_PER_LABEL = 2  # A single document reflects its own subject rather than its label.
MIN_COHERENCE_RATIO = 0.6  # The minimum ratio of between-label to within-label similarity.
_LABELS_PER_BATCH = 256
_CONNECTIVE_WORDS = {"and", "of", "the"}
_PROPOSAL_SCHEMA = {
    "label": pl.String,
    "same_as": pl.String,
    "reason": pl.String,
    "similarity": pl.Float64,
    "documents": pl.Int64,
    "same_as_documents": pl.Int64,
}


def propose_synonyms(links: Links, corpus: Corpus, *, min_similarity: float = 0.18) -> pl.DataFrame:
    """Propose labels to merge. After review, the table can be passed as ``synonyms`` to :meth:`Links.from_labels`.

    Parameters
    ----------
    links : Links
        A network from :meth:`Links.from_labels`.
    corpus : Corpus
        The labelled documents.
    min_similarity : float, default 0.18
        The minimum cosine similarity between the documents of two labels whose spellings differ.

    Returns
    -------
    polars.DataFrame
        One row for each proposal: the ``label``, the more frequent label that it may be the ``same_as``, the
        ``reason`` (``spelling`` or ``words``), their ``similarity``, and their numbers of documents, ``documents``
        and ``same_as_documents``.
    """
    if links.labels is None:
        raise InputError("Synonyms can only be proposed for a network from `labels` (Links.from_labels).")
    if links.ids != corpus.ids:
        raise InputError("The labels were read for other documents. Select the same rows of corpus and links.")
    label_counts = links.labels.group_by("label").agg(n=pl.col("row").n_unique())
    names, n_documents = label_counts.sort("n", "label", descending=[True, False]).get_columns()
    if names.is_empty():
        return pl.DataFrame(schema=_PROPOSAL_SCHEMA)
    labels = links.labels.with_columns(pl.col("label").cast(pl.Enum(names)).to_physical())
    language = corpus.vectorizer.tokenizer.language if corpus.vectorizer else "english"
    variants = _find_spelling_variants(names.to_list(), language)
    counts = materialize_counts(corpus.counts, "Proposing synonyms")
    centroids = _LabelCentroids(build_incidence_matrix(labels["label"], labels["row"]), counts)
    # Labels that one annotator gave to the same document are not synonyms.
    answer_ids = labels.select(pl.struct("row", "annotator").rank("dense")).to_series()
    answers = build_incidence_matrix(labels["label"], answer_ids)
    cooccurrence = (answers @ answers.T).tocsr()

    has_min_documents, rows = n_documents.to_numpy() >= MIN_DOCUMENTS_PER_LABEL, []
    # Matches by words have canonical labels as targets, so that accepting one proposal never implies another.
    is_canonical = np.zeros(len(names), bool)
    for start in range(0, len(names), _LABELS_PER_BATCH):
        block = slice(start, start + _LABELS_PER_BATCH)
        for label, similarity in enumerate(centroids.compute_similarities(block), start):
            spelling_matches = [other for other in variants[label] if other < label]
            min_relative_similarity = MIN_COHERENCE_RATIO * np.sqrt(centroids.coherence[label] * centroids.coherence)
            is_similar = similarity >= np.maximum(min_similarity, min_relative_similarity)
            is_similar &= is_canonical & has_min_documents[label]
            is_similar[cooccurrence.indices[cooccurrence.indptr[label] : cooccurrence.indptr[label + 1]]] = False
            if candidates := spelling_matches or np.flatnonzero(is_similar).tolist():
                best = max(candidates, key=lambda other: (is_canonical[other], similarity[other]))
                evidence = "spelling" if spelling_matches else "words", round(float(similarity[best]), 3)
                rows.append((names[label], names[best], *evidence, n_documents[label], n_documents[best]))
            else:
                is_canonical[label] = True
    table = pl.DataFrame(rows, _PROPOSAL_SCHEMA, orient="row")
    return table.sort("reason", "similarity", "label", descending=[False, True, False])


class _LabelCentroids:
    """The mean TF-IDF vector of each label, centred on the corpus mean, which would make all labels similar.

    Dot products exclude each document's product with itself, because one shared document would otherwise make two
    small labels similar. A label's similarity to itself, its ``coherence``, is therefore below 1.
    """

    def __init__(self, label_documents: sparse.csr_array, counts: sparse.csr_array) -> None:
        weights = counts.sqrt().astype(np.float64)
        weights.data *= compute_idf(compute_document_frequencies(weights), weights.shape[0])[weights.indices]
        weights = sparse.csr_array(normalize(weights))
        centre = weights.mean(axis=0)
        weights = weights[: label_documents.shape[1]]
        averaging = normalize_sparse_rows(label_documents.astype(np.float64), "l1")
        offsets = weights @ centre - centre @ centre / 2
        self_products = averaging.multiply(weights.power(2).sum(axis=1) - 2 * offsets)
        means = averaging @ weights
        self._left = sparse.hstack([means, averaging], "csr")
        self._right = sparse.vstack([means.T, -self_products.T], "csr")
        self._offsets = averaging @ offsets
        self._norms = np.sqrt(np.maximum(means.power(2).sum(axis=1) - 2 * self._offsets, 1e-12))
        self.coherence = np.maximum(1 - averaging.multiply(self_products).sum(axis=1) / self._norms**2, 0)

    def compute_similarities(self, labels: slice) -> NDArray[np.float64]:
        """Return the cosine similarities of the slice ``labels`` to all labels."""
        products = (self._left[labels] @ self._right).toarray()
        products -= self._offsets[labels, None] + self._offsets
        return products / self._norms[labels, None] / self._norms


def _find_spelling_variants(names: list[str], language: str | None) -> list[list[int]]:
    """Return, for each label, the labels that have the same stems or differ by one typo, itself included."""
    match_keys = [_generate_match_keys(normalize_spelling(name), language) for name in names]
    labels_by_key = defaultdict(list)
    for label, keys in enumerate(match_keys):
        for key in keys:
            labels_by_key[key].append(label)
    return [sorted({other for key in keys for other in labels_by_key[key]}) for keys in match_keys]


def _generate_match_keys(key: str, language: str | None) -> set[str]:
    words = [word for word in re.split(r"[\s_\-/&,.:;()]+", key) if word]
    # The order of numbers matters: 1.2 is not 2.1.
    if not words or any(character.isdigit() for character in key):
        return {" ".join(words) or key}
    # A stop list includes negations such as "not" and "against", so only connectives are removed.
    content_words = [word for word in words if word not in _CONNECTIVE_WORDS] or words
    stems = stem_words(content_words, language) if can_stem(language) else content_words
    match_keys = {" ".join(sorted(set(stems))), "".join(words)}
    # Symmetric delete: spellings that are one edit apart match after deleting a letter from one or both.
    for index, word in enumerate(words):
        if len(word) >= MIN_TYPO_WORD_LENGTH:
            deletions = (word[:position] + word[position + 1 :] for position in range(len(word)))
            match_keys.update("".join([*words[:index], deletion, *words[index + 1 :]]) for deletion in deletions)
    return match_keys
