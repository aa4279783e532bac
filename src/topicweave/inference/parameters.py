"""The parameters and states of an admixture model, which it shares with its topic prior."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from topicweave.engine.state_serialization import register_record
from topicweave.inference.base import BlockState, DocumentTopicPrior, InferenceMethod, SampleSums, TopicWordCounts
from topicweave.inference.blocks import CountBlock
from topicweave.utils.array_types import Float32Array, Float64Array


@register_record(
    "lda_parameters",
    "n_sweeps topics extrapolated_topics document_prior padded_prior topic_means prior topic_objective samples "
    "word_masses",
)
@dataclass(frozen=True)
class LDAParameters[PriorParameters]:
    """The global parameters of an ``LDAModel`` after ``n_sweeps`` sweeps."""

    n_sweeps: int
    topics: TopicWordCounts
    extrapolated_topics: TopicWordCounts  # the topics with momentum, which the next sweep reads
    document_prior: Float64Array  # (K,) alpha
    padded_prior: Float32Array  # (1, width) alpha
    topic_means: Float32Array  # (n_documents, width) z-bar, the mean topic assignments; no rows until computed
    prior: PriorParameters  # the parameters of the model's TopicPrior
    topic_objective: float = 0.0  # the log prior density of the parameters that the last sweep read
    samples: SampleSums | None = None
    word_masses: Float64Array | None = None  # (n_words,) the running mean of each word's count in a minibatch


@register_record("lda_state", "tokens prior")
class LDAState[PriorState](NamedTuple):
    """The state of one block: that of the inference method, and that of the topic prior."""

    tokens: BlockState
    prior: PriorState | None


@dataclass
class LocalStep[PriorParameters, PriorState]:
    """One block's E-step in progress. A topic prior reads it, calls ``update_tokens`` and may set ``prior_state``."""

    inference: InferenceMethod
    parameters: LDAParameters[PriorParameters]
    block: CountBlock
    state: BlockState
    prior_state: PriorState | None
    workspace: Float32Array
    rng: np.random.Generator

    def update_tokens(self, prior: DocumentTopicPrior) -> float:
        """Run one pass of the inference method under ``prior``, and return the block's term of the objective."""
        topics = self.parameters.extrapolated_topics
        return self.inference.update_block(topics, self.block, self.state, prior, self.workspace, self.rng)

    def select_document(self, position: int) -> Self:
        """Return a view that updates only the block's document at ``position``."""
        return replace(self, block=self.block.select_document(position), state=self.state.select_document(position))
