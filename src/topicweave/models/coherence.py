"""The coherence of each topic of a fitted model."""

from collections.abc import Sequence

import polars as pl

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.measures.coherence import COHERENCE_MEASURES, build_reference_corpus, compute_coherences
from topicweave.models.base import TextModel
from topicweave.models.persistence.training_data import TrainingCounts, TrainingTexts
from topicweave.readers.in_memory import to_corpus
from topicweave.utils.messages import InputError
from topicweave.utils.ranking import select_top_k


def coherence(
    model: TextModel,
    reference: DocumentsLike | None = None,
    *,
    measures: str | Sequence[str] = tuple(COHERENCE_MEASURES),
    top: int = 10,
    window: int | None = None,
) -> pl.DataFrame:
    """Compute the coherence of each topic of a fitted model. Higher is better.

    Parameters
    ----------
    model : estimator
        A fitted model.
    reference : Corpus, list of texts or count matrix, optional
        The corpus in which word co-occurrences are counted. The default is the model's training texts, or its
        counts if it has no texts. Texts are read in sliding windows, and counts as whole documents.
    measures : str or list of str
        Any of "npmi", "pmi", "umass" and "c_v". The default is all of them.
    top : int, default 10
        The number of top words that represent a topic.
    window : int, optional
        The window width in tokens. The default is 10 for PMI and NPMI, 110 for C_v and the document for UMass.

    Returns
    -------
    DataFrame
        The table of ``topics`` with a column for each measure.

    Raises
    ------
    InputError
        If there is no ``reference``, and the model was saved without texts and word counts.
    """
    topics = model.topics(top).drop("token_fraction", "mean_proportion", strict=False)
    if reference is not None:
        corpus = to_corpus(reference)
    elif TrainingTexts in model._state:
        corpus = to_corpus(model._state[TrainingTexts].series)
    elif TrainingCounts in model._state:
        corpus = Corpus.from_counts(model._state[TrainingCounts].matrix)
    else:
        raise InputError(
            "The model was saved without texts or word counts, so coherence needs a `reference` corpus. "
            "Or save it with `keep_counts=True`."
        )
    tokens = build_reference_corpus(corpus, model.vocabulary_, model._corpus.vectorizer, model.n_features_in_)
    names = [measures] if isinstance(measures, str) else measures
    values = compute_coherences(select_top_k(model.components_, top), tokens, names, window)
    return topics.with_columns(**values).select(pl.exclude("words"), "words")
