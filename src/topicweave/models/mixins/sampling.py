"""Sampling a synthetic corpus from a fitted model."""

import numpy as np
import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.inference.generation import sample_word_counts
from topicweave.models.core import CoreModel
from topicweave.text.counts import MAX_COUNT
from topicweave.utils.array_types import Float64Array
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import format_count
from topicweave.utils.validation import resolve_seed, validate_integer

BYTES_PER_TOKEN, BYTES_PER_DOCUMENT_TOPIC, BYTES_PER_DOCUMENT = 40, 24, 100


class SamplingMixin(CoreModel):
    """The method that runs a model's generative process."""

    def sample(
        self, n_documents: int = 100, *, length: int | None = None, random_state: RandomStateLike = None
    ) -> Corpus:
        """Sample a corpus from the fitted model.

        Parameters
        ----------
        n_documents : int, default 100
            The number of documents.
        length : int, optional
            The number of tokens per document. The default is the length of a random training document.
        random_state : int, optional
            The seed.

        Returns
        -------
        Corpus
            Counts in the model's vocabulary, with the sampled topic proportions as metadata.
        """
        n_documents = validate_integer("n_documents", n_documents, 1)
        if length is None:
            lengths = np.ceil(self._corpus.lengths[self._corpus.nonempty_rows]).astype(np.int64)
        else:
            lengths = np.array([validate_integer("length", length, 1, int(MAX_COUNT))])
        n_bytes = BYTES_PER_TOKEN * lengths.mean() + BYTES_PER_DOCUMENT_TOPIC * len(self.topic_shares_)
        task = f"Sampling {format_count(n_documents, 'document')}"
        require_memory(n_documents * (n_bytes + BYTES_PER_DOCUMENT), task, "Lower `n_documents` or `length`.")
        rng = np.random.default_rng(resolve_seed(random_state))
        proportions = self._topic_model._sample_proportions(n_documents, rng)
        counts = sample_word_counts(proportions, rng.choice(lengths, n_documents), self.components_, rng)
        metadata = pl.from_numpy(proportions, list(self.get_feature_names_out()), orient="row")
        return Corpus.from_counts(counts, vocabulary=self.vocabulary_, metadata=metadata)

    def _sample_proportions(self, n_documents: int, rng: np.random.Generator) -> Float64Array:
        """Resample the training documents' proportions. A model with a prior samples from that instead."""
        return rng.choice(self.document_topics_[self._corpus.nonempty_rows], n_documents)
